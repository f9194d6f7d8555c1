"""What every front door does with reservations."""

from typing import Final

from msgspec import structs

from treadle.core import booked_access, booked_views, views
from treadle.manager.identity import Identity, Kind
from treadle.manager.manager import Manager
from treadle.manager.permissions import require_login
from treadle.model.errors import Invalid, NotFound, Refused
from treadle.model.events import Caller, DeleteReservation, Reserve, UpdateReservation
from treadle.model.reservations import ReservationInfo, ReservationRecord, ReservationSpec

MOST_ARCHIVED_LISTED: Final = 1000


async def new_id(manager: Manager, who: Identity) -> int:
    """For a later `create`, which can then be repeated safely."""
    _booker(who, "book a reservation")

    def take() -> int:
        manager.store.reservations.use_id(reservation := manager.store.reservations.last_id() + 1)
        return reservation

    return await manager.commits.change(take)


async def create(
    manager: Manager, who: Identity, spec: ReservationSpec, *, key: str | None = None, given_id: int | None = None
) -> ReservationInfo:
    caller, store = _booker(who, "book a reservation"), manager.store.reservations
    if len(key or "") > 200:
        raise Invalid("The key is longer than 200 characters. Use a shorter one.")

    def book() -> ReservationRecord:
        core, last = manager.core, store.last_id()
        if key is not None:
            for booking in core.diary.by_name.get(spec.name, ()):
                if (booking.record.user, booking.record.key) == (caller.user, key):
                    return booking.record
        if given_id is not None:
            if not 0 < given_id <= last:
                raise Invalid(f"This cluster did not give out the reservation id {given_id}. Get a new one.")
            manager.commits.level_store()
            if (earlier := store.get(given_id)) is not None:
                if (earlier.user, earlier.spec) != (caller.user, spec):
                    raise Refused(
                        f"Reservation {given_id} exists, with another definition. Update it, or get a new id."
                    )
                return earlier
        reservation = given_id or last + 1
        core.apply(Reserve(manager.commits.now, caller, reservation, spec, key))
        store.use_id(max(reservation, last))
        return core.diary.bookings[reservation].record

    return _info(manager, await manager.commits.change(book))


async def update(manager: Manager, who: Identity, name: str, spec: ReservationSpec) -> ReservationInfo:
    caller = _booker(who, "change a reservation")

    def change() -> ReservationRecord:
        booking = booked_access.find_booking(manager.core, caller, name)
        manager.core.apply(UpdateReservation(manager.commits.now, caller, str(booking.record.id), spec))
        return booking.record

    return _info(manager, await manager.commits.change(change))


async def delete(manager: Manager, who: Identity, name: str) -> ReservationInfo:
    caller = _booker(who, "delete a reservation")

    def change() -> ReservationRecord:
        booking = booked_access.find_booking(manager.core, caller, name)
        manager.core.apply(DeleteReservation(manager.commits.now, caller, str(booking.record.id)))
        return booking.record

    return _info(manager, await manager.commits.change(change))


def find(manager: Manager, who: Identity, name: str) -> ReservationInfo:
    """By its id, also one that is over; or by its name."""
    stored = manager.store.reservations.get(int(name)) if name.isdecimal() and len(name) < 10 else None
    record = stored or booked_access.find_booking(manager.core, who.caller, name).record
    if not booked_access.may_see(manager.core, who.caller, record):
        raise NotFound(f"Reservation '{name}' is not one that {who.caller.user} may see. Ask an operator.")
    return _info(manager, record)


def matching(
    manager: Manager, who: Identity, *, queue: str | None = None, user: str | None = None, over: bool = False
) -> list[ReservationInfo]:
    """By their start. With `over`, also those that have ended or were deleted."""
    core, now = manager.core, manager.commits.clock()
    records = [booking.record for booking in core.diary.bookings.values() if over or not booking.is_over(now)]
    records += manager.store.reservations.archived(MOST_ARCHIVED_LISTED) if over else []
    above = f"{views.queue_path(core, queue)}." if queue else ""
    infos = [
        _info(manager, record)
        for record in records
        if f"{record.queue}.".startswith(above)
        and user in (None, record.user)
        and booked_access.may_see(core, who.caller, record)
    ]
    return sorted(infos, key=lambda info: (info.start or info.created, info.id))


def _booker(who: Identity, action: str) -> Caller:
    """On a node's word, users keep their own reservations as they do their own jobs, and nobody else's."""
    if who.kind is Kind.VOUCHED:
        return structs.replace(who.caller, plain=True)
    require_login(who, action)
    return who.caller


def _info(manager: Manager, record: ReservationRecord) -> ReservationInfo:
    return booked_views.info_of(manager.core, record, manager.commits.clock())
