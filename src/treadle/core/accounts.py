"""Use within one partition, counted per queue, user and job, and the order of need that follows from it."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Final, TypeAlias

from treadle.core.lanes import GPU_SHIFT, LANE, LANE_BITS, MEMORY_SHIFT, first_lanes
from treadle.core.line import Key, Line, precedes
from treadle.model.settings import Order

if TYPE_CHECKING:
    from treadle.core.entities import Ask, Claim, Job
    from treadle.core.gates import Gate
    from treadle.core.pool import Pool
    from treadle.core.queues import Queue
    from treadle.core.user_shares import Crowd

Scale: TypeAlias = list[tuple[int, float]]
"""For each resource that is measured, its lane's shift and the amount that counts as 1."""

NEVER_SERVED: Final = -(1 << 50)
_RANK_STEP: Final = 1e12  # More than any priority among siblings.
_SHORTEST_AGING: Final = 86400.0
_YEAR: Final = 365 * 86400.0


def _lane(cpus: int, memory: int, others: int, shift: int) -> int:
    return others >> shift - GPU_SHIFT & LANE if shift >= GPU_SHIFT else memory if shift else cpus


def dominant_share(amount: int, scale: Scale) -> float:
    cpus, memory, others = first_lanes(amount)
    return _largest_share(cpus, memory, others, scale)


def _largest_share(cpus: int, memory: int, others: int, scale: Scale) -> float:
    largest = 0.0
    for shift, whole in scale:
        share = _lane(cpus, memory, others, shift) / whole
        if share > largest:
            largest = share
    return largest


def _first_wholes(scale: Scale) -> tuple[float, float]:
    wholes = dict(scale)
    return (wholes.get(0, math.inf), wholes.get(MEMORY_SHIFT, math.inf))


class Account(Line):
    """Stands in its parent's line while an ask waits beneath it."""

    def __init__(self, pool: Pool, parent: Account | None, turn: int) -> None:
        super().__init__()
        self.pool = pool
        self.parent = parent
        # Its use by runs and claims. Every grant adds to it and ranks by it, so two lanes are kept unpacked.
        self.cpus = self.memory = self.other_lanes = 0
        self.runs = 0
        self.turn = turn  # When it was last served. Ties go to whoever has waited longest, so none starves.
        self.claimed = 0  # These five are parts of its use.
        self.promised = 0
        self.leaving = 0
        self.masters = 0
        self.lasting = 0  # See `Node.lasting`.
        self.task_size = 0  # The most that a task of those masters needs,
        self.task_sizes: dict[int, int] | None = None  # and how many of them need each size.
        self.waiting = 0  # Asks.
        self.next_look = 0.0  # See earmarks.py.

    @property
    def used(self) -> int:
        return ((self.other_lanes << LANE_BITS) + self.memory << MEMORY_SHIFT) + self.cpus

    def rank(self) -> Key:
        raise NotImplementedError

    def measured(self, shift: int) -> int:
        """Its use in one lane, or nothing if that resource is used up."""
        cpus, memory, others = self.pool.measured_lanes
        return _lane(self.cpus & cpus, self.memory & memory, self.other_lanes & others, shift)

    def measured_share(self, scale: Scale) -> float:
        cpus, memory, others = self.pool.measured_lanes
        return _largest_share(self.cpus & cpus, self.memory & memory, self.other_lanes & others, scale)

    def count(self, cpus: int, memory: int, others: int, runs: int) -> None:
        self.cpus += cpus
        self.memory += memory
        self.other_lanes += others
        self.runs += runs

    def take_turn(self, turn: int) -> None:
        """After a charge or, with 0, a refund."""
        if turn:
            self.turn = turn
        if self.home is not None and self.parent is not None:
            self.parent.move(self, self.rank())
        if self.tight and not turn:
            self.loosen()

    def refile(self) -> None:
        if self.parent is not None and self.home is not None:
            self.parent.move(self, self.rank())

    def wake(self) -> None:
        if self.tight:
            self.loosen()
            self.pool.restless = True

    @property
    def firm(self) -> int:
        """The use that preemption judges by: what runs on, and what was promised."""
        return self.used - self.claimed - self.leaving


