"""Calls that arrive within one turn."""

import socket

from tests.hadoop.rig import NodeManager, ask, size
from treadle.hadoop import errors, rpc
from treadle.hadoop import messages as pb


def at_once(master, *requests):
    """Sends all before it reads any reply."""
    side, replies = rpc.ClientSide(rpc.MASTER_PROTOCOL, bytes(16), token=master.token), {}
    with socket.create_connection(master.yarn.master_address) as connection:
        connection.sendall(side.opening())
        while len(replies) < len(requests):
            event = side.next_event()
            if event is None:
                side.receive(data := connection.recv(1 << 16))
                assert data
            elif isinstance(event, rpc.Reply):
                replies[event.call_id] = event.error or pb.AllocateResponse.FromString(event.response)
            else:
                calls = [side.call("allocate", request)[1] for request in requests] if side.ready else []
                connection.sendall(b"".join([event.data, *calls]))
    return [replies[number] for number in sorted(replies)]


def test_a_repeated_call_grants_nothing_twice_and_a_refused_one_spoils_no_other(bare):
    NodeManager(bare, 1).join(resource=size(4096, 8))
    idle, bad = pb.AllocateRequest(response_id=0), pb.AllocateRequest(response_id=7)
    wanting, after = pb.AllocateRequest(response_id=1, ask=[ask(2)]), pb.AllocateRequest(response_id=2)
    _, first, again, refusal, last = at_once(bare.master(), idle, wanting, wanting, bad, after)
    assert first == again and len(first.allocated_containers) == 2
    assert refusal.java_class == errors.INVALID_MASTER_REQUEST
    assert last.response_id == 3 and not last.allocated_containers
