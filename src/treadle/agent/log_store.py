"""The agent's view of the logs that keepers write. From the account's folder down, nothing is trusted."""

import os
import secrets
import shutil
import stat
from contextlib import ExitStack, suppress
from pathlib import Path
from threading import Thread
from typing import Final

from treadle.agent.keeper.log_files import log_name, rest_name
from treadle.agent.removal import remove_tree
from treadle.model.link import Stream
from treadle.model.log_reading import Found

NO_FOLDER: Final = "The task never started there, or the agent's work folder was replaced."
_FOLDER: Final = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_STREAMS: Final = tuple(Stream)
_NAME_DIGITS_MOST: Final = 18


class LogStore:
    def __init__(self, path: Path) -> None:
        self.path = path

    def look(self, uid: int, job: int, run: int, stream: Stream, offset: int, size: int) -> Found:
        """No file stays open, so a follower of many runs costs little. FileNotFoundError: the job has no folder."""
        with ExitStack() as closer:
            folder = _opened(closer, f"{self.path}/{uid}/{job}", _FOLDER)
            try:  # First, so that a start that is followed by more is seen whole.
                rest = _opened(closer, rest_name(run, stream), _FOLDER, folder)
                parts = [(start, rest, str(start)) for start in sorted(_numbers(os.listdir(rest)))]
            except FileNotFoundError:
                parts = []
            parts.insert(0, (0, folder, log_name(run, stream)))
            last = _read(uid, *parts[-1], offset, size)
            if last is None and len(parts) > 1:
                return self.look(uid, job, run, stream, offset, size)  # The writer has gone on meanwhile.
            if last is None or offset >= parts[-1][0]:
                return last or Found(offset, b"", 0)
            first = max(place for place, part in enumerate(parts) if part[0] <= offset)
            for part in parts[first:-1]:
                if (found := _read(uid, *part, offset, size)) and found.length > offset:
                    return found._replace(length=last.length)
            return last

    def streams_written(self, uid: int, job: int, run: int) -> list[Stream]:
        """Far quicker than `look`, for the many runs that print nothing. FileNotFoundError: the job has no folder."""
        folder = f"{self.path}/{uid}/{job}"
        written = [stream for stream in _STREAMS if _exists(f"{folder}/{log_name(run, stream)}")]
        if not written:
            os.lstat(folder)
        return written

    def delete_run(self, uid: int, job: int, run: int) -> None:
        with suppress(OSError, RecursionError), ExitStack() as closer:
            folder = _opened(closer, f"{self.path}/{uid}/{job}", _FOLDER)
            for stream in _STREAMS:
                with suppress(FileNotFoundError):
                    os.unlink(log_name(run, stream), dir_fd=folder)
                    if _exists(rest := rest_name(run, stream), folder):
                        shutil.rmtree(rest, dir_fd=folder)

    def jobs_untouched_since(self, moment: float) -> list[int]:
        found: list[int] = []
        for account in _numbers(os.listdir(self.path)):
            with suppress(OSError), os.scandir(self.path / str(account)) as jobs:
                found += _numbers([job.name for job in jobs if job.stat(follow_symlinks=False).st_mtime < moment])
        return found

    def delete_jobs(self, jobs: list[int]) -> None:
        """Renamed first, since a job that is retried has the same id."""
        with suppress(OSError):
            (trash := self.path / f"trash-{secrets.token_hex(8)}").mkdir()
            for account in _numbers(os.listdir(self.path)):
                for job in jobs:
                    with suppress(OSError):
                        os.rename(f"{self.path}/{account}/{job}", trash / f"{account}-{job}")
        Thread(target=lambda: list(map(remove_tree, self.path.glob("trash-*"))), daemon=True).start()


def _exists(name: str, folder: int | None = None) -> bool:
    """Unlike os.path.lexists, it does not take a failing disk for an empty one."""
    try:
        os.lstat(name, dir_fd=folder)
    except FileNotFoundError:
        return False
    return True


def _numbers(names: list[str]) -> list[int]:
    plain = (name for name in names if name.isdecimal() and len(name) <= _NAME_DIGITS_MOST)
    return [int(name) for name in plain if str(int(name)) == name]


def _opened(closer: ExitStack, name: str, flags: int, folder: int | None = None) -> int:
    file = os.open(name, flags, dir_fd=folder)
    closer.callback(os.close, file)
    return file


def _read(uid: int, begins: int, folder: int, name: str, offset: int, size: int) -> Found | None:
    """From one part, with that part's end as the length. Follows no link, and reads only the account's plain files."""
    try:
        file = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    except FileNotFoundError:
        return None
    try:
        found = os.fstat(file)
        if not stat.S_ISREG(found.st_mode) or found.st_uid != uid:
            raise PermissionError(0, "Its log was replaced by something else")
        start = max(offset, begins)
        return Found(start, os.pread(file, size, start - begins), begins + found.st_size)
    finally:
        os.close(file)
