"""The elements of fair-scheduler.xml: their values, and what to say of those that nothing read."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Final, TypeVar

from treadle.config.problems import shown
from treadle.config.yarn import values
from treadle.config.yarn.findings import Topic
from treadle.config.yarn.markup import Element, place_of, tag_of
from treadle.config.yarn.site import Site
from treadle.model.errors import Invalid, did_you_mean
from treadle.model.resources import CPUS, MEMORY
from treadle.model.settings import EVERY_RESOURCE, Basis, Part, Portion

T = TypeVar("T")
D = TypeVar("D")
QUEUE_TAGS: Final = ("queue", "pool")
ONE_PLANNER: Final = "Treadle has one planner, which books each stage as early as it fits."
_AT_THE_TOP: Final = re.compile(r"default[A-Z]|queue[A-Z]|user(Max|$)")
_OLD_NAMES: Final = {"mb": MEMORY, "memory": MEMORY, "vcores": CPUS, "cpu": CPUS}
_TERM: Final = rf"({values.DECIMAL}\s*%?)\s*(mb|memory|vcores|cpu|[a-z]+)[a-z]*"
_SPELLINGS: Final = "Write it like '4096 mb, 2 vcores', 'memory-mb=4096, vcores=2', '50%' or '50% memory, 25% cpu'."


class Fields:
    """The children of one element, by tag. Of a tag that is repeated, the last holds."""

    def __init__(self, site: Site, path: Path, element: Element | None, owner: str = "") -> None:
        self.site, self.path, self.owner = site, path, owner
        self._children = [] if element is None else [(tag_of(child), child) for child in element]
        self._last = dict(self._children)
        self._asked: set[str] = set()
        if element is not None:
            self.mention_attributes(element, "name", "type")

    def all(self, *tags: str) -> list[Element]:
        self._asked.update(tags)
        return [child for tag, child in self._children if tag in tags]

    def get(self, tag: str, parse: Callable[[str], T], default: D) -> T | D:
        if not (found := self.all(tag)):
            return default
        *earlier, element = found
        for each in earlier:
            if each.text != element.text:
                self.note(Topic.NO_EFFECT, each, "A later one replaces it.")
        try:
            return parse(element.text or "")
        except Invalid as error:
            self.error(element, error)
            return default

    def error(self, element: Element, problem: object) -> None:
        self.site.findings.add(f"{place_of(self.path, element)}: <{tag_of(element)}>{self._of()}", problem)

    def note(self, topic: Topic, element: Element | str, text: str) -> None:
        element = self._last[element] if isinstance(element, str) else element
        self.site.findings.note(topic, f"<{tag_of(element)}>{self._of()} ({self._line(element)})", text)

    def _line(self, element: Element) -> str:
        return f"line {element.sourceline}" if self.site.alone else place_of(self.path, element)

    def _of(self) -> str:
        return f" of {self.owner}" if self.owner else ""

    def mention_attributes(self, element: Element, *known: str) -> None:
        for name in map(str, element.attrib):
            if name not in known and not name.startswith("{"):
                hint = did_you_mean(name, known) or " A queue's settings are elements, like <weight>2</weight>."
                self.note(Topic.NO_EFFECT, element, f"Hadoop 3.5 has no attribute {shown(name)} here.{hint}")

    def resources(self, text: str) -> Portion:
        """The older spellings name only memory and CPUs, and leave nothing of any other resource."""
        if "=" in text:
            return {name: _part(self.site, name, value) for name, value in values.pairs(text).items()}
        if re.fullmatch(rf"\s*{values.DECIMAL}\s*%\s*", text):
            return {EVERY_RESOURCE: _part(self.site, "", text)}
        plain = text[:200].lower()
        found = re.findall(_TERM, plain)
        terms = {_OLD_NAMES[word]: value for value, word in found if word in _OLD_NAMES}
        if len(terms) != 2 or re.sub(rf"{_TERM}|[\s,]", "", plain):
            raise Invalid(f"{shown(text.strip())} does not say how much memory and how many CPUs. {_SPELLINGS}")
        for _, word in found:
            if word not in _OLD_NAMES:
                text = "This spelling counts only memory and CPUs. For other resources, write NAME=AMOUNT for each."
                self.site.findings.note(Topic.NO_EFFECT, f"{shown(word)} in {self.path.name}", text)
        portion = {name: _part(self.site, name, value) for name, value in terms.items()}
        return portion | dict.fromkeys(self.site.other_types, Part(Basis.ABSOLUTE, 0))

    def mention_unread(self) -> None:
        for tag, child in self._children:
            if tag not in self._asked:
                self.note(Topic.NO_EFFECT, child, self._why_unread(tag))

    def _why_unread(self, tag: str) -> str:
        if tag == "property":
            return "It belongs in yarn-site.xml."
        if tag == "include":
            return "Like Hadoop, Treadle includes no files in this one. Paste the content here."
        if re.fullmatch("(min|max)(Maps|Reduces)", tag):
            return "It counts the slots of Hadoop 1. Write minResources or maxResources."
        if tag.startswith("reservation-"):
            return ONE_PLANNER
        if tag.endswith("Reservations"):
            return "It acts only on a leaf with <reservation>, with yarn.resourcemanager.reservation-system.enable."
        if self.owner and _AT_THE_TOP.match(tag):
            return "Hadoop reads the defaults, users and placement policy only directly inside <allocations>."
        return "Hadoop 3.5 has no such element here." + did_you_mean(tag, self.site.findings.searchable(self._asked))


def _part(site: Site, name: str, text: str) -> Part:
    if text.strip().endswith("%"):
        return Part(Basis.CLUSTER, values.fraction(min(values.between(0, 1e9)(text.strip()[:-1]), 100)))
    return Part(Basis.ABSOLUTE, site.amount(name, text))
