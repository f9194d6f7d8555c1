import json
import sqlite3
import subprocess
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection, IncompleteRead
from urllib.parse import urlsplit

import pytest
from websockets.sync.client import connect

from tests.harness import TREADLE, eventually
from tests.manager.rig import PLAIN_ENV, ApiError, Rig
from treadle.agent.credential import with_own_secret
from treadle.model.api import AGENT_PATH, PREFIX
from treadle.model.link import PROTOCOL, Hello, Listening, Rejected, Welcome, decode_from_manager, encode_frame
from treadle.model.nodes import NodeSpec

DAY = 86400
HELD = {"spec": {}, "launch": {"command": ["/bin/true"]}, "hold": True}
CONFIG = """
admins = ["ops"]

[[queue]]
name = "default"

[[queue]]
name = "closed"
submitters = ["ann"]
"""


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with closing(Rig(tmp_path_factory.mktemp("tokens"))) as made:
        yield made.start(CONFIG)


def for_agents(rig, **fields):
    return rig.api.post("/tokens", {"kind": "agent"} | fields)


def token_of(rig, node):
    return next((each for each in rig.api.get("/tokens") if each["node"] == node), None)


@contextmanager
def joining(rig, token, node, before=()):
    """Gives the link, and the manager's first word on it."""
    headers = {"Authorization": f"Bearer {token}"}
    with connect(rig.url.replace("http", "ws") + AGENT_PATH, additional_headers=headers, proxy=None) as link:
        spec = NodeSpec(name=node, total={"cpus": 1, "memory": 1 << 30}, only_user="nobody-here")
        link.send(
            encode_frame(
                [
                    *before,
                    Hello(protocol=PROTOCOL, cluster="", folder="f", spec=spec, manager_host="", running=[], exited=[]),
                ]
            )
        )
        yield link, decode_from_manager(link.recv(timeout=30))[0]


def answer_to(rig, token, node, before=()):
    with joining(rig, token, node, before) as (_, answer):
        pass
    eventually(lambda: all(each["state"] != "up" for each in rig.api.get("/nodes") if each["name"] == node))
    return answer.reason if isinstance(answer, Rejected) else type(answer)


def as_vouched(rig, token, user):
    with closing(HTTPConnection(urlsplit(rig.url).netloc)) as connection:
        connection.request("POST", f"{PREFIX}/vouch", json.dumps({"user": user}), {"Authorization": f"Bearer {token}"})
        connection.getresponse().read()
        connection.request("GET", f"{PREFIX}/status")
        answer = json.load(connection.getresponse())
        return answer.get("user") or answer["message"]


def test_every_token_expires(shared):
    user, agents = shared.api.post("/tokens")["info"], for_agents(shared)["info"]
    assert [round((each["expires"] - each["created"]) / DAY) for each in (user, agents)] == [90, 1]


def test_a_nodes_token_speaks_for_no_other_node(shared, tmp_path):
    join = for_agents(shared)["token"]
    first, second = (with_own_secret(join, tmp_path, name) for name in ("a1", "a2"))
    assert answer_to(shared, first, "a1") is answer_to(shared, second, "a2") is Welcome
    assert "that of the node a1" in answer_to(shared, first, "a2")
    assert "first say which node" in answer_to(shared, first, "a2", before=[Listening(1, 1)])
    assert "no secret of its own" in answer_to(shared, join, "a2")

    (elsewhere := tmp_path / "elsewhere").mkdir()
    assert "has joined as a2 since" in answer_to(shared, with_own_secret(join, elsewhere, "a2"), "a2")
    assert answer_to(shared, with_own_secret(for_agents(shared)["token"], elsewhere, "a2"), "a2") is Welcome
    assert "has joined as a2 since" in answer_to(shared, second, "a2")


def test_revoking_a_node_cuts_it_off_for_good_and_spares_the_others(shared, tmp_path):
    join = for_agents(shared)
    bad, good = (with_own_secret(join["token"], tmp_path, name) for name in ("b1", "b2"))
    assert answer_to(shared, good, "b2") is Welcome
    with joining(shared, bad, "b1") as (link, _):
        shared.api.call("DELETE", f"/tokens/{token_of(shared, 'b1')['id']}")
        list(link)
    with pytest.raises(Exception, match="403"):
        answer_to(shared, bad, "b1")
    with joining(shared, good, "b2") as (link, answer):  # Though the token that it joined with has now expired.
        assert isinstance(answer, Welcome)
        shared.api.call("DELETE", f"/tokens/{join['info']['id']}")
        list(link)
    assert token_of(shared, "b2") is None


