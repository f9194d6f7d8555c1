"""Keeps a SQLite store working on a full disk. New work is refused early, and a reserve is given up for the rest."""

import os
import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import Final

from treadle.store.database import Database, Location
from treadle.store.opening import transaction

RESERVE_BYTES: Final = 32 << 20
LEAST_BYTES: Final = 48 << 20
"""New work needs this much room, the reserve included."""
_SPEND_BELOW: Final = 4 << 20


class Space:
    """For PostgreSQL it does nothing: that disk is out of sight."""

    def __init__(self, location: Location) -> None:
        self._reserve = location.with_name("reserve") if isinstance(location, Path) else None
        self._folder = self._reserve and str(self._reserve.parent)

    def has_room(self, database: Database, size: int) -> bool:
        """On the disk, or in pages that pruning has freed."""
        if self._reserve is None or (room := self._free()) >= size:
            return True
        query = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"
        return bool(room + database.execute(query).fetchone()[0] >= size)

    def shortage(self, database: Database) -> str | None:
        """Why new work must be refused."""
        if self._reserve is None or self._free() >= LEAST_BYTES:
            return None
        if self.has_room(database, LEAST_BYTES - RESERVE_BYTES * self._reserve.exists()):
            return None
        return (
            f"The manager's disk is full, so it takes no new work; the jobs that it has go on. "
            f"Free {LEAST_BYTES >> 20}M where {self._folder} lies, or keep less under [history]."
        )

    def fill_reserve(self) -> None:
        if self._reserve is None or self._reserve.exists() or self._free() < LEAST_BYTES:
            return
        try:
            with open(self._reserve, "wb") as file:
                if hasattr(os, "posix_fallocate"):
                    os.posix_fallocate(file.fileno(), 0, RESERVE_BYTES)
                else:  # macOS.
                    file.write(bytes(RESERVE_BYTES))
        except OSError:
            self._reserve.unlink(missing_ok=True)

    def spend_if_full(self, database: Database | None) -> None:
        """Call it between transactions."""
        if self._reserve is None or self._free() >= _SPEND_BELOW or not self._reserve.exists():
            return
        self._reserve.unlink()
        if database is None:
            return
        # Whatever filled the disk would take this room too. A large row that comes and goes leaves a third of it in
        # the store's file as free pages, and a third in its log, which is written over and not shortened.
        with suppress(sqlite3.OperationalError):
            with transaction(database):
                database.execute("REPLACE INTO facts VALUES ('reserve', zeroblob(?))", (RESERVE_BYTES // 3,))
            database.execute("PRAGMA wal_checkpoint")
            with transaction(database):
                database.execute("DELETE FROM facts WHERE name = 'reserve'")

    def _free(self) -> int:
        assert self._folder
        disk = os.statvfs(self._folder)
        return disk.f_bavail * disk.f_frsize
