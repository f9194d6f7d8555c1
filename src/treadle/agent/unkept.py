"""Tasks whose keeper has died, when no other can be started to end them."""

import os
import signal
from collections.abc import Container
from contextlib import suppress
from typing import Final

from treadle.agent.system import SYSTEM

_ROUNDS_MOST: Final = 10  # One may fork between the look and the signal.


def kill_marked(marks: Container[int | None]) -> None:
    """Their runs are about to be reported lost, so their room goes to others, and they may be run again."""
    killed: set[int] = set()
    for _ in range(_ROUNDS_MOST):
        if not (fresh := {process.pid for process in SYSTEM.processes() if process.mark in marks} - killed):
            return
        for pid in fresh:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL)
        killed |= fresh
