"""Grants a second on the four workloads of `peer core`; tests/peer/README.md states them."""

from bench.rig import Rig, even_tree, size

NODES, JOBS, CHURN_ROUNDS, FINISHED_AT_ONCE = 5000, 1200, 3, 4


def ours(shape):
    settings, leaves = even_tree([10, 10, 3])
    rig = Rig(settings, NODES, size(32, 128))
    for job in range(JOBS):
        each = size(1 + job % 2, 2 + 2 * (job % 3)) if shape == "mixed" else size(1, 4)
        rig.submit(f"user{job}", queue=leaves[job % len(leaves)], size=each, tasks=1000)
    rig.lap()
    rig.settle()
    fill = rig.lap()
    for _ in range(CHURN_ROUNDS):
        for node in rig.running:
            rig.finish_oldest(node, FINISHED_AT_ONCE)
    used = rig.core.lanes.unpack(sum(node.used for node in rig.core.nodes.values()))
    return {"fill": fill, "churn": rig.lap(), "cpus_used_percent": 100 * used["cpus"] / (32 * NODES)}
