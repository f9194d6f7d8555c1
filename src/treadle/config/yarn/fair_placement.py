"""The Fair scheduler's <queuePlacementPolicy> -> placement rules, and the places where they may make queues."""

from typing import Final, NamedTuple

from treadle.config.keys import full_path
from treadle.config.validate import nearest_listed, path_problem
from treadle.config.yarn import values
from treadle.config.yarn.fair_elements import Fields
from treadle.config.yarn.findings import Topic
from treadle.config.yarn.markup import Element, tag_of
from treadle.config.yarn.site import Site
from treadle.model.errors import Invalid
from treadle.model.settings import MOST_QUEUE_DEPTH, ROOT, Listed, Otherwise, PlacementRule, QueueSettings

_PARTS: Final = {
    "specified": ("{queue}",),
    "user": ("{user}",),
    "nestedUserQueue": ("{user}",),
    "primaryGroup": ("{group}",),
    "secondaryGroupExistingQueue": ("{group}", "{secondary_group}"),  # Hadoop 3.5 tries the primary group too.
}
_CREATE: Final = "yarn.scheduler.fair.allow-undeclared-pools"
_BY_USER: Final = "yarn.scheduler.fair.user-as-default-queue"
_rule_name: Final = values.one_of(*_PARTS, "default", "reject")


class _Rule(NamedTuple):
    name: str
    create: bool = True
    queue: str = "default"
    parent: "_Rule | None" = None
    element: Element | None = None

    @property
    def parts(self) -> tuple[str, ...]:
        return _PARTS.get(self.name, (full_path(self.queue).removeprefix(ROOT).lstrip("."),))

    @property
    def ends_the_chain(self) -> bool:
        decides = self.name == "reject" or (self.create and self.name != "specified")
        return decides and (self.parent is None or self.parent.ends_the_chain)


def read_placement(
    site: Site, top: Fields, queues: dict[str, QueueSettings]
) -> tuple[tuple[PlacementRule, ...], dict[str, int]]:
    """Also gives the number of levels that may be made beneath each parent."""
    policies = top.all("queuePlacementPolicy")
    for earlier in policies[:-1]:
        top.note(Topic.NO_EFFECT, earlier, "A later one replaces it.")
    written = _rules_in(top, policies[-1]) if policies else []
    for key in (_CREATE, _BY_USER):
        if written and key in site.keys:
            site.keys.note(Topic.NO_EFFECT, key, "The <queuePlacementPolicy> decides instead.")
    chain = _Chain(queues)
    closed = False
    for rule in _read_rules(top, written) if written else _rules_of_site(site):
        if closed and rule.element is not None:
            top.note(Topic.NO_EFFECT, rule.element, "An earlier rule places every job. Hadoop 3.5 would not start.")
        elif not closed:
            if problem := chain.add(rule):
                site.findings.note(Topic.NO_EFFECT, f"The placement rule '{rule.name}'", problem)
            closed = rule.ends_the_chain
    if not closed:
        top.note(Topic.DIFFERS, policies[-1], "A job that no rule places is refused. Hadoop 3.5 would not start.")
    last = chain.rules[-1] if chain.rules else None
    if not last or last.named_queues or last.only_if_listed or (last.queue and last.otherwise is Otherwise.NEXT):
        chain.rules.append(PlacementRule(override=True))
    return tuple(chain.rules), chain.depths


def _rules_of_site(site: Site) -> list[_Rule]:
    create = site.keys.flag(_CREATE, True)
    by_user = site.keys.flag(_BY_USER, True)
    if create:
        text = "There is none, so a job makes the queue that it names, or one for its user. Write one to prevent that."
        site.findings.note(Topic.DEFAULT, "<queuePlacementPolicy>", text)
    return [_Rule("specified", create), *([_Rule("user", create)] if by_user else []), _Rule("default")]


def _rules_in(top: Fields, element: Element) -> list[Element]:
    for child in element:
        if tag_of(child).lower() != "rule":
            top.note(Topic.NO_EFFECT, child, 'Only rules stand here, like <rule name="user" create="false"/>.')
    return [child for child in element if tag_of(child).lower() == "rule"]


