"""How uploads and collected logs get into the store without crowding out the cluster's own changes."""

import asyncio
import time
from collections.abc import Callable
from contextvars import Context
from typing import Final, TypeVar

from treadle.manager.commit import CommitLoop
from treadle.model.api import Unavailable

T = TypeVar("T")

SPARED_BYTES: Final = 256 << 20
"""Of the manager's disk. Well above where it refuses jobs, so files and logs never bring it there."""
_PAUSE_SECONDS: Final = 30.0


class Bulk:
    def __init__(self, commits: CommitLoop) -> None:
        self._commits = commits
        self._turn = asyncio.Lock()
        self._paused_until = 0.0

    async def change(self, act: Callable[[], T]) -> T:
        """However many senders there are, a commit carries one piece. The audit log has no entry for it."""
        async with self._turn:
            core = self._commits.core
            try:
                return await Context().run(self._commits.change, act)
            except Unavailable:
                if self._commits.core is not core:  # The commit failed. Each repeat would cut every agent's link.
                    self._paused_until = time.monotonic() + _PAUSE_SECONDS
                raise

    def has_room(self, size: int) -> bool:
        """Of PostgreSQL's disk, or a quota, a piece that was just refused is the only sign."""
        store = self._commits.store
        return time.monotonic() >= self._paused_until and store.space.has_room(store.database, size + SPARED_BYTES)
