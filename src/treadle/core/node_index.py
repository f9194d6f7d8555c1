"""Nodes in sorted order, brought up to date only when the order is needed."""

from __future__ import annotations

from collections.abc import Container, Iterator
from typing import TYPE_CHECKING, Final, TypeAlias

from treadle.core.entities import Node
from treadle.core.lanes import LANE, WHOLE, first_lanes

if TYPE_CHECKING:
    from mypy_extensions import i64

Rank: TypeAlias = "tuple[float, i64, i64, i64, i64]"
Band: TypeAlias = "tuple[float, i64, i64]"
Wanted: TypeAlias = "tuple[i64, i64, i64]"
_MOST_REMEMBERED: Final = 256


def _gpus_cpus_memory(amount: int) -> Wanted:
    cpus, memory, others = first_lanes(amount)
    return (others & LANE, cpus, memory)


def tightness(node: Node) -> Rank:
    """Best fit first. Nodes with GPUs come last, so that work which needs none leaves them usable."""
    gpus, cpus, memory = _gpus_cpus_memory(node.offered())
    return (1.0 if node.devices else 0.0, gpus, cpus, memory, node.serial)


def looseness(node: Node) -> Rank:
    """The order for spreading."""
    has_gpus, gpus, cpus, memory, serial = tightness(node)
    return (has_gpus, -gpus, -cpus, -memory, serial)


class _Entry:
    __slots__ = ("node", "place", "rank")

    def __init__(self, node: Node, rank: Rank) -> None:
        self.node = node
        self.rank = rank
        self.place: i64 = 0  # Where it was last seen, which saves a search if it is still there.

    def precedes(self, other: Rank) -> bool:
        """`self.rank < other`, spelled out so that compiled code builds no tuple objects."""
        own = self.rank
        if own[0] != other[0]:
            return own[0] < other[0]
        if own[1] != other[1]:
            return own[1] < other[1]
        if own[2] != other[2]:
            return own[2] < other[2]
        return own[3] < other[3] if own[3] != other[3] else own[4] < other[4]


class NodeIndex:
    """Holds the open nodes of one partition."""

    def __init__(self, nodes: dict[str, Node]) -> None:
        self._members = nodes
        self._filed: dict[Node, _Entry] = {}
        self._entries: list[_Entry] = []
        self.touched: dict[Node, None] = dict.fromkeys(nodes.values())

    def rank(self, node: Node) -> Rank:
        raise NotImplementedError

    def in_order(self, backwards: bool = False) -> Iterator[Node]:
        self._refresh()
        for place in range(len(self._entries)):
            yield self._entries[-1 - place if backwards else place].node

    def _refresh(self) -> None:
        if self.touched:
            self._on_change()
        for node in self.touched:
            entry = self._filed.get(node)
            if not self._holds(node):
                if entry is not None:
                    del self._entries[self._place_of(entry)], self._filed[node]
                continue
            if entry is None:
                entry = self._filed[node] = _Entry(node, self.rank(node))
                self._insert(entry)
            else:
                self._move(entry, self.rank(node))
            self._on_filed(entry.rank)
        self.touched.clear()

    def _holds(self, node: Node) -> bool:
        return node.open and self._members.get(node.name) is node

    def _insert(self, entry: _Entry) -> None:
        entry.place = self._seek(entry.rank, 0)
        self._entries.insert(entry.place, entry)

    def _move(self, entry: _Entry, rank: Rank) -> None:
        entries, place = self._entries, self._place_of(entry)
        entry.rank = rank
        too_late = place > 0 and not entries[place - 1].precedes(rank)
        if too_late or (place + 1 < len(entries) and entries[place + 1].precedes(rank)):
            del entries[place]
            self._insert(entry)

    def _place_of(self, entry: _Entry) -> i64:
        if entry.place >= len(self._entries) or self._entries[entry.place] is not entry:
            entry.place = self._seek(entry.rank, 0)
        return entry.place

    def _seek(self, rank: Rank, low: i64) -> i64:
        """The first place from `low` on whose entry does not precede the rank."""
        entries = self._entries
        high: i64 = len(entries)
        while low < high:
            middle = low + high >> 1
            if entries[middle].precedes(rank):
                low = middle + 1
            else:
                high = middle
        return low

    def _on_filed(self, rank: Rank) -> None:
        pass

    def _on_change(self) -> None:
        pass


class EndIndex(NodeIndex):
    """By the next end of a run."""

    def rank(self, node: Node) -> Rank:
        return (min([run.ends_at for run in node.runs.values()], default=0.0), 0, 0, 0, node.serial)


