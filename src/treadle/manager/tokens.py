"""Making, listing and revoking tokens, and giving each node one of its own."""

import secrets
import time
from typing import Final

from msgspec import structs

from treadle.manager import audit
from treadle.manager.identity import Identity, hash_secret, new_secret
from treadle.manager.manager import Manager
from treadle.manager.permissions import is_admin, require_admin, require_login, require_operator
from treadle.model.api import NewToken, TokenInfo, TokenRequest
from treadle.model.errors import Forbidden, Invalid, NotFound, Refused, did_you_mean

DAY: Final = 86400.0
LIFE: Final = 90 * DAY
"""Of a user's token by default, and of a node's from its last renewal."""
MOST_TOKENS_EACH: Final = 1000


async def create(manager: Manager, who: Identity, request: TokenRequest) -> NewToken:
    require_login(who, "make tokens")
    user: str | None = who.caller.user if request.user is None else request.user
    if request.kind == "agent":
        require_admin(manager.core, who, "make a token for agents")
        if request.user is not None:
            raise Invalid("A token is for agents or for a user, not both. Give one of --agent and --user.")
        for entry in request.users or ():
            check_user_name(entry.removeprefix("@"))
        user = None
    elif request.users is not None:
        raise Invalid("Only a token for agents lists the users whom it may vouch for. Add --agent.")
    elif user != who.caller.user:
        require_admin(manager.core, who, "make a token for another user")
        check_user_name(request.user or "")
        if user in manager.identities.operators:
            require_operator(who, f"make a token for {user}")
    secret, now, store = new_secret(), time.time(), manager.store
    expires = now + ((DAY if user is None else LIFE) if request.expires_in is None else request.expires_in)
    token = TokenInfo(
        id=secrets.token_hex(6),
        kind=request.kind,
        user=user,
        created_by=who.caller.user,
        created=now,
        expires=min(expires, who.expires or expires),  # Or else a stolen token could keep itself alive.
        users=request.users,
    )

    def add() -> None:
        held = store.tokens.all()
        live = _in_force(held, now)
        if user is not None and sum(each.kind == "user" and each.user == user for each in live) >= MOST_TOKENS_EACH:
            raise Refused(f"{user} has {MOST_TOKENS_EACH} tokens. End some with `treadle token revoke`.")
        for token_id in {each.id for each in held} - {each.id for each in live}:
            store.tokens.delete(token_id)
        store.tokens.add(hash_secret(secret), token)
        audit.mention(f"create token {token.id} for {user or 'agents'}")

    await manager.commits.change(add)
    return NewToken(manager.token_text(secret), token)


def check_user_name(name: str) -> None:
    if not (0 < len(name) <= 256 and name.isprintable()) or name[0] in "@-." or set(name) & set(" /:*"):
        raise Invalid(f"{name[:100]!r} is not a user's name. Give the name of an account on the nodes.")


def _in_force(tokens: list[TokenInfo], now: float) -> list[TokenInfo]:
    """With those for agents that have expired, as long as revoking them would still end a node's."""
    live = {token.id: token for token in tokens if token.expires is None or token.expires > now}
    wanted = live.keys() | {token.joined_with for token in live.values()}
    return [token for token in tokens if token.id in wanted]


def visible(manager: Manager, who: Identity, among: list[TokenInfo] | None = None) -> list[TokenInfo]:
    require_login(who, "see or revoke tokens")
    admin, tokens = is_admin(manager.core, who), manager.store.tokens.all() if among is None else among
    return [token for token in _in_force(tokens, time.time()) if admin or token.user == who.caller.user]


async def revoke(manager: Manager, who: Identity, token_id: str) -> TokenInfo:
    store = manager.store
    family = store.tokens.family(token_id)
    if (token := next((each for each in visible(manager, who, family) if each.id == token_id), None)) is None:
        known = [each.id for each in visible(manager, who)]
        hint = did_you_mean(token_id[:100], known) or " `treadle token list` shows the ids."
        raise NotFound(f"{who.caller.user} has no token with that id.{hint}")
    ended: set[str] = set()

    def delete() -> None:
        for each in store.tokens.family(token_id):
            store.tokens.delete(each.id)
            ended.add(each.id)
            audit.mention(f"revoke token {each.id} of {each.user or each.node or 'agents'}")
        # The node holds this one too, and would only join anew.
        if token.joined_with and (joining := store.tokens.with_id(token.joined_with)):
            store.tokens.update(structs.replace(joining, expires=min(time.time(), joining.expires or time.time())))
            ended.add(joining.id)

    await manager.commits.change(delete)
    manager.identities.review_sessions(ended)
    return token


async def enrol(manager: Manager, who: Identity, node: str, origin: str) -> Identity:
    """For an agent that says which node it is. At its first time, the secret that it brought becomes that node's."""
    if who.token_id is None or who.node == node:
        return who
    if who.node is not None:
        raise Forbidden(f"This token is that of the node {who.node}, and speaks for no other.")
    if (secret_hash := who.offered_hash) is None:
        raise Forbidden("This agent brought no secret of its own. Install the same release as the manager's.")
    store = manager.store

    ended: set[str] = set()

    def add() -> TokenInfo:
        now = time.time()
        if (made := store.tokens.with_hash(secret_hash)) and made.node == node and (made.expires or 0) > now:
            return made
        joining = store.tokens.with_id(who.token_id or "")
        if joining is None or (joining.expires or now) < now:
            raise Forbidden("This token has just ended. Get a new one with `treadle token create --agent`.")
        if manager.is_up(node):
            raise Refused(f"Another agent is connected as {node}. Stop it, or give this one its own --name.")
        earlier = store.tokens.of_node(node)
        if node in manager.core.nodes and any(each.created > joining.created for each in earlier):
            raise Refused(
                f"Another machine, or work folder, has joined as {node} since this token was made. Give this one its "
                "own --name; or, to replace the other, a new token from `treadle token create --agent`."
            )
        for each in [*earlier, *filter(None, [made])]:
            store.tokens.delete(each.id)
            ended.add(each.id)
        token = structs.replace(
            joining, id=secrets.token_hex(6), created=now, expires=now + LIFE, node=node, joined_with=joining.id
        )
        store.tokens.add(secret_hash, token)
        audit.mention(f"create token {token.id} for node {node}")
        return token

    with audit.Deed(who, origin, "join"):
        token = await manager.commits.change(add)
    if ended:
        manager.identities.review_sessions(ended)
    return manager.identities.of_agent(token, secret_hash)


async def renew(manager: Manager, who: Identity) -> None:
    """A node's token lasts for as long as its agent keeps coming."""

    def due() -> TokenInfo | None:
        token = manager.store.tokens.with_hash(who.secret_hash) if who.secret_hash else None
        return token if token and 0 < (token.expires or 0) - time.time() < LIFE - DAY else None

    def extend() -> None:
        if token := due():
            manager.store.tokens.update(structs.replace(token, expires=time.time() + LIFE))

    if due():
        await manager.commits.change(extend)
