"""What a job's live runs hold, and have held so far. Clients ask every second, and a job may have 100,000 runs."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Final

from treadle.core.effects import Effects
from treadle.core.entities import Job, Run
from treadle.model.resources import Resources

_FEW_RUNS: Final = 50


class Holding:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.newest = max(job.runs, default=0)
        self.amounts: defaultdict[str, float] = defaultdict(int)
        self._before_start: defaultdict[str, float] = defaultdict(int)  # Amounts times the wait since the submission.
        self.add(job.runs.values(), 1)

    def add(self, runs: Iterable[Run], sign: int) -> None:
        for run in runs:
            for name, amount in run.size.items():
                self.amounts[name] += sign * amount
                self._before_start[name] += sign * amount * (run.started - self.job.submitted)

    def used(self) -> Resources:
        """Fractions that were added and taken away leave dust."""
        return {name: round(amount, 6) for name, amount in self.amounts.items()}

    def seconds(self, now: float) -> Resources:
        age = now - self.job.submitted
        return {name: max(amount * age - self._before_start[name], 0) for name, amount in self.used().items()}


class Holdings:
    """Sums are kept up only for large jobs that somebody has asked about."""

    def __init__(self) -> None:
        self._kept: dict[int, Holding] = {}

    def of(self, job: Job) -> Holding:
        holding = self._kept.pop(job.id, None)
        if holding is None or holding.job is not job:
            holding = Holding(job)
        if len(job.runs) > _FEW_RUNS:
            self._kept[job.id] = holding
        return holding

    def follow(self, effects: Effects) -> None:
        if not (kept := self._kept):
            return
        for run in effects.changed:  # It may be resized or adopted, and its old size is not known.
            kept.pop(run.job.id, None)
        begun = {run.id: run for run in (*effects.granted, *effects.launched) if run.job.id in kept}
        for number, run in sorted(begun.items()):
            if number > (holding := kept[run.job.id]).newest:
                holding.newest = number
                holding.add([run], 1)
        for run in effects.ended:
            if run.job.id in kept:
                kept[run.job.id].add([run], -1)
        for job in effects.jobs.values():
            if job.finished is not None:
                kept.pop(job.id, None)
