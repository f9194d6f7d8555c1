"""The part of the Python API that books capacity ahead."""

import os
import time
from typing import TYPE_CHECKING, TypeAlias

from treadle.client.transport import Transport, route
from treadle.model.errors import Invalid

if TYPE_CHECKING:
    from treadle.model.reservations import ReservationInfo

ReservationRef: TypeAlias = "ReservationInfo | int | str"
"""A reservation, its id, or its name."""


class Reservations:
    """Only those who use these methods pay for their imports."""

    transport: Transport

    def reserve(self, /, **options: object) -> "ReservationInfo":
        """Takes the options of `treadle reservation create` as keywords: `start`, `end`, `duration`, `gpus` ..."""
        from treadle.model.reservation_options import reservation_from_options
        from treadle.model.reservations import ReservationInfo, ReservationRequest

        request = ReservationRequest(reservation_from_options(options, time.time()), key=os.urandom(16).hex())
        return self.transport.call("POST", "/reservations", ReservationInfo, request, repeatable=True)

    def reservation(self, reservation: ReservationRef) -> "ReservationInfo":
        from treadle.model.reservations import ReservationInfo

        return self.transport.call("GET", _route(reservation), ReservationInfo)

    def reservations(
        self, *, mine: bool = False, user: str | None = None, queue: str | None = None, over: bool = False
    ) -> "list[ReservationInfo]":
        """By their start. With `over`, also those that have ended or were deleted."""
        from treadle.model.reservations import ReservationInfo

        path = route("reservations", mine=mine, user=user, queue=queue, over=over)
        return self.transport.call("GET", path, list[ReservationInfo])

    def update_reservation(self, /, reservation: ReservationRef, **options: object) -> "ReservationInfo":
        """What is not given stays. If the change does not fit, all stays."""
        from treadle.model.reservation_options import reservation_from_options
        from treadle.model.reservations import ReservationInfo

        old = self.reservation(reservation)
        spec = reservation_from_options(options, time.time(), old.spec)
        return self.transport.call("PUT", _route(old), ReservationInfo, spec, repeatable=True)

    def delete_reservation(self, reservation: ReservationRef) -> "ReservationInfo":
        from treadle.model.reservations import ReservationInfo

        return self.transport.call("DELETE", _route(reservation), ReservationInfo)


def _route(reservation: ReservationRef) -> str:
    if reservation == "":
        raise Invalid("The reservation's name is empty. Give its id or its name.")
    return route("reservations", getattr(reservation, "id", reservation))
