"""Every kind of event on a cluster with every feature in use, at a usual size, at ten times it, and with ten times as
many of one thing alone. `python -m bench.corners SIZE...` prints every figure of those sizes.
"""

import gc
import sys
import time
from collections import defaultdict
from contextlib import contextmanager, suppress
from heapq import heappop, heappush
from random import Random
from typing import NamedTuple

from msgspec import structs

from bench.result import result, row
from bench.rig import size
from treadle.core import views
from treadle.core.cluster import Cluster
from treadle.model import events
from treadle.model.errors import Refused
from treadle.model.events import Caller, Snapshot
from treadle.model.jobs import AskSpec, JobSpec, JobState, MasterSpec
from treadle.model.nodes import NodeChanges, NodeSpec
from treadle.model.reservations import ReservationSpec, Stage
from treadle.model.settings import (
    EVERY_RESOURCE,
    Basis,
    Order,
    Part,
    PartitionSettings,
    QueueSettings,
    Settings,
)
from treadle.sim.forward import Forward

OPERATOR = Caller("operator", operator=True)
HOUR, NODES_IN_A_RACK, REPEATS = 3600, 25, 10
MOST_HELD_MS = 20
FLAT = 0.5  # The least ratio for a cost that does not grow. Larger tables miss the cache more often.


class Scale(NamedTuple):
    nodes: int = 500
    jobs: int = 5000
    queues: int = 50
    reservations: int = 50
    users: int = 8  # In each queue.
    split: int = 1  # Each task of an array is cut into so many smaller ones.


USUAL, TENFOLD = Scale(), Scale(5000, 50_000, 500, 500)
ALONE = {name: Scale(**{name: 10 * getattr(USUAL, name)}) for name in Scale._fields if name != "split"}
ALONE["tasks"] = Scale(split=10)


def _part(fraction):
    return {EVERY_RESOURCE: Part(Basis.PARENT, fraction)}


POLICIES = [
    {"order": Order.FAIR, "user_limit": _part(0.4), "limit": _part(0.5)},
    {"order": Order.FIFO, "aging": 600.0, "limit": _part(0.2), "preempt_by_priority": True},
    {"order": Order.SHORTEST, "aging": 1800.0, "fair_share_after": 60.0},
    {"order": Order.FAIR_JOBS, "user_max_running_jobs": 20, "reclaim_after": 30.0},
    {"order": Order.FIFO, "user_least_share": 0.25, "user_guarantee_multiple": 3.0, "master_limit": _part(0.1)},
]


def _settings(leaves):
    """Departments of ten queues. Limits are parts of the department's, which is twice its guarantee."""
    departments = leaves // 10
    queues = [QueueSettings(name="root"), QueueSettings(name="root.booked", guarantee=_part(0.2), reservable=True)]
    for department in range(departments):
        name = f"root.d{department}"
        queues.append(QueueSettings(name=name, guarantee=_part(0.8 / departments), limit=_part(1.6 / departments)))
        queues += [QueueSettings(name=f"{name}.q{n}", guarantee=_part(0.1), **POLICIES[n % 5]) for n in range(10)]
    return Settings(queues=tuple(queues), partitions=(PartitionSettings(name="large", exclusive=False),))


def _node(number):
    common = {"name": f"n{number}", "rack": f"r{number // NODES_IN_A_RACK}"}
    if number % 10 == 3:
        model = "H100" if number % 50 == 3 else "A100"
        return NodeSpec(total=size(64, 512) | {"gpus": 8}, attributes={"model": model}, **common)
    if number % 10 == 7:
        return NodeSpec(total=size(64, 1024), partition="large", **common)
    return NodeSpec(total=size(48, 192) if number % 2 else size(32, 128), **common)


