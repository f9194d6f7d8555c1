"""A resource that is used up says nothing about who should get the others."""

from treadle.core.accounts import QueueShare
from treadle.core.entitlements import refile_user
from treadle.core.lanes import first_lanes
from treadle.core.pool import Pool


def leave_out_used_up(pool: Pool) -> bool:
    """Returns whether the order changed."""
    lanes = pool.lanes
    free = pool.free_with_lenders()
    if pool.measured == -1 and lanes.fits(pool.one_of_each, free):
        return False
    measured = ~(lanes.present(pool.total) & ~lanes.present(free))
    changed = measured ^ pool.measured
    if changed:
        pool.measured, pool.measured_lanes = measured, first_lanes(measured)
        _refile_holders(pool.root, changed)
    return changed != 0


def _refile_holders(share: QueueShare, changed: int) -> None:
    for user in share.users.values():
        if user.used & changed:
            refile_user(user, changed)
    for child in share.children():
        if child.used & changed:
            _refile_holders(child, changed)
            child.refile()
