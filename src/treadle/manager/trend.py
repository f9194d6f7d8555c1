"""Use over the last day, by queue: samples in memory, taken only after something has changed."""

import heapq
from bisect import bisect_right
from collections import deque
from typing import Final, NamedTuple

from treadle.core.cluster import Cluster
from treadle.core.queues import Queue
from treadle.model.resources import Resources

MOST_QUEUES: Final = 8
_STEPS: Final = (1, 10, 240)  # Seconds between the samples of each record.
_KEPT: Final = 400


class Sample(NamedTuple):
    at: float
    total: Resources
    used: Resources
    by_queue: dict[str, Resources]  # The queues of the first level that use most.
    waiting: int


def held(queue: Queue) -> int:
    """By its tasks, in all partitions; packed."""
    return sum(share.used - share.claimed - share.promised for share in queue.shares.values())


def waiting_jobs(queue: Queue) -> int:
    """With those that are held, which its tally counts apart."""
    return queue.tally.jobs - queue.tally.running - queue.tally.suspended


def sample(core: Cluster, now: float) -> Sample:
    top, lanes = core.root, core.lanes
    while len(top.children) == 1 and (only := next(iter(top.children.values()))).children:
        top = only
    total = sum(pool.total for pool in core.pools.values())
    totals = lanes.split(total)
    busy = {queue.path: held(queue) for queue in top.children.values() if queue.tally.jobs}

    def largest_share(path: str) -> float:
        return max(part / (whole or 1) for part, whole in zip(lanes.split(busy[path]), totals, strict=True))

    by_queue = {path: lanes.unpack(busy[path]) for path in heapq.nlargest(MOST_QUEUES, busy, key=largest_share)}
    return Sample(now, lanes.unpack(total), lanes.unpack(held(core.root), total), by_queue, waiting_jobs(core.root))


class Trend:
    def __init__(self, first: Sample) -> None:
        self.since = first.at
        self._records = [deque([first], maxlen=_KEPT) for _ in _STEPS]

    def add(self, new: Sample) -> None:
        for step, record in zip(_STEPS, self._records, strict=True):
            if record[-1].at // step == new.at // step and len(record) > 1:
                record.pop()  # The last of a step must stay: it may hold for hours.
            record.append(new)

    def at(self, times: list[float]) -> list[Sample]:
        """How things stood at each of these rising times, from the finest record that reaches back so far."""
        reaching = (each for each in self._records if each[0].at <= max(times[0], self.since))
        record = list(next(reaching, self._records[-1]))
        return [record[max(bisect_right(record, time, key=lambda each: each.at) - 1, 0)] for time in times]
