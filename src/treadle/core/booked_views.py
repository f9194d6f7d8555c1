"""Reservations as users see them, and as the cause of a wait."""

from msgspec import structs

from treadle.core.booked_gates import NotYet, kept_for_reservations
from treadle.core.claims import through_gates
from treadle.core.entities import Ask
from treadle.core.grounds import headroom
from treadle.core.placement import suits
from treadle.core.state import State
from treadle.model.errors import listed
from treadle.model.reservations import ReservationInfo, ReservationRecord, reservation_info
from treadle.model.resources import format_resources
from treadle.model.views import Refusal


def info_of(state: State, record: ReservationRecord, now: float) -> ReservationInfo:
    booking = state.diary.bookings.get(record.id)
    queue = state.queues.get(booking.path) if booking else None
    return reservation_info(record, now, len(queue.jobs) if queue else 0)


def refusal(state: State, ask: Ask) -> Refusal | None:
    leaf, form, lanes = ask.stake.leaf, ask.shape.form, state.lanes
    booking = leaf.queue.booking
    if booking is not None and not booking.open:
        return NotYet(state, leaf, booking).refusal(ask.shape)
    if not form.where.standing or any(claim.promised for claim in ask.claims) or not through_gates(ask):
        return None
    if booking is not None and not lanes.fits(ask.shape.demand, headroom(leaf, leaf.guarantee)):
        judged = lanes.present(leaf.guarantee)
        amounts = (leaf.guarantee, leaf.firm & judged, ask.shape.demand & judged)
        booked, used, wanted = (format_resources(lanes.unpack(each, judged)) for each in amounts)
        return Refusal(
            kind="beyond_reservation",
            text=f"Reservation {booking.label} holds {booked}: {used} in use, {wanted} wanted, and no more is free.",
            until="tasks end",
            setting="treadle reservation update",
            details={"reservation": booking.record.id},
        )
    nodes = [state.nodes[name] for name in state.diary.calendars if name in leaf.pool.nodes]
    kept = [
        node.name
        for node in nodes
        if node.calendar and suits(node, form) and (room := node.copies(form.size, form.members))
        if node.calendar.allows(node, form, room) < room
    ]
    if not kept or booking is not None:
        return None
    return structs.replace(kept_for_reservations(f"on {listed(kept)}"), details={"nodes": kept[:100]})
