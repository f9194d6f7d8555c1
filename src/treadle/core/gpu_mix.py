"""Which GPU tasks a partition has started lately, and how much a placement would take from the next such tasks.

The idea is that of Weng et al., "Beware of Fragmentation" (USENIX ATC 2023).
"""

from collections import Counter
from typing import Final, TypeAlias

from treadle.core.entities import Node
from treadle.core.lanes import GPU_SHIFT, LANE, MEMORY_SHIFT, WHOLE
from treadle.core.space import Space

Kind: TypeAlias = tuple[int, tuple[tuple[str, frozenset[str]], ...]]
"""A task's size, and the attributes that it requires."""

MOST_KINDS: Final = 16
_TASKS_PER_REVIEW: Final = 1024
_REACH_WEIGHT: Final = 7  # Against 1 for what tasks of one kind could take by themselves.
_MOST_REMEMBERED: Final = 20_000


class GpuMix:
    def __init__(self) -> None:
        self.common: dict[Kind, int] = {}  # With how often each came.
        self._counts: Counter[Kind] = Counter()
        self._seen = 0
        self._required: list[Kind] = []
        self._losses: dict[object, int] = {}
        self._worths: dict[object, int] = {}

    def note(self, kind: Kind) -> None:
        """`common` changes ever more rarely, since all that was worked out from it is then lost."""
        self._counts[kind] += 1
        seen = self._seen = self._seen + 1
        due = seen % _TASKS_PER_REVIEW == 0
        if due or (seen < _TASKS_PER_REVIEW and seen.bit_count() == 1):
            self.common = dict(self._counts.most_common(MOST_KINDS))
            self._required = [each for each in self.common if each[1]]
            self._forget()
        if due:
            self._counts = Counter({each: count // 2 for each, count in self._counts.items() if count > 1})

    def _forget(self) -> None:
        self._losses.clear()
        self._worths.clear()

    def loss(self, node: Node, kind: Kind) -> int:
        """By how much a task of this kind, which fits, would lower what the node is worth to the common ones."""
        barred = tuple([each for each in self._required if not _allows(node, each)]) if self._required else ()
        key = (kind, node.free, barred, *node.usable())
        if (loss := self._losses.get(key)) is None:
            if len(self._losses) > _MOST_REMEMBERED:
                self._forget()
            after = node.sketch()
            after.take(kind[0])
            loss = self._worth(node, barred) - self._worth(after, barred)
            if weight := self.common.get(kind):
                # What tasks of one kind leave over, they leave wherever they go. Putting it off would only spread them.
                taken_now, reach_now = _prospect(node.free, _free_devices(node), kind[0])
                taken_then, reach_then = _prospect(after.free, _free_devices(after), kind[0])
                loss += weight * _REACH_WEIGHT * (taken_now - taken_then - reach_now + reach_then)
            self._losses[key] = loss
        return loss

    def _worth(self, space: Space, barred: tuple[Kind, ...]) -> int:
        devices = _free_devices(space)
        key = (space.free, barred, *devices)
        if (worth := self._worths.get(key)) is None:
            worth = 0
            for kind, weight in self.common.items() if devices else ():
                if kind not in barred:
                    taken, reach = _prospect(space.free, devices, kind[0])
                    worth += weight * (taken + _REACH_WEIGHT * reach)
            self._worths[key] = worth
        return worth


def _allows(node: Node, kind: Kind) -> bool:
    return all(node.attributes.get(key) in values for key, values in kind[1])


def _free_devices(space: Space) -> list[int]:
    return sorted([WHOLE - used for used in space.usable() if used < WHOLE], reverse=True)


def _prospect(free: int, devices: list[int], size: int) -> tuple[int, int]:
    """The GPUs that tasks of this size could take by themselves, and the free GPUs that are within reach of one."""
    gpus, cpus, memory = size >> GPU_SHIFT & LANE, size & LANE, size >> MEMORY_SHIFT & LANE
    each, parts, reach = min(gpus, WHOLE), 0, 0
    for device in devices:
        if device < each:
            break
        parts += device // each
        reach += device
    tasks = parts * each // gpus
    if cpus * tasks > free & LANE:
        tasks = (free & LANE) // cpus
    if memory * tasks > free >> MEMORY_SHIFT & LANE:
        tasks = (free >> MEMORY_SHIFT & LANE) // memory
    return (tasks * gpus, reach) if tasks else (0, 0)
