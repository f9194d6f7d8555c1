"""Deletes ended jobs, the oldest first, in steps that are short enough for the commit loop."""

from typing import Final

from msgspec import DecodeError, Struct, json

from treadle.model.jobs import ENDED_STATES
from treadle.model.settings import HistorySettings
from treadle.store.store import Store

JOBS_IN_A_STEP: Final = 100
RUNS_IN_A_STEP: Final = 1000
LEAST_KEPT: Final = 3600.0
"""However many jobs there are, whoever waits for one has this long to learn how it ended."""

_FACT: Final = "pruned"
_ENDED: Final = frozenset(state.value for state in ENDED_STATES)


class Gone(Struct):
    """Ids of runs that have no row. With the next id they give the number of rows, which takes seconds to count."""

    runs: int = 0
    unfinished: int | None = None  # A pruned job whose runs are still to go.


class _Times(Struct):
    submitted: float = 0.0
    finished: float | None = None


def read_gone(store: Store) -> Gone:
    return json.decode(store.fact(_FACT) or b"{}", type=Gone)


def write_gone(store: Store, gone: Gone) -> None:
    store.put_fact(_FACT, json.encode(gone))


class Sweep:
    """One walk through the jobs."""

    def __init__(self, store: Store, settings: HistorySettings, now: float) -> None:
        self._store = store
        self._database = store.database
        self._settings = settings
        self._now = now
        self._after = self._newest_pruned = 0
        # Found by their column, so that a new table is not forgotten.
        tables = {table for table, columns in store.database.tables().items() if "job" in columns}
        self._small_tables = sorted(tables - {"runs", "launches", "spans", "logs"})

    def step(self) -> bool:
        """Inside a transaction. True if there is more to do."""
        gone, before, count = read_gone(self._store), read_gone(self._store), self._store.job_count
        more = self._prune(gone)
        if self._store.job_count != count:
            self._store.close_ids(self._newest_pruned)
        if gone != before:
            write_gone(self._store, gone)
        return more

    def _prune(self, gone: Gone) -> bool:
        runs_at_most = gone.runs + RUNS_IN_A_STEP
        if gone.unfinished is not None:
            self._delete_runs(gone, gone.unfinished)
            return True
        query = "SELECT id, state, record FROM jobs WHERE id > ? ORDER BY id LIMIT ?"
        rows = self._database.execute(query, (self._after, JOBS_IN_A_STEP)).fetchall()
        for job, state, record in rows:
            self._after, times, limit = job, _times(record), self._now - self._kept(gone)
            if times.submitted > limit:
                return False  # So were all that follow.
            if state in _ENDED and (times.finished or times.submitted) <= limit:
                self._store.logs.job_is_pruned(job)
                # The job goes before its runs, so that nobody retries it with some of them missing.
                self._database.execute("DELETE FROM jobs WHERE id = ?", (job,))
                for table in self._small_tables:
                    self._database.execute(f"DELETE FROM {table} WHERE job = ?", (job,))
                self._newest_pruned = job
                self._store.job_count -= 1
                self._delete_runs(gone, job)
                if gone.runs >= runs_at_most:
                    break
        return bool(rows)

    def _kept(self, gone: Gone) -> float:
        store, settings = self._store, self._settings
        over = store.job_count > settings.max_jobs or store.next_run - 1 - gone.runs > settings.max_runs
        return min(settings.keep, LEAST_KEPT) if over else settings.keep

    def _delete_runs(self, gone: Gone, job: int) -> None:
        query = "SELECT COUNT(*), MAX(id) FROM (SELECT id FROM runs WHERE job = ? ORDER BY id LIMIT ?) AS oldest"
        count, last = self._database.execute(query, (job, RUNS_IN_A_STEP)).fetchone()
        self._database.execute("DELETE FROM runs WHERE job = ? AND id <= ?", (job, last or 0))
        self._database.execute("DELETE FROM launches WHERE job = ? AND run <= ?", (job, last or 0))
        self._database.execute("DELETE FROM spans WHERE job = ? AND run <= ?", (job, last or 0))
        self._database.execute("DELETE FROM logs WHERE job = ? AND run <= ?", (job, last or 0))
        gone.runs += count
        gone.unfinished = job if count == RUNS_IN_A_STEP else None


def _times(record: str) -> _Times:
    try:
        return json.decode(record, type=_Times)
    except DecodeError:
        return _Times(finished=float("inf"))  # A damaged job stays, for whoever repairs it.
