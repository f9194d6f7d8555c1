"""Reads what a job's maps have left in its folder. That folder is its user's, so nothing in it is trusted."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Final, NamedTuple

from treadle.hadoop.shuffle import INDEX_RECORD, part_header
from treadle.model.containers import LOCAL_FOLDER, SHUFFLE_KEY_FILE

_KEY_BYTES_MOST: Final = 4096
_DATA: Final = "file.out"


class Part(NamedTuple):
    """What one map has for one reducer."""

    map_attempt: str
    header: bytes
    offset: int
    size: int


def shuffle_key(job_folder: Path) -> bytes | None:
    try:
        with _opened(job_folder, SHUFFLE_KEY_FILE) as (file, _):
            return os.read(file, _KEY_BYTES_MOST)
    except (FileNotFoundError, PermissionError):
        return None


def find_part(job_folder: Path, map_attempt: str, reducer: int) -> Part:
    """Leaves the index's checksum unread, which would cost a pass over it for each reducer. Each part has its own."""
    with _opened(job_folder, LOCAL_FOLDER, "output", map_attempt, f"{_DATA}.index") as (index, _):
        record = os.pread(index, INDEX_RECORD.size, reducer * INDEX_RECORD.size)
    if len(record) < INDEX_RECORD.size:
        raise OSError(errno.EIO, f"The index of {map_attempt} has no reducer {reducer}")
    offset, unpacked_size, size = INDEX_RECORD.unpack(record)
    with open_data(job_folder, map_attempt) as (_, file_size):
        if offset + size > file_size:
            raise OSError(errno.EIO, f"The output of {map_attempt} is shorter than its index says")
    return Part(map_attempt, part_header(map_attempt, size, unpacked_size, reducer), offset, size)


@contextmanager
def open_data(job_folder: Path, map_attempt: str) -> Iterator[tuple[int, int]]:
    with _opened(job_folder, LOCAL_FOLDER, "output", map_attempt, _DATA) as opened:
        yield opened


@contextmanager
def _opened(job_folder: Path, *names: str) -> Iterator[tuple[int, int]]:
    """A plain file and its size. No link is followed, and the folder's owner must own and may open each step."""
    with ExitStack() as closer:
        file, owner = None, None
        for place, name in enumerate((str(job_folder), *names)):
            is_last = place == len(names)
            flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | (0 if is_last else os.O_DIRECTORY)
            file = os.open(name, flags, dir_fd=file)
            closer.callback(os.close, file)
            found = os.fstat(file)
            owner = found.st_uid if owner is None else owner
            usable = (
                stat.S_ISREG(found.st_mode) and found.st_mode & stat.S_IRUSR
                if is_last
                else found.st_mode & stat.S_IXUSR
            )
            if found.st_uid != owner or not usable:
                raise PermissionError(errno.EACCES, f"{'/'.join(names)} is not a plain file of the job's user")
        assert file is not None
        yield file, found.st_size
