"""Fetches an upload from the manager, with the token of the task that needs it."""

import encodings.idna  # noqa: F401  # socket would import it too late; see `become`.
import hashlib  # noqa: F401  # So would pinned_context.
import time
from collections.abc import Iterator
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from itertools import cycle
from typing import Final
from urllib.parse import urlsplit

from msgspec import DecodeError, json

from treadle.model import tcp_owners  # noqa: F401  # And so would Token.check_server.
from treadle.model.api import PREFIX, ErrorBody
from treadle.model.errors import Refused
from treadle.model.token_dialling import connect_tcp
from treadle.model.tokens import Token, parse_token, urls_in

_SILENCE: Final = 10.0
_PATIENCE: Final = 600.0  # As long as a waiting client has for a manager that is away.
_BLOCK_BYTES: Final = 256 << 10


def download(run_token: str, digest: str) -> Iterator[bytes]:
    """It goes on where it was, through a restart or a failover."""
    token = parse_token(run_token)
    offset, last_progress = 0, time.monotonic()
    for url in cycle(urls_in(token.url)):
        try:
            for block in _blocks(token, url, digest, offset):
                offset, last_progress = offset + len(block), time.monotonic()
                yield block
            return
        except (OSError, HTTPException, DecodeError) as error:
            if (lasted := time.monotonic() - last_progress) > _PATIENCE:
                raise Refused(f"No manager answers at {url}: {error}.") from None
            time.sleep(min(0.05 + lasted / 4, 2.0))


def _blocks(token: Token, url: str, digest: str, offset: int) -> Iterator[bytes]:
    with closing(HTTPConnection(urlsplit(url).netloc)) as connection:
        connection.sock = connect_tcp(url, token, _SILENCE)
        path = f"{PREFIX}/files/{digest}?offset={offset}"
        connection.request("GET", path, headers={"Authorization": token.authorization()})
        answer = connection.getresponse()
        if answer.status != HTTPStatus.OK:
            passing = answer.status == HTTPStatus.TOO_MANY_REQUESTS or answer.status >= 500
            raise (ConnectionError if passing else Refused)(json.decode(answer.read(), type=ErrorBody).message)
        while block := answer.read(_BLOCK_BYTES):  # The answer is chunked, so one that is cut off raises.
            yield block
