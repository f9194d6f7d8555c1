"""Resource amounts packed into one integer, a lane for each resource type.

Sums are plain `+` and `-`. The top bit of each lane is a guard, which a subtraction sets in a lane that had too little.
So a comparison costs two operations, however many types there are.
"""

import math
from typing import Final

from treadle.model.resources import CPUS, GPUS, MEMORY, Resources
from treadle.model.units import MIB

LANE_BITS: Final = 60
GUARD_BIT: Final = LANE_BITS - 1
LANE: Final = (1 << GUARD_BIT) - 1
UNLIMITED: Final = LANE >> 1
MEMORY_SHIFT: Final = LANE_BITS
GPU_SHIFT: Final = 2 * LANE_BITS
WHOLE: Final = 1000


def to_steps(name: str, amount: float) -> float:
    """Memory is counted in MiB, all else in thousandths."""
    return amount / MIB if name == MEMORY else round(amount * WHOLE, 6)


def from_steps(name: str, steps: int) -> int | float:
    if name == MEMORY:
        return steps * MIB
    return steps / WHOLE if steps % WHOLE else steps // WHOLE


def first_lanes(amount: int) -> tuple[int, int, int]:
    """CPUs, memory, and the other lanes still packed. Compiled code is far quicker with numbers of one word."""
    upper = amount >> MEMORY_SHIFT
    return (amount & LANE, upper & LANE, upper >> LANE_BITS)


def copies(size: int, room: int, most: int) -> int:
    """How many times `size` fits in `room`, up to `most`."""
    while size:
        if size & LANE:
            most = min(most, (room & LANE) // (size & LANE))
        size >>= LANE_BITS
        room >>= LANE_BITS
    return most


class Lanes:
    """The resource types seen so far. A type that the cluster does not enforce packs to nothing."""

    def __init__(self, enforced: tuple[str, ...] | None) -> None:
        self.enforced = enforced
        self.names: list[str] = []
        self.shifts: dict[str, int] = {}
        self.guards = 0
        self.ones = 0
        for name in (CPUS, MEMORY, GPUS):
            self._add(name)

    def _add(self, name: str) -> None:
        shift = self.shifts[name] = LANE_BITS * len(self.names)
        self.names.append(name)
        self.guards |= 1 << shift + GUARD_BIT
        self.ones |= 1 << shift

    def counts(self, name: str) -> bool:
        # Devices are handed out one by one, which cannot be done without counting them.
        return self.enforced is None or name in self.enforced or name == GPUS

    def pack(self, resources: Resources, round_up: bool = True) -> int:
        packed = 0
        for name, amount in resources.items():
            if amount and self.counts(name):
                if name not in self.shifts:
                    self._add(name)
                steps = to_steps(name, amount)
                packed |= (math.ceil(steps) if round_up else int(steps)) << self.shifts[name]
        return packed

    def unpack(self, packed: int, shown: int = 0) -> Resources:
        """The lanes that are not zero in `packed` or in `shown`."""
        return {
            name: from_steps(name, packed >> shift & LANE)
            for name, shift in self.shifts.items()
            if (packed | shown) >> shift & LANE
        }

    def split(self, packed: int) -> list[int]:
        return [packed >> shift & LANE for shift in self.shifts.values()]

    def join(self, amounts: list[int]) -> int:
        return sum(amount << LANE_BITS * lane for lane, amount in enumerate(amounts))

    def fits(self, size: int, room: int) -> bool:
        return not room - size & self.guards

    def minus(self, amount: int, taken: int) -> int:
        """Lane by lane, and never below zero."""
        difference = amount - taken
        if not difference & self.guards:
            return difference
        # With the guards set first, no lane borrows from the next, and they survive where there was enough.
        difference = (amount | self.guards) - taken
        enough = difference & self.guards
        return difference & enough - (enough >> GUARD_BIT)

    def least(self, one: int, other: int) -> int:
        return one - self.minus(one, other)

    def most(self, one: int, other: int) -> int:
        return other + self.minus(one, other)

    def present(self, packed: int) -> int:
        """A mask of the lanes that are not zero."""
        nonzero = (packed | self.guards) - self.ones & self.guards
        return nonzero - (nonzero >> GUARD_BIT)
