"""Reads the connections of masters and NodeManagers in rounds.

Waking for one heartbeat, with cold caches, costs several times as much as answering one among others.
"""

import asyncio
import selectors
from collections.abc import Callable
from contextvars import Context
from typing import Final, Protocol

_LEAST_PAUSE: Final = 0.001
_CROWD: Final = 20  # A larger round is no cheaper for each call, and callers may be catching up after a stall.


class Member(Protocol):
    def read(self) -> None:
        """Takes in what has arrived, and keeps its replies."""

    def reply(self) -> None:
        """Comes after all have read, since each reply wakes a process that may take this one's CPU."""


class Rounds:
    """The first call after a quiet time is read at once. Those that follow wait for the end of a pause."""

    def __init__(self, pause: Callable[[], float]) -> None:
        self._pause = pause
        self._loop = asyncio.get_running_loop()
        self._selector = selectors.DefaultSelector()
        self._timer: asyncio.TimerHandle | None = None
        Context().run(self._listen)

    def join(self, descriptor: int, member: Member) -> None:
        """Leave before the descriptor is closed."""
        self._selector.register(descriptor, selectors.EVENT_READ, member)

    def leave(self, descriptor: int) -> None:
        self._selector.unregister(descriptor)

    def read_all(self) -> None:
        """Makes a round now."""
        ready, pause = self._selector.select(0), self._pause()
        was_pausing, self._timer = self._timer, None
        if ready and pause >= _LEAST_PAUSE:
            self._timer = self._loop.call_later(pause / 4 if len(ready) >= _CROWD else pause, self.read_all)
        if was_pausing:
            was_pausing.cancel()
            if self._timer is None:
                self._listen()
        elif self._timer:
            self._loop.remove_reader(self._selector.fileno())
        for key, _ in ready:
            key.data.read()
        for key, _ in ready:
            key.data.reply()

    def _listen(self) -> None:
        self._loop.add_reader(self._selector.fileno(), self.read_all)
