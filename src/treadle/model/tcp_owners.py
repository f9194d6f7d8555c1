"""Asks Linux which user owns the other end of a TCP connection on this machine; see sock_diag(7)."""

import errno
import socket
import struct
from typing import Any, Final

_NETLINK_SOCK_DIAG: Final = 4
_SOCK_DIAG_BY_FAMILY: Final = 20
_NLM_F_REQUEST: Final = 1
_ESTABLISHED: Final = 1
_LISTEN: Final = 10
_ANY: Final = 0xFFFFFFFF
_SHORTAGES: Final = (errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.ENOBUFS)
_REQUEST: Final = struct.Struct("=IHHII BBxxI 4s16s16sIII")  # nlmsghdr, inet_diag_req_v2
_ANSWER: Final = struct.Struct("=4xH10x xB2x 4s44x 12xII")  # Message type; state, ports; uid, inode.


def peer_uid(connection: socket.socket) -> int | None:
    """None unless the kernel is sure: the peer is in another network namespace, has closed, or this is not Linux."""
    try:
        uid = _owner(connection.family, connection.getpeername(), connection.getsockname(), _ESTABLISHED)
        connection.getpeername()  # Fails after a reset, when the same ports may be another user's connection.
    except OSError:
        return None
    return uid


def is_served_by(connection: socket.socket, uids: set[int]) -> bool:
    """For a client on loopback. True also where the system does not say who owns a socket."""
    family, ours, theirs = connection.family, connection.getsockname(), connection.getpeername()
    # A connection has no owner until it is accepted, and until then its listener must be there. So that is asked first.
    listener = _owner(family, theirs, (ours[0], 0), _LISTEN)
    owner = listener if (accepted := peer_uid(connection)) is None else accepted
    return owner in uids if owner is not None else _owner(family, ours, theirs, None) is None


def _owner(family: int, local: tuple[Any, ...], remote: tuple[Any, ...], state: int | None) -> int | None:
    """Of the socket that has these two ends, if it is in that state."""
    if not hasattr(socket, "AF_NETLINK"):
        return None
    try:
        ports = struct.pack("!HH", local[1], remote[1])
        addresses = (socket.inet_pton(family, local[0]), socket.inet_pton(family, remote[0]))
        header = (_REQUEST.size, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST, 0, 0)
        with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK, _NETLINK_SOCK_DIAG) as kernel:
            kernel.send(_REQUEST.pack(*header, family, socket.IPPROTO_TCP, _ANY, ports, *addresses, 0, _ANY, _ANY))
            kind, found_state, found_ports, uid, inode = _ANSWER.unpack_from(kernel.recv(4096))
    except (OSError, struct.error) as error:
        if getattr(error, "errno", None) in _SHORTAGES:  # Not to be taken for a kernel that cannot tell.
            raise
        return None
    # A peer that has closed reads as uid 0, and with no such connection the kernel offers a listener on that port.
    sure = kind == _SOCK_DIAG_BY_FAMILY and state in (found_state, None) and found_ports == ports and inode != 0
    return int(uid) if sure else None
