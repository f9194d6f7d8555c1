"""Use within one partition, counted per queue, user and job, and the order of need that follows from it."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Final, TypeAlias

from treadle.core.lanes import LANE, UNLIMITED
from treadle.core.line import Key, Line
from treadle.model.settings import Order

if TYPE_CHECKING:
    from treadle.core.entities import Ask, Job
    from treadle.core.pool import Pool
    from treadle.core.queues import Queue
    from treadle.core.user_shares import Crowd

Scale: TypeAlias = list[tuple[int, float]]
"""For each resource that is measured, its lane's shift and the amount that counts as 1."""

NEVER_SERVED: Final = -(1 << 50)
_RANK_STEP: Final = 1e12  # More than any priority among siblings.
_SHORTEST_AGING: Final = 86400.0
_YEAR: Final = 365 * 86400.0


def dominant_share(amount: int, scale: Scale) -> float:
    largest = 0.0
    for shift, whole in scale:
        share = (amount >> shift & LANE) / whole
        if share > largest:
            largest = share
    return largest


class Account(Line):
    """Stands in its parent's line while an ask waits beneath it."""

    def __init__(self, pool: Pool, parent: Account | None, turn: int) -> None:
        super().__init__()
        self.pool = pool
        self.parent = parent
        self.used = 0  # By runs and claims; the next four are parts of it.
        self.claimed = 0
        self.promised = 0
        self.leaving = 0
        self.masters = 0
        self.task_size = 0  # The most that a task of those masters needs,
        self.task_sizes: dict[int, int] | None = None  # and how many of them need each size.
        self.runs = 0
        self.waiting = 0  # Asks.
        self.turn = turn  # When it was last served. Ties go to whoever has waited longest, so none starves.

    def rank(self) -> Key:
        raise NotImplementedError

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
        self._just_below = 0  # The most that it can use and be below its guarantee, with the guard bits set.
        self._standings = (0.0, _RANK_STEP)  # Below its guarantee, and not.
        self.inner_scale: Scale = []  # Measures its users and jobs.
        self.users: dict[str, UserShare] = {}
        self.tiers: dict[tuple[int, bool], Tier] = {}
        self.crowd: Crowd | None = None
        self.has_no_preempt = False
        self.short_since: dict[str, float] = {}  # By ground for preemption.
        self.review_at = 0.0

    def rank(self) -> Key:
        pool = self.pool
        used, guards = self.used & pool.measured, pool.lanes.guards
        if self.by_dominant:
            shift, _, guarantee = max(self.by_dominant, key=lambda lane: (used >> lane[0] & LANE) / lane[1])
            if used >> shift & LANE < guarantee:
                return (self._standings[0], (used >> shift & LANE) / guarantee, self.turn)
        elif self.guaranteed_scale and self._just_below - used & guards == guards:
            return (self._standings[0], dominant_share(used, self.guaranteed_scale), self.turn)
        return (self._standings[1], dominant_share(used, self.weighted_scale), self.turn)

    def refile(self) -> None:
        """Also takes in a change to its scales, weight or priority."""
        lanes, priority = self.pool.lanes, self.queue.sibling_priority
        self._just_below = lanes.guards | UNLIMITED * lanes.ones
        for shift, whole in self.guaranteed_scale:
            self._just_below -= UNLIMITED - math.ceil(whole) + 1 << shift
        self._standings = (-priority, (_RANK_STEP if self.weight else 2 * _RANK_STEP) - priority)
        super().refile()

    def first(self, mask: int) -> Ask | None:
        if not self.queue.merges_users:
            return Line.first(self, mask)
        # Users stand in line for the sake of their limits only, each at the place of their first job.
        best: Ask | None = None
        for user in self.offering(mask := self.through_gates(mask & self.offer)):
            if best is not None and best.stake.key < user.key:
                break
            ask = user.first(mask)
            if ask is not None and (best is None or ask.stake.key < best.stake.key):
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
        held = dominant_share(self.used & self.pool.measured, self.leaf.inner_scale)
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
            return (dominant_share(self.used & self.pool.measured, self.leaf.inner_scale), urgency, job.id)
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
            self.offer |= ask.shape.bit
        return None

    def charge(self, amount: int, runs: int, turn: int | None) -> None:
        """With no turn, it is a refund. One loop over all the accounts is slower: it mixes their types."""
        user = self.user
        self.used += amount
        self.runs += runs
        if self.moves:
            self.refile()
        user.used += amount
        user.runs += runs
        user.turn = turn or user.turn
        if user.home is not None:
            self.leaf.move(user, user.rank())
        if user.tight and turn is None:
            user.loosen()
        for share in self.leaf.path:
            share.used += amount
            share.runs += runs
            share.turn = turn or share.turn
            if share.home is not None and share.above is not None:
                share.above.move(share, share.rank())
            if share.tight and turn is None:
                share.loosen()
        if self.leaf.crowd is not None:
            self.leaf.crowd.recount(user)

    def refund(self, amount: int, runs: int) -> None:
        self.charge(-amount, -runs, None)
        self.pool.restless = True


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
