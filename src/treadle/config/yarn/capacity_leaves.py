"""The keys of a Capacity queue that takes jobs: users, masters, order, priorities and the number of jobs."""

import re
from array import array
from typing import Any, Final

from treadle.config.yarn import values
from treadle.config.yarn.capacity_keys import PREFIX, QueueKeys
from treadle.config.yarn.capacity_shares import key_for
from treadle.config.yarn.findings import Topic
from treadle.config.yarn.site import Site
from treadle.model.errors import Invalid
from treadle.model.settings import EVERY_RESOURCE, EVERYONE, Basis, Order, Part, PriorityRule

MASTERS: Final = "maximum-am-resource-percent"
_LEAST_SHARE: Final = "minimum-user-limit-percent"
_FACTOR: Final = "user-limit-factor"
_PRIORITY_ACL: Final = "acl_application_max_priority"
_ORDERS: Final = {
    **dict.fromkeys(("fifo", "fifo-with-partitions", "fifo-for-pending-apps", "FifoOrderingPolicy"), Order.FIFO),
    **dict.fromkeys(("fair", "FairOrderingPolicy"), Order.FAIR_JOBS),
}
PARENT_ORDERS: Final = ("utilization", "priority-utilization")
_any_order: Final = values.one_of(*_ORDERS, *PARENT_ORDERS)


def ordering_policy(queue: QueueKeys) -> str | None:
    return queue.get("ordering-policy", lambda text: _any_order(values.class_name(text)), None)


def single(number: float) -> float:
    """Hadoop counts jobs in single precision and then rounds down, so the last bit can decide."""
    return array("f", [number])[0]


def _factor(text: str) -> float:
    if (factor := values.number(text)) < 0 and factor != -1:
        raise Invalid(f"{factor:g} is negative. Write 0 or more, or -1 for no limit.")
    return factor


