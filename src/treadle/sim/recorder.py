"""A player that also notes, for a report, how use, guarantees and idle room go over time."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING

from treadle.core.effects import Effects
from treadle.model.jobs import Outcome
from treadle.sim.player import Player
from treadle.sim.scenario import EventPlan, Scenario

if TYPE_CHECKING:
    from treadle.core.entities import Node
    from treadle.core.queues import Queue


class Steps:
    """Packed amounts, each of which holds until the next."""

    def __init__(self) -> None:
        self.times = [0.0]
        self.amounts = [0]

    def note(self, now: float, amount: int) -> None:
        if amount != self.amounts[-1]:
            self.times.append(now)
            self.amounts.append(amount)


def column_means(stretches: Iterable[tuple[float, float, float]], end: float, columns: int) -> list[float]:
    """Of the sum of amounts that each hold from a start to a stop."""
    width = end / columns
    parts, rises = [0.0] * (columns + 1), [0.0] * (columns + 1)
    for start, stop, amount in stretches:
        for at, change in ((start, amount), (stop, -amount)):
            if (place := at / width) < columns:
                column = int(place)
                parts[column] += change * (column + 1 - place)
                rises[column + 1] += change
    level, means = 0.0, []
    for part, rise in zip(parts[:columns], rises, strict=False):
        level += rise
        means.append(level + part)
    noise = max(means) * 1e-9
    return [float(f"{mean:.9g}") if mean > max(noise, 1e-9) else 0.0 for mean in means]


class Recorder(Player):
    """All partitions count together."""

    def __init__(self, scenario: Scenario) -> None:
        self.used: defaultdict[str, Steps] = defaultdict(Steps)  # By queue, as are the next two.
        self.guaranteed: defaultdict[str, Steps] = defaultdict(Steps)
        self.lost: defaultdict[str, Counter[str]] = defaultdict(Counter)  # Amounts times seconds, by resource.
        self.capacity = Steps()
        self.scattered = Steps()  # Free on partly used nodes, while tasks wait.
        self.vacant = Steps()  # On empty nodes, while tasks wait.
        self._queues: dict[Queue, None] = {}  # Touched since the last note, as are the nodes.
        self._nodes: dict[Node, None] = {}
        self._upheaval = True
        self._free: dict[Node, tuple[bool, int]] = {}  # Whether it is in use, and its room.
        self._free_sums = [0, 0]
        super().__init__(scenario)

    def stretches(self, steps: Steps, resource: str, end: float) -> Iterable[tuple[float, float, float]]:
        amounts = {packed: self.core.lanes.unpack(packed).get(resource, 0) for packed in set(steps.amounts)}
        return zip(steps.times, [*steps.times[1:], end], map(amounts.__getitem__, steps.amounts), strict=True)

    def perform(self, plan: EventPlan) -> None:
        self._upheaval = True
        super().perform(plan)

    def react(self, effects: Effects) -> None:
        super().react(effects)
        for runs in (effects.granted, effects.launched, effects.changed, effects.ended):
            for run in runs:
                self._queues[run.job.queue] = self._nodes[run.node] = None
        for run in effects.ended:
            if run.outcome is Outcome.PREEMPTED:
                seconds = self.now - run.started
                self.lost[run.job.queue.path].update({name: seconds * size for name, size in run.size.items()})
        if effects.nodes or effects.reservations:
            self._upheaval = True

    def on_settled(self) -> None:
        core, now = self.core, self.now
        if self._upheaval:
            self._upheaval = False
            self._queues = dict.fromkeys(queue for queue in core.queues.values() if queue.is_leaf)
            for path in self.used.keys() - {queue.path for queue in self._queues}:
                self.used[path].note(now, 0)
                self.guaranteed[path].note(now, 0)
            self._nodes, self._free, self._free_sums = dict.fromkeys(core.nodes.values()), {}, [0, 0]
            self.capacity.note(now, sum(pool.total for pool in core.pools.values()))
        for queue in self._queues:
            shares = queue.shares.values()
            self.used[queue.path].note(now, sum(share.used - share.claimed - share.promised for share in shares))
            self.guaranteed[queue.path].note(now, sum(share.guarantee for share in shares))
        for node in self._nodes:
            was_busy, room = self._free.get(node, (False, 0))
            self._free_sums[was_busy] -= room
            busy, room = self._free[node] = bool(node.runs), node.free * node.open
            self._free_sums[busy] += room
        self._queues, self._nodes = {}, {}
        tasks_wait = any(pool.root.waiting for pool in core.pool_order)
        self.vacant.note(now, self._free_sums[False] * tasks_wait)
        self.scattered.note(now, self._free_sums[True] * tasks_wait)
