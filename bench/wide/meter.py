"""What is measured inside a process: CPU time, how long its event loop is held, and the growth of its memory."""

import asyncio
import re
import time
from pathlib import Path

_TICK = 0.002


def mebibytes(field, status):
    return int(re.search(rf"{field}:\s*(\d+)", status)[1]) / 1024


def reset_peak():
    """Gives the resident memory, from which Linux counts the peak anew."""
    Path("/proc/self/clear_refs").write_text("5")
    return peak()


def peak():
    return mebibytes("VmHWM", Path("/proc/self/status").read_text())


class LoopMeter:
    """A timer fires between any two turns of the loop, so the CPU time between two ticks is that of the longest."""

    def __init__(self):
        self._held, self._last = 0.0, time.thread_time()
        self._tick()

    def _tick(self):
        now = time.thread_time()
        self._held, self._last = max(self._held, now - self._last), now
        asyncio.get_running_loop().call_later(_TICK, self._tick)

    def begin(self):
        self._memory = reset_peak()
        self._held, self._last, self._began = 0.0, time.thread_time(), time.process_time()

    def end(self):
        return {
            "manager_ms": 1000 * (time.process_time() - self._began),
            "held_ms": 1000 * max(self._held, time.thread_time() - self._last),
            "manager_mib": peak() - self._memory,
        }
