"""Hadoop's NodeManager, with the settings of ResourceManager HA, under a manager and its standby."""

import subprocess

import pytest

from tests.hadoop.rig import ME, Caller
from tests.managers import Managers
from tests.network import private_network
from tests.postgres import Server
from tests.spark.rig import LIGHT_JVM, patiently, peer_cluster
from treadle.hadoop import rpc

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

FIRST, SECOND = "10.9.0.1", "10.9.0.2"
PORTS = {"address": 8032, "scheduler.address": 8030, "resource-tracker.address": 8031, "admin.address": 8033}


def write_folder(conf):
    peer_cluster.write_conf(conf, heartbeat_ms=200)
    (conf / "include").write_text(f"localhost\n127.0.0.1\n{FIRST}\n{SECOND}\n")
    keys = {"ha.enabled": "true", "ha.rm-ids": "rm1,rm2", "ha.id": "rm1", "cluster-id": "lab"}
    for name, host in (("rm1", FIRST), ("rm2", SECOND)):
        keys |= {f"{key}.{name}": f"{host}:{port}" for key, port in PORTS.items()}
    peer_cluster.amend(conf / "yarn-site.xml", {f"yarn.resourcemanager.{key}": value for key, value in keys.items()})


def test_it_follows_a_failover_with_its_container_and_takes_new_work(tmp_path, monkeypatch):
    monkeypatch.setenv("YARN_PEER_JVM", LIGHT_JVM)
    write_folder(conf := tmp_path / "conf")
    with (
        private_network(FIRST, SECOND),
        Server() as database,
        Managers(tmp_path, database.new_database(), (FIRST, SECOND), ["--config", conf]) as managers,
    ):
        first, second = managers.sites
        managers.start(first)
        managers.start(second)
        with peer_cluster.running(conf, "nodemanager") as up:
            gate, marks = first.gate(), tmp_path / "marks"
            with Caller((FIRST, PORTS["address"]), rpc.CLIENT_PROTOCOL, user=ME) as client:
                lasting = client.submit(f"echo lasting >> {marks}; {gate}; exit 7", max_app_attempts=1)
            patiently(marks.exists)

            first.manager.kill()
            first.manager.wait()
            subprocess.run(["ip", "address", "del", f"{FIRST}/32", "dev", "lo"], check=True)
            patiently(lambda: "Serving on" in managers.log(second))
            patiently(lambda: [node.state for node in second.cluster.nodes()] == ["up"])

            with Caller((SECOND, PORTS["address"]), rpc.CLIENT_PROTOCOL, user=ME) as client:
                later = client.submit(f"echo later >> {marks}; exit 8", max_app_attempts=1)
            gate.open()
            jobs = [second.cluster.job(application.id) for application in (lasting, later)]
            second.cluster.wait(jobs)
            assert [[run.exit_code for run in job.runs()] for job in jobs] == [[7], [8]]
            assert marks.read_text() == "lasting\nlater\n"
            up["nodemanager"].kill()
