"""Opens a TCP connection to one of a cluster's managers."""

import socket
from urllib.parse import urlsplit

from treadle.model.tokens import Token


def connect_tcp(url: str, token: Token | None, timeout: float) -> socket.socket:
    """What answers has been checked, so the token may be sent."""
    parts, token = urlsplit(url), token or Token(url, fingerprint="", secret="")
    tls = token.tls_for(url)
    plain = socket.create_connection((parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)), timeout)
    try:
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if tls is None:
            token.check_server(plain)
    except OSError:
        plain.close()
        raise
    return tls.wrap_socket(plain, server_hostname=parts.hostname) if tls else plain
