"""What a queue would hold if the partition were divided among the queues that have work."""

from treadle.core.accounts import QueueShare


def fair_share(share: QueueShare) -> int:
    pool, parent = share.pool, share.above
    if parent is None:
        return pool.total
    if share not in pool.fair_shares:
        lanes = pool.lanes
        active = [child for child in parent.children() if _has_work(child) or child is share]
        floors = [lanes.split(child.guarantee) for child in active]
        ceilings = [lanes.split(child.ceiling) for child in active]
        bounds = list(zip([child.weight for child in active], floors, ceilings, strict=True))
        levels = [
            _level(amount, [(weight, floor[lane], ceiling[lane]) for weight, floor, ceiling in bounds])
            for lane, amount in enumerate(lanes.split(fair_share(parent)))
        ]
        for child, (weight, floor, ceiling) in zip(active, bounds, strict=True):
            amounts = [min(max(round(weight * level), floor[lane]), ceiling[lane]) for lane, level in enumerate(levels)]
            pool.fair_shares[child] = lanes.join(amounts)
    return pool.fair_shares[share]


def _has_work(share: QueueShare) -> bool:
    """With slots_by_arrival, a job that has no slot is not yet in the running."""
    queue = share.queue
    return bool(share.used or (share.waiting and (queue.tally.slots or not queue.slots_by_arrival)))


def _level(amount: int, children: list[tuple[float, int, int]]) -> float:
    """The level at which weight x level, held between each child's floor and ceiling, adds up to the amount."""
    turns = [
        turn
        for weight, floor, ceiling in children
        if weight
        for turn in ((floor / weight, weight), (ceiling / weight, -weight))
    ]
    given, level, slope = float(sum(floor for _, floor, _ in children)), 0.0, 0.0
    for next_level, change in sorted(turns):
        if given >= amount:
            break
        if slope > 0 and given + slope * (next_level - level) >= amount:
            return level + (amount - given) / slope
        given, level, slope = given + slope * (next_level - level), next_level, slope + change
    return level
