"""The Capacity scheduler's keys: where a queue's are found, and what to say of those that nothing read."""

import re
from collections.abc import Callable, Collection
from difflib import get_close_matches
from functools import cached_property
from typing import Final, TypeVar

from treadle.config.keys import short_path
from treadle.config.validate import nearest_listed
from treadle.config.yarn.findings import Findings, Topic
from treadle.config.yarn.properties import Properties
from treadle.model.errors import did_you_mean

T = TypeVar("T")
D = TypeVar("D")
PREFIX: Final = "yarn.scheduler.capacity."
LABELS: Final = "accessible-node-labels"
FLEXIBLE: Final = "auto-queue-creation-v2"
MANAGED: Final = "auto-create-child-queue"

_OF_LEAVES: Final = (
    *("minimum-user-limit-percent", "user-limit-factor", "maximum-applications", "maximum-am-resource-percent"),
    *("default-application-priority", "acl_application_max_priority"),
)
_OF_QUEUES: Final = (
    *_OF_LEAVES,
    *("queues", "capacity", "maximum-capacity", "state", "priority", "ordering-policy", "max-parallel-apps"),
    *("acl_submit_applications", "acl_administer_queue", LABELS, "default-node-label-expression", "reservable"),
    *("maximum-allocation", "maximum-allocation-mb", "maximum-allocation-vcores", "allow-zero-capacity-sum"),
    *("maximum-application-lifetime", "default-application-lifetime", "disable_preemption"),
    *("intra-queue-preemption.disable_preemption", f"{MANAGED}.enabled", f"{FLEXIBLE}.enabled"),
)
_AFTER_A_PATH: Final = (*_OF_QUEUES, FLEXIBLE, MANAGED, "leaf-queue-template", "user-settings")
_END_OF_PATH: Final = re.compile(rf"(?:^|\.)(?:{'|'.join(map(re.escape, _AFTER_A_PATH))})(?:\.|$)")
_NOT_CARRIED_OUT: Final = {
    r"schedule-asynchronously|per-node-heartbeat|multi-node|reservations-continue|skip-allocate-on|fail-fast"
    r"|rack-locality|lazy-preemption|user-metrics|queue\.auto\.refresh|management-policy": (
        "It tunes the workings of Hadoop's scheduler, which Treadle's does not share."
    ),
    r"reservation|average-capacity|instantaneous-max-capacity": (
        "It acts only on a reservable leaf, with yarn.resourcemanager.reservation-system.enable."
    ),
    r"enable-size-based-weight": "Treadle does not favour large jobs.",
    r"workflow-priority-mappings": "Treadle has no workflows. Give each job its priority when it is submitted.",
    r"underutilized-preemption": "A queue's priority decides who is served first, but gives no right to preempt.",
    r"queue-auto-removal": "Treadle removes all queues made on demand after queue-expiration-time.",
    r"(template|leaf-queue-template)\.|max-queues|queue-depth|fail-on-exceeding": (
        "No queue made on demand takes it. Check the key, and that its queue has auto-creation enabled."
    ),
    rf"{LABELS}\.": "Node labels are off, or the queue or an ancestor may not use that label or has no capacity in it.",
}


class QueueKeys:
    """The keys of one queue, or of a template, which takes each from the first of several places."""

    def __init__(self, keys: "Index", *stems: str) -> None:
        self.index = keys
        self.keys = keys.keys
        self.stems = stems

    def key(self, name: str) -> str:
        for stem in self.stems:
            if (key := f"{PREFIX}{stem}.{name}") in self.keys.entries:
                return key
        return f"{PREFIX}{self.stems[0]}.{name}"

    def __contains__(self, name: str) -> bool:
        return self.key(name) in self.keys

    def get(self, name: str, parse: Callable[[str], T], default: D) -> T | D:
        return self.keys.get(self.key(name), parse, default)

    def flag(self, name: str, default: bool = False) -> bool:
        return self.keys.flag(self.key(name), default)

    def error(self, name: str, problem: str) -> None:
        self.keys.error(self.key(name), problem)

    def note(self, topic: Topic, name: str, text: str) -> None:
        self.keys.note(topic, self.key(name), text)

    def labels(self) -> list[str]:
        """Those that it has settings for."""
        return list(dict.fromkeys(label for stem in self.stems for label in self.index.labels.get(stem, ())))

    def weighted_users(self) -> list[str]:
        return [user for stem in self.stems for user in self.index.weighted_users.get(stem, ())]


class Index:
    """The names that stand inside keys, by the queue or template that the key belongs to."""

    def __init__(self, keys: Properties) -> None:
        self.keys = keys

    def of(self, *stems: str) -> QueueKeys:
        return QueueKeys(self, *stems)

    @cached_property
    def labels(self) -> dict[str, list[str]]:
        return self._gather(rf"(.+?)\.{LABELS}\.([^.]+)\..+")

    @cached_property
    def weighted_users(self) -> dict[str, list[str]]:
        return self._gather(r"(.+?)\.user-settings\.(.+)\.weight")

    @cached_property
    def limited_users(self) -> list[str]:
        return self._gather(r"(user)\.(.+)\.max-parallel-apps").get("user", [])

    def _gather(self, pattern: str) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for match in filter(None, map(re.compile(re.escape(PREFIX) + pattern).fullmatch, self.keys.entries)):
            found.setdefault(match[1], []).append(match[2])
        return found


def mention_unread(keys: Properties, queues: Collection[str]) -> None:
    cluster_wide = [key.removeprefix(PREFIX) for key in keys.asked if key.startswith(PREFIX) and ".root." not in key]
    for key in [key for key in keys.unread() if key.startswith(PREFIX)]:
        keys.note(Topic.NO_EFFECT, key, _why_unread(key.removeprefix(PREFIX), queues, cluster_wide, keys.findings))


def _why_unread(name: str, queues: Collection[str], cluster_wide: list[str], findings: Findings) -> str:
    queue = nearest_listed(name, queues)
    rest = name.removeprefix(f"{queue}.")
    if queue and rest in _OF_QUEUES:
        return "It acts only on a queue that takes jobs." if rest in _OF_LEAVES else "It does not act on this queue."
    marked = _END_OF_PATH.search(rest)
    if marked and marked.start() and "*" not in name and not name.startswith(("user.", "ordering-policy.")):
        missing = name[: len(name) - len(rest) + marked.start()]
        short = {short_path(path): path for path in findings.searchable(queues)}
        close = get_close_matches(short_path(missing), short, n=1, cutoff=0.7)
        nearest = f" Did you mean '{short[close[0]]}'?" if close else ""
        return f"There is no queue {missing}; a queue must be named in its parent's `queues`.{nearest}"
    for pattern, text in _NOT_CARRIED_OUT.items():
        if re.search(pattern, rest):
            return text
    if not queue and rest in _OF_QUEUES:
        return f"It is a key of each queue. Write {PREFIX}root.QUEUE.{rest}."
    return "Hadoop 3.5 has no such key." + did_you_mean(
        rest, findings.searchable(_OF_QUEUES if queue else cluster_wide)
    )
