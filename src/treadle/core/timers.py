"""Deadlines in a heap."""

import math
from heapq import heapify, heappop, heappush


class Timed:
    """Has at most one deadline. Setting it to None cancels it."""

    __slots__ = ("deadline",)
    deadline: float | None


class Timers:
    def __init__(self) -> None:
        self._heap: list[tuple[float, int, Timed]] = []
        self._serial = 0
        self._sweep_at = 1024

    def set(self, timed: Timed, deadline: float) -> None:
        if deadline == math.inf:
            timed.deadline = None
            return
        timed.deadline = deadline
        self._serial += 1
        heappush(self._heap, (deadline, self._serial, timed))
        if len(self._heap) > self._sweep_at:
            self._heap = [entry for entry in self._heap if entry[2].deadline == entry[0]]
            heapify(self._heap)
            self._sweep_at = 2 * len(self._heap) + 1024

    def earliest(self) -> float | None:
        heap = self._heap
        while heap and heap[0][2].deadline != heap[0][0]:
            heappop(heap)
        return heap[0][0] if heap else None

    def any_by(self, now: float) -> bool:
        """It may count one that was cancelled."""
        return len(self._heap) > 0 and self._heap[0][0] <= now

    def pop(self) -> Timed:
        """The one whose deadline `earliest` just gave."""
        timed = heappop(self._heap)[2]
        timed.deadline = None
        return timed
