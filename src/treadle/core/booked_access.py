"""Finding a reservation, and who may do what with it."""

from treadle.core.access import administers, is_admin, is_among, may_submit
from treadle.core.diary import Booking
from treadle.core.queue_tree import booked_queue
from treadle.core.queues import Queue
from treadle.core.state import State
from treadle.model.errors import Forbidden, NotFound, Refused, did_you_mean, listed
from treadle.model.events import Caller
from treadle.model.reservations import ReservationRecord


def live_booking(state: State, caller: Caller, name: str) -> Booking | None:
    """By its id or its name. Among equal names, the caller's own comes first."""
    diary = state.diary
    found = (
        [diary.bookings.get(int(name))] if name.isdecimal() and len(name) < 20 else list(diary.by_name.get(name, ()))
    )
    live = [each for each in found if each is not None and not each.is_over(state.now)]
    live = [each for each in live if each.record.user == caller.user] or live
    if len(live) > 1:
        ids = listed(str(each.record.id) for each in live)
        raise NotFound(f"Several reservations are named '{name}'. Use an id: {ids}.")
    return live[0] if live else None


def find_booking(state: State, caller: Caller, name: str) -> Booking:
    booking = live_booking(state, caller, name)
    if booking is None:
        own = [each.record for each in state.diary.bookings.values() if each.record.user == caller.user]
        fix = did_you_mean(name, [each.spec.name for each in own if each.spec.name != name])
        raise NotFound(
            f"Reservation '{name}' is over, or does not exist." + (fix or " `treadle reservation list` shows them.")
        )
    return booking


def _administers(state: State, caller: Caller, path: str) -> bool:
    queue = state.queues.get(path, state.root)
    rules = queue.settings.reservations
    if rules is not None and rules.admins is not None:
        return is_admin(state, caller) or (not caller.plain and is_among(caller, rules.admins))
    return is_admin(state, caller) or administers(caller, queue)


def require_booker(state: State, caller: Caller, queue: Queue) -> None:
    rules = queue.settings.reservations
    named = rules.submitters if rules else None
    allowed = may_submit(state, caller, queue) if named is None else is_among(caller, named)
    if not (allowed or is_admin(state, caller)):
        raise Forbidden(
            f"User {caller.user} may not book in queue {queue.path}. "
            f"Have an operator add the user to its {'' if named is None else 'reservations.'}submitters."
        )


def require_keeper(state: State, caller: Caller, record: ReservationRecord) -> None:
    if caller.user != record.user and not _administers(state, caller, record.queue):
        raise Forbidden(
            f"Reservation {record.id} belongs to {record.user}. "
            f"Only its owner or an administrator of {record.queue} may change it."
        )


def may_see(state: State, caller: Caller, record: ReservationRecord) -> bool:
    rules = state.queues.get(record.queue, state.root).settings.reservations
    return (
        rules is None
        or rules.viewers is None
        or is_among(caller, (record.user, *record.spec.users, *rules.viewers))
        or _administers(state, caller, record.queue)
    )


def queue_of(state: State, caller: Caller, name: str) -> Queue:
    """For a job that names this reservation. The queue may be a draft."""
    booking = find_booking(state, caller, name)
    record = booking.record
    if not (is_among(caller, (record.user, *record.spec.users)) or is_admin(state, caller)):
        raise Forbidden(
            f"Reservation {booking.label} belongs to {record.user}, "
            f"who can share it with `treadle reservation update {record.id} --users {caller.user}`."
        )
    if record.displaced:
        raise Refused(f"Reservation {booking.label} is displaced. {record.reason} Update it to what still fits.")
    return booked_queue(state, booking)
