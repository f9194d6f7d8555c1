"""Nodes in sorted order, brought up to date only when the order is needed."""

from bisect import bisect_left
from collections.abc import Callable, Container, Iterator
from typing import Generic, TypeAlias, TypeVar

from treadle.core.entities import Node
from treadle.core.lanes import GPU_SHIFT, LANE, MEMORY_SHIFT, WHOLE

Rank: TypeAlias = tuple[bool, int, int, int, int]
K = TypeVar("K", Rank, tuple[float, int])


def tightness(node: Node) -> Rank:
    """Best fit first. Nodes with GPUs come last, so that work which needs none leaves them usable."""
    room = node.room
    return (bool(node.devices), room >> GPU_SHIFT & LANE, room & LANE, room >> MEMORY_SHIFT & LANE, node.serial)


def looseness(node: Node) -> Rank:
    """The order for spreading."""
    has_gpus, gpus, cpus, memory, serial = tightness(node)
    return (has_gpus, -gpus, -cpus, -memory, serial)


def next_end(node: Node) -> tuple[float, int]:
    return (min([run.ends_at for run in node.runs.values()], default=0.0), node.serial)


class NodeIndex(Generic[K]):
    """Holds the open nodes of one partition."""

    def __init__(self, nodes: dict[str, Node], rank: Callable[[Node], K]) -> None:
        self._members = nodes
        self._rank: Callable[[Node], K] = rank
        self._filed: dict[Node, K] = {}
        self.keys: list[K] = []
        self.nodes: list[Node] = []
        self.touched = dict.fromkeys(nodes.values())

    def refresh(self) -> list[Node]:
        keys, nodes, filed = self.keys, self.nodes, self._filed
        for node in self.touched:
            key = self._rank(node) if node.open and self._members.get(node.name) is node else None
            if key == (old := filed.get(node)):
                continue
            if old is not None:
                index = bisect_left(keys, old)
                del keys[index], nodes[index], filed[node]
            if key is not None:
                filed[node] = key
                index = bisect_left(keys, key)
                keys.insert(index, key)
                nodes.insert(index, node)
                self._on_filed(key)
        self.touched.clear()
        return nodes

    def _on_filed(self, key: K) -> None:
        pass


class RoomIndex(NodeIndex[Rank]):
    """By `tightness`. Nodes with the same GPUs and whole CPUs free form a band."""

    def __init__(self, nodes: dict[str, Node]) -> None:
        super().__init__(nodes, tightness)
        self._lacks: dict[tuple[bool, int, int], int] = {}  # By band: memory that none of its nodes has free.

    def _on_filed(self, key: Rank) -> None:
        band = (key[0], key[1], key[2] // WHOLE)
        if self._lacks.get(band, LANE) <= key[3]:
            self._lacks[band] = key[3] + 1

    def tightest_first(self, size: int, weighed: Container[Node] = ()) -> Iterator[Node]:
        """The nodes with enough GPUs, CPUs and memory. Those that are short of memory are skipped in runs.

        Once the caller has put a node in `weighed`, so are the others with the very same room.
        """
        nodes, keys = self.refresh(), self.keys
        gpus, cpus, memory = size >> GPU_SHIFT & LANE, size & LANE, size >> MEMORY_SHIFT & LANE
        position = bisect_left(keys, (gpus > 0, gpus, cpus, memory, 0))
        searching = found_in = None
        while position < len(keys):
            has_gpus, free_gpus, free_cpus, free_memory, _ = keys[position]
            band = (has_gpus, free_gpus, free_cpus // WHOLE)
            if searching is not None and searching != band:
                self._lacks[searching], searching = memory, None
            if free_cpus >= cpus and free_memory >= memory:
                searching, found_in = None, band
                yield nodes[position]
                if weighed and nodes[position] in weighed:
                    position = bisect_left(keys, (has_gpus, free_gpus, free_cpus, free_memory + 1, 0), position)
                else:
                    position += 1
                continue
            if self._lacks.get(band, LANE) <= memory:
                free_cpus = (band[2] + 1) * WHOLE
            elif band != found_in and band[2] * WHOLE >= cpus:
                searching = band
            position = bisect_left(keys, (has_gpus, free_gpus, max(free_cpus, cpus), memory, 0), position + 1)


def loosest_first(index: NodeIndex[Rank], size: int) -> Iterator[Node]:
    """The same nodes, from an index by `looseness`."""
    nodes, keys = index.refresh(), index.keys
    gpus, cpus, memory = -(size >> GPU_SHIFT & LANE), -(size & LANE), -(size >> MEMORY_SHIFT & LANE)
    position = 0
    while position < len(keys):
        has_gpus, free_gpus, free_cpus, free_memory, _ = keys[position]
        if free_gpus > gpus:
            position = bisect_left(keys, (has_gpus, 1, 0, 0, 0), position + 1)
        elif free_cpus > cpus:
            position = bisect_left(keys, (has_gpus, free_gpus, 1, 0, 0), position + 1)
        elif free_memory > memory:
            position = bisect_left(keys, (has_gpus, free_gpus, free_cpus, 1, 0), position + 1)
        else:
            yield nodes[position]
            position += 1
