"""The text of a token, and how its holder knows the manager before sending the secret."""

import os
from base64 import urlsafe_b64decode, urlsafe_b64encode
from functools import cache
from typing import TYPE_CHECKING, Any, Final, NamedTuple

from treadle.model.errors import Invalid
from treadle.model.hosts import is_loopback

if TYPE_CHECKING:
    from socket import socket
    from ssl import SSLContext

TOKEN_PREFIX: Final = "treadle_"
OWN_SECRET_MARK: Final = "+"  # An agent sends the secret that it was given, this, and its node's own.
# Headers of the answers to a user's token.
EXPIRY_HEADER: Final = b"treadle-token-expires-in"  # Seconds. Only near its end.
MANAGERS_HEADER: Final = b"treadle-managers"  # All their URLs. Only where there is a standby.


class Token(NamedTuple):
    url: str  # http://127.0.0.1:PORT, or https://HOST:PORT. With standbys, several of them; see `urls_in`.
    fingerprint: str  # SHA-256 of the manager's certificate, in hex; empty without TLS.
    secret: str
    uid: str = ""  # Of the manager; empty with TLS.

    def text(self) -> str:
        return TOKEN_PREFIX + urlsafe_b64encode(
            f"{self.url} {self.fingerprint} {self.uid} {self.secret}".encode()
        ).decode().rstrip("=")

    def authorization(self) -> str:
        """The value of the Authorization header."""
        return f"Bearer {self.secret}"

    def tls_for(self, url: str) -> "SSLContext | None":
        """A token that names a certificate goes to that certificate alone, whatever the URL's scheme.

        Connect with this, and call `check_server` before sending anything.
        """
        if self.fingerprint:
            return pinned_context(self.fingerprint)
        if not url.startswith("https:"):
            return None
        import ssl

        return ssl.create_default_context()

    def check_server(self, connection: "socket") -> None:
        """While a manager is down, any user can take its loopback port. A tunnel there is root's or the caller's."""
        if self.uid and is_loopback((address := connection.getpeername())[0]):
            from treadle.model.tcp_owners import is_served_by

            if not is_served_by(connection, {int(self.uid), 0, os.geteuid()} - _uid_of_outsiders()):
                raise ConnectionRefusedError(
                    f"port {address[1]} is not held by the manager's user, uid {self.uid}, so the token was not sent"
                    " (in a user namespace, use the Unix socket or TLS)"
                )


def _uid_of_outsiders() -> set[int]:
    """In a user namespace, all whom it does not map have one uid, which so proves nothing; see user_namespaces(7)."""
    try:
        with open("/proc/self/uid_map", "rb") as uid_map:
            if uid_map.read().split()[2:] == [b"4294967295"]:
                return set()
        with open("/proc/sys/kernel/overflowuid", "rb") as overflow:
            return {int(overflow.read())}
    except OSError:
        return set()


def parse_token(text: str) -> Token:
    packed = "".join(text.split())  # Mail and terminals break long lines.
    try:
        parts = urlsafe_b64decode(packed.removeprefix(TOKEN_PREFIX) + "==").decode("ascii").split(" ")
    except ValueError:
        parts = []
    whole = len(parts) == 4 and "".join(parts).isprintable() and (parts[2] or "0")[:20].isdecimal()
    if not (packed.startswith(TOKEN_PREFIX) and whole):
        raise Invalid(
            f"That is not a whole token. Copy all that `treadle token create` printed, from {TOKEN_PREFIX} on."
        )
    url, fingerprint, uid, secret = parts
    return Token(url, fingerprint, secret, uid[:20])


def urls_in(text: str) -> list[str]:
    """Managers' addresses are joined by commas. A Unix socket's path may hold one, and stands alone."""
    if text.startswith("unix:"):
        return [text]
    return [url.strip().rstrip("/") for url in text.split(",") if url.strip()]


def fingerprint_of(certificate_der: bytes) -> str:
    from hashlib import sha256

    return sha256(certificate_der).hexdigest()


@cache
def pinned_context(fingerprint: str) -> "SSLContext":
    """For sockets and for asyncio. The handshake fails, before anything is sent, on any other certificate."""
    import ssl

    def check(connection: ssl.SSLSocket | ssl.SSLObject) -> None:
        if fingerprint_of(connection.getpeercert(binary_form=True) or b"") != fingerprint:
            raise ssl.SSLCertVerificationError(
                ssl.SSL_ERROR_SSL,
                "The server's certificate is not the one that the token names. "
                "Check the address, or get a new token from that cluster.",
            )

    class PinnedSocket(ssl.SSLSocket):
        def do_handshake(self, *args: Any, **kwargs: Any) -> None:
            super().do_handshake(*args, **kwargs)
            check(self)

    class PinnedObject(ssl.SSLObject):
        def do_handshake(self) -> None:
            super().do_handshake()
            check(self)

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    context.sslsocket_class = PinnedSocket
    context.sslobject_class = PinnedObject
    return context