class QueueShare(Account):
    """A queue in one partition. entitlements.py works out its amounts."""

    def __init__(self, pool: Pool, queue: Queue, above: QueueShare | None) -> None:
        super().__init__(pool, above, NEVER_SERVED + queue.serial)
        self.queue = queue
        self.above = above
        self.path: list[QueueShare] = [self, *above.path] if above else [self]
        self.guarantee = 0
        self.ceiling = 0  # Its limit, its ancestors' and the partition's size together.
        self.limit: int | None = None  # Its own.
        self.weight = 1.0
        self.guaranteed_scale: Scale = []
        self.weighted_scale: Scale = []
        self.by_dominant: list[tuple[int, float, int]] = []  # Shift, whole and guarantee; see `BelowGuarantee`.
        self._guaranteed = self._weighted = (math.inf, math.inf)  # What those scales hold for CPUs and memory.
        self._standings = (0.0, _RANK_STEP)  # Below its guarantee, and not.
        self.inner_scale: Scale = []  # Measures its users and jobs.
        self.users: dict[str, UserShare] = {}
        self.tiers: dict[tuple[int, bool], Tier] = {}
        self.crowd: Crowd | None = None
        self.equipped_for: object = None  # All but amounts that its users' gates follow from.
        self.user_limit: int | None = None  # Once a user has needed it.
        self.claims: dict[Claim, None] = {}  # The ordinary ones.
        self.has_no_preempt = False
        self.short_since: dict[str, float] = {}  # By ground for preemption.
        self.review_at = 0.0

    def rank(self) -> Key:
        if self.by_dominant:
            shift, _, guarantee = self._dominant_lane()
            if self.measured(shift) < guarantee:
                return (self._standings[0], self.measured(shift) / guarantee, self.turn)
        elif self.guaranteed_scale and (share := self._share(self._guaranteed, self.guaranteed_scale)) < 1:
            return (self._standings[0], share, self.turn)
        return (self._standings[1], self._share(self._weighted, self.weighted_scale), self.turn)

    def _share(self, wholes: tuple[float, float], scale: Scale) -> float:
        """Each queue has scales of its own, and they are seldom in the processor's cache."""
        if self.other_lanes or self.pool.measured != -1:
            return self.measured_share(scale)
        return max(self.cpus / wholes[0], self.memory / wholes[1])

    def _dominant_lane(self) -> tuple[int, float, int]:
        return max(self.by_dominant, key=lambda lane: self.measured(lane[0]) / lane[1])

    def refile(self) -> None:
        """Also takes in a change to its scales, weight or priority."""
        priority = self.queue.sibling_priority
        self._guaranteed, self._weighted = _first_wholes(self.guaranteed_scale), _first_wholes(self.weighted_scale)
        self._standings = (-priority, (_RANK_STEP if self.weight else 2 * _RANK_STEP) - priority)
        super().refile()

    def first(self, mask: int) -> Ask | None:
        if not self.queue.merges_users:
            return Line.first(self, mask)
        # Users stand in line for the sake of their limits only, each at the place of their first job.
        best: Ask | None = None
        for user in self.offering(mask := self.through_gates(mask & self.offer)):
            if best is not None and precedes(best.stake.key, user.key):
                break
            ask = user.first(mask)
            if ask is not None and (best is None or precedes(ask.stake.key, best.stake.key)):
                best = ask
        return best

    def children(self) -> list[QueueShare]:
        return [child.shares[self.pool.name] for child in self.queue.children.values()]


class UserShare(Account):
    """A user in one leaf queue and partition."""

    def __init__(self, leaf: QueueShare, name: str, serial: int, past: float) -> None:
        super().__init__(leaf.pool, leaf, NEVER_SERVED + serial)
        self.leaf = leaf
        self.name = name
        self.weight = 1.0
        self.past = past  # See past_use.py.
        self.stakes: dict[Stake, None] = {}

    def rank(self) -> Key:
        if self.leaf.queue.merges_users:
            return self.end(0).key
        held = self.measured_share(self.leaf.inner_scale)
        if self.weight == 1:
            return (held, self.past, self.turn)
        return (held / self.weight, self.past - math.log2(self.weight), self.turn)


