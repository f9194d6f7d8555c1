"""HTTP on the node's port: MapReduce's shuffle, and for those who come for logs, the command that prints them.

Threads touch the disk, and the event loop waits for sockets. So no slow disk or slow reader holds up the agent.
"""

import asyncio
import json
import os
import re
import select
import socket
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from http import HTTPStatus
from pathlib import Path
from typing import Final

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser

from treadle.agent.yarn.map_output import MapOutput
from treadle.agent.yarn.readiness import readable, writable
from treadle.hadoop.shuffle import VERSION_HEADERS, read_fetch
from treadle.model.errors import Forbidden, Invalid

MOST_CONNECTIONS: Final = 256
MOST_HEAD_BYTES: Final = 16 * 1024

_THREADS: Final = 8
_LINGER_SECONDS: Final = 0.05
_KEEP_ALIVE: Final = 5
_READER_PATIENCE: Final = 180.0  # As long as a reducer waits for a node.
_CONTAINER: Final = re.compile(r"/container_(?:e\d+_)?(\d+_\d+)_\d+_\d+(/logs$)?", re.ASCII)


class _Request:
    """Fed by the parser."""

    def __init__(self) -> None:
        self.parser = HttpRequestParser(self)
        self.method = b""
        self.target = ""
        self.headers: dict[str, str] = {}
        self.is_whole = self.keep_alive = False

    def on_message_begin(self) -> None:
        if self.is_whole:
            raise Invalid("A second request came before the answer to the first.")

    def on_url(self, piece: bytes) -> None:
        self.target += piece.decode("latin-1")

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers[name.decode("latin-1").lower()] = value.decode("latin-1")

    def on_message_complete(self) -> None:
        self.is_whole, self.method, self.keep_alive = True, self.parser.get_method(), self.parser.should_keep_alive()


class Web:
    def __init__(self, folder_of: Callable[[int], Path | None]) -> None:
        self._folder_of = folder_of
        self._threads = ThreadPoolExecutor(_THREADS)
        self._connections = 0

    async def converse(self, connection: socket.socket) -> None:
        """Until the caller has gone, or is too slow. Closes the connection."""
        loop = asyncio.get_running_loop()
        self._connections += 1
        try:
            with connection, suppress(OSError):
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                while request := await _read_request(connection):
                    steps = self._answer(connection, request)
                    while await loop.run_in_executor(self._threads, self._advance, connection, steps):
                        await writable(connection, _READER_PATIENCE)
                    if not request.keep_alive:
                        break
        finally:
            self._connections -= 1

    def _advance(self, connection: socket.socket, steps: Iterator[bool]) -> bool:
        """Whether there is more. While threads are to spare, one waits for room itself, which is far cheaper."""
        until, room = time.monotonic() + _LINGER_SECONDS, select.poll()
        room.register(connection, select.POLLOUT)
        for _ in steps:
            if self._connections > _THREADS or (left := until - time.monotonic()) < 0 or not room.poll(1000 * left):
                return True
        return False

    def _answer(self, connection: socket.socket, request: _Request) -> Iterator[bool]:
        """Yields whenever the connection is full."""
        if request.method not in (b"GET", b"HEAD", b"OPTIONS"):  # `yarn logs` tries the last two first.
            reply = _text(request, 400, f"This port takes Hadoop's RPC, and GETs of up to {MOST_HEAD_BYTES} bytes.")
        elif self._connections > MOST_CONNECTIONS:  # A reducer waits that many milliseconds, and blames no map.
            reply = _text(request, 429, "This node is busy. Try again.", {"Retry-After": "250"})
        elif request.method == b"GET" and request.target.startswith("/mapOutput?"):
            return self._shuffle(connection, request)
        else:
            reply = _about_logs(request)
        return _send(connection, reply)

    def _shuffle(self, connection: socket.socket, request: _Request) -> Iterator[bool]:
        with ExitStack() as closer:
            try:
                fetch = read_fetch(request.target, request.headers, connection.getsockname()[1])
                folder = self._folder_of(fetch.job)
                output = closer.enter_context(closing(MapOutput(folder))) if folder else None
                reply_hash = fetch.countersign(output.shuffle_key() if output else None)
                assert output is not None
                parts = output.find_parts(fetch.maps, fetch.reducer)
            except (Invalid, Forbidden) as error:
                yield from _send(connection, _text(request, 400 if isinstance(error, Invalid) else 401, str(error)))
                return
            except OSError as error:  # The reducer tells its master, which runs the map again.
                yield from _send(connection, _text(request, 500, f"The map output cannot be read: {error.strerror}."))
                return
            unsent = [
                _head(request, 200, sum(len(part.start) + part.size for part in parts), {"ReplyHash": reply_hash})
            ]
            for part in parts:
                unsent.append(part.start)
                if part.size:
                    yield from _send(connection, b"".join(unsent))
                    unsent.clear()
                    file = output.open_data(part)
                    try:
                        yield from _send_file(connection, file, part.offset, part.offset + part.size)
                    finally:
                        os.close(file)
            yield from _send(connection, b"".join(unsent))


async def _read_request(connection: socket.socket) -> _Request | None:
    """One that is malformed or too long is not whole."""
    request, room = _Request(), MOST_HEAD_BYTES
    async with asyncio.timeout(2 * _KEEP_ALIVE):
        while room and not request.is_whole:
            await readable(connection, None)
            if not (data := connection.recv(room)):
                return None
            room -= len(data)
            try:
                request.parser.feed_data(data)
            except (HttpParserError, HttpParserUpgrade):
                return _Request()
    return request


def _about_logs(request: _Request) -> bytes:
    """Asks no login, so it says only what the URL itself holds. `yarn logs` first asks for a list of files."""
    named = _CONTAINER.search(request.target.partition("?")[0])
    if named and named[2]:
        listing = {"containerLogsInfo": {"containerLogInfo": {"fileName": "where-the-logs-are", "fileSize": "0"}}}
        return _text(request, 200, json.dumps(listing), {"Content-Type": "application/json"})
    if named:
        return _text(request, 200, f"To read this container's logs, run: treadle logs application_{named[1]}")
    return _text(request, 404, "This is a node of Treadle, and has no pages. See `treadle nodes`.")


def _text(request: _Request, status: int, text: str, headers: dict[str, str] | None = None) -> bytes:
    request.keep_alive &= status == 200
    body = f"{text}\n".encode()
    head = _head(request, status, len(body), {"Content-Type": "text/plain; charset=utf-8", **(headers or {})})
    return head if request.method == b"HEAD" else head + body


def _head(request: _Request, status: int, size: int, headers: dict[str, str]) -> bytes:
    kept = {"Connection": "keep-alive", "Keep-Alive": f"timeout={_KEEP_ALIVE}"}
    fields = {"Content-Length": size, **VERSION_HEADERS, **(kept if request.keep_alive else {"Connection": "close"})}
    lines = (f"{name}: {value}\r\n" for name, value in (fields | headers).items())
    return f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\n{''.join(lines)}\r\n".encode()


def _send(connection: socket.socket, data: bytes) -> Iterator[bool]:
    while data:
        try:
            data = data[connection.send(data) :]
        except BlockingIOError:
            yield True


def _send_file(connection: socket.socket, file: int, offset: int, end: int) -> Iterator[bool]:
    while offset < end:
        try:
            sent = os.sendfile(connection.fileno(), file, offset, end - offset)
        except BlockingIOError:
            yield True
            continue
        if not sent:
            raise OSError("The file has shrunk.")
        offset += sent
