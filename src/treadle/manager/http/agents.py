"""The WebSocket of one agent."""

import asyncio
import logging
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import msgspec
from msgspec import structs

from treadle.manager.identity import Identity, Peer
from treadle.manager.link import serve_agent
from treadle.manager.manager import AgentConnection, Manager
from treadle.model.leader import LEADER_HEADER, Leader
from treadle.model.link import Hello, decode_from_agent, encode_frame

log = logging.getLogger("treadle.manager")


async def serve_agent_socket(
    manager: Manager, who: Identity, peer: Peer | None, host: str, receive: Any, send: Any
) -> None:
    """`receive` and `send` are ASGI's."""
    url = manager.url if peer else f"{urlsplit(manager.url).scheme}://{host}"
    greeted = False

    async def receive_frame() -> bytes:
        nonlocal greeted
        frame: bytes | None = (await receive()).get("bytes")
        if frame is None:
            raise ConnectionResetError
        if not greeted:
            greeted, frame = True, await _with_rack(manager, frame, url)
        return frame

    async def send_frame(frame: bytes) -> None:
        await send({"type": "websocket.send", "bytes": frame})

    await receive()
    leader = msgspec.json.encode(Leader(manager.cluster_id, manager.term.epoch, manager.term.urls(url)))
    await send({"type": "websocket.accept", "headers": [(LEADER_HEADER.encode(), leader)]})
    serving = asyncio.create_task(serve_agent(manager.links, receive_frame, send_frame))
    connection = AgentConnection(who, peer, hang_up=serving.cancel)
    manager.agents[connection] = None
    try:
        await asyncio.wait([serving])
    finally:
        del manager.agents[connection]
        serving.cancel()
    if not serving.cancelled() and (error := serving.exception()) and not isinstance(error, OSError):
        log.error("An agent's connection failed.", exc_info=error)
    with suppress(OSError, RuntimeError):  # uvicorn raises these when the socket is closed already.
        await send({"type": "websocket.close"})


async def _with_rack(manager: Manager, frame: bytes, url: str) -> bytes:
    try:
        messages = decode_from_agent(frame)
    except msgspec.DecodeError:
        return frame  # The link has the answer to that.
    if not messages or not isinstance(hello := messages[0], Hello):
        return frame
    if hello.spec.name not in manager.urls_by_node or not manager.is_up(hello.spec.name):
        manager.urls_by_node[hello.spec.name] = url
    rack = await manager.topology.rack_of(hello.spec, manager.core.settings.topology)
    hello.spec = structs.replace(hello.spec, rack=rack)
    return encode_frame(messages)
