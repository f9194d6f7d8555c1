"""Hadoop's <configuration> files as one set of keys: later files win, but for <final>; ${variables}; XInclude."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Final, NamedTuple, TypeVar

from treadle.config.problems import shown
from treadle.config.yarn.findings import Findings, Topic
from treadle.config.yarn.markup import Element, place_of, read_xml, tag_of
from treadle.model.errors import Invalid

T = TypeVar("T")
D = TypeVar("D")
MOST_INCLUDES: Final = 100
_MOST_SUBSTITUTIONS: Final = 20
_RENAMED: Final = {  # Old names that Hadoop still takes, of the keys that Treadle reads.
    "topology.script.file.name": "net.topology.script.file.name",
    "topology.node.switch.mapping.impl": "net.topology.node.switch.mapping.impl",
    "fs.default.name": "fs.defaultFS",
    "yarn.resourcemanager.display.per-user-apps": "yarn.webapp.filter-entity-list-by-user",
}
_VARIABLE: Final = re.compile(r"\$\{([^${}\s]+)\}")


class Property(NamedTuple):
    value: str
    path: Path
    place: str


class Properties:
    """Remembers which keys were read, so that all others can be reported."""

    def __init__(self, folder: Path, findings: Findings) -> None:
        self.folder = folder
        self.findings = findings
        self.entries: dict[str, Property] = {}
        self.empty: set[str] = set()  # Written with no value, which Hadoop takes as not written.
        self.asked: set[str] = set()
        self._final: set[str] = set()
        self._paths: set[Path] = set()
        self._includes = 0

    def load(self, path: Path, root: Element) -> None:
        self._paths.add(path)
        for element in root:
            tag = tag_of(element)
            if tag == "property":
                self._add(path, element)
            elif tag == "include":
                self._include(path, element)
            else:
                if not len(element):
                    subject = f"<{tag}> ({place_of(path, element)})"
                    self.findings.note(Topic.NO_EFFECT, subject, "It stands outside any <property>.")
                self.load(path, element)

    def _add(self, path: Path, element: Element) -> None:
        fields = {str(name): str(value) for name, value in element.attrib.items()}
        fields |= {tag_of(child): child.text for child in element if child.text}
        key, value, place = fields.get("name", "").strip(), fields.get("value"), place_of(path, element)
        if key in _RENAMED:
            key, place = _RENAMED[key], f"{place}, as {key}"
        if not key:
            self.findings.note(Topic.NO_EFFECT, place, "This <property> has no <name>.")
        elif value is None:
            self.empty.add(key)
        elif key in self._final:
            self.findings.note(Topic.NO_EFFECT, f"{key} ({place})", "An earlier value is <final>.")
        else:
            if (earlier := self.entries.get(key)) and earlier.value.strip() != value.strip():
                self.findings.note(Topic.NO_EFFECT, f"{key} ({earlier.place})", "A later value replaces it.")
            self.entries[key] = Property(value, path, place)
        if fields.get("final", "").strip() == "true":
            self._final.add(key)
        if element.find(".//{*}property") is not None:
            self.findings.add(place, "This <property> holds another. Close it before the next begins.")

    def _include(self, path: Path, element: Element) -> None:
        self._includes += 1
        if self._includes > MOST_INCLUDES:
            raise Invalid(f"{path}: more than {MOST_INCLUDES} files are included. Does one include itself?")
        href, fallback = element.get("href", ""), element.find("{*}fallback")
        if (found := self.find_file(href, beside=path.parent)) is not None:
            root = read_xml(found)
            if tag_of(root) == "property":
                self._add(found, root)
            else:
                self.load(found, root)
        elif fallback is not None:
            self.load(path, fallback)
        else:
            problem = f"The included file '{href}' is missing, and only local files are read. Copy it to {self.folder}."
            self.findings.add(place_of(path, element), problem)

    def find_file(self, name: str, beside: Path | None = None) -> Path | None:
        """Where the configuration says; or, for a folder that was copied from another machine, in the folder."""
        named = Path(re.sub(r"^file:(//)?", "", name.strip()))
        candidates = (self.folder / named, (beside or self.folder) / named, self.folder / named.name)
        return next((path.absolute() for path in candidates if os.path.isfile(path)), None)

    def __contains__(self, key: str) -> bool:
        return key in self.entries

    def get(self, key: str, parse: Callable[[str], T], default: D) -> T | D:
        """A value that cannot be parsed is noted as an error."""
        self.asked.add(key)
        if key not in self.entries:
            return default
        try:
            text = self._expand(self.entries[key].value)
            if unknown := _VARIABLE.search(text):
                problem = f"Nothing here defines {unknown[0]}, and Java's properties are not read. Write its value."
                self.note(Topic.DIFFERS, key, problem)
            return parse(text)
        except Invalid as error:
            self.error(key, error)
            return default

    def text(self, key: str, default: str = "") -> str:
        return self.get(key, str.strip, "") or default

    def flag(self, key: str, default: bool = False) -> bool:
        word = self.text(key).lower()
        if word not in ("true", "false", ""):
            self.note(Topic.NO_EFFECT, key, f"It is neither true nor false, so {str(default).lower()} holds.")
        return {"true": True, "false": False}.get(word, default)

    def guard_is_on(self, key: str) -> bool:
        """Hadoop takes `yes` or `1` as false, which would quietly let everyone in."""
        if (word := self.text(key, "false").lower()) not in ("true", "false"):
            self.error(key, f"{shown(word)} is neither true nor false. Write one of those.")
        return word == "true"

    def _expand(self, text: str) -> str:
        for _ in range(_MOST_SUBSTITUTIONS):
            match = _VARIABLE.search(text)
            value = match and self._variable(match[1])
            if match is None or value is None or match[0] in value:
                return text
            text = text[: match.start()] + value + text[match.end() :]
        raise Invalid(f"It takes more than {_MOST_SUBSTITUTIONS} ${{variables}}. Do two of them name each other?")

    def _variable(self, name: str) -> str | None:
        if match := re.fullmatch(r"env\.([^-]+?)(?:(:?-)(.*))?", name):
            value = os.environ.get(match[1])
            return match[3] if value is None or (match[2] == ":-" and not value) else value
        self.asked.add(name)
        return self.entries[name].value if name in self.entries else None

    def subject(self, key: str) -> str:
        """A key that stands in the only file needs no more than its line."""
        if key not in self.entries:
            return key
        place = self.entries[key].place
        return f"{key} ({place if len(self._paths) > 1 else place[place.rfind('line ') :]})"

    def error(self, key: str, problem: object) -> None:
        self.findings.add(f"{self.entries[key].place}: {key}" if key in self.entries else key, problem)

    def note(self, topic: Topic, key: str, text: str) -> None:
        self.asked.add(key)
        self.findings.note(topic, self.subject(key), text)

    def unread(self) -> Iterator[str]:
        variables = {name for entry in self.entries.values() for name in _VARIABLE.findall(entry.value)}
        return (key for key in self.entries if key not in self.asked and key not in variables)
