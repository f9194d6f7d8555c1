"""What is particular to the back end `yarn`: its configuration, logins, HA, HDFS and YARN's own preemption."""

import json
import os
import random
import shutil
import socket
import subprocess
import zipfile
from contextlib import suppress

import hdfs_native
import pytest

import treadle
from tests.hadoop.rig import xml
from tests.harness import PATIENCE, alive, eventually
from tests.pools.places import HADOOP_MARKS, SERVER, SLEEP, SMALL, OnHadoop, amend, daemons, facts, until
from tests.spark.rig import peer_cluster
from treadle import Pool
from treadle.client.pool import yarn_site

RM = "yarn.resourcemanager."


@pytest.fixture
def conf(laptop, tmp_path, monkeypatch):
    monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path))
    return lambda keys: (tmp_path / "yarn-site.xml").write_text(xml(**keys))


@pytest.mark.parametrize(
    ("keys", "addresses"),
    [
        ({}, [("localhost", 8032)]),
        ({RM + "hostname": " rm.example\n"}, [("rm.example", 8032)]),
        ({RM + "hostname": "rm.example", RM + "address": "${yarn.resourcemanager.hostname}:1"}, [("rm.example", 1)]),
        ({RM + "address": "[::1]"}, [("::1", 8032)]),
        (
            {RM + "ha.enabled": "true", RM + "ha.rm-ids": "a, b", RM + "hostname.a": "one", RM + "address.b": "two:2"},
            [("one", 8032), ("two", 2)],
        ),
    ],
)
def test_managers_are_found_as_hadoop_finds_them(conf, keys, addresses):
    conf(keys)
    assert yarn_site.Site().managers(yarn_site.CLIENT_PORT) == addresses


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({RM + "ha.enabled": "true"}, "ha.rm-ids"),
        ({RM + "ha.enabled": "true", RM + "ha.rm-ids": "a"}, r"address\.a is missing"),
        ({RM + "address": "localhost:port"}, "HOST:PORT"),
        ({RM + "address": "127.0.0.1:1", "hadoop.security.authentication": "Kerberos"}, "demands Kerberos"),
        ({"hadoop.token.files": "/no/such/file"}, "Cannot read Hadoop's tokens"),
    ],
)
def test_a_configuration_that_cannot_work_is_named(conf, keys, message):
    conf(keys)
    with pytest.raises(treadle.TreadleError, match=message):
        Pool(SLEEP, backend="yarn")


def test_a_token_logs_in_where_kerberos_is_demanded_and_stays_out_of_workers(door, tmp_path, monkeypatch):
    variables = door.site.json("hadoop-env", "--token", "--dir", tmp_path)
    amend(tmp_path / "conf/yarn-site.xml", {"hadoop.security.authentication": "kerberos"})
    for name, value in (variables | {"HADOOP_USER_NAME": "someone-else", "CLOUD_KEY": "private"}).items():
        monkeypatch.setenv(name, value)
    with Pool(SERVER, **SMALL) as pool:
        env = facts(pool, 0)["env"]
        with open(env["HADOOP_TOKEN_FILE_LOCATION"], "rb") as file:
            assert b"RM_DELEGATION_TOKEN" not in file.read() and "CLOUD_KEY" not in env


def lasting_ports():
    """A standby leaves its ports unbound, so they lie below those that the kernel gives to any other server."""
    for port in random.sample(range(10_000, 20_000), 1000):
        with suppress(OSError):
            socket.create_server(("127.0.0.1", port)).close()
            yield port


