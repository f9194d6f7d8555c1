"""Answers that another process works out, which can take seconds. A page shows the last one, and does not wait."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Hashable
from typing import Any, Final, TypeVar, cast

from treadle.model.errors import TreadleError

T = TypeVar("T")

_PATIENCE: Final = 0.15
_FRESH_SECONDS: Final = 15.0
_KEPT_SECONDS: Final = 300.0
_REST_FACTOR: Final = 10  # To renew an answer, that process works a tenth of the time at most.


class SlowAnswers:
    def __init__(self) -> None:
        self._known: dict[Hashable, tuple[float, Any]] = {}
        self._asking: asyncio.Task[None] | None = None
        self._rests_until = 0.0

    async def last(self, key: Hashable, ask: Callable[[], Awaitable[T]]) -> T | TreadleError | None:
        """None while there is none yet. One question is asked at a time."""
        now = time.monotonic()
        self._known = {name: each for name, each in self._known.items() if each[0] > now - _KEPT_SECONDS}
        known = self._known.get(key)
        if self._asking is None and (known is None or now > max(known[0] + _FRESH_SECONDS, self._rests_until)):
            self._asking = asyncio.create_task(self._ask(key, ask))
            if known is None:
                await asyncio.wait([self._asking], timeout=_PATIENCE)
        return cast(T, self._known[key][1]) if key in self._known else None

    async def _ask(self, key: Hashable, ask: Callable[[], Awaitable[object]]) -> None:
        began = time.monotonic()
        try:
            answer = await ask()
        except TreadleError as error:
            answer = error
        finally:
            self._asking, self._rests_until = None, began + (time.monotonic() - began) * _REST_FACTOR
        self._known[key] = time.monotonic(), answer
