"""The Capacity scheduler's queue mappings, old and JSON -> placement rules."""

import codecs
import glob
from collections.abc import Iterator
from functools import partial
from typing import Any, Final

import msgspec
from msgspec import Struct, structs

from treadle.config.files import read_bytes
from treadle.config.problems import shown
from treadle.config.validate import holds_queues, nearest_listed, path_problem
from treadle.config.yarn import values
from treadle.config.yarn.capacity_keys import PREFIX
from treadle.config.yarn.findings import Topic
from treadle.config.yarn.properties import Properties
from treadle.model.errors import Invalid, did_you_mean, listed
from treadle.model.settings import DEFAULT_QUEUE, ROOT, Otherwise, PlacementRule, QueueSettings

_MAPPINGS: Final = PREFIX + "queue-mappings"
_RULE_CLASSES: Final = "yarn.scheduler.queue-placement-rules"
_VARIABLES: Final = {
    "%user": "{user}",
    "%primary_group": "{group}",
    "%secondary_group": "{secondary_group}",
    "%application": "{name}",
    "%specified": "{queue}",
}
_TARGETS: Final = {
    "user": "%user",
    "primaryGroup": "%primary_group",
    "secondaryGroup": "%secondary_group",
    "primaryGroupUser": "%primary_group.%user",
    "secondaryGroupUser": "%secondary_group.%user",
    "applicationName": "%application",
}
_type: Final = values.one_of("user", "group", "application")
_fallback: Final = values.one_of("skip", "reject", "placeDefault")
_policy: Final = values.one_of(*_TARGETS, "specified", "defaultQueue", "setDefaultQueue", "reject", "custom")


class Mapping(Struct, rename="camel"):
    """One rule of the JSON format, which can say all that the old one can."""

    type: str
    matches: str
    policy: str
    parent_queue: str | None = None
    fallback_result: str = "skip"
    create: bool = True
    value: str | None = None
    custom_placement: str | None = None


class _Document(Struct):
    rules: list[dict[str, Any]]


def read_placement(keys: Properties, queues: list[QueueSettings], managed: list[str]) -> tuple[PlacementRule, ...]:
    if set(keys.get(_RULE_CLASSES, values.names, ())) - {"user-group", "app-name"}:
        keys.note(Topic.STOPS_A_MOVE, _RULE_CLASSES, "Treadle runs no Java classes. Write these rules as mappings.")
    chain = _Chain(keys, queues)
    for key, mapping in _mappings(keys):
        try:
            chain.add(key, mapping)
        except Invalid as error:
            keys.error(key, error)
    return (*chain.rules, *_rules_for_named_queues(queues, managed))


def _mappings(keys: Properties) -> list[tuple[str, Mapping]]:
    if keys.get(PREFIX + "mapping-rule-format", values.one_of("legacy", "json"), "legacy") == "legacy":
        for key in (PREFIX + "mapping-rule-json", PREFIX + "mapping-rule-json-file"):
            if keys.text(key):
                keys.note(Topic.NO_EFFECT, key, f"Set {PREFIX}mapping-rule-format to json.")
        by_name = _RULE_CLASSES + ".app-name"
        return [
            *((_MAPPINGS, each) for each in keys.get(_MAPPINGS, _old_mappings, [])),
            *((by_name, each) for each in keys.get(by_name, lambda text: _old_mappings(text, "a:"), [])),
        ]
    if keys.text(_MAPPINGS):
        keys.note(Topic.NO_EFFECT, _MAPPINGS, "mapping-rule-format is json.")

    def from_file(name: str) -> list[Mapping]:
        if (path := keys.find_file(name)) is None:
            raise Invalid(f"{name.strip()} is missing. Copy it to {keys.folder}.")
        return _json_mappings(keys, read_bytes(path).removeprefix(codecs.BOM_UTF8))

    key = PREFIX + "mapping-rule-json"
    if keys.text(key):
        return [(key, each) for each in keys.get(key, partial(_json_mappings, keys), [])]
    return [(key + "-file", each) for each in keys.get(key + "-file", from_file, [])]


