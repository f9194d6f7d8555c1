"""ContainerManagementProtocol. The node checks tokens; the manager decides, and stores each start before it runs."""

import asyncio
import socket
import time
from collections.abc import Awaitable, Iterable, Mapping
from typing import Final, Protocol, TypeAlias

from treadle.hadoop import errors, server, shuffle, tokens
from treadle.hadoop import messages as pb
from treadle.hadoop.errors import RpcError
from treadle.hadoop.ids import container_text
from treadle.hadoop.launch import for_container, launch_of
from treadle.hadoop.records import container_status
from treadle.hadoop.rpc import CONTAINER_PROTOCOL, Login
from treadle.model.errors import Forbidden, Invalid, Refused, TreadleError
from treadle.model.jobs import Launch, RunRecord, RunState
from treadle.model.link import GrantCall, GrantReply, NodeKeys

MOST_CONTAINERS_IN_A_CALL: Final = 1000

_Caller: TypeAlias = pb.ApplicationAttemptId
_Report: TypeAlias = (
    pb.StartContainersResponse
    | pb.StopContainersResponse
    | pb.ContainerUpdateResponse
    | pb.IncreaseContainersResourceResponse
    | pb.GetContainerStatusesResponse
)


class Node(Protocol):
    keys: NodeKeys
    node: tuple[str, int]

    async def ask_manager(self, call: GrantCall) -> GrantReply: ...


class Containers:
    protocol = CONTAINER_PROTOCOL

    def __init__(self, node: Node) -> None:
        self._node = node
        self.methods: Mapping[str, server.Method] = {
            "startContainers": (pb.StartContainersRequest, self._start),
            "stopContainers": (pb.StopContainersRequest, self._stop),
            "getContainerStatuses": (pb.GetContainerStatusesRequest, self._statuses),
            "updateContainer": (pb.ContainerUpdateRequest, self._update),
            "increaseContainersResource": (pb.IncreaseContainersResourceRequest, self._increase),
        }

    def password_of(self, identifier: bytes) -> bytes:
        return tokens.Signer(tokens.NODE, self._node.keys.keys).password_of(identifier)

    async def log_in(self, login: Login, connection: socket.socket) -> _Caller:
        if login.token_identifier is None:
            raise RpcError(errors.ACCESS_DENIED, "A node answers only masters. Log in with the NMToken from allocate.")
        return tokens.Signer(tokens.NODE, self._node.keys.keys).read(login.token_identifier).app_attempt_id

    async def _start(self, caller: _Caller, request: pb.StartContainersRequest) -> _Report:
        async def start(grant: pb.ContainerTokenIdentifier, context: pb.ContainerLaunchContext) -> RunRecord:
            name = _text(grant.container_id)
            if grant.expiry_time_stamp < time.time() * 1000:
                raise Refused(
                    f"The token of {name} has expired. Ask for another container, or check the nodes' clocks."
                )
            if lacking := [pair.key for pair in context.service_data if pair.key != shuffle.SERVICE]:
                raise Refused(
                    f"Treadle's nodes have no auxiliary service {lacking[0][:100]!r}, only {shuffle.SERVICE}. "
                    "For Spark, set spark.shuffle.service.enabled=false."
                )
            return await self._ask(caller, grant.container_id, launch=for_container(launch_of(context), name))

        starts = request.start_container_request
        grants = self._verified(each.container_token for each in starts)
        calls = (start(grant, each.container_launch_context) for grant, each in zip(grants, starts, strict=True))
        services = [pb.StringBytesMap(key=shuffle.SERVICE, value=self._node.node[1].to_bytes(4))]
        response = pb.StartContainersResponse(services_meta_data=services)
        return await _report(response, [grant.container_id for grant in grants], calls)

    async def _stop(self, caller: _Caller, request: pb.StopContainersRequest) -> _Report:
        calls = (self._ask(caller, container, stop=True) for container in request.container_id)
        return await _report(pb.StopContainersResponse(), list(request.container_id), calls)

    async def _statuses(self, caller: _Caller, request: pb.GetContainerStatusesRequest) -> _Report:
        calls = (self._ask(caller, container) for container in request.container_id)
        return await _report(pb.GetContainerStatusesResponse(), list(request.container_id), calls)

    async def _update(self, caller: _Caller, request: pb.ContainerUpdateRequest) -> _Report:
        return await self._confirm_sizes(caller, request.update_container_token, pb.ContainerUpdateResponse())

    async def _increase(self, caller: _Caller, request: pb.IncreaseContainersResourceRequest) -> _Report:
        return await self._confirm_sizes(caller, request.increase_containers, pb.IncreaseContainersResourceResponse())

    async def _confirm_sizes(self, caller: _Caller, updates: Iterable[pb.Token], response: _Report) -> _Report:
        """A new size counts from when the manager grants it and tells this node, so there is nothing to set."""

        async def confirm(container: pb.ContainerId) -> RunRecord:
            if (run := await self._ask(caller, container)).state is RunState.ENDED:
                raise Refused(f"{_text(container)} has ended.")
            return run

        containers = [grant.container_id for grant in self._verified(updates)]
        return await _report(response, containers, map(confirm, containers))

    def _verified(self, container_tokens: Iterable[pb.Token]) -> list[pb.ContainerTokenIdentifier]:
        """As in YARN, one forged token fails the whole call."""
        signer = tokens.Signer(tokens.CONTAINER, self._node.keys.keys)
        return [signer.verify(token) for token in container_tokens]

    async def _ask(
        self, caller: _Caller, container: pb.ContainerId, *, launch: Launch | None = None, stop: bool = False
    ) -> RunRecord:
        if container.app_attempt_id.application_id != caller.application_id:
            raise Forbidden(f"{_text(container)} belongs to another application than this NMToken.")
        call = GrantCall(caller.application_id.id, caller.attempt_id, container.id, launch, stop)
        reply = await self._node.ask_manager(call)
        if reply.run is None:
            raise Refused(f"{_text(container)}: {reply.refusal}")
        return reply.run


async def _report(
    response: _Report, containers: list[pb.ContainerId], calls: Iterable[Awaitable[RunRecord]]
) -> _Report:
    if len(containers) > MOST_CONTAINERS_IN_A_CALL:
        raise Invalid(f"A call may name {MOST_CONTAINERS_IN_A_CALL} containers, not {len(containers)}. Split it.")
    for container, result in zip(containers, await asyncio.gather(*calls, return_exceptions=True), strict=True):
        if isinstance(result, TreadleError):
            failure = pb.SerializedException(class_name=errors.YARN_FAILED, message=str(result), trace="")
            response.failed_requests.add(container_id=container, exception=failure)
        elif isinstance(result, BaseException):
            raise result
        elif isinstance(response, pb.GetContainerStatusesResponse):
            response.status.append(container_status(container.app_attempt_id.application_id.cluster_timestamp, result))
        else:
            response.succeeded_requests.append(container)
    return response


def _text(container: pb.ContainerId) -> str:
    attempt = container.app_attempt_id
    application = attempt.application_id
    return container_text(application.cluster_timestamp, application.id, attempt.attempt_id, container.id)
