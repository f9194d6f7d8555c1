"""ResourceTracker: how Hadoop's own NodeManagers join, and call in."""

import asyncio
import logging
import re
import socket
import time
from collections.abc import Awaitable, Callable
from functools import lru_cache, partial
from typing import Final

from msgspec import structs

from treadle.core.entities import Node
from treadle.core.nodes import is_excluded
from treadle.hadoop import errors, records, rpc, tokens
from treadle.hadoop import messages as pb
from treadle.hadoop.errors import RpcError
from treadle.hadoop.keys import derive_key
from treadle.hadoop.server import Method
from treadle.manager.manager import Manager
from treadle.manager.yarn import node_hosts
from treadle.manager.yarn.batching import Batching
from treadle.manager.yarn.labels import Labels
from treadle.manager.yarn.launcher import Launcher
from treadle.manager.yarn.logins import address_of
from treadle.manager.yarn.node_manager import NodeManager
from treadle.manager.yarn.nodes import id_text
from treadle.model.errors import Invalid, Refused, TreadleError
from treadle.model.events import Caller, NodeAway, NodeJoined, NodeLost, RemoveNode
from treadle.model.jobs import RunState
from treadle.model.nodes import DEFAULT_PARTITION, Condition, NodeChanges, NodeSpec, NodeState
from treadle.model.resources import check_resources

_HOST: Final = re.compile(r"\w[\w.:-]{0,252}", re.ASCII)
_MOST_REPORT: Final = 500
_MISSED_BEATS: Final = 3
_LEAST_SILENCE: Final = 3.0

log = logging.getLogger("treadle.manager")


