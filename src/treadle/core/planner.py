"""Finds when and where a reservation fits: in its queue's guarantee, in its user's quota, and on real nodes."""

import math
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate, chain
from typing import Final

from msgspec import structs

from treadle.core.diary import FIRM, Booking, enter, gone_by, plan_of, standing_of, stays
from treadle.core.entities import Node
from treadle.core.entitlements import stated
from treadle.core.gates import SizeLimit
from treadle.core.lanes import GPU_SHIFT, LANE, copies
from treadle.core.locality import where_of
from treadle.core.placement import unsuitable
from treadle.core.queues import Origin, Queue
from treadle.core.sizes import task_size
from treadle.core.state import State
from treadle.core.timeline import Timeline
from treadle.model.jobs import JobSpec
from treadle.model.reservations import ReservationRecord, Slot, Stage, StageOrder, format_moment
from treadle.model.resources import CPUS, GPUS, Resources, format_resources
from treadle.model.settings import ReservationSettings
from treadle.model.units import format_duration

MOST_SLOTS: Final = 10_000
_MOST_WORK: Final = 400_000  # Nodes and steps looked at, for one request.
_STEPS_IN_A_WINDOW: Final = 1440


class NoRoom(Exception):
    """Its text is the first obstacle that was met."""


def capacity(queue: Queue, partition: str) -> int:
    """What can be booked: the guarantee or, with none, the queue's part by weight of what guarantees leave."""
    share = queue.shares[partition]
    lanes, parent = share.pool.lanes, queue.parent
    if parent is None or stated(queue, partition).guarantee is not None:
        return lanes.least(share.guarantee, share.ceiling)
    left, weights = capacity(parent, partition), {}
    for child in parent.children.values():
        own = stated(child, partition)
        if own.guarantee is not None:
            left = lanes.minus(left, child.shares[partition].guarantee)
        elif child.origin is Origin.CONFIGURED:
            weights[child] = 1.0 if own.weight is None else own.weight
    fraction = weights.get(queue, 0) / (sum(weights.values()) or 1)
    return lanes.least(lanes.join([int(amount * fraction + 1e-6) for amount in lanes.split(left)]), share.ceiling)


def is_usable(node: Node) -> bool:
    return node.counts() and not node.spec.condition.unfit


