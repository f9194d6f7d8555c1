"""Who is next: members in order of need, searchable by the shapes of the asks beneath them.

Each shape has one bit (see shapes.py). A branch's `offer` is a superset of the shapes that wait beneath it and that
its limits let through. It grows at once and shrinks only when a search has failed there, so a refused ask costs one
visit, and is then parked until `loosen` or `announce` wakes it. Long lines are B-trees, so parked members are skipped
in blocks.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Final, TypeAlias

if TYPE_CHECKING:
    from mypy_extensions import i64

    from treadle.core.entities import Ask
    from treadle.core.gates import Gate

Key: TypeAlias = tuple[float, float, float]
_MOST_IN_A_BLOCK: Final = 24


def precedes(one: Key, other: Key) -> bool:
    """`one < other`, spelled out so that compiled code builds no tuple objects."""
    if one[0] != other[0]:
        return one[0] < other[0]
    return one[1] < other[1] if one[1] != other[1] else one[2] < other[2]


class Branch:
    __slots__ = ("home", "key", "offer")

    def __init__(self) -> None:
        self.home: Line | None = None  # The line, or the block of one, that it stands in.
        self.key: Key = (0, 0, 0)
        self.offer = 0

    def first(self, mask: int) -> Ask | None:
        """The neediest ask beneath that has one of these shapes."""
        raise NotImplementedError

    def announce(self, shapes: int) -> None:
        branch: Branch | None = self
        while branch is not None:
            branch.offer = branch.offer | shapes if branch.offer else shapes  # A long mask is shared, not copied.
            branch = branch.home


class Line(Branch):
    __slots__ = ("gates", "members", "nested", "tight")

    def __init__(self) -> None:
        super().__init__()
        self.members: list[Branch] = []
        self.nested = False  # The members are blocks, and a block's key is a lower bound on those in it.
        self.gates: tuple[Gate, ...] = ()
        self.tight = False  # A gate has taken something out of the offer.

    def first(self, mask: int) -> Ask | None:
        if self.gates:
            mask = self.through_gates(mask & self.offer)
        for member in self.members:
            if member.offer & mask:
                ask = member.first(mask)
                if ask is not None:
                    return ask
        self.tighten()
        return None

    def offering(self, mask: int) -> Iterator[Branch]:
        """The members that may have one of these shapes, in order."""
        for member in self.members:
            if member.offer & mask:
                if self.nested:
                    assert isinstance(member, Line)
                    yield from member.offering(mask)
                else:
                    yield member
        self.tighten()

    def everyone(self) -> list[Branch]:
        """All members, in order."""
        if not self.nested:
            return self.members.copy()
        return [member for block in self.members if isinstance(block, Line) for member in block.everyone()]

    def through_gates(self, mask: int) -> int:
        for gate in self.gates:
            if mask:
                mask = gate.passes(mask)
        return mask

    def tighten(self) -> None:
        offered = self._offered()
        self.offer = self.through_gates(offered)
        self.tight = self.offer != offered

    def loosen(self) -> None:
        self.tight = False
        self.announce(self._offered())

    def _offered(self) -> int:
        offered = 0
        for member in self.members:
            offered |= member.offer
        return offered

    def end(self, index: int) -> Branch:
        """The first (0) or last (-1) member."""
        member = self.members[index]
        return member.end(index) if self.nested and isinstance(member, Line) else member

    def before(self, member: Branch) -> Branch | None:
        branch = member
        while (block := branch.home) is not None:
            if index := block.members.index(branch):
                previous = block.members[index - 1]
                return previous.end(-1) if block.nested and isinstance(previous, Line) else previous
            if block is self:
                break
            branch = block
        return None

    def add(self, member: Branch, key: Key) -> None:
        block = self
        while block.nested:
            place = block._place_for(key)
            inner = block.members[max(place - 1, 0)]
            assert isinstance(inner, Line)
            if not place:
                inner.key = key
            inner.offer |= member.offer
            block = inner
        member.key = key
        block._insert(block._place_for(key), member)
        while len(block.members) > _MOST_IN_A_BLOCK:
            block = self._split(block)

    def remove(self, member: Branch) -> None:
        while True:
            block = member.home
            assert block is not None
            del block.members[block._place_of(member)]
            member.home = None
            if block.members:
                return
            if block is self:
                self.nested = False
                return
            member = block

    def move(self, member: Branch, key: Key) -> None:
        if self.nested:
            self.remove(member)
            self.add(member, key)
            return
        members, place = self.members, self._place_of(member)
        member.key = key
        too_late = place > 0 and precedes(key, members[place - 1].key)
        if too_late or (place + 1 < len(members) and precedes(members[place + 1].key, key)):
            members.pop(place)
            members.insert(self._place_for(key), member)

    def _place_of(self, member: Branch) -> i64:
        members: list[Any] = self.members  # Spares compiled code a check of each one's type.
        place: i64 = 0
        while members[place] is not member:
            place += 1
        return place

    def _place_for(self, key: Key) -> i64:
        """Behind all members whose key is not greater."""
        members = self.members
        low: i64 = 0
        high: i64 = len(members)
        while low < high:
            middle = low + high >> 1
            if precedes(key, members[middle].key):
                high = middle
            else:
                low = middle + 1
        return low

    def _insert(self, place: i64, member: Branch) -> None:
        self.members.insert(place, member)
        member.home = self

    def _split(self, block: Line) -> Line:
        """Returns the block that gained a member by it."""
        if block is self:
            block = self._carve(0)
            self.nested = True
            self._insert(0, block)
        outer = block.home
        assert outer is not None
        outer._insert(outer._place_of(block) + 1, block._carve(len(block.members) // 2))
        return outer

    def _carve(self, start: int) -> Line:
        block = Line()
        block.members, block.nested, block.key = self.members[start:], self.nested, self.members[start].key
        del self.members[start:]
        for member in block.members:
            member.home = block
        block.offer = block._offered()
        return block
