"""Claims and backfill: room is set aside for a needy ask at the moment when a later one would overtake it."""

import math
from collections.abc import Iterable, Iterator
from typing import Final, TypeAlias

from treadle.core import bars
from treadle.core.accounts import Account, dominant_share, is_ahead
from treadle.core.demand import add_claim, add_hold, drop_claim, remove_hold, unpark
from treadle.core.diary import promised_ahead
from treadle.core.entities import Ask, Claim, Hold, Node
from treadle.core.gates import SizeLimit
from treadle.core.lanes import GPU_SHIFT, LANE, LANE_BITS, UNLIMITED, WHOLE, copies
from treadle.core.placement import named_nodes, suits, unbooked
from treadle.core.pool import Pool
from treadle.core.seat_times import ending_runs
from treadle.core.shapes import Form
from treadle.core.space import Space
from treadle.core.state import State

MOST_CLAIMS: Final = 256
_SMALL_PARTITION: Final = 128
_GRANTS_PER_CLAIM: Final = 32
_QUIET_SECONDS: Final = 1.0
_NODES_PLANNED_PER_GRANT: Final = 8
_Seats: TypeAlias = tuple[float, int, Node, int]
"""When room for so many tasks comes on a node, or else how much of it is missing; and the node's serial, for ties."""


