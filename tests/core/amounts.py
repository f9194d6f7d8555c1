"""Resource amounts as plain tuples, in thousandths and MiB."""

import math
from operator import add, le

from treadle.model.units import MIB

NAMES = ("cpus", "memory", "gpus", "disks")
CPUS, MEMORY, GPUS = 0, 1, 2
EACH = range(len(NAMES))
NOTHING = (0,) * len(NAMES)
DEVICE = 1000


def steps(name, amount):
    return amount / MIB if name == "memory" else round(amount * 1000, 6)


def counted(resources, enforced):
    return tuple(
        math.ceil(steps(name, resources.get(name, 0))) if enforced is None or name in (*enforced, "gpus") else 0
        for name in NAMES
    )


def plus(one, other):
    return tuple(map(add, one, other))


def total(amounts):
    return tuple(map(sum, zip(NOTHING, *amounts, strict=True)))


def less(amount, taken):
    """Never below zero."""
    return tuple([max(have - gone, 0) for have, gone in zip(amount, taken, strict=True)])


def times(amount, count):
    return tuple([each * count for each in amount])


def fits(size, room):
    return all(map(le, size, room))


def copies(size, room):
    return min((have // need for need, have in zip(size, room, strict=True) if need), default=math.inf)


def share(amount, scale):
    """The largest fraction of any resource in `scale`, a dict from position to the amount that counts as 1."""
    return max((amount[index] / whole for index, whole in scale.items()), default=0.0)
