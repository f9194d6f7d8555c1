"""The audit log's table. It has no index, so that an entry adds one page at most to a commit."""

from typing import Final

from treadle.model.audit import AuditEntry, AuditPage
from treadle.model.settings import HistorySettings
from treadle.store.database import Database

_SEARCHED_AT_ONCE: Final = 20_000
_PRUNED_AT_ONCE: Final = 2000
LEAST_KEPT: Final = 86400.0
"""However many entries follow, so that nobody hides a deed behind a flood of others."""


class AuditLog:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, at: float, user: str, proof: str, origin: str, request: str, changes: str) -> None:
        query = "INSERT INTO audit (at, owner, proof, origin, request, changes) VALUES (?, ?, ?, ?, ?, ?)"
        self._database.execute(query, (at, user, proof, origin, request, changes))

    def _ends(self) -> tuple[int, int]:
        query = "SELECT (SELECT MIN(id) FROM audit), (SELECT MAX(id) FROM audit)"
        oldest, newest = self._database.execute(query).fetchone()
        return oldest or 0, newest or 0

    def newest_at(self) -> float:
        row = self._database.execute("SELECT at FROM audit ORDER BY id DESC LIMIT 1").fetchone()
        return row[0] if row else 0.0

    def page(self, *, user: str | None, since: float, before: int | None, limit: int) -> AuditPage:
        oldest, newest = self._ends()
        end = newest + 1 if before is None else min(before, newest + 1)
        start = end - _SEARCHED_AT_ONCE
        query = "SELECT * FROM audit WHERE id >= ? AND id < ? AND at >= ?{} ORDER BY id DESC LIMIT ?"
        whose = () if user is None else (user,)
        rows = self._database.execute(query.format(" AND owner = ?" * len(whose)), (start, end, since, *whose, limit))
        entries = [AuditEntry(*row) for row in rows]
        last = entries[-1].id if len(entries) == limit else start
        # Two managers' clocks may differ, so one older entry does not show that all before it are.
        query = "SELECT MAX(at) FROM audit WHERE id >= ? AND id < ?"
        too_old = since and not entries and (self._database.execute(query, (start, end)).fetchone()[0] or since) < since
        return AuditPage(entries, next=last if last > oldest and not too_old else None)

    def prune(self, settings: HistorySettings, now: float) -> bool:
        """One short step, inside a transaction. True if there may be more to do."""
        oldest, newest = self._ends()
        # The newest always stays, or else SQLite would give out its id again.
        where = "FROM audit WHERE id < ? AND (at < ? OR (id <= ? AND at < ?))"
        bounds = min(oldest + _PRUNED_AT_ONCE, newest), max(now - settings.keep, 0.0)
        values = (*bounds, newest - settings.max_audit_entries, now - LEAST_KEPT)
        if found := self._database.execute(f"SELECT COUNT(*) {where}", values).fetchone()[0]:
            self._database.execute(f"DELETE {where}", values)
        return bool(found)
