"""The calls of ApplicationClientProtocol that book capacity ahead."""

import math
import re
from collections.abc import Awaitable, Callable
from typing import Any, Final

from google.protobuf.message import Message
from msgspec import structs

from treadle.core.reservations import reservable_queue
from treadle.hadoop import messages as pb
from treadle.hadoop.records import from_resource, milliseconds, to_resource
from treadle.manager import reservations
from treadle.manager.manager import Manager
from treadle.manager.yarn.logins import Client
from treadle.model.errors import Invalid, NotFound
from treadle.model.reservations import ReservationInfo, ReservationSpec, ReservationState, Stage, StageOrder, spans

_ORDERS: Final = {
    pb.R_ANY: StageOrder.ANY,
    pb.R_ALL: StageOrder.ALL,
    pb.R_ORDER: StageOrder.IN_ORDER,
    pb.R_ORDER_NO_GAP: StageOrder.NO_GAP,
}
_INTERPRETERS: Final = {order: interpreter for interpreter, order in _ORDERS.items()}
_MOST_INT64: Final = 2**63 - 1
_NO_DEADLINE_FROM: Final = 10**13  # Clients say "whenever" with the largest long.


def number_of(manager: Manager, named: pb.ReservationId) -> int:
    if named.cluster_timestamp != manager.keyring.stamp or named.id < 1:
        text = f"reservation_{named.cluster_timestamp}_{named.id:04}"
        raise NotFound(f"This cluster did not give out {text}. Get an id with createReservation.")
    return named.id


class ReservationCalls:
    def __init__(self, manager: Manager) -> None:
        self._manager = manager
        self.handlers: dict[str, Callable[[Client, Any], Awaitable[Message]]] = {
            "getNewReservation": self._new,
            "submitReservation": self._submit,
            "updateReservation": self._update,
            "deleteReservation": self._delete,
            "listReservations": self._list,
        }

    def _id(self, number: int) -> pb.ReservationId:
        return pb.ReservationId(id=number, cluster_timestamp=self._manager.keyring.stamp)

    async def _new(self, client: Client, request: pb.GetNewReservationRequest) -> Message:
        number = await reservations.new_id(self._manager, client.who)
        return pb.GetNewReservationResponse(reservation_id=self._id(number))

    async def _submit(self, client: Client, request: pb.ReservationSubmissionRequest) -> Message:
        spec = _spec(request.reservation_definition, ReservationSpec(queue=request.queue or None, yarn=True))
        number = number_of(self._manager, request.reservation_id)
        await reservations.create(self._manager, client.who, spec, given_id=number)
        return pb.ReservationSubmissionResponse()

    async def _update(self, client: Client, request: pb.ReservationUpdateRequest) -> Message:
        name = str(number_of(self._manager, request.reservation_id))
        old = reservations.find(self._manager, client.who, name).spec
        await reservations.update(self._manager, client.who, name, _spec(request.reservation_definition, old))
        return pb.ReservationUpdateResponse()

    async def _delete(self, client: Client, request: pb.ReservationDeleteRequest) -> Message:
        await reservations.delete(self._manager, client.who, str(number_of(self._manager, request.reservation_id)))
        return pb.ReservationDeleteResponse()

    async def _list(self, client: Client, request: pb.ReservationListRequest) -> Message:
        queue = reservable_queue(self._manager.core, request.queue or None)
        infos = reservations.matching(self._manager, client.who, queue=queue.path)
        if request.reservation_id:
            if not (parts := re.fullmatch(r"reservation_(\d{1,18})_(\d{1,18})", request.reservation_id, re.ASCII)):
                raise Invalid(f"'{request.reservation_id[:100]}' is not an id. Write it like reservation_1700_0001.")
            named = pb.ReservationId(cluster_timestamp=int(parts[1]), id=int(parts[2]))
            infos = [info for info in infos if self._id(info.id) == named]
        first = request.start_time / 1000
        last = request.end_time / 1000 if request.HasField("end_time") and request.end_time >= 0 else math.inf
        return pb.ReservationListResponse(
            reservations=[
                self._state(info, request.include_resource_allocations)
                for info in infos
                if info.state is not ReservationState.DISPLACED
                and any(start <= last and end >= first for start, end in spans(info.slots))
            ]
        )

    def _state(self, info: ReservationInfo, with_plan: bool) -> pb.ReservationAllocationState:
        bars = [
            pb.ResourceAllocationRequest(
                start_time=milliseconds(slot.start),
                end_time=milliseconds(slot.end),
                resource=to_resource({name: amount * slot.tasks for name, amount in slot.size.items()}),
            )
            for slot in (info.slots if with_plan else ())
        ]
        return pb.ReservationAllocationState(
            reservation_id=self._id(info.id),
            reservation_definition=_definition(info),
            allocation_requests=bars,
            start_time=milliseconds(info.start),
            end_time=milliseconds(info.end),
            user=info.user,
            contains_gangs=any((stage.gang or stage.tasks) > 1 for stage in info.spec.stages),
            acceptance_time=milliseconds(info.created),
        )


def _spec(definition: pb.ReservationDefinition, base: ReservationSpec) -> ReservationSpec:
    requests, period = definition.reservation_requests, definition.recurrence_expression.strip() or "0"
    if not re.fullmatch(r"\d{1,18}", period, re.ASCII):
        raise Invalid(f"The recurrence expression '{period[:100]}' is not a period. Give milliseconds, or 0 for none.")
    return structs.replace(
        base,
        name=definition.reservation_name,
        arrival=max(definition.arrival, 0) / 1000,
        deadline=definition.deadline / 1000 if definition.deadline < _NO_DEADLINE_FROM else None,
        stages=tuple(
            Stage(
                size=from_resource(each.capability),
                tasks=each.num_containers,
                gang=each.concurrency,
                duration=each.duration / 1000,
            )
            for each in requests.reservation_resources
        ),
        order=_ORDERS[requests.interpreter],
        every=int(period) / 1000 or None,
        times=base.times if int(period) else None,
        clock_shifts={},
    )


def _definition(info: ReservationInfo) -> pb.ReservationDefinition:
    spec = info.spec
    arrival = info.created if spec.arrival is None else spec.arrival
    requests = [
        pb.ReservationRequest(
            capability=to_resource(stage.size),
            num_containers=stage.tasks,
            concurrency=stage.gang or stage.tasks,
            duration=milliseconds(stage.duration or (spec.deadline or 0) - arrival),
        )
        for stage in spec.stages
    ]
    return pb.ReservationDefinition(
        reservation_requests=pb.ReservationRequests(
            reservation_resources=requests, interpreter=_INTERPRETERS[spec.order]
        ),
        arrival=milliseconds(arrival),
        deadline=_MOST_INT64 if spec.deadline is None else milliseconds(spec.deadline),
        reservation_name=spec.name,
        recurrence_expression=str(milliseconds(spec.every)),
    )
