"""Who is at the other end of a Unix socket, as the kernel tells it."""

import pwd
import socket
import struct
import sys
from typing import NamedTuple


class Peer(NamedTuple):
    pid: int
    uid: int


def peer_of(connection: socket.socket) -> Peer:
    if sys.platform == "linux":
        pid, uid, _ = struct.unpack("iII", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    else:
        level, peer_credentials, peer_pid = 0, 1, 2  # SOL_LOCAL, LOCAL_PEERCRED and LOCAL_PEERPID of macOS's sys/un.h.
        _, uid = struct.unpack_from("II", connection.getsockopt(level, peer_credentials, 76))
        pid = connection.getsockopt(level, peer_pid)
    return Peer(pid, uid)


def user_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)
