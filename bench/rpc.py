"""A manager's CPU for each container under `peer load`, which tests/peer/README.md states. Both read one folder."""

import json
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.harness import Site
from tests.spark.rig import peer_cluster

PEER = Path(peer_cluster.__file__).with_name("peer")
RATES = (2000, 8000)


@contextmanager
def hadoop(conf):
    with peer_cluster.running(conf, "resourcemanager") as daemons:
        yield daemons["resourcemanager"].pid


@contextmanager
def treadle(conf):
    with Site(conf.parent) as site:
        site.start_manager("--config", conf)
        yield site.manager.pid


def microseconds_a_container(manager, rate, warm_up, seconds=30):
    # Not in /tmp, which may be in memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        peer_cluster.write_conf(conf := Path(scratch, "conf"))
        with manager(conf) as pid:
            options = ["--rate", rate, "--warm-up", warm_up, "--seconds", seconds]
            command = [sys.executable, PEER, "load", conf, pid, *options]
            measured = json.loads(subprocess.check_output(list(map(str, command))))
    slowest = min(measured["granted_per_second"], measured["finished_per_second"])
    if slowest < 0.95 * rate:
        sys.exit(f"{manager.__name__} kept up with only {slowest} of {rate} containers a second. Is the machine busy?")
    return measured["manager_cpu_us_per_task"]


def ours_and_hadoops(rate):
    """The JVM needs its warm-up to compile."""
    return microseconds_a_container(treadle, rate, warm_up=20), microseconds_a_container(hadoop, rate, warm_up=90)
