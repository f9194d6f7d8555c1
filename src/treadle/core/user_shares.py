"""Limits on one user that are stated as a share of the queue, and are judged before a grant, whatever its size."""

from __future__ import annotations

import math
from heapq import heappop, heappush
from typing import Final

from treadle.core.accounts import QueueShare, UserShare, dominant_share
from treadle.core.gates import Gate, RunningJobs
from treadle.core.lanes import LANE, MEMORY_SHIFT, UNLIMITED
from treadle.core.master_limits import MasterCap
from treadle.core.shapes import Shape
from treadle.model.views import Refusal

_STEPS: Final = 10**12  # Shares are summed as integers, which do not drift.
_TOLERANCE: Final = 1e-9


def _below(level: float, bound: float, soft: bool) -> bool:
    return level <= bound + _TOLERANCE if soft else level < bound - _TOLERANCE


def _level(user: UserShare) -> float:
    return dominant_share(user.used, user.leaf.inner_scale) / user.weight


def _beyond_share(user: UserShare, mask: int) -> int:
    """A user whose masters fill the share still gets one task, or none of them could ever finish."""
    return mask ^ mask & user.pool.shapes.masters if user.used == user.masters else 0


def _refusal(user: UserShare, bound: float, why: str, setting: str, until: str) -> Refusal:
    queue, held, allowed = user.leaf.queue.path, _level(user) * user.weight, bound * user.weight
    return Refusal(
        kind=setting,
        text=f"User {user.name} holds {held:.1%} of the partition in {queue}, and may hold {allowed:.1%} {why}.",
        until=until,
        setting=f"{setting} of queue {queue}",
        details={"queue": queue, "user": user.name, "held": held, "limit": allowed},
    )


class GuaranteeMultiple(Gate):
    """With soft limits, the bound is rounded up to `step`, the MiB that tasks' memory is rounded to."""

    def __init__(self, user: UserShare, multiple: float, soft: bool, step: int) -> None:
        self.user = user
        self.multiple = multiple
        self.soft = soft
        self.step = step
        self.bound = 0.0
        self.follow_sizes()

    def follow_sizes(self) -> None:
        user, multiple, step = self.user, self.multiple, self.step
        self.bound = multiple * dominant_share(user.leaf.guarantee, user.leaf.inner_scale)
        if self.soft and step:
            memory = min(max(user.leaf.guarantee >> MEMORY_SHIFT & LANE, step) * multiple, UNLIMITED)
            rounded = math.ceil(memory / step - _TOLERANCE) * step
            self.bound = max(self.bound, dominant_share(rounded << MEMORY_SHIFT, user.leaf.inner_scale))

    def passes(self, mask: int) -> int:
        if not self.user.used or _below(_level(self.user), self.bound, self.soft):
            return mask
        return _beyond_share(self.user, mask)

    def refusal(self, shape: Shape) -> Refusal:
        why = f"({self.multiple:g} times the queue's guarantee)"
        return _refusal(self.user, self.bound, why, "user_guarantee_multiple", "one of the user's tasks ends")


class Crowd:
    """The users who wait in one leaf. Each may reach the least share, and beyond it only the average among them.

    A user who waits only for a running-job slot or a cap on masters does not count, or room would idle on their behalf.
    """

    def __init__(self, leaf: QueueShare, least_share: float, soft: bool) -> None:
        self.leaf = leaf
        self.least_share = least_share
        self.soft = soft
        self.counted: dict[UserShare, tuple[int, int]] = {}
        self.at_gates: dict[UserShare, None] = {}  # Whether these count depends on those limits.
        self.held = 0
        self.weights = 0
        self.parked: list[tuple[float, int, UserShare]] = []
        self.parked_at: dict[UserShare, float] = {}
        self.serial = 0

    def bounds(self) -> tuple[float, float]:
        leaf = self.leaf
        size = max(
            dominant_share(leaf.guarantee or leaf.ceiling, leaf.inner_scale),
            dominant_share(leaf.used, leaf.inner_scale),
        )
        return self.least_share * size, self.held / self.weights if self.weights else 0.0

    def allows(self, level: float) -> bool:
        least, average = self.bounds()
        return _below(level, least, self.soft) or _below(level, average, soft=True)

    def park(self, user: UserShare, level: float) -> None:
        if self.parked_at.get(user) != level:
            self.parked_at[user] = level
            self.serial += 1
            heappush(self.parked, (level, self.serial, user))

    def recount(self, user: UserShare) -> None:
        held, weight = self.counted.pop(user, (0, 0))
        self.held -= held
        self.weights -= weight
        self.at_gates.pop(user, None)
        if user.waiting and self._competes(user):
            held, weight = round(dominant_share(user.used, self.leaf.inner_scale) * _STEPS), round(user.weight * _STEPS)
            self.counted[user] = held, weight
            self.held += held
            self.weights += weight
        while self.parked and (not self.counted or self.allows(self.parked[0][0])):
            parked = heappop(self.parked)[2]
            self.parked_at.pop(parked, None)
            parked.wake()

    def review(self) -> None:
        """After a job took or left a slot, or a master came or went."""
        self.leaf.pool.crowds_at_gates.pop(self, None)
        for user in list(self.at_gates):
            self.recount(user)

    def _competes(self, user: UserShare) -> bool:
        pool, wanted = user.pool, 0
        gated = pool.shapes.masters | pool.shapes.openers
        for stake in user.stakes:
            for ask in stake.asks:
                if not ask.shape.bit & gated:
                    return True
                if not ask.shape.bit & wanted and self._let_through(user, ask.shape.bit):
                    return True
                wanted |= ask.shape.bit
        return False

    def _let_through(self, user: UserShare, mask: int) -> bool:
        for account in (user, *self.leaf.path):
            for gate in account.gates:
                if isinstance(gate, RunningJobs | MasterCap):
                    self.at_gates[user] = None
                    mask = gate.passes(mask)
                    if isinstance(gate, RunningJobs):
                        user.pool.crowds_at_gates[self] = None
        return mask != 0


class LeastShare(Gate):
    def __init__(self, user: UserShare, crowd: Crowd) -> None:
        self.user = user
        self.crowd = crowd

    def passes(self, mask: int) -> int:
        level = _level(self.user)
        if self.user not in self.crowd.counted or self.crowd.allows(level):
            return mask
        self.crowd.park(self.user, level)
        return _beyond_share(self.user, mask)

    def refusal(self, shape: Shape) -> Refusal:
        why = f"while {len(self.crowd.counted)} users wait there"
        return _refusal(self.user, max(self.crowd.bounds()), why, "user_least_share", "the others have caught up")
