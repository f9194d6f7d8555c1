"""Decides when Python looks for garbage in cycles, since that stops the manager for as long as it looks.

Python's own rule goes by the count of objects made less those freed. In a busy cluster of steady size that stays near
zero, so a million new runs would gather unseen and then be walked at once. Young objects are therefore looked at by the
clock. The whole heap is walked only once it has grown by half: ended jobs and runs are in no cycle and go without that.
"""

import gc
import logging
import sys
import time
from typing import Final

_YOUNG_SECONDS: Final = 0.1
_MIDDLE_AGED_SECONDS: Final = 1.0
_WEIGH_SECONDS: Final = 10.0
_GROWTH: Final = 1.5
_NEVER: Final = 1 << 30

log = logging.getLogger("treadle.manager")


class Garbage:
    def __init__(self) -> None:
        """Make it once the manager has loaded all that it starts with."""
        gc.freeze()  # Spares the next collection of the young a walk through all that.
        gc.unfreeze()
        gc.set_threshold(20_000, 2, _NEVER)
        gc.enable()
        self._least_blocks = sys.getallocatedblocks()
        self._young_at = self._middle_aged_at = self._weighed_at = time.monotonic()

    def tend(self, core_was_replaced: bool = False) -> None:
        """Call it often while there is work. An idle manager makes little garbage."""
        if core_was_replaced:  # While commits keep failing, whole cores would pile up.
            gc.collect()
        if (now := time.monotonic()) < self._young_at + _YOUNG_SECONDS:
            return
        self._young_at = now
        if now < self._middle_aged_at + _MIDDLE_AGED_SECONDS:
            gc.collect(0)
            return
        self._middle_aged_at = now
        gc.collect(1)
        if now >= self._weighed_at + _WEIGH_SECONDS:
            self._weighed_at, blocks = now, sys.getallocatedblocks()
            self._least_blocks = min(self._least_blocks, blocks)
            if blocks > _GROWTH * self._least_blocks:
                found = gc.collect()
                self._least_blocks = sys.getallocatedblocks()
                log.debug("A full collection freed %d objects in %.2fs.", found, time.monotonic() - now)