def nodes_to_compare(pool: Pool) -> int:
    """All of a partition of up to 128 nodes. In a larger one a few of the most promising are nearly as good."""
    return max(4, _SMALL_PARTITION**2 // max(len(pool.nodes), 1))


def outlook(node: Node, size: int, count: int, now: float) -> tuple[float, float]:
    """When `count` tasks of this size fit, by declared limits; where that is never, the part that is missing now."""
    if node.fits(size, count):
        return (now, 0.0)
    if ending := ending_runs(node):
        paper = node.sketch()
        for run in ending:
            paper.change(-run.held, run.gpus)
            if paper.fits(size, count):
                return (max(run.ends_at, now), 0.0)
    return (math.inf, _missing_part(node, size * count))


def _missing_part(node: Node, wanted: int) -> float:
    missing, part = node.lanes.minus(wanted, node.room), 0.0
    while missing:
        part = max(part, (missing & LANE) / (wanted & LANE or 1))
        missing >>= LANE_BITS
        wanted >>= LANE_BITS
    return part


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
                pool.refile(node)
                pool.gain(node)


def _share_out(node: Node) -> None:
    first, lanes = node.holds[0], node.lanes
    wanted = node.claimed()
    if first.claim.promised:
        node.window = 0.0  # Victims may leave at any moment.
        spare = _beside_promises(node)
    else:
        known = first.claim.start < math.inf
        node.window = first.claim.start if known else 0.0
        if not node.room or (wanted == node.total and not node.devices):
            node.spare = 0
            return
        until = first.claim.start if known else first.outlook[0]
        paper = node.sketch()
        for run in ending_runs(node) if until < math.inf else ():
            if run.ends_at <= until:
                paper.change(-run.held, run.gpus)
        spare = paper.room if take_holds(paper, node.holds) else None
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


def take_holds(paper: Space, holds: list[Hold]) -> bool:
    """Starts those claims on paper. False if one does not fit."""
    for hold in holds:
        for _ in range(hold.count):
            if not paper.lanes.fits(hold.claim.shape.size, paper.room):
                return False
            paper.take(hold.claim.shape.size)
    return True


def park_if_over_limit(state: State, pool: Pool, claim: Claim) -> bool:
    """A claim was charged when it was made, but victims may still hold its part of a limit, or the limit has shrunk."""
    if claim.limited_by is not None:
        return True
    for account in claim.ask.stake.accounts:
        if account.gates and not state.lanes.fits(claim.shape.demand, _left_of_limit(state, account, claim)):
            claim.limited_by, claim.offer = account, 0
            pool.over_limit.setdefault(account, {})[claim] = None
            return True
    return False


def _left_of_limit(state: State, account: Account, claim: Claim) -> int:
    lanes = state.lanes
    left = UNLIMITED * lanes.ones
    for gate in account.gates:
        if isinstance(gate, SizeLimit):
            used = account.used - account.claimed - account.promised + promised_ahead(state, account, claim)
            left = lanes.least(left, lanes.minus(gate.limit, used))
    return left


def wake_within_limits(state: State, pool: Pool) -> None:
    eased, pool.eased = pool.eased, {}
    for account in eased:
        left: dict[bool, int] = {}  # It differs only for the claims of reservations.
        for claim in list(pool.over_limit.get(account, ())):
            if (booked := claim.ask.job.queue.booking is not None) not in left:
                left[booked] = _left_of_limit(state, account, claim)
            if state.lanes.fits(claim.shape.demand, left[booked]):
                unpark(pool, claim)
                claim.announce(claim.shape.bit)
                if _turns_on_its_nodes(claim):
                    pool.make_due(claim)


def _turns_on_its_nodes(claim: Claim) -> bool:
    """Whether it could start on them, or have to give them up."""
    if claim.ask.master or claim.ask.members > 1:
        return True
    return any(node.calendar is not None or node.lanes.fits(claim.shape.size, node.room) for node in claim.holds)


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
    if oldest is not None and oldest.shape.form.where.pinned is None:
        if oldest.ask.members > 1 and oldest.start < math.inf:
            if _move_gang(state, pool, oldest):
                pool.nodes_scanned = len(pool.nodes)
                return True
        elif (not rationed or state.next_run % _GRANTS_PER_CLAIM == 0) and _move_closer(state, oldest, node):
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
    places = _plan(state, pool, ask.shape.form)
    if ask.members > 1 or not places:
        pool.nodes_scanned = len(pool.nodes)
        pool.claims_paid_until = earned + max(_GRANTS_PER_CLAIM, len(pool.nodes) // _NODES_PLANNED_PER_GRANT)
    if places:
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
    if hold is None or not _claimable(node, hold.node.pool, form, hold.count):
        return False
    if outlook(node, form.size, hold.count, state.now) >= max(hold.outlook, (state.now, 0.0)):
        return False
    remove_hold(hold)
    add_hold(claim, node, hold.count)
    return True


def _move_gang(state: State, pool: Pool, claim: Claim) -> bool:
    """Tasks end before their limits, so other nodes come to be ready sooner. It moves only if its start gains."""
    if not pool.regained or claim.start <= state.now or state.next_run < pool.gang_moves_from:
        return False
    pool.regained = False
    if len(pool.nodes) > _SMALL_PARTITION:
        pool.gang_moves_from = state.next_run + len(pool.nodes) // _NODES_PLANNED_PER_GRANT
    seats = _timed_seats(state, pool, claim.shape.form, claim)
    if (start := _start_among(seats, claim.ask.members)) >= claim.start:
        return False
    places = _last_by(seats, start, claim.ask.members)
    for hold in list(claim.holds.values()):
        if places.get(hold.node) != hold.count:
            remove_hold(hold)
    for place, count in places.items():
        if place not in claim.holds:
            add_hold(claim, place, count)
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
        for node in _first_claimable(nodes, pool, form)
    }
    return {min(options, key=options.__getitem__): 1} if options else None


def _first_claimable(nodes: Iterable[Node], pool: Pool, form: Form) -> list[Node]:
    found, most = [], nodes_to_compare(pool)
    for node in nodes:
        if _claimable(node, pool, form):
            found.append(node)
            if len(found) == most:
                break
    return found


def _promising(pool: Pool, form: Form) -> Iterator[Iterable[Node]]:
    if form.where.only is not None:
        yield named_nodes(pool, form.where.only)
        return
    yield pool.fresh
    yield pool.by_room.in_order(backwards=True)
    if pool.timed_runs:
        yield pool.by_next_end.in_order()


def _plan_gang(state: State, pool: Pool, form: Form) -> dict[Node, int] | None:
    seats = _timed_seats(state, pool, form, None)
    if (start := _start_among(seats, form.members)) < math.inf:
        return _last_by(seats, start, form.members)
    # Its start is unknown: it takes all the room that is sure to come, and then goes where least is missing.
    places, most = _filled(sorted(seats), form.members), 1 if form.one_per_node else form.members
    seats = [
        (_missing_part(node, form.size * count), node.serial, node, 1)
        for node in pool.nodes.values()
        if _claimable(node, pool, form)
        for count in range(places.get(node, 0) + 1, seats_in_time(node, form.size, unbooked(node, form, most)) + 1)
    ]
    if len(seats) < (missing := form.members - sum(places.values())):
        return None
    for node, count in _filled(sorted(seats), missing).items():
        places[node] = places.get(node, 0) + count
    return places


def _timed_seats(state: State, pool: Pool, form: Form, own: Claim | None) -> list[_Seats]:
    now, times = state.now, pool.seat_times.of(form.size, form.one_per_node)
    return [
        (at if at > now else now, node.serial, node, count)
        for node in pool.nodes.values()
        if (node.holds[0].claim is own if node.holds else suits(node, form))
        for at, count in (
            _at_most(times[node], unbooked(node, form, form.members, own)) if node.calendar is not None else times[node]
        )
    ]


def _at_most(times: list[tuple[float, int]], most: int) -> Iterator[tuple[float, int]]:
    for at, count in times:
        if most > 0:
            yield at, min(count, most)
        most -= count


def _start_among(seats: list[_Seats], members: int) -> float:
    for at, _, _, count in sorted(seats):
        if (members := members - count) <= 0:
            return at
    return math.inf


def _last_by(seats: list[_Seats], start: float, members: int) -> dict[Node, int]:
    """Of the room that is there by then, takes what comes last, and leaves what is free now to others."""
    return _filled(sorted((-at, serial, node, count) for at, serial, node, count in seats if at <= start), members)


def _filled(seats: Iterable[_Seats], members: int) -> dict[Node, int]:
    places: dict[Node, int] = {}
    for _, _, node, count in seats:
        places[node] = places.get(node, 0) + min(count, members)
        if (members := members - count) <= 0:
            break
    return places


def copies_when_empty(size: int, total: int, most: int) -> int:
    if 0 < (gpus := size >> GPU_SHIFT & LANE) < WHOLE:
        most = min(most, (total >> GPU_SHIFT & LANE) // WHOLE * (WHOLE // gpus))
    return copies(size, total, most)
