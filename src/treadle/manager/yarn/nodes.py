"""Nodes as YARN knows them: by host and port, with keys of their own, and with news for masters."""

import re
import time
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Final

from treadle.core.entities import Node
from treadle.core.queues import Queue
from treadle.hadoop import messages as pb
from treadle.hadoop import tokens
from treadle.hadoop.keys import KeyRing
from treadle.hadoop.records import to_resource, type_name
from treadle.manager.manager import Manager
from treadle.model.nodes import DEFAULT_PARTITION, NodeState
from treadle.model.resources import CPUS, GPUS, MEMORY, Resources

ATTRIBUTE_PREFIX: Final = "rm.yarn.io"
_LARGEST_WITH_NO_NODES: Final[Resources] = {CPUS: 1024, MEMORY: 1 << 42}  # A job then waits, as any other would.
_TYPE_NAME: Final = re.compile(r"([a-z0-9]+([-.][a-z0-9]+)*/)?[A-Za-z][\w.-]*")  # Another would stop Hadoop's client.
_UPDATE_TYPES: Final = {pb.NS_RUNNING: pb.NODE_USABLE, pb.NS_DECOMMISSIONING: pb.NODE_DECOMMISSIONING}


def state_of(node: Node) -> pb.NodeState:
    """Masters give up the tasks of a node that is not running, so one whose agent is only away still is."""
    if node.state is NodeState.DOWN:
        return pb.NS_DECOMMISSIONED if node.drained else pb.NS_LOST
    if node.drained:  # A NodeManager that was struck off the lists serves its shuffle until it is told to exit.
        leaving = node.runs or (node.spec.node_manager and not node.changes.drained)
        return pb.NS_DECOMMISSIONING if leaving else pb.NS_DECOMMISSIONED
    return pb.NS_UNHEALTHY if node.spec.node_manager and node.spec.condition.unfit else pb.NS_RUNNING


def id_of(node: Node) -> pb.NodeId:
    return pb.NodeId(host=node.spec.host, port=node.spec.rpc_port)


def id_text(node_id: pb.NodeId) -> str:
    return f"{node_id.host}:{node_id.port}"


def http_address(node: Node) -> str:
    """Clients need one even of a node that serves no pages."""
    return f"{node.spec.host}:{node.spec.http_port}"


def label_of(partition: str | None) -> str:
    return "" if partition in (None, DEFAULT_PARTITION) else partition or ""


def attributes_of(node: Node) -> list[pb.NodeAttribute]:
    return [
        pb.NodeAttribute(
            attribute_key=pb.NodeAttributeKey(attribute_prefix=ATTRIBUTE_PREFIX, attribute_name=name),
            attribute_type=pb.STRING,
            attribute_value=value,
        )
        for name, value in node.attributes.items()
    ]


class Stationery:
    """What all containers on one node share, already encoded: messages that are joined are merged."""

    def __init__(self, node: Node, ring: KeyRing) -> None:
        self.ring = ring
        self.id = id_of(node)
        self.address = id_text(self.id)
        keys = ring.for_node(node.name)
        self.node_signer = tokens.Signer(tokens.NODE, keys)
        self.container_key = tokens.Signer(tokens.CONTAINER, keys).keys[ring.current]
        self.in_container = pb.Container(
            node_id=self.id,
            node_http_address=http_address(node),
            container_token=pb.Token(kind=tokens.CONTAINER.name, service=self.address),
        ).SerializeToString()
        self.in_identifier = pb.ContainerTokenIdentifier(
            nm_host_addr=self.address, master_key_id=ring.current, node_label_expression=label_of(node.pool.name)
        ).SerializeToString()

    def token_for(self, attempt: pb.ApplicationAttemptId, user: str) -> pb.Token:
        named = pb.NMTokenIdentifier(
            app_attempt_id=attempt, node_id=self.id, app_submitter=user, key_id=self.ring.current
        )
        return self.node_signer.issue(named, self.address)


