import socket
from base64 import b64decode
from contextlib import ExitStack, closing, suppress
from urllib.parse import urlsplit

import pytest

import treadle
from tests.hadoop.rig import ME, Caller, refused
from tests.harness import eventually
from tests.manager.rig import ApiError, Rig
from treadle.hadoop import errors, rpc
from treadle.hadoop import messages as pb
from treadle.model.api import PREFIX


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with closing(Rig(tmp_path_factory.mktemp("limits"))) as made:
        yield made.start()


@pytest.fixture
def limited(shared):
    def to(**limits):
        shared.api.call("PUT", "/config", {"limits": limits})
        return shared

    return to


def ports(rig):
    access = rig.api.post("/hadoop-access")
    named = {name: access[f"{name}_port"] for name in ("client", "master", "tracker", "admin", "proxy")}
    return named | {"http": urlsplit(rig.url).port}


def dial(port):
    return socket.create_connection(("127.0.0.1", port), timeout=20)


def until_cut(connection):
    with connection, suppress(ConnectionError):
        while connection.recv(1000):
            pass


def hadoop_client(rig, user):
    token = pb.Token.FromString(b64decode(rig.as_user(user).post("/hadoop-access?token=true")["token"]))
    return Caller(("127.0.0.1", ports(rig)["client"]), rpc.CLIENT_PROTOCOL, token=token)


def test_a_user_with_too_many_jobs_is_refused_until_one_ends(limited):
    rig = limited(jobs=2)
    ann = rig.as_user("ann")
    first, _ = ann.submit("true"), ann.submit("true")
    with pytest.raises(ApiError, match=r"409 refused: User ann has 2 jobs.*\[limits\]"):
        ann.submit("true")
    assert rig.as_user("bob").submit("true")
    ann.post(f"/jobs/{first}/kill")
    assert ann.submit("true")


def test_a_flood_is_refused_at_both_doors_and_our_client_waits_its_turn(limited):
    rig = limited(requests_per_second=2)
    cy = rig.as_user("cy")
    with hadoop_client(rig, "cy") as client:
        with pytest.raises(ApiError, match="429 too_many: Over 2 requests a second come from user cy"):
            for _ in range(1000):
                cy.get("/status")
        with refused(errors.TRY_AGAIN, "Over 2 requests"):
            for _ in range(10):
                client.getClusterMetrics()
    assert rig.as_user("dee").get("/status")
    with treadle.connect(token=cy.token) as cluster:
        jobs = [cluster.submit(["true"], hold=True).id for _ in range(2)]
    assert [job["id"] for job in rig.api.get("/jobs?user=cy")["jobs"]] == jobs[::-1]


def test_one_users_open_streams_leave_room_for_the_others(limited):
    rig = limited(connections=3)
    eve, job = rig.as_user("eve"), rig.api.submit("true")
    with ExitStack() as streams:
        for _ in range(3):
            streams.enter_context(eve.open("POST", "/wait", {"jobs": [job]}))
        with pytest.raises(ApiError, match="429 too_many: There are 3 connections open for user eve"):
            eve.get("/status")
        assert rig.as_user("fay").get("/status")

    def admitted():
        with suppress(ApiError):
            return eve.get("/status")

    eventually(admitted)


def test_strangers_lose_their_oldest_connection_on_every_port(limited):
    for port in ports(limited(connections=2, request_timeout=600)).values():
        oldest = dial(port)
        with dial(port), dial(port):
            until_cut(oldest)


def test_what_is_begun_and_not_finished_is_cut_but_a_quiet_caller_is_not(limited):
    rig = limited(request_timeout=0.5)
    port, head = ports(rig), f"POST {PREFIX}/wait HTTP/1.1\r\nHost: localhost\r\n"
    known = f"{head}Authorization: Bearer {rig.as_user('gil').token}\r\n"
    login = rpc.ClientSide(rpc.TRACKER_PROTOCOL, bytes(16), user=ME).opening()
    halves = [
        *((port[name], b"") for name in ("http", "client", "master", "admin")),
        (port["http"], head.encode()),
        (port["http"], f"{known}Content-Length: 99\r\n\r\n{{".encode()),
        (port["http"], f"{head}\r\nGET".encode()),
        (port["tracker"], login + (1000).to_bytes(4)),
    ]
    job = rig.api.submit("true")
    with hadoop_client(rig, "gil") as client, rig.api.open("POST", "/wait", {"jobs": [job]}) as stream:
        client.getClusterMetrics()
        connections = [dial(number) for number, _ in halves]
        for connection, (_, half) in zip(connections, halves, strict=True):
            connection.sendall(half)
        for connection in connections:
            until_cut(connection)
        client.getClusterMetrics()
        rig.api.post(f"/jobs/{job}/kill")
        assert b'"end"' in stream.read()
