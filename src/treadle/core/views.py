"""The core's state as users see it."""

from collections.abc import Callable
from functools import cache
from itertools import islice

from treadle.core import queue_tree
from treadle.core.entities import Node
from treadle.core.entitlements import refresh_lineage, refresh_queues
from treadle.core.queues import Origin, Queue
from treadle.core.silence import is_spared
from treadle.core.state import State
from treadle.core.why import why
from treadle.model import views
from treadle.model.nodes import NodeState
from treadle.model.resources import Resources


def job_info(state: State, job_id: int, brief: bool = False) -> views.JobInfo:
    job = state.jobs[job_id]
    refresh_lineage(state, job.queue)
    info = views.job_info(job.record(), len(job.runs), why(state, job, brief))
    # A master may have no port where its tasks do.
    info.address = next((run.address for run in islice(job.runs.values(), 2) if run.address), None)
    return info


def queue_path(state: State, name: str) -> str:
    queue = queue_tree.lookup(state, name)
    if queue is None:
        raise queue_tree.unknown(state, name)
    return queue.path


def queue_infos(state: State) -> list[views.QueueInfo]:
    return [queue_info(state, queue, partition) for queue, partition in listed_queues(state)]


def listed_queues(state: State) -> list[tuple[Queue, str]]:
    """Partition by partition, each as a tree with parents first."""
    refresh_queues(state)
    pools = [pool for _, pool in sorted(state.pools.items()) if pool.nodes or pool.root.waiting or pool.root.used]
    pools.sort(key=lambda pool: pool is not state.default_pool)
    return [
        (queue, pool.name) for pool in pools or [state.default_pool] for queue in state.root.walk() if queue.is_listed
    ]


def queue_info(state: State, queue: Queue, partition: str) -> views.QueueInfo:
    share, tally, unpack = queue.shares[partition], queue.tally, state.lanes.unpack
    stopped = any(each.settings.stopped for each in queue.lineage)
    claimed, total = share.claimed + share.promised, share.pool.total
    return views.QueueInfo(
        name=queue.path,
        partition=partition,
        state="draining" if queue.origin is Origin.DRAINING else "stopped" if stopped else "open",
        leaf=queue.is_leaf,
        on_demand=queue.origin is Origin.ON_DEMAND,
        order=queue.order.value,
        weight=share.weight,
        guarantee=unpack(share.guarantee),
        limit=unpack(share.ceiling, total),
        used=unpack(share.used - claimed, total),
        claimed=unpack(claimed),
        running_tasks=share.runs,
        waiting_jobs=tally.waiting,
        running_jobs=tally.running,
        held_jobs=tally.held,
        suspended_jobs=tally.suspended,
    )


def node_infos(state: State) -> list[views.NodeInfo]:
    unpack = cache(state.lanes.unpack)  # Most nodes have their amounts in common with others.
    return [node_info(state, node, unpack) for node in state.nodes.values()]


def node_info(state: State, node: Node, unpack: Callable[[int, int], Resources] | None = None) -> views.NodeInfo:
    unpack = unpack or state.lanes.unpack
    draining = node.drained and node.state is NodeState.UP
    return views.NodeInfo(
        name=node.name,
        state=("draining" if node.runs else "drained") if draining else node.state.value,
        rack=node.rack,
        partition=node.pool.name,
        attributes=node.attributes,
        total=node.resources,
        used=unpack(node.used, node.total),
        free=unpack(node.free, node.total),
        over=unpack(state.lanes.minus(node.used, node.total), 0),
        claimed=unpack(node.claimed() if node.holds else 0, 0),
        running_tasks=len(node.runs),
        only_user=node.spec.only_user,
        allow_root=node.spec.allow_root,
        node_manager=node.spec.node_manager,
        drain_deadline=node.drain_deadline,
        expiry_paused=is_spared(state, node),
        condition=node.spec.condition,
    )
