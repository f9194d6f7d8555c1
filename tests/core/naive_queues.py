"""Each queue's guarantee, limit and weight in one partition, worked out from the settings."""

import math
from dataclasses import dataclass, field

from msgspec import structs

from tests.core.amounts import EACH, MEMORY, NAMES, NOTHING, share, steps
from treadle.model.settings import Basis, Measure, Part, QueueSettings, inherit


@dataclass(eq=False)
class Queue:
    path: str
    settings: QueueSettings
    parent: "Queue | None"
    draining: bool
    children: list = field(default_factory=list)
    guarantee: tuple = NOTHING
    ranked_by: tuple = NOTHING  # The guarantee that its need is judged by.
    limit: tuple | None = None
    ceiling: tuple = NOTHING
    weight: float = 1.0
    scale: dict = field(default_factory=dict)  # Measures its children, users and jobs.

    @property
    def lineage(self):
        return [self, *self.parent.lineage] if self.parent else [self]

    def holds(self, job):
        return f"{job.queue}.".startswith(f"{self.path}.")


def part_for(portion, index):
    return (portion or {}).get(NAMES[index]) or (portion or {}).get("*")


def whole_steps(amount):
    return math.floor(amount + 1e-7)


class Tree:
    def __init__(self, facts, partition, size, reach):
        """`reach` is the partition's size with the nodes that it may borrow."""
        self.partition, self.size, self.scheduler = partition, size, facts.scheduler
        self.scale = {index: float(reach[index]) for index in EACH if reach[index]}
        configured = {own.name: own for own in facts.settings.queues}
        self.queues = {}
        for path in sorted(facts.queues, key=len):
            parent, kept = self.queues.get(path.rpartition(".")[0]), facts.queues[path]
            own = kept or configured.get(path) or structs.replace(parent.settings.template, name=path)
            queue = self.queues[path] = Queue(
                path, inherit(own, parent.settings) if parent else own, parent, bool(kept)
            )
            if parent:
                parent.children.append(queue)
        self.root = self.queues["root"]
        self.root.guarantee = size
        self._bound(self.root, size)
        self._divide(self.root)

    def stated(self, queue, name):
        allowed = queue.settings.allowed_partitions
        barred = self.partition != "default" and allowed is not None and self.partition not in allowed
        if name == "guarantee" and (queue.draining or barred):
            return None
        here = getattr(queue.settings.partitions.get(self.partition), name, None)
        return getattr(queue.settings, name) if here is None else here

    def limit(self, portion, above):
        parts = [part_for(portion, index) for index in EACH]
        return tuple(
            whole_steps(self._amount(part, index, above[index])) if part else math.inf
            for index, part in enumerate(parts)
        )

    def _amount(self, part, index, above):
        if part.basis is Basis.ABSOLUTE:
            return steps(NAMES[index], part.value)
        return part.value * (self.size[index] if part.basis is Basis.CLUSTER else above)

    def _bound(self, queue, above, least=NOTHING):
        portion = self.stated(queue, "limit")
        queue.limit = tuple(map(max, self.limit(portion, above), least)) if portion else None
        queue.ceiling = tuple(map(min, above, queue.limit or above))

    def _guaranteed_part(self, queue, index):
        if (portion := self.stated(queue, "guarantee")) is not None:
            return part_for(portion, index)
        parts = [self._guaranteed_part(child, index) for child in queue.children]
        outright = sum(self._amount(p, index, 0) for p in parts if p and p.basis in (Basis.ABSOLUTE, Basis.CLUSTER))
        return Part(Basis.CLUSTER, outright / self.size[index]) if outright else None

    def _split(self, parts, index, above):
        def of(*bases):
            return {child: part for child, part in parts.items() if part and part.basis in bases}

        given = {child: self._amount(part, index, above) for child, part in of(Basis.ABSOLUTE, Basis.CLUSTER).items()}
        rest = max(above - sum(given.values()), 0)
        given |= {child: part.value * above for child, part in of(Basis.PARENT).items()}
        given |= {child: part.value * rest for child, part in of(Basis.REST).items()}
        asked, shares = sum(given.values()), sum(part.value for part in of(Basis.SHARES).values())
        if asked > above and self.scheduler.scale_guarantees:
            return {child: amount * above / asked for child, amount in given.items()}
        left = max(above - asked, 0)
        return given | {child: part.value / shares * left for child, part in of(Basis.SHARES).items() if shares}

    def _divide(self, parent):
        by_memory = parent.settings.measure is Measure.MEMORY and MEMORY in self.scale
        parent.scale = {MEMORY: self.scale[MEMORY]} if by_memory else self.scale
        amounts, fractions = {}, {}
        for index in [index for index in EACH if self.size[index]] if parent.children else ():
            parts = {child: self._guaranteed_part(child, index) for child in parent.children}
            amounts[index] = self._split(parts, index, parent.guarantee[index])
            whole = parent.guarantee[index] or self.size[index]
            for child, amount in self._split(parts, index, whole).items() if index in parent.scale else ():
                fractions[child] = max(fractions.get(child, 0), amount / whole)
        siblings = sum(not child.draining for child in parent.children)
        for child in parent.children:
            uncut = tuple(whole_steps(amounts.get(index, {}).get(child, 0)) for index in EACH)
            above_limit = self.scheduler.guarantee_above_limit
            self._bound(child, parent.ceiling, uncut if above_limit == "lifts-limit" else NOTHING)
            child.guarantee = uncut if above_limit == "kept" else tuple(map(min, uncut, child.ceiling))
            child.ranked_by = child.guarantee if above_limit == "cut" else uncut
            portion, weight = self.stated(child, "guarantee"), self.stated(child, "weight")
            guaranteed_nothing = bool(portion) and not any(part.value for part in portion.values())
            if weight is None:
                weight = round(fractions.get(child, 0) * siblings, 9) or float(not guaranteed_nothing)
            child.weight = weight
            self._divide(child)

    def need(self, queue, used):
        """Lower is needier."""
        measured, priority = queue.parent.scale, -queue.settings.sibling_priority
        rule = self.scheduler.below_guarantee if len(measured) > 1 else None
        if rule == "dominant-share" and (proportion := share(queue.ranked_by, measured)):
            if (ratio := share(used, {index: round(whole * proportion, 6) for index, whole in measured.items()})) < 1:
                return (0, priority, ratio)
        elif rule == "dominant-resource":
            index = max(measured, key=lambda index: (used[index] / measured[index], index == MEMORY, -index))
            if used[index] < queue.ranked_by[index]:
                return (0, priority, used[index] / queue.ranked_by[index])
        elif proportion := share(queue.ranked_by, self.scale):
            guaranteed = {index: queue.ranked_by[index] or whole * proportion for index, whole in measured.items()}
            if (ratio := share(used, guaranteed)) < 1:
                return (0, priority, ratio)
        weighted = {index: whole * (queue.weight or 1) for index, whole in measured.items()}
        return (1 if queue.weight else 2, priority, share(used, weighted))
