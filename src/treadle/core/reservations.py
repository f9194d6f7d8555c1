"""What users do to reservations. A refusal changes nothing, and gives the earliest window that would fit."""

import math
from collections.abc import Iterator
from typing import Final

from msgspec import structs

from treadle.core import admission, booked_queues, queue_tree, replanning, scheduler
from treadle.core.booked_access import find_booking, require_booker, require_keeper
from treadle.core.diary import Booking, enter
from treadle.core.planner import NoRoom, Planner
from treadle.core.queues import Origin, Queue
from treadle.core.sizes import partition_of
from treadle.core.state import State
from treadle.model.errors import Invalid, NotFound, Refused, did_you_mean, listed
from treadle.model.events import DeleteReservation, Reserve, UpdateReservation
from treadle.model.reservations import (
    MOST_OCCURRENCES,
    ReservationRecord,
    ReservationSpec,
    Slot,
    Stage,
    format_moment,
    occurrences,
)
from treadle.model.resources import GPUS, check_resources, format_resources
from treadle.model.units import format_duration

MOST_STAGES: Final = 100
MOST_RESERVATIONS: Final = 100_000
_MOST_SHIFTS: Final = 100


def on_reserve(state: State, event: Reserve) -> None:
    _check_spec(state, event.spec)
    queue = reservable_queue(state, event.spec.queue)
    require_booker(state, event.by, queue)
    if len(state.diary.bookings) >= MOST_RESERVATIONS:
        raise Refused(f"A cluster holds at most {MOST_RESERVATIONS:,} reservations. Delete some first.")
    record = ReservationRecord(
        id=event.reservation,
        user=event.by.user,
        spec=event.spec,
        queue=queue.path,
        partition=partition_of(queue, event.spec.partition),
        created=state.now,
        slots=(),
        key=event.key,
        settled=state.now,
    )
    _catch_up(state)
    record = state.effects.reservations[record.id] = _planned(state, record, None)
    booked_queues.follow(state, booked_queues.add(state, record))


def on_update(state: State, event: UpdateReservation) -> None:
    _catch_up(state)
    booking, spec = find_booking(state, event.by, event.reservation), event.spec
    old = booking.record
    require_keeper(state, event.by, old)
    _check_spec(state, spec)
    queue = reservable_queue(state, spec.queue or old.queue)
    if (queue.path, partition_of(queue, spec.partition or old.partition)) != (old.queue, old.partition):
        raise Refused("A reservation keeps its queue and its partition. Delete it, and book a new one.")
    record = structs.replace(old, spec=spec)
    if old.displaced or structs.replace(spec, name=old.spec.name, users=old.spec.users) != old.spec:
        for slot in booking.held:
            enter(state, old, slot, -1)
        try:
            record = _planned(state, structs.replace(record, displaced=False, reason=None), booking)
        except Exception:
            for slot in booking.held:
                enter(state, old, slot, 1)
            raise
    _changed(state, booking, record)


def on_delete(state: State, event: DeleteReservation) -> None:
    booking, now = find_booking(state, event.by, event.reservation), state.now
    old = booking.record
    require_keeper(state, event.by, old)
    used = tuple(structs.replace(slot, end=min(slot.end, now)) for slot in booking.held if slot.start < now)
    for slots, sign in ((booking.held, -1), (used, 1)):
        for slot in slots:
            enter(state, old, slot, sign)
    reason = f"Deleted by {event.by.user}."
    _changed(state, booking, structs.replace(old, slots=used, deleted=True, displaced=False, reason=reason))


def _changed(state: State, booking: Booking, record: ReservationRecord) -> None:
    state.diary.open_up(booking.spans)
    booked_queues.rewrite(state, booking, record)
    booked_queues.follow(state, booking)
    state.diary.nodes_changed |= bool(state.diary.displaced)  # They may fit in what it gave up.


def _catch_up(state: State) -> None:
    scheduler.catch_up(state)
    replanning.catch_up(state)


def reservable_queue(state: State, name: str | None) -> Queue:
    queue = None if name is None else queue_tree.lookup(state, name)
    if name is not None and queue is None:
        raise queue_tree.unknown(state, name)
    if queue is not None and queue.settings.reservable:
        return queue
    reservable = [each for each in state.queues.values() if each.settings.reservable]
    if queue is None and len(reservable) == 1:
        return reservable[0]
    problem = f"Queue {queue.path} is not reservable." if queue else "The reservation names no queue."
    if not reservable:
        raise Refused("No queue is reservable. Have an operator set reservable = true on one.")
    raise Refused(f"{problem} Give one of these with --queue: {listed(each.path for each in reservable)}.")


