"""The steps of docs/migrating-from-yarn.md, with Hadoop's own daemons and clients on one unchanged folder."""

import re
import subprocess
from collections import Counter
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.harness import kill_9
from tests.mapreduce.rig import SMALL_JOBS, HadoopClient, counters, private_site
from tests.spark.rig import JVM_PATIENCE, LIGHT_JVM, SparkSubmit, patiently, peer_cluster, peer_jars
from tests.spark.test_spark import SMALL

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

AGENTS_HOST = "127.0.0.2"
SPARK_JOB = """
import os, subprocess, sys
from operator import add
from pyspark import SparkContext

def wait(numbers):
    open(f"{NOTES}/{os.environ['NM_HOST']}", "w").close()
    subprocess.run(GATE, check=True)
    return ((number % 3, number) for number in numbers)

NOTES, GATE = sys.argv[1], sys.argv[2:]
with SparkContext() as spark:
    print("sums:", sorted(spark.parallelize(range(100), 2).mapPartitions(wait).reduceByKey(add).collect()))
"""


class Cluster:
    """A Hadoop folder, and a NodeManager that runs from it."""

    def __init__(self, site, cpus):
        self.site, self.conf, self.cpus = site, site.folder / "conf", cpus
        peer_cluster.write_conf(self.conf, heartbeat_ms=200, shuffle=True)
        (self.conf / "include").write_text(f"localhost\n127.0.0.1\n{AGENTS_HOST}\n")
        (self.conf / "exclude").touch()
        self.amend(
            "yarn-site.xml",
            {
                "yarn.resourcemanager.nodes.exclude-path": self.conf / "exclude",
                "yarn.log-aggregation-enable": "true",
                "yarn.nodemanager.remote-app-log-dir": site.folder / "gathered",
                "yarn.nodemanager.resource.cpu-vcores": cpus,
                "yarn.nodemanager.resource.memory-mb": 4096,
            },
        )
        jobs = {"mapreduce.framework.name": "yarn", "mapreduce.application.classpath": peer_jars.home() / "lib/*"}
        jobs["yarn.app.mapreduce.am.staging-dir"] = site.folder / "staging"
        jobs["yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms"] = 200
        self.amend("mapred-site.xml", SMALL_JOBS | jobs)
        self.env = site.env | {"HADOOP_CONF_DIR": str(self.conf)}

    def amend(self, name, keys):
        peer_cluster.amend(self.conf / name, keys)

    def yarn(self, command, *arguments, status=0):
        return HadoopClient(self.site.folder, self.env, peer_cluster.CLIENTS[command], *arguments).finish(status)

    def start_treadle(self):
        self.site.start_manager("--config", self.conf)

    def node_manager(self):
        nodes = self.site.cluster.nodes
        return patiently(lambda: next((node for node in nodes() if node.node_manager and node.state == "up"), None))

    def add_agent(self):
        self.site.start_agents("moved", cpus=self.cpus, options=["--host", AGENTS_HOST, "--hadoop-listen", AGENTS_HOST])

    def crash_and_restart(self):
        kill_9(self.site.manager.pid)
        self.start_treadle()
        self.node_manager()

    def run_one_job(self):
        subprocess.run(
            peer_jars.java("OneJob", 1, conf=self.conf, flags=LIGHT_JVM.split()), timeout=JVM_PATIENCE, check=True
        )

    def check_last_job(self):
        """It ran on both nodes, in one attempt, and lost nothing."""
        job = self.site.cluster.job("last")
        job.wait()
        assert job.state == "succeeded" and {run.node for run in job.runs()} == {self.node_manager().name, "moved"}
        assert {run.attempt for run in job.runs()} == {1} and "lost" not in {run.outcome for run in job.runs()}
        return job


@contextmanager
def hadoop_cluster(folder, cpus, monkeypatch):
    monkeypatch.setenv("YARN_PEER_JVM", LIGHT_JVM)
    with private_site(folder) as site:
        yield Cluster(site, cpus)
        assert "Traceback" not in (folder / "manager.log").read_text()


def count_words_through_a_crash(cluster):
    site, words = cluster.site, [f"w{number * number % 1009}" for number in range(3000)]
    (site.folder / "in").mkdir()
    for part in range(3):
        site.write(f"in/{part}", " ".join(words[part::3]))
    gate, asked = site.gate(), site.folder / "asked"
    settings = {
        "job.reduces": 2,
        "job.reduce.slowstart.completedmaps": 1,
        "reduce.env.WAIT": f"$(touch {asked}; {gate})",
    }
    (jar,) = peer_jars.home().glob("lib/hadoop-mapreduce-examples-*.jar")
    arguments = [jar, "wordcount", *(f"-Dmapreduce.{key}={value}" for key, value in settings.items()), "in", "out"]
    client = HadoopClient(site.folder, cluster.env, "org.apache.hadoop.util.RunJar", *arguments)
    patiently(asked.exists, unless=lambda: client.poll() is not None and client.log.read_text())
    cluster.crash_and_restart()
    gate.open()
    counted = counters(client.finish())
    assert (counted["Launched map tasks"], counted["Shuffled Maps"], counted["Failed Shuffles"]) == (3, 6, 0)
    lines = [line for path in site.folder.glob("out/part-r-*") for line in path.read_text().splitlines()]
    assert sorted(lines) == sorted(f"{word}\t{count}" for word, count in Counter(words).items())


