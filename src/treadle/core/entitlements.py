"""From settings and the size of a partition to each queue's guarantee, limits, weight and gates."""

from __future__ import annotations

from typing import Final

from treadle.core import booked_gates
from treadle.core.accounts import Account, QueueShare, Scale, UserShare, dominant_share
from treadle.core.gates import AmountGate, Gate, InsideGuarantee, RunningJobs, SizeLimit, TaskRoom
from treadle.core.lanes import LANE, LANE_BITS, MEMORY_SHIFT, UNLIMITED, Lanes, to_steps
from treadle.core.master_limits import MasterCap, follow_moving_caps
from treadle.core.pool import Pool
from treadle.core.queues import Origin, Queue
from treadle.core.state import State
from treadle.core.user_shares import Crowd, GuaranteeMultiple, LeastShare
from treadle.model.nodes import DEFAULT_PARTITION
from treadle.model.resources import MEMORY
from treadle.model.settings import (
    EVERYONE,
    AboveLimit,
    Basis,
    BelowGuarantee,
    Measure,
    Order,
    Part,
    PartitionShare,
    Portion,
    part_of,
)
from treadle.model.units import MIB

_WORK_FOR_A_QUEUE: Final = 12  # A user's account counts for 1.


def stated(queue: Queue, partition: str) -> PartitionShare:
    """What the queue's settings say for one partition."""
    settings = queue.settings
    own = settings.partitions.get(partition) or PartitionShare()
    guarantee = settings.guarantee if own.guarantee is None else own.guarantee
    entitled = queue.origin is not Origin.DRAINING and (partition == DEFAULT_PARTITION or queue.may_use(partition))
    return PartitionShare(
        guarantee=guarantee if entitled else None,
        limit=settings.limit if own.limit is None else own.limit,
        weight=settings.weight if own.weight is None else own.weight,
        master_limit=settings.master_limit if own.master_limit is None else own.master_limit,
        user_master_limit=settings.user_master_limit if own.user_master_limit is None else own.user_master_limit,
    )


def limit_of(lanes: Lanes, portion: Portion, parent: int, total: int) -> int:
    amounts = []
    for name, above, whole in zip(lanes.names, lanes.split(parent), lanes.split(total), strict=True):
        part = part_of(portion, name)
        amounts.append(UNLIMITED if part is None else _floor(_amount(part, name, above, whole)))
    return lanes.join(amounts)


def _amount(part: Part, name: str, parent: float, total: float) -> float:
    if part.basis is Basis.ABSOLUTE:
        return to_steps(name, part.value)
    return part.value * (total if part.basis is Basis.CLUSTER else parent)


def _floor(amount: float) -> int:
    return int(min(amount * (1 + 1e-12), UNLIMITED))  # 0.29 * 100 is a hair below 29.


def divide_guarantee(parts: list[Part | None], name: str, parent: float, total: float, scale: bool) -> list[float]:
    """One resource of a parent's guarantee, among its children."""
    amounts = [
        0.0 if part is None or part.basis in (Basis.REST, Basis.SHARES) else _amount(part, name, parent, total)
        for part in parts
    ]
    fixed = sum(amount for amount, part in zip(amounts, parts, strict=True) if part and part.basis is not Basis.PARENT)
    shares = sum(part.value for part in parts if part and part.basis is Basis.SHARES)
    for index, part in enumerate(parts):
        if part and part.basis is Basis.REST:
            amounts[index] = part.value * max(parent - fixed, 0)
    given = sum(amounts)
    if given > parent:
        return [amount * parent / given for amount in amounts] if scale else amounts
    for index, part in enumerate(parts):
        if part and part.basis is Basis.SHARES and shares:
            amounts[index] = part.value / shares * (parent - given)
    return amounts


