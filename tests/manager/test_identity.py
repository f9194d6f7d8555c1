import pwd
import shutil
import ssl
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from tests.manager.rig import Api, ApiError, Gate, Rig
from tests.network import private_network
from treadle.model.api import AGENT_PATH, PREFIX
from treadle.model.tokens import parse_token

SUBMIT = {"spec": {}, "launch": {"command": ["/bin/true"]}}


def status_of(api, method, path, body=None):
    try:
        api.open(method, path, body).close()
    except ApiError as error:
        return error.status
    return 200


def agent_socket(rig, token=None):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return connect(rig.url.replace("http", "ws") + AGENT_PATH, additional_headers=headers, proxy=None)


def test_strangers_and_other_users_change_nothing(cluster, tmp_path):
    ann, bob, stranger = cluster.as_user("ann"), cluster.as_user("bob"), Api(cluster.home, cluster.url)
    job = ann.submit(Gate(tmp_path / "gate").command)
    before = [ann.get(path) for path in ("/jobs", "/nodes", "/config")]

    assert status_of(stranger, "POST", "/jobs", SUBMIT) == 401
    assert status_of(stranger, "POST", f"/jobs/{job}/kill") == 401
    assert status_of(stranger, "PUT", "/config", {}) == 401
    with pytest.raises(InvalidStatus, match="403"):
        agent_socket(cluster)
    assert status_of(bob, "POST", f"/jobs/{job}/kill") == 403

    assert [ann.get(path) for path in ("/jobs", "/nodes", "/config")] == before
    listening = [each for each in psutil.Process(cluster.manager.pid).net_connections() if each.status == "LISTEN"]
    assert {each.laddr.ip for each in listening} == {"127.0.0.1"}


def test_only_the_owner_and_administrators_see_or_feed_a_job(cluster):
    job = cluster.as_user("ann").submit("cat", stdin=True, queue="team", env={"SECRET": "s3", "TREADLE_TOKEN": "t"})
    private = [("GET", "launch", None), ("GET", "logs", None), ("POST", "stdin", {})]
    for user, expected in {"bob": 403, "ann": 200, "lead": 200, "ops": 200}.items():
        api = cluster.as_user(user)
        assert [status_of(api, method, f"/jobs/{job}/{part}", body) for method, part, body in private] == [expected] * 3
        assert "s3" not in str(api.get(f"/jobs/{job}"))
    assert cluster.api.get(f"/jobs/{job}/launch")["env"].keys() == {"PATH", "SECRET"}


ADMINISTRATION = [
    ("PUT", "/config", {}),
    ("PATCH", "/nodes/n1", {"drained": True}),
    ("DELETE", "/nodes/n1", None),
    ("POST", "/tokens", {"kind": "agent"}),
    ("POST", "/tokens", {"user": "bob"}),
    ("POST", "/shutdown", None),
]


def test_a_user_is_no_administrator_and_no_agent(cluster):
    lead = cluster.as_user("lead")
    assert {status_of(lead, *request) for request in ADMINISTRATION} == {403}
    assert {token["user"] for token in lead.get("/tokens")} == {"lead"}
    with pytest.raises(InvalidStatus, match="403"):
        agent_socket(cluster, lead.token)


def test_an_administrator_cannot_become_the_managers_user(cluster):
    ops = cluster.as_user("ops")
    assert status_of(ops, "POST", "/tokens", {"user": "root"}) == 403
    assert status_of(ops, "PUT", "/config", ops.get("/config") | {"topology": {"script": "/bin/true"}}) == 403


def test_an_administrators_task_is_no_administrator_and_its_token_ends_with_it(cluster, tmp_path):
    gate, ops = Gate(tmp_path / "gate"), cluster.as_user("ops")
    job, anns = ops.submit("echo $TREADLE_RUN_TOKEN; " + gate.command), cluster.as_user("ann").submit("sleep 100")
    token = ops.first_line(job)
    forbidden = [*ADMINISTRATION, ("POST", "/tokens", {}), ("POST", f"/jobs/{anns}/kill"), ("POST", "/master/poll")]
    for task in (cluster.with_token(token), Api(cluster.home, token=token)):
        assert task.post("/jobs", SUBMIT)["user"] == "ops"
        assert {status_of(task, *request) for request in forbidden} == {403}
    kind, run, signature = parse_token(token).secret.split(".")
    assert status_of(cluster.with_token(f"{kind}.{int(run) + 1}.{signature}"), "GET", "/status") == 401
    gate.open()
    ops.wait(job)
    assert status_of(task, "GET", "/status") == 401


