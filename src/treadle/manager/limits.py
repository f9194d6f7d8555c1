"""What one caller may take of the manager, over all its ports: connections, requests, and time to send them."""

import asyncio
import time
from collections.abc import Callable
from typing import Final

from treadle.model.api import TooMany
from treadle.model.settings import LimitSettings

BURST_SECONDS: Final = 10.0
_LEAST_BYTES_A_SECOND: Final = 16 << 10


class Limits:
    def __init__(self, settings: Callable[[], LimitSettings]) -> None:
        self.settings = settings
        self.lines: dict[str, dict[Line, None]] = {}  # By caller; the oldest first.
        self._paid_until: dict[str, float] = {}
        self._next_sweep = 0.0

    def spend(self, caller: str) -> None:
        """Counts one request."""
        rate, now = self.settings().requests_per_second, time.monotonic()
        paid_until = max(self._paid_until.get(caller, now), now) + 1 / rate
        if paid_until > now + BURST_SECONDS:
            raise TooMany(
                f"Over {rate} requests a second come from {caller}. "
                "Slow down, or have an administrator raise requests_per_second under [limits]."
            )
        if now > self._next_sweep:
            self._paid_until = {name: until for name, until in self._paid_until.items() if until > now}
            self._next_sweep = now + BURST_SECONDS
        self._paid_until[caller] = paid_until


class Line:
    """One connection. It counts against its origin until its caller is known, and from then on against that caller."""

    def __init__(self, limits: Limits, transport: asyncio.Transport, origin: str) -> None:
        self.origin = origin
        self.hang_up = transport.abort
        self._limits = limits
        self._transport = transport
        self._holder: str | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._due = 0.0
        # Users of one machine share an address, so turning the newest away would let one of them shut out the rest.
        unknown = limits.lines.get(holder := f"strangers at {origin}", {})
        if len(unknown) >= limits.settings().connections:
            oldest = next(iter(unknown))
            oldest.end()
            oldest.hang_up()
        self._move(holder)

    def admit(self, caller: str, *, exempt: bool = False) -> None:
        """Call it for each request. Raises TooMany."""
        if caller != self._holder and self._holder is not None:
            most = self._limits.settings().connections
            if len(self._limits.lines.get(caller, ())) >= most and not exempt:
                raise TooMany(
                    f"There are {most} connections open for {caller}. "
                    "End some waits or followed logs, or have an administrator raise connections under [limits]."
                )
            self._move(caller)
        if not exempt:
            self._limits.spend(caller)

    def expect_more(self, received: int = 0) -> None:
        """A request is incomplete. Bytes earn time, so a large one may take long, but a trickle may not."""
        now, patience = time.monotonic(), self._limits.settings().request_timeout
        if self._timer is None:
            self._due = now + patience
            self._check()
        else:
            self._due = min(self._due + received / _LEAST_BYTES_A_SECOND, now + patience)

    def expect_nothing(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None

    def end(self) -> None:
        self.expect_nothing()
        self._move(None)

    def _check(self, last_call: bool = False) -> None:
        loop, left = asyncio.get_running_loop(), self._due - time.monotonic()
        if left > 0:
            self._timer = loop.call_later(left, self._check)
        elif not self._transport.is_closing() and not self._transport.is_reading():  # The wait is of our making.
            self._timer = None
            self.expect_more()
        elif not last_call:  # If the manager was held up, the rest may lie unread.
            self._timer = loop.call_later(0.1, self._check, True)
        else:
            self.hang_up()

    def _move(self, holder: str | None) -> None:
        lines = self._limits.lines
        if self._holder is not None:
            del lines[self._holder][self]
            if not lines[self._holder]:
                del lines[self._holder]
        self._holder = holder
        if holder is not None:
            lines.setdefault(holder, {})[self] = None


def address_of(transport: asyncio.BaseTransport) -> str:
    peer = transport.get_extra_info("peername")
    return str(peer[0]) if peer else "unknown"
