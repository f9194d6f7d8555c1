"""Random settings, nodes and jobs. Few distinct values, so that ties, limits and full nodes are common."""

import math
import os
from random import Random

from msgspec import structs

from treadle.config.validate import validate
from treadle.model.jobs import AskSpec, JobSpec, MasterSpec
from treadle.model.nodes import NodeChanges, NodeSpec
from treadle.model.settings import (
    AboveLimit,
    Basis,
    BelowGuarantee,
    Measure,
    Order,
    Part,
    PartitionSettings,
    PartitionShare,
    PlacementRule,
    PriorityRule,
    QueueSettings,
    SchedulerSettings,
    Settings,
    WhenFull,
)

EFFORT = int(os.environ.get("CORE_TEST_EFFORT", "1"))
"""Multiplies the number of seeds."""

GIB = 1 << 30
USERS = ("ann", "bob", "cat", "root")
NODES = tuple(f"n{number}" for number in range(7))
RACKS = ("r0", "r1", "r2")
LOCALITY_WAIT = 3.0


class Dice(Random):
    """Each seed leaves some features out and overdoes others, so that rare ones meet each other."""

    def __init__(self, seed):
        super().__init__(seed)
        self._tastes = {}

    def taste(self, feature):
        if feature not in self._tastes:
            self._tastes[feature] = self.one(0, 0, 1, 1, 1, 4)
        return self._tastes[feature]

    def one(self, *options):
        return self.choice(options)

    def chance(self, probability):
        return self.random() < probability

    def some(self, probability, **options):
        """Each keyword with about that probability, and one of its options as its value."""
        odds = probability / (1 - probability)
        chosen = [name for name in options if self.random() * (1 + odds * self.taste(name)) > 1]
        return {name: self.choice(options[name]) for name in chosen}

    def portion(self, fractions, bases=(Basis.PARENT, Basis.CLUSTER)):
        fraction = self.choice(fractions)
        if self.chance(0.6):
            return {self.one("*", "*", "*", "cpus"): Part(self.choice(bases), fraction)}
        amounts = {"cpus": math.ceil(16 * fraction), "memory": math.ceil(48 * fraction) * GIB, "gpus": 2}
        return {name: Part(Basis.ABSOLUTE, amounts[name]) for name in self.sample(list(amounts), self.one(1, 2))}

    def guarantee(self):
        return self.portion(
            (0, 0.25, 0.25, 0.3, 0.5, 0.5, 0.75),
            (*[Basis.PARENT] * 2, Basis.PARENT, Basis.CLUSTER, Basis.REST, Basis.SHARES),
        )

    def limit(self):
        return self.portion((0.3, 0.5, 0.75))

    def queue(self, name, density, **fixed):
        sharing = self.some(0.7, guarantee=[self.guarantee()]) | self.some(0.3, order=list(Order))
        sharing |= self.some(2 * density, limit=[self.limit()], weight=[0, 1, 2, 3], preempt_by_priority=[True])
        sharing |= self.some(3 * density, master_limit=[self.portion((0.05, 0.05, 0.25))])
        controls = self.some(
            density,
            sibling_priority=[-1, 1],
            partitions=[{"fast": PartitionShare(guarantee=self.guarantee(), limit=self.one(None, self.limit()))}],
            max_running_jobs=[1, 2, 4],
            measure=list(Measure),
            aging=[4.0, 64.0],
            user_limit=[self.limit()],
            user_least_share=[0.25, 0.5],
            user_guarantee_multiple=[0.5, 1, 2],
            user_weights=[{"ann": 2.0}, {"bob": 0.5, "cat": 4.0}],
            user_max_running_jobs=[1, 2],
            user_master_limit=[self.portion((0.05, 0.25)), {"*": Part(Basis.GUARANTEE, 0.25)}],
            preemptible=[False, True],
            reclaim_after=[0.0, 8.0, math.inf],
            fair_share_after=[0.0, 8.0],
            fair_share_threshold=[0.5, 1.0],
        )
        admission = self.some(
            density / 3,
            max_waiting_jobs=[2, 5],
            max_jobs=[8],
            user_max_jobs=[3],
            when_full=list(WhenFull) * 2,
            stopped=[name.count(".") > 1],
            submitters=[("ann", "@staff", "cat")],
            admins=[("bob",)],
            task_min=[{"cpus": 1}, {"memory": GIB}],
            task_default=[{"cpus": 2}, {"memory": 2 * GIB}],
            task_max=[{"cpus": 4}],
            default_time_limit=[20.0],
            max_time_limit=[100.0],
            default_priority=[1],
            max_priority=[1],
            priority_rules=[(PriorityRule(who=("@staff",), max_priority=2, default_priority=2),)],
            allowed_partitions=[(), ("fast",)],
            default_partition=["fast"],
        )
        return QueueSettings(name=name, **sharing | controls | admission | fixed)

    def settings(self, densities=(0, 0.05, 0.1, 0.25), siblings=(0, 1, 1, 2, 3)):
        density = self.choice(densities)
        queues = [self.queue("root", density / 2, guarantee=None), self.queue("root.default", density)]
        for name in self.sample("abc", self.choice(siblings)):
            kind = self.one("leaf", "leaf", "leaf", "parent", "on demand") if name != "a" else "leaf"
            template = self.queue("", density) if kind == "on demand" else None
            queues.append(self.queue(f"root.{name}", density, template=template))
            queues += [self.queue(f"root.{name}.{child}", density) for child in "xy" if kind == "parent"]
        scheduler = self.some(
            0.15,
            preemption=[False],
            least_run_time=[4.0],
            spread=[True],
            claim_share=[0.0, 0.25, 1.0],
            enforced=[("memory",), ("cpus", "memory")],
            task_step=[{"cpus": 1}, {"memory": 2 * GIB}],
            scale_guarantees=[False],
            guarantee_above_limit=list(AboveLimit)[1:],
            below_guarantee=list(BelowGuarantee)[1:],
            soft_user_limits=[True],
            slots_by_arrival=[True],
            user_max_running_jobs=[{"*": 2}, {"ann": 1}],
        ) | self.some(0.03, preemption_report_only=[True])
        settings = Settings(
            queues=tuple(queues),
            scheduler=SchedulerSettings(
                grace=self.one(0.0, 2.0, 8.0),
                kill_grace=1.0,
                locality_wait=LOCALITY_WAIT,
                half_life=self.one(0.0, 64.0, 86400.0),
                grant_expiry=12.0,
                node_timeout=30.0,
                idle_queue_timeout=10.0,
                **scheduler,
            ),
            **self.some(0.5, partitions=[(PartitionSettings(name="fast", exclusive=False),)]),
            **self.some(0.1, excluded_nodes=[("n1",)], placement=[(PlacementRule(queue="b.{user}"),)]),
        )
        validate(settings)
        return settings

    def amended(self, settings):
        """With one queue, or all that are beneath it, drawn again."""
        old, new = settings.queues, self.settings().queues
        name = self.choice([*old, *new]).name
        if name.count(".") == 1 and self.chance(0.5):
            kept = [each for each in old if not f"{each.name}.".startswith(f"{name}.")]
            queues = [*kept, *(each for each in new if f"{each.name}.".startswith(f"{name}."))]
        else:
            fixed = {"guarantee": None} if name == "root" else {}
            queues = [
                self.queue(name, 0.25, template=each.template, **fixed) if each.name == name else each for each in old
            ]
        amended = structs.replace(settings, queues=tuple(queues))
        validate(amended)
        return amended

    def node(self, name):
        total = {"cpus": self.one(2, 4, 4, 8), "memory": self.one(8, 16, 16) * GIB}
        return NodeSpec(
            name=name,
            total=total | self.some(0.4, gpus=[1, 2, 4], disks=[2]),
            rack=self.choice(RACKS),
            attributes=self.some(0.5, model=["old", "new"]),
            **self.some(0.2, partition=["fast"]),
            **self.some(0.05, only_user=["ann"], allow_root=[False]),
        )

    def node_changes(self):
        total = self.some(0.4, cpus=[1, 3, 6], memory=[4 * GIB, 24 * GIB]) | self.some(0.1, gpus=[1, 2], disks=[0, 3])
        options = {"rack": RACKS, "partition": ["fast", "default"], "attributes": [{"model": "new"}, {"model": ""}]}
        return NodeChanges(**self.some(0.3, total=[total], drained=[True, False, False], **options))

    def size(self):
        size = {"cpus": self.one(0.5, 1, 1, 1, 2, 2, 3, 4)} | self.some(0.6, memory=[GIB, 2 * GIB, 6 * GIB])
        return size | self.some(0.25, gpus=[0.25, 0.5, 0.6, 1, 1, 2]) | self.some(0.1, disks=[1])

    def terms(self, queues, nodes):
        """What a job may state, and an update may change."""
        places = [(name,) for name in (*nodes, *RACKS)] + [(self.choice(NODES), self.choice(RACKS))]
        return (
            {"queue": self.choice(queues), "size": self.size()}
            | self.some(0.5, priority=[0, 1, 2], time_limit=[4.0, 16.0, 32.0, 64.0])
            | self.some(0.15, retries=[1, 3], prefer=places)
            | self.some(0.1, partition=["fast"])
            | self.some(0.06, only=places, avoid=places, spread=[True, False], no_preempt=[True])
            | self.some(0.05, require=[{"model": "new"}, {"model": "old|new"}])
        )

    def job(self, queues, nodes, masters=0.2):
        if self.chance(masters * self.taste("master")):
            size = {"cpus": self.one(0, 0.5, 1, 2)} | self.some(0.7, memory=[GIB])
            kind = {"master": MasterSpec(size=size, lease=self.one(20.0, 600.0), unmanaged=self.chance(0.25))}
        elif self.chance(0.15 * self.taste("gang")):
            kind = {"gang": True, "tasks": self.one(1, 2, 2, 3, 4), "one_per_node": self.chance(0.4)}
        else:
            kind = {"tasks": self.one(1, 1, 2, 3, 6, 12)} | self.some(0.1, max_parallel=[1, 2])
        return JobSpec(**kind, **self.terms(queues, nodes))

    def ask(self):
        count = self.one(0, 1, 1, 2, 3, 5)
        places = self.some(0.25, nodes=[{self.choice(NODES): self.one(1, count)}], racks=[{self.choice(RACKS): count}])
        return AskSpec(
            count=count,
            strict=bool(places) and self.chance(0.3),
            **places,
            **self.some(0.4, size=[self.size(), {"cpus": 1}], priority=[0, 5], request_id=[1, 2]),
            **self.some(0.12, partition=["fast"], gang=[True]),
        )
