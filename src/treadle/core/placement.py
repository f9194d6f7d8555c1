"""Which nodes an ask gets."""

from collections.abc import Collection, Container, Iterable
from typing import Final

from treadle.core.entities import Ask, Claim, Node
from treadle.core.lanes import GPU_SHIFT, LANE, LANE_BITS, WHOLE, copies
from treadle.core.locality import is_named, preferred_racks
from treadle.core.node_index import looseness, tightness
from treadle.core.pool import Pool
from treadle.core.shapes import Form, Shape, Where
from treadle.core.state import State
from treadle.model.nodes import NodeState

_FEW_NODES: Final = 4
_MOST_NAMED_NODES: Final = 64  # Beyond this, the index is tried first.
ROOMS_WEIGHED: Final = 32
_INDEXED_LANES: Final = (1 << GPU_SHIFT + LANE_BITS) - 1
ANYWHERE: Final = Where()


def unsuitable(node: Node, where: Where) -> str | None:
    """The test that rules the node out whatever runs on it."""
    if where.only is not None and not (is_named(node, where.only) and is_named(node, where.also_in or where.only)):
        return "only"
    if where.avoid and is_named(node, where.avoid):
        return "avoid"
    for key, values in where.require:
        if node.attributes.get(key) not in values:
            return "require"
    spec = node.spec
    if spec.only_user is not None and spec.only_user != where.account:
        return "account"
    if where.by_rpc and not spec.rpc_port:
        return "rpc"
    if spec.node_manager and not where.by_rpc:
        return "node_manager"
    return "root" if where.account == "root" and not spec.allow_root else None


def crowds_out_tasks(node: Node, form: Form) -> bool:
    """Whether a master here would leave no node on which the tasks of some master could ever run."""
    pool, lanes = node.pool, node.lanes
    if pool.task_sizes and _lacks_room(pool, form.task_size):
        return True
    before = lanes.minus(node.total, node.masters)
    after = lanes.minus(before, form.size)
    for task in (form.task_size, *pool.task_sizes):
        if lanes.fits(task, before) and not lanes.fits(task, after):
            others = pool.nodes.values()
            if not any(
                other.open and other is not node and lanes.fits(task, lanes.minus(other.total, other.masters))
                for other in others
            ):
                # The first master must start somewhere. Its tasks may turn out smaller than it said.
                return bool(pool.task_sizes) or any(
                    other.open
                    and other is not node
                    and lanes.fits(form.size, other.total)
                    and not unsuitable(other, form.where)
                    for other in others
                )
    return False


def _lacks_room(pool: Pool, task: int) -> bool:
    """Whether each node that could hold such a task has too many masters for it."""
    if task not in pool.lacks_room:
        lanes, lacks = pool.lanes, False
        for node in pool.nodes.values():
            if node.open and lanes.fits(task, node.total):
                lacks = not lanes.fits(task, lanes.minus(node.total, node.masters))
                if not lacks:
                    break
        pool.lacks_room[task] = lacks
    return pool.lacks_room[task]


def is_barred(node: Node) -> bool:
    return node.pool.bar is not None and node in node.pool.bar.nodes


def _takes_master(node: Node, form: Form, claim: Claim | None) -> bool:
    if claim is None or not claim.promised or node not in claim.holds:
        return not is_barred(node) and not crowds_out_tasks(node, form)
    # It already counts among this node's masters.
    node.pool.count_master(node, form.size, form.task_size, -1)
    crowds = crowds_out_tasks(node, form)
    node.pool.count_master(node, form.size, form.task_size, 1)
    return not crowds


def suits(node: Node, form: Form, claim: Claim | None = None) -> bool:
    if form.where.pinned is not None:
        return node.state is NodeState.UP
    return node.open and unsuitable(node, form.where) is None and (not form.master or _takes_master(node, form, claim))


