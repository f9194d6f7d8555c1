"""Cleans up after a program that dies without doing so itself, even by SIGKILL."""

import os
import subprocess
import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Final
from weakref import WeakSet

# The words are numbers and ids of our own making, so the shell may split them.
_SCRIPT: Final = 'while read -r line; do words=$line; done; [ -z "$words" ] || exec "$@" $words'


class Watchdog:
    """A shell that waits for our end of a pipe to close. If it was last told any words, it runs a command on them."""

    def __init__(self, command: Sequence[str], env: Mapping[str, str] | None = None) -> None:
        self._lock = threading.Lock()
        self._process = subprocess.Popen(
            ["/bin/sh", "-c", _SCRIPT, "treadle-watchdog", *command],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=env,
            start_new_session=True,  # Out of reach of Ctrl-C and of a closing terminal.
        )
        assert self._process.stdin
        self._pipe = self._process.stdin
        _ALL.add(self)

    def watch(self, words: Iterable[object]) -> None:
        """These replace the earlier ones."""
        with self._lock, suppress(BrokenPipeError):
            if not self._pipe.closed:
                self._pipe.write(" ".join(map(str, words)).encode() + b"\n")

    def dismiss(self) -> None:
        self.watch([])
        with self._lock:
            self._pipe.close()
        self._process.wait()


def _let_go() -> None:
    """Or a forked child that outlives the program would keep its watchdogs waiting."""
    for watchdog in _ALL:
        watchdog._pipe.close()


_ALL: Final[WeakSet[Watchdog]] = WeakSet()
os.register_at_fork(after_in_child=_let_go)
