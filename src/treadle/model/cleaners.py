"""Keeps files in /var/tmp from systemd-tmpfiles, which on many systems deletes what is unused for 30 days."""

import fcntl
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def kept_meanwhile(folder: Path) -> Iterator[None]:
    """It passes over a locked folder, and all that lies beneath."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def keep_for_good(files: Iterable[Path]) -> None:
    """It passes over a file that has the sticky bit."""
    for file in files:
        with suppress(OSError):
            if not (mode := file.stat().st_mode) & stat.S_ISVTX:
                file.chmod(mode | stat.S_ISVTX)
