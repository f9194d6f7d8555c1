"""Walks the Capacity scheduler's queues and templates, and states for each all that holds for it."""

import math
import re
from collections import defaultdict
from dataclasses import replace
from typing import Any, Final

from msgspec import structs

from treadle.config.validate import require_few_queues
from treadle.config.yarn import reservable, values
from treadle.config.yarn.capacity_keys import FLEXIBLE, LABELS, MANAGED, PREFIX, Index, QueueKeys
from treadle.config.yarn.capacity_leaves import PARENT_ORDERS, Leaf, ordering_policy, single
from treadle.config.yarn.capacity_lineage import Lineage, accessible_labels, descend
from treadle.config.yarn.capacity_shares import LEGACY_MODE, Share, check_family, key_for, read_share, settle_family
from treadle.config.yarn.findings import Topic
from treadle.config.yarn.site import Site
from treadle.config.yarn.values import EVERYTHING, NOTHING
from treadle.model.nodes import DEFAULT_PARTITION
from treadle.model.settings import (
    EVERY_RESOURCE,
    EVERYONE,
    INHERITED,
    MOST_QUEUE_DEPTH,
    QUEUE_NAME_PART,
    ROOT,
    Basis,
    Order,
    Part,
    PartitionShare,
    Portion,
    QueueSettings,
)

_ONE_SHARE: Final[Portion] = {EVERY_RESOURCE: Part(Basis.SHARES, 1.0)}
_INTRA_QUEUE: Final = "yarn.resourcemanager.monitor.capacity.preemption.intra-queue-preemption.enabled"
_NO_LIMIT: Final = 2**31 - 1