def _old_mappings(text: str, implied: str = "") -> list[Mapping]:
    kinds = {"a": "application"} if implied else {"u": "user", "g": "group"}
    mappings = []
    for entry in values.names(text):
        parts = [part.strip() for part in (implied + entry).split(":")]
        if len(parts) != 3 or parts[0] not in kinds or not all(parts):
            form = "NAME:QUEUE" if implied else "u:USER:QUEUE or g:GROUP:QUEUE"
            raise Invalid(f"{shown(entry)} is not a mapping. Write {form}, with commas between them.")
        matches = "*" if parts[:2] == ["u", "%user"] else parts[1]
        mappings.append(Mapping(kinds[parts[0]], matches, "custom", None, "placeDefault", custom_placement=parts[2]))
    return mappings


def _json_mappings(keys: Properties, text: str | bytes) -> list[Mapping]:
    try:
        rules = msgspec.json.decode(text, type=_Document).rules
        known = Mapping.__struct_encode_fields__
        for name in {name: None for rule in rules for name in rule if name not in known}:
            problem = "A mapping rule has no such field." + did_you_mean(name, known)
            keys.findings.note(Topic.NO_EFFECT, shown(name), problem)
        return msgspec.convert(rules, list[Mapping])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        example = '{"rules": [{"type": "user", "matches": "*", "policy": "user"}]}'
        raise Invalid(f"These are not mapping rules ({error}). Write UTF-8 JSON like {example}.") from None


