"""The history as it stands: the rows, with the backlog laid over them."""

from collections.abc import Iterable

from msgspec import structs

from treadle.model.jobs import JobRecord, Outcome, RunRecord, RunState
from treadle.store.backlog import Backlog
from treadle.store.database import Database, select_in
from treadle.store.history import History


def has_succeeded(run: RunRecord) -> bool:
    return run.outcome is Outcome.SUCCEEDED and run.state is RunState.ENDED


class CurrentHistory(History):
    """Only the rows of `jobs` may lag, in the counts of a running job's tasks."""

    def __init__(self, database: Database, backlog: Backlog) -> None:
        super().__init__(database)
        self._backlog = backlog

    def current(self, job: JobRecord) -> JobRecord:
        unfiled = self._backlog.jobs().get(job.id)
        return structs.replace(unfiled.job, spec=job.spec) if unfiled and unfiled.job else job

    def job(self, job: int) -> JobRecord | None:
        return (filed := super().job(job)) and self.current(filed)

    def intact_job(self, job: int) -> JobRecord | None:
        return (filed := super().intact_job(job)) and self.current(filed)

    def run(self, job: int, run: int) -> RunRecord | None:
        return self._backlog.runs_of(job).get(run) or super().run(job, run)

    def last_run(self, job: int, task: int) -> RunRecord | None:
        filed = filter(None, [super().last_run(job, task)])
        return next(iter(_last_of_each(filed, self._of_tasks(job, task, task + 1))), None)

    def last_runs(self, job: int, first: int, end: int) -> list[RunRecord]:
        return _last_of_each(super().last_runs(job, first, end), self._of_tasks(job, first, end))

    def runs(self, job: int, *, task: int | None = None, after: int = 0, limit: int) -> list[RunRecord]:
        unfiled = (run for run in self._backlog.runs_of(job).values() if run.id > after and task in (None, run.task))
        return overlaid(super().runs(job, task=task, after=after, limit=limit), unfiled)[:limit]

    def unsuccessful_last_runs(self, job: int, *, after: int = 0, limit: int = 1 << 62) -> list[RunRecord]:
        # Each unfiled run takes away one row at most, so those beyond the last row that is read fall outside the limit.
        filed = super().unsuccessful_last_runs(job, after=after, limit=limit + len(self._backlog.runs_of(job)))
        return [run for run in self.still_open(job, filed) if run.id > after][:limit]

    def still_open(self, job: int, filed: list[RunRecord]) -> list[RunRecord]:
        """`unsuccessful_last_runs`, given what the rows alone say."""
        if not (unfiled := self._backlog.runs_of(job)):
            return filed
        # A run that has a row and is not among those lies outside their range, or was followed by a later one.
        others = list(unfiled.keys() - {run.id for run in filed})
        query = "SELECT id FROM runs WHERE job = ? AND id IN ({})"
        outdated = {run for (run,) in select_in(self._database, query, others, job)}
        last = _last_of_each(filed, (run for run in unfiled.values() if run.id not in outdated))
        return [run for run in last if not has_succeeded(run)]

    def runs_changed(self, job: int, *, after: int, limit: int = 1 << 62) -> tuple[list[RunRecord], int]:
        if (unfiled := self._backlog.jobs().get(job)) is None:
            return super().runs_changed(job, after=after, limit=limit)
        runs: list[RunRecord] = []
        while room := limit - len(runs):
            filed, after = super().runs_changed(job, after=after, limit=room)
            runs += [run for run in filed if run.id not in unfiled.runs]
            if len(filed) < room:
                break
        later = sorted((change, run) for run, change in unfiled.changes.items() if change > after)[: limit - len(runs)]
        return runs + [unfiled.runs[run] for _, run in later], later[-1][0] if later else after

    def _of_tasks(self, job: int, first: int, end: int) -> list[RunRecord]:
        return [run for run in self._backlog.runs_of(job).values() if first <= run.task < end]


def overlaid(filed: Iterable[RunRecord], unfiled: Iterable[RunRecord]) -> list[RunRecord]:
    """By id."""
    runs = {run.id: run for each in (filed, unfiled) for run in each}
    return [runs[number] for number in sorted(runs)]


def _last_of_each(filed: Iterable[RunRecord], unfiled: Iterable[RunRecord]) -> list[RunRecord]:
    runs = overlaid(filed, unfiled)
    last = {run.task: run for run in runs}
    return [run for run in runs if last[run.task] is run]