class Planner:
    """What it places is entered in the time lines at once, and stays there unless `undo` takes it out."""

    def __init__(self, state: State, record: ReservationRecord, old: Booking | None = None) -> None:
        self.state, self.lanes, self.record, self.old = state, state.lanes, record, old
        self.queue = state.queues[record.queue]
        self.rules = self.queue.settings.reservations or ReservationSettings()
        self.pool = state.pools[record.partition]
        self.capacity = capacity(self.queue, record.partition)
        self.plan = plan_of(state, record.queue, record.partition)
        self.own = self.plan.by_user.setdefault(record.user, Timeline(self.lanes))
        self.placed: list[Slot] = []
        self.obstacle = ""
        self.work = 0
        self._where = where_of(state, JobSpec(), record.user)._replace(by_rpc=record.spec.yarn)
        self._stays: dict[Node, list[tuple[float, int]]] = {}

    @cached_property
    def _firm(self) -> list[tuple[float, int]]:
        """The queue's own tasks that cannot be preempted: until when each holds how much."""
        return [
            (gone_by(self.state, run), run.held)
            for child in self.queue.children.values()
            if child.booking is None
            for tier in child.shares[self.pool.name].tiers.values()
            for stake in tier.running
            if standing_of(self.state, stake.job) == FIRM
            for run in stake.job.runs.values()
            if run.stake is stake
        ]

    def undo(self, kept: int = 0) -> None:
        while len(self.placed) > kept:
            enter(self.state, self.record, self.placed.pop(), -1)

    def occurrence(self, number: int, stages: tuple[Stage, ...], arrival: float, deadline: float) -> list[Slot]:
        """Each stage as early as it fits. Raises NoRoom, with nothing of this occurrence placed."""
        order, kept, self.obstacle = self.record.spec.order, len(self.placed), ""
        numbered = list(enumerate(stages))
        for choice in [[each] for each in numbered] if order is StageOrder.ANY else [numbered]:
            try:
                self._stages(number, choice, arrival, deadline)
                return self.placed[kept:]
            except NoRoom:
                self.undo(kept)
        raise NoRoom(self.obstacle)

    def _stages(self, number: int, stages: list[tuple[int, Stage]], arrival: float, deadline: float) -> None:
        order, kept = self.record.spec.order, len(self.placed)
        if order is StageOrder.NO_GAP:
            while (delay := self._abutting(number, stages, arrival, deadline)) is not None:
                arrival = self.placed[kept].start + max(delay, 0.001)
                self.undo(kept)
            return
        for index, stage in stages:
            left, start = stage.tasks, arrival
            while left:
                slot = self._place(number, index, stage, left, stage.gang or left, start, deadline)
                left, start = left - slot.tasks, slot.start
            if order is StageOrder.IN_ORDER:
                arrival = self.placed[-1].end

    def _abutting(self, number: int, stages: list[tuple[int, Stage]], start: float, deadline: float) -> float | None:
        """The first gap that it could not avoid; the stages before it must start that much later."""
        for index, stage in stages:
            slot = self._place(number, index, stage, stage.tasks, stage.tasks, start, deadline)
            if index and slot.start > start:
                return slot.start - start
            start = slot.end
        return None

    def size_of(self, stage: Stage) -> Resources:
        """With what a job would get unasked, as far as the queue can book that: GPUs are no use without a CPU."""
        asked = {CPUS: stage.size[GPUS]} | stage.size if stage.size.get(GPUS) else stage.size
        size = task_size(self.state, self.queue, self.pool.name, asked)
        bookable = self.lanes.unpack(self.capacity)
        return {name: amount for name, amount in size.items() if name in stage.size or (amount and name in bookable)}

    def _place(self, number: int, index: int, stage: Stage, most: int, gang: int, start: float, last: float) -> Slot:
        """As many whole gangs as fit at the first time at which one does."""
        assert stage.duration is not None
        named, duration = self.size_of(stage), stage.duration
        size = self.lanes.pack(named)
        while start + duration <= last + 1e-6 and start < math.inf:
            if self.work > _MOST_WORK or len(self.placed) >= MOST_SLOTS:
                self._note("Its plan would have too many parts. Use a larger gang, or fewer tasks or occurrences.")
                break
            self.work += 10
            later, tasks = self._in_quotas(size, gang, most, start, duration)
            if later == start:
                later, nodes = self.seats(size, gang, tasks, start, duration)
                if later == start:
                    end = min(start + duration, last)
                    slot = Slot(start=start, end=end, occurrence=number, stage=index, size=named, nodes=nodes)
                    return self.keep(slot)
            start = later
        self._note(f"Stage {index + 1} cannot end by the deadline.")
        raise NoRoom(self.obstacle)

    def keep(self, slot: Slot) -> Slot:
        enter(self.state, self.record, slot, 1)
        self.placed.append(slot)
        return slot

    def _note(self, obstacle: str) -> None:
        self.obstacle = self.obstacle or obstacle

    def _shown(self, amount: int, judged: int) -> str:
        amounts = self.lanes.unpack(amount & judged, judged)
        return ", ".join(format_resources({name: each}) for name, each in amounts.items())

    def _in_quotas(self, size: int, gang: int, most: int, start: float, duration: float) -> tuple[float, int]:
        """`start` and how many tasks fit then; or a later time, before which no gang does."""
        lanes, demand, judged = self.lanes, size * gang, self.lanes.present(size)
        firm = [(until, held) for until, held in self._firm if until > start and held & judged]
        unheld = lanes.minus(self.capacity, sum(held for _, held in firm))
        peak = lanes.join([int(amount * self.rules.user_peak + 1e-6) for amount in lanes.split(self.capacity)])
        queue, user = f"Queue {self.queue.path} can book", f"User {self.record.user} may book"
        for who, bound, timeline, hint in (
            (queue, self.capacity, self.plan.booked, ""),
            (user, peak, self.own, " at a time (reservations.user_peak)"),
        ):
            if short := lanes.present(lanes.minus(demand, bound)):
                self._note(f"{who} {self._shown(bound, short)}{hint}, and it needs {self._shown(demand, short)}.")
                return math.inf, 0
            taken = timeline.peak(start, start + duration)
            if short := lanes.present(lanes.minus(demand + (taken & judged), bound)):
                self._note(
                    f"{who} {self._shown(bound, short)}{hint}; from {format_moment(start)} it needs "
                    f"{self._shown(demand, short)}, beside {self._shown(taken, short)} already booked."
                )
                return timeline.next_gap(start, duration, lanes.minus(bound, demand), judged), 0
            most = copies(size, lanes.minus(bound, taken), most)
        most = copies(size, lanes.minus(unheld, self.plan.booked.peak(start, start + duration)), most)
        if most < gang:
            self._note(f"Jobs that cannot be preempted hold the guarantee of queue {self.queue.path}.")
            gap = self.plan.booked.next_gap(start, duration, lanes.minus(unheld, demand), judged)
            return min(gap if lanes.fits(demand, unheld) else math.inf, *(until for until, _ in firm)), 0
        if start < (cleared := self.state.now + self.state.scheduler.grace):
            gates = (gate for share in self.queue.shares[self.pool.name].path for gate in share.gates)
            for gate in (gate for gate in gates if isinstance(gate, SizeLimit)):
                most = copies(
                    size, lanes.minus(gate.limit, gate.account.used + self.plan.booked.peak(start, cleared)), most
                )
                if most < gang:
                    self._note(f"The limit of queue {gate.queue} is in use, and tasks have a grace in which to leave.")
                    return cleared, 0
        gangs = most // gang
        while self.rules.user_average < 1 and (delay := self._above_average(demand * gangs, start, duration)):
            if gangs == 1:
                self._note(
                    f"{user} {self.rules.user_average * 100:g}% of queue {self.queue.path} on average over any "
                    f"{format_duration(self.rules.window)} (reservations.user_average)."
                )
                return start + delay, 0
            gangs //= 2
        return start, gangs * gang

    def _above_average(self, demand: int, start: float, duration: float) -> float:
        """0 if the user stays within the average; or else a delay, before which the user does not."""
        window, delay = self.rules.window, 0.0
        self.own.add(start, start + duration, demand)
        steps = list(self.own.steps(start - window, start + duration + window))
        self.own.add(start, start + duration, -demand)
        self.work += 4 * len(steps)
        for shift in self.lanes.shifts.values():
            if wanted := demand >> shift & LANE:
                allowed = self.rules.user_average * (self.capacity >> shift & LANE) * window * (1 + 1e-9)
                if wanted * min(duration, window) > allowed:
                    return math.inf
                excess = _fullest_window([(*step[:2], step[2] >> shift & LANE) for step in steps], window) - allowed
                if excess > 0:
                    delay = max(delay, math.ceil(excess / wanted), window / _STEPS_IN_A_WINDOW)
        return delay

    def _nodes(self, size: int, first: tuple[str, ...]) -> Iterator[Node]:
        """Those that it has had, and then in the order in which they joined; GPUs' nodes last, unless it needs them."""
        nodes = self.pool.nodes
        tried = {name: nodes[name] for name in (*first, *(self.old.seats if self.old else ())) if name in nodes}
        kinds = (True,) if size >> GPU_SHIFT & LANE else (False, True)
        others = (node for gpus in kinds for node in nodes.values() if bool(node.devices) == gpus)
        for node in chain(tried.values(), (node for node in others if node.name not in tried)):
            if is_usable(node) and not unsuitable(node, self._where):
                yield node

    def seats(
        self, size: int, gang: int, most: int, start: float, duration: float, first: tuple[str, ...] = ()
    ) -> tuple[float, dict[str, int]]:
        """`start` and the nodes for whole gangs; or a later time, before which no node takes more."""
        lanes, judged = self.lanes, self.lanes.present(size)
        found: dict[str, int] = {}
        full: list[tuple[Timeline, int, int]] = []  # With the node's room, and what one more task would make it hold.
        left, later, ever, kept_by_tasks = most, math.inf, 0, False
        for node in self._nodes(size, first):
            self.work += 1
            if not (empty := copies(size, node.total, left)):
                continue
            ever += empty
            room, booked = node.total, node.calendar.booked if node.calendar else None
            count = (
                copies(size, lanes.minus(room, booked.peak(start, start + duration)), left)
                if booked is not None
                else empty
            )
            if count and (node.runs or node.holds):
                if node not in self._stays:
                    self._stays[node] = list(stays(self.state, node, self.old))
                for until, held in self._stays[node]:
                    if until > start and held & judged:
                        room, later = lanes.minus(room, held), min(later, until)
                        kept_by_tasks = True
                count = copies(size, lanes.minus(room, booked.peak(start, start + duration)) if booked else room, left)
            if count:
                found[node.name], left = count, left - count
                if not left:
                    return start, found
            if booked is not None:
                full.append((booked, room, size * (count + 1)))
        if most - left >= gang:
            return start, _first_tasks(found, (most - left) // gang * gang)
        wanted = f"{gang} task{'s' * (gang != 1)} of {self._shown(size, judged)}"
        if ever < gang:
            self._note(
                f"It needs {wanted} at once, and the nodes{self._which()} could hold {ever}. Book smaller tasks."
            )
            return math.inf, {}
        for booked, room, more in full:
            if lanes.fits(more, room):
                later = min(later, booked.next_gap(start, duration, lanes.minus(room, more), judged))
        holders = "other reservations" + " and tasks that cannot be preempted by then" * kept_by_tasks
        self._note(f"From {format_moment(start)} it needs {wanted}; beside {holders}, the nodes hold {most - left}.")
        return later, {}

    def _which(self) -> str:
        reasons = {unsuitable(node, self._where) for node in self.pool.nodes.values()} - {None}
        if "node_manager" in reasons:
            return " other than NodeManagers, which take --yarn,"
        return " that its jobs may use" if reasons else ""

    def reseat(self, slot: Slot, sure: bool) -> None:
        """Places a slot again at its own time. If it was `sure` of its nodes, it keeps those that are still there."""
        lanes, size, start = self.lanes, self.lanes.pack(slot.size), max(slot.start, self.state.now)
        if slot.end <= start:
            self.keep(slot)
            return
        taken = self.plan.booked.peak(start, slot.end) & lanes.present(size)
        if short := lanes.present(lanes.minus(size * slot.tasks + taken, self.capacity)):
            older = f", and older reservations hold {self._shown(taken, short)}" if taken & short else ""
            raise NoRoom(
                f"Queue {self.queue.path} can now book {self._shown(self.capacity, short)}; it needs "
                f"{self._shown(size * slot.tasks, short)}{older}."
            )
        if not (sure and all(self._holds(name, size * count, start, slot.end) for name, count in slot.nodes.items())):
            later, nodes = self.seats(size, slot.tasks, slot.tasks, start, slot.end - start, tuple(slot.nodes))
            if start < later <= self.state.now + self.state.scheduler.grace < slot.end:
                start = self.state.now + self.state.scheduler.grace  # It moves to other nodes as soon as they clear.
                if slot.start < self.state.now:
                    self.keep(structs.replace(slot, end=self.state.now))
                slot = structs.replace(slot, start=start)
                later, nodes = self.seats(size, slot.tasks, slot.tasks, start, slot.end - start, tuple(slot.nodes))
            if later != start:
                raise NoRoom(self.obstacle)
            slot = structs.replace(slot, nodes=nodes)
        self.keep(slot)

    def _holds(self, name: str, amount: int, start: float, end: float) -> bool:
        node = self.pool.nodes.get(name)
        if node is None or not is_usable(node):
            return False
        booked = node.calendar.booked.peak(start, end) if node.calendar else 0
        return self.lanes.fits(amount, self.lanes.minus(node.total, booked))


def _first_tasks(nodes: dict[str, int], tasks: int) -> dict[str, int]:
    before = accumulate(nodes.values(), initial=0)
    return {name: min(nodes[name], tasks - taken) for name, taken in zip(nodes, before, strict=False) if taken < tasks}


def _fullest_window(steps: list[tuple[float, float, int]], window: float) -> float:
    """The most amount x seconds in any window. The fullest begins where a step does, or ends where one does."""
    starts = [start for start, _, _ in steps]
    before = list(accumulate(((end - start) * level for start, end, level in steps), initial=0.0))

    def total(until: float) -> float:
        index = bisect_right(starts, until) - 1
        return before[index] + (min(until, steps[index][1]) - starts[index]) * steps[index][2] if index >= 0 else 0.0

    return max(total(first + window) - total(first) for start, end, _ in steps for first in (start, end - window))