def _needs_of_children(queue: Queue, partition: str, name: str, total: float) -> Part | None:
    """A parent that states no guarantee has what its children state outright, so that theirs can be kept."""
    needed = 0.0
    for child in queue.children.values():
        guarantee = stated(child, partition).guarantee
        part = _needs_of_children(child, partition, name, total) if guarantee is None else part_of(guarantee, name)
        if part and part.basis in (Basis.ABSOLUTE, Basis.CLUSTER):
            needed += _amount(part, name, 0, total)
    return Part(Basis.CLUSTER, needed / total) if needed and total else None


def refresh_queues(state: State) -> None:
    """Has no effects, so a view may call it."""
    refresh_some(state, UNLIMITED)


def refresh_some(state: State, work: int) -> bool:
    """Stops after about so much work. True if some is left, and until then nothing may be granted."""
    _follow_resources(state)
    for pool in state.pool_order:
        while pool.stale:
            if work <= 0:
                return True
            share = pool.root if pool.root in pool.stale else pool.stale.popitem()[0]
            work -= _WORK_FOR_A_QUEUE * len(share.queue.children) + len(share.users)
            _refresh(state, share)
        follow_moving_caps(pool)
    return False


def refresh_lineage(state: State, queue: Queue) -> None:
    """Only as far as this queue's amounts, so that a question about one job does not pay for all queues."""
    _follow_resources(state)
    for pool in state.pool_order:
        for share in reversed(queue.shares[pool.name].path) if pool.stale else ():
            if share in pool.stale:
                _refresh(state, share)
        follow_moving_caps(pool)


def _follow_resources(state: State) -> None:
    if state.lanes_divided != len(state.lanes.names):
        state.lanes_divided = len(state.lanes.names)
        for pool in state.pool_order:
            pool.stale[pool.root] = None


def _refresh(state: State, share: QueueShare) -> None:
    """Leaves its children stale."""
    pool = share.pool
    pool.stale.pop(share, None)
    if share is pool.root:
        _measure_root(state, pool)
    if state.queues.get(share.queue.path) is share.queue:
        _divide(state, share)
    if not pool.stale:
        pool.eased = dict.fromkeys(pool.over_limit)
        pool.restless = True


def _measure_root(state: State, pool: Pool) -> None:
    lanes, root = state.lanes, pool.root
    reach = pool.total + sum(lender.total for lender in pool.lenders)
    pool.scale = [(lane * LANE_BITS, float(amount)) for lane, amount in enumerate(lanes.split(reach)) if amount]
    root.guarantee = pool.total
    pool.one_of_each = lanes.present(pool.total) & lanes.ones
    _limit(state, root, stated(root.queue, pool.name), pool.total)
    pool.contested = pool.borrower is not None
    pool.stale = {}


