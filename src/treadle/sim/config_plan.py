"""What new settings would do: the cluster is played forward with them and without, and the two are compared."""

import math
import time
from collections import Counter, defaultdict
from itertools import zip_longest
from typing import Final

from treadle.config.changes import changes
from treadle.config.plans import MOST_LISTED, Affected, ConfigPlan, JobShift, QueueShift, Terms
from treadle.core import views
from treadle.core.effects import Effects
from treadle.model.errors import TreadleError
from treadle.model.events import Configure, Snapshot
from treadle.model.jobs import JobRecord, JobState, Outcome, RunState
from treadle.model.settings import Settings
from treadle.sim.forward import Forward
from treadle.sim.loop import OPERATOR

MOST_STEPS: Final = 50_000
MOST_SECONDS: Final = 3.0
"""For both, once the present is played. Steps alone are no bound: one that preempts costs a hundred others."""

_KINDS: Final = ("preempted", "ended", "sooner", "later")


class _Future(Forward):
    def __init__(self, snapshot: Snapshot, now: float) -> None:
        self.starts: defaultdict[int, list[float]] = defaultdict(list)  # By job; without those that make up a loss.
        self.notices: defaultdict[int, list[float]] = defaultdict(list)
        self.causes: dict[int, str | None] = {}  # Of each job's first notice.
        self.failures: dict[int, tuple[float, str | None]] = {}
        self.horizon = now
        self._owed: Counter[int] = Counter()
        self._noticed = {run.id for run in snapshot.runs if run.outcome is Outcome.PREEMPTED}
        super().__init__(snapshot, now)

    def react(self, effects: Effects) -> None:
        super().react(effects)
        for run in (*effects.stopped, *effects.ended):
            if run.outcome is Outcome.PREEMPTED and run.id not in self._noticed:
                self._noticed.add(run.id)
                self.notices[run.job.id].append(self.now)
                self.causes.setdefault(run.job.id, run.message)
                self._owed[run.job.id] += 1
        for run in (*effects.granted, *effects.launched):
            if run.id not in self.known:
                self.known.add(run.id)
                if self._owed.get(run.job.id):
                    self._owed[run.job.id] -= 1
                else:
                    self.starts[run.job.id].append(self.now)
        for job in effects.jobs.values():
            if (job.ending or job.state) in (JobState.FAILED, JobState.KILLED):
                self.failures.setdefault(job.id, (self.now, job.reason))

    def terms(self) -> dict[tuple[str, str], Terms]:
        return {
            (info.name, info.partition): Terms(info.guarantee, info.limit, info.weight, info.order, info.state)
            for info in views.queue_infos(self.core)
        }

    def go_on(self) -> bool:
        """One step. False once nothing more happens, or it has had its steps."""
        if not self.step():
            self.horizon = math.inf
            return False
        self.steps = self.steps + 1 if self.now > self.began else 0  # The present matters most, so it is free.
        self.horizon = self.now
        return self.steps < MOST_STEPS


def _play(futures: list[_Future]) -> None:
    """Side by side, since what one sees counts only if the other gets that far."""
    give_up = time.monotonic() + 5 * MOST_SECONDS  # For the present.
    while futures and time.monotonic() <= give_up:
        behind = min(futures, key=lambda future: future.now)
        if behind.now > behind.began:
            give_up = min(give_up, time.monotonic() + MOST_SECONDS)
        if not behind.go_on():
            futures.remove(behind)


def plan(snapshot: Snapshot, now: float, settings: Settings) -> ConfigPlan:
    result = ConfigPlan(at=now, changes=changes(snapshot.settings, settings))
    after = _Future(snapshot, now)
    old = after.terms()
    try:
        after.apply(Configure(now, OPERATOR, settings))
    except TreadleError as refusal:
        result.refused = str(refusal)
        return result
    new = after.terms()
    result.queues = [QueueShift(*key, old.get(key), new.get(key)) for key in new | old if old.get(key) != new.get(key)]
    before = _Future(snapshot, now)
    _play([before, after])
    horizon = min(before.horizon, after.horizon)
    result.horizon = horizon if horizon < math.inf else None
    result.endless_jobs = len(
        {run.job for run in snapshot.runs if run.state is RunState.RUNNING and run.deadline is None}
    )
    affected: dict[tuple[str, str], Affected] = {}
    for job in snapshot.jobs:
        for kind, shift in _shifts(job, before, after).items():
            getattr(result, kind).append(shift)
            who = affected.setdefault((job.user, job.queue), Affected(user=job.user, queue=job.queue))
            setattr(who, kind, getattr(who, kind) + 1)
    result.affected = [affected[key] for key in sorted(affected)]
    for kind in _KINDS:
        setattr(result, kind, sorted(getattr(result, kind), key=_first_time)[:MOST_LISTED])
    for shift in result.later if after.horizon == math.inf else ():
        if shift.after is None and (cause := after.refusal(shift.job)):
            shift.reason = cause.text
    return result


def _first_time(shift: JobShift) -> float:
    return min(at for at in (shift.before, shift.after) if at is not None)


def _shifts(job: JobRecord, before: _Future, after: _Future) -> dict[str, JobShift]:
    """What one forecast has seen counts only if the other got past that time."""

    def shift(tasks: int, old: float, new: float, reason: str | None = None) -> JobShift:
        first, second = (at if at < math.inf else None for at in (old, new))
        about = {"name": job.spec.name, "user": job.user, "queue": job.queue}
        return JobShift(job=job.id, tasks=tasks, before=first, after=second, reason=reason, **about)

    found = {}
    anyway = [at for at in before.notices.get(job.id, ()) if at <= after.horizon]
    notices = [at for at in after.notices.get(job.id, ()) if at < before.horizon]
    if len(notices) > len(anyway):
        first = min(anyway, default=math.inf)
        found["preempted"] = shift(len(notices) - len(anyway), first, notices[0], after.causes[job.id])
    at, reason = after.failures.get(job.id, (math.inf, None))
    if at < before.horizon and job.id not in before.failures:
        return found | {"ended": shift(job.spec.tasks - job.succeeded, math.inf, at, reason)}
    starts = zip_longest(before.starts.get(job.id, ()), after.starts.get(job.id, ()), fillvalue=math.inf)
    if moved := [(old, new) for old, new in starts if new < min(old, before.horizon) or old < min(new, after.horizon)]:
        sooner = moved[0][1] < moved[0][0]
        found["sooner" if sooner else "later"] = shift(sum((new < old) == sooner for old, new in moved), *moved[0])
    return found
