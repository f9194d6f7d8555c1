"""The store in a file."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Final

from treadle.model.disks import network_file_system
from treadle.model.errors import Refused
from treadle.store.database import marks, quoted, statements

_ERASE_DELETED: Final = "PRAGMA secure_delete = ON"  # Writes zeros over freed pages: a job's variables may be secrets.


class Sqlite(sqlite3.Connection):
    is_lost = False

    def __init__(self, path: Path, *, read_only: bool) -> None:
        self.name = str(path)
        self.epoch: int | None = None
        if not read_only:
            _make_private(path)
        super().__init__(f"{path.as_uri()}?mode={'ro' if read_only else 'rw'}", uri=True, isolation_level=None)
        self.execute("PRAGMA case_sensitive_like = ON")  # As in PostgreSQL.

    def make_durable(self) -> None:
        """This writes to the file, so it waits until that is known to be a store of ours."""
        if kind := network_file_system(self.name):
            raise Refused(
                f"The store {self.name} is on {kind}, where SQLite's locks fail and it would be damaged. "
                "Set TREADLE_HOME to a folder on a local disk."
            )
        self.execute("PRAGMA journal_mode = WAL")
        self.execute("PRAGMA synchronous = FULL")
        self.execute("PRAGMA cache_size = -32000")  # KiB. Each busy job has a hot page in each index of the runs.
        self.execute("PRAGMA cache_spill = 8000")  # Pages. A large commit that spills writes the same ones again.
        self.execute("PRAGMA wal_autocheckpoint = 2000")  # Pages. Each checkpoint holds a commit for three more syncs.
        self.execute(f"PRAGMA journal_size_limit = {128 << 20}")  # A long backup makes the log grow meanwhile.
        self.execute(_ERASE_DELETED)
        self.execute("PRAGMA fullfsync = ON")  # On macOS, a plain fsync stops at the drive's cache.

    def discard(self, query: str, values: Sequence[object], /) -> None:
        self.execute("PRAGMA secure_delete = FAST")
        try:
            self.execute(query, values)
        finally:
            self.execute(_ERASE_DELETED)

    def begin(self) -> None:
        self.execute("BEGIN")

    def begin_alone(self) -> None:
        self.execute("BEGIN IMMEDIATE")

    def define(self, script: str) -> None:
        for statement in statements(script):  # `executescript` would commit first.
            self.execute(statement)

    def tables(self) -> dict[str, list[str]]:
        query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*' ORDER BY name"
        return {
            table: [column for (column,) in self.execute("SELECT name FROM pragma_table_info(?)", (table,))]
            for (table,) in self.execute(query).fetchall()
        }

    def read_table(self, table: str, columns: Sequence[str]) -> Iterator[Sequence[object]]:
        return self.execute(f"SELECT {quoted(columns)} FROM {table}")

    def fill_table(self, table: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        self.execute(f"DELETE FROM {table}")
        self.executemany(f"INSERT INTO {table} ({quoted(columns)}) VALUES ({marks(columns)})", rows)


def _make_private(path: Path) -> None:
    path.parent.mkdir(mode=0o700, exist_ok=True)
    path.parent.chmod(0o700)
    if not path.exists():  # Closing a descriptor of an open database would drop SQLite's locks on it.
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
