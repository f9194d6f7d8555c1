"""The life of a node, and what follows for its partition."""

from collections.abc import Iterator
from contextlib import contextmanager

from treadle.core import adoption, drains, endings, silence
from treadle.core.access import require_admin
from treadle.core.demand import drop_claim, reshape, stake_in
from treadle.core.diary import ALWAYS
from treadle.core.entities import Node
from treadle.core.lives import NODE_LIFE, Trigger
from treadle.core.runs import occupy, vacate
from treadle.core.state import State
from treadle.model.errors import Invalid, NotFound, Refused, did_you_mean
from treadle.model.events import ChangeNode, NodeAway, NodeJoined, NodeLost, RemoveNode
from treadle.model.jobs import Outcome, RunState
from treadle.model.nodes import NodeChanges, NodeRecord, NodeSpec, NodeState
from treadle.model.resources import CPUS, GPUS, MEMORY, MOST_GPUS_ON_A_NODE, Resources, check_resources


def add(state: State, record: NodeRecord) -> Node:
    pool = state.pool(record.changes.partition or record.spec.partition)
    node = state.nodes[record.spec.name] = Node(state.lanes, record, pool, state.next_serial())
    _join_pool(state, node)
    _after_change(state, node, 0)
    state.diary.open_up(ALWAYS)
    return node


def _count(state: State, node: Node, sign: int) -> None:
    pool = node.pool
    silence.count(state, node, sign)
    pool.known += sign * node.total
    if node.counts():
        pool.total += sign * node.total
    if node.open:
        pool.free += sign * node.free
    if node.resources.get(CPUS) and node.resources.get(MEMORY):
        ratio = node.resources[MEMORY] / node.resources[CPUS]
        if count := pool.memory_ratios.pop(ratio, 0) + sign:
            pool.memory_ratios[ratio] = count
        state.ratios_changed = state.ratios_changed or count < 2
    pool.touch(node)


def is_excluded(state: State, spec: NodeSpec) -> bool:
    names, allowed = (spec.name, spec.host, spec.address), state.allowed_nodes
    if not state.excluded_nodes.isdisjoint(names):
        return True
    # A name without its domain lets a node in. It puts none out: a stale line that Hadoop ignores must stop no work.
    return allowed is not None and allowed.isdisjoint(names) and spec.host.partition(".")[0] not in allowed


def _join_pool(state: State, node: Node) -> None:
    spec, changes = node.spec, node.changes
    node.resources = spec.total | changes.total
    node.rack = changes.rack or spec.rack
    node.attributes = {key: value for key, value in (spec.attributes | changes.attributes).items() if value}
    node.drained = bool(changes.drained) or is_excluded(state, spec)
    drains.follow(state, node)
    node.open = node.state is NodeState.UP and not node.drained and not spec.condition.unfit
    node.withheld = spec.condition.withheld
    node.resize(state.lanes.pack(node.resources, round_up=False))
    node.pool.nodes[node.name] = node
    node.pool.racks.setdefault(node.rack, {})[node] = None
    _count(state, node, 1)
    silence.follow(state, node)


def _leave_pool(state: State, node: Node) -> None:
    while node.holds:
        drop_claim(state, node.holds[0].claim)
    pool = node.pool
    _count(state, node, -1)
    node.open = False
    pool.fresh.pop(node, None)
    del pool.nodes[node.name], pool.racks[node.rack][node]
    if not pool.racks[node.rack]:
        del pool.racks[node.rack]


def _after_change(state: State, node: Node, total_before: int) -> None:
    pool = node.pool
    if pool.total != total_before:
        for each in (pool, pool.borrower or pool):
            each.stale[each.root] = None
    state.diary.nodes_changed = state.diary.in_use
    if node.name in state.diary.calendars:
        state.diary.doubted.add(node.name)
    pool.unclaimable = 0
    pool.gain(node)
    pool.wake_masters()
    user = node.spec.only_user
    if user is not None and user not in state.accounts_named:
        state.accounts_named.add(user)
        for job in state.jobs.values():
            for ask in job.all_asks() if job.user == user else ():
                reshape(state, ask)


