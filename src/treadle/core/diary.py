"""All that is booked: by reservation, by queue, by user and by node."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Final

from treadle.core.lanes import GPU_SHIFT, LANE, WHOLE, Lanes, copies
from treadle.core.timeline import Timeline
from treadle.core.timers import Timed
from treadle.model.reservations import ReservationRecord, Slot, spans

if TYPE_CHECKING:
    from treadle.core.accounts import Account
    from treadle.core.entities import Claim, Job, Node, Run
    from treadle.core.shapes import Form
    from treadle.core.state import State

FIRM: Final = -1
"""A standing: a task that must not be preempted. 0 may be, and any other is the id of the task's reservation."""

ALWAYS: Final = [(0.0, math.inf)]


class Booking(Timed):
    """A reservation. At its deadline a slot begins or ends, or comes within one grace of doing so."""

    def __init__(self, record: ReservationRecord) -> None:
        self.deadline = None
        self.open = False  # An occurrence is under way, so its jobs may start.
        self.nearing = False  # A slot starts within a grace.
        self.guarantee = 0  # Of the slots that are under way or due.
        self.until = 0.0  # The end of those.
        self.seats: dict[str, int] = {}  # Their room, by node;
        self.due: dict[str, int] = {}  # and that of the slots which hold when a notice that is given now runs out.
        self.take(record)

    def take(self, record: ReservationRecord) -> None:
        self.record = record
        self.spans = spans(record.slots)
        self.path = f"{record.queue}.reservation-{record.id}"

    @property
    def held(self) -> tuple[Slot, ...]:
        return () if self.record.displaced else self.record.slots

    @property
    def label(self) -> str:
        record = self.record
        return f"{record.id} ({record.spec.name})" if record.spec.name else str(record.id)

    def is_over(self, now: float) -> bool:
        return self.record.deleted or not self.spans or self.spans[-1][1] <= now


class Plan:
    """One reservable queue in one partition."""

    def __init__(self, lanes: Lanes) -> None:
        self.booked = Timeline(lanes)
        self.by_user: dict[str, Timeline] = {}


class Diary:
    def __init__(self, lanes: Lanes) -> None:
        self.in_use = False  # Some queue is reservable.
        self.bookings: dict[int, Booking] = {}  # Oldest first.
        self.by_name: dict[str, dict[Booking, None]] = {}
        self.due: dict[Booking, None] = {}
        self.displaced: dict[Booking, None] = {}
        self.plans: dict[tuple[str, str], Plan] = {}  # By queue and partition.
        self.calendars: dict[str, Calendar] = {}  # By node.
        self.nodes_changed = False  # This and the next four are for replanning.py.
        self.doubted: set[str] = set()
        self.opened = Timeline(lanes)  # The times at which there may be more room than the displaced last found.
        self.shaken: list[Booking] = []  # The next is last, as in the following.
        self.hopeful: list[Booking] = []

    def open_up(self, times: list[tuple[float, float]]) -> None:
        for start, end in times if self.displaced else ():
            self.opened.add(start, end, 1)


class Calendar:
    """The room that is booked on one node. Tasks that could not be made to leave it in time stay off it."""

    def __init__(self, state: State, partition: str) -> None:
        self.state = state
        self.booked = Timeline(state.lanes)
        self.partition = partition

    def allows(self, node: Node, form: Form, most: int, claim: Claim | None = None) -> int:
        """How many such tasks, up to `most`, leave all reservations their room here."""
        state, lanes, standing = self.state, node.lanes, form.where.standing
        if not standing:
            return most
        own = state.diary.bookings.get(standing)
        if own is not None and claim is not None and claim.promised and node in claim.holds:
            return min(most, claim.holds[node].count)
        until = state.now + form.duration + state.scheduler.grace
        booked = self.booked.peak(state.now, min(until, own.until) if own else until)
        if not (judged := lanes.present(booked)) & form.size:
            return most
        use = use_by_standing(state, node, claim)
        beyond = sum(lanes.minus(held, seats_of(state, each, node)) for each, held in use.items() if each)
        room = lanes.minus(node.total, booked + beyond)
        if own is None:
            return copies(in_whole_gpus(form.size) & judged, room, most)
        room += lanes.minus(own.seats.get(node.name, 0), use[standing])
        return copies(form.size & judged, room, most)


