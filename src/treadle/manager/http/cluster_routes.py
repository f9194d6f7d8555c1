"""Routes for the cluster as a whole: its status, queues, nodes, settings and tokens."""

from typing import Annotated, Any, Final
from urllib.parse import unquote

import msgspec
from litestar import delete, get, patch, post, put
from litestar.params import JSONBody, PathParameter, QueryParameter

from treadle.core import views
from treadle.manager import admin, listing, tokens
from treadle.manager.http.call import Call
from treadle.manager.http.parameters import NodeName
from treadle.manager.permissions import require_admin
from treadle.model import api
from treadle.model.applications import HadoopAccess
from treadle.model.errors import Invalid, NotFound, Refused
from treadle.model.events import ChangeNode, RemoveNode
from treadle.model.home import Home
from treadle.model.nodes import NodeChanges
from treadle.model.settings import Settings
from treadle.model.views import NodeInfo, QueueInfo


@get("/status")
async def status(
    request: Call,
    wait_for_node: Annotated[float, QueryParameter(ge=0, le=3600, description="Seconds to wait for a node.")] = 0,
) -> api.Status:
    """Which cluster this is, whether it is well, and who the caller is."""
    if wait_for_node:
        await request.while_connected(admin.until_a_node_is_up(request.manager, wait_for_node))
    return admin.status(request.manager, request.who)


@get("/queues")
async def queues(request: Call) -> list[QueueInfo]:
    """Each queue in each partition, parents first, with its guarantee, limit and use."""
    return await listing.queues(request.manager)


@get("/nodes")
async def nodes(request: Call) -> list[NodeInfo]:
    """Each machine, with what it has and what is in use."""
    return await listing.nodes(request.manager)


@patch("/nodes/{node:str}")
async def change_node(
    request: Call,
    node: NodeName,
    data: JSONBody[NodeChanges],
    deadline: Annotated[float | None, QueryParameter(description="Seconds until a drain stops its tasks.")] = None,
) -> NodeInfo:
    """Drains, resumes, resizes or labels a node. The change outlasts its agent's restarts. For administrators."""
    manager, name = request.manager, unquote(node)
    require_admin(manager.core, request.who, "change a node")
    caller = request.who.caller
    await manager.commits.change(
        lambda: manager.core.apply(ChangeNode(manager.commits.now, caller, name, data, deadline))
    )
    if changed := manager.core.nodes.get(name):
        return views.node_info(manager.core, changed)
    raise NotFound(f"The node {name} was changed, and then removed.")


@delete("/nodes/{node:str}", status_code=200)
async def remove_node(request: Call, node: NodeName) -> None:
    """Forgets a node. For administrators."""
    manager, name = request.manager, unquote(node)
    require_admin(manager.core, request.who, "remove a node")
    if manager.options.local and name == Home(manager.options.home).node_name():
        raise Refused(
            f"{name} is the local cluster's own node, which the next command would bring back. "
            f"Keep work off it with `treadle node drain {name}`, or stop the cluster with `treadle down`."
        )
    caller = request.who.caller
    await manager.commits.change(lambda: manager.core.apply(RemoveNode(manager.commits.now, caller, name)))


@get("/config")
async def config(request: Call) -> dict[str, Any]:
    """The settings in force, as `treadle.model.settings.Settings`."""
    return dict(api.settings_to_json(request.manager.core.settings))


async def only_admins(request: Any, _: object) -> None:
    """A guard runs before the body is read, and this one may be large."""
    require_admin(request.manager.core, request.who, "apply settings")


def settings_in(body: dict[str, Any]) -> Settings:
    try:
        return api.settings_from_json(body)
    except msgspec.ValidationError as error:
        raise Invalid(f"The settings are not valid: {error}.") from None


@put("/config", guards=[only_admins], request_max_body_size=api.MOST_SETTINGS_BYTES)
async def apply_config(request: Call, data: JSONBody[dict[str, Any]]) -> dict[str, Any]:
    """Switches to these settings, all or nothing. They outlast a restart. For administrators."""
    settings = settings_in(data)
    await admin.apply_settings(request.manager, request.who, settings)
    return dict(api.settings_to_json(settings))


@post("/tokens", status_code=200)
async def create_token(request: Call, data: JSONBody[api.TokenRequest | None] = None) -> api.NewToken:
    """Makes a token, which is shown this once. Only administrators make them for agents or for other users."""
    return await tokens.create(request.manager, request.who, data or api.TokenRequest())


@get("/tokens")
async def list_tokens(request: Call) -> list[api.TokenInfo]:
    """The caller's tokens, without their secrets. Administrators see all."""
    return tokens.visible(request.manager, request.who)


@delete("/tokens/{token:str}", status_code=200)
async def revoke_token(
    request: Call, token: Annotated[str, PathParameter(description="The token's id.")]
) -> api.TokenInfo:
    """Ends a token at once, with its open streams, and the tokens of the nodes that joined with it."""
    return await tokens.revoke(request.manager, request.who, unquote(token))


@post("/hadoop-access", status_code=200)
async def hadoop_access(
    request: Call, token: Annotated[bool, QueryParameter(description="Also make a delegation token.")] = False
) -> HadoopAccess:
    """How Hadoop's clients reach this cluster."""
    from treadle.manager.yarn.access import access

    return await access(request.manager, request.who, token)


@post("/shutdown", status_code=200)
async def shutdown(request: Call, data: JSONBody[api.ShutdownRequest | None] = None) -> api.ShutdownReply:
    """Stops the manager, and a local cluster's agent. For administrators."""
    return await admin.shutdown(request.manager, request.who, kill_jobs=bool(data and data.kill_jobs))


ROUTES: Final = (
    *(status, queues, nodes, change_node, remove_node, config, apply_config),
    *(create_token, list_tokens, revoke_token, hadoop_access, shutdown),
)
