"""Which of this machine's addresses to listen on, for those who must reach us."""

import socket
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import ip_address
from typing import Final

LOOPBACK: Final = "127.0.0.1"


def address_facing(hosts: Iterable[str]) -> str:
    """The one that faces the first host that is not on loopback. If all are, it is loopback too."""
    for host in hosts:
        with suppress(OSError):
            found = socket.getaddrinfo(host, 1, type=socket.SOCK_DGRAM)
            family, *_, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
            if not ip_address(address[0]).is_loopback:
                with socket.socket(family, socket.SOCK_DGRAM) as probe:
                    probe.connect(address)  # Sends nothing.
                    return str(probe.getsockname()[0])
    return LOOPBACK
