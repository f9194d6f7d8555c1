"""Long reads take turns with the commits, which share the event loop with them."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable
from typing import Final, TypeVar

T = TypeVar("T")

TURN_SECONDS: Final = 0.004
"""A submit takes several turns of the loop, and may wait this long before each."""


async def in_turns(items: Iterable[T]) -> list[T]:
    """Commits come between the items, so their source must hold no open query, and iterate over nothing of the core."""
    return [item async for item in taking_turns(items)]


async def taking_turns(items: Iterable[T]) -> AsyncIterator[T]:
    """The time that the caller spends on each item counts too."""
    ends = time.perf_counter() + TURN_SECONDS
    for item in items:
        yield item
        if time.perf_counter() > ends:
            await asyncio.sleep(0)
            ends = time.perf_counter() + TURN_SECONDS
