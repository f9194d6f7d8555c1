"""Where yarn-site.xml says that the ResourceManager listens, whom it believes, and how it treats NodeManagers."""

import math
import re
import socket
from typing import Final, NamedTuple

from msgspec import structs

from treadle.config.yarn import values
from treadle.config.yarn.findings import Topic
from treadle.config.yarn.properties import Properties
from treadle.model.errors import Invalid
from treadle.model.settings import HadoopSettings

_STEM: Final = "yarn.resourcemanager."
_IDS: Final = f"{_STEM}ha.rm-ids"
_GATEWAYS: Final = "treadle.gateway-hosts"
_PORTS: Final = {
    "client_port": ("address", 8032),
    "master_port": ("scheduler.address", 8030),
    "tracker_port": ("resource-tracker.address", 8031),
    "admin_port": ("admin.address", 8033),
    "proxy_port": ("webapp.address", 8088),  # Masters send browsers there.
}


class _Addresses(NamedTuple):
    hosts: list[str]  # The first is the one to listen on.
    ports: dict[str, int]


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
    managers = _managers(keys)
    own, *others = managers.values()
    if not own.hosts:
        return settings
    if len(own.hosts) > 1 and not any(key.startswith(f"{_STEM}bind-host") for key in keys.entries):
        problem = f"The addresses name several hosts, and all ports listen on {own.hosts[0]}. Set this key for another."
        keys.findings.note(Topic.DIFFERS, f"{_STEM}bind-host", problem)
    if any(other.ports != own.ports for other in others):
        problem = f"They have different ports, and all managers take those of {next(iter(managers))}. Make them alike."
        keys.note(Topic.STOPS_A_MOVE, _IDS, problem)
    if not settings.node_hosts:
        problem = "No NodeManager can join until this key names a file with each node's host, one to a line."
        keys.findings.note(Topic.STOPS_A_MOVE, f"{_STEM}nodes.include-path", problem)
    if not settings.gateway_hosts:
        problem = "Clients on other machines need a token, unless you add this key to yarn-site.xml with their hosts."
        keys.findings.note(Topic.STOPS_A_MOVE, _GATEWAYS, problem)
    return structs.replace(settings, listen=own.hosts[0], **own.ports)


def _managers(keys: Properties) -> dict[str, _Addresses]:
    """By their ids, with this machine's first. A folder that all machines share has no `ha.id`."""
    if not keys.flag(f"{_STEM}ha.enabled"):
        return {"": _addresses(keys, "")}
    own = keys.text(f"{_STEM}ha.id")
    ids = dict.fromkeys([*([own] if own else []), *keys.get(_IDS, values.names, ())]) or [""]
    found = {each: _addresses(keys, each) for each in ids}
    here = socket.gethostname().partition(".")[0].lower()

    def is_here(each: str) -> bool:
        return any(host.partition(".")[0].lower() == here for host in found[each].hosts)

    return found if own else {each: found[each] for each in sorted(found, key=is_here, reverse=True)}


def _addresses(keys: Properties, ha_id: str) -> _Addresses:
    def key(name: str) -> str:
        return f"{_STEM}{name}.{ha_id}" if f"{_STEM}{name}.{ha_id}" in keys else _STEM + name

    # With HA, Hadoop's clients take `hostname.ID` and the default port over an address that has no id.
    has_own_host = key("hostname") != f"{_STEM}hostname"
    hosts, ports = [keys.text(key("bind-host"))], {}
    for field, (name, default) in _PORTS.items():
        passed_over = has_own_host and key(name) == _STEM + name
        host, port = (None if passed_over else keys.get(key(name), _address, None)) or ("", None)
        hosts.append(host)
        ports[field] = default if port is None else port
    hosts.append(keys.text(key("hostname")))
    # An unknown variable has its note.
    return _Addresses([host for host in dict.fromkeys(hosts) if host and "${" not in host], ports)


def _address(text: str) -> tuple[str, int | None] | None:
    if not text.strip():
        return None
    match = re.fullmatch(r"(?:https?://)?(?:\[([^\]]+)\]|([^\s:/]+))(?::(\d{1,5}))?/?", text.strip(), re.ASCII)
    if not match or int(match[3] or 0) > 65535:
        raise Invalid(f"'{text[:200]}' is not an address. Write it like manager1:8032.")
    return match[1] or match[2], None if match[3] is None else int(match[3])
