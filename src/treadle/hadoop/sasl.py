"""SASL DIGEST-MD5 (RFC 2831) as Hadoop uses it for tokens: it proves both ends, and protects nothing after that."""

import hashlib
import hmac
import re
from base64 import b64decode, b64encode
from collections.abc import Callable
from typing import Final

from treadle.hadoop.errors import SASL_FAILED, RpcError

REALM: Final = "default"
_FIRST_USE: Final = b"00000001"
_DIRECTIVE: Final = re.compile(rb'[\s,]*+([\w-]++)\s*+=\s*+(?:"((?:[^"\\]|\\.)*+)"|([^\s",]*+))\s*+(?:,|\Z)', re.DOTALL)


def directives(text: bytes) -> dict[bytes, bytes]:
    found: dict[bytes, bytes] = {}
    at = 0
    while at < len(text):
        match = _DIRECTIVE.match(text, at)
        if match is None or match[1].lower() in found:
            raise RpcError(SASL_FAILED, "The DIGEST-MD5 message is malformed.")
        found[match[1].lower()] = match[3] if match[2] is None else re.sub(rb"(?s)\\(.)", rb"\1", match[2])
        at = match.end()
    return found


def challenge(nonce: bytes) -> bytes:
    return b'realm="%s",nonce="%s",qop="auth",charset=utf-8,algorithm=md5-sess' % (REALM.encode(), nonce)


def respond(challenge: bytes, identifier: bytes, password: bytes, client_nonce: bytes) -> tuple[bytes, bytes]:
    """The client's response, and the proof that the server must answer it with."""
    offered = directives(challenge)
    if b"auth" not in offered.get(b"qop", b"auth").replace(b" ", b"").split(b","):
        raise RpcError(SASL_FAILED, "The server demands hadoop.rpc.protection above `authentication`, which we lack.")
    said = {
        b"username": b64encode(identifier),
        b"realm": offered.get(b"realm", b""),
        b"nonce": offered.get(b"nonce", b""),
        b"cnonce": client_nonce,
        b"digest-uri": b"/" + REALM.encode(),
    }
    response, proof = _digests(said, password)
    quoted = b",".join(b'%s="%s"' % (name, re.sub(rb'["\\]', rb"\\\g<0>", value)) for name, value in said.items())
    return b"charset=utf-8,%s,nc=%s,response=%s,qop=auth" % (quoted, _FIRST_USE, response), proof


def verify(response: bytes, nonce: bytes, password_of: Callable[[bytes], bytes]) -> tuple[bytes, bytes]:
    """The identifier of the token that the client has shown to hold, and the server's proof."""
    said = directives(response)
    if not said.keys() >= {b"username", b"realm", b"nonce", b"cnonce", b"digest-uri", b"response"}:
        raise RpcError(SASL_FAILED, "The DIGEST-MD5 response is incomplete.")
    if (said[b"nonce"], said.get(b"nc"), said.get(b"qop", b"auth")) != (nonce, _FIRST_USE, b"auth"):
        raise RpcError(SASL_FAILED, "The DIGEST-MD5 response does not answer this challenge.")
    try:
        identifier = b64decode(said[b"username"], validate=True)
    except ValueError:
        raise RpcError(SASL_FAILED, "The DIGEST-MD5 user name is not a token's identifier.") from None
    expected, proof = _digests(said, password_of(identifier))
    if not hmac.compare_digest(expected, said[b"response"]):
        raise RpcError(SASL_FAILED, "The token's password is wrong. It may be meant for another cluster or service.")
    return identifier, proof


def _digests(said: dict[bytes, bytes], password: bytes) -> tuple[bytes, bytes]:
    secret = hashlib.md5(b":".join([said[b"username"], said[b"realm"], b64encode(password)])).digest()
    session = _md5_hex(secret, said[b"nonce"], said[b"cnonce"])
    shared = (session, said[b"nonce"], _FIRST_USE, said[b"cnonce"], b"auth")
    response, proof = (_md5_hex(*shared, _md5_hex(verb, said[b"digest-uri"])) for verb in (b"AUTHENTICATE", b""))
    return response, b"rspauth=" + proof


def _md5_hex(*parts: bytes) -> bytes:
    return hashlib.md5(b":".join(parts)).hexdigest().encode()
