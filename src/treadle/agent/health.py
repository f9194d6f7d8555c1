"""The checks that keep work off a sick node. Their words stay while a problem lasts, since each change is stored."""

import os
import signal
import subprocess
import tempfile
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Final

from treadle.agent.system import SYSTEM
from treadle.model.link import Exited
from treadle.model.units import format_duration, format_size

_RECOVERY: Final = 1.25  # So that a node at the edge does not open and close at each look.
_LEAST_FILES: Final = 100
_MOST_OUTPUT_BYTES: Final = 64 << 10
_MOST_WORDS: Final = 200  # Characters.
FAILURES_IN_A_ROW: Final = 5
FIRST_REST: Final = 60.0
_LONGEST_REST: Final = 900.0


class MemoryPressure:
    def __init__(self, least: int) -> None:
        self._least = least
        self._problem: str | None = None

    def __call__(self) -> str | None:
        available = SYSTEM.available_memory()
        if available >= self._least * (_RECOVERY if self._problem else 1):
            self._problem = None
        elif self._problem is None:
            self._problem = (
                f"under memory pressure ({format_size(available)} was available, and starts resume at "
                f"{format_size(self._least * _RECOVERY)})"
            )
        return self._problem


class DiskSpace:
    def __init__(self, folder: Path, least: int) -> None:
        self._folder = folder
        self._shown = os.fsencode(folder).decode(errors="replace")
        self._least = least
        self._margin = 1.0

    def __call__(self) -> str | None:
        try:
            disk = os.statvfs(next(path for path in (self._folder, *self._folder.parents) if path.exists()))
        except OSError as error:
            return f"unable to reach {self._shown} ({error.strerror})"
        margin, self._margin = self._margin, _RECOVERY
        if disk.f_flag & os.ST_RDONLY:
            return f"unable to write to {self._shown} (its disk is read-only)"
        if disk.f_bavail * disk.f_frsize < self._least * margin:
            return f"out of disk space in {self._shown} (starts resume at {format_size(self._least * _RECOVERY)} free)"
        if disk.f_files and disk.f_favail < _LEAST_FILES * margin:  # Some file systems have no such limit, and say 0.
            return f"out of inodes in {self._shown}"
        self._margin = 1.0
        return None


class HealthScript:
    """It runs beside the looks, so a slow one holds up no other check. One that cannot be killed is not run again."""

    def __init__(self, path: Path, interval: float) -> None:
        self._path = path
        self._interval = interval
        self._due = 0.0
        self._running: tuple[subprocess.Popen[bytes], IO[bytes]] | None = None
        self._killed = False
        self._problem: str | None = "waiting for its health script's first answer"

    def __call__(self) -> str | None:
        if self._running:
            self._follow(*self._running)
        if not self._running and time.monotonic() >= self._due:
            self._start()
        return self._problem

    def _start(self) -> None:
        self._due, self._killed = time.monotonic() + self._interval, False
        try:
            output = tempfile.TemporaryFile()  # noqa: SIM115  # A pipe would block it between two looks.
            script = subprocess.Popen(
                [self._path], stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
            )
        except OSError as error:
            self._problem = f"unable to run its health script ({error.strerror})"
        else:
            self._running = script, output

    def _follow(self, script: "subprocess.Popen[bytes]", output: IO[bytes]) -> None:
        if (status := script.poll()) is None:
            if time.monotonic() >= self._due and not self._killed:
                self._killed = True
                self._problem = f"failing its health script (no answer in {format_duration(self._interval)})"
                with suppress(OSError):
                    os.killpg(script.pid, signal.SIGKILL)
            return
        self._running = None
        with output:
            if not self._killed:
                self._problem = _verdict(status, os.pread(output.fileno(), _MOST_OUTPUT_BYTES, 0))


def _verdict(status: int, output: bytes) -> str | None:
    """Scripts that were written for YARN print a line that begins with ERROR, and exit with 0."""
    lines = [line for line in output.decode(errors="replace").splitlines() if line.strip()]
    errors = [line for line in lines if line.startswith("ERROR")]
    if not status and not errors:
        return None
    return f"failing its health script ({_one_line((errors or lines[-1:] or [f'exit status {status}'])[0])})"


def _one_line(text: str) -> str:
    return " ".join("".join(each if each.isprintable() else " " for each in text[:_MOST_WORDS]).split())


class FailedLaunches:
    """Closes a node that would fail every task quickly, and so draw them all. After a rest it is tried again.

    Only failures in the node's own steps count, never a bad command or folder. Even those can come from one user's
    own limits, so it takes two users, unless the node serves only one.
    """

    def __init__(self, users_needed: int, clock: Callable[[], float] = time.monotonic) -> None:
        self.on_close: Callable[[], None] = lambda: None
        self._users_needed = users_needed
        self._clock = clock
        self._failures = 0
        self._users: deque[str] = deque(maxlen=users_needed)
        self._rest = FIRST_REST
        self._closed_until = 0.0
        self._problem = ""

    def note(self, user: str, exited: Exited) -> None:
        if exited.launched:
            self._failures, self._rest = 0, FIRST_REST
            self._users.clear()
        elif exited.node_at_fault and not self():
            self._failures += 1
            if user not in self._users:
                self._users.append(user)
            if self._failures >= FAILURES_IN_A_ROW and len(self._users) == self._users_needed:
                self._close(_one_line(exited.message or "").rstrip("."))

    def _close(self, cause: str) -> None:
        self._problem = f"resting for {format_duration(self._rest)} after {self._failures} failed launches ({cause})"
        self._closed_until, self._rest = self._clock() + self._rest, min(2 * self._rest, _LONGEST_REST)
        self._failures = 0
        self._users.clear()
        self.on_close()

    def __call__(self) -> str | None:
        return self._problem if self._clock() < self._closed_until else None
