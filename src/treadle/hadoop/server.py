"""Serves Hadoop's RPC on asyncio: `loop.create_server(lambda: Connection(service), ...)`."""

import asyncio
import logging
import secrets
import socket
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Final, Protocol, TypeVar, cast

from google.protobuf.message import Message

from treadle.hadoop import errors, rpc
from treadle.hadoop.errors import Malformed, RpcError
from treadle.hadoop.frames import parse
from treadle.model.api import Unavailable
from treadle.model.errors import Invalid, TreadleError

T = TypeVar("T")

Method = tuple[type[Message], Callable[[Any, Any], Message | Awaitable[Message | bytes]]]
"""The type of its request, and its handler, which gets what `log_in` returned and the request. Bytes are a message."""

MOST_CALLS_AT_ONCE: Final = 16
MOST_LIST_ENTRIES: Final = 100_000
_UNCOUNTED_BYTES: Final = 1024 * 1024  # Counting would slow every usual call.
_LOGIN_SECONDS: Final = 30.0
_LINGER_SECONDS: Final = 2.0

log = logging.getLogger("treadle.hadoop")


class Service(Protocol):
    """What one port offers. A token's kind is never sent, so a port takes only one kind.

    Any other TreadleError than an RpcError reaches the client as a YarnException; Unavailable makes it try again.
    """

    @property
    def protocol(self) -> str: ...

    @property
    def methods(self) -> Mapping[str, Method]: ...

    def password_of(self, identifier: bytes) -> bytes:
        """Of the token with this identifier. Raises RpcError if there can be none."""

    async def log_in(self, login: rpc.Login, connection: socket.socket) -> object:
        """Who the caller is. Raises RpcError to turn it away."""


class Connection(asyncio.Protocol):
    """Reads no further while the peer has too many calls open or leaves its replies unread."""

    _transport: asyncio.Transport
    _deadline: asyncio.TimerHandle

    def __init__(self, service: Service) -> None:
        self._service = service
        self._wire = rpc.ServerSide(service.password_of, secrets.token_hex(16).encode())
        self._loop = asyncio.get_running_loop()
        self._who: object = None
        self._tasks: set[asyncio.Future[Any]] = set()
        self._most_tasks = 1  # Calls wait for the login.
        self._writable = True
        self._over = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._deadline = self._loop.call_later(_LOGIN_SECONDS, self._transport.abort)

    def connection_lost(self, exc: Exception | None) -> None:
        self._over = True
        self._deadline.cancel()

    def data_received(self, data: bytes) -> None:
        if not self._over:
            self._wire.receive(data)
            self._advance()

    def pause_writing(self) -> None:
        self._writable = False

    def resume_writing(self) -> None:
        self._writable = True
        self._loop.call_soon(self._advance)

    def _advance(self) -> None:
        while not self._over and not self._transport.is_closing():
            if not self._writable or len(self._tasks) >= self._most_tasks:
                self._stop_reading()
                return
            try:
                event = self._wire.next_event()
            except RpcError as error:
                self._give_up(error)
                return
            if event is None:
                self._read_on()
                return
            if isinstance(event, rpc.Send):
                self._transport.write(event.data)
            elif isinstance(event, rpc.Call):
                self._call(event)
            else:
                self._await(self._log_in(event), lambda _: None)

    def _stop_reading(self) -> None:
        self._transport.pause_reading()

    def _read_on(self) -> None:
        self._transport.resume_reading()

    def _await(self, work: Awaitable[T], then: Callable[["asyncio.Future[T]"], None]) -> None:
        def done(task: "asyncio.Future[T]") -> None:
            self._tasks.remove(task)
            if not task.cancelled():
                then(task)
                self._advance()

        self._tasks.add(task := asyncio.ensure_future(work, loop=self._loop))
        task.add_done_callback(done)

    async def _log_in(self, login: rpc.Login) -> None:
        try:
            self._who = await self._service.log_in(login, self._transport.get_extra_info("socket"))
        except Exception as error:
            self._give_up(_for_hadoop(error))
        else:
            self._deadline.cancel()
            self._most_tasks = MOST_CALLS_AT_ONCE

    def _call(self, call: rpc.Call) -> None:
        """Most calls are heartbeats that wait for nothing, and a task would double their cost."""
        try:
            kind, handler = self._method(call)
            result = handler(self._who, _bounded(kind, call.request))
        except Exception as error:
            self._answer(call, error)
            return
        if isinstance(result, Message):
            self._answer(call, result)
        else:
            self._await(result, lambda done: self._answer(call, done.exception() or done.result()))

    def _answer(self, call: rpc.Call, result: Message | bytes | BaseException) -> None:
        if isinstance(result, Malformed):
            self._give_up(result)
            return
        answer = (
            rpc.refusal(call, _for_hadoop(result)) if isinstance(result, BaseException) else rpc.reply(call, result)
        )
        self._send(answer)

    def _send(self, data: bytes) -> None:
        if not self._over and not self._transport.is_closing():
            self._transport.write(data)

    def _method(self, call: rpc.Call) -> Method:
        protocol = self._service.protocol
        if call.protocol != protocol:
            raise RpcError(errors.NO_SUCH_PROTOCOL, f"This port serves {protocol}, not {call.protocol[:200]}.")
        if (method := self._service.methods.get(call.method)) is None:
            raise RpcError(errors.NO_SUCH_METHOD, f"Treadle has no method {call.method[:200]} in {protocol}.")
        return method

    def _give_up(self, error: RpcError) -> None:
        if self._over or self._transport.is_closing():
            return
        self._over = True
        # Closing with bytes unread would reset the connection, and the client would never see why.
        self._transport.write(self._wire.fatal(error))
        self._transport.write_eof()
        self._read_on()
        self._deadline.cancel()
        self._deadline = self._loop.call_later(_LINGER_SECONDS, self._transport.abort)


def _bounded(kind: type[Message], data: bytes) -> Message:
    """An entry of a list can be two bytes, and a handler that went through millions would hold up everyone."""
    request = parse(kind, data)
    unread, entries = [request] if len(data) > _UNCOUNTED_BYTES else [], 0
    while unread:
        for field, value in unread.pop().ListFields():
            if isinstance(value, Message):
                unread.append(value)
            elif not isinstance(value, str | bytes | int | float):
                if (entries := entries + len(value)) > MOST_LIST_ENTRIES:
                    raise Invalid(f"The lists in a call over 1 MiB may hold {MOST_LIST_ENTRIES} entries. Split it.")
                unread += value if field.message_type else ()
    return request


def _for_hadoop(error: BaseException) -> RpcError:
    if isinstance(error, RpcError):
        return error
    if isinstance(error, TreadleError):
        return RpcError(errors.TRY_AGAIN if isinstance(error, Unavailable) else errors.YARN_FAILED, str(error))
    log.error("A call over Hadoop's RPC failed.", exc_info=error)
    return RpcError(errors.YARN_FAILED, "Treadle failed to answer this call. Its log has the cause.")
