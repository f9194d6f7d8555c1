"""A core with a stopwatch on it: all time from events in to effects out counts, and nothing else."""

import time
from collections import deque

from treadle.core.cluster import Cluster
from treadle.model.events import Caller, NodeJoined, RunExited, Snapshot, Submit
from treadle.model.jobs import JobSpec
from treadle.model.nodes import NodeSpec
from treadle.model.settings import EVERY_RESOURCE, Basis, Part, QueueSettings, Settings

GIB = 1 << 30


def size(cpus, gib):
    return {"cpus": cpus, "memory": int(gib * GIB)}


def even_tree(fan_outs, **leaf_settings):
    """Settings with equal guarantees at each level, and the paths of the leaves."""
    queues, level = [QueueSettings(name="root", **leaf_settings)], ["root"]
    for letter, count in zip("abcdef", fan_outs, strict=False):
        level = [f"{parent}.{letter}{index}" for parent in level for index in range(count)]
        queues += [
            QueueSettings(name=path, guarantee={EVERY_RESOURCE: Part(Basis.PARENT, 1 / count)}) for path in level
        ]
    return Settings(queues=tuple(queues)), level


class Rig:
    def __init__(self, settings, nodes, node_size):
        self.core = Cluster(Snapshot(settings=settings), now=0.0)
        self.now = 0.0
        self.seconds = 0.0
        self.grants = 0
        self.jobs = 0
        self.after_cycle = lambda: None
        self.running = {f"n{index}": deque() for index in range(nodes)}
        for name in self.running:
            self.core.apply(NodeJoined(0.0, NodeSpec(name=name, total=node_size)))
        self.settle()

    def submit(self, user, **spec):
        self.jobs += 1
        self.core.apply(Submit(self.now, Caller(user), self.jobs, JobSpec(**spec)))
        return self.jobs

    def settle(self, events=()):
        """Returns the last effects."""
        core, more = self.core, True
        while more:
            began = time.perf_counter()
            for event in events:
                core.apply(event)
            more = core.schedule()
            effects = core.take_effects()
            self.after_cycle()
            self.seconds += time.perf_counter() - began
            events = ()
            self.grants += len(effects.launched)
            for run in effects.launched:
                self.running[run.node.name].append(run.id)
        return effects

    def finish_oldest(self, node, count):
        self.now += 0.001
        runs = self.running[node]
        self.settle([RunExited(self.now, runs.popleft(), 0) for _ in range(min(count, len(runs)))])

    def lap(self):
        """Grants a second since the last lap."""
        rate = self.grants / self.seconds if self.seconds else 0.0
        self.grants, self.seconds = 0, 0.0
        return rate