def _band(rank: Rank) -> Band:
    return (rank[0], rank[1], rank[2] // WHOLE)


def _no_band() -> Band:
    return (0.0, -1, -1)  # As a constant, mypyc would take it for one that was never set.


class RoomIndex(NodeIndex):
    """By `tightness`. Nodes with the same GPUs and whole CPUs free form a band."""

    def __init__(self, nodes: dict[str, Node]) -> None:
        super().__init__(nodes)
        self._lacks: dict[Band, int] = {}  # Memory that none of its nodes has free.
        self._best: dict[int, tuple[Wanted, _Entry | None]] = {}  # By size, as the nodes were last filed.

    def rank(self, node: Node) -> Rank:
        return tightness(node)

    def _on_filed(self, rank: Rank) -> None:
        if self._lacks and self._lacks.get(_band(rank), LANE) <= rank[3]:
            self._lacks[_band(rank)] = rank[3] + 1

    def _on_change(self) -> None:
        self._best.clear()

    def tightest(self, size: int) -> Node | None:
        """The first that `tightest_first` would give. A node that is being filled is not filed again for each task."""
        if len(self.touched) == 1:
            (gpus, cpus, memory), best = self._best_filed(size)
            for node in self.touched:
                rank = tightness(node)
                roomy = rank[1] >= gpus and rank[2] >= cpus and rank[3] >= memory
                if roomy and self._holds(node) and (best is None or not best.precedes(rank)):
                    return node
        self._refresh()
        best = self._best_filed(size)[1]
        return None if best is None else best.node

    def _best_filed(self, size: int) -> tuple[Wanted, _Entry | None]:
        if size not in self._best:
            if len(self._best) > _MOST_REMEMBERED:
                self._best.clear()
            wanted = _gpus_cpus_memory(size)
            place = self._first_roomy(wanted)
            self._best[size] = (wanted, self._entries[place] if place < len(self._entries) else None)
        return self._best[size]

    def tightest_first(self, size: int, weighed: Container[Node] = ()) -> Iterator[Node]:
        """The nodes with enough GPUs, CPUs and memory. Those that are short of memory are skipped in runs.

        Once the caller has put a node in `weighed`, so are the others with the very same room.
        """
        self._refresh()
        wanted = _gpus_cpus_memory(size)
        place = self._first_roomy(wanted)
        while place < len(self._entries):
            entry = self._entries[place]
            yield entry.node
            has_gpus, gpus, cpus, memory, _ = entry.rank
            skips = weighed and entry.node in weighed
            place = self._seek((has_gpus, gpus, cpus, memory + 1, 0), place) if skips else place + 1
            place = self._next_roomy(wanted, place, _band(entry.rank))

    def _first_roomy(self, wanted: Wanted) -> i64:
        gpus, cpus, memory = wanted
        return self._next_roomy(wanted, self._seek((1.0 if gpus else 0.0, gpus, cpus, memory, 0), 0), _no_band())

    def _next_roomy(self, wanted: Wanted, place: i64, found_in: Band) -> i64:
        _, cpus, memory = wanted
        searching = _no_band()
        while place < len(self._entries):
            rank = self._entries[place].rank
            has_gpus, free_gpus, free_cpus, free_memory, _ = rank
            band = _band(rank)
            if searching != _no_band() and searching != band:
                self._lacks[searching], searching = memory, _no_band()
            if free_cpus >= cpus and free_memory >= memory:
                break
            if self._lacks.get(band, LANE) <= memory:
                free_cpus = (band[2] + 1) * WHOLE
            elif band != found_in and band[2] * WHOLE >= cpus:
                searching = band
            place = self._seek((has_gpus, free_gpus, max(free_cpus, cpus), memory, 0), place + 1)
        return place


class SpreadIndex(NodeIndex):
    """By `looseness`."""

    def rank(self, node: Node) -> Rank:
        return looseness(node)

    def loosest_first(self, size: int) -> Iterator[Node]:
        """The nodes with enough GPUs, CPUs and memory."""
        self._refresh()
        gpus, cpus, memory = _gpus_cpus_memory(size)
        place: i64 = 0
        while place < len(self._entries):
            has_gpus, free_gpus, free_cpus, free_memory, _ = self._entries[place].rank  # All negated.
            if -free_gpus < gpus:
                place = self._seek((has_gpus, 1, 0, 0, 0), place + 1)
            elif -free_cpus < cpus:
                place = self._seek((has_gpus, free_gpus, 1, 0, 0), place + 1)
            elif -free_memory < memory:
                place = self._seek((has_gpus, free_gpus, free_cpus, 1, 0), place + 1)
            else:
                yield self._entries[place].node
                place += 1
