"""The limits that follow from reservations."""

from treadle.core.accounts import QueueShare
from treadle.core.diary import Booking
from treadle.core.gates import Gate, SizeLimit
from treadle.core.shapes import Shape
from treadle.core.state import State
from treadle.model.reservations import format_moment
from treadle.model.views import Refusal


class NotYet(SizeLimit):
    """A limit of nothing, so that neither grants nor ordinary preemption come before the start."""

    def __init__(self, state: State, leaf: QueueShare, booking: Booking) -> None:
        super().__init__(leaf, 0, "", leaf.queue.path, "reservation")
        self.state, self.booking = state, booking

    def refusal(self, shape: Shape) -> Refusal:
        record, now = self.booking.record, self.state.now
        start = next((start for start, end in self.booking.spans if end > now), now)
        details = {"reservation": record.id, "start": start}
        text = f"Its reservation {self.booking.label} starts at {format_moment(start)}."
        if record.displaced:
            text = f"Its reservation {self.booking.label}, for {format_moment(start)}, is displaced. {record.reason}"
        until = "the room comes back" if record.displaced else "then"
        return Refusal(kind="reservation", text=text, until=until, setting="--reservation", details=details)


class BesideBookings(Gate):
    """Tasks that cannot be preempted leave reservations their part of the limits that they share."""

    def __init__(self, state: State, leaf: QueueShare, above: QueueShare) -> None:
        self.state, self.leaf, self.above = state, leaf, above

    def passes(self, mask: int) -> int:
        state, lanes = self.state, self.state.lanes
        plan = state.diary.plans.get((self.above.queue.path, self.leaf.pool.name))
        if plan is None:
            return mask
        for shape in self.leaf.pool.shapes.each(mask & self.leaf.pool.shapes.firm):
            booked = plan.booked.peak(state.now, state.now + shape.form.duration + state.scheduler.grace)
            room = lanes.minus(self.above.ceiling, booked + self.leaf.used)
            if not lanes.fits(shape.demand & lanes.present(booked), room):
                mask ^= shape.bit
        return mask

    def refusal(self, shape: Shape) -> Refusal:
        return kept_for_reservations(f"in the limit of queue {self.above.queue.path}")


def kept_for_reservations(where: str) -> Refusal:
    return Refusal(
        kind="booked",
        text=f"It cannot be preempted, and could still run when reservations need the room that is free {where}.",
        until="other tasks or those reservations end",
        setting="a --time-limit that ends before them; `treadle reservation list` shows when they start",
    )


def gates_for(state: State, leaf: QueueShare) -> list[Gate]:
    booking, above = leaf.queue.booking, leaf.above
    if booking is not None:
        return [] if booking.open else [NotYet(state, leaf, booking)]
    if above is None or not above.queue.settings.reservable:
        return []
    limited = any(isinstance(gate, SizeLimit) for share in above.path for gate in share.gates)
    return [BesideBookings(state, leaf, above)] if limited else []
