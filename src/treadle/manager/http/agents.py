"""The WebSocket of one agent."""

import asyncio
import logging
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import msgspec
from msgspec import structs

from treadle.manager import tokens
from treadle.manager.identity import Identity, Peer, Session
from treadle.manager.link import serve_agent
from treadle.manager.manager import AgentConnection, Manager
from treadle.model.api import Unavailable
from treadle.model.errors import Invalid, TreadleError
from treadle.model.leader import LEADER_HEADER, Leader
from treadle.model.link import Hello, Rejected, decode_from_agent, encode_frame

log = logging.getLogger("treadle.manager")


async def serve_agent_socket(
    manager: Manager, who: Identity, peer: Peer | None, uid: int | None, host: str, origin: str, receive: Any, send: Any
) -> None:
    """`receive` and `send` are ASGI's. `uid` is the agent's, if it runs on this machine."""
    url = manager.url if peer else f"{urlsplit(manager.url).scheme}://{host}"
    greeted = False

    async def receive_frame() -> bytes:
        nonlocal greeted
        frame: bytes | None = (await receive()).get("bytes")
        if frame is None:
            raise ConnectionResetError
        if not greeted:
            greeted, frame = True, await greet(frame)
        return frame

    async def greet(frame: bytes) -> bytes:
        try:
            messages = decode_from_agent(frame)
        except msgspec.DecodeError:
            return frame  # The link has the answer to that.
        try:
            if not messages or not isinstance(hello := messages[0], Hello):
                raise Invalid("An agent must first say which node it is.")
            session.who = await tokens.enrol(manager, who, hello.spec.name, origin)
            await tokens.renew(manager, session.who)
        except TreadleError as refusal:
            if not isinstance(refusal, Unavailable):
                await send_frame(encode_frame([Rejected(str(refusal))]))
            raise ConnectionResetError from None
        await _place(manager, hello, url, session.who, uid)
        return encode_frame(messages)

    async def send_frame(frame: bytes) -> None:
        await send({"type": "websocket.send", "bytes": frame})

    await receive()
    leader = msgspec.json.encode(Leader(manager.cluster_id, manager.term.epoch, manager.term.urls(url)))
    await send({"type": "websocket.accept", "headers": [(LEADER_HEADER.encode(), leader)]})
    serving = asyncio.create_task(serve_agent(manager.links, receive_frame, send_frame))
    connection = AgentConnection(who, peer, hang_up=serving.cancel)
    manager.agents[connection] = None
    session = Session(manager.identities, who, serving.cancel)
    try:
        while not (await asyncio.wait([serving], timeout=tokens.DAY))[0]:
            with suppress(Unavailable):
                await tokens.renew(manager, session.who)
    finally:
        session.close()
        del manager.agents[connection]
        serving.cancel()
    if not serving.cancelled() and (error := serving.exception()) and not isinstance(error, OSError):
        log.error("An agent's connection failed.", exc_info=error)
    with suppress(OSError, RuntimeError):  # uvicorn raises these when the socket is closed already.
        await send({"type": "websocket.close"})


async def _place(manager: Manager, hello: Hello, url: str, who: Identity, uid: int | None) -> None:
    if hello.spec.name not in manager.urls_by_node or not manager.is_up(hello.spec.name):
        manager.urls_by_node[hello.spec.name] = url
        manager.confinement.note_agent(hello.spec.name, uid, who.vouches_for)
    rack = await manager.topology.rack_of(hello.spec, manager.core.settings.topology)
    hello.spec = structs.replace(hello.spec, rack=rack)