class Tier:
    """The jobs of one leaf that preemption treats alike."""

    def __init__(self, leaf: QueueShare, priority: int, no_preempt: bool) -> None:
        self.leaf = leaf
        self.priority = priority
        self.no_preempt = no_preempt
        self.stakes: dict[Stake, None] = {}
        self.running: dict[Stake, None] = {}
        self.asks: dict[Ask, None] = {}  # Those in line.


class Stake(Account):
    """A job in one partition."""

    def __init__(self, job: Job, user: UserShare, tier: Tier) -> None:
        super().__init__(user.pool, None, job.id)
        self.job = job
        self.user = user
        self.leaf = user.leaf
        self.tier = tier
        self.accounts: list[Account] = [self, user, *user.leaf.path]
        self.asks: list[Ask] = []  # Those in line, in order.
        self.follow_queue()

    def follow_queue(self) -> None:
        """Only while it stands in no line."""
        self.parent = self.user if self.leaf.queue.lines_up_users else self.leaf
        self.moves = self.leaf.queue.order is Order.FAIR_JOBS  # Its place in line depends on its use.

    def rank(self) -> Key:
        job, queue = self.job, self.leaf.queue
        aging = queue.aging
        urgency = urgency_of(job.priority, job.submitted, aging)
        if queue.order is Order.FAIR_JOBS:
            return (self.measured_share(self.leaf.inner_scale), urgency, job.id)
        if queue.order is Order.SHORTEST:
            # Each doubling of the limit costs one aging interval, so a long job is passed only for a while.
            delay = (aging or _SHORTEST_AGING) * math.log2(min(job.time_limit or _YEAR, _YEAR))
            return (urgency + delay, 0, job.id) if aging else (urgency, job.submitted + delay, job.id)
        return (urgency, 0, job.id)

    def first(self, mask: int) -> Ask | None:
        for ask in self.asks:
            if ask.shape.bit & mask:
                return ask
        self.offer = 0
        for ask in self.asks:
            self.offer = self.offer | ask.shape.bit if self.offer else ask.shape.bit
        return None

    def may_earmark(self, now: float) -> bool:
        leaf, user = self.leaf, self.user
        if not leaf.gates and not user.gates:
            return False
        return bool(leaf.queue.aging) or now >= leaf.next_look or now >= user.next_look

    def all_gates(self) -> list[Gate]:
        return [gate for account in self.accounts for gate in account.gates]

    def charge(self, amount: int, runs: int, turn: int) -> None:
        """With a turn of 0, it is a refund."""
        cpus, memory, others = first_lanes(amount)
        if not turn:
            cpus, memory, others, runs = -cpus, -memory, -others, -runs
        user = self.user
        self.count(cpus, memory, others, runs)
        if self.moves:
            self.refile()
        user.count(cpus, memory, others, runs)
        user.take_turn(turn)
        for share in self.leaf.path:
            share.count(cpus, memory, others, runs)
            share.take_turn(turn)
        if self.leaf.crowd is not None:
            self.leaf.crowd.recount(user)

    def refund(self, amount: int, runs: int) -> None:
        self.charge(amount, runs, 0)
        pool = self.pool
        pool.restless = True
        if pool.over_limit:
            for account in self.accounts:
                if account in pool.over_limit:
                    pool.eased[account] = None


def urgency_of(priority: int, submitted: float, aging: float | None) -> float:
    """Lower goes first. It does not move with the clock, since all who wait age alike."""
    return submitted - priority * aging if aging else -priority


def is_ahead(one: Ask, other: Ask) -> bool:
    """Of two asks that are in line."""
    return _places(one) < _places(other)


def _places(ask: Ask) -> list[Key]:
    stake = ask.stake
    places = [share.key for share in reversed(stake.leaf.path[:-1])]
    if stake.leaf.queue.order is Order.FAIR:
        places.append(stake.user.key)
    return [*places, stake.key, (0, 0, stake.asks.index(ask))]