def test_tokens_are_stored_hashed_and_end_when_revoked_or_expired(cluster):
    made = cluster.api.post("/tokens", {"kind": "agent"})
    stored = b"".join(path.read_bytes() for path in cluster.home.store.parent.iterdir())
    assert made["info"]["id"].encode() in stored and parse_token(made["token"]).secret.encode() not in stored
    with agent_socket(cluster, made["token"]) as agent:
        cluster.api.call("DELETE", f"/tokens/{made['info']['id']}")
        with pytest.raises(ConnectionClosed):
            agent.recv(timeout=10)
    with pytest.raises(InvalidStatus, match="403"):
        agent_socket(cluster, made["token"])
    with pytest.raises(ApiError, match=r"401 .*expired"):
        cluster.with_token(cluster.api.post("/tokens", {"expires_in": 0})["token"]).get("/status")
    brief = cluster.api.post("/tokens", {"expires_in": 60})
    assert cluster.with_token(brief["token"]).post("/tokens")["info"]["expires"] == brief["info"]["expires"]


@pytest.mark.parametrize("header", [{"Host": "pages.example"}, {"Origin": "http://pages.example"}, {"Origin": "null"}])
def test_a_web_page_is_refused_even_with_a_token(cluster, header):
    token = cluster.api.post("/tokens")["token"]
    assert status_of(Api(cluster.home, cluster.url, token, {"Origin": cluster.url}), "GET", "/status") == 200
    assert status_of(Api(cluster.home, cluster.url, token, header), "GET", "/status") == 403


@pytest.mark.slow
def test_the_kernel_names_another_user_who_reaches_the_socket_but_not_the_store():
    folder = Path(tempfile.mkdtemp())
    folder.chmod(0o711)
    nobody = pwd.getpwnam("nobody")

    def as_nobody(*command):
        return subprocess.run(command, user=nobody.pw_uid, group=nobody.pw_gid, extra_groups=[], capture_output=True)

    try:
        with closing(Rig(folder)) as rig:
            curl = ["curl", "-si", "--unix-socket", rig.start().home.socket]
            assert b'"user":"nobody","admin":false' in as_nobody(*curl, f"http://localhost{PREFIX}/status").stdout
            upgrade = ["Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Version: 13"]
            headers = [f"-H{line}" for line in [*upgrade, f"Sec-WebSocket-Key: {'A' * 22}=="]]
            assert as_nobody(*curl, *headers, f"http://localhost{AGENT_PATH}").stdout.startswith(b"HTTP/1.1 403")
            assert b"Permission denied" in as_nobody("cat", rig.home.store).stderr
    finally:
        shutil.rmtree(folder)


@pytest.fixture
def own_network():
    with private_network("192.0.2.1"):
        yield "192.0.2.1"


@pytest.mark.slow
def test_any_other_address_gets_tls_that_the_token_pins(own_network, rig):
    rig.start(listen=own_network)
    assert rig.url.startswith(f"https://{own_network}:")
    ann = rig.as_user("ann")
    rig.start_agent(token=rig.api.post("/tokens", {"kind": "agent"})["token"]).until_up()
    assert ann.first_line(ann.submit("echo $TREADLE_RUN_URL")) == rig.url
    with pytest.raises(ssl.SSLCertVerificationError, match="not the one that the token names"):
        rig.with_token(parse_token(ann.token)._replace(fingerprint="0" * 64).text()).get("/status")
    rig.crash()
    rig.start(listen=own_network)
    assert ann.get("/status")["user"] == "ann"


@pytest.mark.slow
def test_a_manager_with_tls_keeps_its_unused_buffers_out_of_huge_pages(own_network, site):
    site.start_manager("--listen", own_network)
    assert "THP_enabled:\t0\n" in Path(f"/proc/{site.manager.pid}/status").read_text()
