"""Connections that are read in rounds, as they are from 20 nodes on."""

import socket
from contextlib import closing

import pytest

from tests.hadoop.folder import manager_on_folder
from tests.hadoop.rig import ME, NodeManager, Yarn, ask
from tests.harness import eventually
from treadle.hadoop import errors, rpc
from treadle.hadoop import messages as pb
from treadle.hadoop.errors import RpcError


@pytest.fixture(scope="module")
def nodes(tmp_path_factory):
    with manager_on_folder(tmp_path_factory.mktemp("rounds")) as site, closing(Yarn.of(site)) as yarn:
        made = [NodeManager(yarn, port) for port in range(1, 41)]
        for node in made:
            node.register()
        eventually(lambda: [node.beat() for node in made] and len(site.cluster.nodes()) == len(made))
        yield made


class Wire:
    def __init__(self, node):
        self.node, self.side = node, rpc.ClientSide(rpc.TRACKER_PROTOCOL, bytes(16), user=ME)
        self.socket = socket.create_connection(node.yarn.tracker_address, timeout=60)
        self.socket.sendall(self.side.opening() + self.beat(0))
        self.reply()

    def beat(self, number, report=""):
        health = {"is_node_healthy": True, "health_report": report}
        status = {"node_id": self.node.id, "response_id": number, "node_health_status": health}
        return self.side.call("nodeHeartbeat", pb.NodeHeartbeatRequest(node_status=status))[1]

    def reply(self):
        while (event := self.side.next_event()) is None:
            self.side.receive(data := self.socket.recv(1 << 16))
            assert data
        return pb.NodeHeartbeatResponse.FromString(event.response).response_id


def test_calls_that_come_together_or_in_pieces_are_all_answered_in_order(nodes):
    wires = [Wire(node) for node in nodes[:10]]
    for wire in wires:
        wire.socket.sendall(wire.beat(1) + wire.beat(2, "x" * 300_000) + wire.beat(3))
    for wire in wires:
        with wire.socket:
            assert [wire.reply() for _ in range(3)] == [2, 3, 4]
            wire.socket.sendall(wire.beat(4))
            assert wire.reply() == 5


def test_a_call_before_a_malformed_frame_is_answered_first(nodes):
    with (wire := Wire(nodes[0])).socket:
        wire.socket.sendall(wire.beat(1) + b"\xff\xff\xff\xff")
        assert wire.reply() == 2
        with pytest.raises(RpcError, check=lambda error: error.java_class == errors.RPC_FAILED):
            wire.reply()


def test_a_caller_that_hangs_up_is_let_go_and_its_descriptor_serves_the_next(nodes):
    for _ in range(5):
        with (wire := Wire(nodes[0])).socket:
            wire.socket.shutdown(socket.SHUT_WR)
            assert wire.socket.recv(1) == b""
    master = nodes[0].yarn.master()
    nodes[0].until(lambda _: nodes[0].state() == "up")
    assert master.allocate(ask(1)).allocated_containers or master.until(lambda reply: reply.allocated_containers)