def _divide(state: State, parent: QueueShare) -> None:
    pool, lanes, settings = parent.pool, state.lanes, parent.queue.settings
    by_memory = [lane for lane in pool.scale if lane[0] == MEMORY_SHIFT] if settings.measure is Measure.MEMORY else []
    parent.inner_scale = by_memory or pool.scale
    if settings.preempt_by_priority or settings.fair_share_after is not None:
        pool.contested = True
    children = parent.children()
    if not children:
        _equip_leaf(state, parent)
        return
    given = [stated(child.queue, pool.name) for child in children]
    guarantees, fractions = [0] * len(children), [0.0] * len(children)
    measured = {shift for shift, _ in parent.inner_scale}
    for (name, shift), above, total in zip(
        lanes.shifts.items(), lanes.split(parent.guarantee), lanes.split(pool.total), strict=True
    ):
        if not total:
            continue
        parts = [
            part_of(own.guarantee, name)
            if own.guarantee is not None
            else _needs_of_children(child.queue, pool.name, name, total)
            for child, own in zip(children, given, strict=True)
        ]
        if not any(parts):
            continue
        # One reservation is promised its room while the last still holds it, and neither may shrink for that.
        scale = state.scheduler.scale_guarantees and not settings.reservable
        amounts = divide_guarantee(parts, name, above, total, scale)
        # Beneath a parent with no guarantee, the children's still say how they stand to each other.
        nominal = amounts if above else divide_guarantee(parts, name, total, total, scale)
        for index, amount in enumerate(amounts):
            guarantees[index] |= _floor(amount) << shift
            if shift in measured:
                fractions[index] = max(fractions[index], nominal[index] / (above or total))
    siblings = sum(child.queue.origin is not Origin.DRAINING for child in children)
    for child, own, guarantee, fraction in zip(children, given, guarantees, fractions, strict=True):
        above_limit = state.scheduler.guarantee_above_limit
        _limit(state, child, own, parent.ceiling, guarantee if above_limit is AboveLimit.LIFTS else 0)
        child.guarantee = guarantee if above_limit is AboveLimit.KEPT else lanes.least(guarantee, child.ceiling)
        stated_as_nothing = bool(own.guarantee) and not any(part.value for part in (own.guarantee or {}).values())
        default_weight = round(fraction * siblings, 9) or float(not stated_as_nothing)
        child.weight = default_weight if own.weight is None else own.weight
        child.weighted_scale = [(shift, whole * (child.weight or 1)) for shift, whole in parent.inner_scale]
        ranked = child.guarantee if above_limit is AboveLimit.CUT else guarantee
        _measure_need(child, ranked, parent.inner_scale, state.scheduler.below_guarantee)
        pool.contested = pool.contested or (child.guarantee > 0 and len(children) > 1)
        child.refile()
    pool.stale.update(dict.fromkeys(reversed(children)))


def _measure_need(share: QueueShare, guarantee: int, measured: Scale, rule: BelowGuarantee) -> None:
    share.guaranteed_scale = _guaranteed_scale(share.pool.lanes, guarantee, measured, share.pool.scale)
    share.by_dominant = []
    if len(measured) == 1 or not (proportion := dominant_share(guarantee, measured)):
        return
    if rule is BelowGuarantee.DOMINANT_SHARE:
        share.guaranteed_scale = [(shift, round(whole * proportion, 6)) for shift, whole in measured]
    elif rule is BelowGuarantee.DOMINANT_RESOURCE:
        memory_first = sorted(measured, key=lambda lane: lane[0] != MEMORY_SHIFT)  # It wins ties.
        share.by_dominant = [(shift, whole, guarantee >> shift & LANE) for shift, whole in memory_first]


