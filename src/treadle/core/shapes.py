"""Asks that every node and every limit would answer alike share a shape, and a set of shapes is a bit mask.

"Which waiting shapes fit in this room" then takes a few integer operations, however many shapes there are.
"""

from collections.abc import Iterator
from typing import Final, NamedTuple

from treadle.core.lanes import LANE, LANE_BITS, Lanes

_MOST_REMEMBERED: Final = 4096
_MOST_UNUSED: Final = 16
_MOST_PLACES_INDEXED: Final = 64
_LONGEST_SECONDS: Final = (1 << 32) - 1


class Where(NamedTuple):
    """Which nodes may be used. Names are of nodes or racks."""

    only: frozenset[str] | None = None
    also_in: frozenset[str] | None = None  # The job's own list, while `only` is an ask's.
    avoid: frozenset[str] = frozenset()
    require: tuple[tuple[str, frozenset[str]], ...] = ()
    account: str = ""  # The user, where some node cares who that is.
    pinned: tuple[tuple[str, int], ...] | None = None  # Runs that grow: how many on each node.
    by_rpc: bool = False  # A YARN application, whose master calls the node to start a task there.
    standing: int = 0  # Whether it may use booked room; see diary.py.


class Form(NamedTuple):
    size: int
    where: Where
    members: int  # Tasks that start together.
    one_per_node: bool
    duration: float  # The time limit; infinite without one.
    opens_job: bool  # Its job holds no slot yet.
    master: bool
    task_size: int  # For a master: what its own tasks will need.
    no_preempt: bool
    patient: bool  # Still waiting for locality, so it neither claims nor preempts.


class Shape:
    __slots__ = ("bit", "demand", "form", "holders", "index", "size", "waiting")

    def __init__(self, form: Form, index: int) -> None:
        self.form = form
        self.size = form.size
        self.demand = form.size * form.members
        self.index = index
        self.bit = 1 << index
        self.holders = 0
        self.waiting = 0


class _AtMost:
    """The shapes whose amount is at most a given one. `digits[d]` holds those whose binary digit d is 1."""

    def __init__(self, shapes: int) -> None:
        self.shapes = shapes
        self.digits: list[int] = []
        self.remembered: dict[int, int] = {}

    def toggle(self, bit: int, amount: int) -> None:
        self.digits += [0] * (amount.bit_length() - len(self.digits))
        self.shapes ^= bit
        while amount:
            digit = amount.bit_length() - 1
            self.digits[digit] ^= bit
            amount ^= 1 << digit
        self.remembered.clear()

    def query(self, amount: int) -> int:
        if amount >> len(self.digits):
            return self.shapes
        found = self.remembered.get(amount)
        if found is None:
            above, rest = 0, amount  # By the digits so far.
            for shapes in self.digits:
                if rest & 1:
                    above &= shapes
                elif shapes:
                    above = above | shapes if above else shapes
                rest >>= 1
            if len(self.remembered) > _MOST_REMEMBERED:
                self.remembered.clear()
            found = self.remembered[amount] = self.shapes ^ above
        return found


class _Fitting:
    """The shapes whose packed amount fits in a given one."""

    def __init__(self) -> None:
        self.shapes = 0
        self.lanes: list[_AtMost] = []
        self.remembered: dict[int, int] = {}

    def toggle(self, bit: int, amount: int) -> None:
        while len(self.lanes) * LANE_BITS < amount.bit_length():
            self.lanes.append(_AtMost(self.shapes))
        self.shapes ^= bit
        for lane in self.lanes:
            lane.toggle(bit, amount & LANE)
            amount >>= LANE_BITS
        self.remembered.clear()

    def query(self, room: int) -> int:
        found = self.remembered.get(room)
        if found is None:
            found, rest = self.shapes, room
            for lane in self.lanes:
                found &= lane.query(rest & LANE)
                rest >>= LANE_BITS
            if len(self.remembered) > _MOST_REMEMBERED:
                self.remembered.clear()
            self.remembered[room] = found
        return found

    def at_least(self, size: int) -> int:
        found = self.shapes
        for lane in self.lanes:
            if size & LANE:
                found ^= found & lane.query((size & LANE) - 1)
            size >>= LANE_BITS
        return found