class TrackerService:
    protocol = rpc.TRACKER_PROTOCOL

    def __init__(self, manager: Manager, batching: Batching, launcher: Launcher, labels: Labels) -> None:
        self.known: dict[str, NodeManager] = {}  # Those that have registered since the core was built.
        self._manager = manager
        self._batching = batching
        self._launcher = launcher
        self._labels = labels
        self._hosts = node_hosts.NodeHosts(())
        self._watch: asyncio.TimerHandle | None = None
        self.methods: dict[str, Method] = {
            "registerNodeManager": (pb.RegisterNodeManagerRequest, self._register),
            "nodeHeartbeat": (pb.NodeHeartbeatRequest, self._heartbeat),
            "unRegisterNodeManager": (pb.UnRegisterNodeManagerRequest, self._unregister),
        }

    def password_of(self, identifier: bytes) -> bytes:
        raise RpcError(errors.INVALID_TOKEN, "This port is for NodeManagers, and takes no tokens.")

    async def log_in(self, login: rpc.Login, connection: socket.socket) -> str:
        return address_of(connection)

    # Joining

    async def _is_listed(self, spec: NodeSpec) -> bool:
        if (listed := self._manager.core.settings.hadoop.node_hosts) is not self._hosts.listed:
            self._hosts = node_hosts.NodeHosts(listed)
        if await self._hosts.trusts(spec.host, spec.address) or node_hosts.is_leaving(self._manager.core, spec):
            return True
        _warn_once(node_hosts.not_listed(spec))
        return False

    async def _register(self, address: str, request: pb.RegisterNodeManagerRequest) -> pb.RegisterNodeManagerResponse:
        """The core hears of it at its first heartbeat: until it has read this reply, it can start nothing."""
        manager, settings = self._manager, self._manager.core.settings
        try:
            spec = await self._admit(_named(request.node_id, address), request)
        except TreadleError as refusal:
            _warn_once(str(refusal))
            return pb.RegisterNodeManagerResponse(node_action=pb.DO_SHUTDOWN, diagnostics_message=str(refusal))
        node = manager.core.nodes.get(spec.name)
        started = {run.id: run for run in node.runs.values() if run.state is not RunState.GRANTED} if node else {}
        expected = started.keys() - self._launcher.starting.keys()
        missing = expected - {each.container_id.id for each in request.container_statuses}
        owed = {run for run in missing if self._launcher.is_owed(started[run])}
        known = NodeManager(spec, manager.keyring.stamp, request, expected - owed)
        known.owed = [started[run] for run in owed]
        self.known[spec.name], known.admitted_under = known, settings
        if self._watch is None:
            self._watch_for_silence()
        reply = pb.RegisterNodeManagerResponse(
            node_action=pb.DO_NORMAL,
            rm_identifier=manager.keyring.stamp,
            rm_version=records.HADOOP_VERSION,
            are_node_labels_accepted_by_rm=True,
            are_node_attributes_accepted_by_rm=True,
        )
        self._hand_keys(spec.name, manager.keyring.ring.current, reply)
        return reply

    async def _admit(self, spec: NodeSpec, request: pb.RegisterNodeManagerRequest) -> NodeSpec:
        manager = self._manager
        if not await self._is_listed(spec):
            raise Refused(node_hosts.not_listed(spec))
        check_resources(total := records.from_resource(request.resource))
        by_host = structs.replace(spec, name=spec.host, host=spec.address)  # Hadoop's scripts and tables know no ports.
        rack = await manager.topology.rack_of(by_host, manager.core.settings.topology)
        if (node := manager.core.nodes.get(spec.name)) is not None and not node.spec.node_manager:
            raise Refused(f"An agent has the name {spec.name}. Free it with `treadle node remove`.")
        if is_excluded(manager.core, spec) and not node_hosts.is_leaving(manager.core, spec):
            raise Refused(_decommissioned(spec))
        partition = self._labels.of(spec) or DEFAULT_PARTITION
        spec = structs.replace(spec, total=total, http_port=request.http_port, rack=rack, partition=partition)
        return _as_described(spec, request)

    def _hand_keys(
        self, name: str, key_id: int, reply: pb.RegisterNodeManagerResponse | pb.NodeHeartbeatResponse
    ) -> None:
        keys = self._manager.keyring.for_node(name)
        fields = {tokens.CONTAINER.name: reply.container_token_master_key, tokens.NODE.name: reply.nm_token_master_key}
        for kind, field in fields.items():
            field.key_id, field.bytes_ = key_id, derive_key(keys[key_id], kind)

    # Heartbeats

    def _heartbeat(
        self, address: str, request: pb.NodeHeartbeatRequest
    ) -> pb.NodeHeartbeatResponse | Awaitable[pb.NodeHeartbeatResponse]:
        known = self.known.get(id_text(request.node_status.node_id))
        if known and known.spec.address == address and known.admitted_under is self._manager.core.settings:
            return self._answer(known, request)
        return self._check_first(address, request)

    async def _check_first(self, address: str, request: pb.NodeHeartbeatRequest) -> pb.NodeHeartbeatResponse:
        spec, settings = _named(request.node_status.node_id, address), self._manager.core.settings
        if not await self._is_listed(spec):
            # Told to register, it would be turned away and exit. So a forgotten list would stop the whole cluster.
            raise RpcError(errors.ACCESS_DENIED, node_hosts.not_listed(spec))
        known = self.known.get(spec.name)
        if known is None or known.spec.address != address:
            return pb.NodeHeartbeatResponse(node_action=pb.DO_RESYNC, diagnostics_message="Register with this manager.")
        known.admitted_under = settings
        return self._answer(known, request)

    def _answer(self, known: NodeManager, request: pb.NodeHeartbeatRequest) -> pb.NodeHeartbeatResponse:
        manager, core, status = self._manager, self._manager.core, request.node_status
        node, now = core.nodes.get(known.spec.name), time.time()
        if known.joined and (reason := self._reason_to_go(known, node, now)):
            self._leave(known)
            return pb.NodeHeartbeatResponse(node_action=pb.DO_SHUTDOWN, diagnostics_message=reason)
        reply = pb.NodeHeartbeatResponse(
            response_id=records.next_response_id(status.response_id),
            node_action=pb.DO_NORMAL,
            next_heart_beat_interval=int(core.settings.hadoop.node_heartbeat * 1000),
        )
        known.heard = True
        if request.HasField("node_labels") or request.HasField("node_attributes"):
            known.spec = _as_described(known.spec, request)
            reply.are_node_labels_accepted_by_rm = reply.are_node_attributes_accepted_by_rm = True
        if (unfit := _complaint(status.node_health_status)) != known.spec.condition.unfit:
            known.spec = structs.replace(known.spec, condition=Condition(unfit=unfit))
        if not known.joined or node is None or node.state is not NodeState.UP or node.spec is not known.spec:
            self._change(known, partial(self._join, known))
        elif node.resources != known.size:
            known.size = node.resources
            reply.resource.CopyFrom(records.to_resource(node.resources))
        statuses, known.ended_before = known.ended_before + status.containers_statuses[:], []
        news = known.hear(core, now, statuses, reply)
        if news.started or news.ended:
            self._change(known, lambda: news.apply(manager.core, manager.commits.now))
        if key_id := manager.keyring.ring.due_after(request.last_known_container_token_master_key.key_id, now):
            self._hand_keys(known.spec.name, key_id, reply)
        return reply

    def _change(self, known: NodeManager, act: Callable[[], None]) -> None:
        def check(done: "asyncio.Future[None]") -> None:
            if error := done.exception():
                _warn_once(f"The NodeManager {known.spec.name} must register again. {error}")
                self._forget(known)

        self._batching.change(act).add_done_callback(check)

    def _join(self, known: NodeManager) -> None:
        if self.known.get(known.spec.name) is known:
            self._manager.core.apply(NodeJoined(self._manager.commits.now, known.spec))
            known.joined = True
            while known.owed:
                self._launcher.launch(known.owed.pop())

    # Leaving

    def _reason_to_go(self, known: NodeManager, node: Node | None, now: float) -> str | None:
        if node is None or not node.spec.node_manager:
            return f"An operator has removed the node {known.spec.name}. Start its NodeManager to join again."
        if not node.drained or node.runs or not is_excluded(self._manager.core, node.spec):
            return None
        overdue = node.drain_deadline is not None and node.drain_deadline <= now
        return _decommissioned(node.spec) if overdue or not known.applications else None  # They may need its shuffle.

    def _forget(self, known: NodeManager) -> None:
        if self.known.get(known.spec.name) is known:
            del self.known[known.spec.name]

    def _leave(self, known: NodeManager) -> None:
        self._forget(known)
        self._change(known, partial(self._lose, known.spec))

    def _lose(self, spec: NodeSpec) -> None:
        """Its port is often a new one at each start, so its name is kept only if an operator has a use for it."""
        core, now = self._manager.core, self._manager.commits.now
        node = core.nodes.get(spec.name)
        if node is None or not node.spec.node_manager or node.spec.address != spec.address:
            return
        if node.state is not NodeState.DOWN:
            core.apply(NodeLost(now, spec.name))
        if not node.drained and node.changes == NodeChanges():
            core.apply(RemoveNode(now, Caller("", operator=True), spec.name))

    async def _unregister(
        self, address: str, request: pb.UnRegisterNodeManagerRequest
    ) -> pb.UnRegisterNodeManagerResponse:
        spec = _named(request.node_id, address)
        if (known := self.known.get(spec.name)) is not None and known.spec.address == address:
            self._forget(known)
        if await self._is_listed(spec):
            await self._batching.change(partial(self._lose, spec))
        return pb.UnRegisterNodeManagerResponse()

    def _watch_for_silence(self) -> None:
        """A silent node is away, and so gets no new work. The core gives it up after `node_timeout`."""
        manager = self._manager
        for name, known in list(self.known.items()):
            if not known.heard and manager.is_up(name):
                self._change(known, partial(self._away, known))
            elif not known.heard and (
                name not in manager.core.nodes or manager.core.nodes[name].state is NodeState.DOWN
            ):
                self._forget(known)
            known.heard = self._watch is None
        seconds = max(_MISSED_BEATS * manager.core.settings.hadoop.node_heartbeat, _LEAST_SILENCE)
        self._watch = asyncio.get_running_loop().call_later(seconds, self._watch_for_silence) if self.known else None

    def _away(self, known: NodeManager) -> None:
        node = self._manager.core.nodes.get(known.spec.name)
        if not known.heard and node is not None and node.spec.node_manager:
            self._manager.core.apply(NodeAway(self._manager.commits.now, node.name))


