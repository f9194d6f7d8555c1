"""The text of a token, and the TLS connection that it pins."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from typing import TYPE_CHECKING, Any, Final, NamedTuple

from treadle.model.errors import Invalid

if TYPE_CHECKING:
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

    def text(self) -> str:
        return TOKEN_PREFIX + urlsafe_b64encode(" ".join(self).encode()).decode().rstrip("=")

    def authorization(self) -> str:
        """The value of the Authorization header."""
        return f"Bearer {self.secret}"


def parse_token(text: str) -> Token:
    packed = "".join(text.split())  # Mail and terminals break long lines.
    try:
        parts = urlsafe_b64decode(packed.removeprefix(TOKEN_PREFIX) + "==").decode("ascii").split(" ")
    except ValueError:
        parts = []
    if not packed.startswith(TOKEN_PREFIX) or len(parts) != 3 or not "".join(parts).isprintable():
        raise Invalid(
            f"That is not a whole token. Copy all that `treadle token create` printed, from {TOKEN_PREFIX} on."
        )
    return Token(*parts)


def urls_in(text: str) -> list[str]:
    """Managers' addresses are joined by commas. A Unix socket's path may hold one, and stands alone."""
    if text.startswith("unix:"):
        return [text]
    return [url.strip().rstrip("/") for url in text.split(",") if url.strip()]


def fingerprint_of(certificate_der: bytes) -> str:
    from hashlib import sha256

    return sha256(certificate_der).hexdigest()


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
