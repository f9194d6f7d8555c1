"""Writes the records of jobs and runs: to their rows at once, or to the backlog and from there to their rows."""

import math
from collections.abc import Iterable
from typing import Final

import msgspec
from msgspec import json, structs

from treadle.model.jobs import ENDED_STATES, JobRecord, JobSpec, JobState, RunRecord, RunState
from treadle.store.backlog import NO_SPEC, Backlog
from treadle.store.current import CurrentHistory, has_succeeded
from treadle.store.database import Database
from treadle.store.feeds import Feeds
from treadle.store.ledger import Ledger

_FILED_AT_LEISURE: Final = 150
"""Records in a commit. A commit that filed in step with its size would make the next one larger still."""

# Setting a column rewrites its index, even if the value stays.
_ON_RUN: Final = "ON CONFLICT (job, id) DO UPDATE SET change = excluded.change, record = excluded.record"
_PUT_RUN: Final = f"INSERT INTO runs VALUES (?, ?, ?, 0, ?, ?) {_ON_RUN}"
_PUT_SUCCESS: Final = f"INSERT INTO runs VALUES (?, ?, ?, 1, ?, ?) {_ON_RUN}, succeeded = 1"
_PUT_JOB: Final = (
    "INSERT INTO jobs VALUES (?, ?, ?, ?, ?, ?, NULL) ON CONFLICT (id) DO UPDATE"
    " SET name = excluded.name, queue = excluded.queue, state = excluded.state, record = excluded.record"
)
_PUT_RECORD: Final = "UPDATE jobs SET record = ? WHERE id = ?"
_PUT_SPEC: Final = "INSERT INTO specs VALUES (?, ?) ON CONFLICT (job) DO UPDATE SET spec = excluded.spec"
_UNWRITTEN: Final = (None, None, None)
_encode = json.Encoder().encode
# It reads back as a RunRecord, and is half as long.
_TerseRun = msgspec.defstruct(
    "TerseRun",
    [field.name if field.required else (field.name, field.type, field.default) for field in structs.fields(RunRecord)],
    omit_defaults=True,
    gc=False,
)


def json_text(value: object) -> str:
    return _encode(value).decode()


class Filing:
    def __init__(self, database: Database, *, read_only: bool) -> None:
        self.database = database
        self.backlog = Backlog(database, read_only=read_only)
        self.history = CurrentHistory(database, self.backlog)
        self.feeds = Feeds(self.history)
        self.ledger = Ledger(database, self.history)
        self.next_run = self._change = 0
        self._written: dict[int, tuple[JobSpec, str, JobState]] = {}  # Spec, queue and state of live jobs.

    def _forget(self) -> None:
        """After a transaction that may have failed."""
        self._written.clear()
        self.backlog.forget()
        self.ledger.forget()
        self.feeds.forget()

    def _keeps_its_columns(self, job: JobRecord) -> bool:
        spec, queue, state = self._written.get(job.id, _UNWRITTEN)
        return spec is job.spec and queue == job.queue and state is job.state

    def put_changes(self, jobs: Iterable[JobRecord], runs: Iterable[RunRecord]) -> None:
        """What a commit has changed. Ended runs reach the ledger when they are filed.

        A job that is new, or whose state, queue or spec has changed, is filed at once. The rest goes to the backlog.
        """
        now: dict[int, JobRecord] = {}
        later_jobs, later_runs = [], list(runs)
        for job in jobs:
            if self._keeps_its_columns(job):
                later_jobs.append(structs.replace(job, spec=NO_SPEC))
            else:
                now[job.id] = job
        if now:
            self._put_now(now, [run for run in later_runs if run.job in now])
            later_runs = [run for run in later_runs if run.job not in now]
        if later_runs or later_jobs:
            self._put_later(later_jobs, later_runs)

    def _put_now(self, jobs: dict[int, JobRecord], runs: list[RunRecord]) -> None:
        self.backlog.supersede(runs)
        self.put_jobs(jobs.values())
        if runs:
            ended = (run for run in runs if run.state is RunState.ENDED)
            self.ledger.close_runs((run, jobs[run.job].user, jobs[run.job].queue) for run in ended)
            self.put_runs(runs)

    def _put_later(self, jobs: list[JobRecord], runs: list[RunRecord]) -> None:
        backlog = self.backlog
        self._change = backlog.append(self._change, runs, jobs)
        self._announce(runs)
        faster_than_it_fills = 2 * (len(runs) + len(jobs))
        if large := backlog.large({run.job for run in runs}):
            self._file(large, most=faster_than_it_fills)
        if (overdue := backlog.overdue(self._change)) > 1:
            most = faster_than_it_fills if overdue > 1.25 else min(faster_than_it_fills, _FILED_AT_LEISURE)
            self._file(backlog.oldest(self._change), most)

    def _announce(self, runs: list[RunRecord]) -> None:
        """They have the latest numbers of changes, in order."""
        if runs:
            self.next_run = max(self.next_run, max([run.id for run in runs]) + 1)
            self.feeds.add(runs, self._change - len(runs) + 1)

    def _file(self, jobs: Iterable[int], most: float = math.inf) -> None:
        """Moves them from the backlog to their rows, until `most` records are reached."""
        runs: list[tuple[RunRecord, int]] = []
        records, ended = [], []
        for job in jobs:
            if unfiled := self.backlog.take(job):
                runs += zip(unfiled.runs.values(), unfiled.changes.values(), strict=True)
                if unfiled.job:
                    records.append((json_text(unfiled.job), job))
                if over := [run for run in unfiled.runs.values() if run.state is RunState.ENDED]:
                    user, queue = self.database.execute("SELECT owner, queue FROM jobs WHERE id = ?", (job,)).fetchone()
                    ended += [(run, user, queue) for run in over]
                if len(runs) + len(records) >= most:
                    break
        if records:
            self.database.executemany(_PUT_RECORD, records)
        if runs:
            self.ledger.close_runs(ended)
            self._write_runs(runs)

    def put_jobs(self, jobs: Iterable[JobRecord]) -> None:
        """Straight to their rows."""
        jobs = list(jobs)
        self._file(job.id for job in jobs)
        for job in jobs:
            record = json_text(structs.replace(job, spec=NO_SPEC))
            if self._keeps_its_columns(job):
                self.database.execute(_PUT_RECORD, (record, job.id))
                continue
            if self._written.pop(job.id, _UNWRITTEN)[0] is not job.spec:
                self.database.execute(_PUT_SPEC, (job.id, json_text(job.spec)))
            self.database.execute(_PUT_JOB, (job.id, job.user, job.spec.name, job.queue, job.state.value, record))
            if job.state in ENDED_STATES:
                self.feeds.end(job.id)
            else:
                self._written[job.id] = job.spec, job.queue, job.state

    def put_runs(self, runs: Iterable[RunRecord]) -> None:
        """Straight to their rows. Each write gets a rising number, by which readers learn what changed."""
        runs, first = list(runs), self._change + 1
        self._change += len(runs)
        self._file({run.job for run in runs})
        self._announce(runs)
        self._write_runs(zip(runs, range(first, self._change + 1), strict=True))

    def _write_runs(self, runs: Iterable[tuple[RunRecord, int]]) -> None:
        others: list[tuple[object, ...]] = []
        succeeded: list[tuple[object, ...]] = []
        for run, change in runs:
            row = (run.job, run.id, run.task, change, _encode(_TerseRun(*structs.astuple(run))).decode())
            (succeeded if has_succeeded(run) else others).append(row)
        if others:
            self.database.executemany(_PUT_RUN, others)
        if succeeded:
            self.database.executemany(_PUT_SUCCESS, succeeded)
