"""On what ground an ask may take whose room.

Two queues are judged by their branches beneath their common ancestor. The taker's must be within its due after the
grant, and the loser's above its own before each kill. So a task that was won by preemption cannot be lost to it.
"""

from enum import StrEnum

from treadle.core.accounts import QueueShare
from treadle.core.fair_share import fair_share
from treadle.core.lanes import UNLIMITED


class Ground(StrEnum):
    GUARANTEE = "guarantee"
    FAIR_SHARE = "fair share"
    PRIORITY = "priority"
    PARTITION = "partition"
    RESERVATION = "reservation"


def due(share: QueueShare, ground: Ground, leaf: QueueShare) -> int:
    """What a branch may preempt for, on behalf of this leaf."""
    if ground is Ground.GUARANTEE:
        return share.guarantee
    lanes, threshold = share.pool.lanes, leaf.queue.settings.fair_share_threshold
    fraction = 0.5 if threshold is None else threshold
    return lanes.join([int(amount * fraction) for amount in lanes.split(fair_share(share))])


def headroom(share: QueueShare, amount_due: int) -> int:
    """Unlimited in the resources of which nothing is due."""
    lanes = share.pool.lanes
    return lanes.minus(amount_due, share.firm) | UNLIMITED * lanes.ones & ~lanes.present(amount_due)


def protected_part(share: QueueShare, ground: Ground) -> int:
    return share.guarantee if ground is Ground.GUARANTEE else share.pool.lanes.most(share.guarantee, fair_share(share))


def is_above(share: QueueShare, used: int, ground: Ground, size: int) -> bool:
    """Whether a task of this size counts as borrowed while the branch uses that much."""
    if ground is Ground.FAIR_SHARE and not is_above(share, used, Ground.GUARANTEE, size):
        return False  # Even if it has more than its fair share of a resource that the guarantee leaves out.
    lanes, protected = share.pool.lanes, protected_part(share, ground)
    judged = lanes.present(protected) & lanes.present(size)
    return not judged or lanes.minus(used, protected) & judged != 0
