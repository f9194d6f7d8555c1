"""Finds stored jobs by their owner, name, queue and state, in steps that each read a bounded number of rows.

SQLite keeps no figures on how many jobs have each value, and so would take any of the indexes. We count, and choose.
"""

import heapq
import re
from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple

from treadle.model.jobs import JobState
from treadle.store.database import Database, marks

STEP: Final = 5000


class JobFilter(NamedTuple):
    owner: str | None = None
    queue: str | None = None  # A whole path. It covers the queues beneath.
    states: Sequence[JobState] = ()
    name: str | None = None
    name_pattern: str | None = None  # With * and ?.
    before: int | None = None


class _Test(NamedTuple):
    column: str
    text: str  # With {0} for the column.
    values: Sequence[object]

    def sql(self, *, by_index: bool) -> str:
        """No index is used for an expression."""
        return self.text.format(self.column if by_index else f"({self.column} || '')")


def search(database: Database, wanted: JobFilter, limit: int) -> Iterator[list[int]]:
    tests, end = _tests(wanted), 1 << 62 if wanted.before is None else wanted.before

    def ids(index: _Test | None, first: int, end: int) -> list[int]:
        where = "".join(f" AND {test.sql(by_index=test is index)}" for test in tests)
        # Several queues' jobs are not in the order of their ids, and for that order SQLite would read the table.
        key = "id + 0" if index and index.column == "queue" else "id"
        query = f"SELECT id FROM jobs WHERE {key} >= ? AND {key} < ?{where} ORDER BY {key} DESC LIMIT ?"
        values = [value for test in tests for value in test.values]
        return [job for (job,) in database.execute(query, (first, end, *values, limit))]

    indexed = [test for test in tests if "LIKE" not in test.text]
    in_order = next((test for test in indexed if test.column != "queue"), None)
    if tests in ([], [in_order]):
        yield ids(in_order, 0, end)
        return
    counts = [_count(database, test) for test in indexed]
    if min(counts, default=STEP) < STEP:
        yield ids(indexed[counts.index(min(counts))], 0, end)
        return
    while limit and (newest := database.execute("SELECT MAX(id) FROM jobs WHERE id < ?", (end,)).fetchone()[0]):
        end = newest + 1 - STEP
        yield (found := ids(in_order, end, newest + 1))
        limit -= len(found)
        if limit and wanted.name is None and wanted.name_pattern is not None and _is_rare(database, tests[-1], end):
            yield from _by_names(database, wanted._replace(before=end), limit)
            return


def _is_rare(database: Database, pattern: _Test, first: int) -> bool:
    query = f"SELECT COUNT(*) FROM jobs WHERE id >= ? AND id < ? AND {pattern.sql(by_index=False)}"
    return bool(database.execute(query, (first, first + STEP, *pattern.values)).fetchone()[0] <= STEP // 50)


def _by_names(database: Database, wanted: JobFilter, limit: int) -> Iterator[list[int]]:
    """Goes through the index of names, which is a small part of the table's size, and reads only rows that match."""
    *others, pattern = _tests(wanted)
    where = "".join(f" AND {test.sql(by_index=False)}" for test in (pattern, *others))
    values = [value for test in (pattern, *others) for value in test.values]
    best: list[int] = []
    after, start = "name >= ?", ""
    while True:
        query = f"SELECT name FROM jobs WHERE {after} ORDER BY name LIMIT 1 OFFSET {STEP}"
        last = database.execute(query, (start,)).fetchone() or ()
        query = f"SELECT id FROM jobs WHERE {after}{' AND name < ?' * len(last)} AND id + 0 < ?{where}"
        found = [job for (job,) in database.execute(query, (start, *last, wanted.before, *values))]
        # Any number of jobs may have the name at which a step ends.
        if last and database.execute("SELECT " + pattern.text.format("?"), (*last, *pattern.values)).fetchone()[0]:
            for more in search(database, wanted._replace(name=last[0], name_pattern=None), limit):
                found += more
                yield []
        best = heapq.nlargest(limit, best + found) if found else best
        yield [] if last else best
        if not last:
            return
        after, start = "name > ?", last[0]


def at_or_beneath(path: str, column: str = "queue") -> tuple[str, list[str]]:
    """A test of a queue, and its values. In ASCII, the slash follows the dot."""
    return f"({column} = ? OR ({column} > ? AND {column} < ?))", [path, f"{path}.", f"{path}/"]


def _tests(wanted: JobFilter) -> list[_Test]:
    """Those that tend to pass fewer jobs come first."""
    tests = []
    if wanted.name is not None:
        tests.append(_Test("name", "{0} = ?", [wanted.name]))
    if states := sorted({state.value for state in wanted.states}):
        tests.append(_Test("state", f"{{0}} IN ({marks(states)})", states))
    if wanted.owner is not None:
        tests.append(_Test("owner", "{0} = ?", [wanted.owner]))
    if wanted.queue is not None:
        tests.append(_Test("queue", *at_or_beneath(wanted.queue, "{0}")))
    if wanted.name_pattern is not None:
        pattern = re.sub(r"[%_\\]", r"\\\g<0>", wanted.name_pattern).replace("*", "%").replace("?", "_")
        tests.append(_Test("name", r"{0} LIKE ? ESCAPE '\'", [pattern]))
    return tests


def _count(database: Database, test: _Test) -> int:
    query = f"SELECT COUNT(*) FROM (SELECT id FROM jobs WHERE {test.sql(by_index=True)} LIMIT {STEP}) AS counted"
    return int(database.execute(query, test.values).fetchone()[0])
