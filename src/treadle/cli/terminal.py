"""Our own terminal, while a task's terminal stands in for it."""

import errno
import os
import select
import termios
import tty
from collections.abc import Callable
from contextlib import suppress
from threading import RLock, Timer
from typing import Any, Final, Self

from treadle.client.launch import own_window
from treadle.model.api import MOST_INPUT_BYTES, Input

_STDIN: Final = 0
_LOOK_EVERY: Final = 0.1  # For a new window size. Only the main thread could take the signal.
_LOOKS_PER_CHECK: Final = 10
_STUCK_AFTER: Final = 3.0


class _Terminal:
    """Leaving its `with` block, or `close`, restores it for good."""

    def __init__(self) -> None:
        self._lock = RLock()
        self._saved: list[Any] | None = None
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._restore()

    def relay(self, send: Callable[[Input], bool], wanted: Callable[[], bool] = lambda: True) -> None:
        """Passes on each key, Ctrl-C included, and each new size, until either call says False."""
        offset, quiet, window = 0, 0, None
        try:
            while self._make_raw():
                data = _read()
                quiet = 0 if data else quiet + 1
                if data is not None or window != own_window():
                    window = own_window()
                    stuck = Timer(_STUCK_AFTER, self._restore)  # So that Ctrl-C works here while nothing gets through.
                    stuck.daemon = True
                    stuck.start()
                    try:
                        if not send(Input(data or b"", data == b"", offset, window)):
                            return
                    finally:
                        stuck.cancel()
                    offset += len(data or b"")
                elif quiet % _LOOKS_PER_CHECK == 0 and not wanted():
                    return
        finally:
            self._restore()

    def _make_raw(self) -> bool:
        with self._lock, suppress(termios.error):
            if self._saved is None and not self._closed:
                self._saved = termios.tcgetattr(_STDIN)
                tty.setraw(_STDIN, termios.TCSANOW)
        return not self._closed

    def _restore(self) -> None:
        with self._lock, suppress(termios.error):  # It may have been hung up.
            saved, self._saved = self._saved, None
            if saved is not None:
                termios.tcsetattr(_STDIN, termios.TCSANOW, saved)


def _read() -> bytes | None:
    try:
        return os.read(_STDIN, MOST_INPUT_BYTES) if select.select([_STDIN], [], [], _LOOK_EVERY)[0] else None
    except OSError as problem:
        return None if problem.errno == errno.EAGAIN else b""


TERMINAL: Final = _Terminal()
