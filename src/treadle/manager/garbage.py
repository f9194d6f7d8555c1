"""Decides when Python looks for garbage in cycles, since that stops the manager for as long as it looks.

Python's own rule goes by the count of objects made less those freed. In a busy cluster of steady size that stays near
zero, so a million new runs would gather unseen and then be walked at once. Young objects are therefore looked at by the
clock. The whole heap is walked only once it has grown by half more than the work has: ended jobs and runs are in no
cycle and go without that.
"""

import gc
import logging
import sys
import time
from collections.abc import Callable
from typing import Final

from treadle.core.cluster import Cluster

_YOUNG_SECONDS: Final = 0.2
_WEIGH_SECONDS: Final = 10.0
_GROWTH: Final = 1.5
_BLOCKS_AT_START, _BLOCKS_OF_A_NODE, _BLOCKS_OF_A_JOB, _BLOCKS_OF_A_RUN = 250_000, 200, 30, 6  # Roughly.
_NEVER: Final = 1 << 30

log = logging.getLogger("treadle.manager")


class Garbage:
    def __init__(self, core: Callable[[], Cluster]) -> None:
        """Make it once the manager has loaded all that it starts with."""
        gc.freeze()  # Spares the next collection of the young a walk through all that.
        gc.unfreeze()
        gc.set_threshold(20_000, 2, _NEVER)
        gc.enable()
        self._core = core
        self._least_weight = self._weight()
        self._young_at = self._weighed_at = time.monotonic()

    def tend(self, core_was_replaced: bool = False) -> None:
        """Call it often while there is work. An idle manager makes little garbage."""
        if core_was_replaced:  # While commits keep failing, whole cores would pile up.
            gc.collect()
        if (now := time.monotonic()) < self._young_at + _YOUNG_SECONDS:
            return
        self._young_at = now
        gc.collect(1)  # What it leaves is old, so nothing is walked twice.
        if now >= self._weighed_at + _WEIGH_SECONDS:
            self._weighed_at, weight = now, self._weight()
            self._least_weight = min(self._least_weight, weight)
            if weight > _GROWTH * self._least_weight:
                found = gc.collect()
                self._least_weight = self._weight()
                log.debug("A full collection freed %d objects in %.2fs.", found, time.monotonic() - now)

    def _weight(self) -> float:
        """The heap, as a multiple of what the live work explains."""
        core = self._core()
        work = _BLOCKS_OF_A_NODE * len(core.nodes) + _BLOCKS_OF_A_JOB * len(core.jobs)
        return sys.getallocatedblocks() / (_BLOCKS_AT_START + work + _BLOCKS_OF_A_RUN * len(core.runs))
