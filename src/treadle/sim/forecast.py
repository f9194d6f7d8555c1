"""When will a job start? The stored facts are played forward, with each run ending at its declared time limit."""

import math
from functools import partial
from typing import Final

from msgspec import structs

from treadle.core import views
from treadle.core.cluster import Cluster
from treadle.core.effects import Effects
from treadle.core.entities import Run
from treadle.model.errors import NotFound, listed
from treadle.model.events import Caller, NodeJoined, RunExited, Snapshot, StartGrant, Submit
from treadle.model.jobs import EXIT_KILLED, JobRecord, Outcome, RunState
from treadle.model.nodes import NodeState
from treadle.model.units import format_duration
from treadle.model.views import Estimate, JobInfo, Refusal, job_info
from treadle.sim.loop import Loop, Phase, never_silent

MOST_STEPS: Final = 200_000
"""Each event, each pass and each start counts as one."""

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
    waiting_on = None if forecast.starts else forecast.refusal()
    return job_info(accepted, waiting_on=waiting_on), forecast.estimate()


class _Forecast(Loop):
    def __init__(self, snapshot: Snapshot, now: float, job: int) -> None:
        jobs = [structs.replace(record, spec=never_silent(record.spec)) for record in snapshot.jobs]
        super().__init__(Cluster(structs.replace(snapshot, jobs=jobs), now), now)
        self._asked_at, self._job = now, job
        self._steps = 0
        self._known = set(self.core.runs)  # A grant made earlier is not its next start.
        self._last_ends: dict[str, tuple[float, int]] = {}  # By node: when a run last ended there, and its job.
        self.record: JobRecord | None = None  # The job's latest.
        self.starts: list[str] = []  # The nodes that it starts on.
        for run in self.core.runs.values():
            self._follow(run)
        for node in snapshot.nodes:
            if node.state is NodeState.UP:
                self.apply(NodeJoined(now, node.spec))

    def react(self, effects: Effects) -> None:
        for run in effects.ended:
            self._last_ends[run.node.name] = (self.now, run.job.id)
        for run in (*effects.granted, *effects.launched):
            self._steps += 1
            if run.job.id == self._job and run.id not in self._known:
                self.starts.append(run.node.name)
        for run in (*effects.granted, *effects.launched, *effects.changed):
            self._follow(run)
        for run in effects.stopped:
            grace_ends = run.deadline if run.outcome is Outcome.PREEMPTED else None
            self.plan_exit(run.id, RunExited(grace_ends or self.now, run.id, EXIT_KILLED))
        if job := effects.jobs.get(self._job):
            self.record = job.record()

    def _follow(self, run: Run) -> None:
        if run.state is RunState.GRANTED:
            self.plan(self.now, Phase.MASTER, partial(self._start, run))
        elif run.state is RunState.SUSPENDED or run.deadline is None:
            self.plan_exit(run.id, None)
        elif run.state is not RunState.ENDED:
            self.plan_exit(run.id, RunExited(max(run.deadline, self.now), run.id, 0))

    def _start(self, run: Run) -> None:
        if run.state is RunState.GRANTED:
            self.apply(StartGrant(self.now, Caller(run.job.user), run.job.id, run.attempt, run.id))

    def play(self, until: float = math.inf) -> None:
        while self._steps < MOST_STEPS and self._job in self.core.jobs:
            if not self.step(self.now if self.starts else until):
                return
            self._steps += 1

    def refusal(self) -> Refusal | None:
        return views.job_info(self.core, self._job).waiting_on if self._job in self.core.jobs else None

    def estimate(self) -> Estimate:
        self.play(until=self.now)
        if not self.starts and self._job in self.core.jobs and self.refusal() is None:
            return Estimate(start=None, text="It waits for nothing, so there is no start to estimate.")
        self.play()
        return self._known_start() if self.starts else Estimate(start=None, text=self._why_unknown())

    def _known_start(self) -> Estimate:
        nodes = tuple(dict.fromkeys(self.starts))
        if self.now == self._asked_at:
            return Estimate(start=self.now, nodes=nodes, text=f"It should start now, on {listed(nodes)}.")
        # The room may be a queue's and not a node's, so an end elsewhere can be the cause too.
        ends = [*(self._last_ends.get(node) for node in nodes), *self._last_ends.values()]
        after = next((end[1] for end in ends if end and end[0] == self.now), None)
        cause = "" if after is None else f", when job {after} ends"
        if after == self._job:
            cause = ", when one of its own tasks ends"
        wait = format_duration(math.ceil(self.now - self._asked_at))
        text = f"It should start in {wait}, on {listed(nodes)}{cause}, going by declared time limits."
        return Estimate(start=self.now, nodes=nodes, after=after, text=text)

    def _why_unknown(self) -> str:
        if self._job not in self.core.jobs:
            reason = f": {self.record.reason}" if self.record and self.record.reason else "."
            return f"It should end before it starts anything more{reason}"
        if self._steps >= MOST_STEPS:
            horizon = format_duration(math.floor(self.now - self._asked_at))
            return f"Its start cannot be known: too much work is ahead of it. It does not start in the next {horizon}."
        refusal = self.refusal()
        # All that declared a limit has ended by now.
        endless = sorted({run.job.id for run in self.core.runs.values() if run.state is not RunState.SUSPENDED})
        if refusal and (not endless or refusal.kind in _NOT_ENDED_BY_TIME):
            return f"Its start cannot be known, since time alone does not end its wait. {refusal.text}"
        jobs = f"Job {endless[0]} declares" if len(endless) == 1 else f"Jobs {listed(map(str, endless), 5)} declare"
        return f"Its start cannot be known. {jobs} no time limit." if endless else "Its start cannot be known."
