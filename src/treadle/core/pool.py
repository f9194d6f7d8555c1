"""One partition: its nodes, its tree of accounts, and what is known about which shapes could fit.

A shape that is not in `maybe` fits on no node. One that is not in `loose` can fit only on a `fresh` node, which has
gained room since the last pass ended. So a pass costs what changed, not what waits.
"""

from __future__ import annotations

import math
from heapq import heappop, heappush
from typing import TYPE_CHECKING, Final, NamedTuple

from treadle.core.entities import Ask, Claim, Node
from treadle.core.gpu_mix import GpuMix
from treadle.core.lanes import Lanes, first_lanes
from treadle.core.line import Key, Line
from treadle.core.node_index import EndIndex, RoomIndex, SpreadIndex
from treadle.core.seat_times import SeatTimes
from treadle.core.shapes import Form, Shape, Shapes
from treadle.core.timers import Timed

if TYPE_CHECKING:
    from treadle.core.accounts import Account, QueueShare, Scale
    from treadle.core.master_limits import MasterCap
    from treadle.core.user_shares import Crowd

_NODES_PER_MISS: Final = 32  # Looking at so many costs about as much as one search in vain.


class Bar(Timed):
    """Nodes that take no new master, for the sake of one ask; see bars.py. At its deadline it is looked at again."""

    def __init__(self, pool: Pool, ask: Ask, nodes: dict[Node, None]) -> None:
        self.pool = pool
        self.ask = ask
        self.nodes = nodes
        self.deadline = None


class Earmark(NamedTuple):
    """Part of a limit, kept for one ask; see earmarks.py."""

    ask: Ask
    wanted: int  # Grants that it then waited for.
    nodes: list[Node]  # Where it could start, when that was last looked at.


class InVain:
    """What found nothing in one leaf, kept while its other asks preempt one after another."""

    def __init__(self, leaf: QueueShare) -> None:
        self.leaf = leaf
        self.asks: set[Ask] = set()
        self.forms: list[tuple[Form, int]] = []  # With the priority. No node could be cleared for these.


