"""Whether a path lies on another machine's disk, where SQLite's locks and shared memory do not work."""

import os
import re
from typing import Final

_NETWORK: Final = re.compile(
    r"nfs4?|cifs|smb3|afs|ceph|lustre|gpfs|beegfs|fuse\.(sshfs|glusterfs|ceph-fuse|rclone|s3fs|gcsfuse)"
)


def network_file_system(path: str | os.PathLike[str]) -> str | None:
    """Its type, from Linux's list of mounts. The path need not exist."""
    real = os.path.realpath(path)  # This also makes an automounter mount it.
    try:
        with open("/proc/self/mounts", errors="surrogateescape") as mounts:
            kind = file_system_type(real, mounts.read())
    except OSError:
        return None
    return kind if _NETWORK.fullmatch(kind) else None


def unescape_mount(path: str) -> str:
    """Linux writes spaces and backslashes in its lists of mounts in octal."""
    return re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), path)


def file_system_type(path: str, mounts: str) -> str:
    """Of the mounts above the path, the last one hides those before it."""
    for line in reversed(mounts.strip().split("\n")):
        _, point, kind, *_ = line.split(" ")
        point = unescape_mount(point)
        if point != "/" and f"{path}/".startswith(f"{point}/"):
            return kind
    return next((line.split(" ")[2] for line in reversed(mounts.split("\n")) if line.split(" ")[1:2] == ["/"]), "")
