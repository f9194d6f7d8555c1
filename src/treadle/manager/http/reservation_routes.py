"""Routes for reservations."""

from typing import Annotated, Final, TypeAlias
from urllib.parse import unquote

from litestar import delete, get, post, put
from litestar.params import JSONBody, PathParameter, QueryParameter

from treadle.manager import reservations
from treadle.manager.http.call import Call
from treadle.manager.http.parameters import Mine, OfQueue, OfUser
from treadle.model.reservations import ReservationInfo, ReservationRequest, ReservationSpec

Name: TypeAlias = Annotated[str, PathParameter(description="A reservation's id or name, percent-encoded.")]


@post("/reservations", status_code=200)
async def create_reservation(request: Call, data: JSONBody[ReservationRequest]) -> ReservationInfo:
    """Books capacity ahead. A refusal gives the earliest window that would fit."""
    return await reservations.create(request.manager, request.who, data.spec, key=data.key)


@get("/reservations")
async def list_reservations(
    request: Call,
    mine: Mine = False,
    user: OfUser = None,
    queue: OfQueue = None,
    over: Annotated[bool, QueryParameter(description="Also those that have ended or were deleted.")] = False,
) -> list[ReservationInfo]:
    """Reservations by their start, each with its plan."""
    return reservations.matching(request.manager, request.who, queue=queue, user=request.owner(mine, user), over=over)


@get("/reservations/{reservation:str}")
async def show_reservation(request: Call, reservation: Name) -> ReservationInfo:
    """One reservation, with its plan."""
    return reservations.find(request.manager, request.who, unquote(reservation))


@put("/reservations/{reservation:str}")
async def update_reservation(request: Call, reservation: Name, data: JSONBody[ReservationSpec]) -> ReservationInfo:
    """Replaces the spec. If the new one does not fit, the old one stays."""
    return await reservations.update(request.manager, request.who, unquote(reservation), data)


@delete("/reservations/{reservation:str}", status_code=200)
async def delete_reservation(request: Call, reservation: Name) -> ReservationInfo:
    """Gives its room back. Its jobs move or are killed, as at its end."""
    return await reservations.delete(request.manager, request.who, unquote(reservation))


ROUTES: Final = (create_reservation, list_reservations, show_reservation, update_reservation, delete_reservation)
