"""Gives a task an upload as folders of its own, with hard links to the cache's files. So what it adds there is its own.

No write protection stops root, so it gets copies. An owner who lifts it can change a linked file: its stamp shows that.
"""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path
from typing import Final, TypeAlias

from msgspec import DecodeError, msgpack

from treadle.agent.removal import remove_tree

Stamp: TypeAlias = tuple[int, int] | None
Stamps: TypeAlias = dict[bytes, Stamp]
"""By the rest of the path, parents first: a file's size and date, and None for a folder."""

BYTECODE: Final = "__pycache__"


def stamps_of(top: Path) -> Stamps:
    stamps: Stamps = {}
    base, unseen = bytes(top), [b""]
    while unseen:
        rest = unseen.pop()
        stamps[rest] = _stamp(base + rest)
        if stamps[rest] is None:
            unseen += [rest + b"/" + name for name in os.listdir(base + rest)]
    return stamps


def save(stamps: Stamps, file: Path) -> None:
    file.write_bytes(msgpack.encode(stamps))


def load(file: Path) -> Stamps:
    """Empty if they were never written whole."""
    try:
        return msgpack.decode(file.read_bytes(), type=Stamps)
    except (OSError, DecodeError):
        return {}


def is_unchanged(top: Path, stamps: Stamps) -> bool:
    base = bytes(top)
    try:
        return bool(stamps) and all(_stamp(base + rest) == stamp for rest, stamp in stamps.items())
    except OSError:
        return False


def link(source: Path, target: Path, stamps: Stamps) -> None:
    old, new = bytes(source), bytes(target)
    for rest, stamp in stamps.items():
        if stamp is None:
            os.mkdir(new + rest)
        elif os.geteuid() == 0:
            shutil.copy2(old + rest, new + rest, follow_symlinks=False)
        else:
            os.link(old + rest, new + rest, follow_symlinks=False)


def unlink_unchanged(top: Path, stamps: Stamps) -> None:
    base, own = bytes(top), set[bytes]()
    for rest, stamp in stamps.items():
        with suppress(OSError):
            # Never through a link that the task has put in a folder's place.
            if (not rest or rest.rpartition(b"/")[0] in own) and _stamp(base + rest) == stamp:
                if stamp is None:
                    own.add(rest)
                else:
                    os.unlink(base + rest)
    for rest in sorted(own, reverse=True):
        with suppress(OSError):
            if os.listdir(folder := os.fsdecode(base + rest)) == [BYTECODE]:
                remove_tree(Path(folder, BYTECODE))
            os.rmdir(folder)


def _stamp(path: bytes) -> Stamp:
    found = os.lstat(path)
    return None if stat.S_ISDIR(found.st_mode) else (found.st_size, found.st_mtime_ns)
