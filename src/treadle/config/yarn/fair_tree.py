"""Walks the Fair scheduler's queues, and states for each all that holds for it."""

import math
import re
from typing import Any, Final

from msgspec import structs

from treadle.config.validate import require_few_queues
from treadle.config.yarn import values
from treadle.config.yarn.fair_elements import QUEUE_TAGS, Fields
from treadle.config.yarn.findings import Topic
from treadle.config.yarn.markup import Element
from treadle.config.yarn.reservable import UNBOOKED, default_child_of, is_on, of_fair
from treadle.config.yarn.site import Site
from treadle.model.errors import Invalid
from treadle.model.resources import CPUS, MEMORY, Resources
from treadle.model.settings import (
    EVERY_RESOURCE,
    MOST_QUEUE_DEPTH,
    MOST_QUEUES,
    QUEUE_NAME_PART,
    ROOT,
    Basis,
    Measure,
    Order,
    Part,
    Portion,
    QueueSettings,
    inherit,
)

_CLASSES: Final = {"FairSharePolicy": "fair", "DominantResourceFairnessPolicy": "drf", "FifoPolicy": "fifo"}


def _policy(text: str) -> str:
    return values.one_of("fair", "drf", "fifo")(_CLASSES.get(values.class_name(text), text))


def _measure(policy: str) -> Measure:
    return Measure.DOMINANT if policy == "drf" else Measure.MEMORY


def _timeout(text: str) -> float:
    seconds = values.whole(text)
    return float(max(seconds, 0)) if seconds < 10**12 else math.inf


def _threshold(text: str) -> float:
    return min(max(values.number(text), 0.0), 1.0)


