"""Sums the ledger, and the runs that still go on, over a period."""

import heapq
import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from operator import itemgetter
from typing import Any, Final, TypeAlias

from treadle.model.errors import Invalid
from treadle.model.usage import MOST_USAGE_ROWS, Usage, UsageQuery, UsageRow
from treadle.store.database import select_in
from treadle.store.history import IS_LIVE
from treadle.store.ledger import DAY, RATES, spans_of
from treadle.store.search import at_or_beneath
from treadle.store.store import Store

Sums: TypeAlias = Sequence[float]
"""For each of RATES, the amount times seconds."""

_HOUR: Final = 3600
_GIB_HOUR: Final = _HOUR << 30
_COLUMNS: Final = {"user": "owner", "queue": "queue", "job": "job"}
_PRUNED: Final = (
    "Some jobs of this period were pruned from the history. "
    "They count only on the period's whole days in UTC, and have no rows by job."
)


def usage(store: Store, query: UsageQuery, now: float) -> Usage:
    """Inside a transaction."""
    reader = _Reader(store, query, now)
    sums, count, total = reader.by_job() if query.by == "job" else reader.by_user_or_queue()
    sums = dict(heapq.nlargest(query.limit or count, sums.items(), key=itemgetter(1)))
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
        self._since, self.until = since, until = float(query.since), float(min(query.until, now))
        self._days = int(since // DAY), math.ceil(until / DAY) - 1
        self._seconds = (  # Of a span within the period. Below zero, it lies outside.
            f"CASE WHEN ended < {until} THEN ended ELSE {until} END"
            f" - CASE WHEN started > {since} THEN started ELSE {since} END"
        )
        self.pruned = False
        self._key = _COLUMNS[query.by]
        self._filter = ""
        self._values: list[object] = []
        if query.user is not None:
            self._filter += " AND owner = ?"
            self._values.append(query.user)
        if query.queue is not None:
            test, values = at_or_beneath(query.queue)
            self._filter += f" AND {test}"
            self._values += values

    def by_user_or_queue(self) -> tuple[dict[Any, Sums], int, Sums]:
        """The rows, their number and their total."""
        sums = _merged(chain(self._live(), self._ended(self._key)))
        self._require_few(len(sums))
        return sums, len(sums), _added(sums.values())

    def by_job(self) -> tuple[dict[Any, Sums], int, Sums]:
        """Only the live jobs and the largest ended ones get rows. The database finds those by their CPUs alone."""
        within, live, execute = self._within(*self._days), _merged(self._live()), self._store.database.execute
        overlap = f"{within} AND ended > {self._since} AND started < {self.until}"
        (count,) = execute(f"SELECT COUNT(DISTINCT job) FROM spans {overlap}", self._values).fetchone()
        self._require_few(count)
        query = f"SELECT job FROM spans {overlap} GROUP BY job ORDER BY SUM(cpus * ({self._seconds})) DESC, job LIMIT ?"
        jobs = sorted({job for (job,) in execute(query, (*self._values, self._query.limit or count))} | live.keys())
        rows = select_in(self._store.database, self._sums_of_spans("job", "WHERE job IN ({})"), jobs)
        ended = {row[0]: row[1:] for row in rows}
        self._require_few(count := count + len(live.keys() - ended.keys()))
        self._note_pruned(*self._days)
        total = _added([*live.values(), *(sums for _, sums in self._ended("owner"))])
        return _merged(chain(live.items(), ended.items())), count, total

    def _require_few(self, rows: int) -> None:
        if self._query.limit is None and rows > MOST_USAGE_ROWS:
            raise Invalid(
                f"That makes more than {MOST_USAGE_ROWS:,} rows. Give a shorter period, a user, a queue or a limit."
            )

    def _within(self, first_day: int, last_day: int) -> str:
        return f"WHERE day BETWEEN {first_day} AND {last_day}{self._filter}"

    def _ended(self, key: str) -> Iterator[tuple[Any, Sums]]:
        (first, last), queries = self._days, []
        cut = {first} if self._since % DAY else set()
        cut |= {last} if self.until % DAY and self.until < self._now else set()
        for day in cut:
            queries.append(self._sums_of_spans(key, self._within(day, day)))
            self._note_pruned(day, day)
        sums = ", ".join(f"SUM({name})" for name in RATES)
        within = self._within(first + (first in cut), last - (last in cut))
        for query in (*queries, f"SELECT {key}, {sums} FROM usage_days {within} GROUP BY {key}"):
            for row in self._store.database.execute(query, self._values):
                yield row[0], row[1:]

    def _sums_of_spans(self, key: str, where: str) -> str:
        # The offset keeps the database from working the seconds out anew for each sum.
        table = f"(SELECT *, {self._seconds} AS seconds FROM spans {where} LIMIT {1 << 62} OFFSET 0) AS cut"
        sums = ", ".join(f"SUM({name} * seconds)" for name in RATES)
        return f"SELECT {key}, {sums} FROM {table} WHERE seconds > 0 GROUP BY {key}"

    def _note_pruned(self, first_day: int, last_day: int) -> None:
        within = self._within(first_day, last_day)
        query = f"SELECT (SELECT COUNT(*) FROM spans {within}) < (SELECT SUM(spans) FROM usage_days {within})"
        self.pruned |= bool(self._store.database.execute(query, self._values * 2).fetchone()[0])

    def _live(self) -> Iterator[tuple[Any, Sums]]:
        changes, key = self._store.ledger.changes(), "id" if self._query.by == "job" else self._key
        query = f"SELECT id, {key} FROM jobs WHERE {IS_LIVE}{self._filter}"
        keys = dict(self._store.database.execute(query, self._values).fetchall())
        for run in self._store.runs_outside_ledger():
            if run.job in keys:
                for span in spans_of(run, changes.get(run.id, ()), run.ended or self._now):
                    if (seconds := min(span.ended, self.until) - max(span.started, self._query.since)) > 0:
                        yield keys[run.job], tuple(rate * seconds for rate in span.rates)


def _added(many: Iterable[Sums]) -> Sums:
    return tuple(map(sum, zip((0.0,) * len(RATES), *many, strict=True)))


def _merged(parts: Iterable[tuple[Any, Sums]]) -> dict[Any, Sums]:
    sums: dict[Any, Sums] = {}
    for key, more in parts:
        sums[key] = _added([sums[key], more]) if key in sums else more
    return sums


def _job_labels(store: Store, jobs: list[int]) -> dict[int, dict[str, Any]]:
    labels: dict[int, dict[str, Any]] = {job: {"job": job} for job in jobs}
    query = "SELECT id, name, owner, queue FROM jobs WHERE id IN ({})"
    for job, name, user, queue in select_in(store.database, query, jobs):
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
