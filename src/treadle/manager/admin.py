"""What operators do to a cluster: its status, its settings, its tokens and its end."""

import os
import secrets
import time
from collections import Counter
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from typing import Final

from treadle.config.validate import validate
from treadle.core import views
from treadle.core.silence import pause_notice
from treadle.manager.identity import Identity, hash_secret, new_secret
from treadle.manager.manager import Manager
from treadle.manager.permissions import is_admin, require_admin, require_login, require_operator
from treadle.manager.watchers import ANY_NODE, after
from treadle.manager.yarn.labels import with_labels
from treadle.model.api import NewToken, ShutdownReply, Status, TokenInfo, TokenRequest
from treadle.model.errors import Invalid, NotFound, TreadleError, did_you_mean
from treadle.model.events import Caller, Configure, Kill
from treadle.model.home import Home
from treadle.model.jobs import JobState
from treadle.model.resources import Resources
from treadle.model.settings import Settings

FILE_SETTINGS: Final = "settings_from_file"
_SHUTDOWN_PATIENCE: Final = 5.0  # Beyond the grace. Tasks on a node that is away never report their end.


async def until_a_node_is_up(manager: Manager, seconds: float) -> None:
    until = after(seconds)
    with manager.commits.watchers.watch(ANY_NODE) as watch:
        while not any(map(manager.is_up, manager.core.nodes)):
            if not await watch.changes(until):
                return


def status(manager: Manager, who: Identity) -> Status:
    core = manager.core
    up = [node for node in views.node_infos(core) if manager.is_up(node.name)]
    states = Counter(job.state for job in core.jobs.values())
    return Status(
        cluster_id=manager.cluster_id,
        version=treadle_version(),
        url=manager.url,
        socket=os.fsencode(Home(manager.options.home).socket).decode(errors="replace"),
        started=manager.started,
        local=manager.options.local,
        manager_pid=os.getpid(),
        agent_pid=next((agent.peer.pid for agent in manager.agents if agent.peer), None),
        user=who.caller.user,
        admin=is_admin(core, who),
        nodes=len(core.nodes),
        nodes_up=len(up),
        total=_sum([node.total for node in up]),
        used=_sum([node.used for node in up]),
        waiting_jobs=states[JobState.WAITING],
        running_jobs=states[JobState.RUNNING],
        suspended_jobs=states[JobState.SUSPENDED],
        set_aside=manager.store.history.set_aside(),
        store=os.fsencode(manager.store.name).decode(errors="replace") if is_admin(core, who) else None,
        store_problem=manager.store.space.shortage(manager.store.database),
        expiry_paused=pause_notice(core),
        epoch=manager.term.epoch,
        standbys=manager.term.others,
    )


@cache
def treadle_version() -> str:
    return version("treadle")


def _sum(amounts: list[Resources]) -> Resources:
    names = dict.fromkeys(name for each in amounts for name in each)
    return {name: round(sum(each.get(name, 0) for each in amounts), 3) for name in names}


async def apply_settings(manager: Manager, who: Identity, settings: Settings) -> None:
    validate(settings)
    topology = manager.core.settings.topology
    if settings.topology.script not in (None, topology.script):
        require_operator(who, "set topology.script, which the manager runs")
    new, old = settings.hadoop, manager.core.settings.hadoop
    if not set(new.gateway_hosts) <= set(old.gateway_hosts) or new.proxy_users not in ({}, old.proxy_users):
        require_operator(
            who, "add to hadoop.gateway_hosts or change hadoop.proxy_users, who could then act as that user"
        )
    await manager.commits.change(lambda: configure(manager, who.caller, settings))
    if settings.topology != topology:
        for agent in manager.agents:
            agent.hang_up()  # A node gets its rack when it joins.


