"""A manager's CPU for each container under `peer load`, which tests/peer/README.md states."""

import json
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from bench.live import folder_on_disk
from bench.peers import PEER, own_network_with_hadoop
from bench.result import median_and_spread, result, row
from tests.harness import Site
from tests.spark.rig import peer_cluster, peer_jars

TARGETS = {8000: 1, 2000: 2}  # By rate. The higher comes first, and so warms Hadoop further for the lower.


@contextmanager
def hadoop(conf):
    fast = patch.dict(os.environ, YARN_PEER_JVM=" ".join(peer_jars.FAST_JVM))
    with fast, peer_cluster.running(conf, "resourcemanager") as daemons:
        yield daemons["resourcemanager"].pid
        daemons["resourcemanager"].kill()


@contextmanager
def treadle(conf):
    with Site(conf.parent) as site:
        site.start_manager("--config", conf)
        yield site.manager.pid


def under_load(manager, scheduler, warm_up, seconds):
    """By rate, what `peer load` measured."""
    with own_network_with_hadoop(), folder_on_disk() as scratch:
        peer_cluster.write_conf(conf := Path(scratch, "conf"), scheduler)
        with manager(conf) as pid:
            arguments = [conf, pid, "--warm-up", warm_up, "--seconds", seconds, "--rate", *TARGETS]
            lines = subprocess.check_output([*PEER, "load", *map(str, arguments)]).splitlines()
    return {measured["rate"]: measured for measured in map(json.loads, lines)}


def beside(scheduler):
    """Costs are means, since a median would leave out collections and checkpoints."""
    # The load is a JVM too, and must warm up. The store files its backlog about every 16 s.
    ours = under_load(treadle, "capacity", warm_up=10, seconds=32)
    theirs = under_load(hadoop, scheduler, warm_up=30, seconds=16)
    name, behind = f"Hadoop's {scheduler.title()}", []
    for rate, target in sorted(TARGETS.items()):
        both, case = (ours[rate], theirs[rate]), f"{rate:,} containers a second"
        for side, measured in zip(("Treadle", name), both, strict=True):
            # Above the rate, it is catching up with calls from before.
            if abs((kept := min(measured["granted_per_second"], measured["finished_per_second"])) / rate - 1) > 0.05:
                behind.append(f"{side} served {kept:,} a second, not {rate:,}.")
                case, target = f"{rate:,} a second, not kept up with", None
        cost, peer = (each["manager_cpu_us_per_task"] for each in both)
        spread, peer_spread = (median_and_spread(each["parts"])[1] for each in both)
        yield result(case, cost, "us CPU", peer, name, target=target) | {"spread": spread, "peer_spread": peer_spread}
    if behind:
        raise RuntimeError(f"{' '.join(behind)} Is the machine busy?")


@row("rpc")
def beside_fair():
    return beside("fair")


@row("rpc-capacity", only_when_named=True)
def beside_capacity():
    """It is the dearer of Hadoop's two, by about a fifth."""
    return beside("capacity")
