"""Which of the managers that share a PostgreSQL store leads: a row that runs out by the database's clock.

An advisory lock would not do, since a frozen process keeps its locks.
"""

import secrets
from typing import Final

from treadle.store.database import Database
from treadle.store.opening import open_database

LEASE_SECONDS: Final = 3.0
_REMEMBERED_SECONDS: Final = 7 * 86400.0  # A manager that was away for longer is no longer named in tokens.
_NOW: Final = "extract(epoch FROM clock_timestamp())::float8"


class Lease:
    """One manager's dealings with the row, on a connection of their own."""

    def __init__(self, location: str) -> None:
        self.holder = f"treadle manager {secrets.token_hex(8)}"
        """Also the name of the session through which this manager writes."""
        self.leader: str | None = None  # Another manager's URL, when `take` last found that it leads.
        self._location = location
        self._connection: Database | None = None

    @property
    def database(self) -> Database:
        if self._connection is None:
            # Only the leader may migrate: the one before it may be of an older release.
            self._connection = open_database(self._location, migrate=False, session="treadle lease")
            self._connection.execute("SET lock_timeout = '2s'")
        return self._connection

    def disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
        self._connection = self.leader = None

    def announce(self, url: str) -> None:
        query = f"INSERT INTO managers VALUES (?, {_NOW}) ON CONFLICT (url) DO UPDATE SET seen = excluded.seen"
        self.database.execute(query, (url,))

    def leave(self, url: str) -> None:
        """It counts as not running at once, and stays in tokens."""
        self.database.execute(f"UPDATE managers SET seen = {_NOW} - ? WHERE url = ?", (LEASE_SECONDS, url))

    def managers(self, seconds: float = _REMEMBERED_SECONDS) -> list[str]:
        return managers_seen(self.database, seconds)

    def take(self, url: str) -> int | None:
        """The new epoch, if the lease was free or our own."""
        query = f"SELECT epoch, holder, url, expires < {_NOW} FROM lease"
        epoch, holder, leader, expired = self.database.execute(query).fetchone()
        self.leader = None if expired or holder == self.holder else leader
        if self.leader is not None:
            return None
        # One that froze or was cut off in the middle of a transaction still holds locks on rows.
        self.database.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
            " WHERE application_name = ? AND usename = current_user AND datname = current_database()",
            (holder or self.holder,),
        )
        taken = self.database.execute(
            f"UPDATE lease SET epoch = epoch + 1, holder = ?, url = ?, expires = {_NOW} + ?"
            f" WHERE epoch = ? AND (expires < {_NOW} OR holder = ?) RETURNING epoch",
            (self.holder, url, LEASE_SECONDS, epoch, self.holder),
        ).fetchone()
        return taken[0] if taken else None

    def renew(self, epoch: int) -> bool:
        query = f"UPDATE lease SET expires = {_NOW} + ? WHERE epoch = ? RETURNING epoch"
        return self.database.execute(query, (LEASE_SECONDS, epoch)).fetchone() is not None

    def release(self, epoch: int) -> None:
        self.database.execute("UPDATE lease SET expires = 0 WHERE epoch = ?", (epoch,))


def managers_seen(database: Database, seconds: float) -> list[str]:
    query = f"SELECT url FROM managers WHERE seen > {_NOW} - ? ORDER BY url"
    return [url for (url,) in database.execute(query, (seconds,))]