@pytest.fixture(scope="module")
def pair(tmp_path_factory, light_daemons):
    """Real Hadoop with HDFS, preemption, and two managers of which the second is active."""
    folder = tmp_path_factory.mktemp("pair")
    conf = folder / "a"
    peer_cluster.write_conf(conf, heartbeat_ms=100, hdfs=True)
    keys = peer_cluster.ADDRESSES["resourcemanager"]
    ports = json.loads((conf / "ports.json").read_text())
    ports |= dict(zip(keys, lasting_ports(), strict=False))
    others = ports | dict(zip(keys, peer_cluster.free_ports(len(keys)), strict=True))
    preemption = RM + "monitor.capacity.preemption."
    shared = {f"{key}.{name}": f"127.0.0.1:{own[key]}" for name, own in (("a", ports), ("b", others)) for key in keys}
    shared |= {
        RM + "ha.enabled": "true",
        RM + "ha.rm-ids": "a,b",
        RM + "ha.automatic-failover.enabled": "false",
        RM + "recovery.enabled": "true",
        RM + "fs.state-store.uri": (folder / "state").as_uri(),
        RM + "work-preserving-recovery.scheduling-wait-ms": 0,
        RM + "scheduler.monitor.enable": "true",
        preemption + "monitoring_interval": 200,
        preemption + "max_wait_before_kill": 300_000,
        preemption + "total_preemption_per_round": 1,
        preemption + "natural_termination_factor": 1,
        "yarn.client.failover-sleep-base-ms": 100,
        "yarn.client.failover-sleep-max-ms": 200,
    }
    amend(conf / "yarn-site.xml", shared)
    second = shutil.copytree(conf, folder / "b")
    # A standby listens only for its operator.
    for own, name, numbers in ((conf, "a", ports), (second, "b", others)):
        amend(own / "yarn-site.xml", {RM + "ha.id": name})
        (own / "ports.json").write_text(json.dumps(numbers | {keys[0]: numbers[RM + "admin.address"]}))
    with (
        daemons(second, "resourcemanager") as active,
        daemons(conf, "namenode", "datanode", "resourcemanager"),
    ):
        command(conf, "rmadmin", "-transitionToActive", "b")
        with daemons(conf, "nodemanager"):
            place = OnHadoop(conf)
            place.ports, place.standby_ports, place.active = others, ports, active["resourcemanager"]
            place.until_nodes_report()
            yield place


def command(conf, name, *arguments):
    subprocess.run(peer_cluster.client(name, list(map(str, arguments)), conf), check=True, capture_output=True)


class TestOnRealHadoop:
    pytestmark = HADOOP_MARKS

    @pytest.fixture(autouse=True)
    def _entered(self, laptop, pair, monkeypatch):
        for name, value in pair.env.items():
            monkeypatch.setenv(name, value)

    def test_an_archive_comes_from_hdfs(self, pair, native, tmp_path, monkeypatch):
        monkeypatch.setenv("HADOOP_CONF_DIR", str(pair.conf))
        with zipfile.ZipFile(tmp_path / "kit.zip", "w") as archive:
            archive.writestr("words", "from afar")
        with hdfs_native.Client().create("/kit.zip") as file:
            file.write((tmp_path / "kit.zip").read_bytes())
        for backend, host in [("yarn", ""), ("treadle", f"127.0.0.1:{pair.ports['dfs.namenode.rpc-address']}")]:
            archives = [f"hdfs://{host}/kit.zip#kit"]
            with Pool("cat kit/words >&2; exit 1", backend=backend, archives=archives, **SMALL) as pool:
                assert "from afar" in until(pool, lambda event: event.new == "failed").reason
        with pytest.raises(treadle.Invalid, match="no archive"):
            Pool(SLEEP, archives=["hdfs:///other.zip"])

    def test_a_server_that_takes_no_simple_login_gives_the_same_advice(self, pair, tmp_path, monkeypatch):
        address = f"127.0.0.1:{pair.ports[RM + 'scheduler.address']}"  # It takes only tokens.
        (tmp_path / "yarn-site.xml").write_text(xml(**{RM + "address": address}))
        monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path))
        with pytest.raises(treadle.Forbidden, match="demands Kerberos"):
            Pool(SLEEP)

    def test_a_worker_hears_of_its_preemption_before_the_kill(self, tmp_path):
        worker = "trap 'touch told; exit' TERM; sleep 600 & wait"
        with Pool(worker, 4, queue="q1", memory="4G", cwd=tmp_path) as borrower:
            borrower.wait_ready(PATIENCE)
            with Pool(SLEEP, queue="q2", memory="1G") as owner:
                owner.wait_ready(PATIENCE)
                assert "preempted" in until(borrower, lambda event: event.requeues).reason
                assert os.path.exists(tmp_path / "told")
            borrower.wait_ready(PATIENCE)

    def test_a_pool_follows_a_failover(self, pair):
        with Pool(SERVER, **SMALL) as pool:
            first = facts(pool, 0)["pid"]
            pair.active.kill()
            eventually(lambda: pair.active.poll())
            pool.scale(2)
            command(pair.conf, "rmadmin", "-transitionToActive", "--forceactive", "a")
            pair.ports = pair.standby_ports
            assert facts(pool, 1)["pid"] != first and alive(first)
            pool.set_progress(100, "all 7 parts done")
        assert pair.ending(pool.id) == "succeeded" and "all 7 parts done" in pair.report(pool.id).diagnostics
