"""A real agent's shuffle, fetched as a reducer would, from a job whose container has come and gone."""

import base64
import hmac
import json
import os
import random
import socket
import struct
import zlib
from contextlib import ExitStack, closing
from http.client import HTTPConnection, HTTPResponse

import psutil
import pytest

from tests.agent.containers import context
from tests.agent.test_container_calls import Application, port_of, refusal
from tests.harness import PATIENCE, Site, eventually, kill_9
from treadle.agent.yarn.web import MOST_CONNECTIONS, MOST_HEAD_BYTES
from treadle.hadoop import messages as pb

KEY = b"8 secret"


class Maps(Application):
    def __init__(self, site, key=KEY):
        super().__init__(site)
        self.started = self.start_with("mapreduce_shuffle", b"\x02id" + bytes([len(key)]) + key + b"\x04kind\x00")
        eventually(lambda: self.state() == "ended")
        self.port = port_of(site, "n1")
        self.output = site.folder / f"work-n1/scratch/job-{self.job.id}/local/output"

    def start_with(self, service, data):
        launch = context("true")
        launch.service_data.add(key=service, value=data)
        start = pb.StartContainerRequest(container_launch_context=launch, container_token=self.container_token())
        request = pb.StartContainersRequest(start_container_request=[start])
        return self.call("startContainers", request, pb.StartContainersResponse)

    def write(self, name, *parts):
        """Each part claims to unpack to 300 bytes."""
        (self.output / name).mkdir(parents=True)
        (self.output / name / "file.out").write_bytes(b"".join(parts))
        offsets = [sum(map(len, parts[:place])) for place in range(len(parts))]
        index = b"".join(struct.pack(">qqq", at, 300, len(part)) for at, part in zip(offsets, parts, strict=True))
        (self.output / name / "file.out.index").write_bytes(index + struct.pack(">q", zlib.crc32(index)))
        return self.output / name

    def connect(self):
        return closing(HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE))

    def ask(self, connection, maps, reducer=0, key=KEY, digest="sha1", **headers):
        target = f"/mapOutput?job=job_1_{self.job.id:04}&reduce={reducer}&map={maps}"
        signature = base64.b64encode(hmac.digest(key, f"{self.port}{target}".encode(), digest))
        headers = {"UrlHash": signature, "name": "mapreduce", "version": "1.0.0", **headers}
        connection.request("GET", target, headers=headers)
        reply = connection.getresponse()
        if reply.status == 200:
            assert base64.b64decode(reply.headers["ReplyHash"]) == hmac.digest(key, signature, digest)
        return reply

    def fetch(self, *arguments, **more):
        with self.connect() as connection:
            reply = self.ask(connection, *arguments, **more)
            return reply.status, reply.read()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("shuffle")) as site:
        site.start_manager()
        site.start_agents("n1")
        yield site
        assert "Traceback" not in (site.folder / "n1.log").read_text()


@pytest.fixture
def maps(cluster):
    return Maps(cluster)


def test_a_reducer_gets_its_part_of_each_map_on_one_connection(maps):
    large = random.Random(1).randbytes(10_000_000)
    maps.write("m0", b"zero", b"one")
    maps.write("m1", b"", large)
    assert [(each.key, each.value) for each in maps.started.services_meta_data] == [
        ("mapreduce_shuffle", struct.pack(">i", maps.port))
    ]
    with maps.connect() as connection:
        assert maps.ask(connection, "m0,m1").read() == b"\2m0\4\x8e\1\x2c\0zero" + b"\2m1\0\x8e\1\x2c\0"
        kept = connection.sock
        second = maps.ask(connection, "m1,m0", reducer=1, digest="sha256").read()
        assert second == b"\2m1\x8d\x98\x96\x80\x8e\1\x2c\1" + large + b"\2m0\3\x8e\1\x2c\1one"
        assert kept is not None and connection.sock is kept


def test_only_the_jobs_own_key_opens_its_output(maps, cluster):
    maps.write("m0", b"private")
    other = Maps(cluster, key=b"another")
    assert maps.fetch("m0")[0] == 200
    assert maps.fetch("m0", key=b"another")[0] == maps.fetch("m0", UrlHash="")[0] == 401
    assert other.fetch(f"../../../job-{maps.job.id}/local/output/m0", key=b"another")[0] == 400
    (maps.output.parents[1] / "shuffle-key").write_bytes(b"")
    assert maps.fetch("m0", key=b"")[0] == 401


def test_output_goes_with_its_job(maps):
    maps.write("m0", b"data")
    maps.master.finish()
    eventually(lambda: maps.fetch("m0")[0] == 401)
    assert not maps.output.exists()


