"""An agent vouches for the users of its node. tests/live/test_lab.py does it with real accounts."""

from contextlib import closing

import pytest

import treadle
from tests.harness import Site
from treadle.agent.credential import with_own_secret
from treadle.client.endpoint import find_endpoint
from treadle.client.transport import Transport
from treadle.model.api import NewToken, Status, TokenRequest, VouchRequest
from treadle.model.reservations import ReservationInfo

SETTINGS = """
admins = ["prof"]

[[queue]]
name = "default"
admins = ["tutor", "*"]
reservable = true
reservations = { admins = ["student"] }

[[queue]]
name = "people"
template = { admins = ["aide"] }
"""


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("vouching")) as site:
        site.start_manager("--config", site.write("treadle.toml", SETTINGS))
        yield site


def vouched(token, user):
    transport = Transport(find_endpoint(token=token))
    transport.call("POST", "/vouch", type(None), VouchRequest(user))
    (connection,) = transport._idle
    connection._headers = "Host: localhost\r\nContent-Type: application/json\r\n"  # As a relayed client has them.
    return closing(transport)


def test_a_vouched_user_is_an_ordinary_one_until_the_agents_token_is_revoked(shared):
    new = shared.cluster.create_token(agent=True, users=["student"])
    shared.start_agents("n0", options=["--join", new.token])
    with vouched(with_own_secret(new.token, shared.folder / "work-n0", "n0"), "student") as transport:
        status = transport.call("GET", "/status", Status)
        assert (status.user, status.admin) == ("student", False)
        with pytest.raises(treadle.Forbidden, match="not enough to make tokens"):
            transport.call("POST", "/tokens", NewToken, TokenRequest())
        with pytest.raises(treadle.Forbidden, match="Only an agent"):
            transport.call("POST", "/vouch", type(None), VouchRequest("other"))
        shared.cluster.revoke_token(new.info.id)
        with pytest.raises(treadle.Forbidden, match="revoked"):
            transport.call("GET", "/status", Status)


def test_a_vouched_user_keeps_their_own_reservations_and_nobody_elses(shared):
    token = shared.cluster.create_token(agent=True, users=["student"]).token
    shared.start_agents("n2", options=["--join", token])
    others = shared.cluster.reserve(cpus=0.1, start="in 1h", duration="1h")
    with vouched(with_own_secret(token, shared.folder / "work-n2", "n2"), "student") as transport:
        own = transport.call("POST", "/reservations", ReservationInfo, {"spec": others.spec})
        assert transport.call("PUT", f"/reservations/{own.id}", ReservationInfo, own.spec).user == "student"
        assert transport.call("DELETE", f"/reservations/{own.id}", ReservationInfo).state == "deleted"
        with pytest.raises(treadle.Forbidden, match="belongs to"):
            transport.call("DELETE", f"/reservations/{others.id}", ReservationInfo)


@pytest.mark.parametrize("user", ["root", "daemon", "prof", "tutor", "aide", None])
def test_no_agent_speaks_for_an_administrator_or_a_service(shared, user):
    user = user or shared.cluster.status().user
    token = shared.cluster.create_token(agent=True).token
    with vouched(token, user) as transport, pytest.raises(treadle.Forbidden, match="cannot vouch"):
        transport.call("GET", "/status", Status)


def test_only_agents_vouch(shared):
    with pytest.raises(treadle.Forbidden, match="Only an agent"):
        vouched(shared.cluster.create_token("prof").token, "student")


def test_the_agents_socket_names_its_caller_and_a_token_goes_first(shared):
    shared.start_agents("n1", options=["--user-socket", shared.folder / "run/agent.sock"])
    url = f"unix://{shared.folder}/run/agent.sock"
    me = shared.cluster.status().user
    assert f"{me} is an administrator" in shared.treadle("ls", env={"TREADLE_URL": url}, status=1).stderr
    with treadle.connect(url, shared.cluster.create_token("prof").token) as cluster:
        assert cluster.status().admin
