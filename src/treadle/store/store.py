"""Writes facts, and reads back those from which a core is rebuilt."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from operator import attrgetter
from typing import Final

import msgspec
from msgspec import json, structs

from treadle.model.api import settings_from_json, settings_to_json
from treadle.model.errors import Refused
from treadle.model.events import Snapshot
from treadle.model.jobs import (
    ENDED_STATES,
    JobRecord,
    JobSpec,
    JobState,
    Launch,
    Note,
    PastUse,
    RunRecord,
    RunState,
)
from treadle.model.nodes import NodeRecord
from treadle.model.settings import Settings
from treadle.store.applications import Applications
from treadle.store.audit import AuditLog
from treadle.store.backlog import NO_SPEC, Backlog
from treadle.store.current import CurrentHistory, has_succeeded
from treadle.store.database import Location
from treadle.store.facts import read_fact, write_fact
from treadle.store.feeds import Feeds
from treadle.store.history import IS_LIVE, JOB_COLUMNS, JOB_LAUNCH, LAST_OF_ITS_TASK, JobRow, decode_run
from treadle.store.ledger import Ledger
from treadle.store.logs import Logs
from treadle.store.opening import open_database, transaction
from treadle.store.reservations import Reservations
from treadle.store.space import Space
from treadle.store.tokens import Tokens
from treadle.store.uploads import Uploads
from treadle.store.values import Values

# Names of facts.
BACKED_UP: Final = "backed_up"  # When; only in a backup.
MOVED: Final = "moved"  # Where to.
RESTORED_RUNS: Final = "restored_runs"  # Runs with lower ids began before the last restore.
_CLOSED_IDS: Final = "closed_ids"

_CHANGES_OF_A_RUN: Final = 10  # More than most make.

_OPEN_RUNS: Final = (
    "SELECT job, record FROM runs WHERE (job, id) IN (SELECT job, id FROM runs WHERE succeeded = 0"
    f" AND job IN (SELECT id FROM jobs WHERE {IS_LIVE}) AND {LAST_OF_ITS_TASK})"
)
_PUT_COUNTERS: Final = "UPDATE counters SET next_job = ?, next_run = ?, change = ?, job_count = ?"
# Setting a column rewrites its index, even if the value stays.
_ON_RUN: Final = "ON CONFLICT (job, id) DO UPDATE SET change = excluded.change, record = excluded.record"
_PUT_RUN: Final = f"INSERT INTO runs VALUES (?, ?, ?, 0, ?, ?) {_ON_RUN}"
_PUT_SUCCESS: Final = f"INSERT INTO runs VALUES (?, ?, ?, 1, ?, ?) {_ON_RUN}, succeeded = 1"
_encode = json.Encoder().encode
# It reads back as a RunRecord, and is half as long.
_TerseRun = msgspec.defstruct(
    "TerseRun",
    [field.name if field.required else (field.name, field.type, field.default) for field in structs.fields(RunRecord)],
    omit_defaults=True,
    gc=False,
)


def _text(value: object) -> str:
    return _encode(value).decode()


class Store:
    """Every write belongs inside `transaction`. Reads see the open transaction's writes."""

    _change: int

    def __init__(
        self, location: Location, *, read_only: bool = False, session: str = "treadle", epoch: int | None = None
    ) -> None:
        """With the `epoch` of a lease, no transaction commits once another manager has taken that over."""
        self.location = location
        self.database = open_database(location, read_only=read_only, session=session)
        self.database.epoch = epoch
        self.name = self.database.name
        self.space = Space(location)
        self.backlog = Backlog(self.database, read_only=read_only)
        self.history = CurrentHistory(self.database, self.backlog)
        self.feeds = Feeds(self.history)
        self.applications = Applications(self.database)
        self.ledger = Ledger(self.database, self.history)
        self.audit = AuditLog(self.database)
        self.values = Values(self.database)
        self.logs = Logs(self.database)
        self.uploads = Uploads(self.database)
        self.tokens = Tokens(self.database)
        self.reservations = Reservations(self.database)
        self._written: dict[int, tuple[JobSpec, str, JobState]] = {}  # Spec, queue and state of live jobs.
        self.next_job, self.next_run, self._change, self.job_count = self._stored_counters()

    def close(self) -> None:
        self.database.close()

    @property
    def in_transaction(self) -> bool:
        return self.database.in_transaction

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All is on disk when the block ends, or else it raises. One that wrote nothing costs no sync."""
        before = self._counters()
        try:
            with transaction(self.database):
                yield
                self._change = self.backlog.append(self._change)  # Jobs may have been filed since its last entry.
                if (after := self._counters()) != before:
                    self.database.execute(_PUT_COUNTERS, after)
        except BaseException:
            self._written.clear()
            self.backlog.forget()
            self.ledger.forget()
            self.feeds.forget()
            self.next_job, self.next_run, self._change, self.job_count = before
            raise

    def _counters(self) -> tuple[int, int, int, int]:
        return self.next_job, self.next_run, self._change, self.job_count

    def _stored_counters(self) -> tuple[int, int, int, int]:
        """`job_count` is that of the rows. Ids do not tell it, since YARN's clients need not use those they get."""
        row: tuple[int, int, int, int] = self.database.execute("SELECT * FROM counters").fetchone()
        return row

    def skip_ids(self, jobs: int, runs: int) -> None:
        """Changes jump too, or a master's cursor would lie beyond all its news."""
        self.next_job += jobs
        self.next_run += runs
        self._change += runs * _CHANGES_OF_A_RUN
        self.close_ids(self.next_job - 1)

    def epoch(self) -> int:
        return int(self.database.execute("SELECT epoch FROM lease").fetchone()[0])

    def require_current(self) -> None:
        """A manager on an outdated copy would give out ids again, and run tasks again."""
        if moved := self.fact(MOVED):
            raise Refused(f"The store {self.name} was moved to {moved.decode()}. Give that to --store.")
        if self.fact(BACKED_UP):
            raise Refused(f"{self.name} is a backup. Move it away, and give it to `treadle store restore`.")

    def require_room(self) -> None:
        """Call it before taking on new work."""
        if shortage := self.space.shortage(self.database):
            raise Refused(shortage)

    # Jobs and runs

    def is_given_out(self, job: int) -> bool:
        """YARN's clients get an id first and submit later. One that a pruned or lost job may have had is void."""
        return int(self.fact(_CLOSED_IDS) or 0) < job < self.next_job or self.history.job(job) is not None

    def close_ids(self, up_to: int) -> None:
        self.put_fact(_CLOSED_IDS, b"%d" % max(up_to, int(self.fact(_CLOSED_IDS) or 0)))

    def add_submission(self, job: int, owner: str, launch: Launch | None, key: str | None) -> None:
        self.next_job = max(self.next_job, job + 1)
        self.job_count += 1
        if launch is not None:
            self.put_launch(job, JOB_LAUNCH, launch)
        if key is not None:
            self.database.execute("INSERT INTO submit_keys VALUES (?, ?, ?)", (owner, key, job))

    def put_launch(self, job: int, run: int, launch: Launch) -> None:
        self.database.execute(
            "INSERT INTO launches VALUES (?, ?, ?) ON CONFLICT (job, run) DO UPDATE SET launch = excluded.launch",
            (job, run, _text(launch)),
        )

    def put_changes(self, jobs: Iterable[JobRecord], runs: Iterable[RunRecord]) -> None:
        """What a commit has changed. Ended runs reach the ledger when they are filed.

        A job that is new, or whose state, queue or spec has changed, is filed at once. The rest goes to the backlog.
        """
        now: dict[int, JobRecord] = {}
        later_jobs, now_runs, later_runs = [], list[RunRecord](), list[RunRecord]()
        for job in jobs:
            spec, queue, state = self._written.get(job.id, (None, None, None))
            if spec is job.spec and queue == job.queue and state is job.state:
                later_jobs.append(structs.replace(job, spec=NO_SPEC))
            else:
                now[job.id] = job
        for run in runs:
            (now_runs if run.job in now else later_runs).append(run)
        self.backlog.supersede(now_runs)
        self.put_jobs(now.values())
        if now_runs:
            ended = (run for run in now_runs if run.state is RunState.ENDED)
            self.ledger.close_runs((run, now[run.job].user, now[run.job].queue) for run in ended)
            self.put_runs(now_runs)
        if later_runs or later_jobs:
            self._change = self.backlog.append(self._change, later_runs, later_jobs)
            for change, run in enumerate(later_runs, self._change - len(later_runs) + 1):
                self.feeds.add(run, change)
                if run.id >= self.next_run:
                    self.next_run = run.id + 1
            # Faster than it fills, and never so much at once that a commit is long.
            due = self.backlog.due(self._change, {run.job for run in later_runs})
            self._file(due, most=2 * (len(later_runs) + len(later_jobs)))

    def _file(self, jobs: Iterable[int], most: float = math.inf) -> None:
        """Moves them from the backlog to their rows, until `most` records are reached."""
        runs: list[tuple[RunRecord, int]] = []
        records, ended = [], []
        for job in jobs:
            if unfiled := self.backlog.take(job):
                runs += zip(unfiled.runs.values(), unfiled.changes.values(), strict=True)
                if unfiled.job:
                    records.append((_text(unfiled.job), job))
                if over := [run for run in unfiled.runs.values() if run.state is RunState.ENDED]:
                    user, queue = self._owner_and_queue(job)
                    ended += [(run, user, queue) for run in over]
                if len(runs) + len(records) >= most:
                    break
        if records:
            self.database.executemany("UPDATE jobs SET record = ? WHERE id = ?", records)
        if runs:
            self.ledger.close_runs(ended)
            self._write_runs(runs)

    def _owner_and_queue(self, job: int) -> tuple[str, str]:
        query = "SELECT owner, queue FROM jobs WHERE id = ?"
        row: tuple[str, str] = self.database.execute(query, (job,)).fetchone()
        return row

    def put_jobs(self, jobs: Iterable[JobRecord]) -> None:
        """Straight to their rows."""
        jobs = list(jobs)
        self._file(job.id for job in jobs)
        for job in jobs:
            spec, queue, state = self._written.pop(job.id, (None, None, None))
            if job.state not in ENDED_STATES:
                self._written[job.id] = job.spec, job.queue, job.state
            else:
                self.feeds.end(job.id)
            if spec is not job.spec:
                self.database.execute(
                    "INSERT INTO specs VALUES (?, ?) ON CONFLICT (job) DO UPDATE SET spec = excluded.spec",
                    (job.id, _text(job.spec)),
                )
            record = _text(structs.replace(job, spec=NO_SPEC))
            if spec is job.spec and queue == job.queue and state is job.state:  # Most changes touch no index.
                self.database.execute("UPDATE jobs SET record = ? WHERE id = ?", (record, job.id))
            else:
                self.database.execute(
                    "INSERT INTO jobs VALUES (?, ?, ?, ?, ?, ?, NULL) ON CONFLICT (id) DO UPDATE"
                    " SET name = excluded.name, queue = excluded.queue, state = excluded.state,"
                    " record = excluded.record",
                    (job.id, job.user, job.spec.name, job.queue, job.state.value, record),
                )

    def put_runs(self, runs: Iterable[RunRecord]) -> None:
        """Straight to their rows. Each write gets a rising number, by which readers learn what changed."""
        numbered = [(run, change) for change, run in enumerate(runs, self._change + 1)]
        self._change += len(numbered)
        self._file({run.job for run, _ in numbered})
        for run, change in numbered:
            self.next_run = max(self.next_run, run.id + 1)
            self.feeds.add(run, change)
        self._write_runs(numbered)

    def _write_runs(self, runs: Iterable[tuple[RunRecord, int]]) -> None:
        others: list[tuple[object, ...]] = []
        succeeded: list[tuple[object, ...]] = []
        for run, change in runs:
            row = (run.job, run.id, run.task, change, _encode(_TerseRun(*structs.astuple(run))).decode())
            (succeeded if has_succeeded(run) else others).append(row)
        self.database.executemany(_PUT_RUN, others)
        self.database.executemany(_PUT_SUCCESS, succeeded)

    def runs_outside_ledger(self) -> Iterator[RunRecord]:
        """Those that go on, and those whose end is in the backlog."""
        backlog = self.backlog.jobs()
        for job, record in self.database.execute(_OPEN_RUNS):
            run = decode_run(record)
            if run.state is not RunState.ENDED and not (job in backlog and run.id in backlog[job].runs):
                yield run
        for unfiled in backlog.values():
            yield from unfiled.runs.values()

    def add_notes(self, notes: Iterable[Note]) -> None:
        self.database.executemany("INSERT INTO notes (job, at, text) VALUES (?, ?, ?)", map(structs.astuple, notes))

    def set_aside(self, job: int, reason: str) -> None:
        """The job counts as failed from now on. Its record stays as it was, for whoever repairs it."""
        self._file([job])
        query = "UPDATE jobs SET state = ?, set_aside = ? WHERE id = ?"
        self.database.execute(query, (JobState.FAILED.value, reason, job))

    # The rest of the cluster

    def put_nodes(self, nodes: Mapping[str, NodeRecord | None]) -> None:
        for name, record in nodes.items():
            self.database.execute("DELETE FROM nodes WHERE name = ?", (name,))
            if record is not None:
                self.database.execute("INSERT INTO nodes VALUES (?, ?)", (name, _text(record)))

    def put_past_use(self, uses: Iterable[PastUse]) -> None:
        self.database.executemany(
            "INSERT INTO past_use VALUES (?, ?, ?, ?, ?)"
            " ON CONFLICT (queue, owner, part) DO UPDATE SET amount = excluded.amount, at = excluded.at",
            map(structs.astuple, uses),
        )

    def fact(self, name: str) -> bytes | None:
        return read_fact(self.database, name)

    def put_fact(self, name: str, value: bytes) -> None:
        write_fact(self.database, name, value)

    def settings(self, name: str = "settings") -> Settings | None:
        stored = self.fact(name)
        try:
            return None if stored is None else settings_from_json(json.decode(stored))
        except msgspec.DecodeError as error:
            raise Refused(f"The settings in {self.name} cannot be read: {error}. Restore it from a backup.") from None

    def put_settings(self, settings: Settings, name: str = "settings") -> None:
        self.put_fact(name, _encode(settings_to_json(settings)))

    def load(self) -> tuple[Snapshot, dict[int, str]]:
        """Live work only; and, by id, why each job that is left out cannot be read. The counters are read anew."""
        snapshot = Snapshot(
            settings=self.settings() or Settings(),
            reservations=self.reservations.unarchived(),
            nodes=[
                json.decode(record, type=NodeRecord)
                for (record,) in self.database.execute("SELECT record FROM nodes ORDER BY name")
            ],
            past_use=[
                PastUse(*row) for row in self.database.execute("SELECT * FROM past_use ORDER BY queue, owner, part")
            ],
        )
        # A commit that seemed to fail may have happened.
        self.next_job, self.next_run, self._change, self.job_count = self._stored_counters()
        snapshot.next_run = self.next_run
        self.backlog.forget()
        jobs, unreadable, unfiled = {}, {}, self.backlog.jobs()
        for columns in self.database.execute(f"SELECT {JOB_COLUMNS} WHERE {IS_LIVE}"):
            try:
                filed = JobRow(*columns).decode()
                # For a reader, each look at the backlog is a query.
                jobs[filed.id] = self.history.current(filed) if filed.id in unfiled else filed
            except msgspec.DecodeError as error:
                unreadable[columns[0]] = f"Its stored record cannot be read: {error}."
        runs: dict[int, list[RunRecord]] = {job: [] for job in unfiled if job in jobs}
        for job, record in self.database.execute(_OPEN_RUNS):
            try:
                run = decode_run(record)
            except msgspec.DecodeError as error:
                unreadable[job] = f"Its stored record cannot be read: {error}."
                continue
            if job in jobs and run.size == jobs[job].size:
                run.size = jobs[job].size  # A copy for each run would take a third of its memory.
            runs.get(job, snapshot.runs).append(run)
        for job, filed_runs in runs.items():
            snapshot.runs += self.history.still_open(job, filed_runs)
        snapshot.jobs = [jobs[job] for job in sorted(jobs.keys() - unreadable.keys())]
        snapshot.runs = sorted((run for run in snapshot.runs if run.job not in unreadable), key=attrgetter("id"))
        self._written = {job.id: (job.spec, job.queue, job.state) for job in snapshot.jobs}
        return snapshot, unreadable