class _Chain:
    """Hadoop's rules can change what `default` means for later ones. Here each rule spells that out."""

    def __init__(self, keys: Properties, queues: list[QueueSettings]) -> None:
        self.keys = keys
        self.rules: list[PlacementRule] = []
        self._queues = {queue.name: queue for queue in queues}
        self._parents = {name.rpartition(".")[0] for name in self._queues}
        self._by_name: dict[str, list[str]] = {}
        for path in self._queues:
            self._by_name.setdefault(path.rpartition(".")[2], []).append(path)
        self._override = keys.flag(_MAPPINGS + "-override.enable")
        self._defaults: list[tuple[PlacementRule, str]] = [(PlacementRule(), DEFAULT_QUEUE)]  # The latest first.

    def add(self, key: str, mapping: Mapping) -> None:
        mapping = structs.replace(mapping, type=_type(mapping.type), fallback_result=_fallback(mapping.fallback_result))
        rule, policy = self._matching(key, mapping), _policy(mapping.policy)
        if policy == "setDefaultQueue":
            self._defaults.insert(0, (rule, _required(mapping.value, "value")))
        elif policy == "reject":
            self.rules.append(rule)
        elif policy == "defaultQueue":
            self._to_default(key, rule)
        else:
            target = "%specified" if policy == "specified" else _TARGETS.get(policy)
            if target is None:
                target = _required(mapping.custom_placement, "customPlacement")
            elif mapping.parent_queue and policy != "specified":
                target = f"{mapping.parent_queue.strip()}.{target}"
            self._to_queue(key, rule, target, mapping)

    def _matching(self, key: str, mapping: Mapping) -> PlacementRule:
        matches = _required(mapping.matches, "matches")
        rule = PlacementRule(override=self._override)
        if (mapping.type, matches) == ("application", "*"):
            self.keys.note(Topic.DIFFERS, key, "Hadoop takes * for an application's very name. Here it matches all.")
            return rule
        if (mapping.type, matches) in (("user", "*"), ("user", "%user"), ("application", "%application")):
            return rule
        if matches.startswith("%") or (mapping.type, matches) == ("group", "*"):
            raise Invalid(f"A rule cannot match the {mapping.type} {shown(matches)}. Name one, or match every user.")
        field = {"user": "users", "group": "groups", "application": "job_names"}[mapping.type]
        return structs.replace(rule, **{field: (glob.escape(matches),)})

    def _to_queue(self, key: str, rule: PlacementRule, target: str, mapping: Mapping) -> None:
        if "%default" in target:
            target = target.replace("%default", self._defaults[0][1])
        queue = self._resolve(key, target)
        falls_back = mapping.fallback_result
        if queue is not None and (self._override or "{queue}" not in queue):
            create = mapping.create and ("." in queue or queue == "{queue}")
            if queue == "{queue}" and create and self._queues[ROOT].template is not None:
                self.rules.append(structs.replace(rule, queue=queue, named_queues=("*.*",)))
                create = False
            plain = falls_back == "reject" or (falls_back == "placeDefault" and len(self._defaults) == 1)
            otherwise = Otherwise.REJECT if falls_back == "reject" else Otherwise.DEFAULT
            if queue in self._queues:
                self.rules.append(structs.replace(rule, queue=queue))
                return
            self.rules.append(
                structs.replace(rule, queue=queue, create=create, otherwise=otherwise if plain else Otherwise.NEXT)
            )
            if plain:
                return
        if falls_back == "reject":
            self.rules.append(rule)
        elif falls_back == "placeDefault":
            self._to_default(key, rule)

    def _to_default(self, key: str, rule: PlacementRule) -> None:
        for condition, target in self._defaults:
            if (both := _both(rule, condition)) is not None:
                queue = self._resolve(key, target)
                self.rules.append(structs.replace(both, queue=queue, create=False, otherwise=Otherwise.REJECT))
                if both == rule:
                    return

    def _resolve(self, key: str, target: str) -> str | None:
        """None, with a note, for a queue that can never take a job."""
        parts = [_VARIABLES.get(part, part) for part in target.strip().split(".")]
        if path_problem(".".join("x" if part in _VARIABLES.values() else part for part in parts)):
            raise Invalid(f"{shown(target)} cannot give a queue's name. Write it like root.users.%user.")
        if parts[0] in _VARIABLES.values():
            return ".".join(parts)
        starts = [ROOT] if parts[0] == ROOT else self._by_name.get(parts[0], [])
        if len(starts) > 1:
            raise Invalid(f"The queue name '{parts[0]}' is ambiguous. Write one of: {listed(starts)}.")
        path = ".".join([*starts, *parts[1:]]) if starts else ""
        nearest = nearest_listed(path, self._queues)
        if nearest and self._may_take_jobs(path, self._queues[nearest]):
            return path
        others = () if path in self._queues else self.keys.findings.searchable(self._by_name)
        hint = did_you_mean(target.removeprefix(f"{ROOT}."), others)
        self.keys.note(Topic.NO_EFFECT, key, f"No queue {target} can take jobs, so that rule's fallback holds.{hint}")
        return None

    def _may_take_jobs(self, path: str, nearest: QueueSettings) -> bool:
        is_parent = nearest.name in self._parents or holds_queues(nearest)
        if path == nearest.name:
            return not is_parent or nearest.default_child is not None
        return nearest.template is not None or (is_parent and path.startswith(nearest.name + ".{"))


def _required(value: str | None, name: str) -> str:
    if not value or not value.strip():
        raise Invalid(f'A rule lacks its "{name}". Add that.')
    return value.strip()


def _both(rule: PlacementRule, condition: PlacementRule) -> PlacementRule | None:
    """The rule for jobs that match both; None if there can be none."""
    for field in ("users", "groups", "job_names"):
        own, other = getattr(rule, field), getattr(condition, field)
        if own and other and own != other:
            if field == "groups":
                raise Invalid(
                    "A default queue that is set for one group cannot be used by a rule for another. Name it."
                )
            return None
        rule = structs.replace(rule, **{field: own or other})
    return rule


def _rules_for_named_queues(queues: list[QueueSettings], managed: list[str]) -> Iterator[PlacementRule]:
    """Treadle would make any queue that a job names beneath a template. Hadoop is stricter."""
    if managed:
        paths = [spelling for path in managed for spelling in (path, path.removeprefix(ROOT + "."))]
        yield PlacementRule(named_queues=tuple(glob.escape(path) + ".*" for path in paths))
    if queues[0].template is not None:
        yield PlacementRule(named_queues=("*.*",), queue="{queue}", otherwise=Otherwise.REJECT)
        yield PlacementRule(named_queues=("?*",), queue="{queue}", create=False, otherwise=Otherwise.REJECT)
