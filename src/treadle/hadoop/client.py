"""Makes Hadoop RPC calls: on one connection, blocking or from asyncio, or to whichever of several servers is active.

A server's refusal is an RpcError. On one connection, any other failure is an OSError, TimeoutError included.
"""

import asyncio
import secrets
import socket
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Final, Self, TypeAlias

from google.protobuf.message import Message

from treadle.hadoop import errors
from treadle.hadoop import messages as pb
from treadle.hadoop.errors import Malformed, RpcError
from treadle.hadoop.frames import M, parse
from treadle.hadoop.rpc import ClientSide, Reply, Send

Address: TypeAlias = tuple[str, int]

CALL_TIMEOUT: Final = 120.0
_CONNECT_TIMEOUT: Final = 10.0
_READ_BYTES: Final = 1 << 16
_ASK_AGAIN: Final = (errors.TRY_AGAIN, "org.apache.hadoop.ipc.StandbyException")


class Client:
    """One call at a time. After any error but a call's own refusal, close it."""

    def __init__(
        self,
        address: Address,
        protocol: str,
        *,
        token: pb.Token | None = None,
        user: str = "",
        real_user: str = "",
        timeout: float = CALL_TIMEOUT,
    ) -> None:
        """Logs in with the token, or else as `user`. A refused login is raised here, or by the first call."""
        self._wire = ClientSide(protocol, secrets.token_bytes(16), token=token, user=user, real_user=real_user)
        self._socket = socket.create_connection(address, min(timeout, _CONNECT_TIMEOUT))
        try:
            self._socket.settimeout(timeout)
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            self._socket.sendall(self._wire.opening())
            while not self._wire.ready:
                self._socket.sendall(_login_step(self._next_event()))
        except BaseException:
            self.close()
            raise

    def call(self, method: str, request: Message, response: type[M]) -> M:
        call_id, data = self._wire.call(method, request)
        with suppress(BrokenPipeError, ConnectionResetError):  # A server that hung up may have said why.
            self._socket.sendall(data)
        return _response(self._next_event(), call_id, response)

    def _next_event(self) -> Send | Reply:
        while (event := self._wire.next_event()) is None:
            self._wire.receive(_unless_closed(self._socket.recv(_READ_BYTES)))
        return event

    def close(self) -> None:
        self._socket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


async def call_once(
    address: Address,
    protocol: str,
    method: str,
    request: Message,
    response: type[M],
    *,
    token: pb.Token | None = None,
    user: str = "",
    timeout: float = CALL_TIMEOUT,
) -> M:
    """Connects, logs in, calls and hangs up, all within `timeout`. Hadoop calls its nodes in the same way."""
    wire = ClientSide(protocol, secrets.token_bytes(16), token=token, user=user)

    async def exchange(data: bytes) -> Send | Reply:
        writer.write(data)
        while (event := wire.next_event()) is None:
            wire.receive(_unless_closed(await reader.read(_READ_BYTES)))
        return event

    async with asyncio.timeout(timeout):
        reader, writer = await asyncio.open_connection(*address)
        try:
            unsent = wire.opening()
            while not wire.ready:
                unsent = _login_step(await exchange(unsent))
            call_id, data = wire.call(method, request)
            return _response(await exchange(unsent + data), call_id, response)
        finally:
            writer.transport.abort()


class FailoverClient:
    """Calls whichever server is active, and tries them in turn for `patience` seconds while none is.

    A call whose answer is lost is sent again, which YARN's manager allows for. When patience runs out, the
    ConnectionError says what each server did.
    """

    def __init__(
        self,
        addresses: Sequence[Address],
        protocol: str,
        *,
        token: pb.Token | None = None,
        user: str = "",
        patience: float = 30.0,
        timeout: float = CALL_TIMEOUT,
    ) -> None:
        self.token = token  # May be replaced, for later connections.
        self.patience = patience
        self._addresses = list(addresses)
        self._protocol = protocol
        self._user = user
        self._timeout = timeout
        self._client: Client | None = None

    @property
    def address(self) -> Address:
        """Of the server that answered last."""
        return self._addresses[0]

    def call(self, method: str, request: Message, response: type[M]) -> M:
        began = time.monotonic()
        causes: dict[Address, str] = {}
        while True:
            # One more than there are servers, since a kept connection may only have gone stale.
            for _ in range(len(self._addresses) + 1):
                try:
                    return self._connected().call(method, request, response)
                except (OSError, RpcError) as problem:
                    self.close()
                    if isinstance(problem, RpcError) and problem.java_class not in _ASK_AGAIN:
                        raise
                    causes[self.address] = (getattr(problem, "strerror", None) or str(problem)).partition("\n")[0]
                    self._addresses.append(self._addresses.pop(0))
            if (lasted := time.monotonic() - began) >= self.patience:
                raise ConnectionError("; ".join(f"{host}:{port}: {cause}" for (host, port), cause in causes.items()))
            time.sleep(min(0.05 + lasted / 4, 2.0))

    def _connected(self) -> Client:
        if self._client is None:
            self._client = Client(
                self.address, self._protocol, token=self.token, user=self._user, timeout=self._timeout
            )
        return self._client

    def close(self) -> None:
        if self._client is not None:
            self._client.close()
        self._client = None


def _unless_closed(data: bytes) -> bytes:
    if not data:
        raise ConnectionResetError("The server closed the connection.")
    return data


def _login_step(event: Send | Reply) -> bytes:
    assert isinstance(event, Send)
    return event.data


def _response(event: Send | Reply, call_id: int, response: type[M]) -> M:
    if not isinstance(event, Reply) or event.call_id != call_id:
        raise Malformed("The server answered another call than the one that was made.")
    if event.error is not None:
        raise event.error
    return parse(response, event.response)
