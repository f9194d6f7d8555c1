"""The WebSocket of one agent."""

import asyncio
from contextlib import suppress
from typing import Any, cast
from urllib.parse import urlsplit

import msgspec
from msgspec import structs

from treadle.manager import tokens
from treadle.manager.http.agent_socket import AgentSocket
from treadle.manager.identity import Identity, Session
from treadle.manager.manager import AgentConnection, Manager
from treadle.manager.wire import Wire
from treadle.model.api import Unavailable
from treadle.model.errors import Invalid, TreadleError
from treadle.model.leader import LEADER_HEADER, Leader
from treadle.model.link import Hello, Rejected, decode_from_agent, encode_frame
from treadle.model.peers import Peer


async def serve_agent_socket(
    manager: Manager, who: Identity, peer: Peer | None, uid: int | None, host: str, origin: str, socket: AgentSocket
) -> None:
    """`uid` is the agent's, if it runs on this machine."""
    url = manager.url if peer else f"{urlsplit(manager.url).scheme}://{host}"

    async def greet(frame: bytes | None) -> bytes:
        if frame is None:
            raise ConnectionResetError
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
                socket.send_frame(encode_frame([Rejected(str(refusal))]))
            raise ConnectionResetError from None
        await _place(manager, hello, url, session.who, uid)
        return encode_frame(messages)

    await socket.receive()
    leader = msgspec.json.encode(Leader(manager.cluster_id, manager.term.epoch, manager.term.urls(url)))
    await socket.send({"type": "websocket.accept", "subprotocol": None, "headers": [(LEADER_HEADER.encode(), leader)]})
    wire = Wire(manager.links, socket)
    wire.ended.add_done_callback(lambda _: socket.stop_receiving())
    connection = AgentConnection(who, peer, hang_up=wire.end)
    manager.agents[connection] = None
    session = Session(manager.identities, who, wire.end)
    try:
        wire.received(await greet(cast(Any, await socket.receive()).get("bytes")))
        socket.hand_over(wire)
        while not (await asyncio.wait([wire.ended], timeout=tokens.DAY))[0]:
            with suppress(Unavailable):
                await tokens.renew(manager, session.who)
    except OSError:
        pass
    finally:
        session.close()
        del manager.agents[connection]
        wire.end()
    with suppress(OSError, RuntimeError):  # uvicorn raises these when the socket is closed already.
        await socket.send({"type": "websocket.close"})


async def _place(manager: Manager, hello: Hello, url: str, who: Identity, uid: int | None) -> None:
    if hello.spec.name not in manager.urls_by_node or not manager.is_up(hello.spec.name):
        manager.urls_by_node[hello.spec.name] = url
        manager.confinement.note_agent(hello.spec.name, uid, who.vouches_for)
    rack = await manager.topology.rack_of(hello.spec, manager.core.settings.topology)
    hello.spec = structs.replace(hello.spec, rack=rack)
