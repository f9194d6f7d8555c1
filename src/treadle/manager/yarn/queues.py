"""Queues, in the terms of YARN's Capacity scheduler."""

from typing import NamedTuple

from treadle.core.access import administers, is_admin, may_submit
from treadle.core.cluster import Cluster
from treadle.core.entitlements import refresh_queues
from treadle.core.queues import Origin, Queue
from treadle.hadoop import messages as pb
from treadle.hadoop.records import MOST_INT32, to_resource
from treadle.manager.yarn.nodes import label_of
from treadle.manager.yarn.reports import share
from treadle.model.events import Caller
from treadle.model.nodes import DEFAULT_PARTITION
from treadle.model.resources import CPUS, MEMORY, Resources
from treadle.model.settings import EVERYONE


class Standing(NamedTuple):
    """One queue in one partition."""

    fractions: pb.QueueConfigurations
    used: Resources
    claimed: Resources
    used_of_guarantee: float
    used_of_partition: float


def standing(core: Cluster, queue: Queue, partition: str = DEFAULT_PARTITION) -> Standing:
    """A queue with no guarantee shows the part that its weight would give it, as YARN's weighted queues do."""
    refresh_queues(core)
    unpack, own = core.lanes.unpack, queue.shares[partition]
    total, claimed = unpack(own.pool.total), own.claimed + own.promised
    absolute, above = _absolute(core, queue, partition), _absolute(core, queue.parent, partition)
    ceiling, outer = unpack(own.ceiling), unpack(own.above.ceiling) if own.above else total
    used = unpack(own.used - claimed)
    fractions = pb.QueueConfigurations(
        capacity=absolute / above if above else 0,
        absolute_capacity=absolute,
        max_capacity=_tightest(ceiling, outer),
        absolute_max_capacity=_tightest(ceiling, total),
        effective_min_capacity=to_resource(unpack(own.guarantee)),
        effective_max_capacity=to_resource(ceiling),
    )
    of_partition = share(used, total)
    return Standing(fractions, used, unpack(claimed), of_partition / absolute if absolute else 0, of_partition)


def _tightest(limit: Resources, whole: Resources) -> float:
    return min((limit.get(name, 0) / amount for name, amount in whole.items()), default=1.0)


def _absolute(core: Cluster, queue: Queue | None, partition: str) -> float:
    if queue is None or (own := queue.shares[partition]).above is None:
        return 1.0
    if core.guarantees_stated:
        return share(core.lanes.unpack(own.guarantee), core.lanes.unpack(own.pool.total))
    if (weights := core.explained.get(("weights", own.above))) is None:  # Once for all the siblings.
        weights = core.explained["weights", own.above] = sum(sibling.weight for sibling in own.above.children())
    return _absolute(core, queue.parent, partition) * own.weight / weights if weights else 0.0


def state_of(queue: Queue) -> pb.QueueState:
    stopped = any(each.settings.stopped for each in queue.lineage)
    return pb.Q_DRAINING if queue.origin is Origin.DRAINING else pb.Q_STOPPED if stopped else pb.Q_RUNNING


def short_name(queue: Queue) -> str:
    return queue.path.rpartition(".")[2]


def labels_of(core: Cluster, queue: Queue) -> list[str]:
    allowed = queue.settings.allowed_partitions
    unbounded = allowed is None or (not allowed and len(core.pools) == 1)
    return [EVERYONE] if unbounded else list(filter(None, map(label_of, allowed or ())))


def pending(queue: Queue) -> tuple[int, Resources]:
    """The tasks that wait in it and beneath it."""
    count, cpus, memory = 0, 0.0, 0.0
    for job in (job for each in queue.walk() for job in each.jobs.values()):
        for ask in job.all_asks():
            count += (tasks := ask.count * ask.members)
            cpus += tasks * ask.size.get(CPUS, 0)
            memory += tasks * ask.size.get(MEMORY, 0)
    return count, {CPUS: min(cpus, 2**62), MEMORY: min(memory, 2**62)}


def info(core: Cluster, queue: Queue, levels: int) -> pb.QueueInfo:
    """With that many levels of children."""
    now, own, tally = standing(core, queue), queue.shares[DEFAULT_PARTITION], queue.tally
    waiting_tasks, wanted = pending(queue)
    sizes = {"allocated": now.used, "reserved": now.claimed, "pending": wanted}
    sizes["available"] = core.lanes.unpack(core.lanes.least(core.lanes.minus(own.ceiling, own.used), own.pool.free))
    statistics = pb.QueueStatistics(
        num_apps_running=tally.running,
        num_apps_pending=tally.jobs - tally.running,
        num_active_users=len(own.users),
        allocated_containers=own.runs,
        pending_containers=waiting_tasks,
    )
    for name, size in sizes.items():
        resource = to_resource(size)
        setattr(statistics, f"{name}_memory_mb", resource.memory)
        setattr(statistics, f"{name}_vcores", resource.virtual_cores)
    most = queue.settings.max_running_jobs
    return pb.QueueInfo(
        queue_name=short_name(queue),
        queue_path=queue.path,
        scheduler_type="CapacityScheduler",
        state=state_of(queue),
        capacity=now.fractions.capacity,
        maximum_capacity=now.fractions.max_capacity,
        current_capacity=now.used_of_guarantee,
        weight=-1 if core.guarantees_stated else own.weight,
        max_parallel_apps=MOST_INT32 if most is None else min(most, MOST_INT32),
        accessible_node_labels=labels_of(core, queue),
        default_node_label_expression=label_of(queue.settings.default_partition) or None,
        preemption_disabled=not core.scheduler.preemption or queue.settings.preemptible is False,
        intra_queue_preemption_disabled=not (core.scheduler.preemption and queue.settings.preempt_by_priority),
        queue_statistics=statistics,
        queue_configurations_map=[
            pb.QueueConfigurationsMap(
                partition_name=label_of(name), queue_configurations=standing(core, queue, name).fractions
            )
            for name in core.pools
        ],
        child_queues=[info(core, child, levels - 1) for child in queue.listed_children()] if levels > 0 else [],
    )


def rights(core: Cluster, caller: Caller, queue: Queue) -> pb.QueueUserACLInfo:
    granted = {
        pb.QACL_SUBMIT_APPLICATIONS: may_submit(core, caller, queue),
        pb.QACL_ADMINISTER_QUEUE: is_admin(core, caller) or administers(caller, queue),
    }
    return pb.QueueUserACLInfo(queue_name=queue.path, user_acls=[right for right, has in granted.items() if has])
