"""A real agent's ContainerManagementProtocol, called with tokens that the test signs with the manager's keys."""

import json
import socket
import sqlite3
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest
from msgspec import msgpack

from tests.agent.containers import context
from tests.harness import Site, eventually, kill_9, until_logged
from treadle.client.transport import route
from treadle.hadoop import errors, tokens
from treadle.hadoop import messages as pb
from treadle.hadoop.client import Client
from treadle.hadoop.errors import RpcError
from treadle.hadoop.keys import KeyRing
from treadle.hadoop.records import attempt_id, container_id
from treadle.hadoop.rpc import CLIENT_PROTOCOL, CONTAINER_PROTOCOL
from treadle.model.applications import HadoopAccess

STAMP = 1


def port_of(site, node):
    return json.loads((site.folder / f"work-{node}/identity.json").read_text())["rpc_port"]


class Application:
    """A job that holds one grant on n1."""

    def __init__(self, site):
        self.site = site
        self.job = site.cluster.submit(master={"unmanaged": True})
        self.master = self.job.master()
        self.master.ask(1, cpus=0.1, memory="10M", nodes={"n1": 1}, strict=True)
        (self.grant,) = self.master.poll(wait=30).granted
        self.id = container_id(STAMP, self.job.id, 1, self.grant.id)
        with closing(sqlite3.connect(f"file:{site.home}/store/treadle.db?mode=ro", uri=True)) as store:
            (ring,) = store.execute("SELECT value FROM facts WHERE name = 'hadoop_keys'").fetchone()
        self.ring = msgpack.decode(ring, type=KeyRing)

    def node_token(self, node="n1"):
        identifier = pb.NMTokenIdentifier(app_attempt_id=attempt_id(STAMP, self.job.id, 1), key_id=self.ring.current)
        return tokens.Signer(tokens.NODE, self.ring.for_node(node)).issue(identifier)

    def container_token(self, node="n1", lasts=600, container=None):
        identifier = pb.ContainerTokenIdentifier(
            container_id=container or self.id,
            master_key_id=self.ring.current,
            expiry_time_stamp=int(1000 * (time.time() + lasts)),
        )
        return tokens.Signer(tokens.CONTAINER, self.ring.for_node(node)).issue(identifier)

    def call(self, method, request, response, node="n1", **login):
        login = login or {"token": self.node_token(node)}
        with Client(("127.0.0.1", port_of(self.site, node)), CONTAINER_PROTOCOL, **login) as client:
            return client.call(method, request, response)

    def start(self, command="true", container_token=None, **more):
        """Why it was refused, if it was."""
        start = pb.StartContainerRequest(
            container_launch_context=context(command), container_token=container_token or self.container_token()
        )
        request = pb.StartContainersRequest(start_container_request=[start])
        return refusal(self.call("startContainers", request, pb.StartContainersResponse, **more))

    def stop(self, container):
        request = pb.StopContainersRequest(container_id=[container])
        return refusal(self.call("stopContainers", request, pb.StopContainersResponse))

    def statuses(self, *containers):
        request = pb.GetContainerStatusesRequest(container_id=containers)
        return self.call("getContainerStatuses", request, pb.GetContainerStatusesResponse)

    def state(self):
        return self.job.runs()[0].state


def refusal(response):
    assert len(response.succeeded_requests) + len(response.failed_requests) == 1
    return "".join(failure.exception.message for failure in response.failed_requests)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("calls")) as site:
        site.start_manager()
        site.start_agents("n1", "n2")
        yield site


@pytest.fixture
def application(cluster):
    return Application(cluster)


def test_a_container_starts_once_and_stops(application):
    command = "echo $CONTAINER_ID $NM_PORT > <LOG_DIR>/stdout; sleep 100"
    assert application.start(command) == application.start(command) == ""
    assert "already been started" in application.start("echo another")
    job, name = application.job, f"container_1_{application.job.id:04}_01_{application.grant.id:06}"
    until_logged(job, name)
    (running,) = application.statuses(application.id).status
    assert (running.state, running.capability.memory) == (pb.C_RUNNING, 10)

    assert application.stop(application.id) == ""
    eventually(lambda: application.state() == "ended")
    (stopped,) = application.statuses(application.id).status
    assert (stopped.state, stopped.exit_status, application.stop(application.id)) == (pb.C_COMPLETE, -105, "")
    assert job.logs() == f"{name} {port_of(application.site, 'n1')}\n"


def test_only_this_nodes_token_logs_in(application):
    altered = application.node_token()
    altered.password = bytes(20)
    for login, java_class in [
        ({"user": application.job.info.user}, errors.ACCESS_DENIED),
        ({"token": altered}, errors.SASL_FAILED),
        ({"token": application.node_token("n2")}, errors.SASL_FAILED),
    ]:
        with pytest.raises(RpcError) as refused:
            application.start(**login)
        assert refused.value.java_class == java_class
    with pytest.raises(RpcError):
        application.start(token=application.container_token())
    assert application.state() == "granted"