def unbooked(node: Node, form: Form, most: int, claim: Claim | None = None) -> int:
    """How many such tasks, up to `most`, leave reservations their room on the node."""
    return most if node.calendar is None else node.calendar.allows(node, form, most, claim)


def capacity(state: State, node: Node, form: Form, most: int, claim: Claim | None) -> int:
    """How many such tasks could start on the node now, up to `most`, without delaying another's claim."""
    if not node.lanes.fits(form.size, node.room):
        return 0
    if most == 1 and not node.holds and node.calendar is None:
        return 1
    count = 1 if most == 1 or (node.free == form.size and form.size) else node.copies(form.size, most)
    if node.calendar is not None and count:
        count = node.calendar.allows(node, form, count, claim)
    if not count or not node.holds:
        return count
    if claim is not None and node in claim.holds:
        return count if len(node.holds) == 1 else min(count, claim.holds[node].count)
    if state.now + form.duration + state.scheduler.grace <= node.window:
        return count
    if not node.lanes.fits(form.size, node.spare):
        return 0
    gpus = form.size >> GPU_SHIFT & LANE
    return copies(form.size, node.spare, 1 if 0 < gpus < WHOLE else count)


def find(state: State, ask: Ask, claim: Claim | None = None) -> list[Node] | None:
    """A node for each task of one grant."""
    pool, form = ask.stake.pool, ask.shape.form
    if form.where.pinned is not None:
        pinned = [(state.nodes[name], count) for name, count in form.where.pinned]
        fit = all(suits(node, form) and capacity(state, node, form, count, claim) == count for node, count in pinned)
        return [run.node for run in ask.grows or ()] if fit else None
    if form.members > 1:
        return _find_gang(state, ask, claim)
    node = _obvious_choice(state, ask, pool) if claim is None else None
    if node is None or not _takes_one(state, node, form, claim):
        node = _first_choice(state, ask, pool, claim)
    if node is None:
        return None
    if node.devices and node.pool.gpu_mix.common and not _spreads(state, ask):
        return [_sparing_gpus(state, ask, claim)]
    return [node]


def _takes_one(state: State, node: Node, form: Form, claim: Claim | None) -> bool:
    return capacity(state, node, form, 1, claim) > 0 and suits(node, form, claim)


def _first_choice(state: State, ask: Ask, pool: Pool, claim: Claim | None) -> Node | None:
    for nodes in _choices(state, ask, pool, claim):
        for node in nodes:
            if _takes_one(state, node, ask.shape.form, claim):
                return node
    return None


def _obvious_choice(state: State, ask: Ask, pool: Pool) -> Node | None:
    """The node that `_choices` would begin with, where that is plain. It nearly always does; generators are dear."""
    if ask.nodes or ask.racks:
        return None
    if _only_on_fresh(pool, ask.shape):
        if len(pool.fresh) == 1:
            for node in pool.fresh:
                return node
        return None
    if ask.shape.form.where.only is not None or _spreads(state, ask):
        return None
    return pool.by_room.tightest(ask.shape.size)


def _only_on_fresh(pool: Pool, shape: Shape) -> bool:
    return len(pool.fresh) <= _FEW_NODES and not pool.loose & shape.bit and shape.form.members == 1


def _spreads(state: State, ask: Ask) -> bool:
    spread = ask.job.spec.spread
    return state.scheduler.spread if spread is None else spread


def _sparing_gpus(state: State, ask: Ask, claim: Claim | None) -> Node:
    """For a task that must go to a node with GPUs: of the tightest fits, the one where later tasks lose least."""
    form = ask.shape.form
    kind, rooms = (form.size, form.where.require), set()
    losses: dict[Node, int] = {}
    for nodes in _choices(state, ask, ask.stake.pool, claim, losses):
        for node in nodes:
            room = node.offered() & _INDEXED_LANES
            if room not in rooms and _takes_one(state, node, form, claim):
                rooms.add(room)
                losses[node] = node.pool.gpu_mix.loss(node, kind)
                if len(losses) == ROOMS_WEIGHED or not losses[node]:
                    break
        if losses:
            break
    return min(losses, key=losses.__getitem__)


