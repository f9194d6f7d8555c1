"""Writes a run's output within a bound, keeping its start and its end.

JOB/RUN.out              the start of standard output; likewise .err
JOB/RUN.out.rest/OFFSET  the parts that follow, each named for where it begins. The oldest are deleted
"""

import os
from collections import deque
from contextlib import suppress
from typing import Final

from treadle.agent.keeper.journal import write_all
from treadle.model.link import Stream
from treadle.model.log_reading import KEPT_AT_EACH_END

_LAST_PARTS_LEAST: Final = 2  # The newest may be almost empty.
_BYTES_LEAST: Final = 12 << 10
_FREE_PART_LEAST: Final = 10
_FREE_BYTES_ENOUGH: Final = 10 << 30


def log_name(run: int, stream: Stream) -> str:
    """Within the job's folder, whose name is the job's id."""
    return f"{run}.{'out' if stream is Stream.STDOUT else 'err'}"


def rest_name(run: int, stream: Stream) -> str:
    return f"{log_name(run, stream)}.rest"


def is_short_of_room(folder: int | os.PathLike[str]) -> bool:
    disk = os.statvfs(folder)
    return disk.f_bavail * disk.f_frsize < _FREE_BYTES_ENOUGH and disk.f_bavail < disk.f_blocks // _FREE_PART_LEAST


class _Log:
    __slots__ = ("file", "later_parts", "size")

    def __init__(self, file: int) -> None:
        self.file = file
        self.size = 0
        self.later_parts: deque[int] = deque()


class RunLog:
    """A stream's file is made at its first byte."""

    __slots__ = ("_bytes_most", "_folder", "_job", "_logs", "_run")

    def __init__(self, folder: int, job: int, run: int, bytes_most: int) -> None:
        self._folder = folder
        self._job = job
        self._run = run
        self._bytes_most = max(bytes_most, _BYTES_LEAST)
        self._logs: dict[Stream, _Log] = {}

    @property
    def is_empty(self) -> bool:
        """Until it is closed."""
        return not self._logs

    def write(self, stream: Stream, data: bytes) -> None:
        if (log := self._logs.get(stream)) is None:
            log = self._logs[stream] = _Log(self._open(log_name(self._run, stream)))
        part = min(KEPT_AT_EACH_END, self._bytes_most // (1 + _LAST_PARTS_LEAST))
        while data:
            end = (log.later_parts[-1] if log.later_parts else 0) + part
            if log.size == end:
                self._begin_part(log, rest_name(self._run, stream), self._bytes_most // part - 1)
                continue
            piece, data = data[: end - log.size], data[end - log.size :]
            write_all(log.file, piece)
            log.size += len(piece)

    def _begin_part(self, log: _Log, rest: str, parts_most: int) -> None:
        with suppress(FileExistsError):
            os.mkdir(f"{self._job}/{rest}", 0o700, dir_fd=self._folder)
        full, log.file = log.file, self._open(f"{rest}/{log.size}")
        os.close(full)
        log.later_parts.append(log.size)
        while len(log.later_parts) > _LAST_PARTS_LEAST and (
            len(log.later_parts) > parts_most or is_short_of_room(self._folder)
        ):
            os.unlink(f"{self._job}/{rest}/{log.later_parts.popleft()}", dir_fd=self._folder)

    def _open(self, name: str) -> int:
        return os.open(f"{self._job}/{name}", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600, dir_fd=self._folder)

    def close(self) -> None:
        while self._logs:
            with suppress(OSError):
                os.close(self._logs.popitem()[1].file)
