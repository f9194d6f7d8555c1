"""Grants a second on the four workloads of `peer core`; tests/peer/README.md states them."""

import gc
import json
import subprocess

from bench.peers import PEER
from bench.result import result, row
from bench.rig import Rig, even_tree, size
from treadle.manager.garbage import Garbage

NODES, JOBS, CHURN_ROUNDS, FINISHED_AT_ONCE = 5000, 1200, 3, 4
OUR_RUNS = 5


def ours(shape):
    settings, leaves = even_tree([10, 10, 3])
    rig = Rig(settings, NODES, size(32, 128))
    for job in range(JOBS):
        each = size(1 + job % 2, 2 + 2 * (job % 3)) if shape == "mixed" else size(1, 4)
        rig.submit(f"user{job}", queue=leaves[job % len(leaves)], size=each, tasks=1000)
    gc.collect()  # The last run's cluster.
    rig.after_cycle = Garbage(lambda: rig.core).tend  # As in the manager, and on the clock.
    rig.lap()
    rig.settle()
    fill = rig.lap()
    for _ in range(CHURN_ROUNDS):
        for node in rig.running:
            rig.finish_oldest(node, FINISHED_AT_ONCE)
    used = rig.core.lanes.unpack(sum(node.used for node in rig.core.nodes.values()))
    if used["cpus"] < 0.95 * 32 * NODES:
        raise RuntimeError(f"Only {used['cpus']} CPUs are granted")
    return {"fill": fill, "churn": rig.lap()}


def hadoops(scheduler, shape, runs):
    """The JVM's first run warms it up, and is left out."""
    lines = subprocess.check_output([*PEER, "core", scheduler, shape, "--runs", str(1 + runs)]).splitlines()
    return [{phase: figures["per_second"] for phase, figures in json.loads(line).items()} for line in lines[1:]]


def beside(scheduler, runs):
    for shape in ("even", "mixed"):
        both = [ours(shape) for _ in range(OUR_RUNS)], hadoops(scheduler, shape, runs)
        for phase in ("fill", "churn"):
            our, their = ([run[phase] for run in side] for side in both)
            name = f"Hadoop's {scheduler.title()}"
            yield result(f"{shape} {phase}", our, "grants/s", their, name, higher_is_better=True, target=2)


@row("core")
def beside_fair():
    return beside("fair", runs=3)


@row("core-capacity", only_when_named=True)
def beside_capacity():
    """It is the slower of Hadoop's two, by two to three times."""
    return beside("capacity", runs=2)
