"""A cluster at one instant, as plain values for the naive scheduler.

Jobs, runs and nodes come from the ledger. Only what no record holds is copied from the core: the claims, which queues
exist, which GPU tasks are common, who was served when or has a slot by arrival, and the asks, whose counts
`rig.py` holds against the records.
"""

import math
from dataclasses import dataclass, field

from tests.core.amounts import DEVICE, GPUS, NOTHING, copies, counted, less, plus, times
from treadle.core.queues import Origin
from treadle.model.jobs import MASTER_TASK, JobRecord, RunRecord, RunState
from treadle.model.nodes import NodeSpec, NodeState


@dataclass(eq=False)
class Task:
    record: RunRecord
    job: JobRecord
    held: tuple

    @property
    def ends(self):
        """By its time limit or its grace."""
        run = self.record
        return math.inf if run.deadline is None or run.state is RunState.GRANTED or self.lasting else run.deadline

    @property
    def lasting(self):
        """It ends only with the help of other work, so no claim counts on its room."""
        paused = self.record.state in (RunState.RESTING, RunState.SUSPENDED)
        return paused or (self.record.task == MASTER_TASK and not self.leaving)

    @property
    def leaving(self):
        return self.record.state is RunState.STOPPING


class Room:
    """What is free on a machine that runs these tasks."""

    def __init__(self, size, tasks):
        self.size, self.used = size, NOTHING
        self.devices = [DEVICE] * (size[GPUS] // DEVICE)
        for task in tasks:
            self.used = plus(self.used, task.held)
            for device in task.record.gpus:
                if device < len(self.devices):
                    self.devices[device] -= min(task.held[GPUS], DEVICE)

    @property
    def free(self):
        return less(self.size, self.used)

    @property
    def for_one(self):
        """One task gets whole devices, or a part of one."""
        free = list(self.free)
        free[GPUS] = min(free[GPUS], self.devices.count(DEVICE) * DEVICE or max(self.devices, default=0))
        return tuple(free)

    def holds(self, size):
        count, gpus = copies(size, self.free), size[GPUS]
        if gpus >= DEVICE:
            return min(count, self.devices.count(DEVICE) * DEVICE // gpus)
        return min(count, sum(free // gpus for free in self.devices)) if gpus else count

    def take(self, size):
        """Returns the devices, or None if it does not fit."""
        if not self.holds(size):
            return None
        each = min(size[GPUS], DEVICE)
        fullest = sorted((free, device) for device, free in enumerate(self.devices) if free >= each)
        picked = tuple(device for _, device in fullest[: math.ceil(size[GPUS] / DEVICE)])
        self.used = plus(self.used, size)
        for device in picked:
            self.devices[device] -= each
        return picked


@dataclass(eq=False)
class Machine:
    name: str
    spec: NodeSpec
    size: tuple
    rack: str
    partition: str
    attributes: dict
    up: bool
    counts: bool  # Toward its partition's size.
    joined: int
    tasks: list = field(default_factory=list)
    claims: list = field(default_factory=list)
    barred: bool = False  # It takes no new master.

    @property
    def open(self):
        return self.up and self.counts

    def named(self, names):
        return self.name in names or self.rack in names

    def room(self, without=()):
        return Room(self.size, [task for task in self.tasks if task not in without])


@dataclass(eq=False)
class Want:
    """An ask."""

    job: JobRecord
    partition: str
    size: tuple
    members: int
    unclaimed: int
    wanted: int
    priority: int
    request_id: int
    since: float
    master: bool
    grows: list  # The tasks that it adds room to.
    nodes: dict
    racks: dict
    strict: bool

    @property
    def demand(self):
        return times(self.size, self.members)

    def __repr__(self):
        return f"<job {self.job.id} wants {self.members} x {self.size} in {self.partition}>"


@dataclass(eq=False)
class Claimed:
    want: Want
    promised: bool
    places: dict


def holding(run, job, enforced):
    """By the rules for suspended and resting tasks."""
    size = dict(run.size)
    if run.state in (RunState.SUSPENDED, RunState.RESTING):
        size["cpus"] = 0
    asked = job.spec.master.size if run.task == MASTER_TASK else job.spec.size
    if run.state is RunState.RESTING and "memory" not in asked:
        size["memory"] = 0
    return counted(size, enforced)


class Facts:
    def __init__(self, core, ledger):
        self.now, self.settings, self.scheduler = core.now, ledger.settings, ledger.settings.scheduler
        self.jobs = {job: ledger.jobs[job] for job in core.jobs}
        self.past_use = dict(ledger.past_use)
        self.machines = {name: self._machine(node, joined) for joined, (name, node) in enumerate(ledger.nodes.items())}

        def amount(packed):
            return counted(core.lanes.unpack(packed), None)

        self.tasks = {}
        for run in ledger.runs.values():
            job = self.jobs[run.job]
            stopping = run.state is RunState.STOPPING  # It holds what it did when it was told to stop.
            held = amount(core.runs[run.id].held) if stopping else holding(run, job, self.scheduler.enforced)
            task = self.tasks[run.id] = Task(run, job, held)
            self.machines[run.node].tasks.append(task)
        asks = [ask for job in core.jobs.values() for ask in job.all_asks() if ask.count]
        self.wants = {ask: self._want(ask) for ask in asks}
        self.claims = {
            claim: Claimed(self.wants[claim.ask], claim.promised, {n.name: h.count for n, h in claim.holds.items()})
            for claim in sorted((claim for ask in asks for claim in ask.claims), key=lambda claim: claim.key)
        }
        for claim in self.claims.values():
            for name in claim.places:
                self.machines[name].claims.append(claim)
        for pool in core.pools.values():
            for node in pool.bar.nodes if pool.bar else ():
                if node.pool is pool and core.nodes.get(node.name) is node:
                    self.machines[node.name].barred = True
        # By partition, queue and user, if it is a user's limit. Asks of an earmarked shape pass every earmark.
        self.earmarks, self.earmarked = {}, set()
        for pool in core.pools.values():
            for account, (ask, *_) in pool.earmarks.items():
                if ask.in_line:
                    user = ask.job.user if account is ask.stake.user else None
                    self.earmarks[pool.name, ask.job.queue.path, user] = self.wants[ask]
                    self.earmarked |= {want for other, want in self.wants.items() if other.shape is ask.shape}
        self.gpu_mixes = {
            name: [(amount(size), require, weight) for (size, require), weight in pool.gpu_mix.common.items()]
            for name, pool in core.pools.items()
        }
        self.seated = {job.id for job in core.jobs.values() if job.seated}
        self.task_sizes = {job.id: amount(job.task_size) for job in core.jobs.values() if job.spec.master}
        self.queues = {path: q.settings if q.origin is Origin.DRAINING else None for path, q in core.queues.items()}
        self.turns, self.pasts = {}, {}
        for path, queue in core.queues.items():
            for partition, share in queue.shares.items():
                self.turns[partition, path] = share.turn
                for name, user in share.users.items():
                    self.turns[partition, path, name], self.pasts[partition, path, name] = user.turn, user.past

    def _machine(self, node, joined):
        spec, changes = node.spec, node.changes
        drained = changes.drained or spec.name in self.settings.excluded_nodes
        return Machine(
            name=spec.name,
            spec=spec,
            size=counted(spec.total | changes.total, self.scheduler.enforced),
            rack=changes.rack or spec.rack,
            partition=changes.partition or spec.partition,
            attributes=spec.attributes | changes.attributes,
            up=node.state is NodeState.UP,
            counts=node.state is not NodeState.DOWN and not drained,
            joined=joined,
        )

    def _want(self, ask):
        return Want(
            job=self.jobs[ask.job.id],
            partition=ask.stake.pool.name,
            size=counted(ask.size, self.scheduler.enforced),
            members=ask.members,
            unclaimed=ask.count - len(ask.claims),
            wanted=ask.wanted,
            priority=ask.priority,
            request_id=ask.request_id,
            since=ask.since,
            master=ask.master,
            grows=[self.tasks[run.id] for run in ask.grows or ()],
            nodes=dict(ask.nodes),
            racks=dict(ask.racks),
            strict=ask.strict,
        )
