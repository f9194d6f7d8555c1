"""Holds callers on Hadoop's ports to the limits, and enters their changes in the audit log."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, Final, cast

from google.protobuf.message import Message

from treadle.hadoop import rpc, server
from treadle.hadoop.errors import RpcError
from treadle.manager.audit import Deed
from treadle.manager.limits import Limits, Line, address_of
from treadle.manager.manager import Manager
from treadle.manager.yarn.logins import Client
from treadle.manager.yarn.master_protocol import Master
from treadle.manager.yarn.rounds import Rounds

_ONLY_TAKE_IDS: Final = ("getNewApplication", "getNewReservation")
_READ_BYTES: Final = 64 * 1024


class Connection(server.Connection):
    _line: Line

    def __init__(self, manager: Manager, service: server.Service) -> None:
        super().__init__(service)
        self._limits = manager.limits
        self._commits = manager.commits

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._line = Line(self._limits, self._transport, address_of(transport))
        self._line.expect_more()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._line.end()

    def data_received(self, data: bytes) -> None:
        if self._wire.has_unread() and not self._over:
            self._line.expect_more(len(data))
        super().data_received(data)

    def _advance(self) -> None:
        super()._advance()
        if self._wire.has_unread() and not self._over:
            self._line.expect_more()
        elif self._who is not None:
            self._line.expect_nothing()

    def _method(self, call: rpc.Call) -> server.Method:
        """NodeManagers prove nothing, so they go on counting against their address, and call at the manager's pace."""
        self._line.expect_nothing()
        self._commits.require_sound()  # Or a node would delete files on the word of a commit that was lost.
        kind, handler = super()._method(call)
        if isinstance(caller := self._who, Master):
            self._line.admit(f"the master of job {caller.job}")
        elif isinstance(caller, Client):
            self._line.admit(caller.who.account(), exempt=caller.who.caller.operator)
            if call.method not in _ONLY_TAKE_IDS:
                return kind, partial(_audited, handler, call.method)
        return kind, handler


class AdminConnection(Connection):
    def _method(self, call: rpc.Call) -> server.Method:
        """As in YARN, this port also takes the calls about failover."""
        return super()._method(call._replace(protocol=rpc.ADMIN_PROTOCOL) if call.protocol == rpc.HA_PROTOCOL else call)


class RegularConnection(Connection):
    """Of a master or a NodeManager. After its first call, it is read in rounds and not by its transport."""

    def __init__(self, manager: Manager, service: server.Service, rounds: Rounds) -> None:
        super().__init__(manager, service)
        self._rounds = rounds
        self._answered = False
        self._descriptor: int | None = None  # While it is in the rounds.
        self._kept: list[bytes] | None = None  # Replies, during a round.

    def connection_lost(self, exc: Exception | None) -> None:
        self._leave_rounds()
        super().connection_lost(exc)

    def _stop_reading(self) -> None:
        self._leave_rounds()
        super()._stop_reading()

    def _read_on(self) -> None:
        if not self._answered or self._over or self._wire.has_unread():
            self._leave_rounds()
            super()._read_on()
        elif self._descriptor is None:
            self._transport.pause_reading()
            self._descriptor = descriptor = self._transport.get_extra_info("socket").fileno()
            self._rounds.join(descriptor, self)

    def _leave_rounds(self) -> None:
        if self._descriptor is not None:
            self._rounds.leave(self._descriptor)
            self._descriptor = None

    def read(self) -> None:
        if self._descriptor is None:
            return
        try:
            data = os.read(self._descriptor, _READ_BYTES)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if data:
            self._kept = []
            self.data_received(data)
        else:
            self._leave_rounds()
            self._transport.close()

    def reply(self) -> None:
        kept, self._kept = self._kept, None
        if kept:
            self._send(b"".join(kept))

    def _send(self, data: bytes) -> None:
        self._answered = True
        if self._kept is None:
            super()._send(data)
        else:
            self._kept.append(data)

    def _give_up(self, error: RpcError) -> None:
        self.reply()
        super()._give_up(error)


async def _audited(handler: Callable[[Client, Any], Any], name: str, client: Client, request: Message) -> Message:
    origin = f"{client.address}, by {client.real_user}" if client.real_user else client.address
    with Deed(client.who, origin, name):
        return await cast(Awaitable[Message], handler(client, request))


class ProxyConnection(asyncio.StreamReaderProtocol):
    _line: Line

    def __init__(self, limits: Limits, reader: asyncio.StreamReader, serve: Any) -> None:
        super().__init__(reader, serve)
        self._limits = limits

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._line = Line(self._limits, cast(asyncio.Transport, transport), address_of(transport))
        super().connection_made(transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._line.end()
        super().connection_lost(exc)
