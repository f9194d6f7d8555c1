import asyncio
from types import SimpleNamespace

from tests.harness import PATIENCE
from treadle.core.cluster import Cluster
from treadle.manager import link, wire
from treadle.model.events import Snapshot
from treadle.model.link import PROTOCOL, Hello, Rejected, Stop, Welcome, encode_frame
from treadle.model.nodes import NodeSpec, NodeState
from treadle.model.settings import Settings


class Turns:
    """The manager's end of the link, over a real core."""

    def __init__(self):
        self.core = Cluster(Snapshot(settings=Settings()), 0.0)
        self.on_wake = lambda: None
        self.links = link.Links("c1", wake=lambda: self.on_wake(), launch_of=None, variables_of=None)

    def turn(self):
        self.links.feed(self.core, 0.0)
        return self.links.stage(self.core, self.core.take_effects(), 0.0)

    def join(self, frame):
        connection = self.links.connect(lambda: None)
        self.links.received(connection, frame)
        return connection


def hello(running=(), protocol=PROTOCOL):
    spec = NodeSpec(name="n1", total={"cpus": 1}, instance="one")
    return encode_frame([Hello(protocol, "c1", "folder", spec, "127.0.0.1", list(running), [])])


def test_a_stale_run_is_killed_and_nothing_is_said_before_the_commit():
    manager = Turns()
    connection = manager.join(hello(running=[41]))
    outbox = manager.turn()
    assert connection.outgoing == []
    outbox.send()
    assert connection.outgoing == [Welcome("c1"), Stop(41, 0.0)]


def test_the_end_of_a_replaced_connection_leaves_the_node_up():
    manager = Turns()
    old, new = manager.join(hello()), manager.join(hello())
    manager.turn().send()
    assert (old.closed, new.closed) == (True, False)
    manager.links.disconnected(old)
    manager.turn().send()
    assert manager.core.nodes["n1"].state is NodeState.UP


def test_another_protocol_is_rejected():
    manager = Turns()
    connections = [manager.join(frame) for frame in (hello(protocol=PROTOCOL + 1), b"\xc1")]
    manager.turn().send()
    assert [[type(message) for message in each.outgoing] for each in connections] == [[Rejected], [Rejected]]
    assert not manager.core.nodes


def test_a_peer_that_neither_reads_nor_writes_is_away(monkeypatch):
    monkeypatch.setattr(wire, "HEARTBEAT", 0.01)
    manager = Turns()

    async def freeze():
        manager.on_wake = lambda: manager.turn().send()
        aborted = asyncio.Event()
        wire.Wire(manager.links, SimpleNamespace(send_frame=lambda _: None, abort=aborted.set)).received(hello())
        await asyncio.wait_for(aborted.wait(), PATIENCE)

    asyncio.run(freeze())
    assert manager.core.nodes["n1"].state is NodeState.AWAY