def note_gpus(ask: Ask, node: Node) -> None:
    """Of a grant. A gang counts once, or one job would outweigh all the others."""
    form = ask.shape.form
    if form.size >> GPU_SHIFT & LANE and ask.grows is None:
        node.pool.gpu_mix.note((form.size, form.where.require))


def _find_gang(state: State, ask: Ask, claim: Claim | None) -> list[Node] | None:
    pool, form = ask.stake.pool, ask.shape.form
    if not state.lanes.fits(ask.shape.demand, pool.free_with_lenders()):
        return None
    found: list[Node] = []
    seen: set[Node] = set()
    for nodes in _choices(state, ask, pool, claim):
        for node in nodes:
            if node not in seen:
                seen.add(node)
                most = 1 if form.one_per_node else form.members - len(found)
                if (count := capacity(state, node, form, most, claim)) and suits(node, form):
                    found += [node] * count
                    if len(found) == form.members:
                        return found
    return None


def _choices(
    state: State, ask: Ask, pool: Pool, claim: Claim | None, weighed: Container[Node] = ()
) -> Iterable[Iterable[Node]]:
    """Runs of nodes, each in order of preference. They may hold nodes that will not do."""
    shape, spread = ask.shape, _spreads(state, ask)
    if claim is not None:
        yield claim.holds
    if _only_on_fresh(pool, shape):
        fresh = sorted(pool.fresh, key=looseness if spread else tightness) if len(pool.fresh) > 1 else pool.fresh
        if ask.nodes or ask.racks:
            yield [node for node in fresh if is_named(node, ask.nodes)]
            if len(fresh) > 1:
                racks = preferred_racks(state, ask)
                yield [node for node in fresh if is_named(node, racks)]
        yield fresh
    else:
        if ask.nodes or ask.racks:
            yield _in_order(pool, shape.size, ask.nodes, spread, weighed)
            yield _in_order(pool, shape.size, preferred_racks(state, ask), spread, weighed)
        yield _in_order(pool, shape.size, shape.form.where.only, spread, weighed)
    for lender in pool.lenders:
        # What is borrowed may have to go at any time.
        if lender.lending and not (shape.form.master or shape.form.no_preempt):
            yield _in_order(lender, shape.size, shape.form.where.only, spread, weighed)


def _in_order(
    pool: Pool, size: int, names: Collection[str] | None, spread: bool, weighed: Container[Node]
) -> Iterable[Node]:
    nodes = pool.by_looseness.loosest_first(size) if spread else pool.by_room.tightest_first(size, weighed)
    return nodes if names is None else _named(pool, nodes, size, names, spread)


def _named(pool: Pool, indexed: Iterable[Node], size: int, names: Collection[str], spread: bool) -> Iterable[Node]:
    """The index may find one of many sooner than looking at each would. It gets about as many steps as that takes."""
    rack = pool.racks.get(next(iter(names), ""))  # The first name stands for all: a rack's, or else one node's.
    steps = len(names) * (1 if rack is None else len(rack))
    if steps > _MOST_NAMED_NODES:
        for node in indexed:
            if is_named(node, names):
                yield node
            elif not (steps := steps - 1):
                break
        if steps:
            return
    roomy = [node for node in _each_named(pool, names) if node.lanes.fits(size, node.offered())]
    yield from sorted(roomy, key=looseness if spread else tightness) if len(roomy) > 1 else roomy


def named_nodes(pool: Pool, names: frozenset[str]) -> list[Node]:
    """In the order in which they joined."""
    return sorted(_each_named(pool, names), key=lambda node: node.serial)


def _each_named(pool: Pool, names: Collection[str]) -> list[Node]:
    nodes = [node for name in names for node in pool.racks.get(name, ())]
    return nodes + [pool.nodes[name] for name in names if name in pool.nodes and pool.nodes[name].rack not in names]
