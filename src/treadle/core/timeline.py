"""A packed amount that changes in steps over time."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from treadle.core.lanes import Lanes


class Timeline:
    def __init__(self, lanes: Lanes) -> None:
        self.lanes = lanes
        self.times = [-math.inf]
        self.levels = [0]  # Each holds from its time to the next. The last is always 0.
        self._peaks: dict[tuple[int, int], int] = {}

    def __bool__(self) -> bool:
        return len(self.times) > 1

    def add(self, start: float, end: float, amount: int) -> None:
        """A negative amount takes back what was added."""
        first, last, levels = self._cut(start), self._cut(end), self.levels
        levels[first:last] = [level + amount for level in levels[first:last]]
        for index in (last, first) if first < last else (first,):
            if levels[index] == levels[index - 1]:
                del self.times[index], levels[index]
        self._peaks.clear()

    def _cut(self, at: float) -> int:
        index = bisect_left(self.times, at)
        if self.times[index : index + 1] != [at]:
            self.times.insert(index, at)
            self.levels.insert(index, self.levels[index - 1])
        return index

    def _range(self, start: float, end: float) -> tuple[int, int]:
        return bisect_right(self.times, start) - 1, bisect_left(self.times, end)

    def steps(self, start: float, end: float) -> Iterator[tuple[float, float, int]]:
        """The start, end and level of each step that is above 0, cut to this span."""
        for index in range(*self._range(start, end)):
            if self.levels[index]:
                yield max(self.times[index], start), min(self.times[index + 1], end), self.levels[index]

    def peak(self, start: float, end: float) -> int:
        """Of each resource by itself."""
        first, last = span = self._range(start, end)
        if last - first == 1:
            return self.levels[first]
        if span not in self._peaks:
            peak, most = 0, self.lanes.most
            for level in set(self.levels[first:last]):
                peak = most(peak, level)
            self._peaks[span] = peak
        return self._peaks[span]

    def next_gap(self, start: float, duration: float, most: int, judged: int) -> float:
        """The first time from `start` after which the `judged` lanes stay within `most` for that long."""
        times, levels, guards = self.times, self.levels, self.lanes.guards
        most |= guards
        for index in range(bisect_right(times, start) - 1, len(times) - 1):
            if times[index] >= start + duration:
                break
            if most - (levels[index] & judged) & guards != guards:
                start = times[index + 1]
        return start
