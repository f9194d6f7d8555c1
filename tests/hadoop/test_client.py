"""Our RPC clients, against a real manager and real sockets."""

import asyncio
import socket
from contextlib import closing

import pytest

from tests.hadoop.rig import ME, refused
from treadle.hadoop import errors, rpc
from treadle.hadoop import messages as pb
from treadle.hadoop.client import FailoverClient, call_once

METRICS = ("getClusterMetrics", pb.GetClusterMetricsRequest(), pb.GetClusterMetricsResponse)


@pytest.fixture
def dead_address():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound.getsockname()


def test_a_call_from_asyncio_logs_in_by_name_or_by_token(yarn):
    answer = asyncio.run(call_once(yarn.client_address, rpc.CLIENT_PROTOCOL, *METRICS, user=ME))
    assert answer.cluster_metrics.num_node_managers == 2

    token = yarn.master(register=False).token
    register = (
        "registerApplicationMaster",
        pb.RegisterApplicationMasterRequest(),
        pb.RegisterApplicationMasterResponse,
    )
    assert asyncio.run(call_once(yarn.master_address, rpc.MASTER_PROTOCOL, *register, token=token)).queue
    token.password = b"wrong"
    with refused(errors.SASL_FAILED):
        asyncio.run(call_once(yarn.master_address, rpc.MASTER_PROTOCOL, *register, token=token))


def test_a_silent_server_is_a_timeout():
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(TimeoutError):
        asyncio.run(call_once(silent.getsockname(), rpc.CLIENT_PROTOCOL, *METRICS, user=ME, timeout=0.05))


def test_the_active_server_is_found_and_its_refusals_are_final(yarn, dead_address):
    with closing(FailoverClient([dead_address, yarn.client_address], rpc.CLIENT_PROTOCOL, user=ME)) as client:
        assert client.call(*METRICS).cluster_metrics.num_node_managers == 2
        assert client.address == yarn.client_address
        with refused(errors.NO_SUCH_METHOD):
            client.call("noSuchMethod", *METRICS[1:])


def test_with_no_active_server_each_cause_is_named(dead_address):
    client = FailoverClient([dead_address], rpc.CLIENT_PROTOCOL, user=ME, patience=0)
    with pytest.raises(ConnectionError, match=f"127.0.0.1:{dead_address[1]}: Connection refused"):
        client.call(*METRICS)
