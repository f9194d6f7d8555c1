"""What Hadoop's files say of applications' masters, and of who may act as whom."""

import re

from treadle.config.yarn import values
from treadle.config.yarn.properties import Properties
from treadle.model.settings import EVERYONE, HadoopSettings, ProxyUser


def hadoop_settings(keys: Properties, node_hosts: tuple[str, ...]) -> HadoopSettings:
    defaults = HadoopSettings()
    attempts = keys.get("yarn.resourcemanager.am.max-attempts", values.whole, defaults.max_attempts)
    timeout = keys.get("yarn.am.liveness-monitor.expiry-interval-ms", values.whole, 0)
    named = (re.fullmatch(r"hadoop\.proxyuser\.(.+)\.(?:users|groups|hosts)", key) for key in keys.entries)
    return HadoopSettings(
        max_attempts=min(max(attempts, 1), 10**9),
        master_timeout=timeout / 1000 if timeout > 0 else defaults.master_timeout,
        proxy_users={name: _proxy_user(keys, name) for name in dict.fromkeys(match[1] for match in named if match)},
        node_hosts=node_hosts,
    )


def _proxy_user(keys: Properties, name: str) -> ProxyUser:
    users, groups, hosts = (_listed(keys, f"hadoop.proxyuser.{name}.{part}") for part in ("users", "groups", "hosts"))
    people = (EVERYONE,) if EVERYONE in users + groups else (*users, *(f"@{group}" for group in groups))
    return ProxyUser(users=people, hosts=hosts)


def _listed(keys: Properties, key: str) -> tuple[str, ...]:
    """To Hadoop, `*` means all only when it stands alone."""
    names: tuple[str, ...] = keys.get(key, values.names, ())
    return names if len(names) == 1 else tuple(name for name in names if name != EVERYONE)