def _check_spec(state: State, spec: ReservationSpec) -> None:
    between, longest = admission.require_between, admission.LONGEST_SECONDS
    between("The number of stages", len(spec.stages), 1, MOST_STAGES)
    between("The number of users", len(spec.users), 0, 1000)
    for text in (spec.name, spec.queue, spec.partition, spec.zone, *spec.users):
        between("The length of a name", len(text or ""), 0, admission.MOST_NAME_LENGTH)
    if spec.name.isdecimal():
        raise Invalid(f"The name '{spec.name}' would be taken for an id. Put a letter in it.")
    for name, at in (("start", spec.arrival), ("deadline", spec.deadline)):
        if at is not None and not 0 <= at <= state.now + longest:
            raise Invalid(f"The {name} must be in seconds since 1970, and within 100 years from now, not {at}.")
    window = math.inf if spec.deadline is None else spec.deadline - (spec.arrival or 0)
    if window <= 0:
        raise Invalid("The reservation ends before it starts. Give a later end.")
    for stage in spec.stages:
        check_resources(stage.size)
        between("tasks", stage.tasks, 1, admission.MOST_GANG_MEMBERS)
        between("gang", stage.gang, 1, stage.tasks)
        between("The duration, in seconds,", stage.duration, 0.001, longest)
        if stage.tasks % (stage.gang or 1):
            raise Invalid(f"{stage.tasks} tasks do not divide into gangs of {stage.gang}. Change one of the two.")
        if stage.size.get(GPUS, 0) % 1:
            raise Invalid("A reservation books whole GPUs. Round up; its jobs may still share them.")
        if stage.duration is None and (spec.deadline is None or len(spec.stages) > 1):
            raise Invalid("Say for how long: give each stage a duration or, for a single stage, an end.")
        if (stage.duration or 0) > window + 1e-6:
            raise Invalid(
                f"A duration of {format_duration(stage.duration or 0)} does not fit in the {format_duration(window)} "
                "from the start to the deadline. Give a later deadline."
            )
    between("every, in seconds,", spec.every, 1, longest)
    between("times", spec.times, 1, MOST_OCCURRENCES)
    for shifts in (spec.clock_shifts, spec.end_shifts or {}):
        between("The number of clock shifts", len(shifts), 0, MOST_OCCURRENCES)
        for shift in shifts.values():
            between("A clock shift, in seconds,", shift, -86400, 86400)
    if spec.every is None and spec.times is not None:
        raise Invalid("`times` counts the occurrences of a reservation that repeats. Give `every` too.")
    if spec.every is not None and (spec.arrival is None or window > spec.every):
        raise Invalid("A reservation that repeats needs a start, and an end that comes before it next starts.")


def _planned(state: State, record: ReservationRecord, old: Booking | None) -> ReservationRecord:
    """With its slots, which are then in the time lines."""
    queue, spec = state.queues[record.queue], record.spec
    if any(each.settings.stopped or each.origin is Origin.DRAINING for each in queue.lineage):
        raise Refused(f"Queue {queue.path} is stopped, and takes no reservations. Use another queue.")
    if record.partition not in state.pools:
        raise NotFound(f"There is no partition '{record.partition}'.{did_you_mean(record.partition, state.pools)}")
    planner = Planner(state, record, old)
    _check_stages(state, planner, spec)
    windows = list(_windows(state, spec))
    if not windows:
        raise Refused(
            f"It would have ended at {format_moment(spec.deadline or 0)}, which has passed. Give a later end."
        )
    past = [slot for slot in old.held if slot.start < state.now] if old else []
    for slot in past:
        planner.keep(structs.replace(slot, end=min(slot.end, state.now)))
    kept = len(planner.placed)
    try:
        for number, arrival, deadline in windows:
            if old is not None and old.open and number == windows[0][0] and arrival <= state.now:
                _go_on(state, planner, past, deadline)
            else:
                _occurrence(state, planner, number + _first_number(past), arrival, deadline)
    except NoRoom as obstacle:
        planner.undo(kept)
        hint = _earliest_window(state, planner, windows)
        planner.undo()
        raise Refused(f"The reservation does not fit. {obstacle} {hint}") from None
    except Refused:
        planner.undo()
        raise
    return structs.replace(record, slots=tuple(sorted(planner.placed, key=lambda slot: slot.start)))


def _first_number(past: list[Slot]) -> int:
    """After an update, new occurrences are numbered beyond those that have been."""
    return past[-1].occurrence + 1 if past else 0


