"""One spell of leading, and the guard that keeps a manager silent once it is over."""

import asyncio
import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Final

import uvloop

from treadle.store.database import Database, StoreError, StoreLost
from treadle.store.lease import LEASE_SECONDS, Lease

_RENEW_SECONDS: Final = 0.5
_MARGIN: Final = 0.25  # For clocks that run at different speeds.
_LONGEST_STALL: Final = 30.0  # Of the event loop. After that a standby will do better.
_LONGEST_START: Final = 1800.0  # To migrate the store and load its jobs, which no standby would do sooner.

log = logging.getLogger("treadle.manager")

# Linux's monotonic clock stands still while the machine is suspended.
clock: Final = partial(time.clock_gettime, getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


class Term:
    """With SQLite it has no end, since the home's lock keeps other managers out."""

    def __init__(self, epoch: int) -> None:
        self.epoch = epoch
        self.others: list[str] = []  # The other managers' URLs.
        self.standbys: list[str] = []  # Those of them that run now.
        self.on_others_changed: Callable[[], None] = lambda: None
        self.on_end: Callable[[Exception], None] = lambda _: None

    def check(self) -> bool:
        """True while no other manager can have begun to lead. Otherwise it calls `on_end`."""
        return True

    def watch(self, database: Database) -> None:
        """Calls `on_end` and `on_others_changed` in good time, for as long as the running loop lasts."""

    def urls(self, own: str) -> str:
        """As a token holds them."""
        return ",".join(dict.fromkeys([own, *self.others])) if self.others else own


class LeasedTerm(Term):
    def __init__(self, lease: Lease, url: str, epoch: int, asked: float) -> None:
        """`asked` is a moment, by `clock`, before the database gave the lease."""
        super().__init__(epoch)
        self._lease = lease
        self._url = url
        self._until = asked + LEASE_SECONDS - _MARGIN
        self._why = "Its lease has run out."
        self._over = threading.Event()
        self._stalled_at = clock() + _LONGEST_START
        self._find_others()
        self._announced = self.others

    def check(self) -> bool:
        if clock() >= self._until:
            self._over.set()
        if self._over.is_set():
            self.on_end(StoreLost(self._why))
            return False
        return True

    @contextmanager
    def renewed(self) -> Iterator[None]:
        """By a thread, so that loading many jobs does not cost the lease."""
        thread = threading.Thread(target=self._renew, name="lease")
        thread.start()
        try:
            yield
        finally:
            self._over.set()
            thread.join()

    def watch(self, database: Database) -> None:
        self._stalled_at = clock() + _LONGEST_STALL
        if database.is_lost:  # A read has found that out, and no commit may come to do the same.
            self._why = f"The connection to {database.name} is lost."
            self._over.set()
        if self.check():
            if self.others != self._announced:
                self._announced = self.others
                self.on_others_changed()
            asyncio.get_running_loop().call_later(_RENEW_SECONDS / 2, self.watch, database)

    def _renew(self) -> None:
        try:
            while not self._over.wait(_RENEW_SECONDS) and clock() < self._stalled_at:
                asked = clock()
                if not self._lease.renew(self.epoch):
                    raise StoreLost("Another manager leads now.")
                self._until = asked + LEASE_SECONDS - _MARGIN
                self._lease.announce(self._url)
                self._find_others()
        except (StoreLost, StoreError) as error:
            self._why, self._until = str(error), -math.inf

    def _find_others(self) -> None:
        """Of our own scheme: on another machine, a manager's loopback address is somebody else's."""
        scheme = self._url.partition("/")[0]
        self.others = [url for url in self._lease.managers() if url != self._url and url.startswith(scheme)]
        self.standbys = [url for url in self._lease.managers(LEASE_SECONDS) if url in self.others]


class GuardedLoop(uvloop.Loop):
    """Drops what arrives on any listening socket once the term is over.

    A manager that wakes from a freeze finds requests waiting, and would answer them before any timer told it that it
    was deposed. Guarding here covers every port, whichever protocol it speaks.
    """

    def __init__(self, term: Term) -> None:
        super().__init__()
        self._term = term

    async def create_server(self, protocol_factory: Callable[[], Any], *args: Any, **options: Any) -> Any:
        def guarded() -> Any:
            protocol = protocol_factory()
            take = protocol.data_received
            protocol.data_received = lambda data: self._term.check() and take(data)
            return protocol

        return await super().create_server(guarded, *args, **options)
