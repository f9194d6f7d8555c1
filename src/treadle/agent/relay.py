"""The socket on which this node's users reach the manager with no token.

For each connection, the agent opens one to the manager, names the user whom the kernel reports, and from then on only
copies bytes. So the user never sees a secret, and nothing that they send can change who they are.
"""

import asyncio
import pwd
import re
import socket
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Final
from urllib.parse import urlsplit

from msgspec import json

from treadle.model.api import ERRORS, VOUCH_PATH, Unavailable, VouchRequest, error_body
from treadle.model.errors import Forbidden, Refused, TreadleError
from treadle.model.home import connect_unix, socket_address
from treadle.model.peers import peer_of
from treadle.model.tokens import Token, urls_in

_MOST_CONNECTIONS_EACH: Final = 128
_PATIENCE: Final = 10.0
_COPY_BYTES: Final = 256 << 10


class Relay:
    def __init__(self, path: Path, token: Token, manager_url: Callable[[], str]) -> None:
        self._path = path
        self._token = token
        self._manager_url = manager_url
        self._open: Counter[int] = Counter()

    async def serve(self) -> None:
        with socket.socket(socket.AF_UNIX) as listener:
            try:
                self._bind(listener)
            except OSError as error:
                raise Refused(f"Cannot listen on {self._path}: {error.strerror}. Give another --user-socket.") from None
            with closing(await asyncio.start_unix_server(self._relay, sock=listener, backlog=1024)):
                await asyncio.Future()

    def _bind(self, listener: socket.socket) -> None:
        with suppress(FileExistsError):
            self._path.parent.mkdir()
            self._path.parent.chmod(0o755)
        if self._path.is_socket():
            try:
                connect_unix(self._path).close()  # A manager or another agent keeps its socket, and `bind` says so.
            except ConnectionRefusedError:
                self._path.unlink()
        with socket_address(self._path) as address:
            listener.bind(address)
        self._path.chmod(0o666)

    async def _relay(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        uid = peer_of(writer.get_extra_info("socket")).uid
        self._open[uid] += 1
        try:
            with closing(writer), suppress(OSError):
                if self._open[uid] <= 2 * _MOST_CONNECTIONS_EACH:  # Even a refusal holds a descriptor for a while.
                    await self._converse(uid, reader, writer)
        finally:
            self._open[uid] -= 1

    async def _converse(self, uid: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            if self._open[uid] > _MOST_CONNECTIONS_EACH:
                raise Unavailable(f"You have {_MOST_CONNECTIONS_EACH} connections open on this node. End some of them.")
            from_manager, to_manager = await self._vouch(await asyncio.to_thread(_name_of, uid))
        except TreadleError as refusal:
            body = error_body(refusal)
            data = json.encode(body)
            head = (
                f"HTTP/1.1 {ERRORS[body.kind][1]} Refused\r\nConnection: close\r\nContent-Length: {len(data)}\r\n\r\n"
            )
            writer.write(head.encode() + data)
            async with asyncio.timeout(_PATIENCE):  # The client reads the answer only once its request is out.
                while await reader.read(_COPY_BYTES):
                    pass
            return
        copies = [asyncio.create_task(_copy(*ends)) for ends in ((reader, to_manager), (from_manager, writer))]
        try:
            await asyncio.wait(copies, return_when=asyncio.FIRST_COMPLETED)
        finally:
            to_manager.close()
            for copy in copies:
                copy.cancel()

    async def _vouch(self, user: str) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        url, body = urlsplit(urls_in(self._manager_url())[0]), json.encode(VouchRequest(user))
        head = (
            f"POST {VOUCH_PATH} HTTP/1.1\r\nHost: {url.netloc}\r\nAuthorization: {self._token.authorization()}\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        tls = self._token.tls_for(url.geturl())
        writer, status, cause = None, 503, ""
        try:
            async with asyncio.timeout(_PATIENCE):
                reader, writer = await asyncio.open_connection(url.hostname, url.port, ssl=tls)
                self._token.check_server(writer.get_extra_info("socket"))
                writer.write(head.encode() + body)
                answer = await reader.readuntil(b"\r\n\r\n")
                if found := re.match(rb"(?is)HTTP/1.1 (\d+) .*\ncontent-length: *(\d+)", answer):
                    await reader.readexactly(int(found[2]))
                    if (status := int(found[1])) == 200:
                        return reader, writer
        except (OSError, EOFError, asyncio.LimitOverrunError) as problem:
            cause = f": {str(problem).rstrip('.') or 'no answer'}"
        if writer:
            writer.close()
        if status < 500:
            raise Forbidden(f"The manager does not let this node's agent vouch for {user}. Ask an administrator.")
        raise Unavailable(f"This node's agent cannot reach the manager at {url.geturl()}{cause}. Ask an administrator.")


def _name_of(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        raise Forbidden(f"Your uid, {uid}, has no account on this node. Use `treadle login`.") from None


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError, RuntimeError):  # uvloop raises the second for a write to a closed socket.
        while data := await reader.read(_COPY_BYTES):
            writer.write(data)
            await writer.drain()