def _read_rules(top: Fields, elements: list[Element]) -> list[_Rule]:
    rules = []
    for element in elements:
        try:
            rules.append(_read_rule(top, element))
        except Invalid as error:
            top.error(element, error)
    return rules


def _read_rule(top: Fields, element: Element) -> _Rule:
    name = _rule_name(element.get("name", ""))
    top.mention_attributes(element, "name", "create", "queue")
    if "queue" in element.attrib and name != "default":
        top.note(Topic.NO_EFFECT, element, "Only the rule named default takes a queue.")
    if (flag := element.get("create", "").strip().lower()) not in ("", "true", "false"):
        top.note(Topic.NO_EFFECT, element, "Its `create` is neither true nor false, so false holds.")
    create = flag in ("", "true") and name != "secondaryGroupExistingQueue"
    queue = element.get("queue", "").strip() or "default"
    if problem := path_problem(queue):
        raise Invalid(problem)
    nested = _rules_in(top, element)
    for earlier in nested[:-1]:
        top.note(Topic.NO_EFFECT, earlier, "A later one replaces it.")
    parent = _read_rule(top, nested[-1])._replace(parent=None) if nested else None
    if parent is None and name == "nestedUserQueue":
        raise Invalid(
            'nestedUserQueue needs a rule inside it that gives the parent, such as <rule name="primaryGroup"/>.'
        )
    if parent and (name in ("specified", "default", "reject") or parent.name in ("reject", "nestedUserQueue")):
        raise Invalid(f"The rule {parent.name} cannot stand inside {name}. Put them one after the other.")
    return _Rule(name, create, queue, parent, element)


class _Chain:
    def __init__(self, queues: dict[str, QueueSettings]) -> None:
        self.rules: list[PlacementRule] = []
        self.depths: dict[str, int] = {}
        self._queues = queues
        named = {path.rpartition(".")[0] for path in queues} | {path for path in queues if queues[path].parent}
        self._parents = dict.fromkeys(path for path in queues if path in named or path == ROOT)

    def add(self, rule: _Rule) -> str | None:
        """Says why, if the rule can place no job."""
        if rule.name == "reject":
            self.rules.append(PlacementRule(override=True))
            return None
        for above in rule.parent.parts if rule.parent else ("",):
            for part in rule.parts:
                if problem := self._add(rule, ".".join(filter(None, (ROOT, above, part)))):
                    return problem
        return None

    def _add(self, rule: _Rule, target: str) -> str | None:
        fixed = target.partition(".{")[0]
        nearest = nearest_listed(fixed, self._queues)
        listed = None if rule.parent is None or rule.parent.create else Listed.PARENT
        listed = listed if rule.create else Listed.QUEUE
        if listed and nearest != fixed:
            return f"There is no queue {fixed}, and the rule may not create it."
        if nearest == target and nearest in self._parents and not self._queues[nearest].default_child:
            self.rules.append(PlacementRule(override=True))
            return f"{target} holds queues, not jobs, so a job that comes to this rule is refused."
        if nearest != target and nearest not in self._parents:
            return f'{nearest} takes jobs, so no queue can be made beneath it. Give it type="parent".'
        if rule.create and nearest != target:
            self._allow_creation(nearest, target, listed)
        falls_through = (rule.parent is not None and not listed) or nearest == target
        self.rules.append(
            PlacementRule(
                queue=target,
                named_queues=("?*",) if "{queue}" in target else (),
                override="{queue}" not in target,
                only_if_listed=None if nearest == target else listed,
                otherwise=Otherwise.NEXT if falls_through and nearest != target else Otherwise.REJECT,
            )
        )
        return None

    def _allow_creation(self, nearest: str, target: str, listed: Listed | None) -> None:
        levels = target.count(".") - nearest.count(".")
        for parent in self._parents:
            if self._queues[parent].default_child or not (parent + ".").startswith(nearest + "."):
                continue
            if "{queue}" in target:
                depth = MOST_QUEUE_DEPTH
            elif parent == nearest or target.startswith(nearest + ".{"):
                depth = levels - parent.count(".") + nearest.count(".")
            else:
                continue
            if depth > 0 and (depth == 1 or not listed or "{queue}" in target):
                self.depths[parent] = max(self.depths.get(parent, 0), depth)
