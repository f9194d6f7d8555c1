"""Runs uvicorn's protocols on the manager's sockets.

uvicorn's own Server wakes ten times a second and cannot put TLS on one socket only, so we do its small part here.
"""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from ssl import SSLContext
from typing import Any, Final, cast

from uvicorn import Config
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.server import ServerState

from treadle.manager.http.agent_socket import AgentSocket
from treadle.manager.http.gate import Gate
from treadle.manager.limits import Limits, Line, address_of
from treadle.manager.listen import BACKLOG, TCP_BACKLOG
from treadle.manager.vouching import Relay
from treadle.model.peers import peer_of
from treadle.model.tcp_owners import peer_uid

_KEEP_ALIVE_SECONDS: Final = 600
_MOST_FRAME_BYTES: Final = 64 << 20
_MOST_HEAD_BYTES: Final = 64 << 10
_HANDSHAKE_SECONDS: Final = 30.0
_ACCEPTS_IN_A_TURN: Final = 16
_FAREWELL_SECONDS: Final = 0.02


class _Protocol(HttpToolsProtocol):
    """Tells the gate who is on a Unix socket, and bounds a request's head and time, as uvicorn does not."""

    _head_bytes: int | None = 0  # None while a body is read.
    _incomplete = True
    _line: Line
    limits: Limits

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        connection = transport.get_extra_info("socket")
        if connection.family == socket.AF_UNIX:
            peer = self.app_state["peer"] = peer_of(connection)
            origin = f"socket, uid {peer.uid}"
        else:
            origin = address_of(transport)
        self._line = Line(self.limits, transport, origin)
        self._line.expect_more()
        self.app_state |= {"relay": Relay(), "line": self._line}

    def connection_lost(self, exc: Exception | None) -> None:
        self._line.end()
        super().connection_lost(exc)

    def handle_websocket_upgrade(self) -> None:
        self._incomplete = False
        self._line.end()  # Another protocol takes over, and the link has its own deadlines.
        peer = self.app_state.get("peer")
        self.app_state["uid"] = peer.uid if peer else peer_uid(self.transport.get_extra_info("socket"))
        super().handle_websocket_upgrade()

    def data_received(self, data: bytes) -> None:
        if self._head_bytes is not None:
            self._head_bytes += len(data)
        self._incomplete = True
        super().data_received(data)
        if self._incomplete:
            self._line.expect_more(len(data))
        if self._head_bytes is not None and self._head_bytes > _MOST_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response("The request's path and headers are over 64 KiB.")

    def on_message_begin(self) -> None:
        self._incomplete = True
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._head_bytes, self._incomplete = 0, False
        self._line.expect_nothing()
        super().on_message_complete()


@asynccontextmanager
async def serving(gate: Gate, unix: socket.socket, tcp: socket.socket, tls: SSLContext | None) -> AsyncIterator[None]:
    config = Config(
        cast(Any, gate),
        interface="asgi3",
        http=_Protocol,
        ws=AgentSocket,
        ws_ping_interval=None,  # The link has its own heartbeat.
        ws_max_size=_MOST_FRAME_BYTES,
        ws_per_message_deflate=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        proxy_headers=False,
        lifespan="off",
        log_config=None,
        log_level="warning",
        access_log=False,
    )
    config.load()
    loop, state = asyncio.get_running_loop(), ServerState()

    def protocol() -> _Protocol:
        made = _Protocol(config, state, app_state={})
        made.limits = gate.limits
        return made

    # libuv accepts one connection for each server in a turn, and a busy manager makes few turns a second.
    servers = [
        await loop.create_server(
            protocol,
            sock=listener.dup(),
            backlog=BACKLOG if listener is unix else TCP_BACKLOG,
            ssl=context,
            ssl_handshake_timeout=_HANDSHAKE_SECONDS if context else None,
        )
        for listener, context in [(unix, None), (tcp, tls)] * _ACCEPTS_IN_A_TURN
    ]
    try:
        yield
    finally:
        for server in servers:
            server.close()
        await asyncio.sleep(_FAREWELL_SECONDS)  # For the answers that are ready, such as the one to a shutdown.
        for how in ("close", "abort"):  # Closing TLS waits for the peer, which may be cut off.
            for connection in list(state.connections):
                getattr(connection.transport, how)()
            if state.tasks:
                await asyncio.wait(state.tasks, timeout=1)