def _check_stages(state: State, planner: Planner, spec: ReservationSpec) -> None:
    lanes, queue = state.lanes, planner.queue
    bookable = lanes.unpack(planner.capacity)
    if not planner.pool.total:
        raise Refused(f"Partition {planner.pool.name} has no nodes to book. Try again once they have joined.")
    for stage in spec.stages:
        for name, amount in stage.size.items():
            if amount and lanes.counts(name) and name not in bookable:
                raise Refused(
                    f"Queue {queue.path} has no guarantee of {name} in partition {planner.pool.name}, so none can be "
                    f"booked. It can book: {format_resources(bookable)}."
                )
            if amount > (queue.settings.task_max or {}).get(name, amount):
                raise Refused(
                    f"Tasks of {format_resources({name: amount})} are above task_max of queue {queue.path}. "
                    "Book more tasks of a smaller size."
                )
        if not lanes.pack(planner.size_of(stage)):
            raise Invalid(f"The reservation books nothing. Queue {queue.path} can book: {format_resources(bookable)}.")


def _windows(state: State, spec: ReservationSpec) -> Iterator[tuple[int, float, float]]:
    """The number, arrival and deadline of each occurrence that is still to end."""
    end_shifts = spec.clock_shifts if spec.end_shifts is None else spec.end_shifts
    for number in range(occurrences(spec)):
        later = number * (spec.every or 0)
        arrival = state.now if spec.arrival is None else spec.arrival + later + spec.clock_shifts.get(number, 0)
        deadline = math.inf if spec.deadline is None else spec.deadline + later + end_shifts.get(number, 0)
        if deadline > state.now:
            yield number, arrival, deadline


def _lasting(state: State, stages: tuple[Stage, ...], window: float) -> tuple[Stage, ...]:
    stages = tuple(structs.replace(stage, duration=stage.duration or window) for stage in stages)
    shortest, grace = min(stage.duration or 0 for stage in stages), state.scheduler.grace
    if shortest <= grace:
        raise Refused(
            f"It would last {format_duration(shortest)}, and clearing its room takes scheduler.grace, "
            f"{format_duration(grace)}. Book it for longer than that."
        )
    return stages


def _occurrence(state: State, planner: Planner, number: int, arrival: float, deadline: float) -> None:
    stages, start, cleared = planner.record.spec.stages, max(arrival, state.now), state.now + state.scheduler.grace
    try:
        planner.occurrence(number, _lasting(state, stages, deadline - start), start, deadline)
    except NoRoom:
        if arrival > state.now or stages[0].duration or deadline - cleared <= state.scheduler.grace:
            raise
        # "From now until five" starts as soon as the tasks that run now can be gone.
        planner.occurrence(number, _lasting(state, stages, deadline - cleared), cleared, deadline)


def _go_on(state: State, planner: Planner, past: list[Slot], deadline: float) -> None:
    """An occurrence that is under way keeps its start, and may change its size and its end."""
    stage, *others = planner.record.spec.stages
    number = past[-1].occurrence if past else 0
    if others or any(slot.stage for slot in past):
        raise Refused("A reservation with several stages cannot be changed while it is under way. Book another.")
    began = min((slot.start for slot in past if slot.occurrence == number), default=state.now)
    end = min(deadline, began + (stage.duration or math.inf))
    if end <= state.now:
        raise Refused("It has already lasted that long. `treadle reservation delete` ends it now.")
    whole, cleared = structs.replace(stage, gang=None), state.now + state.scheduler.grace
    try:
        planner.occurrence(number, (structs.replace(whole, duration=end - state.now),), state.now, end)
    except NoRoom:
        if end <= cleared:
            raise
        # It keeps what it has while the room for the rest is cleared.
        planner.occurrence(number, (structs.replace(whole, duration=end - cleared),), cleared, end)
        for slot in past:
            if slot.end > state.now:
                planner.keep(structs.replace(slot, start=state.now, end=min(slot.end, cleared)))


def _earliest_window(state: State, planner: Planner, windows: list[tuple[int, float, float]]) -> str:
    """Moves all occurrences later together until each fits."""
    kept, shift, spec = len(planner.placed), 0.0, planner.record.spec
    planner.work = 0
    for _ in range(_MOST_SHIFTS):
        late = 0.0
        for number, arrival, deadline in windows:
            start = max(arrival, state.now)
            stages = tuple(structs.replace(each, duration=each.duration or deadline - start) for each in spec.stages)
            try:
                slots = planner.occurrence(number, stages, math.ceil(start + shift), math.inf)
            except NoRoom:
                return "No later window would fit either."
            if len(windows) > 1 and (late := max(slot.end for slot in slots) - deadline - shift) >= 1:
                break
        else:
            first = [slot for slot in planner.placed[kept:] if slot.occurrence == windows[0][0]]
            start, end = min(slot.start for slot in first), max(slot.end for slot in first)
            if len(windows) > 1:
                start, end = windows[0][1] + shift, windows[0][2] + shift
            return f"The earliest window that would fit is from {format_moment(start)} to {format_moment(end)}."
        planner.undo(kept)
        shift += late
    return "No later window was found in which all its occurrences fit."
