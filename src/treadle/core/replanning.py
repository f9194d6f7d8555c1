"""When the cluster shrinks, reservations move to other nodes or, newest first, lose their room; and get it back."""

import math
from collections.abc import Iterator
from heapq import heappop, heappush
from itertools import takewhile
from typing import Final

from msgspec import structs

from treadle.core.booked_queues import follow, rewrite
from treadle.core.diary import Booking, enter
from treadle.core.entitlements import refresh_queues
from treadle.core.planner import NoRoom, Planner, capacity, is_usable
from treadle.core.state import State
from treadle.core.timeline import Timeline
from treadle.model.reservations import ReservationRecord, format_moment

_SEATED_AT_ONCE: Final = 16


def catch_up(state: State) -> None:
    while go_on(state):
        pass


def go_on(state: State) -> bool:
    """Plans some again, the soonest first. The others keep their old room meanwhile. True if more are left."""
    diary = state.diary
    if diary.nodes_changed:
        _survey(state)
    if diary.shaken:
        _take(state, _seat_again(state, [each for each in _next_of(state, diary.shaken) if each.held]))
        if not diary.shaken:
            _line_up_displaced(state)
    for booking in () if diary.shaken else _next_of(state, diary.hopeful):
        if booking in diary.displaced and not (record := _seated(state, booking)).displaced:
            _take(state, {booking: record})
    return bool(diary.shaken or diary.hopeful)


def _survey(state: State) -> None:
    diary = state.diary
    doubted, diary.doubted, diary.nodes_changed = diary.doubted, set(), False
    if not diary.bookings:
        return
    refresh_queues(state)
    broken, overbooked = _broken_nodes(state, doubted), _overbooked(state)
    if broken or overbooked:
        shaken = [each for each in diary.bookings.values() if _is_shaken(state, each, broken, overbooked)]
        diary.shaken = sorted(dict.fromkeys(diary.shaken + shaken), key=lambda each: -_next_start(state, each))
    _line_up_displaced(state)


def _line_up_displaced(state: State) -> None:
    diary = state.diary
    opened, diary.opened = diary.opened, Timeline(state.lanes)
    hopeful = [each for each in diary.displaced if any(opened.peak(*span) for span in each.spans)] if opened else []
    diary.hopeful = sorted(
        {*diary.hopeful, *hopeful}, key=lambda each: (each.record.created, each.record.id), reverse=True
    )


def _next_start(state: State, booking: Booking) -> float:
    return next((start for start, end in booking.spans if end > state.now), math.inf)


def _next_of(state: State, line: list[Booking]) -> list[Booking]:
    taken = [line.pop() for _ in range(min(len(line), _SEATED_AT_ONCE))]
    return [each for each in taken if not each.is_over(state.now)]


def write_anew(state: State) -> None:
    """After a change to the resources that are counted."""
    for name in state.diary.calendars.keys() & state.nodes.keys():
        state.nodes[name].calendar = None
    state.diary.calendars.clear()
    state.diary.plans.clear()
    for booking in state.diary.bookings.values():
        for slot in booking.held:
            enter(state, booking.record, slot, 1)


def _broken_nodes(state: State, doubted: set[str]) -> set[str]:
    return {
        name
        for name in doubted
        if (calendar := state.diary.calendars.get(name))
        and (booked := calendar.booked.peak(state.now, math.inf))
        and not (
            (node := state.nodes.get(name)) is not None
            and node.calendar is calendar
            and node.pool.name == calendar.partition
            and is_usable(node)
            and state.lanes.fits(booked, node.total)
        )
    }


def _overbooked(state: State) -> dict[tuple[str, str], int]:
    """The plans that hold more than can be booked now, with that amount."""
    return {
        (path, partition): bookable
        for (path, partition), plan in state.diary.plans.items()
        if (booked := plan.booked.peak(state.now, math.inf))
        and not state.lanes.fits(booked, bookable := capacity(state.queues[path], partition))
    }


def _is_shaken(state: State, booking: Booking, broken: set[str], overbooked: dict[tuple[str, str], int]) -> bool:
    key = (booking.record.queue, booking.record.partition)
    return any(
        not broken.isdisjoint(slot.nodes)
        or (
            key in overbooked
            and not state.lanes.fits(state.diary.plans[key].booked.peak(slot.start, slot.end), overbooked[key])
        )
        for slot in booking.held
        if slot.end > state.now
    )


def _seat_again(state: State, shaken: list[Booking]) -> dict[Booking, ReservationRecord]:
    """Oldest first. One that finds no room may have that of the newer ones at its time, which then look for other."""
    waiting: list[tuple[float, int, Booking]] = []
    lifted: set[Booking] = set()
    records = {}

    def lift(bookings: list[Booking]) -> None:
        for booking in bookings:
            lifted.add(booking)
            heappush(waiting, (booking.record.created, booking.record.id, booking))
            for slot in booking.held:
                enter(state, booking.record, slot, -1)

    lift(shaken)
    while waiting:
        booking = heappop(waiting)[2]
        record = _seated(state, booking)
        if record.displaced and (newer := [each for each in _newer_rivals(state, booking) if each not in lifted]):
            lift(newer)
            record = _seated(state, booking)
        records[booking] = record
    return records


def _newer_rivals(state: State, booking: Booking) -> Iterator[Booking]:
    own = Timeline(state.lanes)
    for start, end in booking.spans:
        own.add(start, end, 1)
    first, last = booking.spans[0][0], booking.spans[-1][1]
    for other in takewhile(lambda each: each is not booking, reversed(state.diary.bookings.values())):
        near = other.spans and other.spans[0][0] < last and other.spans[-1][1] > first and other.held
        if near and other.record.partition == booking.record.partition and any(own.peak(*span) for span in other.spans):
            yield other


def _seated(state: State, booking: Booking) -> ReservationRecord:
    record = booking.record
    planner = Planner(state, record, booking)
    try:
        for slot in record.slots:
            planner.reseat(slot, sure=not record.displaced)
    except NoRoom as obstacle:
        planner.undo()
        reason = f"The cluster shrank at {format_moment(state.now)}. {obstacle}"
        return structs.replace(record, displaced=True, reason=reason)
    return structs.replace(
        record, slots=tuple(sorted(planner.placed, key=lambda slot: slot.start)), displaced=False, reason=None
    )


def _take(state: State, records: dict[Booking, ReservationRecord]) -> None:
    for booking, record in records.items():
        if record == booking.record:
            continue
        queue = state.queues.get(booking.path)
        if queue is not None and record.displaced != booking.record.displaced:
            news = f"is displaced. {record.reason}" if record.displaced else "has its room back."
            for job in queue.jobs.values():
                state.note(job, f"Its reservation {booking.label} {news}")
        left = booking.spans if booking.held else []
        rewrite(state, booking, record)
        follow(state, booking)
        state.diary.open_up(left)
