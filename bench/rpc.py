"""A manager's CPU for each container under `peer load`, which tests/peer/README.md states. All read one folder."""

import json
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from bench.result import median_and_spread, result, row
from tests.harness import Site
from tests.spark.rig import peer_cluster

PEER = Path(peer_cluster.__file__).with_name("peer")
TARGETS = {8000: 1, 2000: 2}  # By rate. The higher comes first, and so warms Hadoop further for the lower.


@contextmanager
def hadoop(conf):
    with peer_cluster.running(conf, "resourcemanager") as daemons:
        yield daemons["resourcemanager"].pid


@contextmanager
def treadle(conf):
    with Site(conf.parent) as site:
        site.start_manager("--config", conf)
        yield site.manager.pid


def under_load(manager, scheduler, warm_up, seconds):
    """By rate, the mean in microseconds and its spread. A median would leave out collections and checkpoints."""
    # Not in /tmp, which may be in memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        peer_cluster.write_conf(conf := Path(scratch, "conf"), scheduler)
        with manager(conf) as pid:
            command = [
                sys.executable,
                PEER,
                "load",
                conf,
                pid,
                "--warm-up",
                warm_up,
                "--seconds",
                seconds,
                "--rate",
                *TARGETS,
            ]
            lines = subprocess.check_output(list(map(str, command))).splitlines()
    costs = {}
    for measured in map(json.loads, lines):
        rate, slowest = measured["rate"], min(measured["granted_per_second"], measured["finished_per_second"])
        if slowest < 0.95 * rate:
            raise RuntimeError(
                f"{manager.__name__} kept up with only {slowest} of {rate} a second. Is the machine busy?"
            )
        costs[rate] = measured["manager_cpu_us_per_task"], median_and_spread(measured["parts"])[1]
    return costs


@row("rpc")
def beside_the_cheaper_scheduler():
    ours = under_load(treadle, "capacity", warm_up=2, seconds=24)  # The store files its backlog about every 16 s.
    theirs = {scheduler: under_load(hadoop, scheduler, warm_up=30, seconds=16) for scheduler in ("capacity", "fair")}
    for rate, target in sorted(TARGETS.items()):
        cost, spread = ours[rate]
        (peer, peer_spread), name = min((costs[rate], name) for name, costs in theirs.items())
        figures = result(f"{rate:,} containers a second", cost, "us CPU", peer, f"Hadoop {name}", target=target)
        yield figures | {"spread": spread, "peer_spread": peer_spread}
