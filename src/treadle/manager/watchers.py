"""Wakes requests that wait for something to change."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Final

ANY_NODE: Final = -1
"""Watched in place of a job's id."""


class Watch:
    def __init__(self) -> None:
        self._changed: set[int] = set()
        self._event = asyncio.Event()

    def notify(self, job: int) -> None:
        self._changed.add(job)
        self._event.set()

    async def changes(self, until: float | None = None) -> set[int]:
        """The jobs that changed since the last call; none if the loop's clock reached `until` first."""
        with suppress(TimeoutError):
            async with asyncio.timeout_at(until):
                await self._event.wait()
        self._event.clear()
        changed, self._changed = self._changed, set()
        return changed


class Watchers:
    def __init__(self) -> None:
        self._watches: dict[int, set[Watch]] = {}

    @contextmanager
    def watch(self, *jobs: int) -> Iterator[Watch]:
        watch, distinct = Watch(), set(jobs)
        for job in distinct:
            self._watches.setdefault(job, set()).add(watch)
        try:
            yield watch
        finally:
            for job in distinct:
                self._watches[job].remove(watch)
                if not self._watches[job]:
                    del self._watches[job]

    def notify(self, jobs: Iterable[int]) -> None:
        for job in jobs:
            for watch in self._watches.get(job, ()):
                watch.notify(job)

    def notify_all(self) -> None:
        self.notify(self._watches)


def after(seconds: float | None) -> float | None:
    """A time for `Watch.changes`."""
    return None if seconds is None else asyncio.get_running_loop().time() + seconds