def test_the_move_with_mapreduce_and_the_way_back(tmp_path, monkeypatch):
    with hadoop_cluster(tmp_path, 2, monkeypatch) as cluster, peer_cluster.running(cluster.conf, "nodemanager") as up:
        site = cluster.site
        with peer_cluster.running(cluster.conf, "resourcemanager"):
            cluster.run_one_job()
        site.treadle("config", "check", cluster.conf)
        cluster.start_treadle()
        cluster.node_manager()

        cluster.add_agent()
        count_words_through_a_crash(cluster)
        job = cluster.check_last_job()
        assert not job.info.failed and next(iter(job.runs())).node != "moved"  # The manager started its master there.
        patiently(lambda: not list(cluster.conf.glob("tmp/nm-local-dir/usercache/*/appcache/*")))
        patiently(lambda: list(site.folder.glob("gathered/*/*/*/*/localhost_*[0-9]")))
        named = re.search("yarn logs (.*)", site.treadle("logs", job.id, status=1).stderr)[1]
        assert "LogType:stderr" in cluster.yarn("logs", *named.split())

        site.treadle("node", "drain", "moved", "--deadline", "1h")
        site.treadle("agent", "--shut-down", "--work-dir", site.folder / "work-moved")
        site.treadle("node", "remove", "moved")
        site.treadle("down")
        with peer_cluster.running(cluster.conf, "resourcemanager"):
            cluster.run_one_job()
        up["nodemanager"].kill()  # Asked to stop, it would wait for a manager to take its leave of.


def test_spark_on_both_kinds_of_node_then_rmadmin_and_a_nodes_move(tmp_path, monkeypatch):
    with hadoop_cluster(tmp_path, 3, monkeypatch) as cluster, peer_cluster.running(cluster.conf, "nodemanager") as up:
        site, notes, gate = cluster.site, tmp_path / "notes", cluster.site.gate()
        notes.mkdir()
        cluster.start_treadle()
        cluster.add_agent()
        name = cluster.node_manager().name
        env = cluster.env | {"HADOOP_HOME": ""}
        conf = SMALL | {"spark.yarn.jars": f"local:{Path(find_spec('pyspark').origin).parent}/jars/*"}
        with SparkSubmit(tmp_path, env, site.write("job.py", SPARK_JOB), notes, *gate.command, conf=conf) as spark:
            spark.until(lambda: len(list(notes.iterdir())) == 2)
            cluster.crash_and_restart()
            gate.open()
            assert f"sums: {[(rest, sum(range(rest, 100, 3))) for rest in range(3)]}" in spark.finish()
        cluster.check_last_job()

        cluster.amend("capacity-scheduler.xml", {"yarn.scheduler.capacity.root.q1.state": "STOPPED"})
        cluster.yarn("rmadmin", "-refreshQueues")
        assert [queue.name for queue in site.cluster.queues() if queue.state == "stopped"] == ["root.q1"]
        cluster.yarn("rmadmin", "-updateNodeResource", name, 8192, 6)
        cluster.yarn("rmadmin", "-addToClusterNodeLabels", "big(exclusive=false)")
        cluster.yarn("rmadmin", "-replaceLabelsOnNode", "localhost=big", "-failOnUnknownNodes")
        changed = cluster.node_manager()
        assert (changed.total["cpus"], changed.partition) == (6, "big")
        (cluster.conf / "exclude").write_text("localhost\n")
        assert "decommissioning completed in" in cluster.yarn("rmadmin", "-refreshNodes", "-g", 60, "-client")
        up["nodemanager"].wait(JVM_PATIENCE)
        assert f"{name}\t DECOMMISSIONED" in cluster.yarn("node", "-list", "-all")

        (cluster.conf / "exclude").write_text("")
        cluster.yarn("rmadmin", "-refreshNodes")
        site.treadle("node", "remove", name)
        site.start_agents("localhost", options=["--host", "localhost", "--hadoop-listen", "localhost"])
        assert site.treadle("run", "--only", "localhost", "--", "echo", "ours").stdout == "ours\n"
