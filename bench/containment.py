"""Trivial tasks that each have a memory limit."""

from bench.live import ARRAY_TASKS, median_seconds, running


def limited_array():
    """Tasks a second on 16 slots, and how the node contained them."""
    with running() as (_, cluster):

        def run():
            if cluster.submit(["/bin/true"], tasks=ARRAY_TASKS, memory="64M").wait() != 0:
                raise RuntimeError("/bin/true failed")

        return ARRAY_TASKS / median_seconds(run, 5), cluster.nodes()[0].condition.containment
