"""One HTTP/1.1 connection. It stands on httptools, since importing http.client would add a fifth to `treadle ls`."""

import socket
from collections.abc import Iterator
from contextlib import suppress
from select import POLLIN, poll
from typing import Final
from urllib.parse import urlsplit

from httptools import HttpParserError, HttpResponseParser

from treadle.client.endpoint import Endpoint
from treadle.client.leader import await_bytes, leader_of
from treadle.model.api import PREFIX
from treadle.model.home import UNIX_SCHEME, connect_unix
from treadle.model.token_dialling import connect_tcp

_CONNECT_TIMEOUT: Final = 10.0
_READ_BYTES: Final = 96 << 10  # From 128 KiB, malloc would map and unmap memory for each read.


class Connection:
    def __init__(self, endpoint: Endpoint) -> None:
        self._cluster, endpoint = endpoint, leader_of(endpoint)
        self._url = endpoint.url
        if endpoint.url.startswith(UNIX_SCHEME):
            self._socket, host = connect_unix(endpoint.url.removeprefix(UNIX_SCHEME)), "localhost"
        else:
            self._socket, host = (
                connect_tcp(endpoint.url, endpoint.token, _CONNECT_TIMEOUT),
                urlsplit(endpoint.url).netloc,
            )
        self._headers = f"Host: {host}\r\nContent-Type: application/json\r\n"
        if endpoint.token:
            self._headers += f"Authorization: {endpoint.token.authorization()}\r\n"
        self._readable = poll()
        self._readable.register(self._socket, POLLIN)
        self._answer = _Answer()
        self._parser = HttpResponseParser(self._answer)

    @property
    def answer_headers(self) -> dict[bytes, bytes]:
        return self._answer.headers

    def close(self) -> None:
        self._socket.close()

    def break_off(self) -> None:
        """Wakes the thread that waits on it."""
        with suppress(OSError):
            socket.socket.shutdown(self._socket, socket.SHUT_RDWR)  # Beneath TLS, whose state is that thread's.

    def reusable(self) -> bool:
        """The last answer was read whole, and the manager has not hung up since."""
        return self._answer.complete and not self._answer.pieces and not self._readable.poll(0)

    def request(self, method: str, path: str, body: bytes, timeout: float | None) -> int:
        """Sends it, and gives the answer's status. `timeout` bounds each silence, also those of `body`."""
        self._answer.begun = self._answer.complete = False
        self._socket.settimeout(timeout)
        head = f"{method} {PREFIX}{path} HTTP/1.1\r\n{self._headers}Content-Length: {len(body)}\r\n\r\n"
        self._socket.sendall(head.encode() + body)
        while not self._answer.begun:
            self._receive()
        return self._parser.get_status_code()

    def body(self) -> Iterator[bytes]:
        """The answer's body, as it comes."""
        pieces = self._answer.pieces
        while pieces or not self._answer.complete:
            if pieces:
                piece = b"".join(pieces)
                pieces.clear()
                yield piece
            else:
                self._receive()

    def _receive(self) -> None:
        if self._url != self._cluster.url:
            await_bytes(self._readable, self._socket.gettimeout(), self._cluster, self._url)
        data = self._socket.recv(_READ_BYTES)
        if not data:
            raise ConnectionResetError("the connection was closed")
        try:
            self._parser.feed_data(data)
        except HttpParserError:
            raise ConnectionError("what answers there does not speak HTTP") from None


class _Answer:
    """What the parser has found so far."""

    def __init__(self) -> None:
        self.begun = False
        self.complete = False
        self.pieces: list[bytes] = []
        self.headers: dict[bytes, bytes] = {}

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers[name] = value

    def on_headers_complete(self) -> None:
        self.begun = True

    def on_body(self, body: bytes) -> None:
        self.pieces.append(body)

    def on_message_complete(self) -> None:
        self.complete = True
