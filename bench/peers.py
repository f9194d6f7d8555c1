"""The other ways to run commands on 16 slots. They need a private network: they listen on every address."""

import logging
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.network import private_network
from tests.spark.rig import peer_cluster, peer_jars

PEER = [sys.executable, str(Path(peer_cluster.__file__).with_name("peer"))]
SLOTS = 16
WORKERS = min(len(os.sched_getaffinity(0)), SLOTS)  # One for each core is the fastest, for HyperQueue and for Dask.

# It forks for each task, so it gets a small process of its own.
_HYPERQUEUE = f"""
import sys
from hyperqueue.cluster import LocalCluster, WorkerConfig
with LocalCluster(sys.argv[1]) as cluster:
    for _ in range({WORKERS}):
        cluster.start_worker(WorkerConfig(cores={SLOTS // WORKERS}))
    print("ready", flush=True)
    sys.stdin.read()
"""


def own_network_with_hadoop():
    peer_jars.home()  # Its jars are fetched on first use, which needs the real network.
    return private_network()


class _NotYet(Exception):
    pass


def _instead_of_sleeping(jobs):
    """HyperQueue's wait calls this, and would then sleep for a second."""
    if not all(job["completed"] for job in jobs.values()):
        raise _NotYet


@contextmanager
def hyperqueue():
    """Gives a function from a count of tasks to the seconds that they take. It keeps no journal and no output."""
    from hyperqueue import Client, Job

    os.environ["RUST_BACKTRACE"] = "0"
    logging.disable(logging.INFO)

    def seconds(tasks):
        job = Job()
        for _ in range(tasks):
            job.program(["/bin/true"], stdout=None, stderr=None)
        began = time.perf_counter()
        submitted = client.submit(job)
        while True:
            with suppress(_NotYet):
                failed = client.connection.wait_for_jobs([submitted.id], _instead_of_sleeping)
                break
            time.sleep(0.0002 if tasks == 1 else 0.02)
        taken = time.perf_counter() - began
        if failed:
            raise RuntimeError("/bin/true failed on HyperQueue")
        client.forget(submitted)
        return taken

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen([sys.executable, "-c", _HYPERQUEUE, folder], **pipes) as server,
    ):
        if "ready\n" not in server.stdout:
            raise RuntimeError("HyperQueue did not start")
        client = Client(folder)
        seconds(SLOTS)
        yield seconds


def _spawn():
    return os.posix_spawn("/bin/true", ["/bin/true"], {})


def _spawn_and_wait(_):
    return os.waitpid(_spawn(), 0)[1]


@contextmanager
def dask():
    """The same for Dask. Its tasks spawn in the cheapest way that Python has."""
    from distributed import Client, LocalCluster

    def seconds(tasks):
        began = time.perf_counter()
        if any(client.gather(client.map(_spawn_and_wait, range(tasks), pure=False))):
            raise RuntimeError("/bin/true failed on Dask")
        return time.perf_counter() - began

    logging.disable(logging.INFO)
    options = {"n_workers": WORKERS, "threads_per_worker": SLOTS // WORKERS, "silence_logs": 50}
    with LocalCluster(dashboard_address=None, **options) as cluster, Client(cluster) as client:
        seconds(10 * SLOTS)
        yield seconds


def bare_spawns(tasks):
    """Seconds, with no manager at all: one loop keeps 16 children going."""
    began, children = time.perf_counter(), []
    for _ in range(tasks):
        children.append(_spawn())
        if len(children) == SLOTS:
            os.waitpid(children.pop(0), 0)
    for child in children:
        os.waitpid(child, 0)
    return time.perf_counter() - began


@contextmanager
def hadoop():
    """Gives the folder and the daemons of a ResourceManager and a NodeManager, which reports every 10 ms."""
    with tempfile.TemporaryDirectory() as folder:
        peer_cluster.write_conf(conf := Path(folder, "conf"), heartbeat_ms=10)
        full_at = "yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage"
        peer_cluster.amend(conf / "yarn-site.xml", {full_at: 100})
        with peer_cluster.running(conf, "resourcemanager", "nodemanager") as daemons:
            yield conf, daemons
            for daemon in daemons.values():
                daemon.kill()  # No container is left, and an orderly end takes a quarter of a minute.
