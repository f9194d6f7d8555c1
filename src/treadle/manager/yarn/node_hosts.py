"""Which NodeManagers may join. They show no token, so all rests on where they call from."""

import asyncio
import ipaddress
import time
from contextlib import suppress
from typing import Final

from treadle.core.cluster import Cluster
from treadle.core.nodes import is_excluded
from treadle.manager.yarn.logins import resolve
from treadle.model.nodes import NodeSpec, NodeState

_REMEMBERED_SECONDS: Final = 60.0


class NodeHosts:
    """Names, addresses and networks. There may be thousands, and a host that is not listed calls every second."""

    def __init__(self, listed: tuple[str, ...]) -> None:
        self.listed = listed
        self._written = frozenset(listed)
        self._networks = []
        for entry in listed:
            with suppress(ValueError):
                self._networks += [ipaddress.ip_network(entry, strict=False)] if "/" in entry else []
        self._looked_up: asyncio.Task[set[str]] | None = None
        self._stale_at = 0.0

    async def trusts(self, host: str, address: str) -> bool:
        """The host that it claims must be listed too: masters are sent there, with their tokens."""
        if host in self._written and address in await resolve(host):
            return True
        if not await self._has(address):
            return False
        return host in self._written or any([await self._has(each) for each in await resolve(host)])

    async def _has(self, address: str) -> bool:
        if address in self._written or any(ipaddress.ip_address(address) in network for network in self._networks):
            return True
        if self._looked_up is None or (self._looked_up.done() and time.monotonic() > self._stale_at):
            self._looked_up = asyncio.create_task(self._look_up_all())
        return address in await asyncio.shield(self._looked_up)

    async def _look_up_all(self) -> set[str]:
        found = {address for entry in self.listed if "/" not in entry for address in await resolve(entry)}
        self._stale_at = time.monotonic() + _REMEMBERED_SECONDS
        return found


def is_leaving(core: Cluster, spec: NodeSpec) -> bool:
    """One that was struck off the lists stays until its work is done, also over a restart of the manager."""
    node = core.nodes.get(spec.name)
    if node is None or node.state is NodeState.DOWN:
        return False
    return node.spec.address == spec.address and is_excluded(core, node.spec)


def not_listed(spec: NodeSpec) -> str:
    return (
        f"The NodeManager {spec.name}, which calls from {spec.address}, may not join. List its host in the file that "
        "yarn.resourcemanager.nodes.include-path names, or in `node_hosts` under [hadoop]."
    )
