"""Claims and backfill: room is set aside for a needy ask at the moment when a later one would overtake it."""

import math
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Final

from treadle.core import bars
from treadle.core.accounts import dominant_share, is_ahead
from treadle.core.demand import add_claim, add_hold, drop_claim, remove_hold
from treadle.core.diary import promised_ahead
from treadle.core.entities import Ask, Claim, Node, Run
from treadle.core.gates import SizeLimit
from treadle.core.lanes import GPU_SHIFT, LANE, LANE_BITS, WHOLE, copies
from treadle.core.placement import named_nodes, suits, unbooked
from treadle.core.pool import Pool
from treadle.core.shapes import Form
from treadle.core.space import Space
from treadle.core.state import State

MOST_CLAIMS: Final = 256
_SMALL_PARTITION: Final = 128
_GRANTS_PER_CLAIM: Final = 32
_QUIET_SECONDS: Final = 1.0


def nodes_to_compare(pool: Pool) -> int:
    """All of a partition of up to 128 nodes. In a larger one a few of the most promising are nearly as good."""
    return max(4, _SMALL_PARTITION**2 // max(len(pool.nodes), 1))


def _ending(node: Node) -> list[Run]:
    if not node.pool.timed_runs:
        return []
    ending = [run for run in node.runs.values() if run.ends_at < math.inf and run not in node.lasting]
    return sorted(ending, key=lambda run: run.ends_at)


def outlook(node: Node, size: int, count: int, now: float) -> tuple[float, float]:
    """When `count` tasks of this size fit, by declared limits; where that is never, the part that is missing now."""
    if node.copies(size, count) == count:
        return (now, 0.0)
    if ending := _ending(node):
        paper = node.sketch()
        for run in ending:
            paper.change(-run.held, run.gpus)
            if paper.lanes.fits(size, paper.room) and paper.copies(size, count) == count:
                return (max(run.ends_at, now), 0.0)
    wanted, missing, part = size * count, node.lanes.minus(size * count, node.room), 0.0
    while missing:
        part = max(part, (missing & LANE) / (wanted & LANE or 1))
        missing >>= LANE_BITS
        wanted >>= LANE_BITS
    return (math.inf, part)


def replan(state: State, pool: Pool) -> None:
    """Brings claims' start times up to date, and with them what others may use of the held nodes."""
    nodes, pool.unplanned = pool.unplanned, {}
    claims: dict[Claim, None] = {}
    for node in nodes:
        for hold in node.holds:
            hold.outlook = outlook(node, hold.claim.shape.size, hold.count, state.now)
            claims[hold.claim] = None
    for claim in claims:
        claim.worst = max(claim.holds.values(), key=lambda hold: hold.outlook)
        if claim.start != claim.worst.outlook[0]:
            claim.start = claim.worst.outlook[0]
            nodes.update(dict.fromkeys(claim.holds))
    for node in nodes:
        if node.holds:
            before = (node.spare, node.window)
            _share_out(node)
            if before != (node.spare, node.window):
                pool.gain(node)


def _share_out(node: Node) -> None:
    first, lanes = node.holds[0], node.lanes
    wanted = sum(hold.claim.shape.size * hold.count for hold in node.holds)
    if first.claim.promised:
        node.window = 0.0  # Victims may leave at any moment.
        spare = _beside_promises(node)
    else:
        known = first.claim.start < math.inf
        node.window = first.claim.start if known else 0.0
        until = first.claim.start if known else first.outlook[0]
        paper = node.sketch()
        for run in _ending(node) if until < math.inf else ():
            if run.ends_at <= until:
                paper.change(-run.held, run.gpus)
        spare = paper.room if take_holds(paper, node) else None
    if spare is None:
        spare = lanes.minus(node.room, wanted) & ~_gpu_lane(wanted)
    if wanted >> GPU_SHIFT & LANE:
        # A fraction could land on the very device that the claim waits for, so only whole devices are spare.
        spare -= (spare >> GPU_SHIFT & LANE) % WHOLE << GPU_SHIFT
    node.spare = lanes.least(node.room, spare)


def _beside_promises(node: Node) -> int | None:
    """The room that none of them needs at its own start. Tasks that leave after that must not be counted on."""
    paper, spare = node.sketch(), node.room
    leaving = sorted((run for run in node.runs.values() if run.outcome is not None), key=lambda run: -run.ends_at)
    for hold in node.holds:
        size = hold.claim.shape.size
        while paper.copies(size, hold.count) < hold.count:
            if not leaving:
                return None
            at = leaving[-1].ends_at
            while leaving and leaving[-1].ends_at == at:
                run = leaving.pop()
                paper.change(-run.held, run.gpus)
        for _ in range(hold.count):
            paper.take(size)
        spare = node.lanes.least(spare, paper.room)
    return spare


def _gpu_lane(wanted: int) -> int:
    return LANE << GPU_SHIFT if wanted >> GPU_SHIFT & LANE else 0


def take_holds(paper: Space, node: Node) -> bool:
    """Starts the node's claims on paper. False if one does not fit."""
    for hold in node.holds:
        for _ in range(hold.count):
            if not paper.lanes.fits(hold.claim.shape.size, paper.room):
                return False
            paper.take(hold.claim.shape.size)
    return True


def within_limits(state: State, claim: Claim) -> bool:
    """A claim was charged when it was made, but victims may still hold its part of a limit, or the limit has shrunk."""
    return not any(
        isinstance(gate, SizeLimit)
        and gate.short_by(
            account.used - account.claimed - account.promised + promised_ahead(state, account, claim),
            claim.shape.demand,
        )
        for account in claim.ask.stake.accounts
        for gate in account.gates
    )


def make_way(state: State, pool: Pool, next_ask: Ask, node: Node) -> bool:
    """Called before `next_ask` takes room on `node`. True if anything changed, so that the pass must look again."""
    rationed = len(pool.nodes) > _SMALL_PARTITION
    if rationed:
        if state.now - pool.overtaken_at >= _QUIET_SECONDS:
            pool.claims_paid_until = state.next_run - MOST_CLAIMS * _GRANTS_PER_CLAIM  # A new burst.
        pool.overtaken_at = state.now
        if state.next_run < pool.claims_paid_until:
            return False
    oldest = next(iter(pool.ordinary), None)
    may_move = not rationed or state.next_run % _GRANTS_PER_CLAIM == 0
    if oldest is not None and may_move and _move_closer(state, oldest, node):
        return True
    if len(pool.ordinary) >= MOST_CLAIMS or pool.held_nodes >= len(pool.nodes):
        return False
    shapes = pool.shapes
    blocked = shapes.wanted ^ shapes.wanted & (pool.maybe | pool.unclaimable | shapes.patient)
    if not blocked:
        return False
    if oldest is not None and dominant_share(pool.root.claimed, pool.scale) >= state.scheduler.claim_share:
        ask: Ask | None = oldest.ask
        if not (oldest.ask.in_line and through_gates(oldest.ask) & blocked and is_ahead(oldest.ask, next_ask)):
            return False
    else:
        ask = pool.root.first(blocked | next_ask.shape.bit)
    if ask is None or ask is next_ask:
        return False
    # On a large, busy cluster most claims would be met elsewhere before they had gathered anything, and each costs
    # several grants. So after a burst, they are rationed by the number of grants.
    earned = max(pool.claims_paid_until, state.next_run - MOST_CLAIMS * _GRANTS_PER_CLAIM)
    pool.claims_paid_until = earned + _GRANTS_PER_CLAIM
    if places := _plan(state, pool, ask.shape.form):
        add_claim(state, ask, places, promised=False)
    else:
        pool.unclaimable |= ask.shape.bit
        bars.put_up(state, pool, ask)
    return True


def through_gates(ask: Ask) -> int:
    mask = ask.shape.bit
    for account in ask.stake.accounts:
        mask = account.through_gates(mask)
    return mask


def _claimable(node: Node, pool: Pool, form: Form, count: int = 1) -> bool:
    if node.holds or node.pool is not pool:
        return False
    return seats_in_time(node, form.size, count) == count == unbooked(node, form, count) and suits(node, form)


def seats_in_time(node: Node, size: int, most: int) -> int:
    """Beside the lasting runs. A claim that waited for one of those could keep out the very work that it waits for."""
    if not node.lasting and not node.withheld:
        return int(node.lanes.fits(size, node.total)) if most == 1 else copies_when_empty(size, node.total, most)
    paper = node.emptied()
    for run in node.lasting:
        paper.change(run.held, run.gpus)
    return paper.copies(size, most)


def drop_if_stuck(state: State, node: Node) -> None:
    """After a run there has begun to rest, or has been suspended."""
    for hold in node.holds.copy():
        if not hold.claim.promised and seats_in_time(node, hold.claim.shape.size, hold.count) < hold.count:
            drop_claim(state, hold.claim)


def _move_closer(state: State, claim: Claim, node: Node) -> bool:
    hold, form = claim.worst, claim.shape.form
    if hold is None or form.where.pinned is not None or not _claimable(node, hold.node.pool, form, hold.count):
        return False
    if outlook(node, form.size, hold.count, state.now) >= max(hold.outlook, (state.now, 0.0)):
        return False
    remove_hold(hold)
    add_hold(claim, node, hold.count)
    return True


def _plan(state: State, pool: Pool, form: Form) -> dict[Node, int] | None:
    """Where the ask can start soonest."""
    if form.where.pinned is not None:
        places = {state.nodes[name]: count for name, count in form.where.pinned}
        return places if all(_claimable(node, pool, form, count) for node, count in places.items()) else None
    if form.members > 1:
        return _plan_gang(state, pool, form)
    options = {
        node: (outlook(node, form.size, 1, state.now), bool(node.devices), node.serial)
        for nodes in _promising(pool, form)
        for node in islice((node for node in nodes if _claimable(node, pool, form)), nodes_to_compare(pool))
    }
    return {min(options, key=options.__getitem__): 1} if options else None


def _promising(pool: Pool, form: Form) -> Iterator[Iterable[Node]]:
    if form.where.only is not None:
        yield named_nodes(pool, form.where.only)
        return
    yield pool.fresh
    yield reversed(pool.by_room.refresh())
    if pool.timed_runs:
        yield pool.by_next_end.refresh()


def _plan_gang(state: State, pool: Pool, form: Form) -> dict[Node, int] | None:
    most = 1 if form.one_per_node else form.members
    seats = [
        (outlook(node, form.size, count, state.now), node.serial, node)
        for node in pool.nodes.values()
        if _claimable(node, pool, form)
        for count in range(1, seats_in_time(node, form.size, unbooked(node, form, most)) + 1)
    ]
    if len(seats) < form.members:
        return None
    seats.sort(key=lambda seat: seat[:2])
    start = seats[form.members - 1][0]
    if start[0] < math.inf:
        # Of the room that is there by then, take what comes last, and leave what is free now to others.
        seats = sorted((seat for seat in seats if seat[0] <= start), key=lambda seat: (-seat[0][0], seat[1]))
    places: dict[Node, int] = {}
    for _, _, node in seats[: form.members]:
        places[node] = places.get(node, 0) + 1
    return places


def copies_when_empty(size: int, total: int, most: int) -> int:
    if 0 < (gpus := size >> GPU_SHIFT & LANE) < WHOLE:
        most = min(most, (total >> GPU_SHIFT & LANE) // WHOLE * (WHOLE // gpus))
    return copies(size, total, most)
