"""What operators do to a cluster: its status, its settings, its tokens and its end."""

import asyncio
import os
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from typing import Final

from treadle.config.validate import validate
from treadle.core.silence import pause_notice
from treadle.manager import audit
from treadle.manager.identity import Identity
from treadle.manager.manager import Manager
from treadle.manager.permissions import is_admin, require_admin, require_operator
from treadle.manager.trend import waiting_jobs
from treadle.manager.watchers import ANY_NODE, after
from treadle.manager.yarn.labels import with_labels
from treadle.model.api import ShutdownReply, Status
from treadle.model.errors import TreadleError
from treadle.model.events import Caller, Configure, Kill
from treadle.model.home import Home
from treadle.model.nodes import NodeState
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
    up = [node for node in core.nodes.values() if node.state is NodeState.UP]
    total, tally = sum(node.total for node in up), core.root.tally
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
        total=_sum([node.resources for node in up]),
        used=core.lanes.unpack(sum(node.used for node in up), total),
        waiting_jobs=waiting_jobs(core.root),
        running_jobs=tally.running,
        suspended_jobs=tally.suspended,
        set_aside=manager.store.history.set_aside(),
        store=os.fsencode(manager.store.name).decode(errors="replace") if is_admin(core, who) else None,
        store_problem=manager.store.space.shortage(manager.store.database),
        expiry_paused=pause_notice(core),
        epoch=manager.term.epoch,
        standbys=manager.term.standbys,
        silent_standbys=[url for url in manager.term.others if url not in manager.term.standbys],
    )


@cache
def treadle_version() -> str:
    return version("treadle")


def _sum(amounts: list[Resources]) -> Resources:
    names = dict.fromkeys(name for each in amounts for name in each)
    return {name: round(sum(each.get(name, 0) for each in amounts), 3) for name in names}


async def check_settings(manager: Manager, who: Identity, settings: Settings) -> None:
    await asyncio.to_thread(validate, settings)  # Thousands of queues would hold up the loop.
    if settings.topology.script not in (None, manager.core.settings.topology.script):
        require_operator(who, "set topology.script, which the manager runs")
    new, old = settings.hadoop, manager.core.settings.hadoop
    if not set(new.gateway_hosts) <= set(old.gateway_hosts) or new.proxy_users not in ({}, old.proxy_users):
        require_operator(
            who, "add to hadoop.gateway_hosts or change hadoop.proxy_users, who could then act as that user"
        )


async def apply_settings(manager: Manager, who: Identity, settings: Settings) -> None:
    await check_settings(manager, who, settings)
    topology = manager.core.settings.topology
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
    with suppress(TreadleError):  # A store that fails must not keep the manager up.
        await manager.commits.change(lambda: audit.mention("shut down"))
    manager.shut_down()
    return ShutdownReply(killed, left=sorted(manager.core.jobs.keys() - set(killed)))