class NodeBook:
    def __init__(self, manager: Manager) -> None:
        self._manager = manager
        self.serial = 0  # Of the newest update.
        self._not_running: dict[str, None] = {}
        self._known: dict[str, tuple[pb.NodeId, pb.NodeState]] = {}
        self._by_host: dict[str, set[str]] = {}
        self._updates: dict[str, tuple[int, pb.NodeReport]] = {}  # The last of each node, the newest last.
        self._stationery: dict[str, Stationery] = {}
        self._largest: Resources | None = None
        self.follow(manager.core.nodes, is_news=False)  # A master hears only of what changes after it has registered.

    def follow_all(self) -> None:
        self.follow(dict.fromkeys(self._known) | self._manager.core.nodes)

    def follow(self, changed: Mapping[str, Node | None], is_news: bool = True) -> None:
        self._largest = None
        for name, node in changed.items():
            old = self._known.pop(name, None)
            if old is not None:
                self._not_running.pop(name, None)
                for host in (old[0].host, id_text(old[0])):
                    self._by_host[host].discard(name)
                    if not self._by_host[host]:  # A NodeManager often has a new port at each start.
                        del self._by_host[host]
            self._stationery.pop(name, None)
            if node is None:
                if old is not None:
                    self._update(name, pb.NodeReport(node_id=old[0], node_state=pb.NS_DECOMMISSIONED))
                continue
            node_id, state = self._known[name] = id_of(node), state_of(node)
            if state != pb.NS_RUNNING:
                self._not_running[name] = None
            for host in (node_id.host, id_text(node_id)):
                self._by_host.setdefault(host, set()).add(name)
            if is_news and old != (node_id, state):
                self._update(name, self.report(node))

    @property
    def running(self) -> int:
        return len(self._known) - len(self._not_running)

    def not_running(self) -> list[Node]:
        return [self._manager.core.nodes[name] for name in self._not_running]

    def states(self) -> Counter[int]:
        return Counter(map(state_of, self.not_running())) + Counter({pb.NS_RUNNING: self.running})

    def reports(self, states: Collection[int]) -> list[pb.NodeReport]:
        """With no states, of all nodes."""
        nodes = self.not_running() if states and pb.NS_RUNNING not in states else self._manager.core.nodes.values()
        return [self.report(node) for node in nodes if not states or state_of(node) in states]

    def _update(self, name: str, report: pb.NodeReport) -> None:
        report.node_update_type = _UPDATE_TYPES.get(report.node_state, pb.NODE_UNUSABLE)
        self.serial += 1
        self._updates.pop(name, None)
        self._updates[name] = self.serial, report

    def updates_since(self, serial: int) -> Iterable[pb.NodeReport]:
        for number, report in reversed(self._updates.values()):
            if number <= serial:
                return
            yield report

    def named(self, name: str) -> list[str]:
        """The nodes that a master means by a host, a host and port, or a node's own name."""
        return sorted(self._by_host.get(name) or ({name} if name in self._known else ()))

    def rack(self, name: str) -> str:
        """Hadoop's names of racks begin with a slash, and ours need not."""
        return name if any(name in pool.racks for pool in self._manager.core.pools.values()) else name.lstrip("/")

    def id_by_name(self, name: str) -> pb.NodeId:
        return self._known[name][0] if name in self._known else pb.NodeId(host=name, port=0)

    def http_address(self, node_id: pb.NodeId) -> str:
        nodes = self._manager.core.nodes
        return next((http_address(nodes[name]) for name in self.named(id_text(node_id))), f"{node_id.host}:0")

    def stationery(self, name: str) -> Stationery:
        found, ring = self._stationery.get(name), self._manager.keyring.ring
        if found is None or found.ring is not ring:
            found = self._stationery[name] = Stationery(self._manager.core.nodes[name], ring)
        return found

    def largest(self, queue: Queue) -> Resources:
        """The most of each resource that one task could have."""
        if self._largest is None:
            self._largest = {}
            for node in self._manager.core.nodes.values():
                for name, amount in node.resources.items():
                    self._largest[name] = max(self._largest.get(name, 0), amount)
        largest, allowed = self._largest or _LARGEST_WITH_NO_NODES, Resources()
        for cap in (each.settings.task_max or {} for each in queue.walk() if each.is_leaf):
            allowed = {
                name: max(allowed.get(name, 0), min(cap.get(name, most), most)) for name, most in largest.items()
            }
            if allowed == largest:
                break
        return allowed or largest

    def resource_types(self) -> list[pb.ResourceTypeInfo]:
        names = dict.fromkeys([MEMORY, CPUS, GPUS, *self._manager.core.lanes.names])
        return [
            pb.ResourceTypeInfo(name=type_name(name), units="Mi" if name == MEMORY else "", type=pb.COUNTABLE)
            for name in names
            if _TYPE_NAME.fullmatch(name)
        ]

    def report(self, node: Node) -> pb.NodeReport:
        node_id, label = id_of(node), label_of(node.pool.name)
        return pb.NodeReport(
            node_id=node_id,
            http_address=http_address(node),
            rack_name="/" + node.rack.lstrip("/"),
            used=to_resource(self._manager.core.lanes.unpack(node.used)),
            capability=to_resource(node.resources),
            num_containers=len(node.runs),
            node_state=state_of(node),
            health_report=node.spec.condition.unfit or ""
            if node.state is NodeState.UP
            else f"Nothing has been heard from {node.name} lately.",
            last_health_report_time=int(time.time() * 1000) if node.state is NodeState.UP else 0,
            node_labels=[label] if label else [],
            node_attributes=attributes_of(node),
        )
