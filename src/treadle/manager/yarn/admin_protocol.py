"""ResourceManagerAdministrationProtocol: what `yarn rmadmin` calls. It is for administrators alone."""

import asyncio
import logging
import math
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, get_type_hints

from google.protobuf.message import Message
from msgspec import structs

from treadle.config.load import load
from treadle.config.validate import validate
from treadle.core.entities import Node
from treadle.core.nodes import is_excluded
from treadle.hadoop import errors, records, rpc
from treadle.hadoop import messages as pb
from treadle.hadoop.errors import RpcError
from treadle.hadoop.server import Method
from treadle.manager import admin
from treadle.manager.manager import Manager
from treadle.manager.permissions import is_admin
from treadle.manager.yarn import nodes
from treadle.manager.yarn.labels import Labels
from treadle.manager.yarn.logins import Client, ClientLogins, Logins
from treadle.model.errors import Invalid, NotFound, Refused
from treadle.model.events import Caller, ChangeNode
from treadle.model.nodes import NodeChanges, NodeState
from treadle.model.resources import CPUS, MEMORY, check_resources
from treadle.model.settings import Settings

log = logging.getLogger("treadle.manager")


class AdminService(ClientLogins):
    protocol = rpc.ADMIN_PROTOCOL

    def __init__(self, manager: Manager, book: nodes.NodeBook, logins: Logins, labels: Labels) -> None:
        super().__init__(logins)
        self._manager = manager
        self._book = book
        self._labels = labels
        handlers: dict[str, Callable[[Caller, Any], Awaitable[Message]]] = {
            "refreshQueues": self._refresh_queues,
            "refreshAdminAcls": self._refresh_admins,
            "refreshSuperUserGroupsConfiguration": self._refresh_proxy_users,
            "refreshNodes": self._refresh_nodes,
            "checkForDecommissioningNodes": self._decommissioning,
            "updateNodeResource": self._resize,
            "addToClusterNodeLabels": self._add_labels,
            "removeFromClusterNodeLabels": self._remove_labels,
            "replaceLabelsOnNodes": self._replace_labels,
            "getServiceStatus": self._service_status,
        }
        self.methods = {name: self._method(name, handler) for name, handler in handlers.items()}

    def _method(self, name: str, handler: Callable[[Caller, Any], Awaitable[Message]]) -> Method:
        def checked(client: Client, request: Message) -> Awaitable[Message]:
            self.require_current(client)
            user = client.who.caller.user
            if not is_admin(self._manager.core, client.who):
                problem = f"Only an administrator may call {name}, and {user} is none. See yarn.admin.acl, or `admins`."
                raise RpcError(errors.ACCESS_DENIED, problem)
            return handler(client.who.caller, request)

        return get_type_hints(handler)["request"], checked

    async def _service_status(self, by: Caller, request: pb.GetServiceStatusRequest) -> Message:
        """Only the leader listens."""
        return pb.GetServiceStatusResponse(state=pb.ACTIVE)

    # Each refresh takes its own part of the files, so an edit to another part waits for its own.

    async def _refresh(
        self, by: Caller, merge: Callable[[Settings, Settings], Settings], then: Callable[[], None] = lambda: None
    ) -> None:
        """`merge` gets the live settings, and those in the files."""
        manager = self._manager
        if manager.options.config is None:
            raise Refused("The manager was started with no --config, so it has no files. Use `treadle config apply`.")
        loaded = await asyncio.to_thread(load, manager.options.config)

        def switch() -> None:
            validate(settings := merge(manager.core.settings, loaded.settings))
            admin.configure(manager, by, settings)
            if (read := manager.store.settings(admin.FILE_SETTINGS)) is not None:  # The next start compares with it.
                manager.store.put_settings(merge(read, loaded.settings), admin.FILE_SETTINGS)
            then()

        await manager.commits.change(switch)
        log.info("%s had a part of %s read again.", by.user, manager.options.config)

    async def _refresh_queues(self, by: Caller, request: pb.RefreshQueuesRequest) -> Message:
        await self._refresh(by, lambda live, new: _taking(live, new, "queues", "placement", "scheduler", "partitions"))
        return pb.RefreshQueuesResponse()

    async def _refresh_admins(self, by: Caller, request: pb.RefreshAdminAclsRequest) -> Message:
        await self._refresh(by, lambda live, new: _taking(live, new, "admins"))
        return pb.RefreshAdminAclsResponse()

    async def _refresh_proxy_users(self, by: Caller, request: pb.RefreshSuperUserGroupsConfigurationRequest) -> Message:
        await self._refresh(by, lambda live, new: _taking(live, new, hadoop=("proxy_users",)))
        return pb.RefreshSuperUserGroupsConfigurationResponse()

    async def _refresh_nodes(self, by: Caller, request: pb.RefreshNodesRequest) -> Message:
        def merge(live: Settings, new: Settings) -> Settings:
            excluded = set(new.excluded_nodes)
            staying = (
                node.spec.node_manager
                and node.open
                and excluded.isdisjoint((node.name, node.spec.host, node.spec.address))
                for node in self._manager.core.nodes.values()
            )
            if not new.hadoop.node_hosts and any(staying):
                raise Refused("The include file is empty, which here admits no NodeManager. List the nodes' hosts.")
            return _taking(live, new, "allowed_nodes", "excluded_nodes", hadoop=("node_hosts", "drain_deadline"))

        def set_deadlines() -> None:
            core, now, seconds = self._manager.core, self._manager.commits.now, 0.0
            if request.decommission_type == pb.GRACEFUL:
                named = request.HasField("decommission_timeout")
                seconds = request.decommission_timeout if named else core.settings.hadoop.drain_deadline
            for node in self._excluded(core.nodes.values()):
                # Adding one host to the list must not put off the deadlines of the others, unless a new one is named.
                if node.drain_deadline is None or not seconds or request.HasField("decommission_timeout"):
                    core.apply(ChangeNode(now, by, node.name, NodeChanges(), seconds if seconds >= 0 else math.inf))

        if request.decommission_type == pb.FORCEFUL:  # It ends a graceful one, and reads no file.
            await self._manager.commits.change(set_deadlines)
        else:
            await self._refresh(by, merge, set_deadlines)
        return pb.RefreshNodesResponse()

    def _excluded(self, among: Iterable[Node]) -> list[Node]:
        core = self._manager.core
        return [node for node in among if node.state is not NodeState.DOWN and is_excluded(core, node.spec)]

    async def _decommissioning(self, _: Caller, request: pb.CheckForDecommissioningNodesRequest) -> Message:
        left = [
            nodes.id_of(node)
            for node in self._excluded(self._book.not_running())
            if node.runs or node.spec.node_manager
        ]
        return pb.CheckForDecommissioningNodesResponse(decommissioning_nodes=left)

    def _named(self, node_id: pb.NodeId) -> list[Node]:
        return [self._manager.core.nodes[name] for name in self._book.named(_place(node_id))]

    def _require_named(self, node_id: pb.NodeId) -> list[Node]:
        if not (found := self._named(node_id)):
            raise NotFound(f"There is no node {_place(node_id)[:300]}. `yarn node -list -all` lists them.")
        return found

    async def _resize(self, by: Caller, request: pb.UpdateNodeResourceRequest) -> Message:
        def resize() -> None:
            self._manager.commits.level_store()
            events = []
            for entry in request.node_resource_map:
                total = {CPUS: 0, MEMORY: 0} | records.from_resource(entry.resource_option.resource)
                check_resources(total)
                for node in self._require_named(entry.node_id):
                    events.append(ChangeNode(self._manager.commits.now, by, node.name, NodeChanges(total=total)))
            for event in events:
                self._manager.core.apply(event)

        await self._manager.commits.change(resize)
        return pb.UpdateNodeResourceResponse()

    async def _add_labels(self, by: Caller, request: pb.AddToClusterNodeLabelsRequest) -> Message:
        labels = dict.fromkeys(request.deprecated_node_labels, True)
        labels |= {label.name: label.is_exclusive for label in request.node_labels}
        await self._manager.commits.change(lambda: self._labels.add(by, labels))
        return pb.AddToClusterNodeLabelsResponse()

    async def _remove_labels(self, by: Caller, request: pb.RemoveFromClusterNodeLabelsRequest) -> Message:
        await self._manager.commits.change(lambda: self._labels.remove(by, list(request.node_labels)))
        return pb.RemoveFromClusterNodeLabelsResponse()

    async def _replace_labels(self, by: Caller, request: pb.ReplaceLabelsOnNodeRequest) -> Message:
        entries = {_place(entry.node_id): entry for entry in request.node_to_labels}
        if any(len(entry.node_labels) > 1 for entry in entries.values()):
            raise Invalid("A node is in one partition. Give each at most one label.")
        labels = {place: "".join(entry.node_labels) for place, entry in entries.items()}
        find = self._require_named if request.fail_on_unknown_nodes else self._named

        def replace() -> None:
            self._manager.commits.level_store()
            self._labels.replace(by, labels, {place: find(entry.node_id) for place, entry in entries.items()})

        await self._manager.commits.change(replace)
        return pb.ReplaceLabelsOnNodeResponse()


def _place(node_id: pb.NodeId) -> str:
    """Port 0 stands for all nodes on the host."""
    return nodes.id_text(node_id) if node_id.port else node_id.host


def _taking(live: Settings, new: Settings, *names: str, hadoop: tuple[str, ...] = ()) -> Settings:
    merged = structs.replace(live.hadoop, **{name: getattr(new.hadoop, name) for name in hadoop})
    return structs.replace(live, hadoop=merged, **{name: getattr(new, name) for name in names})
