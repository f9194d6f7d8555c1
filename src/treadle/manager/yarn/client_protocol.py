"""ApplicationClientProtocol: what `spark-submit` and the `yarn` command call."""

from collections.abc import Awaitable, Callable
from datetime import datetime
from signal import SIGKILL, SIGQUIT, SIGTERM
from typing import Any, Final, get_type_hints

from google.protobuf.message import Message

from treadle.core import queue_tree
from treadle.hadoop import errors, records, rpc
from treadle.hadoop import messages as pb
from treadle.hadoop.errors import RpcError
from treadle.hadoop.server import Method
from treadle.manager.manager import Manager
from treadle.manager.yarn import nodes, queues
from treadle.manager.yarn.applications import Applications, Found
from treadle.manager.yarn.door import is_application
from treadle.manager.yarn.logins import RENEWAL_SECONDS, Client, ClientLogins, Logins
from treadle.manager.yarn.nodes import NodeBook
from treadle.manager.yarn.reports import LIVE_STATES, Reports, time_text
from treadle.manager.yarn.reservations import ReservationCalls
from treadle.manager.yarn.tracker_protocol import TrackerService
from treadle.model.errors import Invalid, Refused
from treadle.model.jobs import RunState
from treadle.model.settings import MOST_QUEUE_DEPTH

_SIGNALS: Final = {pb.OUTPUT_THREAD_DUMP: SIGQUIT, pb.GRACEFUL_SHUTDOWN: SIGTERM, pb.FORCEFUL_SHUTDOWN: SIGKILL}


