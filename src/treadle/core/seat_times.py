"""When each node will have room for the tasks of a gang, by declared limits. Worked out again only where it changed."""

import math
from itertools import groupby
from operator import attrgetter
from typing import Final

from treadle.core.entities import Node, Run

_END: Final = attrgetter("ends_at")
_ANY_NUMBER: Final = 1 << 31
_MOST_SIZES: Final = 4


def ending_runs(node: Node) -> list[Run]:
    """Those that a claim may wait for, the first to end first."""
    if not node.pool.timed_runs:
        return []
    ending = [run for run in node.runs.values() if run.ends_at < math.inf and run not in node.lasting]
    return sorted(ending, key=_END) if len(ending) > 1 else ending


class _ForSize(dict[Node, list[tuple[float, int]]]):
    """By node: each time at which more tasks fit, and how many more."""

    def __init__(self, size: int, most: int) -> None:
        self._size, self._most = size, most

    def __missing__(self, node: Node) -> list[tuple[float, int]]:
        seated = node.copies(self._size, self._most)
        times = self[node] = [(-math.inf, seated)] if seated else []
        if seated < self._most and (ending := ending_runs(node)):
            paper = node.sketch()
            for at, runs in groupby(ending, _END):
                for run in runs:
                    paper.change(-run.held, run.gpus)
                if (count := paper.copies(self._size, self._most)) > seated:
                    times.append((at, count - seated))
                    seated = count
        return times


class SeatTimes:
    def __init__(self) -> None:
        self.touched: dict[Node, None] = {}
        self._sizes: dict[tuple[int, bool], _ForSize] = {}

    def of(self, size: int, one_per_node: bool) -> _ForSize:
        for times in self._sizes.values():
            for node in self.touched:
                times.pop(node, None)
        self.touched.clear()
        if (size, one_per_node) not in self._sizes:
            if len(self._sizes) == _MOST_SIZES:
                del self._sizes[next(iter(self._sizes))]
            self._sizes[size, one_per_node] = _ForSize(size, 1 if one_per_node else _ANY_NUMBER)
        return self._sizes[size, one_per_node]
