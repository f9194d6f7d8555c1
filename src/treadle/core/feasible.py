"""Refuses at once a size that could never be granted, and says what could be."""

from typing import Final

from treadle.core.claims import copies_when_empty
from treadle.core.entities import Node
from treadle.core.entitlements import limit_of, refresh_queues, stated
from treadle.core.lanes import UNLIMITED
from treadle.core.locality import where_of
from treadle.core.placement import unsuitable
from treadle.core.queues import Queue
from treadle.core.state import State
from treadle.model.errors import Forbidden, Invalid, Refused, did_you_mean, listed
from treadle.model.jobs import JobSpec
from treadle.model.nodes import DEFAULT_PARTITION
from treadle.model.resources import GPUS, Resources, check_resources, format_amount, format_resources

MOST_RESOURCE_TYPES: Final = 1000


def check_size(state: State, queue: Queue, spec: JobSpec, partition: str, size: Resources, members: int) -> None:
    check_resources(size)
    if (gpus := size.get(GPUS, 0)) > 1 and gpus % 1:
        raise Invalid(
            f"A task takes whole GPUs or a part of one, not {gpus:g}. Ask for {int(gpus)} or {int(gpus) + 1}."
        )
    if partition != DEFAULT_PARTITION and not queue.may_use(partition):
        allowed = listed([DEFAULT_PARTITION, *(queue.settings.allowed_partitions or ())])
        raise Forbidden(f"Queue {queue.path} may not use partition '{partition}'. It may use: {allowed}.")
    for name, most in (queue.settings.task_max or {}).items():
        if size.get(name, 0) > most:
            raise Refused(
                f"Each task needs {format_resources({name: size[name]})}, but queue {queue.path} allows "
                f"{format_amount(name, most)}. Ask for less, or have an operator raise task_max on that queue."
            )
    _check_types(state, size)
    packed = state.lanes.pack(size)
    if any(amount * members >= UNLIMITED for amount in state.lanes.split(packed)):
        raise Refused(f"A gang of {members} tasks of {format_resources(size)} is beyond any cluster. Ask for less.")
    _check_nodes(state, spec, partition, packed, members)
    _check_limits(state, queue, partition, packed * members, spec.no_preempt)


def _check_types(state: State, size: Resources) -> None:
    lanes = state.lanes
    new = [name for name, amount in size.items() if amount and lanes.counts(name) and name not in lanes.shifts]
    if new and state.nodes:
        fix = did_you_mean(new[0], lanes.names) or f" Known resources: {listed(lanes.names)}."
        raise Refused(f"No node has the resource '{new[0]}'.{fix}")
    if len(lanes.names) + len(new) > MOST_RESOURCE_TYPES:
        raise Refused(f"A cluster counts at most {MOST_RESOURCE_TYPES} types of resource. Use those that it has.")


def _check_nodes(state: State, spec: JobSpec, partition: str, size: int, members: int) -> None:
    """With no node to judge by, the job waits for one."""
    pool, lanes, where = state.pools.get(partition), state.lanes, where_of(state, spec, "")
    candidates: list[Node] = []
    seats = 0
    for each in (pool, *pool.lenders) if pool else ():
        for node in each.nodes.values():
            if unsuitable(node, where) in (None, "account"):
                candidates.append(node)
                seats += copies_when_empty(size, node.total, 1 if spec.one_per_node else members)
                if seats >= members:
                    return
    if not candidates:
        return
    needs = format_resources(lanes.unpack(size))
    among = "" if len(candidates) == len(state.nodes) else " that it may use"
    if seats:
        apart = ", one to a node" if spec.one_per_node else ""
        raise Refused(
            f"The gang needs {members} tasks of {needs} at once{apart}, but the nodes{among} could hold {seats}. "
            "Ask for fewer or smaller tasks."
        )

    def missing(node: Node) -> float:
        pairs = zip(lanes.split(lanes.minus(size, node.total)), lanes.split(size), strict=True)
        return sum(short / wanted for short, wanted in pairs if wanted)

    nearest = min(candidates, key=missing)
    raise Refused(
        f"Each task needs {needs}, and no node{among} could ever hold that. The largest, {nearest.name}, has "
        f"{_exactly(lanes.unpack(nearest.total & lanes.present(size), size))}. Ask for at most that."
    )


def _exactly(resources: Resources) -> str:
    return ", ".join(format_resources({name: amount}) for name, amount in resources.items())


def _check_limits(state: State, queue: Queue, partition: str, demand: int, no_preempt: bool) -> None:
    pool, lanes = state.pools.get(partition), state.lanes
    # Fractions are of all known nodes, also those that are down. With none, a fraction rules nothing out.
    total = pool.known if pool and pool.known else UNLIMITED * lanes.ones
    ceiling = total
    limits = [(each, "limit", stated(each, partition).limit) for each in reversed(queue.lineage)]
    for each, setting, portion in [*limits, (queue, "user_limit", queue.settings.user_limit)]:
        if portion:
            limit = limit_of(lanes, portion, ceiling, total)
            ceiling = lanes.least(ceiling, limit)
            _require_within(state, demand, limit, f"the {setting} of queue {each.path}")
    if no_preempt and state.guarantees_stated and pool is not None and pool.total and pool.total == pool.known:
        refresh_queues(state)
        guarantee = queue.shares[partition].guarantee if queue.shares else None
        if guarantee is not None:
            bound = demand & lanes.present(guarantee) if guarantee else demand
            _require_within(
                state, bound, guarantee, f"the guarantee of queue {queue.path}, which bounds --no-preempt jobs,"
            )


def _require_within(state: State, demand: int, most: int, what: str) -> None:
    lanes = state.lanes
    if short := lanes.present(lanes.minus(demand, most)):
        raise Refused(
            f"The job needs {format_resources(lanes.unpack(demand & short))} at once, but {what} is "
            f"{_exactly(lanes.unpack(most & short, demand & short))}. Ask for at most that, or use another queue."
        )