class Pool(Timed):
    """Its deadline is the next look at preemption."""

    root: QueueShare

    def __init__(self, name: str, lanes: Lanes) -> None:
        self.name = name
        self.lanes = lanes
        self.shapes = Shapes(lanes)
        self.deadline = None

        self.nodes: dict[str, Node] = {}  # Also those that are down or drained.
        self.racks: dict[str, dict[Node, None]] = {}
        self.memory_ratios: dict[float, int] = {}  # Bytes per CPU, with the number of such nodes.
        self.known = 0  # The total of all its nodes,
        self.total = 0  # and of those that are neither down nor drained.
        self.free = 0  # On the open nodes.
        self.timed_runs = 0
        self.vacating: dict[Node, None] = {}  # Those with runs that are stopping, the latest last.
        self.gpu_mix = GpuMix()
        self.by_room = RoomIndex(self.nodes)
        self._touched = [self.by_room.touched]  # Of each index.
        self._by_looseness: SpreadIndex | None = None  # These three are made when they are first needed.
        self._by_next_end: EndIndex | None = None
        self._seat_times: SeatTimes | None = None
        self.lenders: list[Pool] = []  # Partitions whose idle nodes this one may use,
        self.borrower: Pool | None = None  # and the other way round.
        self.lending = False

        self.scale: Scale = []
        self.one_of_each = 0  # The least amount of each resource that it has.
        self.measured = -1  # The lanes that are not used up.
        self.measured_lanes = first_lanes(-1)  # The same.
        self.stale: dict[QueueShare, None] = {}  # What is beneath these must be worked out again.
        self.task_sizes: dict[int, int] = {}  # Of the jobs whose masters run or are promised room, with their number.
        self.lacks_room: dict[int, bool] = {}  # By task size: masters have left no node for it.

        self.restless = False
        self.gained: dict[Node, None] = {}
        self.fresh: dict[Node, None] = {}
        self.loose = 0
        self.maybe = 0
        self.misses = 0  # Searches in vain since the fresh nodes were looked at,
        self.loose_misses = 0  # and since all were, in this pass.

        self.claim_line = Line()  # All claims, promised ones first, then by age.
        self.ordinary: dict[Claim, None] = {}
        self.promised: dict[Claim, None] = {}
        self.masters_claims: dict[Claim, None] = {}
        self.held_nodes = 0
        self.unplanned: dict[Node, None] = {}  # Held nodes whose outlook has changed.
        self.due: dict[Claim, None] = {}  # One of their own nodes gained room.
        self._due_heap: list[tuple[Key, int, Claim]] = []  # It may hold some that no longer are.
        self._dues = 0
        self.over_limit: dict[Account, dict[Claim, None]] = {}  # Claims that wait for part of its limit,
        self.eased: dict[Account, None] = {}  # and those accounts whose use or limit has changed since.
        self.claims_paid_until = -(1 << 60)  # A run id; see `make_way`.
        self.nodes_scanned = 0  # By the last call of it that changed something.
        self.overtaken_at = -math.inf  # When `make_way` was last called.
        self.regained = False  # Some node has gained room since a gang's claim last looked for better ones,
        self.gang_moves_from = 0  # and the run id from which one may look again.
        self.unclaimable = 0  # Shapes for which no node could be claimed.
        self.bar: Bar | None = None
        self.earmarks: dict[Account, Earmark] = {}

        self.contested = False  # Some queue could have a right to another's room.
        self.unreviewed = False
        self.to_review: list[QueueShare] = []  # The next is last.
        self.urgent: dict[QueueShare, None] = {}
        self.short: dict[QueueShare, None] = {}  # Leaves whose `short_since` is running.
        self.in_vain: InVain | None = None
        self.review_at = 0.0
        self.review_work = 0
        self.review_from = 0  # Where the next trial begins among the nodes.
        self.fair_shares: dict[QueueShare, int] = {}
        self.crowds_at_gates: dict[Crowd, None] = {}  # Those in which a limit on running jobs decides who counts.
        self.moving_caps: dict[MasterCap, None] = {}  # Those that hold a master back.

    @property
    def by_looseness(self) -> SpreadIndex:
        if self._by_looseness is None:
            self._by_looseness = SpreadIndex(self.nodes)
            self._touched.append(self._by_looseness.touched)
        return self._by_looseness

    @property
    def by_next_end(self) -> EndIndex:
        if self._by_next_end is None:
            self._by_next_end = EndIndex(self.nodes)
            self._touched.append(self._by_next_end.touched)
        return self._by_next_end

    @property
    def seat_times(self) -> SeatTimes:
        if self._seat_times is None:
            self._seat_times = SeatTimes()
            self._touched.append(self._seat_times.touched)
        return self._seat_times

    def free_with_lenders(self) -> int:
        return self.free + sum(lender.free for lender in self.lenders) if self.lenders else self.free

    def refile(self, node: Node) -> None:
        for touched in self._touched:
            touched[node] = None

    def touch(self, node: Node) -> None:
        self.refile(node)
        if node.holds:
            self.unplanned[node] = None
            self.restless = True

    def gain(self, node: Node) -> None:
        self.gained[node] = None
        self.restless = True

    def count_master(self, node: Node, size: int, task_size: int, sign: int) -> None:
        node.masters += sign * size
        if masters := self.task_sizes.pop(task_size, 0) + sign:
            self.task_sizes[task_size] = masters
        self.lacks_room.clear()

    def wake_masters(self) -> None:
        """Whether a master may go to a node depends on all the other nodes too."""
        self.review_masters()
        if self.shapes.masters:
            self.reconsider(self.shapes.masters)
            self.unclaimable = 0

    def review_masters(self) -> None:
        self.lacks_room.clear()
        if self.shapes.masters:
            self.restless = True
            for claim in self.masters_claims:
                self.make_due(claim)

    def make_due(self, claim: Claim) -> None:
        if claim not in self.due:
            self.due[claim] = None
            self._dues += 1
            heappush(self._due_heap, (claim.key, self._dues, claim))

    def first_due(self) -> Claim | None:
        heap = self._due_heap
        while heap and heap[0][2] not in self.due:
            heappop(heap)
        return heap[0][2] if heap else None

    def strike_due(self, claim: Claim) -> None:
        self.due.pop(claim, None)
        if not self.due:
            self._due_heap.clear()

    def reconsider(self, shapes: int) -> None:
        """These may now fit on any node."""
        self.loose |= shapes
        self.maybe |= shapes
        self.restless = True

    def fitting(self, node: Node, horizon: float) -> int:
        """The shapes that the node may take and has room for. `horizon` is now plus the grace."""
        return self._allowed(node, self._with_room(node, horizon))

    def _allowed(self, node: Node, mask: int) -> int:
        return self.shapes.allowed_on(mask, node.name, node.rack, node.attributes) if self.shapes.choosy else mask

    def _with_room(self, node: Node, horizon: float) -> int:
        shapes = self.shapes
        if not node.holds:
            return shapes.fitting(node.room)
        if not node.room and not shapes.fitting(0):
            return 0
        in_time = shapes.ending_within(node.window - horizon)
        return shapes.fitting(node.spare) | (in_time and in_time & shapes.fitting(node.room))

    def take_in_gains(self, horizon: float) -> None:
        self.regained = True
        for node in self.gained:
            if node.pool is not self:
                continue
            for hold in node.holds:
                self.make_due(hold.claim)
            for ask in node.growing:
                ask.stake.pool.reconsider(ask.shape.bit)
            if node.open:
                self.fresh[node] = None
                self.maybe |= self.fitting(node, horizon)
                if self.borrower is not None and self.lending:
                    self.borrower.reconsider(self.borrower.fitting(node, horizon))
        self.gained.clear()

    def rule_out(self, shape: Shape, horizon: float) -> None:
        out = shape.bit
        if self.loose & out and not self._has_room(shape.size):
            out |= self.shapes.at_least(shape)
        self.loose ^= self.loose & out
        self.maybe ^= self.maybe & out
        self.misses += 1
        # Looking at the fresh nodes again rules out many shapes at once, but must not cost more than the misses did.
        if self.misses * 16 >= len(self.fresh):
            self.narrow(horizon)

    def sift(self, horizon: float) -> None:
        """After an ask has missed. Once misses have cost as much, one look at each node rules out all that fit none."""
        self.loose_misses += 1
        if self.loose_misses * _NODES_PER_MISS < len(self.nodes):
            return
        self.loose_misses = 0
        homeless = self.loose ^ self.loose & self.shapes.pinned
        if (homeless & self.shapes.wanted).bit_count() * _NODES_PER_MISS < len(self.nodes):
            return
        with_room: dict[int, int] = {}  # By room. It may hold some that have since found a node.
        for pool in (self, *self.lenders):
            for node in pool.nodes.values() if pool is self or pool.lending else ():
                if not node.open:
                    continue
                if node.holds:
                    roomy = self._with_room(node, horizon) & homeless
                elif node.room in with_room:
                    roomy = with_room[node.room]
                else:
                    roomy = self.shapes.fitting(node.room)
                if roomy:
                    homeless ^= self._allowed(node, roomy & homeless)
                if not node.holds:
                    with_room[node.room] = roomy & homeless
        self.loose ^= self.loose & homeless
        self.maybe ^= self.maybe & homeless

    def _has_room(self, size: int) -> bool:
        return any(pool.by_room.tightest(size) for pool in (self, *self.lenders) if pool is self or pool.lending)

    def narrow(self, horizon: float) -> None:
        self.misses = possible = roomy = 0
        wanted, last = self.shapes.wanted, None
        for node in list(self.fresh):
            # The nodes that a gang has left, or holds, come in a row and are alike.
            if (alike := (node.room, node.spare, node.window) if node.holds else node.room) != last:
                roomy, last = self._with_room(node, horizon) & self.maybe, alike
            fitting = self._allowed(node, roomy)
            if fitting & wanted:
                possible |= fitting
            else:
                self.loose |= fitting
                del self.fresh[node]
        self.maybe = self.loose | possible

    def settle(self, horizon: float) -> None:
        """Nothing more can be granted."""
        if self.fresh:
            self.narrow(horizon)
            self.fresh.clear()
        self.loose = self.maybe
        self.loose_misses = 0
        self.restless = False
        self.unreviewed = True