def standing_of(state: State, job: Job) -> int:
    if (booking := job.queue.booking) is not None:
        return booking.record.id
    if job.spec.reservation is not None:
        return 0  # Its reservation is over, and the next one may need the room.
    scheduler = state.scheduler
    preempts = scheduler.preemption and not scheduler.preemption_report_only
    return FIRM if job.spec.no_preempt or job.queue.settings.preemptible is False or not preempts else 0


def seats_of(state: State, standing: int, node: Node) -> int:
    return state.diary.bookings[standing].seats.get(node.name, 0) if standing > 0 else 0


def awaits_start(claim: Claim) -> bool:
    """It was promised room ahead of its reservation's start."""
    booking = claim.ask.job.queue.booking
    return claim.promised and booking is not None and not booking.open


def precedes_a_slot(claim: Claim) -> bool:
    """The same, or ahead of a later stage's start. A later promise must not get in before it."""
    booking = claim.ask.job.queue.booking
    return claim.promised and booking is not None and (booking.nearing or not booking.open)


def promised_ahead(state: State, account: Account, claim: Claim) -> int:
    """The part of the account's limit that this claim must leave to those which await their start."""
    if not account.promised or claim.ask.job.queue.booking is not None:
        return 0
    leaves = (state.queues[each.path].shares[account.pool.name] for each in state.diary.due if not each.open)
    return sum(leaf.promised for leaf in leaves if account in leaf.path)


def in_whole_gpus(size: int) -> int:
    """A part of a device keeps a reservation from all of it."""
    return size + (-(size >> GPU_SHIFT & LANE) % WHOLE << GPU_SHIFT)


def use_by_standing(state: State, node: Node, but: Claim | None = None) -> Counter[int]:
    """Of the tasks that stay on the node, and those that were promised room there."""
    use: Counter[int] = Counter()
    for run in node.runs.values():
        if run.outcome is None:
            standing = standing_of(state, run.job)
            use[standing] += run.held if standing > 0 else in_whole_gpus(run.held)
    for hold in node.holds:
        if hold.claim.promised and hold.claim is not but and hold.claim.shape.form.where.standing > 0:
            use[hold.claim.shape.form.where.standing] += hold.amount
    return use


def gone_by(state: State, run: Run) -> float:
    """When its room can be had, with notice given now if it may be."""
    grace, standing = state.scheduler.grace, standing_of(state, run.job)
    if run.outcome is not None:
        return run.ends_at
    return run.ends_at + grace if standing == FIRM else state.now + grace


def stays(state: State, node: Node, but: Booking | None) -> Iterator[tuple[float, int]]:
    """What a new reservation must wait for on the node: until when, and how much."""
    for run in node.runs.values():
        if but is None or run.job.queue.booking is not but:
            yield gone_by(state, run), in_whole_gpus(run.held)
    for hold in node.holds:
        if hold.claim.promised:
            yield state.now + state.scheduler.grace, hold.amount
    for standing, held in use_by_standing(state, node).items() if state.diary.due else ():
        booking = state.diary.bookings.get(standing)
        if booking is not None and booking is not but:
            yield booking.until, node.lanes.minus(held, seats_of(state, standing, node))


def enter(state: State, record: ReservationRecord, slot: Slot, sign: int) -> None:
    """Writes a slot into the time lines, or with -1 rubs it out."""
    diary, size = state.diary, sign * state.lanes.pack(slot.size)
    plan = plan_of(state, record.queue, record.partition)
    if record.user not in plan.by_user:
        plan.by_user[record.user] = Timeline(state.lanes)
    for timeline in (plan.booked, plan.by_user[record.user]):
        timeline.add(slot.start, slot.end, size * slot.tasks)
    for name, count in slot.nodes.items():
        node = state.nodes.get(name)
        if name not in diary.calendars:
            diary.calendars[name] = Calendar(state, record.partition)
        calendar = diary.calendars[name]
        calendar.partition = record.partition if sign > 0 and slot.end > state.now else calendar.partition
        calendar.booked.add(slot.start, slot.end, size * count)
        if not calendar.booked:
            del diary.calendars[name]
        if node is not None:
            node.calendar = diary.calendars.get(name)


def plan_of(state: State, queue: str, partition: str) -> Plan:
    plans = state.diary.plans
    if (queue, partition) not in plans:
        plans[queue, partition] = Plan(state.lanes)
    return plans[queue, partition]
