"""Caps on what masters hold, of which some follow the queue's fair share, the free room or the number of users."""

from __future__ import annotations

import math
from typing import Final

from treadle.core.accounts import Account, QueueShare, UserShare
from treadle.core.fair_share import fair_share
from treadle.core.gates import AmountGate
from treadle.core.lanes import UNLIMITED, WHOLE, to_steps
from treadle.core.pool import Pool
from treadle.core.shapes import Shape
from treadle.model.resources import MEMORY, Resources
from treadle.model.settings import Basis, Part, Portion, part_of
from treadle.model.views import Refusal

_MOVING: Final = (Basis.GUARANTEE, Basis.FAIR_SHARE, Basis.FREE)


class MasterCap(AmountGate):
    """Rounded up to the step of task sizes. The first master is let through, or a small queue could run nothing."""

    def __init__(self, account: Account, leaf: QueueShare, portion: Portion, step: Resources, who: str) -> None:
        self.user = account if isinstance(account, UserShare) else None
        super().__init__(account, 0, who, leaf.queue.path, "user_master_limit" if self.user else "master_limit")
        self.leaf = leaf
        self.portion = portion
        self.step = step
        self.moves = any(part.basis in _MOVING for part in portion.values())
        # A part of the guarantee may be nothing, and then one master for each user would be no cap at all.
        self.spared = leaf if any(part.basis is Basis.GUARANTEE for part in portion.values()) else account
        self.follow_sizes()

    def follow_sizes(self) -> None:
        self.limit = 0 if self.moves else self._cap()

    def passes(self, mask: int) -> int:
        masters = mask & self.shapes.masters
        if not masters or not self.spared.masters:
            return mask
        if self.moves:
            self.limit = self._cap()
        fitting = self.shapes.within(masters, self.lanes.minus(self.limit, self.account.masters))
        if self.moves and fitting != masters:
            self.account.pool.moving_caps[self] = None
        return mask ^ masters | fitting

    def refusal(self, shape: Shape) -> Refusal:
        sentence = f"is at its cap on masters ({self.setting}) of " + "{limit}: they hold {used}, {wanted} wanted."
        return self._refusal("master_limit", sentence, self.account.masters, shape.demand, "another master ends")

    def has_moved(self) -> bool:
        return self not in self.account.gates or not self.spared.masters or self._cap() != self.limit

    def _cap(self) -> int:
        amounts = []
        for lane, name in enumerate(self.lanes.names):
            part = part_of(self.portion, name)
            amounts.append(UNLIMITED if part is None else min(self._amount(part, name, lane), UNLIMITED))
        return self.lanes.join(amounts)

    def _amount(self, part: Part, name: str, lane: int) -> int:
        leaf, lanes, pool = self.leaf, self.lanes, self.leaf.pool
        step = int(to_steps(name, self.step.get(name, 0)))
        if part.basis is Basis.ABSOLUTE:
            amount = to_steps(name, part.value)
        elif part.basis is Basis.GUARANTEE:
            amount = part.value * lanes.split(leaf.guarantee)[lane] * self._part_of_user()
        elif part.basis in _MOVING:
            free = pool.free if leaf.limit is None else lanes.least(pool.free, leaf.limit)
            share = lanes.split(fair_share(leaf))[lane] if part.basis is Basis.FAIR_SHARE else 0
            amount, step = part.value * (share or lanes.split(free)[lane]), 1 if name == MEMORY else WHOLE
        else:
            amount = part.value * lanes.split(pool.total if part.basis is Basis.CLUSTER else leaf.ceiling)[lane]
        return math.ceil(amount / step - 1e-9) * step if step else int(amount + 1e-7)

    def _part_of_user(self) -> float:
        settings = self.leaf.queue.settings
        least = settings.user_least_share
        if self.user is None or least is None or settings.user_guarantee_multiple is None:
            return 1.0
        sharing = sum(user.masters > 0 for user in self.leaf.users.values())
        return min(max(least, 1 / max(sharing, 1)) * self.user.weight, 1.0)


def follow_moving_caps(pool: Pool) -> None:
    """Before a pass. During one, such a cap only falls."""
    pool.fair_shares.clear()
    for cap in [cap for cap in pool.moving_caps if cap.has_moved()]:
        del pool.moving_caps[cap]
        cap.account.wake()
