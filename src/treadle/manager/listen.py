"""The manager's lock and its two listening sockets."""

import errno
import fcntl
import ipaddress
import logging
import os
import re
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Final, NamedTuple

from treadle.model.cleaners import kept_meanwhile
from treadle.model.errors import Invalid, Refused
from treadle.model.home import Home, open_private, socket_address

BACKLOG: Final = 4096
TCP_BACKLOG: Final = 512
"""When all agents dial at once, a longer queue would hold only those that have given up. The rest cost us nothing."""
_LOCK_PATIENCE: Final = 2.0
log = logging.getLogger("treadle.manager")


class TcpListener(NamedTuple):
    sock: socket.socket
    host: str  # As others should write it in a URL.
    port: int
    tls: bool
    ip: str

    @property
    def url(self) -> str:
        return f"{'https' if self.tls else 'http'}://{self.host}:{self.port}"


@contextmanager
def hold_lock(home: Home) -> Iterator[None]:
    with open(home.lock, "a+", opener=open_private) as lock:
        give_up = time.monotonic() + _LOCK_PATIENCE  # One that was just told to stop may still be on its way out.
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > give_up:
                    lock.seek(0)
                    raise Refused(
                        f"A manager (pid {lock.read().strip() or 'unknown'}) already runs in {home.path}. "
                        "Stop it with `treadle down`, or set TREADLE_HOME to another folder."
                    ) from None
                time.sleep(0.02)
        lock.truncate(0)
        print(os.getpid(), file=lock, flush=True)
        with kept_meanwhile(home.path):  # With the lock file gone, a second manager could start.
            yield


@contextmanager
def listen_unix(home: Home) -> Iterator[socket.socket]:
    """Only the holder of the lock may call this: it replaces the socket that a killed manager left."""
    home.socket.unlink(missing_ok=True)
    # The address stays valid for the socket's life, since event loops look it up again.
    with socket.socket(socket.AF_UNIX) as listener, socket_address(home.socket) as address:
        listener.bind(address)
        try:
            home.socket.chmod(0o666)
            listener.listen(BACKLOG)
            yield listener
        finally:
            home.socket.unlink(missing_ok=True)


def listen_tcp(address: str | None, last_port: int) -> TcpListener:
    """Tokens hold the port, so where none is named, the last one is tried first."""
    host, port = parse_address(address or "")
    try:
        family, _, _, _, (ip, *_) = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)[0]
        try:
            listener = socket.create_server(
                (ip, last_port if port is None else port), family=family, backlog=TCP_BACKLOG
            )
        except OSError as error:
            if port is not None or error.errno not in (errno.EADDRINUSE, errno.EACCES):
                raise
            log.warning("Port %d is taken, so another is used. Tokens made so far name the old one.", last_port)
            listener = socket.create_server((ip, 0), family=family, backlog=TCP_BACKLOG)
    except (OSError, UnicodeError) as error:
        raise Refused(f"Cannot listen on {address or host}: {error}. Give another address with --listen.") from None
    bound = ipaddress.ip_address(ip)
    named = socket.gethostname() if bound.is_unspecified else host
    return TcpListener(
        listener, f"[{named}]" if ":" in named else named, listener.getsockname()[1], not bound.is_loopback, str(ip)
    )


def keep_port(tcp: TcpListener) -> socket.socket:
    """Bound, so that no outgoing connection is given the port, but not listening."""
    holder = socket.socket(tcp.sock.family)
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind((tcp.ip, tcp.port))
    return holder


def is_here(host: str) -> bool:
    """Whether this machine can listen there."""
    try:
        family, _, _, _, address = socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM)[0]
        socket.create_server(address[:2], family=family).close()
    except (OSError, UnicodeError):
        return False
    return True


def parse_address(address: str) -> tuple[str, int | None]:
    if address.isascii() and address.isdigit():
        address = f":{address}"
    match = re.fullmatch(r"(?:\[([0-9A-Fa-f:.]+)\]|([\w.-]*))(?::(\d{1,5}))?", address.strip(), re.ASCII)
    if not match or int(match[3] or 0) > 65535:
        raise Invalid(f"'{address}' is not an address to listen on. Write it like 0.0.0.0:7420, [::1]:7420 or :7420.")
    return match[1] or match[2] or "127.0.0.1", int(match[3]) if match[3] else None