class Shapes:
    """The shapes of one partition."""

    def __init__(self, lanes: Lanes) -> None:
        self.lanes = lanes
        self.by_form: dict[Form, Shape] = {}
        self.by_index: list[Shape] = []
        self.unused: dict[Shape, None] = {}
        self.all = 0
        self.wanted = 0  # Those that some ask waits with.
        self.gangs = 0
        self.openers = 0
        self.masters = 0
        self.no_preempt = 0
        self.patient = 0
        self.pinned = 0
        self.with_standing = 0  # Those to which booked room makes a difference,
        self.firm = 0  # and those that must stay off it.
        self.choosy = 0  # Those in either of the next two.
        self._by_place: dict[str, int] = {}  # Those that may use only a few nodes or racks, by each name,
        self._by_requirement: dict[tuple[str, frozenset[str]], int] = {}
        self._placed = 0  # and all of the first.
        self._amounts = _Fitting()
        self._gang_demands = _Fitting()
        self._with_tasks = _Fitting()
        self._durations = _AtMost(0)

    def acquire(self, form: Form) -> tuple[Shape, bool]:
        """The shape, and whether it is new, so that nothing is known yet about where it fits."""
        shape = self.by_form.get(form)
        new = shape is None
        if shape is None:
            if len(self.unused) > _MOST_UNUSED + len(self.by_index) // 4:
                old = next(iter(self.unused))
                del self.unused[old], self.by_form[old.form]
                self._toggle(old)
                shape = self.by_index[old.index] = Shape(form, old.index)
            else:
                shape = Shape(form, len(self.by_index))
                self.by_index.append(shape)
            self.by_form[form] = shape
            self._toggle(shape)
        shape.holders += 1
        self.unused.pop(shape, None)
        return shape, new

    def release(self, shape: Shape) -> None:
        shape.holders -= 1
        if not shape.holders:
            self.unused[shape] = None

    def _toggle(self, shape: Shape) -> None:
        form, bit = shape.form, shape.bit
        self._amounts.toggle(bit, form.size)
        if form.members > 1:
            self._gang_demands.toggle(bit, shape.demand)
        if form.where.only is not None or form.where.require:
            self._toggle_choice(bit, form.where)
        self._durations.toggle(bit, int(min(form.duration, _LONGEST_SECONDS)))
        self.all ^= bit
        # `^= 0` would copy the whole mask.
        if form.where.pinned is not None:
            self.pinned ^= bit
        if form.where.standing:
            self.with_standing ^= bit
        if form.where.standing < 0:
            self.firm ^= bit
        if form.members > 1:
            self.gangs ^= bit
        if form.opens_job:
            self.openers ^= bit
        if form.master:
            self.masters ^= bit
            self._with_tasks.toggle(bit, form.size + form.task_size)
        if form.no_preempt:
            self.no_preempt ^= bit
        if form.patient:
            self.patient ^= bit

    def _toggle_choice(self, bit: int, where: Where) -> None:
        placed = where.only is not None and len(where.only) <= _MOST_PLACES_INDEXED
        for name in where.only or () if placed else ():
            if shapes := self._by_place.pop(name, 0) ^ bit:
                self._by_place[name] = shapes
        for requirement in where.require:
            if shapes := self._by_requirement.pop(requirement, 0) ^ bit:
                self._by_requirement[requirement] = shapes
        self._placed ^= bit if placed else 0
        self.choosy ^= bit if placed or where.require else 0

    def allowed_on(self, mask: int, name: str, rack: str, attributes: dict[str, str]) -> int:
        """Takes out of `mask` most of those that such a node does not suit."""
        if placed := mask & self._placed:
            mask ^= placed ^ placed & (self._by_place.get(name, 0) | self._by_place.get(rack, 0))
        for (key, values), shapes in self._by_requirement.items():
            if attributes.get(key) not in values:
                mask ^= mask & shapes
        return mask

    def fitting(self, room: int) -> int:
        """The shapes of which one task fits."""
        return self._amounts.query(room)

    def with_a_task(self, room: int) -> int:
        """The masters that fit together with one of their own tasks."""
        return self._with_tasks.query(room)

    def at_least(self, shape: Shape) -> int:
        """The lone tasks that need as much of every resource as one of this shape."""
        found = self._amounts.at_least(shape.size)
        return found ^ found & (self.gangs | self.pinned)

    def within(self, mask: int, headroom: int) -> int:
        """Those of `mask` that fit whole, with all of a gang."""
        mask &= self.fitting(headroom)
        if self.gangs and (gangs := mask & self.gangs):
            mask ^= gangs ^ gangs & self._gang_demands.query(headroom)
        return mask

    def ending_within(self, seconds: float) -> int:
        """Judged to the second, so it may hold a few too many."""
        return self._durations.query(int(min(seconds + 0.001, _LONGEST_SECONDS))) if seconds > 0 else 0

    def each(self, mask: int) -> Iterator[Shape]:
        while mask:
            shape = self.by_index[mask.bit_length() - 1]
            mask ^= shape.bit
            yield shape
