"""Tells `treadle hadoop-env` how Hadoop's clients reach this cluster."""

import asyncio
from importlib import import_module

from treadle.manager.identity import Identity
from treadle.manager.manager import Manager
from treadle.manager.permissions import require_login
from treadle.model.applications import HadoopAccess


async def access(manager: Manager, who: Identity, with_token: bool) -> HadoopAccess:
    await asyncio.to_thread(import_module, "treadle.manager.yarn.front")  # The first time, it would hold up the loop.
    from treadle.hadoop.records import CPU_TYPE, MEMORY_TYPE
    from treadle.manager.yarn.logins import LONGEST_TOKEN_SECONDS

    door, token, expires = manager.door, None, None
    if with_token:
        require_login(who, "make tokens")
        made, info = await door.front.logins.issue(who, "", LONGEST_TOKEN_SECONDS)
        token, expires = made.SerializeToString(), info.expires
    types = [each.name for each in door.front.nodes.resource_types()]
    return HadoopAccess(
        cluster_id=manager.cluster_id,
        host=door.client.host,
        loopback=not door.client.tls,
        stops_when_idle=manager.options.idle_stop is not None,
        client_port=door.client.port,
        master_port=door.master.port,
        proxy_port=door.proxy.port,
        tracker_port=door.tracker.port,
        admin_port=door.admin.port,
        url=manager.url,
        standbys=manager.term.others if door.client.tls else [],
        max_attempts=manager.core.settings.hadoop.max_attempts,
        resource_types=[name for name in types if name not in (MEMORY_TYPE, CPU_TYPE)],
        token=token,
        token_expires=expires,
    )