class ClientService(ClientLogins):
    protocol = rpc.CLIENT_PROTOCOL

    def __init__(
        self,
        manager: Manager,
        applications: Applications,
        book: NodeBook,
        logins: Logins,
        reports: Reports,
        tracker: TrackerService,
    ) -> None:
        super().__init__(logins)
        self._manager = manager
        self._applications = applications
        self._book = book
        self._tracker = tracker
        self._reports = reports
        handlers: dict[str, Callable[[Client, Any], Awaitable[Message]]] = {
            "getNewApplication": self._new_application,
            "submitApplication": self._submit,
            "getApplicationReport": self._application_report,
            "getApplications": self._list_applications,
            "forceKillApplication": self._kill,
            "failApplicationAttempt": self._fail_attempt,
            "moveApplicationAcrossQueues": self._move,
            "updateApplicationPriority": self._set_priority,
            "updateApplicationTimeouts": self._set_timeouts,
            "getApplicationAttempts": self._attempts,
            "getApplicationAttemptReport": self._attempt_report,
            "getContainers": self._containers,
            "getContainerReport": self._container_report,
            "signalToContainer": self._signal,
            "getClusterMetrics": self._metrics,
            "getClusterNodes": self._nodes,
            "getQueueInfo": self._queue_info,
            "getQueueUserAcls": self._queue_rights,
            "getClusterNodeLabels": self._labels,
            "getNodeToLabels": self._nodes_to_labels,
            "getLabelsToNodes": self._labels_to_nodes,
            "getResourceTypeInfo": self._resource_types,
            "getDelegationToken": self._new_token,
            "renewDelegationToken": self._renew_token,
            "cancelDelegationToken": self._cancel_token,
            **ReservationCalls(manager).handlers,
        }
        self.methods = {name: self._method(handler) for name, handler in handlers.items()}

    def _method(self, handler: Callable[[Client, Any], Awaitable[Message]]) -> Method:
        def checked(client: Client, request: Message) -> Awaitable[Message]:
            self.require_current(client)
            return handler(client, request)

        return get_type_hints(handler)["request"], checked

    # Applications

    def _find(self, named: pb.ApplicationId) -> Found:
        return self._applications.find(named.cluster_timestamp, named.id)

    async def _new_application(self, _: Client, request: pb.GetNewApplicationRequest) -> Message:
        job = await self._applications.new_id()
        return pb.GetNewApplicationResponse(
            application_id=records.application_id(self._manager.keyring.stamp, job),
            maximum_capability=records.to_resource(self._book.largest(self._manager.core.root)),
        )

    async def _submit(self, client: Client, request: pb.SubmitApplicationRequest) -> Message:
        await self._applications.submit(client, request.application_submission_context)
        return pb.SubmitApplicationResponse()

    async def _application_report(self, client: Client, request: pb.GetApplicationReportRequest) -> Message:
        report = self._reports.application(client.who, self._find(request.application_id))
        return pb.GetApplicationReportResponse(application_report=report)

    async def _list_applications(self, client: Client, request: pb.GetApplicationsRequest) -> Message:
        response = pb.GetApplicationsResponse()
        async for found in self._reports.matching(client.who, request):
            if request.HasField("limit") and len(response.applications) >= request.limit:
                break
            response.applications.append(self._reports.application(client.who, found))
        return response

    async def _kill(self, client: Client, request: pb.KillApplicationRequest) -> Message:
        await self._applications.kill(client.who, self._find(request.application_id), request.diagnostics)
        return pb.KillApplicationResponse(is_kill_completed=request.application_id.id not in self._manager.core.jobs)

    async def _fail_attempt(self, client: Client, request: pb.FailApplicationAttemptRequest) -> Message:
        named = request.application_attempt_id
        found = self._find(named.application_id)
        self._reports.require_attempt(found, named.attempt_id)
        await self._applications.fail_attempt(client.who, found, named.attempt_id)
        return pb.FailApplicationAttemptResponse()

    async def _move(self, client: Client, request: pb.MoveApplicationAcrossQueuesRequest) -> Message:
        await self._applications.update(client.who, self._live(request.application_id), queue=request.target_queue)
        return pb.MoveApplicationAcrossQueuesResponse()

    async def _set_priority(self, client: Client, request: pb.UpdateApplicationPriorityRequest) -> Message:
        named = request.application_id
        await self._applications.update(client.who, self._find(named), priority=request.application_priority.priority)
        return pb.UpdateApplicationPriorityResponse(
            application_priority=self._reports.application(client.who, self._find(named)).priority
        )

    async def _set_timeouts(self, client: Client, request: pb.UpdateApplicationTimeoutsRequest) -> Message:
        try:
            (entry,) = request.application_timeouts
            expires = datetime.strptime(entry.expire_time, "%Y-%m-%dT%H:%M:%S.%f%z").timestamp()
        except ValueError:
            raise Invalid("Give one timeout, the lifetime's end, written like 2030-01-31T18:00:00.000+0000.") from None
        await self._applications.set_lifetime(client.who, self._live(request.application_id), expires)
        entry.expire_time = time_text(self._find(request.application_id).expires or expires)
        return pb.UpdateApplicationTimeoutsResponse(application_timeouts=[entry])

    def _live(self, named: pb.ApplicationId) -> Found:
        if (found := self._find(named)).ended:
            raise Refused(f"Job {found.job.id} has already ended: {found.job.state}. There is nothing to change.")
        return found

    async def _attempts(self, client: Client, request: pb.GetApplicationAttemptsRequest) -> Message:
        attempts = self._reports.attempts(client.who, self._find(request.application_id))
        return pb.GetApplicationAttemptsResponse(application_attempts=attempts)

    async def _attempt_report(self, client: Client, request: pb.GetApplicationAttemptReportRequest) -> Message:
        named = request.application_attempt_id
        report = self._reports.attempt(client.who, self._find(named.application_id), named.attempt_id)
        return pb.GetApplicationAttemptReportResponse(application_attempt_report=report)

    async def _containers(self, client: Client, request: pb.GetContainersRequest) -> Message:
        named = request.application_attempt_id
        containers = self._reports.containers(client.who, self._find(named.application_id), named.attempt_id)
        return pb.GetContainersResponse(containers=containers)

    async def _container_report(self, client: Client, request: pb.GetContainerReportRequest) -> Message:
        attempt = request.container_id.app_attempt_id
        report = self._reports.container(
            client.who, self._find(attempt.application_id), attempt.attempt_id, request.container_id.id
        )
        return pb.GetContainerReportResponse(container_report=report)

    async def _signal(self, client: Client, request: pb.SignalContainerRequest) -> Message:
        found = self._live(request.container_id.app_attempt_id.application_id)
        self._applications.require_modify(client.who, found, "signal a container of")
        run = self._manager.core.jobs[found.job.id].runs.get(request.container_id.id)
        if run is None or run.state is RunState.GRANTED or not is_application(run.job):
            raise RpcError(errors.CONTAINER_NOT_FOUND, f"Job {found.job.id} has no such running container.")
        if known := self._tracker.known.get(run.node.name):
            known.signals[run.id, request.command] = request
        elif not self._manager.links.signal(run, _SIGNALS[request.command]):
            raise Refused(f"The node {run.node.name} is away. Send the signal when it is back.")
        return pb.SignalContainerResponse()

    # The cluster

    async def _metrics(self, _: Client, request: pb.GetClusterMetricsRequest) -> Message:
        states = self._book.states()
        metrics = pb.YarnClusterMetrics(
            num_node_managers=states[pb.NS_RUNNING] + states[pb.NS_UNHEALTHY] + states[pb.NS_DECOMMISSIONING],
            num_active_nms=states[pb.NS_RUNNING],
            num_decommissioning_nms=states[pb.NS_DECOMMISSIONING],
            num_decommissioned_nms=states[pb.NS_DECOMMISSIONED],
            num_unhealthy_nms=states[pb.NS_UNHEALTHY],
            num_lost_nms=states[pb.NS_LOST],
        )
        return pb.GetClusterMetricsResponse(cluster_metrics=metrics)

    async def _nodes(self, _: Client, request: pb.GetClusterNodesRequest) -> Message:
        return pb.GetClusterNodesResponse(node_reports=self._book.reports(set(request.node_states)))

    async def _queue_info(self, client: Client, request: pb.GetQueueInfoRequest) -> Message:
        core = self._manager.core
        if (queue := queue_tree.lookup(core, request.queue_name)) is None:
            return pb.GetQueueInfoResponse()  # YARN's way of saying that there is none.
        levels = (MOST_QUEUE_DEPTH if request.recursive else 1) if request.include_child_queues else 0
        info = queues.info(core, queue, levels)
        if request.include_applications:
            wanted = pb.GetApplicationsRequest(queues=[queue.path], application_states=LIVE_STATES)
            async for found in self._reports.matching(client.who, wanted):
                info.applications.append(self._reports.application(client.who, found))
        return pb.GetQueueInfoResponse(queue_info=info)

    async def _queue_rights(self, client: Client, request: pb.GetQueueUserAclsInfoRequest) -> Message:
        core = self._manager.core
        rights = [queues.rights(core, client.who.caller, queue) for queue in core.root.walk() if queue.is_listed]
        return pb.GetQueueUserAclsInfoResponse(queue_user_acls=rights)

    async def _labels(self, _: Client, request: pb.GetClusterNodeLabelsRequest) -> Message:
        core = self._manager.core
        exclusive = {name: True for name, pool in core.pools.items() if pool.nodes}
        exclusive |= {partition.name: partition.exclusive for partition in core.settings.partitions}
        labels = [
            pb.NodeLabel(name=name, is_exclusive=flag) for name, flag in exclusive.items() if nodes.label_of(name)
        ]
        return pb.GetClusterNodeLabelsResponse(
            node_labels=labels, deprecated_node_labels=[each.name for each in labels]
        )

    def _labelled(self) -> dict[str, list[pb.NodeId]]:
        labelled: dict[str, list[pb.NodeId]] = {}
        for node in self._manager.core.nodes.values():
            if label := nodes.label_of(node.pool.name):
                labelled.setdefault(label, []).append(nodes.id_of(node))
        return labelled

    async def _nodes_to_labels(self, _: Client, request: pb.GetNodesToLabelsRequest) -> Message:
        labelled = self._labelled().items()
        pairs = [
            pb.NodeIdToLabels(node_id=node, node_labels=[label]) for label, members in labelled for node in members
        ]
        return pb.GetNodesToLabelsResponse(node_to_labels=pairs)

    async def _labels_to_nodes(self, _: Client, request: pb.GetLabelsToNodesRequest) -> Message:
        groups = [
            pb.LabelsToNodeIds(node_labels=label, node_id=members)
            for label, members in self._labelled().items()
            if not request.node_labels or label in request.node_labels
        ]
        return pb.GetLabelsToNodesResponse(labels_to_nodes=groups)

    async def _resource_types(self, _: Client, request: pb.GetAllResourceTypeInfoRequest) -> Message:
        return pb.GetAllResourceTypeInfoResponse(resource_type_info=self._book.resource_types())

    # Delegation tokens

    async def _new_token(self, client: Client, request: pb.GetDelegationTokenRequest) -> Message:
        _require_no_token(client)
        token, _ = await self._logins.issue(client.who, request.renewer[:256], RENEWAL_SECONDS, client.real_user)
        return pb.GetDelegationTokenResponse(token=token)

    async def _renew_token(self, client: Client, request: pb.RenewDelegationTokenRequest) -> Message:
        _require_no_token(client)
        expires = await self._logins.renew(client.who.caller, request.token)
        return pb.RenewDelegationTokenResponse(new_expiry_time=records.milliseconds(expires))

    async def _cancel_token(self, client: Client, request: pb.CancelDelegationTokenRequest) -> Message:
        await self._logins.cancel(client.who.caller, request.token)
        return pb.CancelDelegationTokenResponse()


def _require_no_token(client: Client) -> None:
    """Or else a stolen token could keep itself alive for ever."""
    if client.token_identifier is not None:
        raise RpcError(errors.ACCESS_DENIED, "A delegation token cannot get or renew one. Use `treadle hadoop-env`.")