async def apply_file_settings(manager: Manager, settings: Settings) -> bool:
    """At the start. A file that has not changed must not undo what was applied to the live cluster since.

    That is for a service, which names its file at every restart. A local manager gets one only from `up --config`.
    """
    if not manager.options.local and manager.store.settings(FILE_SETTINGS) == settings:
        return False

    def load() -> None:
        configure(manager, Caller(manager.identities.own_user, operator=True), settings)
        manager.store.put_settings(settings, FILE_SETTINGS)

    await manager.commits.change(load)
    return True


def configure(manager: Manager, by: Caller, settings: Settings) -> None:
    settings = with_labels(settings, manager.store)
    manager.core.apply(Configure(manager.commits.now, by, settings))
    manager.store.put_settings(settings)


async def create_token(manager: Manager, who: Identity, request: TokenRequest) -> NewToken:
    require_login(who, "make tokens")
    user: str | None = who.caller.user if request.user is None else request.user
    if request.kind == "agent":
        require_admin(manager.core, who, "make a token for agents")
        if request.user is not None:
            raise Invalid("A token is for agents or for a user, not both. Give one of --agent and --user.")
        user = None
    elif user != who.caller.user:
        require_admin(manager.core, who, "make a token for another user")
        check_user_name(request.user or "")
        if user in manager.identities.operators:
            require_operator(who, f"make a token for {user}")
    secret, now = new_secret(), time.time()
    expires = None if request.expires_in is None else now + request.expires_in
    if who.expires is not None:  # Or else a token that expires could make itself one that does not.
        expires = min(who.expires, expires or who.expires)
    token = TokenInfo(
        id=secrets.token_hex(6), kind=request.kind, user=user, created_by=who.caller.user, created=now, expires=expires
    )
    await manager.commits.change(lambda: manager.store.put_token(hash_secret(secret), token))
    return NewToken(manager.token_text(secret), token)


def check_user_name(name: str) -> None:
    if not (0 < len(name) <= 256 and name.isprintable()) or name[0] in "@-." or set(name) & set(" /:*"):
        raise Invalid(f"{name[:100]!r} is not a user's name. Give the name of an account on the nodes.")


def tokens(manager: Manager, who: Identity) -> list[TokenInfo]:
    require_login(who, "see or revoke tokens")
    admin = is_admin(manager.core, who)
    return [token for token in manager.store.tokens() if admin or token.user == who.caller.user]


async def revoke_token(manager: Manager, who: Identity, token_id: str) -> TokenInfo:
    visible = {token.id: token for token in tokens(manager, who)}
    if token_id not in visible:
        hint = did_you_mean(token_id[:100], visible) or " `treadle token list` shows the ids."
        raise NotFound(f"{who.caller.user} has no token with that id.{hint}")
    await manager.commits.change(lambda: manager.store.delete_token(token_id))
    for agent in manager.agents:
        if agent.who.token_id == token_id:
            agent.hang_up()
    return visible[token_id]


async def kill_all(manager: Manager, who: Identity) -> list[int]:
    """Returns once the jobs are gone, or their grace is well over."""

    def kill() -> list[int]:
        live = list(manager.core.jobs)
        for job in reversed(live):  # The newest first, so that none fails because one before it was killed.
            with suppress(TreadleError):
                manager.core.apply(Kill(manager.commits.now, who.caller, job))
        return live

    killed = await manager.commits.change(kill)
    until = after(manager.core.settings.scheduler.kill_grace + _SHUTDOWN_PATIENCE)
    with manager.commits.watchers.watch(*killed) as watch:
        while any(job in manager.core.jobs for job in killed) and await watch.changes(until):
            pass
    return killed


async def shutdown(manager: Manager, who: Identity, kill_jobs: bool) -> ShutdownReply:
    require_admin(manager.core, who, "shut the cluster down")
    killed = await kill_all(manager, who) if kill_jobs else []
    manager.shut_down()
    return ShutdownReply(killed, left=sorted(manager.core.jobs.keys() - set(killed)))
