"""What yarn-site.xml and resource-types.xml say to every scheduler."""

import re
from collections.abc import Callable
from functools import partial
from typing import Final

from msgspec import structs

from treadle.config.yarn import values
from treadle.config.yarn.findings import Topic
from treadle.config.yarn.properties import Properties
from treadle.model.errors import listed
from treadle.model.resources import CPUS, MEMORY, Resources, format_amount, format_resources
from treadle.model.settings import EVERYONE, People, QueueSettings, SchedulerSettings
from treadle.model.units import MIB

ACL_SWITCH: Final = "yarn.acl.enable"
_OLD_SUFFIX: Final = {MEMORY: "mb", CPUS: "vcores"}
_TYPES: Final = "yarn.resource-types"


class Site:
    """A scheduler file that is given alone has the site's defaults, but its ACLs hold and sizes have no maximum."""

    def __init__(self, keys: Properties, *, alone: bool) -> None:
        self.keys = keys
        self.findings = keys.findings
        self.alone = alone
        self.acls = alone or keys.guard_is_on(ACL_SWITCH)
        self.heartbeat = self.seconds("yarn.resourcemanager.nodemanagers.heartbeat-interval-ms", 1000)
        declared = keys.get(_TYPES, lambda text: {values.resource_name(each): each for each in values.names(text)}, {})
        self.other_types = [name for name in declared if name not in _OLD_SUFFIX]
        self._types = declared | {MEMORY: "memory-mb", CPUS: "vcores"}
        self._units = {name: keys.get(f"{_TYPES}.{declared[name]}.units", values.unit, "") for name in self.other_types}
        self.task_min = self.sizes("minimum", {MEMORY: 1024 * MIB, CPUS: 1})
        self.task_max = self.sizes("maximum", {} if alone else {MEMORY: 8192 * MIB, CPUS: 4})
        for name, least in self.task_min.items():
            if least > self.task_max.get(name, least):
                keys.error(
                    self._size_key(name, "minimum"),
                    f"{format_amount(name, least)} is above the maximum allocation, "
                    f"{format_amount(name, self.task_max[name])}. Lower the one or raise the other.",
                )
        self._mention_sizes()

    def amount(self, name: str, text: str) -> int:
        return values.amount(name, text, self._units.get(name, ""))

    def sizes(self, kind: str, defaults: Resources) -> Resources:
        """The minimum, maximum or increment of each resource."""
        found = {
            name: self.keys.get(self._size_key(name, kind), partial(self.amount, name), defaults.get(name, 0))
            for name in self._types
        }
        return {
            name: size
            for name, size in found.items()
            if size or (kind == "maximum" and self._size_key(name, kind) in self.keys)
        }

    def _size_key(self, name: str, kind: str) -> str:
        key = f"{_TYPES}.{self._types[name]}.{kind}-allocation"
        if key in self.keys or name not in _OLD_SUFFIX:
            return key
        return f"yarn.scheduler.{kind}-allocation-{_OLD_SUFFIX[name]}"

    def _mention_sizes(self) -> None:
        if self.alone:
            if ACL_SWITCH in self.keys and not self.keys.flag(ACL_SWITCH):
                self.keys.note(Topic.NO_EFFECT, ACL_SWITCH, "In a file given alone, ACLs hold. Give the whole folder.")
            self.findings.note(
                Topic.DEFAULT,
                "yarn-site.xml",
                f"It was not read, so a task gets at least {format_resources(self.task_min)}, and the ACLs hold. "
                "Give the whole folder to have it read.",
            )
            return
        for name in _OLD_SUFFIX:
            if (key := self._size_key(name, "maximum")) not in self.keys:
                most = format_resources({name: self.task_max[name]})
                self.keys.note(Topic.DEFAULT, key, f"A task may have at most {most}. Raise it for larger ones.")

    def within_sizes(self, most: Resources) -> Resources:
        """A queue's own largest task, made to lie between the cluster's least and largest."""
        return {
            name: max(min(size, self.task_max.get(name, size)), self.task_min.get(name, 0))
            for name, size in most.items()
        }

    def seconds(self, key: str, default_ms: int) -> float:
        return self.keys.get(key, values.count, default_ms) / 1000

    def scheduler(self) -> SchedulerSettings:
        """What all three schedulers have in common."""
        return SchedulerSettings(
            preemption=False,
            trim_requests=True,
            default_is_unnamed=True,
            slots_by_arrival=True,
            grant_expiry=self.seconds("yarn.resourcemanager.rm.container-allocation.expiry-interval-ms", 0) or 600.0,
            node_timeout=self.seconds("yarn.nm.liveness-monitor.expiry-interval-ms", 0) or 600.0,
        )

    def acl_of(self, queue: str) -> Callable[[str], People]:
        """A parser that also names a space which may turn a user into a group by mistake."""

        def parse(text: str) -> People:
            people = values.people(text)
            groups = [name[1:] for name in people if name.startswith("@")]
            if groups and re.fullmatch(r"\s*\S+, .*| +\S+ +", text):
                problem = "What follows an ACL's first space names groups. If these are users, remove the spaces."
                self.findings.note(Topic.DEFAULT, f"{listed(groups)} in {queue}", problem)
            return people

        return parse

    def admins(self) -> People:
        admins = self.keys.get("yarn.admin.acl", values.people, ())
        if EVERYONE not in admins:
            return admins
        self.keys.note(
            Topic.DIFFERS,
            "yarn.admin.acl",
            "'*' makes nobody an administrator here, since one may change these settings. Name them instead.",
        )
        return ()

    def guard(self, queues: list[QueueSettings]) -> list[QueueSettings]:
        """Queues with their ACLs as written -> as they act. Root is open to all unless it says otherwise."""
        root, *others = queues
        closed = [queue.name for queue in queues if _restricts(queue)]
        if not self.acls:
            off = f"The ACLs of {listed(closed, 8)} are off. " if closed else ""
            self.keys.note(
                Topic.DEFAULT, ACL_SWITCH, f"{off}Anyone may submit anywhere, and kill or move any job. Set it to true."
            )
            return [structs.replace(_without_acls(root), admins=(EVERYONE,)), *map(_without_acls, others)]
        for queue in queues:
            if any(name.startswith("~") for name in (queue.submitters or ()) + (queue.admins or ())):
                self.findings.note(Topic.NO_EFFECT, queue.name, "In an ACL, ~NAME admits nobody. Name the users.")
        submitters, admins = ((EVERYONE,) if each is None else each for each in (root.submitters, root.admins))
        if root.admins is None:
            self.findings.note(
                Topic.DEFAULT,
                root.name,
                "Everyone administers it, and so may submit anywhere, and kill or move any job. "
                "Set its ACL of administrators to names, or to one space.",
            )
        elif EVERYONE in submitters + admins and any(name != root.name for name in closed):
            self.findings.note(
                Topic.DEFAULT,
                root.name,
                "It is open to everyone, so the ACLs beneath it keep nobody out. Set both of its ACLs to one space.",
            )
        return [structs.replace(root, submitters=submitters, admins=admins), *others]


def _restricts(queue: QueueSettings | None) -> bool:
    return queue is not None and (
        any(each is not None and EVERYONE not in each for each in (queue.submitters, queue.admins))
        or _restricts(queue.template)
    )


def _without_acls(queue: QueueSettings) -> QueueSettings:
    template, parent_template = (each and _without_acls(each) for each in (queue.template, queue.parent_template))
    return structs.replace(queue, submitters=None, admins=None, template=template, parent_template=parent_template)
