"""Copies what a container writes into its log folder to the run's own output, where `treadle logs` finds it."""

import os
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Final

from treadle.agent.system import SYSTEM
from treadle.model.link import Stream

_BLOCK_BYTES: Final = 1024 * 1024
_LAST_BLOCKS_MOST: Final = 1024  # A writer outside the tree must not hold the keeper.
_DEPTH_MOST: Final = 8
_LOG_ENDINGS: Final = ("stdout", "stderr", "syslog", ".out", ".err", ".log")
_PLAIN_NAMES: Final = {Stream.STDOUT: "stdout", Stream.STDERR: "stderr"}


class LogFolder:
    """Files named `*stdout` or `*.out` go to standard output, and all others to standard error."""

    def __init__(self, path: Path, write_log: Callable[[Stream, bytes], None], kept_bytes: int) -> None:
        """Of what has been copied from a log, only the last `kept_bytes` go on taking room."""
        self.error: str | None = None  # Why the output stops short.
        self._path = path
        self._write_log = write_log
        self._kept_bytes = kept_bytes
        self._copied: dict[int, int] = {}  # Bytes, by inode, since a log that rolls over is renamed.
        self._last_names = dict(_PLAIN_NAMES)

    def copy_rest(self) -> None:
        if all(self.copy_some() for _ in range(_LAST_BLOCKS_MOST)):
            self.error = "More than a gigabyte was still to be copied at its end"

    def copy_some(self) -> bool:
        """At most a block of each file. Says whether more is waiting."""
        more, present = False, {}
        for folder, subfolders, names in os.walk(self._path):
            if len(Path(folder).parts) >= len(self._path.parts) + _DEPTH_MOST:
                subfolders.clear()
            for path in (Path(folder, name) for name in sorted(names)):
                with suppress(OSError):  # The container may remove its files.
                    found = path.lstat()
                    if stat.S_ISREG(found.st_mode):
                        copied = self._copied.get(found.st_ino, 0)
                        present[found.st_ino] = copied = copied if copied <= found.st_size else 0
                        if copied < found.st_size and self.error is None:
                            present[found.st_ino] += (size := self._copy_block(path, copied))
                            more |= size == _BLOCK_BYTES
                            # Another file, such as a heap dump or one with a second name, may be read again.
                            if path.name.endswith(_LOG_ENDINGS) and found.st_nlink == 1 and self.error is None:
                                self._free_copied(path, copied, copied + size)
        self._copied = present
        return more

    def _free_copied(self, path: Path, before: int, now: int) -> None:
        was, blocks = (max(copied - self._kept_bytes, 0) // _BLOCK_BYTES for copied in (before, now))
        if blocks > was:
            SYSTEM.free_start(path, blocks * _BLOCK_BYTES)

    def _copy_block(self, path: Path, offset: int) -> int:
        file = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        try:
            data = os.pread(file, _BLOCK_BYTES, offset)
        finally:
            os.close(file)
        name = str(path.relative_to(self._path))
        stream = Stream.STDOUT if name.endswith(("stdout", ".out")) else Stream.STDERR
        heading = b"" if name == self._last_names[stream] else b"\n==> %b <==\n" % os.fsencode(name)
        self._last_names[stream] = name
        try:
            self._write_log(stream, heading + data)
        except OSError as error:
            self.error = error.strerror
        return len(data)
