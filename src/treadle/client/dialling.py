"""Opens a TCP connection to one of a cluster's managers."""

import socket
from urllib.parse import urlsplit

from treadle.model.tokens import Token, pinned_context


def connect_tcp(url: str, token: Token | None, timeout: float) -> socket.socket:
    """TLS trusts the certificate that the token names, or else the system's. Such a token goes over TLS alone."""
    parts = urlsplit(url)
    secure = parts.scheme == "https"
    plain = socket.create_connection((parts.hostname, parts.port or (443 if secure else 80)), timeout)
    plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if not (secure or (token and token.fingerprint)):
        try:
            if token:
                token.check_server(plain)
        except OSError:
            plain.close()
            raise
        return plain
    import ssl

    context = pinned_context(token.fingerprint) if token and token.fingerprint else ssl.create_default_context()
    return context.wrap_socket(plain, server_hostname=parts.hostname)