def _guaranteed_scale(lanes: Lanes, guarantee: int, measured: Scale, everything: Scale) -> Scale:
    """A resource left out of a guarantee counts in the same proportion, or its users would always go first."""
    proportion = dominant_share(guarantee, everything)
    if not proportion:
        return []
    amounts = lanes.split(guarantee)
    return [(shift, amounts[shift // LANE_BITS] or whole * proportion) for shift, whole in measured]


def _limit(state: State, share: QueueShare, own: PartitionShare, parent_ceiling: int, least: int = 0) -> None:
    queue, total = share.queue, share.pool.total
    share.limit = (
        state.lanes.most(limit_of(state.lanes, own.limit, parent_ceiling, total), least) if own.limit else None
    )
    share.ceiling = parent_ceiling if share.limit is None else state.lanes.least(share.limit, parent_ceiling)
    who = f"Queue {queue.path}"
    gates = _amount_gates(share, share.limit if _narrows(own.limit) else None, who, queue, "limit")
    if (most := queue.settings.max_running_jobs) is not None:
        gates.append(RunningJobs(share, queue.tally, most, who, f"max_running_jobs of queue {queue.path}"))
    if own.master_limit and queue.is_leaf:
        gates.append(MasterCap(share, share, own.master_limit, state.scheduler.task_step, who))
    if state.diary.in_use:
        gates += booked_gates.gates_for(state, share)
    share.gates = tuple(gates)
    share.wake()


def _narrows(limit: Portion | None) -> bool:
    """All of the parent's is the default. As a gate it would stop claims and backfill."""
    return any(part.basis is not Basis.PARENT or part.value < 1 for part in (limit or {}).values())


def _amount_gates(account: Account, limit: int | None, who: str, queue: Queue, setting: str) -> list[Gate]:
    if limit is None:
        return []
    return [SizeLimit(account, limit, who, queue.path, setting), TaskRoom(account, limit, who, queue.path, setting)]


def _equip_leaf(state: State, leaf: QueueShare) -> None:
    leaf.gates = tuple(gate for gate in leaf.gates if not isinstance(gate, InsideGuarantee))
    if leaf.has_no_preempt and state.guarantees_stated:
        leaf.gates += (InsideGuarantee(leaf),)
    leaf.user_limit = None
    terms = (leaf.queue.settings, state.scheduler, bool(leaf.guarantee))
    if terms == leaf.equipped_for:
        _resize_users(state, leaf)
        return
    leaf.equipped_for = terms
    least = leaf.queue.settings.user_least_share
    if leaf.crowd is not None:
        leaf.pool.crowds_at_gates.pop(leaf.crowd, None)
    leaf.crowd = None if least is None else Crowd(leaf, least, state.scheduler.soft_user_limits)
    for user in leaf.users.values():
        equip_user(state, user)
        refile_user(user, -1)


def _resize_users(state: State, leaf: QueueShare) -> None:
    limit = _user_limit(state, leaf) if leaf.users else None
    for user in leaf.users.values():
        for gate in user.gates:
            if isinstance(gate, (MasterCap, GuaranteeMultiple)):
                gate.follow_sizes()
            elif limit is not None and isinstance(gate, AmountGate):
                gate.limit = limit
        if user.cpus or user.memory or user.other_lanes:
            refile_user(user, -1)
        if leaf.crowd is not None:
            leaf.crowd.recount(user)
        user.wake()


def _user_limit(state: State, leaf: QueueShare) -> int | None:
    own = leaf.queue.settings.user_limit
    if leaf.user_limit is None and own and _narrows(own):
        leaf.user_limit = limit_of(state.lanes, own, leaf.ceiling, leaf.pool.total)
    return leaf.user_limit


def refile_user(user: UserShare, lanes_changed: int) -> None:
    if user.leaf.queue.order is Order.FAIR_JOBS:
        for stake in user.stakes:
            if stake.used & lanes_changed:
                stake.refile()
    user.refile()


def equip_user(state: State, user: UserShare) -> None:
    leaf, scheduler = user.leaf, state.scheduler
    queue, settings = leaf.queue, leaf.queue.settings
    user.weight = settings.user_weights.get(user.name, 1.0) if settings.user_weights else 1.0
    who = f"User {user.name} in {queue.path}"
    gates = _amount_gates(user, _user_limit(state, leaf), who, queue, "user_limit")
    if (most := settings.user_max_running_jobs) is not None:
        setting = f"user_max_running_jobs of queue {queue.path}"
        gates.append(RunningJobs(user, queue.user_tallies[user.name], most, who, setting))
    everywhere = scheduler.user_max_running_jobs
    if (most := everywhere.get(user.name, everywhere.get(EVERYONE))) is not None:
        setting = "scheduler.user_max_running_jobs"
        gates.append(RunningJobs(user, state.user_tallies[user.name], most, f"User {user.name}", setting))
    if portion := stated(queue, leaf.pool.name).user_master_limit:
        gates.append(MasterCap(user, leaf, portion, scheduler.task_step, who))
    if settings.user_guarantee_multiple is not None and leaf.guarantee:
        step = int(scheduler.task_step.get(MEMORY, 0) // MIB)
        gates.append(GuaranteeMultiple(user, settings.user_guarantee_multiple, scheduler.soft_user_limits, step))
    if leaf.crowd is not None:
        gates.append(LeastShare(user, leaf.crowd))
    user.gates = tuple(gates)
    if leaf.crowd is not None:
        leaf.crowd.recount(user)
    user.wake()
