"""The pass: again and again, the neediest ask that fits somewhere gets one grant."""

from typing import Final

from treadle.core import bars, claims, earmarks, entitlements, preemption
from treadle.core.demand import drop_claim, lift_claim
from treadle.core.diary import awaits_start
from treadle.core.entities import Claim
from treadle.core.grants import grant
from treadle.core.placement import find, note_gpus, suits, unbooked
from treadle.core.pool import Pool
from treadle.core.seating import follow_memory_share
from treadle.core.slots import seat_waiting_jobs
from treadle.core.state import State
from treadle.core.used_up import leave_out_used_up

# A step is about as long as the plainest grant.
_STEPS_ON_A_GPU_NODE: Final = 9
_STEPS_TO_START_A_JOB: Final = 2
_STEPS_FOR_A_SEARCH: Final = 3
_STEPS_FOR_A_CLAIM: Final = 30
_REFRESHED_AT_ONCE: Final = 3000


def catch_up(state: State) -> None:
    """Works out what follows from changed nodes and queues, once for any number of changes."""
    if state.ratios_changed:
        follow_memory_share(state)
    new_resource = state.lanes_divided != len(state.lanes.names)
    if new_resource or any(pool.stale or pool.moving_caps or pool.fair_shares for pool in state.pool_order):
        entitlements.refresh_queues(state)


def catch_up_somewhat(state: State) -> bool:
    """True if queues' amounts are left to work out. The turns grow, so a stream of changes cannot hold off grants."""
    for pool in state.pool_order:
        if pool.stale and entitlements.refresh_some(state, _REFRESHED_AT_ONCE << state.turns_behind // 16):
            state.turns_behind += 1
            return True
    state.turns_behind = 0
    return False


def run(state: State, steps: int) -> bool:
    """Makes at most `steps` decisions. False if nothing more can be granted."""
    catch_up(state)
    seat_waiting_jobs(state)
    pools, default, horizon = state.pool_order, state.default_pool, state.now + state.scheduler.grace
    while steps > 0:
        for lender in default.lenders:
            if lender.lending == bool(lender.root.waiting):
                lender.lending = not lender.lending
                if lender.lending:
                    default.reconsider(default.shapes.all)
        for pool in pools:
            if pool.restless:
                steps -= _step(state, pool, horizon)
                break
        else:
            return False
    return True


def run_to_rest(state: State) -> None:
    while run(state, 1000):
        pass


def schedule(state: State, steps: int) -> bool:
    """Preemption is looked at only when nothing can be granted without it."""
    return run(state, steps) or any(preemption.review(state, pool) for pool in state.pool_order)


def _step(state: State, pool: Pool, horizon: float) -> int:
    """Returns how many steps it counts for."""
    if pool.unplanned:
        claims.replan(state, pool)
    if pool.gained:
        pool.take_in_gains(horizon)
    if pool.earmarks and earmarks.lift_used(pool):
        return 1
    if pool.claim_line.members and _serve_claim(state, pool, horizon):
        return _STEPS_FOR_A_SEARCH
    wanted = pool.shapes.wanted
    mask = pool.maybe & wanted
    ask = pool.root.first(mask) if mask else None
    if ask is None:
        if pool.earmarks and earmarks.lift_hopeless(pool):
            return 1
        if pool.bar is None or not bars.lift_if_idle(state, pool, pool.bar):
            pool.settle(horizon)
        return 1
    nodes = find(state, ask)
    if nodes is None:
        pool.rule_out(ask.shape, horizon)
        pool.sift(horizon)
        return _STEPS_FOR_A_SEARCH
    if leave_out_used_up(pool):
        return 1
    if ask.stake.may_earmark(state.now) and earmarks.set_aside(pool, ask, state.now):
        return 1
    if (mask != wanted or pool.ordinary) and claims.make_way(state, pool, ask, nodes[0]):
        scanned, pool.nodes_scanned = pool.nodes_scanned, 0
        return _STEPS_FOR_A_CLAIM + scanned // 4
    steps = len(nodes) if ask.job.has_slot else len(nodes) + _STEPS_TO_START_A_JOB
    if nodes[0].devices:
        note_gpus(ask, nodes[0])
        steps += _STEPS_ON_A_GPU_NODE
    grant(state, ask, nodes)
    if 0 < len(pool.fresh) <= 2 and not pool.unplanned:
        pool.narrow(horizon)
    return steps


def _serve_claim(state: State, pool: Pool, horizon: float) -> bool:
    claim = _next_claim(state, pool)
    if claim is None:
        return False
    pool.strike_due(claim)
    if awaits_start(claim):
        claim.offer = 0  # Until its reservation starts; see booked_queues.py.
    elif claims.park_if_over_limit(state, pool, claim):
        pass
    elif (nodes := find(state, claim.ask, claim)) is not None:
        lift_claim(claim)
        note_gpus(claim.ask, nodes[0])
        grant(state, claim.ask, nodes)
    elif claim.ask.master and not all(suits(node, claim.shape.form, claim) for node in claim.holds):
        drop_claim(state, claim)  # The tasks of other masters need that room by now.
    elif state.diary.calendars and any(
        unbooked(node, claim.shape.form, hold.count, claim) < hold.count for node, hold in claim.holds.items()
    ):
        drop_claim(state, claim)  # By now it would still be there when a reservation starts.
    elif pool.maybe & claim.shape.bit:
        if claim.shape.form.members > 1:
            # Each gang has nodes of its own to add, so this one's failure says nothing about the others.
            for other in pool.claim_line.offering(claim.shape.bit):
                if other is not claim and isinstance(other, Claim):
                    pool.make_due(other)
        pool.rule_out(claim.shape, horizon)
    return True


def _next_claim(state: State, pool: Pool) -> Claim | None:
    """The first of those whose own node gained room, or that may fit elsewhere."""
    if pool.eased:
        claims.wake_within_limits(state, pool)
    first = pool.first_due()
    if pool.claim_line.offer & pool.maybe:
        for member in pool.claim_line.offering(pool.maybe):
            if isinstance(member, Claim) and member.limited_by is None:
                return member if first is None or member.key < first.key else first
    return first