def test_only_a_token_that_the_caller_can_see_is_revoked(shared):
    anns, agents = shared.api.post("/tokens", {"user": "ann"}), for_agents(shared)["info"]["id"]
    own, expired = anns["info"]["id"], shared.api.post("/tokens", {"user": "ann", "expires_in": 0})["info"]["id"]
    bobs, ann = shared.api.post("/tokens", {"user": "bob"})["info"]["id"], shared.with_token(anns["token"])
    for other in (bobs, agents, expired, "%00"):
        with pytest.raises(ApiError, match=r"404 .*ann has no token with that id"):
            ann.call("DELETE", f"/tokens/{other}")
    with pytest.raises(ApiError, match=f"Did you mean .?{own}"):
        ann.call("DELETE", f"/tokens/{own[:-1]}")
    assert ann.call("DELETE", f"/tokens/{own}")["id"] == own
    assert {each["id"] for each in shared.api.get("/tokens")} & {own, bobs, agents} == {bobs, agents}


def test_a_node_that_keeps_coming_keeps_its_token(shared, tmp_path):
    token = with_own_secret(for_agents(shared)["token"], tmp_path, "c1")
    answer_to(shared, token, "c1")
    old = token_of(shared, "c1") | {"expires": time.time() + 600}
    with closing(sqlite3.connect(shared.home.store)) as database, database:
        database.execute("UPDATE tokens SET record = ? WHERE id = ?", (json.dumps(old), old["id"]))
    assert token_of(shared, "c1") == old
    answer_to(shared, token, "c1")
    assert token_of(shared, "c1")["expires"] > time.time() + 89 * DAY


def test_a_node_vouches_only_once_it_has_joined_and_only_for_its_users(shared, tmp_path):
    listed = with_own_secret(for_agents(shared, users=["ann", "ops"])["token"], tmp_path, "d1")
    unlisted = with_own_secret(for_agents(shared)["token"], tmp_path, "d2")
    assert "yet to join" in as_vouched(shared, listed, "ann")
    assert answer_to(shared, listed, "d1") is answer_to(shared, unlisted, "d2") is Welcome
    assert as_vouched(shared, listed, "ann") == "ann"
    assert "is not listed" in as_vouched(shared, listed, "bob")
    assert "is an administrator" in as_vouched(shared, listed, "ops")
    assert "no account on the manager's machine" in as_vouched(shared, unlisted, "a-service-elsewhere")


@pytest.mark.parametrize("ending", ["revoked", "expired"])
def test_an_open_stream_ends_with_its_token(shared, ending):
    job = shared.api.post("/jobs", HELD)["id"]
    made = shared.api.post("/tokens", {"expires_in": 1.5 if ending == "expired" else 600})
    holder = shared.with_token(made["token"])
    with holder.open("GET", f"/jobs/{job}/logs?follow=true") as stream:
        if ending == "revoked":
            assert holder.call("DELETE", f"/tokens/{made['info']['id']}")
        with pytest.raises((IncompleteRead, ConnectionError)):
            stream.read()


def test_an_administrators_task_submits_only_where_any_user_may(shared):
    ops = shared.as_user("ops")
    shared.start_agent(token=for_agents(shared)["token"])
    task = shared.with_token(ops.first_line(ops.submit("echo $TREADLE_RUN_TOKEN; sleep 600", queue="closed")))
    own = task.post("/jobs", HELD)["id"]
    with pytest.raises(ApiError, match="403"):
        task.submit("true", queue="closed")
    with pytest.raises(ApiError, match="403"):
        task.post(f"/jobs/{own}/update", {"spec": {"queue": "closed"}})
    assert ops.post(f"/jobs/{own}/update", {"spec": {"queue": "closed"}})["queue"] == "root.closed"


def test_commands_warn_near_the_end_of_a_token(shared):
    def said(token):
        command, env = [*TREADLE, "queues"], PLAIN_ENV | {"TREADLE_TOKEN": token}
        return subprocess.run(command, env=env, capture_output=True, text=True, check=True).stderr

    made = shared.api.post("/tokens", {"expires_in": DAY})
    assert said(made["token"]) == ""
    old = made["info"] | {"created": time.time() - 89 * DAY}
    with closing(sqlite3.connect(shared.home.store)) as database, database:
        database.execute("UPDATE tokens SET record = ? WHERE id = ?", (json.dumps(old), old["id"]))
    assert "Your token expires at" in said(made["token"])
