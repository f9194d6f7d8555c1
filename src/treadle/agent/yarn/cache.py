"""Copies of staged files, which all of one account's tasks share. Each task's own process fills it.

lock               held while an entry is claimed or dropped
KEY/lock           held while the copy is made, so that each is made once
KEY/users/RUN      a link to the folder of each container that has used it. While that folder exists, the entry stays
KEY/copy/NAME
KEY/stamps         of an upload, as it was unpacked
KEY/size           written last: without it, the copy is unfinished
"""

import fcntl
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Final

from treadle.agent.removal import remove_tree
from treadle.agent.system import SYSTEM
from treadle.agent.yarn import links
from treadle.agent.yarn.copying import Sources, copy
from treadle.model.containers import StagedFile

_ENTRIES_MOST: Final = 2000


class Cache:
    def __init__(self, folder: Path, bytes_most: int, sources: Sources) -> None:
        self._folder = folder
        self._bytes_most = bytes_most
        self._sources = sources
        self._has_grown = False

    @contextmanager
    def fetch(self, staged: StagedFile, user: Path) -> Iterator[tuple[Path, links.Stamps]]:
        """The copy stays for as long as the folder `user` exists. An upload's, which has stamps, only in this block."""
        # Copies are not synced, so one from before a crash of the machine cannot be trusted.
        name = Path(staged.source or staged.name).name.strip(".") or "files"
        # Users who share an account differ on HDFS, and in their uploads.
        source = (self._sources.hdfs.user, staged.file_system, staged.source or name, staged.digest)
        key = repr((SYSTEM.boot_id(), source, staged.modified_ms, staged.unpack, staged.pattern))
        entry = self._folder / hashlib.sha256(key.encode()).hexdigest()[:24]
        self._folder.mkdir(exist_ok=True)
        with _locked(self._folder):
            (entry / "users").mkdir(parents=True, exist_ok=True)
            _has_users(entry)
            with suppress(FileExistsError):
                (entry / "users" / user.name).symlink_to(user)
            os.utime(entry)
        target = entry / "copy" / name
        with _locked(entry):
            stamps = links.load(entry / "stamps")
            if _size_of(entry) is None or (staged.digest and not links.is_unchanged(target, stamps)):
                self._has_grown = True
                (entry / "size").unlink(missing_ok=True)
                remove_tree(target.parent)
                try:
                    size = copy(staged, target, self._bytes_most, self._sources)
                except BaseException:
                    remove_tree(target.parent)
                    raise
                if staged.digest:
                    links.save(stamps := links.stamps_of(target), entry / "stamps")
                (entry / "size").write_text(f"{size}\n")
            yield target, stamps

    def trim(self) -> None:
        """Keeps the entries that were used last, as far as they fit, and all that are in use."""
        if not self._has_grown:
            return
        with _locked(self._folder):
            entries = [entry for entry in self._folder.iterdir() if entry.name != "lock"]
            in_use = set(filter(_has_users, entries))
            entries.sort(key=lambda entry: (entry in in_use, entry.stat().st_mtime_ns), reverse=True)
            total = 0
            for place, entry in enumerate(entries):
                size = _size_of(entry)
                total += size or 0
                if entry not in in_use and (size is None or total > self._bytes_most or place >= _ENTRIES_MOST):
                    (entry / "size").unlink(missing_ok=True)
                    remove_tree(entry)


def _size_of(entry: Path) -> int | None:
    try:
        return int((entry / "size").read_bytes())
    except (FileNotFoundError, ValueError):
        return None


def _has_users(entry: Path) -> bool:
    """Forgets those that are gone."""
    found = False
    for link in entry.glob("users/*"):
        if link.exists():
            found = True
        else:
            link.unlink()
    return found


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    with open(folder / "lock", "ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
