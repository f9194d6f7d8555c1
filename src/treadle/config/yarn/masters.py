"""What Hadoop's files say of applications' masters, and of who may act as whom."""

import re
from typing import Final

from treadle.config.yarn import values
from treadle.config.yarn.findings import Topic
from treadle.config.yarn.properties import Properties
from treadle.model.settings import EVERYONE, HadoopSettings, ProxyUser

_ATTEMPTS: Final = "yarn.resourcemanager.am.max-attempts"
_MOST_ATTEMPTS: Final = "yarn.resourcemanager.am.global.max-attempts"


def hadoop_settings(keys: Properties, node_hosts: tuple[str, ...]) -> HadoopSettings:
    attempts = keys.get(_ATTEMPTS, values.whole, 2)
    if (most := keys.get(_MOST_ATTEMPTS, values.whole, attempts)) != attempts:
        keys.note(Topic.DIFFERS, _MOST_ATTEMPTS, f"The lower of this and {_ATTEMPTS} is both the default and the most.")
    timeout = keys.get("yarn.am.liveness-monitor.expiry-interval-ms", values.whole, 0)
    named = (re.fullmatch(r"hadoop\.proxyuser\.(.+)\.(?:users|groups|hosts)", key) for key in keys.entries)
    return HadoopSettings(
        max_attempts=max(min(attempts, most, 10**9), 1),
        master_timeout=timeout / 1000 if timeout > 0 else 15 * 60.0,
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
