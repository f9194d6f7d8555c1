"""Keeps a reservation's queue in step with its plan."""

import math

from msgspec import structs

from treadle.core import endings, queue_tree
from treadle.core.diary import Booking, enter
from treadle.core.entities import Job
from treadle.core.queues import Queue
from treadle.core.seating import lifted
from treadle.core.state import State
from treadle.model.jobs import EXIT_KILLED, JobState
from treadle.model.reservations import ReservationRecord
from treadle.model.settings import AtEnd, ReservationSettings


def add(state: State, record: ReservationRecord) -> Booking:
    booking = state.diary.bookings[record.id] = Booking(record)
    state.diary.by_name.setdefault(record.spec.name, {})[booking] = None
    return booking


def load(state: State, records: list[ReservationRecord]) -> None:
    for record in sorted(records, key=lambda record: (record.created, record.id)):
        state.pool(record.partition)
        for slot in add(state, record).held:
            enter(state, record, slot, 1)
    state.diary.doubted.update(state.diary.calendars)


def rewrite(state: State, booking: Booking, record: ReservationRecord) -> None:
    """The time lines are the caller's to keep."""
    _forget_name(state, booking)
    state.diary.by_name.setdefault(record.spec.name, {})[booking] = None
    booking.take(record)
    state.effects.reservations[record.id] = record


def _forget_name(state: State, booking: Booking) -> None:
    by_name, name = state.diary.by_name, booking.record.spec.name
    del by_name[name][booking]
    if not by_name[name]:
        del by_name[name]


def follow(state: State, booking: Booking) -> None:
    """After a change to its record, and at its deadline."""
    diary, now, record = state.diary, state.now, booking.record
    plan = state.queues.get(record.queue)
    rules = (plan and plan.settings.reservations) or ReservationSettings()
    under_way = any(start <= now < end for start, end in booking.spans)
    booking.open = under_way and not record.displaced and not record.deleted
    next_edge = _take_slots(state, booking)
    for group, belongs in ((diary.due, booking.due), (diary.displaced, record.displaced and not booking.is_over(now))):
        group.pop(booking, None)
        if belongs:
            group[booking] = None
    ended = max((end for _, end in booking.spans if end <= now), default=0.0)
    if ended > record.settled or booking.is_over(now) or (under_way and record.displaced):
        _release(state, booking, rules.at_end)
        if ended > record.settled:
            rewrite(state, booking, structs.replace(record, settled=ended))
    if booking.open or booking.seats or booking.path in state.queues:
        queue = queue_tree.booked_queue(state, booking)
        queue_tree.attach(state, queue)
        queue_tree.configure_booked(state, queue, booking)
        queue_tree.retire_if_idle(state, queue)
        _offer_claims(queue)
    pool = state.pools[record.partition]
    if plan is not None:
        queue_tree.mark_stale(plan)
    pool.unclaimable = 0
    for each in (pool, pool.borrower or pool):
        each.reconsider(each.shapes.with_standing)
    if not booking.is_over(now):
        state.timers.set(booking, next_edge)
    elif plan is not None and plan.settings.reservable and booking.held and ended + rules.window > now:
        state.timers.set(booking, ended + rules.window)  # Until then it counts toward its user's average.
    else:
        _archive(state, booking)


def _offer_claims(queue: Queue) -> None:
    """The pass leaves out those that it has found waiting for the start."""
    for job in queue.jobs.values():
        for claim in (claim for ask in job.all_asks() for claim in ask.claims):
            claim.announce(claim.shape.bit)
            claim.ask.stake.pool.make_due(claim)


def _take_slots(state: State, booking: Booking) -> float:
    """Works out what it holds now, and returns when that next changes."""
    lanes, now, grace, record = state.lanes, state.now, state.scheduler.grace, booking.record
    booking.guarantee, booking.until, booking.seats, booking.due = 0, 0.0, {}, {}
    edges, held = [math.inf], []
    for slot in record.slots:
        if slot.end <= now:
            continue
        edges += [at for at in (slot.start - grace, slot.start, slot.end - grace, slot.end) if at > now]
        if slot.start - grace > now:
            break
        if not record.displaced:
            held.append(slot)
    booking.nearing = any(slot.start > now for slot in held)
    # Room is cleared in this order, so that a task is not put where the booking is about to end.
    for slot in sorted(held, key=lambda slot: -slot.end):
        size, named = lanes.pack(slot.size), lanes.present(lanes.pack(record.spec.stages[slot.stage].size))
        # What was only filled in is left out, or a task with more of it would count as borrowed.
        booking.guarantee += (size & named or size) * slot.tasks
        booking.until = max(booking.until, slot.end)
        for seats in (booking.seats, booking.due) if slot.end - grace > now else (booking.seats,):
            for name, count in slot.nodes.items():
                seats[name] = seats.get(name, 0) + size * count
    return min(edges)


def _release(state: State, booking: Booking, at_end: AtEnd) -> None:
    queue, record = state.queues.get(booking.path), booking.record
    if queue is None or queue.parent is None or not queue.jobs:
        return
    jobs: list[Job] = list(queue.jobs.values())
    default = queue.parent.children[f"{record.queue}.{queue.parent.settings.default_child}"]
    fate = "was deleted" if record.deleted else "was displaced" if record.displaced else "has ended"
    cause = f"Its reservation {booking.label} {fate}"
    with lifted(state, jobs):
        for job in jobs:
            job.queue = default
            state.effects.jobs[job.id] = job
    for job in jobs:
        if at_end is AtEnd.MOVE:
            state.note(job, f"{cause}, so it goes on in {default.path}.")
        elif job.finished is None:
            endings.end_job(state, job, JobState.KILLED, EXIT_KILLED, f"{cause}.", state.scheduler.kill_grace)


def _archive(state: State, booking: Booking) -> None:
    record = booking.record
    for slot in booking.held:
        enter(state, record, slot, -1)
    _forget_name(state, booking)
    del state.diary.bookings[record.id]
    booking.deadline = None
    state.effects.reservations[record.id] = structs.replace(record, archived=True)
