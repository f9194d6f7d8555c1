"""Writes facts, and reads back those from which a core is rebuilt."""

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
from treadle.store.database import Location
from treadle.store.facts import read_fact, write_fact
from treadle.store.filing import Filing, json_text
from treadle.store.history import IS_LIVE, JOB_COLUMNS, JOB_LAUNCH, LAST_OF_ITS_TASK, JobRow, decode_run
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


class Store(Filing):
    """Every write belongs inside `transaction`. Reads see the open transaction's writes."""

    def __init__(
        self, location: Location, *, read_only: bool = False, session: str = "treadle", epoch: int | None = None
    ) -> None:
        """With the `epoch` of a lease, no transaction commits once another manager has taken that over."""
        self.location = location
        super().__init__(open_database(location, read_only=read_only, session=session), read_only=read_only)
        self.database.epoch = epoch
        self.name = self.database.name
        self.space = Space(location)
        self.applications = Applications(self.database)
        self.audit = AuditLog(self.database)
        self.values = Values(self.database)
        self.logs = Logs(self.database)
        self.uploads = Uploads(self.database)
        self.tokens = Tokens(self.database)
        self.reservations = Reservations(self.database)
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
            self._forget()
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
            (job, run, json_text(launch)),
        )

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
                self.database.execute("INSERT INTO nodes VALUES (?, ?)", (name, json_text(record)))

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
        self.put_fact(name, json.encode(settings_to_json(settings)))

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