class Load:
    """Plays users, agents and masters, and keeps the CPU time that the core takes for each kind of event."""

    def __init__(self, scale):
        self.scale, self.dice = scale, Random(7)
        self.settings = _settings(scale.queues)
        self.leaves = [queue.name for queue in self.settings.queues if ".q" in queue.name]
        self.core = Cluster(Snapshot(settings=self.settings), now=0.0)
        self.now, self.jobs, self.exits = 0.0, 0, []
        self.seconds, self.count, self.longest = defaultdict(float), defaultdict(int), defaultdict(float)
        self.stopped = 0

    @contextmanager
    def holding(self, kind, count=1):
        began = time.thread_time()
        yield
        seconds = time.thread_time() - began
        self.seconds[kind] += seconds
        self.count[kind] += count
        self.longest[kind] = max(self.longest[kind], seconds)

    def do(self, kind, batch, count=None):
        """As the manager would: the events and one bounded pass, then further passes, each of which holds it."""
        more, count = True, len(batch) if count is None else count
        while more or batch:
            with self.holding(kind, count):
                for event in batch:
                    with suppress(Refused):
                        self.core.apply(event)
                more = self.core.schedule()
                effects = self.core.take_effects()
            batch, count = self._replies(effects), 0

    def _replies(self, effects):
        replies, dice = [], self.dice
        for run in effects.launched:
            job = run.job
            heappush(self.exits, (self.now + (job.time_limit or HOUR) * dice.uniform(0.05, 0.9), run.id))
            if job.spec.master:
                near = {self.any_node(): 1 for _ in range(8)}
                asks = (AskSpec(count=8, nodes=near), AskSpec(count=4, request_id=1))
                replies.append(events.SetAsks(self.now, Caller(job.user), job.id, job.attempt, asks))
        for run in effects.granted:
            heappush(self.exits, (self.now + dice.uniform(60, 900), run.id))
            replies.append(events.StartGrant(self.now, Caller(run.job.user), run.job.id, run.job.attempt, run.id))
        self.stopped += len(effects.stopped)
        for run in effects.stopped:
            heappush(self.exits, (self.now + dice.uniform(0.1, 5), run.id))
        return replies

    def any_node(self):
        return f"n{self.dice.randrange(self.scale.nodes)}"

    def _terms(self):
        dice, split = self.dice, self.scale.split
        cpus, kind = dice.choice([1, 1, 2, 2, 3, 4, 6, 8]), dice.random()
        each = size(cpus / split, cpus * dice.choice([1, 2, 3, 4, 6]) / split)
        array = {"size": each, "tasks": dice.choice([1, 1, 1, 4, 10, 50]) * split}
        if kind < 0.04:
            return {"size": size(16, 64), "tasks": dice.choice([2, 4, 8]), "gang": True, "one_per_node": kind < 0.02}
        if kind < 0.08:
            return {"size": size(dice.choice([24, 32]), 120)}
        if kind < 0.18:
            model = {"model": "H100"} if kind < 0.1 else {}
            return {"size": size(4, 32) | {"gpus": dice.choice([0.25, 0.5, 1, 1, 2, 8])}, "require": model}
        if kind < 0.24:
            return {"size": size(8, dice.choice([128, 256, 400])), "partition": "large"}
        if kind < 0.27:
            return {"size": each, "master": MasterSpec(size=size(1, 2), lease=100.0 * HOUR)}
        if kind < 0.37:
            return array | {"prefer": (self.any_node(), self.any_node())}
        if kind < 0.39:
            return array | {"only": (f"r{dice.randrange(self.scale.nodes // NODES_IN_A_RACK)}",)}
        if kind < 0.41:
            return array | {"avoid": (self.any_node(),), "spread": True}
        if kind < 0.43:
            return array | {"no_preempt": True}
        return array | ({"after": (self.jobs - 1,)} if kind < 0.47 and self.jobs - 1 in self.core.jobs else {})

    def submission(self, leaf=None):
        """A fifth of the queues get no jobs unless they are named, so the others borrow."""
        dice = self.dice
        self.jobs += 1
        leaf = dice.randrange(len(self.leaves) * 4 // 5) if leaf is None else leaf
        limit = dice.choice([None, 600.0, 1800.0, 1.0 * HOUR, 4.0 * HOUR, 60.0 * dice.randint(5, 600)])
        spec = JobSpec(
            queue=self.leaves[leaf], time_limit=limit, priority=dice.choice([0, 0, 0, 1, 5]), **self._terms()
        )
        return events.Submit(
            self.now,
            Caller(f"user{leaf * self.scale.users * 3 // 8 + dice.randrange(self.scale.users)}"),
            self.jobs,
            spec,
        )

    def any_job(self, state):
        while (job := self.core.jobs.get(self.dice.randint(1, self.jobs))) is None or job.state is not state:
            pass
        return job

    def finish(self, kind, tasks):
        """Lets time pass until so many have ended."""
        while tasks:
            at, run = heappop(self.exits)
            while (deadline := self.core.next_deadline()) is not None and deadline < at:
                self.now = max(self.now, deadline)
                self.do(kind, [events.Tick(self.now)], count=0)
            if run in self.core.runs:
                self.now, tasks = max(self.now, at), tasks - 1
                self.do(kind, [events.RunExited(self.now, run, 0)])

    def snapshot(self):
        core = self.core
        return Snapshot(
            settings=core.settings,
            nodes=[node.record() for node in core.nodes.values()],
            jobs=[job.record() for job in core.jobs.values()],
            runs=[run.record() for run in core.runs.values()],
            reservations=[booking.record for booking in core.diary.bookings.values()],
            next_run=core.next_run,
        )


def _fill(load):
    """The jobs come while the agents are away, as after a restart."""
    nodes = [_node(number) for number in range(load.scale.nodes)]
    for first in range(0, len(nodes), 50):
        load.do("join an empty cluster", [events.NodeJoined(0.0, node) for node in nodes[first : first + 50]])
    for number in range(1, load.scale.reservations + 1):
        arrival = load.dice.uniform(600, 48 * HOUR)
        stage = Stage(size=size(8, 32), tasks=load.dice.randint(1, 40), duration=HOUR)
        spec = ReservationSpec(arrival=arrival, deadline=arrival + 8 * HOUR, stages=(stage,))
        load.do("book", [events.Reserve(load.now, Caller(f"user{number % 50}"), number, spec)])
    for node in nodes:
        load.core.apply(events.NodeAway(load.now, node.name))
    for _ in range(load.scale.jobs // 20):
        load.now += 0.02
        load.do("submit, with no node up", [load.submission() for _ in range(20)])
    for node in nodes:
        load.core.apply(events.NodeJoined(load.now, node))
    load.do("fill, by task", [], count=0)
    load.count["fill, by task"] = len(load.core.runs)
    load.finish("a task ends", 1000)


def _storm(load):
    """The idle queues take their guarantees back."""
    idle, before = range(len(load.leaves) * 4 // 5, len(load.leaves)), load.stopped
    for _ in range(load.scale.nodes // 20):
        load.do("preempt, by victim", [load.submission(load.dice.choice(idle))], count=0)
    load.count["preempt, by victim"] = load.stopped - before
    load.finish("a victim ends", load.stopped - before)


def _job_events(load):
    def update(job, **changes):
        return events.Update(load.now, OPERATOR, job.id, structs.replace(job.spec, **changes))

    load.do("submit", [load.submission()])
    for state in (JobState.WAITING, JobState.RUNNING):
        job = load.any_job(state)
        load.do("hold, release", [events.Hold(load.now, OPERATOR, job.id)])
        load.do("hold, release", [events.Release(load.now, OPERATOR, job.id)])
        load.do("priority", [update(job, priority=7)])
        load.do("move", [update(job, queue=load.dice.choice(load.leaves))])
        load.do("cancel", [events.Kill(load.now, OPERATOR, job.id)])
    job = load.any_job(JobState.WAITING)
    with load.holding("why"):
        views.job_info(load.core, job.id)


def _node_events(load):
    name = load.any_node()
    spec = load.core.nodes[name].spec
    for drained in (True, False):
        load.do("drain, resume", [events.ChangeNode(load.now, OPERATOR, name, NodeChanges(drained=drained))])
    load.do("away, back", [events.NodeAway(load.now, name)])
    load.do("away, back", [events.NodeJoined(load.now, spec)])
    load.do("node lost", [events.NodeLost(load.now, name)])
    load.do("node joins", [events.NodeJoined(load.now, spec)])


def _whole_cluster(load):
    """These are counted for each job, node or queue that they cover."""
    core, last = load.core, load.settings.queues[-1]
    changed = structs.replace(load.settings, queues=(*load.settings.queues[:-1], structs.replace(last, weight=2.0)))
    load.do("config apply, by queue", [events.Configure(load.now, OPERATOR, changed)], count=len(core.queues))
    with load.holding("list queues, by queue", len(core.queues)):
        views.queue_infos(core)
    with load.holding("list nodes, by node", len(core.nodes)):
        views.node_infos(core)
    snapshot, facts = load.snapshot(), len(core.jobs) + len(core.runs) + len(core.nodes)
    with load.holding("restore, by fact", facts):
        Cluster(snapshot, load.now)
    with load.holding("forecast of the present, by fact", facts):
        future = Forward(snapshot, load.now)
        while future.step(until=load.now):
            pass
    with load.holding("forecast, by step", 300):
        for _ in range(300):
            future.step()


def play(scale):
    """By kind of event: the mean microseconds for one with all that follows, and the longest hold in milliseconds."""
    load = Load(scale)
    gc.disable()  # The manager sets its own terms for it.
    try:
        _fill(load)
        for _ in range(REPEATS):
            _job_events(load)
            _node_events(load)
            load.finish("a task ends", 20)
        _storm(load)
        _whole_cluster(load)
    finally:
        gc.enable()
    counts = {kind: count for kind, count in load.count.items() if count}
    return {kind: (1e6 * load.seconds[kind] / count, 1e3 * load.longest[kind]) for kind, count in counts.items()}


@row("corners")
def corners_row():
    usual, tenfold = play(USUAL), play(TENFOLD)
    for kind, (mean, longest) in tenfold.items():
        yield result(kind, mean, "us CPU", usual[kind][0], "a tenth of the size", target=FLAT)
        if not kind.startswith(("restore", "forecast")):  # These hold no manager that serves.
            yield result(f"{kind}: longest hold", longest, "ms", MOST_HELD_MS, "limit", target=1)
    for name, scale in ALONE.items():
        alone = play(scale)
        kind = max(alone.keys() & usual.keys(), key=lambda kind: alone[kind][0] / usual[kind][0])
        case = f"ten times the {name} alone, what grows most: {kind}"
        yield result(case, alone[kind][0], "us CPU", usual[kind][0], "the usual size", target=FLAT)


if __name__ == "__main__":
    scales = {"usual": USUAL, "tenfold": TENFOLD} | ALONE
    for name in sys.argv[1:] or scales:
        for kind, (mean, longest) in play(scales[name]).items():
            print(f"{name:8} {kind:32} {mean:10,.0f} us {longest:9,.1f} ms at most")