class Leaf:
    """A queue made by flexible auto-creation has no cap on a user or on masters, unless its template says so."""

    def __init__(self, site: Site, queue: QueueKeys, path: str, *, flexible: bool) -> None:
        self.site, self.queue, self.path = site, queue, path
        keys, share = site.keys, values.not_negative
        self.least_percent = queue.get(_LEAST_SHARE, share, keys.get(PREFIX + _LEAST_SHARE, share, 100.0))
        self.factor = queue.get(_FACTOR, _factor, -1.0 if flexible else keys.get(PREFIX + _FACTOR, _factor, 1.0))
        self.masters = queue.get(MASTERS, share, 1.0 if flexible else keys.get(PREFIX + MASTERS, share, 0.1))
        if self.masters > 1:
            text = f"{MASTERS} is a fraction, so above 1 it lets masters fill the queue. Write 0.5 for 50%."
            site.findings.note(Topic.DEFAULT, path, text)
        if self.factor == 1:
            text = f"One user gets no more than the queue's guarantee, even on an idle cluster. Raise {_FACTOR}."
            site.findings.note(Topic.DEFAULT, path, text)
        if self.masters == 0.1:
            text = f"Masters may hold only 10% of the queue, which bounds the jobs that run at once. Raise {MASTERS}."
            site.findings.note(Topic.DEFAULT, path, text)

    def users(self, least_weight: float) -> dict[str, Any]:
        binds = self.least_percent < 100 or least_weight < 1
        return {
            "user_least_share": values.fraction(min(self.least_percent, 100)) if binds else None,
            "user_guarantee_multiple": None if self.factor == -1 else self.factor,
        }

    def master_limits(self, label: str) -> dict[str, Any]:
        """Only in the default partition does the queue's cap grow with its limit."""
        share = self.queue.get(key_for(label, MASTERS), values.not_negative, self.masters)
        of_queue = Part(Basis.GUARANTEE, share) if label else Part(Basis.PARENT, min(share, 1.0))
        of_user = Part(Basis.GUARANTEE, round(share * (1 if self.factor == -1 else self.factor), 9))
        return {"master_limit": {EVERY_RESOURCE: of_queue}, "user_master_limit": {EVERY_RESOURCE: of_user}}

    def order(self) -> Order:
        word = ordering_policy(self.queue) or "fifo"
        if word in PARENT_ORDERS:
            text = "It orders queues, and this one has none beneath it. Hadoop 3.5 would not start."
            self.queue.note(Topic.NO_EFFECT, "ordering-policy", text)
        return _ORDERS.get(word, Order.FIFO)

    def job_counts(self, share_of_cluster: float | None) -> dict[str, Any]:
        """The share is None where it depends on the size of the cluster, or on queues that come and go."""
        keys = self.site.keys
        in_cluster = keys.get(PREFIX + "maximum-applications", values.whole, 10000)
        in_each = keys.get(PREFIX + "global-queue-max-application", values.whole, -1)
        most = self.queue.get("maximum-applications", values.whole, -1)
        if most < 0 < in_each:
            most = min(in_each, in_cluster)
        user_share = 1.0 if self.factor == -1 else min(self.least_percent / 100 * self.factor, 1.0)
        if most < 0:
            if share_of_cluster is None:
                return {
                    "max_jobs_by_guarantee": max(in_cluster, 0),
                    "user_share_of_jobs": round(user_share, 9) if user_share < 1 else None,
                }
            most = max(int(single(in_cluster * share_of_cluster)), 0)
        of_user = int(single(single(most * single(self.least_percent / 100)) * single(self.factor)))
        if self.factor == -1 or of_user >= most:
            of_user = most
        if not of_user:
            text = "It takes no jobs, since its part of maximum-applications comes to 0. Give it a number of its own."
            self.site.findings.note(Topic.DEFAULT, self.path, text)
        return {"max_jobs": most, "user_max_jobs": of_user if of_user < most else None}

    def priorities(self, highest: int | None) -> dict[str, Any]:
        def capped(priority: int) -> int:
            return max(min(priority, 2**31 - 1 if highest is None else highest), -(2**31))

        rules = [
            PriorityRule(who=who, max_priority=capped(most), default_priority=capped(min(default, most)))
            for who, most, default in self.queue.get(_PRIORITY_ACL, _priority_groups, [])
        ]
        if rules and not self.site.acls:
            self.queue.note(Topic.NO_EFFECT, _PRIORITY_ACL, "yarn.acl.enable is off.")
            rules = []
        default = self.queue.get("default-application-priority", values.whole, 0)
        if capped(default) != default:
            text = f"yarn.cluster.max-application-priority is {highest}. Raise that."
            self.queue.note(Topic.NO_EFFECT, "default-application-priority", text)
        return {
            "default_priority": capped(default) or None,
            "priority_rules": tuple(rules) or None,
            "priority_rules_required": True if rules and not any(EVERYONE in rule.who for rule in rules) else None,
        }


def _priority_groups(text: str) -> list[tuple[tuple[str, ...], int, int]]:
    """The highest first, since a user has the best that any group gives."""
    groups = []
    for group in filter(str.strip, re.findall(r"\[([^\]]+)", text)):
        fields = {name.lower(): value for name, value in re.findall(r"([^\s=]+)\s*=(\S*)", group)}
        if not {"max_priority"} < fields.keys() <= {"user", "group", "max_priority", "default_priority"}:
            raise Invalid("Write each part like [user=USER,USER group=GROUP max_priority=5 default_priority=2].")
        who = values.people(f"{fields.get('user', '')} {fields.get('group', '')}")
        default = max(values.whole(fields.get("default_priority", "0")), 0)
        groups.append((who, values.whole(fields["max_priority"]), default))
    if not groups and text.strip() not in ("", EVERYONE):
        raise Invalid("Write *, or parts like [user=USER,USER group=GROUP max_priority=5 default_priority=2].")
    return sorted(groups, key=lambda group: group[1])[::-1]