class CapacityTree:
    def __init__(self, site: Site, index: Index) -> None:
        self.site, self.index, keys = site, index, site.keys
        self.legacy = keys.flag(LEGACY_MODE, True)
        self.highest_priority = keys.get(
            "yarn.cluster.max-application-priority", values.whole, None if site.alone else 0
        )
        self.queues: list[QueueSettings] = []
        self.managed: list[str] = []  # Parents whose children only a mapping may choose.
        self._intra_queue = keys.flag(_INTRA_QUEUE)
        self._running = keys.get(PREFIX + "max-parallel-apps", values.whole, _NO_LIMIT)
        labels_on = site.alone or keys.flag("yarn.node-labels.enabled")
        labels = [label for each in index.labels.values() for label in each if labels_on and label != DEFAULT_PARTITION]
        shares = dict.fromkeys(["", *labels], Share(EVERYTHING))
        root = index.of(ROOT)
        self._read_fixed_keys_of_root(root, shares)
        whole: dict[str, float | None] = dict.fromkeys(shares, 1.0)
        above = Lineage(path="", keys=root, shares=shares, of_cluster=whole, task_max=site.task_max)
        self._add(descend(self.site, above, ROOT, root, shares, whole), above)

    def _read_fixed_keys_of_root(self, root: QueueKeys, shares: dict[str, Share]) -> None:
        root.get(LABELS, str, "")
        for name in [key_for(label, each) for label in shares for each in ("capacity", "maximum-capacity")]:
            if not re.fullmatch(r"\s*(100(\.0*)?|-1(\.0*)?|[\d.]+w)\s*", root.get(name, str, "100")):
                root.note(Topic.NO_EFFECT, name, "Root always has the whole cluster.")

    def _add(self, queue: Lineage, above: Lineage) -> None:
        keys = queue.keys
        names = keys.get("queues", values.names, ())
        require_few_queues(len(self.queues) + len(names))
        if odd := [name for name in names if not re.fullmatch(QUEUE_NAME_PART, name)]:
            keys.error("queues", f"'{odd[0][:60]}' is not a queue's name. Separate names with commas, and use no dots.")
            return
        if names and queue.path.count(".") >= MOST_QUEUE_DEPTH:
            keys.error("queues", f"The tree is more than {MOST_QUEUE_DEPTH} levels deep. Use fewer levels.")
            return
        managed, flexible = keys.flag(f"{MANAGED}.enabled"), keys.flag(f"{FLEXIBLE}.enabled")
        fields: dict[str, Any] = self._common(queue, above) | {"name": queue.path}
        if not (names or managed or flexible):
            self._add_leaf(queue, fields)
            return
        queue = self._as_parent(queue)
        children = self._children(queue, names, grows=managed or flexible)
        if managed:
            fields |= self._managed_template(queue)
        elif flexible:
            fields |= self._flexible_templates(queue, children)
        self.queues.append(QueueSettings(**fields, parent=not names and "template" not in fields))
        for child in children:
            self._add(child, queue)

    def _add_leaf(self, queue: Lineage, fields: dict[str, Any]) -> None:
        if queue.path == ROOT:
            fix = "Name root's children there; or give the whole folder, if the queues are in another file."
            queue.keys.error("queues", f"This key is missing, so there are no queues. {fix}")
        elif queue.keys.flag("reservable"):
            name = reservable.default_child_of(queue.path)
            child = replace(queue, path=f"{queue.path}.{name}", shares=dict.fromkeys(queue.shares, Share(EVERYTHING)))
            text = "Hadoop lets only one master run in its default child. Here maximum-am-resource-percent holds."
            queue.keys.note(Topic.DIFFERS, "reservable", text)
            own: dict[str, Any] = {"name": child.path, "guarantee": reservable.UNBOOKED} | self._leaf(child)
            own["partitions"] = {
                label: structs.replace(share, guarantee=reservable.UNBOOKED)
                for label, share in own["partitions"].items()
            }
            if reservable.is_on(self.site, queue.path):
                rules = reservable.of_capacity(self.site, queue.keys, queue.path, own.get("max_jobs"))
                # Each reservation inherits the limits on users and sizes. Its masters may fill it.
                fields |= {name: value for name, value in own.items() if name in INHERITED and "master" not in name}
                fields |= {"reservable": True, "reservations": rules}
            self.queues.append(QueueSettings(**fields, default_child=name))
            self.queues.append(QueueSettings(**own))
        else:
            self.queues.append(QueueSettings(**fields | self._leaf(queue)))

    def _as_parent(self, queue: Lineage) -> Lineage:
        word = ordering_policy(queue.keys)
        if word not in (None, *PARENT_ORDERS):
            text = "It orders jobs, and this queue holds queues. Hadoop 3.5 would not start; set it on the leaves."
            queue.keys.note(Topic.NO_EFFECT, "ordering-policy", text)
        return replace(queue, by_priority=word == "priority-utilization") if word in PARENT_ORDERS else queue

    def _children(self, parent: Lineage, names: tuple[str, ...], *, grows: bool) -> list[Lineage]:
        keys = {path: self.index.of(path) for path in (f"{parent.path}.{name}" for name in names)}
        shares = {path: self._shares(parent, each, NOTHING) for path, each in keys.items()}
        fractions: dict[str, dict[str, float | None]] = {path: {} for path in keys}
        families: dict[str, dict[str, Share]] = defaultdict(dict)
        for path, own in shares.items():
            for label, share in own.items():
                families[label][path] = share
        for label, family in families.items():
            if self.legacy:
                check_family(parent.keys, label, None if parent.path == ROOT else parent.shares[label], family)
            family = settle_family(parent.keys, family, cut=parent.path == ROOT and not self.legacy)
            for path, fraction in _fractions(family, None if grows else parent.of_cluster[label]).items():
                shares[path][label], fractions[path][label] = family[path], fraction
        return [descend(self.site, parent, path, keys[path], shares[path], fractions[path]) for path in keys]

    def _shares(self, parent: Lineage, keys: QueueKeys, default: Portion) -> dict[str, Share]:
        accessible = accessible_labels(parent, keys)
        usable = [each for each in keys.labels() if each in parent.shares and {each, EVERYONE} & accessible]
        return {label: read_share(self.site, keys, label, default) for label in ("", *usable)}

    def _common(self, queue: Lineage, above: Lineage) -> dict[str, Any]:
        """What both parents and leaves have."""
        keys, is_root = queue.keys, queue.path == ROOT
        priority = keys.get("priority", values.whole, 0)
        if priority and not above.by_priority:
            keys.note(Topic.NO_EFFECT, "priority", "Its parent's ordering-policy is not priority-utilization.")
        running = keys.get("max-parallel-apps", values.whole, self._running)
        acls = {}
        for name, key in (("submitters", "acl_submit_applications"), ("admins", "acl_administer_queue")):
            acls[name] = keys.get(key, self.site.acl_of(queue.path), None)
            if is_root and acls[name] is None and keys.key(key) in self.site.keys.empty:
                keys.note(
                    Topic.NO_EFFECT, key, "An empty value leaves it open to everyone. Write one space for nobody."
                )
        return acls | {
            "guarantee": None if is_root else queue.shares[""].guarantee,
            "limit": queue.shares[""].limit,
            "partitions": {} if is_root else self._partitions(queue),
            "allowed_partitions": tuple(filter(None, queue.shares)),
            "sibling_priority": priority if above.by_priority else 0,
            "max_running_jobs": None if running >= _NO_LIMIT else max(running, 0),
            "stopped": queue.stopped and not above.stopped,
            "user_weights": queue.user_weights or None,
        }

    def _partitions(self, queue: Lineage, leaf: Leaf | None = None) -> dict[str, PartitionShare]:
        return {
            label: PartitionShare(
                guarantee=share.guarantee,
                limit=share.limit or (EVERYTHING if queue.shares[""].limit else None),
                **(leaf.master_limits(label) if leaf else {}),
            )
            for label, share in queue.shares.items()
            if label
        }

    def _leaf(self, queue: Lineage, *, flexible: bool = False, counts_jobs: bool = True) -> dict[str, Any]:
        leaf = Leaf(self.site, queue.keys, queue.path, flexible=flexible)
        known = [fraction for fraction in queue.of_cluster.values() if fraction is not None]
        order, longest = leaf.order(), queue.longest if queue.longest > 0 else math.inf
        if queue.default_label and queue.default_label not in queue.shares:
            text = f"Its jobs go to label {queue.default_label} by default, where it has no capacity, so none can run."
            self.site.findings.note(Topic.DIFFERS, queue.path, text)
        by_priority = self._intra_queue and queue.preempts_inside and queue.preemptible and order is Order.FIFO
        return {
            **leaf.users(queue.least_weight),
            **leaf.master_limits(""),
            **leaf.priorities(self.highest_priority),
            **(leaf.job_counts(max(known) if len(known) == len(queue.shares) else None) if counts_jobs else {}),
            "order": order,
            "partitions": self._partitions(queue, leaf),
            "default_partition": queue.default_label or None,
            "task_max": queue.task_max or None,
            "max_time_limit": float(longest) if queue.longest > 0 else None,
            "default_time_limit": float(queue.usual_life) if 0 < queue.usual_life < longest else None,
            "preemptible": None if queue.preemptible else False,
            "preempt_by_priority": by_priority or None,
        }

    def _made_under(self, parent: Lineage, keys: QueueKeys, default: Portion) -> Lineage:
        return descend(self.site, parent, f"{parent.path}.*", keys, self._shares(parent, keys, default), {})

    def _managed_template(self, parent: Lineage) -> dict[str, Any]:
        self.managed.append(parent.path)
        child = self._made_under(parent, self.index.of(f"{parent.path}.leaf-queue-template"), NOTHING)
        most = parent.keys.get(f"{MANAGED}.max-queues", values.whole, 1000)
        each = child.shares[""].plain
        if parent.keys.flag(f"{MANAGED}.fail-on-exceeding-parent-capacity") and each and each.value:
            most = min(most, int(1 / each.value + 1e-9))
        if counts_jobs := "maximum-applications" in child.keys:
            child.keys.note(Topic.DIFFERS, "maximum-applications", "Hadoop drops it from this template. Here it holds.")
        fields = self._common(child, parent) | self._leaf(child, counts_jobs=counts_jobs)
        return {"template": QueueSettings(name="", **fields), "max_children": max(most, 0)}

    def _flexible_templates(self, parent: Lineage, children: list[Lineage]) -> dict[str, Any]:
        if self.legacy and any(child.shares[""].kinds != {Basis.SHARES} for child in children):
            text = f"Queues are made only beside siblings with weights, such as 1w, or with {LEGACY_MODE} false."
            parent.keys.note(Topic.NO_EFFECT, f"{FLEXIBLE}.enabled", text)
            return {}
        depth_key = f"{FLEXIBLE}.maximum-queue-depth"
        depth = parent.keys.get(depth_key, values.whole, self.site.keys.get(PREFIX + depth_key, values.whole, 2))
        most = parent.keys.get(f"{FLEXIBLE}.max-queues", values.whole, 1000) - len(children)
        # Hadoop's placement never makes more than two levels at once.
        return {"max_children": max(most, 0), **self._templates(parent, min(depth, 2))} if depth > 0 else {}

    def _templates(self, parent: Lineage, depth: int) -> dict[str, Any]:
        parts = parent.path.split(".")
        paths = dict.fromkeys(".".join(parts[: len(parts) - n] + ["*"] * n) for n in range(min(3, len(parts) + 1)))

        def made(kind: str) -> Lineage:
            stems = (f"{path}.{FLEXIBLE}.{name}" for name in (f"{kind}-template", "template") for path in paths)
            return self._made_under(parent, self.index.of(*stems), _ONE_SHARE)

        leaf = made("leaf")
        fields = self._common(leaf, parent) | self._leaf(leaf, flexible=True)
        if depth == 1:
            return {"template": QueueSettings(name="", **fields)}
        middle = self._as_parent(made("parent"))
        return {
            "template": QueueSettings(name="", **fields, **self._templates(middle, depth - 1)),
            "parent_template": QueueSettings(name="", **self._common(middle, parent)),
        }


def _fractions(family: dict[str, Share], of_parent: float | None) -> dict[str, float | None]:
    parts = {path: share.plain for path, share in family.items() if share.plain}
    bases = {part.basis for part in parts.values() if part.value}
    if of_parent is None or len(parts) < len(family) or len(bases) > 1:
        return dict.fromkeys(family)
    total = sum(part.value for part in parts.values()) if Basis.SHARES in bases else 1.0
    return {path: single(single(part.value / total) * of_parent) for path, part in parts.items()}
