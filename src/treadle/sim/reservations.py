"""A scenario's [[reservation]] entries, and the events that change them."""

from typing import Any, Final

from msgspec import Struct

from treadle.core.booked_access import find_booking
from treadle.core.state import State
from treadle.model import events
from treadle.model.reservation_options import ALIASES, RESERVATION_OPTIONS, reservation_from_options
from treadle.model.reservations import ReservationRecord, Slot, reservation_info
from treadle.sim.history import REJECTED, EventStory
from treadle.sim.scenario import EventPlan

RESERVATION_KEYS: Final = tuple(
    dict.fromkeys(
        spelling
        for name in (*RESERVATION_OPTIONS, *ALIASES, "mem", "resources")
        if name != "zone"
        for spelling in (name, name.replace("_", "-"))
    )
)


class ReservationResult(Struct):
    name: str
    user: str
    queue: str | None
    state: str
    start: float | None
    end: float | None
    reason: str | None
    slots: tuple[Slot, ...] = ()


def check_options(options: dict[str, Any]) -> None:
    reservation_from_options(options, None)


def event_for(core: State, plan: EventPlan, now: float, next_id: int) -> events.Event:
    name = plan.reservation or ""
    if plan.do == "reserve":
        return events.Reserve(now, plan.by, next_id, reservation_from_options(plan.options | {"name": name}, None))
    if plan.do == "delete":
        return events.DeleteReservation(now, plan.by, name)
    spec = reservation_from_options(plan.options, None, find_booking(core, plan.by, name).record.spec)
    return events.UpdateReservation(now, plan.by, name, spec)


def results(records: dict[int, ReservationRecord], stories: list[EventStory], now: float) -> list[ReservationResult]:
    infos = [reservation_info(record, now) for record in records.values()]
    return [
        ReservationResult(info.name, info.user, info.queue, info.state, info.start, info.end, info.reason, info.slots)
        for info in infos
    ] + [
        ReservationResult(each.plan.reservation or "", each.plan.by.user, None, REJECTED, None, None, each.refused)
        for each in stories
        if each.plan.do == "reserve" and each.refused
    ]
