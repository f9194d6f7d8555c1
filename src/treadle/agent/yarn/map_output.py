"""Reads what a job's maps have left in its folder. That folder is its user's, so nothing in it is trusted."""

import errno
import os
import stat
from pathlib import Path
from typing import Final, NamedTuple

from treadle.hadoop.shuffle import INDEX_RECORD, part_header
from treadle.model.containers import LOCAL_FOLDER, SHUFFLE_KEY_FILE

_KEY_BYTES_MOST: Final = 4096
_SMALL_PART_BYTES: Final = 16 * 1024
_READ_AT_ONCE_BYTES: Final = 128 * 1024
_FILE: Final = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
_FOLDER: Final = _FILE | os.O_DIRECTORY
_DATA: Final = "file.out"


class Part(NamedTuple):
    """What one map has for one reducer: its header, with its data if that is small, and then what is left on disk."""

    map_attempt: str
    start: bytes
    offset: int
    size: int


class MapOutput:
    """For one request. It follows no link, and opens only what the folder's owner owns and may open."""

    def __init__(self, job_folder: Path) -> None:
        self._folder = os.open(job_folder, _FOLDER)  # The job's, and from the first part on, that of its output.
        self._owner = os.fstat(self._folder).st_uid
        self._room = _READ_AT_ONCE_BYTES

    def close(self) -> None:
        os.close(self._folder)

    def shuffle_key(self) -> bytes | None:
        try:
            return self._read(self._folder, SHUFFLE_KEY_FILE, 0, _KEY_BYTES_MOST)
        except (FileNotFoundError, PermissionError):
            return None

    def find_parts(self, map_attempts: list[str], reducer: int) -> list[Part]:
        for name in (LOCAL_FOLDER, "output"):
            self._folder, above = self._open(self._folder, name, _FOLDER)[0], self._folder
            os.close(above)
        return [self._find_part(attempt, reducer) for attempt in map_attempts]

    def open_data(self, part: Part) -> int:
        folder, _ = self._open(self._folder, part.map_attempt, _FOLDER)
        try:
            return self._open(folder, _DATA, _FILE)[0]
        finally:
            os.close(folder)

    def _find_part(self, attempt: str, reducer: int) -> Part:
        """Leaves the index's checksum unread, which would cost a pass over it for each reducer. A part has its own."""
        folder, _ = self._open(self._folder, attempt, _FOLDER)
        try:
            record = self._read(folder, f"{_DATA}.index", reducer * INDEX_RECORD.size, INDEX_RECORD.size)
            if len(record) < INDEX_RECORD.size:
                raise OSError(errno.EIO, f"The index of {attempt} has no reducer {reducer}")
            file, file_size = self._open(folder, _DATA, _FILE)
        finally:
            os.close(folder)
        try:
            offset, unpacked_size, size = INDEX_RECORD.unpack(record)
            if offset + size > file_size:
                raise OSError(errno.EIO, f"The output of {attempt} is shorter than its index says")
            data = os.pread(file, size, offset) if size <= min(self._room, _SMALL_PART_BYTES) else b""
        finally:
            os.close(file)
        self._room -= len(data)
        header = part_header(attempt, size, unpacked_size, reducer)
        return Part(attempt, header + data, offset + len(data), size - len(data))

    def _read(self, folder: int, name: str, offset: int, size: int) -> bytes:
        file, _ = self._open(folder, name, _FILE)
        try:
            return os.pread(file, size, offset)
        finally:
            os.close(file)

    def _open(self, folder: int, name: str, flags: int) -> tuple[int, int]:
        """Also gives its size."""
        file = os.open(name, flags, dir_fd=folder)
        found = os.fstat(file)
        kind, right = (stat.S_IFDIR, stat.S_IXUSR) if flags == _FOLDER else (stat.S_IFREG, stat.S_IRUSR)
        if found.st_uid != self._owner or stat.S_IFMT(found.st_mode) != kind or not found.st_mode & right:
            os.close(file)
            raise PermissionError(errno.EACCES, f"{name} is not a plain file or folder that the job's user owns")
        return file, found.st_size
