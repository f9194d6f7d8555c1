"""Questions about stored jobs, live or ended."""

from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple

import msgspec
from msgspec.json import Decoder

from treadle.model.api import SetAside
from treadle.model.jobs import ENDED_STATES, EXIT_TREADLE_FAILED, JobRecord, JobSpec, JobState, Launch, Note, RunRecord
from treadle.store.database import Database, select_in
from treadle.store.search import JobFilter as JobFilter
from treadle.store.search import search

JOB_LAUNCH: Final = 0
"""Stands for the run in the key of a job's own Launch."""

JOB_COLUMNS: Final = "id, owner, name, queue, record, spec, set_aside FROM jobs LEFT JOIN specs ON job = id"
LAST_OF_ITS_TASK: Final = (
    "NOT EXISTS (SELECT 1 FROM runs later WHERE later.job = runs.job AND later.task = runs.task AND later.id > runs.id)"
)
IS_LIVE: Final = "state IN ({})".format(", ".join(f"'{state}'" for state in JobState if state not in ENDED_STATES))

_decode_job = Decoder(JobRecord).decode
_decode_spec = Decoder(JobSpec).decode
decode_run = Decoder(RunRecord).decode
_decode_launch = Decoder(Launch).decode


class JobRow(NamedTuple):
    id: int
    owner: str
    name: str
    queue: str
    record: str
    spec: str | None
    set_aside: str | None

    def decode(self) -> JobRecord:
        record = _decode_job(self.record)
        record.spec = _decode_spec(self.spec or "null")
        return record

    def decode_or_stand_in(self) -> JobRecord:
        """A job that was set aside, or is damaged, reads as failed, with the reason."""
        reason = self.set_aside
        try:
            record = self.decode()
        except msgspec.DecodeError as error:
            reason = reason or f"Its stored record cannot be read: {error}."
            record = JobRecord(
                id=self.id,
                user=self.owner,
                groups=(),
                spec=JobSpec(name=self.name),
                queue=self.queue,
                state=JobState.FAILED,
                size={},
                priority=0,
                time_limit=None,
                submitted=0.0,
            )
        if reason:
            record.state, record.exit_code, record.reason = JobState.FAILED, EXIT_TREADLE_FAILED, reason
        return record


class History:
    def __init__(self, database: Database) -> None:
        self._database = database

    def job(self, job: int) -> JobRecord | None:
        row = self._database.execute(f"SELECT {JOB_COLUMNS} WHERE id = ?", (job,)).fetchone()
        return JobRow(*row).decode_or_stand_in() if row else None

    def intact_job(self, job: int) -> JobRecord | None:
        """None also for one that was set aside, or is damaged."""
        row = self._database.execute(f"SELECT {JOB_COLUMNS} WHERE id = ? AND set_aside IS NULL", (job,)).fetchone()
        try:
            return JobRow(*row).decode() if row else None
        except msgspec.DecodeError:
            return None

    def jobs(self, wanted: JobFilter, limit: int) -> list[JobRow]:
        """The newest first."""
        return self.rows([job for step in self.search(wanted, limit) for job in step])

    def search(self, wanted: JobFilter, limit: int) -> Iterator[list[int]]:
        """Ids, the newest first, in short steps. A step may find none."""
        return search(self._database, wanted, limit)

    def rows(self, jobs: Sequence[int]) -> list[JobRow]:
        """Of those that are stored, in the order given."""
        rows = select_in(self._database, f"SELECT {JOB_COLUMNS} WHERE id IN ({{}})", jobs)
        found = {row[0]: JobRow(*row) for row in rows}
        return [found[job] for job in jobs if job in found]

    def jobs_by_state(self) -> dict[str, int]:
        return dict(self._database.execute("SELECT state, COUNT(*) FROM jobs GROUP BY state"))

    def recent_names(self, limit: int) -> set[str]:
        return {name for (name,) in self._database.execute("SELECT name FROM jobs ORDER BY id DESC LIMIT ?", (limit,))}

    def set_aside(self) -> list[SetAside]:
        rows = self._database.execute("SELECT id, set_aside FROM jobs WHERE set_aside IS NOT NULL ORDER BY id")
        return [SetAside(*row) for row in rows]

    def job_with_key(self, owner: str, key: str) -> int | None:
        query = "SELECT job FROM submit_keys WHERE owner = ? AND submit_key = ?"
        row = self._database.execute(query, (owner, key)).fetchone()
        return int(row[0]) if row else None

    def launch(self, job: int, run: int = JOB_LAUNCH) -> Launch | None:
        row = self._database.execute("SELECT launch FROM launches WHERE job = ? AND run = ?", (job, run)).fetchone()
        return _decode_launch(row[0]) if row else None

    def run(self, job: int, run: int) -> RunRecord | None:
        return next(iter(self._runs(job, "id = ?", run)), None)

    def last_run(self, job: int, task: int) -> RunRecord | None:
        return next(iter(self._runs(job, "task = ? ORDER BY id DESC LIMIT 1", task)), None)

    def last_runs(self, job: int, first: int, end: int) -> list[RunRecord]:
        """Of the tasks from `first` and below `end`."""
        return self._runs(job, f"task >= ? AND task < ? AND {LAST_OF_ITS_TASK}", first, end)

    def runs(self, job: int, *, task: int | None = None, after: int = 0, limit: int) -> list[RunRecord]:
        if task is None:
            return self._runs(job, "id > ? ORDER BY id LIMIT ?", after, limit)
        return self._runs(job, "task = ? AND id > ? ORDER BY id LIMIT ?", task, after, limit)

    def unsuccessful_last_runs(self, job: int, *, after: int = 0, limit: int = 1 << 62) -> list[RunRecord]:
        """The last run of each task, unless it ended in success; by id."""
        return self._runs(job, f"succeeded = 0 AND id > ? AND {LAST_OF_ITS_TASK} ORDER BY id LIMIT ?", after, limit)

    def runs_changed(self, job: int, *, after: int, limit: int = 1 << 62) -> tuple[list[RunRecord], int]:
        """The runs that were last written after that change, in the order written, and the number to go on from."""
        query = "SELECT record, change FROM runs WHERE job = ? AND change > ? ORDER BY change LIMIT ?"
        rows = self._database.execute(query, (job, after, limit)).fetchall()
        return [decode_run(record) for record, _ in rows], rows[-1][1] if rows else after

    def notes(self, job: int, limit: int) -> list[Note]:
        """The newest `limit`, the oldest first."""
        query = "SELECT job, at, text FROM notes WHERE job = ? ORDER BY id DESC LIMIT ?"
        return [Note(*row) for row in self._database.execute(query, (job, limit))][::-1]

    def _runs(self, job: int, condition: str, *values: int) -> list[RunRecord]:
        # Asked for records at once, SQLite would read all the job's runs instead of using an index.
        ids = f"SELECT id FROM runs WHERE job = ? AND {condition}"
        query = f"SELECT record FROM runs WHERE job = ? AND id IN ({ids}) ORDER BY id"
        rows = self._database.execute(query, (job, job, *values))
        return [decode_run(record) for (record,) in rows]