def _named(node_id: pb.NodeId, address: str) -> NodeSpec:
    if not _HOST.fullmatch(node_id.host) or not 0 < node_id.port < 65536:
        raise Invalid(f"{id_text(node_id)[:300]!r} is not a host and a port. Check yarn.nodemanager.address.")
    return NodeSpec(
        name=id_text(node_id), total={}, host=node_id.host, rpc_port=node_id.port, node_manager=True, address=address
    )


def _as_described(spec: NodeSpec, request: pb.RegisterNodeManagerRequest | pb.NodeHeartbeatRequest) -> NodeSpec:
    """With the label and the attributes that it gives itself, if it is set up to."""
    if request.HasField("node_labels"):
        label = next((each.name for each in request.node_labels.node_labels), "")
        spec = structs.replace(spec, partition=label or DEFAULT_PARTITION)
    if request.HasField("node_attributes"):
        listed = request.node_attributes.node_attributes
        spec = structs.replace(spec, attributes={a.attribute_key.attribute_name: a.attribute_value for a in listed})
    return spec


def _complaint(health: pb.NodeHealthStatus) -> str | None:
    if health.is_node_healthy:
        return None
    report = " ".join(health.health_report[:_MOST_REPORT].split())
    return f"unhealthy ({report})" if report else "unhealthy"


def _decommissioned(spec: NodeSpec) -> str:
    return (
        f"The node {spec.name} is decommissioned. To bring it back, change the include or exclude file, "
        "run `yarn rmadmin -refreshNodes`, and start it again."
    )


@lru_cache(maxsize=10_000)
def _warn_once(text: str) -> None:
    log.warning("%s", text)
