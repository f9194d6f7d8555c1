"""When will a job start?"""

import math
import time
from typing import Final

from msgspec import structs

from treadle.core.effects import Effects
from treadle.model.errors import NotFound, listed
from treadle.model.events import Snapshot, Submit
from treadle.model.jobs import JobRecord, RunState
from treadle.model.units import format_duration
from treadle.model.views import Estimate, JobInfo, job_info
from treadle.sim.forward import Forward
from treadle.sim.loop import never_silent

MOST_STEPS: Final = 200_000
MOST_SECONDS: Final = 4.0  # With the loading. The present is played whatever that takes.

_NOT_ENDED_BY_TIME: Final = ("held", "suspended", "master", "no_nodes", "no_partition", "no_suitable_node")


def estimate(snapshot: Snapshot, now: float, job_id: int) -> Estimate:
    """Of the job's next start, if no other job arrives."""
    forecast = _Forecast(snapshot, now, job_id)
    if job_id not in forecast.core.jobs:
        raise NotFound(f"Job {job_id} has ended, or never was, so it has no start to estimate.")
    return forecast.estimate()


def dry_run(snapshot: Snapshot, submit: Submit) -> tuple[JobInfo, Estimate]:
    """The job as it would be accepted, and its start. Raises what a real submit would."""
    forecast = _Forecast(snapshot, submit.at, submit.job)
    forecast.apply(structs.replace(submit, spec=never_silent(submit.spec)))
    assert forecast.record is not None
    accepted = structs.replace(forecast.record, spec=submit.spec)
    forecast.play(until=submit.at)
    waiting_on = None if forecast.starts else forecast.refusal(submit.job)
    return job_info(accepted, waiting_on=waiting_on), forecast.estimate()


class _Forecast(Forward):
    def __init__(self, snapshot: Snapshot, now: float, job: int) -> None:
        self._job = job
        self._give_up, self._gave_up = time.monotonic() + MOST_SECONDS, False
        self._last_ends: dict[str, tuple[float, int]] = {}  # By node: when a run last ended there, and its job.
        self.record: JobRecord | None = None  # The job's latest.
        self.starts: list[str] = []  # The nodes that it starts on.
        super().__init__(snapshot, now)

    def react(self, effects: Effects) -> None:
        super().react(effects)
        for run in effects.ended:
            self._last_ends[run.node.name] = (self.now, run.job.id)
        for run in (*effects.granted, *effects.launched):
            if run.job.id == self._job and run.id not in self.known:
                self.starts.append(run.node.name)
        if job := effects.jobs.get(self._job):
            self.record = job.record()

    def play(self, until: float = math.inf) -> None:
        while not self._gave_up and self._job in self.core.jobs:
            if not self.step(self.now if self.starts else until):
                return
            self.steps += 1
            self._gave_up = self.steps >= MOST_STEPS or (self.now > self.began and time.monotonic() > self._give_up)

    def estimate(self) -> Estimate:
        self.play(until=self.now)
        if not self.starts and self._job in self.core.jobs and self.refusal(self._job) is None:
            return Estimate(start=None, text="It waits for nothing, so there is no start to estimate.")
        self.play()
        return self._known_start() if self.starts else Estimate(start=None, text=self._why_unknown())

    def _known_start(self) -> Estimate:
        nodes = tuple(dict.fromkeys(self.starts))
        if self.now == self.began:
            return Estimate(start=self.now, nodes=nodes, text=f"It should start now, on {listed(nodes)}.")
        # The room may be a queue's and not a node's, so an end elsewhere can be the cause too.
        ends = [*(self._last_ends.get(node) for node in nodes), *self._last_ends.values()]
        after = next((end[1] for end in ends if end and end[0] == self.now), None)
        start, cause = "It should start in", "" if after is None else f", when job {after} ends"
        if after == self._job:
            start, cause = "Its next task should start within", ", when one of its own tasks ends"
        wait = format_duration(math.ceil(self.now - self.began))
        text = f"{start} {wait}, on {listed(nodes)}{cause}, going by declared time limits."
        return Estimate(start=self.now, nodes=nodes, after=after, text=text)

    def _why_unknown(self) -> str:
        if self._job not in self.core.jobs:
            reason = f": {self.record.reason}" if self.record and self.record.reason else "."
            return f"It should end before it starts anything more{reason}"
        if self._gave_up:
            horizon = format_duration(math.floor(self.now - self.began))
            return f"Its start cannot be known: too much work is ahead of it. It does not start in the next {horizon}."
        refusal = self.refusal(self._job)
        # All that declared a limit has ended by now.
        endless = sorted({run.job.id for run in self.core.runs.values() if run.state is not RunState.SUSPENDED})
        if refusal and (not endless or refusal.kind in _NOT_ENDED_BY_TIME):
            return f"Its start cannot be known, since time alone does not end its wait. {refusal.text}"
        jobs = f"Job {endless[0]} declares" if len(endless) == 1 else f"Jobs {listed(map(str, endless), 5)} declare"
        return f"Its start cannot be known. {jobs} no time limit." if endless else "Its start cannot be known."
