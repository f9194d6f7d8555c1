"""10,000 tasks of /bin/true on 16 slots, from submit to finished. All sides take turns."""

from contextlib import contextmanager
from functools import partial
from pathlib import Path

from bench import peers
from bench.live import folder_on_disk, run_true
from bench.result import result, row
from tests.harness import Site
from tests.network import private_network

TASKS = 10_000
ROUNDS = 3


@contextmanager
def treadle(contained):
    """A manager, and an agent that joins over TCP. A contained task has a cgroup, with a limit on its memory."""
    with folder_on_disk() as folder, Site(Path(folder)) as site:
        site.start_manager()
        site.start_agents("node", cpus=peers.SLOTS, options=[] if contained else ["--no-cgroups"])
        if site.cluster.nodes()[0].condition.containment.startswith("cgroups") != contained:
            raise RuntimeError("This row needs a cgroup that it may write to")
        run = partial(run_true, site.cluster, **{"memory": "64M"} if contained else {})
        run(tasks=10 * peers.SLOTS)
        yield lambda tasks: run(tasks=tasks)


@row("array")
def figures():
    with private_network():
        with treadle(contained=False) as off, treadle(contained=True) as on, peers.hyperqueue() as hyperqueue:
            rounds = [[TASKS / side(TASKS) for side in (off, hyperqueue, on, peers.bare_spawns)] for _ in range(ROUNDS)]
        with peers.dask() as dask:  # Apart, since it is never quite idle.
            dasks = TASKS / dask(TASKS)
    off, hyperqueues, on, bare = zip(*rounds, strict=True)
    rate = partial(result, unit="tasks/s", higher_is_better=True)
    yield rate("containment off", off, peer=hyperqueues, beside="HyperQueue", target=2)
    yield rate("containment on", on, peer=hyperqueues, beside="HyperQueue, which has none", target=1)
    yield rate("containment off, beside Dask", off, peer=dasks, beside="Dask")
    yield rate("containment off, beside no manager", off, peer=bare, beside="a bare spawn loop")
