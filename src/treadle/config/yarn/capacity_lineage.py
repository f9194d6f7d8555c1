"""What a Capacity queue takes from its parent unless it says otherwise, each key by its own rule."""

import re
from dataclasses import dataclass, field
from functools import partial

from treadle.config.yarn import values
from treadle.config.yarn.capacity_keys import LABELS, QueueKeys
from treadle.config.yarn.capacity_shares import Share
from treadle.config.yarn.findings import Topic
from treadle.config.yarn.site import Site
from treadle.model.resources import CPUS, MEMORY, Resources
from treadle.model.settings import EVERYONE, ROOT


@dataclass(frozen=True, kw_only=True)
class Lineage:
    """A queue, with what it hands down by Hadoop's rules."""

    path: str
    keys: QueueKeys
    shares: dict[str, Share]  # By label, with "" for none. A label that is not here is of no use to the queue.
    of_cluster: dict[str, float | None]  # Its guarantee as a fraction, where that is fixed.
    accessible: frozenset[str] = frozenset({EVERYONE})
    default_label: str = ""
    stopped: bool = False
    by_priority: bool = False  # How it orders its children.
    task_max: Resources
    longest: int = -1  # Lifetimes, in seconds. 0 or less is no limit.
    usual_life: int = -1
    preemptible: bool = True
    preempts_inside: bool = True
    user_weights: dict[str, float] = field(default_factory=dict)
    least_weight: float = 1.0


def accessible_labels(above: Lineage, keys: QueueKeys) -> frozenset[str]:
    if (stated := keys.get(LABELS, values.names, None)) is None:
        return above.accessible
    if EVERYONE in above.accessible or above.accessible.issuperset(stated):
        return frozenset(stated)
    keys.note(Topic.DIFFERS, LABELS, "It names labels that its parent may not use, which are left out.")
    return above.accessible if EVERYONE in stated else above.accessible.intersection(stated)


def descend(
    site: Site,
    above: Lineage,
    path: str,
    keys: QueueKeys,
    shares: dict[str, Share],
    of_cluster: dict[str, float | None],
) -> Lineage:
    accessible = above.accessible if path == ROOT else accessible_labels(above, keys)
    keeps_label = accessible is above.accessible or EVERYONE in accessible or above.accessible <= accessible
    state = keys.get("state", values.one_of("RUNNING", "STOPPED"), None)
    if state == "RUNNING" and above.stopped:
        keys.error("state", f"Its parent, {above.path}, is STOPPED. Stop this queue too, or start that one.")
    longest = keys.get("maximum-application-lifetime", values.whole, -1)
    usual_life = keys.get("default-application-lifetime", values.whole, -1)
    longest = above.longest if longest < 0 else longest
    if 0 < longest < usual_life:
        keys.error("default-application-lifetime", f"It is above the maximum, {longest}. Lower it.")
    own_weights = {
        user: max(keys.get(f"user-settings.{user}.weight", values.not_negative, 1.0), 1e-6)
        for user in keys.weighted_users()
    }
    weights = above.user_weights | own_weights if own_weights else above.user_weights
    return Lineage(
        path=path,
        keys=keys,
        shares=shares,
        of_cluster=of_cluster,
        accessible=accessible,
        default_label=keys.get("default-node-label-expression", str.strip, above.default_label if keeps_label else ""),
        stopped=above.stopped or state == "STOPPED",
        by_priority=above.by_priority,
        task_max=above.task_max | _task_max(site, keys),
        longest=longest,
        usual_life=above.usual_life if usual_life < 0 else usual_life,
        preemptible=not keys.flag("disable_preemption", not above.preemptible),
        preempts_inside=not keys.flag("intra-queue-preemption.disable_preemption", not above.preempts_inside),
        user_weights=weights,
        least_weight=min(weights.values()) if own_weights else above.least_weight,
    )


def _task_max(site: Site, keys: QueueKeys) -> Resources:
    def amounts(text: str) -> Resources:
        binary = re.sub(r"(?<=\d)\s*([mg])\b", lambda match: match[1].upper() + "i", text, flags=re.IGNORECASE)
        return {name: site.amount(name, value) for name, value in values.pairs(binary).items()}

    most: Resources = keys.get("maximum-allocation", lambda text: amounts(text) if text.strip() else {}, {})
    for name, key in () if most else ((MEMORY, "maximum-allocation-mb"), (CPUS, "maximum-allocation-vcores")):
        if keys.get(key, values.whole, -1) != -1:
            most[name] = keys.get(key, partial(site.amount, name), 0)
    if site.within_sizes(most) != most:
        text = "Its maximum allocation lies outside the cluster's bounds, so the nearest of those holds."
        site.findings.note(Topic.DIFFERS, keys.stems[0], text)
    return site.within_sizes(most)