def test_only_plain_files_that_the_user_could_read_are_served(maps):
    sound = maps.write("sound", b"secret")
    (maps.output / "linked_folder").symlink_to(sound)
    for name in ("linked_file", "pipe", "closed", "short"):
        maps.write(name, b"secret")
    for name, make in [("linked_file", lambda path: path.symlink_to(sound / "file.out")), ("pipe", os.mkfifo)]:
        (maps.output / name / "file.out").unlink()
        make(maps.output / name / "file.out")
    (maps.output / "closed/file.out").chmod(0o200)
    os.truncate(maps.output / "short/file.out", 3)
    for name in ("linked_folder", "linked_file", "pipe", "closed", "short", "missing"):
        status, body = maps.fetch(f"sound,{name}")
        assert (name, status, b"secret" in body) == (name, 500, False)
    assert maps.fetch("sound", reducer=1) == (
        500,
        b"The map output cannot be read: The index of sound has no reducer 1.\n",
    )


@pytest.mark.slow
def test_another_accounts_file_in_the_folder_is_not_served(maps):
    os.chown(maps.write("m0", b"secret") / "file.out", 12345, -1)
    assert maps.fetch("m0")[0] == 500


@pytest.mark.parametrize(
    "sent",
    [
        b"POST / HTTP/1.1\r\n\r\n",
        b"\x16\x03\x01",
        b"GET /".ljust(MOST_HEAD_BYTES, b"a"),
        b"GET /mapOutput? HTTP/1.1\r\n\r\n",
    ],
    ids=["method", "tls", "long", "no version"],
)
def test_a_bad_request_is_refused(cluster, sent):
    with socket.create_connection(("127.0.0.1", port_of(cluster, "n1")), PATIENCE) as connection:
        connection.sendall(sent)
        with HTTPResponse(connection) as reply:
            reply.begin()
            assert (reply.status, reply.will_close) == (400, True)


def test_readers_that_stall_cost_little_and_hold_up_nobody(maps):
    os.truncate(maps.write("huge", b"") / "file.out", 1 << 32)
    (maps.output / "huge/file.out.index").write_bytes(struct.pack(">qqqq", 0, 1 << 32, 1 << 32, 0))
    maps.write("small", b"data")
    agent = psutil.Process(maps.site.agents["n1"].pid)
    before, files = agent.memory_info().rss, agent.num_fds()
    with ExitStack() as stalled:
        replies = [maps.ask(stalled.enter_context(maps.connect()), "huge") for _ in range(20)]
        assert {reply.length for reply in replies} == {(1 << 32) + 18}
        assert maps.fetch("small")[1].endswith(b"data")
        assert agent.memory_info().rss - before < 30 << 20
        for _ in range(MOST_CONNECTIONS):
            stalled.enter_context(socket.create_connection(("127.0.0.1", maps.port))).sendall(b"G")
        eventually(lambda: maps.fetch("small")[0] == 429)
    eventually(lambda: maps.fetch("small")[0] == 200)
    eventually(lambda: agent.num_fds() <= files, "the closing of every file and socket")


def test_a_new_agent_serves_the_old_ones_output_also_with_no_manager(site):
    site.start_manager()
    site.start_agents("n1")
    maps, old = Maps(site), site.agents["n1"]
    maps.write("m0", b"data")
    kill_9(site.manager.pid)
    kill_9(old.pid)
    site.spawn(*old.args[len(site.program) :])
    eventually(
        lambda: any(each.status == "LISTEN" and each.laddr.port == maps.port for each in psutil.net_connections())
    )
    assert maps.fetch("m0")[1].endswith(b"data")


def test_a_service_that_the_node_lacks_fails_the_start(maps):
    assert "spark.shuffle.service.enabled=false" in refusal(maps.start_with("spark_shuffle", b""))
    assert "damaged" in refusal(maps.start_with("mapreduce_shuffle", b"\x7f"))


def test_links_to_a_containers_logs_lead_to_the_command(maps):
    with maps.connect() as connection:
        listing = "/ws/v1/node/containers/container_e02_17_0042_01_000007/logs"
        connection.request("HEAD", listing)
        assert connection.getresponse().read() == b""
        connection.request("GET", listing)
        assert json.load(connection.getresponse())["containerLogsInfo"]["containerLogInfo"]["fileName"]
        connection.request("GET", "/node/containerlogs/container_17_0042_01_000007/ann/stdout?start=-4096")
        assert connection.getresponse().read().endswith(b"run: treadle logs application_17_0042\n")
