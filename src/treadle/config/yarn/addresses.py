"""Where yarn-site.xml says that the ResourceManager listens, whom it believes, and how it treats NodeManagers."""

import math
import re
from typing import Final

from msgspec import structs

from treadle.config.yarn import values
from treadle.config.yarn.findings import Topic
from treadle.config.yarn.properties import Properties
from treadle.model.errors import Invalid
from treadle.model.settings import HadoopSettings

_STEM: Final = "yarn.resourcemanager."
_GATEWAYS: Final = "treadle.gateway-hosts"
_PORTS: Final = {
    "client_port": ("address", 8032),
    "master_port": ("scheduler.address", 8030),
    "tracker_port": ("resource-tracker.address", 8031),
    "admin_port": ("admin.address", 8033),
    "proxy_port": ("webapp.address", 8088),  # Masters send browsers there.
}


def with_addresses(settings: HadoopSettings, keys: Properties) -> HadoopSettings:
    """A folder that names no address leaves the manager on loopback, where Hadoop would listen on all."""
    beat = keys.get(f"{_STEM}nodemanagers.heartbeat-interval-ms", values.whole, 0)
    timeout = keys.get(f"{_STEM}nodemanager-graceful-decommission-timeout-secs", values.whole, settings.drain_deadline)
    settings = structs.replace(
        settings,
        node_heartbeat=beat / 1000 if beat > 0 else settings.node_heartbeat,
        drain_deadline=float(timeout) if timeout >= 0 else math.inf,
        gateway_hosts=keys.get(_GATEWAYS, values.names, ()),  # Hadoop believes every host.
    )
    own = keys.text(f"{_STEM}ha.id") if keys.flag(f"{_STEM}ha.enabled") else ""

    def key(name: str) -> str:
        return f"{_STEM}{name}.{own}" if own and f"{_STEM}{name}.{own}" in keys else _STEM + name

    hostname, bind_host = keys.text(key("hostname")), keys.text(key("bind-host"))
    stated = {field: found for field, (name, _) in _PORTS.items() if (found := keys.get(key(name), _address, None))}
    named = [bind_host, *(host for host, _ in stated.values()), hostname]
    hosts = [host for host in dict.fromkeys(named) if host and "${" not in host]  # An unknown variable has its note.
    if not hosts:
        return settings
    if len(hosts) > 1 and not bind_host:
        problem = f"The addresses name several hosts, and all ports listen on {hosts[0]}. Set this key for another."
        keys.findings.note(Topic.DIFFERS, key("bind-host"), problem)
    if not settings.node_hosts:
        problem = "NodeManagers may join only from the hosts in this file, and there are none. List every node."
        keys.findings.note(Topic.STOPS_A_MOVE, f"{_STEM}nodes.include-path", problem)
    if not settings.gateway_hosts:
        problem = "Clients on other machines need a token, unless this key lists their hosts."
        keys.findings.note(Topic.DIFFERS, _GATEWAYS, problem)
    ports = {field: default for field, (_, default) in _PORTS.items()}
    ports |= {field: port for field, (_, port) in stated.items() if port is not None}
    return structs.replace(settings, listen=hosts[0], **ports)


def _address(text: str) -> tuple[str, int | None] | None:
    if not text.strip():
        return None
    match = re.fullmatch(r"(?:https?://)?(?:\[([^\]]+)\]|([^\s:/]+))(?::(\d{1,5}))?/?", text.strip(), re.ASCII)
    if not match or int(match[3] or 0) > 65535:
        raise Invalid(f"'{text[:200]}' is not an address. Write it like manager1:8032.")
    return match[1] or match[2], None if match[3] is None else int(match[3])
