"""Which NodeManagers may join. They show no token, so all rests on where they call from."""

from treadle.core.cluster import Cluster
from treadle.core.nodes import is_excluded
from treadle.manager.yarn.logins import is_listed, resolve
from treadle.model.nodes import NodeSpec, NodeState


async def is_trusted(host: str, address: str, node_hosts: tuple[str, ...]) -> bool:
    """The host that it claims must be listed too: masters are sent there, with their tokens."""
    if not node_hosts:
        return False
    addresses = await resolve(host)
    if address in addresses and (host in node_hosts or address in node_hosts):
        return True  # The usual case, which looks up none of what may be thousands of names.
    if not await is_listed(address, node_hosts):
        return False
    return host in node_hosts or any([await is_listed(each, node_hosts) for each in addresses])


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
