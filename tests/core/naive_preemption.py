"""Who may take whose room, and by brute force whether that would help."""

import math
from itertools import combinations

from tests.core import naive_nodes
from tests.core.amounts import EACH, fits, less, plus, total
from tests.core.facts import Claimed
from tests.core.naive import use
from treadle.model.jobs import MASTER_TASK


def branches(partition, taker, loser):
    """The taker's branch beneath the two jobs' common ancestor, and every queue from the loser's leaf up to there."""
    mine, theirs = partition.leaf(taker).lineage, partition.leaf(loser).lineage
    return [queue for queue in mine if queue not in theirs][-1], [queue for queue in theirs if queue not in mine]


def _stays(charge, gone):
    source = charge.source
    return source.promised if isinstance(source, Claimed) else not source.leaving and source not in gone


def firm_use(partition, queue, gone=()):
    return use(charge for charge in partition.of_queue(queue) if _stays(charge, gone))


def is_within_guarantee(partition, queue, demand):
    """After the grant, in the guaranteed resources that it uses; there must be one."""
    judged = [index for index in EACH if queue.guarantee[index] and demand[index]]
    after = plus(firm_use(partition, queue), demand)
    return bool(judged) and all(after[index] <= queue.guarantee[index] for index in judged)


def is_borrowed(partition, queue, task, gone=()):
    judged = [index for index in EACH if queue.guarantee[index] and task.held[index]]
    used = firm_use(partition, queue, gone)
    return not judged or any(used[index] > queue.guarantee[index] for index in judged)


def together(victims):
    """The groups that can only go whole: a gang, or a master and its tasks."""
    mastered = {task.job.id for task in victims if task.record.task == MASTER_TASK}
    groups = {}
    for task in victims:
        groups.setdefault(task.job.id if task.job.spec.gang or task.job.id in mastered else task, []).append(task)
    return list(groups.values())


def would_start(partition, want, gone, machines, own=None):
    """Once these tasks and all that are leaving have gone, and other promises are kept."""
    seats, leaf = 0, partition.leaf(want.job)
    for machine in machines:
        room = machine.room(without=[task for task in machine.tasks if task.leaving or task in gone])
        promised = [each for each in machine.claims if each.promised for _ in range(each.places[machine.name])]
        if all(room.take(claim.want.size) is not None for claim in promised):
            seats += min(room.holds(want.size), naive_nodes.most_on(want, machine))
    for limit in partition.size_limits(want.job):
        # Ordinary claims keep their place only against their own queue's limits.
        kept = [claim for claim in partition.claims if claim is not own and limit.queue is leaf]
        used = use(charge for charge in limit.charges if _stays(charge, gone) or charge.source in kept)
        if not fits(want.demand, less(limit.most, used)):
            return False
    return seats >= want.members


def _has_ground(partition, want, job):
    """Whether its own branch is within its guarantee, as against that job's."""
    if job.queue == want.job.queue:
        return False
    return is_within_guarantee(partition, branches(partition, want.job, job)[0], want.demand)


def _may_go(partition, want, task, gone):
    facts = partition.facts
    if task.leaving or task.job.spec.no_preempt or task.record.started + facts.scheduler.least_run_time > facts.now:
        return False
    if task.record.partition != want.partition or not _has_ground(partition, want, task.job):
        return False
    _, theirs = branches(partition, want.job, task.job)
    return theirs[0].settings.preemptible is not False and all(is_borrowed(partition, q, task, gone) for q in theirs)


def _can_go_in_some_order(partition, want, tasks, gone=()):
    return not tasks or any(
        _may_go(partition, want, task, gone)
        and _can_go_in_some_order(partition, want, tasks[:index] + tasks[index + 1 :], (*gone, task))
        for index, task in enumerate(tasks)
    )


def node_to_reclaim(partition, want):
    """For one task, and the guarantee as its ground: a node and victims that would do, by trying every set."""
    never = partition.leaf(want.job).settings.reclaim_after == math.inf
    own = next((claim for claim in partition.claims if claim.want is want), None)
    if (
        never
        or want.members > 1
        or (own is None and (partition.refusals(want) - {"queue_limit"} or partition.kept_from(want)))
    ):
        return None
    for machine in naive_nodes.machines_in(partition.facts, want.partition):
        kept = any(claim is not own and not _has_ground(partition, want, claim.want.job) for claim in machine.claims)
        if kept or not naive_nodes.suits(partition.facts, want, machine):
            continue
        alone = [task for task in machine.tasks if not task.job.spec.gang and task.record.task != MASTER_TASK]
        tasks = [task for task in alone if _may_go(partition, want, task, ())]
        if not fits(want.size, plus(machine.room().free, total(task.held for task in tasks))):
            continue
        for victims in (victims for count in range(len(tasks) + 1) for victims in combinations(tasks, count)):
            enough = would_start(partition, want, victims, [machine], own)
            if enough and _can_go_in_some_order(partition, want, victims):
                return machine.name, [task.record.id for task in victims]
    return None
