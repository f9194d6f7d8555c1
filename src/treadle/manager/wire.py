"""Joins an agent's socket to the links, by plain calls: with thousands of agents, a task for each frame is too dear."""

import asyncio
from typing import Final, Protocol

from treadle.manager.link import Links
from treadle.model.link import HEARTBEAT, encode_frame

_SILENT_SPANS: Final = 3


class Socket(Protocol):
    def send_frame(self, frame: bytes) -> None:
        """Never blocks."""

    def abort(self) -> None:
        """Without waiting for a frozen peer to read what was sent to it."""


class Wire:
    """Make it once the caller is known to be an agent and the socket is accepted. Refuse others before (HTTP 403)."""

    def __init__(self, links: Links, socket: Socket) -> None:
        self._links = links
        self._socket = socket
        self._loop = asyncio.get_running_loop()
        self.ended: asyncio.Future[None] = self._loop.create_future()  # The socket should then be closed.
        self._connection = links.connect(self._changed)
        self._flushing = False
        self._silent_spans = 0
        self._timer = self._loop.call_later(HEARTBEAT, self._span_over)

    def received(self, frame: bytes) -> None:
        self._silent_spans = 0
        self._links.received(self._connection, frame)

    def end(self) -> None:
        if not self.ended.done():
            self.ended.set_result(None)
            self._timer.cancel()
            self._links.disconnected(self._connection)

    def _changed(self) -> None:
        if not self._flushing:
            self._flushing = True
            self._loop.call_soon(self._flush)  # And so never in the middle of a commit.

    def _flush(self) -> None:
        self._flushing, connection = False, self._connection
        messages, connection.outgoing = connection.outgoing, []
        try:
            if messages and not self.ended.done():
                self._socket.send_frame(encode_frame(messages))
        except Exception:
            self.end()  # The agent comes back, and what it has missed is settled then.
            raise
        if connection.closed:
            self.end()

    def _span_over(self) -> None:
        # Spans are counted, not timed, so that a manager that was itself held up does not drop every agent.
        self._silent_spans += 1
        if self._silent_spans < _SILENT_SPANS:
            self._timer = self._loop.call_later(HEARTBEAT, self._span_over)
            if self._connection.outgoing:  # What was in no hurry.
                self._changed()
        else:
            self._socket.abort()
            self.end()