class FairTree:
    def __init__(self, site: Site, top: Fields) -> None:
        self.site = site
        self.queues: dict[str, QueueSettings] = {}
        self._child_limits: dict[str, Portion] = {}
        self._resources = top.resources
        old_policy = top.get("defaultQueueSchedulingMode", _policy, "fair")
        self._policy = top.get("defaultQueueSchedulingPolicy", _policy, old_policy)
        self._limit: Portion | None = top.get("queueMaxResourcesDefault", self._resources, None)
        self._running = top.get("queueMaxAppsDefault", values.count, None)
        self._masters = top.get("queueMaxAMShareDefault", values.number, 0.5)
        if self._policy == "fifo":
            site.findings.note(
                Topic.DIFFERS, "The default policy", "Hadoop 3.5 refuses fifo. Here it holds for leaves."
            )
        old_timeout = top.get("fairSharePreemptionTimeout", _timeout, None)
        above = QueueSettings(
            name="",
            measure=Measure.DOMINANT,
            task_min=site.task_min or None,
            task_max=site.task_max or None,
            max_priority=0,
            reclaim_after=top.get("defaultMinSharePreemptionTimeout", _timeout, math.inf),
            fair_share_after=top.get("defaultFairSharePreemptionTimeout", _timeout, old_timeout),
            fair_share_threshold=top.get("defaultFairSharePreemptionThreshold", _threshold, None),
        )
        elements = top.all(*QUEUE_TAGS)
        roots = [each for each in elements if each.get("name", "").strip().lower() == ROOT]
        if roots and len(elements) > 1:
            top.error(roots[0], "Other queues stand beside root. Move them inside it.")
        root = Fields(site, top.path, roots[0] if roots else None, ROOT)
        self._add(ROOT, root, root.all(*QUEUE_TAGS) if roots else elements, above, holds_queues=True)

    def _add(
        self, path: str, fields: Fields, children: list[Element], above: QueueSettings, holds_queues: bool
    ) -> None:
        reservable = bool(fields.all("reservation")) and not holds_queues
        if holds_queues and fields.all("reservation"):
            fields.note(Topic.NO_EFFECT, "reservation", "Only a leaf can be reservable. Hadoop 3.5 would not start.")
        policy = fields.get("schedulingPolicy", _policy, fields.get("schedulingMode", _policy, self._policy))
        self._mention_policy(path, policy, above, holds_queues)
        own = self._share(fields, above) | self._common(fields)
        own["measure"] = _measure(policy)
        masters = fields.get("maxAMShare", values.number, None)
        if holds_queues and masters is not None:
            text = "It acts only on a queue that takes jobs. Hadoop 3.5 would not start."
            fields.note(Topic.NO_EFFECT, "maxAMShare", text)
        if reservable and is_on(self.site, path):
            own |= {"reservable": True, "reservations": of_fair(self.site, fields)}
        queue = self.queues[path] = inherit(QueueSettings(name=path, **own), above)
        if (child_limit := fields.get("maxChildResources", self._resources, None)) is not None:
            self._child_limits[path] = child_limit
        fields.mention_unread()
        if reservable:
            name = default_child_of(path)
            self.queues[path] = structs.replace(queue, default_child=name)
            self.queues[f"{path}.{name}"] = structs.replace(
                self._made_under(queue), name=f"{path}.{name}", guarantee=queue.guarantee and UNBOOKED
            )
        elif not holds_queues:
            self.queues[path] = structs.replace(queue, **self._of_leaf(path, policy, masters, above))
        elif not children and path != ROOT:
            self.queues[path] = structs.replace(queue, parent=True)
        self._add_children(queue, fields, children)

    def _add_children(self, parent: QueueSettings, fields: Fields, children: list[Element]) -> None:
        merged: dict[str, Element] = {}
        for child in children:
            name = child.get("name", "").strip()
            if not re.fullmatch(QUEUE_NAME_PART, name):
                fields.error(
                    child, f"'{name[:60]}' is not a queue's name. Use no dots or spaces; nest <queue>s instead."
                )
            elif parent.name.count(".") >= MOST_QUEUE_DEPTH:
                fields.error(child, f"The tree is more than {MOST_QUEUE_DEPTH} levels deep. Use fewer levels.")
            elif merged.setdefault(name, child) is not child:
                merged[name].extend(list(child))
        require_few_queues(len(self.queues) + len(merged))
        for name, child in merged.items():
            path = f"{parent.name}.{name}"
            own = Fields(self.site, fields.path, child, path)
            beneath = own.all(*QUEUE_TAGS)
            kind = child.get("type", "").strip()
            if kind not in ("", "parent", "leaf"):
                own.note(Topic.NO_EFFECT, child, 'Its type is ignored. The only one is type="parent".')
            self._add(path, own, beneath, parent, bool(beneath) or kind == "parent")
            queue = self.queues[path]
            if queue.guarantee is None and any(each.find(".//minResources") is not None for each in beneath):
                # A parent that states no guarantee would have its children's.
                weight = 1.0 if queue.weight is None else queue.weight
                self.queues[path] = structs.replace(queue, guarantee=values.NOTHING, weight=weight)

    def _mention_policy(self, path: str, policy: str, above: QueueSettings, holds_queues: bool) -> None:
        findings = self.site.findings
        if policy == "drf" and above.measure is Measure.MEMORY:
            text = "Hadoop drops a drf queue beneath a fair one, with only a line in its log. Here it exists."
            findings.note(Topic.DIFFERS, path, text)
        elif policy == "fifo" and holds_queues and self._policy != "fifo":
            findings.note(Topic.DIFFERS, path, "Hadoop drops a parent with the fifo policy. Here it is taken as fair.")
        elif policy == "fair" and path == ROOT:
            findings.note(
                Topic.DEFAULT, path, "Shares are judged by memory alone. Set the policy to drf to count CPUs."
            )

    def _share(self, fields: Fields, above: QueueSettings) -> dict[str, Any]:
        least = {name: part for name, part in fields.get("minResources", self._resources, {}).items() if part.value}
        most = fields.get("maxResources", self._resources, None) or self._limit or {}
        if any(part.basis is Basis.CLUSTER for part in least.values()):
            fields.note(Topic.DIFFERS, "minResources", "Hadoop drops a minimum in percent. Here it holds.")
        for name, part in least.items():
            bound = most.get(name) or most.get(EVERY_RESOURCE)
            if bound and bound.basis is part.basis and bound.value < part.value:
                fields.note(Topic.DEFAULT, "minResources", "It is above the maximum, so the maximum rises to it.")
        if any(name in most and not most[name].value and name not in least for name in (CPUS, MEMORY)):
            text = "Its maximum has no CPUs or no memory, so it can run nothing, as in Hadoop 3.5. Raise that."
            self.site.findings.note(Topic.DEFAULT, fields.owner, text)
        if above.measure is Measure.MEMORY and not {MEMORY, EVERY_RESOURCE} & least.keys():
            least = {}
        weight = max(fields.get("weight", values.number, 1.0), 0.0)
        return {"guarantee": least or None, "limit": most or None, "weight": weight if least or weight != 1 else None}

    def _common(self, fields: Fields) -> dict[str, Any]:
        allowed = fields.get("allowPreemptionFrom", lambda text: text.strip().lower(), "true")
        if allowed not in ("true", "false"):
            fields.note(Topic.NO_EFFECT, "allowPreemptionFrom", "It is neither true nor false, so false holds.")
        people = self.site.acl_of(fields.owner)
        task_max = fields.get("maxContainerAllocation", self._amounts, {})
        return {
            "max_running_jobs": fields.get("maxRunningApps", values.count, self._running),
            "submitters": fields.get("aclSubmitApps", people, None),
            "admins": fields.get("aclAdministerApps", people, None),
            "task_max": self.site.task_max | self.site.within_sizes(task_max) if task_max else None,
            "preemptible": None if allowed == "true" else False,
            "reclaim_after": fields.get("minSharePreemptionTimeout", _timeout, None),
            "fair_share_after": fields.get("fairSharePreemptionTimeout", _timeout, None),
            "fair_share_threshold": fields.get("fairSharePreemptionThreshold", _threshold, None),
        }

    def _amounts(self, text: str) -> Resources:
        portion = self._resources(text)
        if any(part.basis is not Basis.ABSOLUTE for part in portion.values()):
            raise Invalid("The largest task cannot be a percentage. Write it like '4096 mb, 2 vcores'.")
        return {name: part.value for name, part in portion.items()}

    def _of_leaf(self, path: str, policy: str, masters: float | None, above: QueueSettings) -> dict[str, Any]:
        share = min(self._masters if masters is None else masters, 1.0)
        if masters is None and share == 0.5:
            text = "Masters may hold only half of the queue's fair share. Raise maxAMShare to run more jobs at once."
            self.site.findings.note(Topic.DEFAULT, path, text)
        limit = {EVERY_RESOURCE: Part(Basis.FAIR_SHARE, max(share, 0.0))}
        if above.measure is Measure.MEMORY:
            # Such a parent shares out only memory, and Hadoop measures the rest against what is free.
            limit = {MEMORY: limit[EVERY_RESOURCE], EVERY_RESOURCE: Part(Basis.FREE, max(share, 0.0))}
        return {
            "order": Order.FIFO if policy == "fifo" else Order.FAIR_JOBS,
            "master_limit": None if share == -1 else limit,
        }

    def _made_under(self, parent: QueueSettings) -> QueueSettings:
        return QueueSettings(
            name="",
            limit=self._child_limits.get(parent.name, self._limit),
            max_running_jobs=self._running,
            measure=_measure(self._policy),
            **self._of_leaf(f"{parent.name}.*", self._policy, None, parent),
        )

    def with_templates(self, depths: dict[str, int]) -> list[QueueSettings]:
        """`depths` says how many levels the placement rules may make beneath each parent."""
        for path in self._child_limits.keys() - depths.keys():
            text = "No placement rule makes queues there, and maxChildResources is only for those."
            self.site.findings.note(Topic.NO_EFFECT, path, text)
        return [
            structs.replace(
                queue, template=self._made_under(queue), template_depth=depth, max_children=MOST_QUEUES, parent=False
            )
            if (depth := depths.get(queue.name))
            else structs.replace(queue, parent=queue.parent or len(self.queues) == 1)
            for queue in self.queues.values()
        ]
