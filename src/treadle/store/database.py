"""What the store needs of a database, and the SQL that both kinds take.

Write tables and queries as for SQLite, with `?` for values, and keep to these rules:

- Columns are TEXT, BLOB, BIGINT, SMALLINT or DOUBLE PRECISION. INTEGER PRIMARY KEY numbers rows that are given no id.
  A value has its column's type, and indexed text stays under 2,000 bytes.
- A query begins with SELECT. A write gives no result, not even a count, and its error may come as late as the commit:
  PostgreSQL gets a transaction's writes together.
- Upsert with ON CONFLICT, and name the table before an old value: `SET n = counts.n + 1`.
- No SQLite extras (rowid, OR REPLACE, json_*, MAX of two, bare columns beside GROUP BY). Name each subquery in FROM.
- Rows of a table with a column `job` are pruned with that job, so an index must begin with that column.
"""

import re
from collections.abc import Iterable, Iterator, Sequence, Sized
from pathlib import Path
from typing import Any, Final, Protocol, TypeAlias

from treadle.model.api import Unavailable

Location: TypeAlias = Path | str
"""A SQLite file, or a PostgreSQL URL. That may hold a password, so show `Database.name` in its place."""

_IDS_AT_ONCE: Final = 500  # Before 3.32, SQLite takes 999 values in a statement.


class StoreError(Exception):
    """The database failed. What was not committed is gone."""


class StoreLost(Unavailable):
    """The database is out of reach, or another manager leads. A commit that was under way may have happened."""


class Rows(Protocol):
    def fetchone(self) -> Any: ...

    def fetchall(self) -> list[Any]: ...

    def __iter__(self) -> Iterator[Any]: ...


class Database(Protocol):
    name: str
    epoch: int | None  # PostgreSQL commits only while the lease has this one.

    @property
    def in_transaction(self) -> bool: ...

    @property
    def is_lost(self) -> bool: ...

    def execute(self, query: str, values: Sequence[object] = (), /) -> Rows: ...

    def executemany(self, query: str, rows: Iterable[Sequence[object]], /) -> object: ...

    def discard(self, query: str, values: Sequence[object], /) -> None:
        """A DELETE of what holds no secret."""

    def begin(self) -> None: ...

    def begin_alone(self) -> None:
        """Begins a transaction that changes tables, once no other such transaction is open."""

    def commit(self) -> None: ...

    def rollback(self) -> None: ...

    def close(self) -> None: ...

    def define(self, script: str) -> None:
        """Runs statements that make or change tables."""

    def tables(self) -> dict[str, list[str]]:
        """With their columns, in order."""

    def read_table(self, table: str, columns: Sequence[str]) -> Iterator[Sequence[object]]:
        """Inside a transaction, and in bounded memory."""

    def fill_table(self, table: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """Replaces its rows. Inside a transaction, and in bounded memory."""


def select_in(database: Database, query: str, ids: Sequence[int], *before: object) -> Iterator[Any]:
    """The query has `{}` for the list of ids, and takes the values `before` ahead of that."""
    for first in range(0, len(ids), _IDS_AT_ONCE):
        some = ids[first : first + _IDS_AT_ONCE]
        yield from database.execute(query.format(marks(some)), (*before, *some))


def marks(values: Sized) -> str:
    return ", ".join("?" * len(values))


def statements(script: str) -> list[str]:
    return [each.strip() for each in re.sub(r"--.*", "", script).split(";") if each.strip()]


def quoted(columns: Sequence[str]) -> str:
    return ", ".join(f'"{column}"' for column in columns)
