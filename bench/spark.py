"""Seconds from `spark-submit` until both executors have registered, in client mode on two nodes.

Both clusters are up beforehand, and neither copies Spark's jars. Hadoop's nodes report ten times a second, not once.
"""

import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

from bench.peers import own_network_with_hadoop
from bench.result import result, row
from tests.harness import Site
from tests.spark.rig import SparkSubmit, real_hadoop, start_two_agents, treadle_env

RUNS = 3
PROGRAM = """
import time, pyspark
with pyspark.SparkContext() as spark:
    open("ready", "w").write(f"{time.time()} {spark._jsc.sc().getExecutorIds().size()}")
"""


def until_registered(folder, env):
    (folder / "ready.py").write_text(PROGRAM)
    conf = {
        "spark.executor.instances": 2,
        "spark.scheduler.minRegisteredResourcesRatio": 1,  # So SparkContext returns only when they all have.
        "spark.scheduler.maxRegisteredResourcesWaitingTime": "200s",
        "spark.yarn.jars": f"local:{Path(find_spec('pyspark').origin).parent}/jars/*",
        "spark.yarn.report.interval": "100ms",
    }
    began = time.time()
    with SparkSubmit(folder, env, "ready.py", conf=conf) as spark:
        spark.finish()
    ready, executors = (folder / "ready").read_text().split()
    assert executors == "2"
    return float(ready) - began


@row("spark")
def figures():
    """They take turns, so that a change in the machine's load falls on both."""
    with (
        own_network_with_hadoop(),
        tempfile.TemporaryDirectory() as ours,
        tempfile.TemporaryDirectory() as theirs,
        Site(Path(ours)) as site,
        real_hadoop(Path(theirs), cpus=3, heartbeat_ms=100) as hadoop_env,
    ):
        site.start_manager()
        start_two_agents(site, cpus=3)
        clusters = [(site.folder, treadle_env(site)), (Path(theirs), hadoop_env)]
        rounds = [[until_registered(*cluster) for cluster in clusters] for _ in range(RUNS)]
    ours, hadoops = zip(*rounds, strict=True)
    yield result("two executors registered", ours, "s", hadoops, "Hadoop, 100 ms heartbeats")
