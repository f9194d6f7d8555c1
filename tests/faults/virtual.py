"""An event loop whose clock jumps to the next timer, and connections on it."""

import asyncio
import selectors
from collections import deque

START = 1_000_000.0


class _Jumping(selectors.SelectSelector):
    now = START

    def select(self, timeout=None):
        self.now += timeout
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    """It also stands in for the module `time`."""

    def __init__(self):
        self._clock = _Jumping()
        super().__init__(self._clock)

    def time(self):
        return self._clock.now

    monotonic = perf_counter = time


class Pipe:
    """One direction of a stream. As in TCP, what arrives is a prefix of what was sent, however late. None ends it."""

    def __init__(self, dice, deliver, delays, blocked_until=lambda: 0):
        self._dice = dice
        self._deliver = deliver
        self._delays = delays
        self._blocked_until = blocked_until
        self._flying = deque()
        self._closed = False

    def send(self, item):
        if not self._closed:
            self._flying.append(item)
            if len(self._flying) == 1:
                self._carry()

    def close(self, abruptly=False):
        if self._closed:
            return
        for _ in range(self._dice.randrange(len(self._flying)) if abruptly and self._flying else 0):
            self._flying.pop()
        if abruptly and self._flying and self._dice.random() < 0.5:
            self._flying[-1] = None
        self.send(None)
        self._closed = True

    def _carry(self):
        asyncio.get_running_loop().call_later(self._dice.choice(self._delays()), self._arrive)

    def _arrive(self):
        loop = asyncio.get_running_loop()
        if self._blocked_until() > loop.time():
            loop.call_at(self._blocked_until() + 0.001, self._carry)
            return
        item = self._flying.popleft()
        if self._flying:
            self._carry()
        self._deliver(item)
