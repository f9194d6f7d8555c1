"""The secret by which the manager knows this node, whichever token it first joined with."""

import hmac
import os
import secrets
from pathlib import Path

from treadle.model.home import write_private
from treadle.model.tokens import OWN_SECRET_MARK, parse_token


def with_own_secret(join: str, folder: Path, node: str) -> str:
    """The key is on disk before the manager hears of it, so a crash while joining locks nobody out."""
    path = folder / "node.key"
    if not path.exists():
        write_private(path, secrets.token_bytes(32))
    token = parse_token(join)
    own = hmac.digest(path.read_bytes(), os.fsencode(f"{token.fingerprint} {node}"), "sha256").hex()
    return token._replace(secret=f"{token.secret}{OWN_SECRET_MARK}{own}").text()
