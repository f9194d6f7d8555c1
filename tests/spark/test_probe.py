"""Probe.java, on Hadoop's own client libraries, sees the same from Treadle as from Hadoop."""

import subprocess

import pytest

from tests.spark.rig import HERE, JVM_PATIENCE, LIGHT_JVM, peer_jars, real_hadoop, start_two_agents, treadle_env

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

SEEN = """\
only node 1: node 1 request 41
only node 0: node 0 request 40
not node 0: node 1 node 1
not node 1: node 0 node 0
granted: 512M/1 true
status before the start: YarnException
started: RUNNING -1000 512M/1
updated: INCREASE_RESOURCE 1024M/2 1
on the node: 1024M/2
an old version: INCORRECT_CONTAINER_VERSION_ERROR 1
updated: DECREASE_RESOURCE 512M/1 2
stopped: -105 -105
exited: COMPLETE 9
a forged token: InvalidToken
released: -100
final: SUCCEEDED all seen
"""


def probe(folder, env):
    (folder / "code").write_text("7")
    flags = ["-Xmx256m", *LIGHT_JVM.split()]
    command = peer_jars.java(str(HERE / "Probe.java"), folder / "code", conf=env["HADOOP_CONF_DIR"], flags=flags)
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=JVM_PATIENCE)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_on_hadoop(tmp_path):
    with real_hadoop(tmp_path, cpus=3, heartbeat_ms=100) as env:
        assert probe(tmp_path, env) == SEEN


def test_on_treadle(site):
    site.start_manager()
    start_two_agents(site, cpus=3)
    assert probe(site.folder, treadle_env(site)) == SEEN