def test_a_container_token_must_be_this_nodes_and_in_date(application):
    with pytest.raises(RpcError) as refused:
        application.start(container_token=application.container_token("n2"))
    assert refused.value.java_class == errors.INVALID_TOKEN
    assert "has expired" in application.start(container_token=application.container_token(lasts=-1))
    assert application.state() == "granted"


def test_sound_tokens_start_nothing_that_the_manager_has_not_granted(application):
    invented = container_id(STAMP, application.job.id, 1, 10**9)
    assert "no such grant" in application.start(container_token=application.container_token(container=invented))
    assert "no such grant on n2" in application.start(container_token=application.container_token("n2"), node="n2")
    application.master.release(application.grant)
    application.master.poll()
    assert "The grant is over" in application.start()


def test_a_master_reaches_no_other_jobs_container(application, cluster):
    other = Application(cluster)
    assert "another application" in other.start(container_token=application.container_token())
    assert application.start("sleep 100") == ""
    disguised = container_id(STAMP, other.job.id, 1, application.grant.id)
    assert "another application" in other.stop(application.id) and "no such grant" in other.stop(disguised)
    seen = other.statuses(application.id, disguised)
    assert (len(seen.status), len(seen.failed_requests), application.state()) == (0, 2, "running")


def test_a_call_names_a_bounded_number_of_containers(application):
    with pytest.raises(RpcError, match="Split it"):
        application.statuses(*[application.id] * 1001)


def test_a_start_waits_for_the_manager_on_the_same_port_of_a_new_agent(site):
    site.start_manager()
    site.start_agents("n1")
    application, port = Application(site), port_of(site, "n1")
    kill_9(site.agents["n1"].pid)
    site.start_agents("n1")
    agent = psutil.Process(site.agents["n1"].pid)
    assert [tuple(each.laddr) for each in agent.net_connections() if each.status == "LISTEN"] == [("127.0.0.1", port)]
    assert not any("upb" in mapped.path for mapped in agent.memory_maps())

    kill_9(site.manager.pid)
    with ThreadPoolExecutor() as threads:
        started = threads.submit(application.start, f"touch $LOCAL_DIRS/data {site.folder}/ran")
        eventually(lambda: any("upb" in mapped.path for mapped in agent.memory_maps()), "the call's arrival")
        assert not started.done() and not (site.folder / "ran").exists()
        site.start_manager()
        assert started.result() == ""
    eventually(lambda: application.state() == "ended")

    # The job ends while the agent is away, and its folder goes all the same.
    scratch = site.folder / "work-n1/scratch"
    kill_9(agent.pid)
    application.master.finish()
    assert list(scratch.glob("job-*/local/data"))
    site.start_agents("n1")
    eventually(lambda: not list(scratch.glob("[jt]*")), "the removal of the job's folder")


@pytest.mark.skipif(sys.platform != "linux", reason="Only there does a keeper hold the port.")
def test_a_keeper_holds_the_port_for_the_next_agent(site):
    site.start_manager()
    site.start_agents("n1")
    job, port = site.cluster.submit(f"ls -l /proc/$$/fd; {site.gate()}", cpus=0.1), port_of(site, "n1")
    assert "socket:" not in eventually(job.logs)
    kill_9(site.agents["n1"].pid)
    for host in ("127.0.0.1", "0.0.0.0"):
        with socket.socket() as stranger, pytest.raises(OSError, match="in use"):
            stranger.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            stranger.bind((host, port))
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))
    site.start_agents("n1")
    assert (port_of(site, "n1"), Application(site).start()) == (port, "")
    options = ["--socket", "none", "--work-dir", site.folder / "other", "--hadoop-listen", f"127.0.0.1:{port}"]
    assert "in use" in site.treadle("agent", *options, status=1).stderr


def test_a_port_that_is_named_must_be_free(site):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for address, complaint in [(f"127.0.0.1:{taken.getsockname()[1]}", "in use"), ("127.0.0.1:http", "HOST:PORT")]:
            options = ["--socket", "none", "--work-dir", site.folder / "work", "--hadoop-listen", address]
            assert complaint in site.treadle("agent", *options, status=1).stderr


def test_yarn_applications_keep_off_a_node_that_masters_cannot_call(site):
    site.start_manager()
    site.start_agents("closed", options=["--host", "127.0.0.2"])
    access = site.cluster.transport.call("POST", route("hadoop-access", token=True), HadoopAccess)
    with Client((access.host, access.client_port), CLIENT_PROTOCOL, token=pb.Token.FromString(access.token)) as client:
        new = client.call("getNewApplication", pb.GetNewApplicationRequest(), pb.GetNewApplicationResponse)
        submission = pb.ApplicationSubmissionContext(
            application_id=new.application_id,
            am_container_spec=context("true"),
            resource=pb.Resource(memory=100, virtual_cores=1),
            max_app_attempts=1,
        )
        request = pb.SubmitApplicationRequest(application_submission_context=submission)
        client.call("submitApplication", request, pb.SubmitApplicationResponse)
    job = site.cluster.job(new.application_id.id)
    assert "--hadoop-listen" in site.treadle("why", job.id).stdout
    site.start_agents("open", options=["--host", "127.0.0.2", "--hadoop-listen", "127.0.0.2"])
    job.wait()
    assert [run.node for run in job.runs()] == ["open"]
