"""Where pools run in these tests, and how each place is asked what became of one."""

import json
import socket
import sys
from contextlib import closing, contextmanager

import pytest

from tests.hadoop.rig import ME, Caller
from tests.harness import PATIENCE, Site, eventually
from tests.spark.rig import patiently, peer_cluster, peer_jars
from treadle.hadoop import ids, records, rpc
from treadle.hadoop import messages as pb

HADOOP_MARKS = [pytest.mark.slow, pytest.mark.timeout(400)]
HADOOP = pytest.param("hadoop", marks=HADOOP_MARKS)
CONFIG = """
[scheduler]
grace = "20s"

[[queue]]
name = "default"

[[queue]]
name = "owner"
guarantee = "100%"
"""
SERVE = """
import json, os, socket, sys
with socket.create_server((os.environ["TREADLE_HOST"], int(os.environ["TREADLE_PORT"]))) as server:
    while True:
        with server.accept()[0] as caller:
            facts = {"pid": os.getpid(), "env": dict(os.environ), "cwd": os.getcwd(), "words": sys.argv[1:]}
            caller.sendall(json.dumps(facts).encode())
"""
SERVER = [sys.executable, "-Sc", SERVE]
SLEEP = ["sleep", "600"]
SMALL = {"memory": "256M"}


def facts(pool, index):
    """What the SERVER at that worker's address says of itself."""

    def ask():
        try:
            with socket.create_connection(pool.address(index, PATIENCE)) as connection, connection.makefile() as file:
                return json.load(file)
        except ConnectionError:
            return None

    return eventually(ask, f"worker {index}")


def until(pool, test):
    """The first event that passes."""
    return next(event for event in pool.events(PATIENCE) if test(event))


def story(pool, index):
    return [event.new for event in pool.events(PATIENCE) if event.index == index]


class Place:
    def __init__(self, env):
        self.env = env


class OnTreadle(Place):
    def __init__(self, site, env=None):
        super().__init__({"TREADLE_HOME": str(site.home), **(env or {})})
        self.site = site

    def ending(self, job):
        self.site.cluster.wait(job, PATIENCE)
        return self.site.cluster.job(job).state

    def percent(self, job):
        return (progress := self.site.cluster.job(job).info.progress) and progress.percent

    def kill(self, job):
        self.site.cluster.job(job).kill()


class OnHadoop(Place):
    def __init__(self, conf):
        super().__init__({"TREADLE_BACKEND": "yarn", "HADOOP_CONF_DIR": str(conf)})
        self.conf = conf
        self.ports = json.loads((conf / "ports.json").read_text())

    def client(self):
        return closing(Caller(("127.0.0.1", self.ports["yarn.resourcemanager.address"]), rpc.CLIENT_PROTOCOL, user=ME))

    def report(self, job):
        with self.client() as client:
            return client.report(records.application_id(*ids.parse_application(job)))

    def ending(self, job):
        status = eventually(lambda: self.report(job).final_application_status)
        return pb.FinalApplicationStatus.Name(status).removeprefix("APP_").lower()

    def percent(self, job):
        return 100 * self.report(job).progress

    def kill(self, job):
        with self.client() as client:
            client.forceKillApplication(application_id=self.report(job).application_id)

    def until_nodes_report(self):
        with self.client() as client:
            patiently(lambda: client.getClusterMetrics().cluster_metrics.num_node_managers)


@contextmanager
def treadle_site(folder, cpus=4):
    with Site(folder) as site:
        site.up(cpus=cpus, config=CONFIG)
        yield site


def door_of(site):
    return OnTreadle(site, {"TREADLE_BACKEND": "yarn", "HADOOP_CONF_DIR": site.json("hadoop-env")["HADOOP_CONF_DIR"]})


def amend(path, keys):
    peer_jars.write_properties(path.with_name("more.xml"), keys)
    more = path.with_name("more.xml").read_text().removeprefix("<configuration>")
    path.write_text(path.read_text().replace("</configuration>", more))


@contextmanager
def daemons(conf, *names):
    with peer_cluster.running(conf, *names) as running:
        yield running
        for daemon in running.values():
            daemon.kill()  # No container is left, and an orderly end takes a quarter of a minute.


@contextmanager
def real_hadoop(folder, heartbeat_ms=100):
    """One node of 16 GiB, all on loopback."""
    peer_cluster.write_conf(folder, heartbeat_ms=heartbeat_ms)
    with daemons(folder, "resourcemanager", "nodemanager"):
        place = OnHadoop(folder)
        place.until_nodes_report()
        yield place
