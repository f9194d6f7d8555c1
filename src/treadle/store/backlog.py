"""Changes to running jobs that are on disk, but not yet in those jobs' rows.

Writing each change where it belongs would dirty about ten scattered pages. So a commit appends all of them as one row,
and they stay in memory until their job is filed: then many runs share each page, and a run that has changed several
times is written once. A job is always filed whole, so what is here is newer than all its rows.
"""

from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Final, TypeVar

import msgspec
from msgspec import Struct, json, structs

from treadle.model.errors import Refused
from treadle.model.jobs import JobRecord, JobSpec, RunRecord
from treadle.store.database import Database

T = TypeVar("T", JobRecord, RunRecord)

RUNS_OF_A_JOB: Final = 1000
"""A job with so many is filed. So is the oldest, once there have been so many changes for each job since its first."""
MOST_CHANGES: Final = 250_000
"""Since the oldest job's first, however many jobs there are. With a quarter more in a rush, it bounds the memory and
what a restart must read."""
NO_SPEC: Final = JobSpec()


class _Entry(Struct, omit_defaults=True):
    """Records go by position, which is quick. The names beside them let a release with other fields read them."""

    run_fields: Sequence[str] = ()
    runs: Sequence[Sequence[Any]] = ()
    job_fields: Sequence[str] = ()
    jobs: Sequence[Sequence[Any]] = ()
    filed: Sequence[int] = ()  # These jobs' earlier entries no longer count.


class Unfiled:
    """Of one job."""

    __slots__ = ("changes", "job", "runs", "since")

    def __init__(self, since: int) -> None:
        self.since = since  # The first entry that it needs.
        self.job: JobRecord | None = None  # Without its spec.
        self.runs: dict[int, RunRecord] = {}
        self.changes: dict[int, int] = {}  # By run.


class Backlog:
    def __init__(self, database: Database, *, read_only: bool) -> None:
        self._database = database
        self._read_only = read_only
        self._jobs: dict[int, Unfiled] | None = None  # The oldest first.
        self._filed: list[int] = []
        self._read_at = 0
        self._trimmed_to = 0

    def forget(self) -> None:
        """After a transaction that may have failed."""
        self._jobs, self._filed, self._trimmed_to = None, [], 0

    def jobs(self) -> dict[int, Unfiled]:
        if self._read_only:  # A manager may have written since.
            (change,) = self._database.execute("SELECT change FROM counters").fetchone()
            if change != self._read_at:
                self._jobs, self._read_at = None, change
        if self._jobs is None:
            try:
                self._jobs = self._replay()
            except msgspec.DecodeError as error:
                name = self._database.name
                raise Refused(
                    f"The latest changes in {name} cannot be read: {error}. Restore it from a backup."
                ) from None
        return self._jobs

    def runs_of(self, job: int) -> dict[int, RunRecord]:
        return unfiled.runs if (unfiled := self.jobs().get(job)) else {}

    def take(self, job: int) -> Unfiled | None:
        """The caller writes it to the job's rows, and then calls `append`."""
        if unfiled := self.jobs().pop(job, None):
            self._filed.append(job)
        return unfiled

    def supersede(self, runs: Iterable[RunRecord]) -> None:
        """Before their jobs are taken. Otherwise a loss that has been undone since would still reach the ledger."""
        jobs = self.jobs()
        for run in runs:
            if (unfiled := jobs.get(run.job)) and unfiled.runs.pop(run.id, None):
                del unfiled.changes[run.id]

    def large(self, touched: Iterable[int]) -> list[int]:
        jobs = self.jobs()
        return [job for job in touched if len(jobs[job].runs) >= RUNS_OF_A_JOB]

    def overdue(self, change: int) -> float:
        """The age of the oldest job's first change, as a multiple of that at which it should be filed."""
        if not (jobs := self.jobs()):
            return 0
        return (change - next(iter(jobs.values())).since) / min(RUNS_OF_A_JOB * len(jobs), MOST_CHANGES)

    def oldest(self, change: int) -> Iterator[int]:
        """Take each before the next is asked for."""
        while self.overdue(change) > 1:
            yield next(iter(self.jobs()))

    def append(self, last_change: int, runs: Sequence[RunRecord] = (), jobs: Sequence[JobRecord] = ()) -> int:
        """Returns the new last change. The entry takes one number, then each job one, and then each run."""
        if not (runs or jobs or self._filed):
            return last_change
        held, number, entry = self.jobs(), last_change + 1, _Entry(filed=self._filed)
        if runs:
            entry.run_fields, entry.runs = RunRecord.__struct_fields__, list(map(structs.astuple, runs))
        if jobs:
            entry.job_fields, entry.jobs = JobRecord.__struct_fields__, list(map(structs.astuple, jobs))
        _hold(held, number, runs, jobs)
        if held:
            self._database.execute("INSERT INTO backlog VALUES (?, ?)", (number, json.encode(entry).decode()))
        if (needed := next(iter(held.values())).since if held else number) > self._trimmed_to:
            self._database.discard("DELETE FROM backlog WHERE change < ?", (needed,))
        self._filed, self._trimmed_to = [], needed
        return number + len(jobs) + len(runs)

    def _replay(self) -> dict[int, Unfiled]:
        held: dict[int, Unfiled] = OrderedDict()  # A plain one walks past all that were taken to find its first.
        for number, text in self._database.execute("SELECT change, entry FROM backlog ORDER BY change"):
            entry = json.decode(text, type=_Entry)
            for job in entry.filed:
                held.pop(job, None)
            runs = _records(RunRecord, entry.run_fields, entry.runs)
            _hold(held, number, runs, _records(JobRecord, entry.job_fields, entry.jobs))
        return held


def _hold(held: dict[int, Unfiled], number: int, runs: Iterable[RunRecord], jobs: Sequence[JobRecord]) -> None:
    for change, run in enumerate(runs, number + len(jobs) + 1):
        unfiled = held.get(run.job) or held.setdefault(run.job, Unfiled(number))
        unfiled.runs[run.id] = run
        unfiled.changes[run.id] = change
    for job in jobs:
        (held.get(job.id) or held.setdefault(job.id, Unfiled(number))).job = job


def _records(kind: type[T], fields: Sequence[str], rows: Iterable[Sequence[Any]]) -> list[T]:
    return [msgspec.convert(dict(zip(fields, row, strict=True)), kind) for row in rows]
