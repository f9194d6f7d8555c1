"""Sums the ledger, and the runs that still go on, over a period."""

import heapq
import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from operator import itemgetter
from typing import Any, Final, TypeAlias

from treadle.model.errors import Invalid
from treadle.model.jobs import RunState
from treadle.model.usage import MOST_USAGE_ROWS, Usage, UsageQuery, UsageRow
from treadle.store.ledger import DAY, RATES, spans_of
from treadle.store.store import Store

Sums: TypeAlias = Sequence[float]
"""For each of RATES, the amount times seconds."""

_HOUR: Final = 3600
_GIB_HOUR: Final = _HOUR << 30
_ROWS_AT_ONCE: Final = 20_000
_JOBS_AT_ONCE: Final = 900
_COLUMNS: Final = {"user": "owner", "queue": "queue", "job": "job"}
_PRUNED: Final = (
    "Some jobs of this period were pruned from the history. "
    "They count only by user and by queue, and only on the period's whole days in UTC."
)


def usage(store: Store, query: UsageQuery, now: float) -> Usage:
    """Inside a transaction."""
    reader = _Reader(store, query, now)
    sums: dict[Any, Sums] = {}
    total, count = _added([]), 0
    groups = reader.groups()
    # In batches, so that the largest of a million jobs are found in little memory.
    while batch := dict(islice(groups, max(query.limit or 0, _ROWS_AT_ONCE))):
        total, count = _added([total, *batch.values()]), count + len(batch)
        if query.limit is None and count > MOST_USAGE_ROWS:
            raise Invalid(
                f"That makes more than {MOST_USAGE_ROWS:,} rows. Give a shorter period, a user, a queue or a limit."
            )
        sums = dict(heapq.nlargest(query.limit or count, (sums | batch).items(), key=itemgetter(1)))
    shown = list(sums)
    labels = _job_labels(store, shown) if query.by == "job" else {key: {str(query.by): key} for key in shown}
    return Usage(
        since=query.since,
        until=reader.until,
        by=query.by,
        rows=[_row(sums[key], **labels[key]) for key in shown],
        more=count - len(shown),
        total=_row(total),
        notes=[_PRUNED] if reader.pruned else [],
    )


class _Reader:
    def __init__(self, store: Store, query: UsageQuery, now: float) -> None:
        self._store, self._query, self._now = store, query, now
        self.until = min(query.until, now)
        self.pruned = False
        self._key = _COLUMNS[query.by]
        self._filter = ""
        self._values: list[object] = []
        if query.user is not None:
            self._filter += " AND owner = ?"
            self._values.append(query.user)
        if query.queue is not None:
            self._filter += " AND (queue = ? OR queue > ? AND queue < ?)"
            self._values += [query.queue, f"{query.queue}.", f"{query.queue}/"]  # The slash follows the dot.

    def groups(self) -> Iterator[tuple[Any, Sums]]:
        """Each key once. A job's ended runs come as one row, and so need not be kept."""
        by_job = self._query.by == "job"
        sums: dict[Any, Sums] = {}
        for key, more in chain(self._live(), () if by_job else self._ended()):
            sums[key] = _added([sums[key], more]) if key in sums else more
        for key, more in self._ended() if by_job else ():
            yield key, _added([sums.pop(key), more]) if key in sums else more
        yield from sums.items()

    def _ended(self) -> Iterator[tuple[Any, Sums]]:
        since, until = self._query.since, self.until
        first, last = int(since // DAY), math.ceil(until / DAY) - 1
        if self._query.by == "job":
            yield from self._spans(first, last)
            return
        cut = {first} if since % DAY else set()
        cut |= {last} if until % DAY and until < self._now else set()
        for day in cut:
            yield from self._spans(day, day)
        sums = ", ".join(f"SUM({name})" for name in RATES)
        for row in self._select(sums, "usage_days", first + (first in cut), last - (last in cut)):
            yield row[0], row[1:]

    def _spans(self, first: int, last: int) -> Iterator[tuple[Any, Sums]]:
        since, until = float(self._query.since), float(self.until)
        seconds = (
            f"CASE WHEN ended <= {since} OR started >= {until} THEN 0 ELSE CASE WHEN ended < {until} THEN ended"
            f" ELSE {until} END - CASE WHEN started > {since} THEN started ELSE {since} END END"
        )
        # The offset keeps the database from working the seconds out anew for each sum.
        table = f"(SELECT *, {seconds} AS seconds FROM spans WHERE day BETWEEN {first} AND {last}"
        table += f" LIMIT {1 << 62} OFFSET 0) AS cut"
        sums = ", ".join(f"SUM({name} * seconds)" for name in RATES)
        found = 0
        for row in self._select(f"COUNT(*), SUM(seconds), {sums}", table, first, last):
            found += row[1]
            if row[2]:
                yield row[0], row[3:]
        query = f"SELECT SUM(spans) FROM usage_days WHERE day BETWEEN ? AND ?{self._filter}"
        self.pruned |= found < (self._store.database.execute(query, (first, last, *self._values)).fetchone()[0] or 0)

    def _select(self, columns: str, table: str, first: int, last: int) -> Iterable[Any]:
        query = f"SELECT {self._key}, {columns} FROM {table} WHERE day BETWEEN ? AND ?{self._filter}"
        return self._store.database.execute(f"{query} GROUP BY {self._key}", (first, last, *self._values))

    def _live(self) -> Iterator[tuple[Any, Sums]]:
        changes, key = self._store.ledger.changes(), "id" if self._query.by == "job" else self._key
        query = f"SELECT id, {key} FROM jobs WHERE state IN ('waiting', 'running', 'suspended'){self._filter}"
        keys = dict(self._store.database.execute(query, self._values).fetchall())
        for run in self._store.open_runs():
            if run.job in keys and run.state is not RunState.ENDED:
                for span in spans_of(run, changes.get(run.id, ()), self._now):
                    if (seconds := min(span.ended, self.until) - max(span.started, self._query.since)) > 0:
                        yield keys[run.job], tuple(rate * seconds for rate in span.rates)


def _added(many: Iterable[Sums]) -> Sums:
    return tuple(map(sum, zip((0.0,) * len(RATES), *many, strict=True)))


def _job_labels(store: Store, jobs: list[int]) -> dict[int, dict[str, Any]]:
    labels: dict[int, dict[str, Any]] = {job: {"job": job} for job in jobs}
    for first in range(0, len(jobs), _JOBS_AT_ONCE):
        some = jobs[first : first + _JOBS_AT_ONCE]
        query = f"SELECT id, name, owner, queue FROM jobs WHERE id IN ({', '.join('?' * len(some))})"
        for job, name, user, queue in store.database.execute(query, some):
            labels[job] |= {"name": name, "user": user, "queue": queue}
    return labels


def _row(sums: Sums, **labels: Any) -> UsageRow:
    cpus, memory, gpus, cpus_used, cpus_measured, memory_used, memory_measured = sums
    return UsageRow(
        **labels,
        cpu_hours=round(cpus / _HOUR, 9),
        memory_gib_hours=round(memory / _GIB_HOUR, 9),
        gpu_hours=round(gpus / _HOUR, 9),
        cpu_hours_used=round(cpus_used / _HOUR, 9) if cpus_used or cpus_measured else None,
        memory_gib_hours_used=round(memory_used / _GIB_HOUR, 9) if memory_used or memory_measured else None,
        cpu_used_percent=round(100 * cpus_used / cpus_measured, 2) if cpus_measured else None,
        memory_used_percent=round(100 * memory_used / memory_measured, 2) if memory_measured else None,
    )
