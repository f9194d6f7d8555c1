"""Hadoop's HA settings, with which its clients try each of a cluster's managers in turn."""

from treadle.model.applications import HadoopAccess


def manager_hosts(access: HadoopAccess) -> list[str]:
    return [access.host, *(_address(url).rpartition(":")[0] for url in access.standbys)]


def failover_keys(access: HadoopAccess) -> dict[str, object]:
    if not access.standbys:
        return {}
    managers = list(zip(manager_hosts(access), [access.url, *access.standbys], strict=True))
    ids = [f"rm{number}" for number in range(1, len(managers) + 1)]
    keys: dict[str, object] = {
        "yarn.resourcemanager.ha.enabled": "true",
        "yarn.resourcemanager.ha.rm-ids": ",".join(ids),
        "yarn.resourcemanager.cluster-id": access.cluster_id,
        # With HA, a try at a manager that is down takes no time, so this is how long a client really waits.
        "yarn.resourcemanager.connect.max-wait.ms": 900_000,
    }
    for name, (host, url) in zip(ids, managers, strict=True):
        keys |= {
            f"yarn.resourcemanager.hostname.{name}": host,
            f"yarn.resourcemanager.address.{name}": f"{host}:{access.client_port}",
            f"yarn.resourcemanager.scheduler.address.{name}": f"{host}:{access.master_port}",
            f"yarn.resourcemanager.resource-tracker.address.{name}": f"{host}:{access.tracker_port}",
            f"yarn.resourcemanager.admin.address.{name}": f"{host}:{access.admin_port}",
            f"yarn.resourcemanager.webapp.address.{name}": _address(url),
        }
    return keys


def _address(url: str) -> str:
    return url.partition("//")[2]