@contextmanager
def changing(state: State, node: Node) -> Iterator[None]:
    """Inside, the node's spec, changes and state may be set."""
    old_pool, total_before, offer = node.pool, node.pool.total, _offer(node)
    _leave_pool(state, node)
    yield
    pool = state.pool(node.changes.partition or node.spec.partition)
    moved = list(node.runs.values()) if pool is not old_pool else []
    for run in moved:
        vacate(run)
    if pool is not old_pool:
        _after_change(state, node, total_before)
        node.pool, total_before = pool, pool.total
    for run in moved:
        # Its runs count in the node's new partition, or they would seem to have borrowed it.
        if run.stake.pool is old_pool:
            run.stake = stake_in(state, run.job, pool)
            state.effects.changed.append(run)
        occupy(state, run, new=False)
    _join_pool(state, node)
    _after_change(state, node, total_before)
    if _offer(node) not in (None, offer):
        state.diary.open_up(ALWAYS)
    state.effects.nodes[node.name] = node


def _offer(node: Node) -> object:
    """All that decides what can be booked on it."""
    return (node.pool, node.total, node.spec) if node.counts() else None


def _check_total(total: Resources) -> None:
    check_resources(total)
    if (gpus := total.get(GPUS, 0)) % 1 or gpus > MOST_GPUS_ON_A_NODE:
        raise Invalid(f"A node has a whole number of GPUs, up to {MOST_GPUS_ON_A_NODE}, not {gpus:g}.")


def _node_named(state: State, name: str) -> Node:
    node = state.nodes.get(name)
    if node is None:
        raise NotFound(
            f"There is no node '{name}'." + (did_you_mean(name, state.nodes) or " `treadle nodes` lists them.")
        )
    return node


def on_joined(state: State, event: NodeJoined) -> None:
    spec = event.spec
    _check_total(spec.total)
    node = state.nodes.get(spec.name)
    if node is None:
        state.effects.nodes[spec.name] = add(state, NodeRecord(spec=spec, changes=NodeChanges(), state=NodeState.UP))
        return
    given_up, node.given_up = node.given_up, {}
    if spec.instance != node.spec.instance:
        rebooted = spec.boot != node.spec.boot
        cause = "was rebooted" if rebooted else "was restarted, or its agent's work folder is gone"
        _lose_runs(state, node, f"Node {node.name} {cause}.")
        given_up.clear()
    with changing(state, node):
        node.spec, node.state = spec, NODE_LIFE[node.state, Trigger.JOIN]
    if given_up:
        adoption.adopt(state, node, [given_up[run] for run in event.runs if run in given_up])


def on_away(state: State, event: NodeAway) -> None:
    node = state.nodes.get(event.node)
    if node is not None and node.state is NodeState.UP:
        with changing(state, node):
            node.state = NODE_LIFE[node.state, Trigger.DISCONNECT]


def on_lost(state: State, event: NodeLost) -> None:
    lose(state, _node_named(state, event.node), f"Node {event.node} was lost.")


def lose(state: State, node: Node, message: str) -> None:
    with changing(state, node):
        node.state = NODE_LIFE[node.state, Trigger.LOSE]
    runs = list(node.runs.values())
    for run in runs:
        if run.state is RunState.STOPPING:
            run.time_left = 0.0  # It is not adopted: its status after SIGTERM would pass for its result.
    _lose_runs(state, node, message)
    node.given_up |= {run.id: run.record() for run in runs if run.again}


def _lose_runs(state: State, node: Node, message: str) -> None:
    for run in list(node.runs.values()):
        if run.state is not RunState.ENDED:
            endings.end_run(state, run, Outcome.LOST, None, message)


def on_change(state: State, event: ChangeNode) -> None:
    require_admin(state, event.by, "change a node")
    node, new = _node_named(state, event.node), event.changes
    _check_total(new.total)
    if node.spec.gpu_ids and new.total.get(GPUS, 0) > len(node.spec.gpu_ids):
        raise Refused(
            f"The agent of {node.name} has {len(node.spec.gpu_ids)} GPUs. Start it with --gpus to offer more."
        )
    old, drain_deadline = node.changes, drains.deadline_after(state, node, event)
    with changing(state, node):
        node.drain_deadline = drain_deadline
        node.changes = NodeChanges(
            total=old.total | new.total,
            rack=old.rack if new.rack is None else new.rack or None,
            partition=old.partition if new.partition is None else new.partition or None,
            attributes=old.attributes | new.attributes,
            drained=old.drained if new.drained is None else new.drained,
        )


def on_remove(state: State, event: RemoveNode) -> None:
    require_admin(state, event.by, "remove a node")
    node = _node_named(state, event.node)
    if node.runs and node.state is NodeState.UP:
        raise Refused(
            f"Node {node.name} still runs {len(node.runs)} tasks. Drain it, and remove it when they have ended."
        )
    lose(state, node, f"Node {node.name} was removed.")
    _leave_pool(state, node)
    drains.forget(node)
    del state.nodes[node.name]
    state.effects.nodes[node.name] = None
