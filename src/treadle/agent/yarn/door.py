"""The port on which masters call this node by RPC, and reducers by HTTP. Each is loaded with its first caller."""

import asyncio
import logging
import socket
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cached_property, partial
from ipaddress import ip_address
from itertools import count
from typing import TYPE_CHECKING, Final

from msgspec import structs

from treadle.agent.folder import WorkFolder
from treadle.agent.yarn.port import hold, listen
from treadle.agent.yarn.readiness import readable
from treadle.agent.yarn.scratch import Scratch
from treadle.model.errors import Refused
from treadle.model.link import GrantCall, GrantReply, NodeKeys

if TYPE_CHECKING:
    from treadle.agent.yarn.web import Web

_FIRST_BYTE_WAIT: Final = 30.0
_MANAGER_WAIT: Final = 100.0  # Hadoop's clients give a call 120 s.

log = logging.getLogger(__name__)


class Door:
    def __init__(self, folder: WorkFolder, address: str | None, scratch: Scratch) -> None:
        self.keys = NodeKeys({})
        self.node: tuple[str, int] = ("", 0)  # As the manager knows it.
        self._listener = listen(folder, address)
        self.port_holder = hold(self._listener)
        self._scratch = scratch
        self._has_keys = asyncio.Event()
        self._send: Callable[[GrantCall], None] | None = None
        self._waiting: dict[int, tuple[GrantCall, asyncio.Future[GrantReply]]] = {}
        self._numbers = count(1)

    def announce(self, named_host: str | None, dialing_host: str) -> tuple[str, int]:
        """This node's address, and the port at which masters can call it there; 0 if they cannot."""
        bound, port = self._listener.getsockname()[:2]
        where = ip_address(bound)
        host = named_host or (dialing_host if where.is_loopback or where.is_unspecified else bound)
        self.node = host, 0 if where.is_loopback and host not in (bound, "localhost") else port
        return self.node

    async def serve(self) -> None:
        loop, callers = asyncio.get_running_loop(), set[asyncio.Task[None]]()
        while True:
            try:
                connection, _ = await loop.sock_accept(self._listener)
            except OSError as error:
                log.warning("Cannot take a call on port %d: %s.", self.node[1], error.strerror)
                await asyncio.sleep(1)
                continue
            callers.add(caller := loop.create_task(self._receive(connection)))
            caller.add_done_callback(callers.discard)

    async def _receive(self, connection: socket.socket) -> None:
        with ExitStack() as closer, suppress(OSError):
            closer.enter_context(connection)
            await readable(connection, _FIRST_BYTE_WAIT)
            if connection.recv(1, socket.MSG_PEEK) != b"h":  # Of "hrpc".
                await self._web.converse(connection)
                return
            protocol = self._rpc
            await self._has_keys.wait()  # Turned away, callers would take their tokens for bad.
            await asyncio.get_running_loop().connect_accepted_socket(protocol, connection)
            closer.pop_all()

    @cached_property
    def _rpc(self) -> Callable[[], asyncio.Protocol]:
        from treadle.agent.yarn.service import Containers
        from treadle.hadoop.server import Connection

        return partial(Connection, Containers(self))

    @cached_property
    def _web(self) -> "Web":
        from treadle.agent.yarn.web import Web

        return Web(self._scratch.folder_of)

    def from_manager(self, message: NodeKeys | GrantReply) -> None:
        if isinstance(message, NodeKeys):
            self.keys = message
            self._has_keys.set()
        elif (waiting := self._waiting.get(message.number)) and not waiting[1].done():
            waiting[1].set_result(message)

    def connected(self, send: Callable[[GrantCall], None]) -> None:
        self._send = send
        for call, _ in self._waiting.values():
            send(call)

    def disconnected(self) -> None:
        self._send = None

    async def ask_manager(self, call: GrantCall) -> GrantReply:
        """Waits out a restart of the manager."""
        call = structs.replace(call, number=next(self._numbers))
        reply: asyncio.Future[GrantReply] = asyncio.get_running_loop().create_future()
        self._waiting[call.number] = call, reply
        try:
            if self._send:
                self._send(call)
            return await asyncio.wait_for(reply, _MANAGER_WAIT)
        except TimeoutError:
            raise Refused(f"This node has not heard from its manager for {_MANAGER_WAIT:.0f} s. Try again.") from None
        finally:
            del self._waiting[call.number]
