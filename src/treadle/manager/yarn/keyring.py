"""Keeps the keys of Hadoop's tokens in the store, and rolls them."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Final

from msgspec import msgpack

from treadle.hadoop.keys import ROLL_SECONDS, KeyRing, Keys, new_ring
from treadle.manager.commit import CommitLoop
from treadle.model.errors import TreadleError

_RING: Final = "hadoop_keys"
_STAMP: Final = "hadoop_timestamp"
_CHECK_SECONDS: Final = 600.0


class Keyring:
    def __init__(self, commits: CommitLoop) -> None:
        self.on_roll: Callable[[], None] = lambda: None  # The agents need their keys again.
        self._commits = commits
        store = commits.store
        if store.fact(_RING) is None:
            with store.transaction():
                store.put_fact(_RING, msgpack.encode(new_ring(time.time())))
                store.put_fact(_STAMP, b"%d" % (time.time() * 1000))
        self.ring = msgpack.decode(store.fact(_RING) or b"", type=KeyRing)
        self.stamp = int(store.fact(_STAMP) or b"")  # In every id of YARN's. It never changes.

    def for_node(self, name: str) -> Keys:
        return self.ring.for_node(name)

    async def keep_rolling(self) -> None:
        """One step at a time, however long the manager was down, so that running masters can still log in."""
        while True:
            if time.time() >= self.ring.rolled + ROLL_SECONDS:
                with suppress(TreadleError):  # The commit loop has logged it.
                    await self._roll()
            await asyncio.sleep(_CHECK_SECONDS)

    async def _roll(self) -> None:
        ring = self.ring.next_ring(time.time())
        await self._commits.change(lambda: self._commits.store.put_fact(_RING, msgpack.encode(ring)))
        self.ring = ring
        self.on_roll()
