"""uvicorn's WebSocket, with a way past ASGI's queue, which costs two turns of the loop and two system calls a frame."""

import asyncio
from typing import Any, Final, cast

from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.frames import Frame
from websockets.protocol import State

from treadle.manager.wire import Wire

_TLS_BYTES_AT_ONCE: Final = 4096  # OpenSSL's buffer grows to the largest write, and stays so for each connection.


class AgentSocket(WebSocketsSansIOProtocol):
    _wire: Wire | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self.app_state["agent_socket"] = self

    def hand_over(self, wire: Wire) -> None:
        """All that has come and not been received, and all that follows, goes to the wire."""
        self._wire = wire
        self.request.headers.clear()  # With the next two, a tenth of a connection's memory.
        self.response.headers.clear()
        self.scope["headers"] = []
        while not self.queue.empty():
            if (frame := cast(Any, self.queue.get_nowait()).get("bytes")) is not None:
                wire.received(frame)
            else:
                wire.end()
        if self.read_paused and not self.transport.is_closing():
            self.read_paused = False
            self.transport.resume_reading()

    def stop_receiving(self) -> None:
        """Wakes whoever waits in `receive`."""
        self.queue.put_nowait({"type": "websocket.disconnect", "code": 1001})

    def send_receive_event_to_app(self) -> None:
        if self._wire is None:
            super().send_receive_event_to_app()
        elif self.curr_msg_data_type == "text":
            self._wire.end()
        else:
            frame, self.frames = b"".join(self.frames), []
            self._wire.received(frame)

    def handle_close(self, event: Frame) -> None:
        super().handle_close(event)
        if self._wire:
            self._wire.end()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        if self._wire:
            self._wire.end()

    def send_frame(self, frame: bytes) -> None:
        if self.conn.state is State.OPEN and not self.transport.is_closing():
            self.conn.send_binary(frame)
            (data,) = self.conn.data_to_send()
            step = _TLS_BYTES_AT_ONCE if self.scheme == "wss" else len(data)
            for start in range(0, len(data), step):
                self.transport.write(data[start : start + step])

    def abort(self) -> None:
        self.transport.abort()
