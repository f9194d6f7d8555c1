"""Settings -> treadle.toml, which reads back as the same settings."""

from collections.abc import Iterator
from typing import Any

import tomli_w

from treadle.config.keys import SETTINGS
from treadle.config.kinds import Section
from treadle.model.settings import ROOT, Settings


def to_toml(settings: Settings) -> str:
    return "\n".join(_lines(to_document(settings), "")).lstrip("\n") + "\n"


def to_document(settings: Settings) -> Section:
    """The keys that differ from their defaults, with values as TOML spells them."""
    document = SETTINGS.write(settings)
    queues = SETTINGS.kinds["queue"].write(settings.queues)
    document["queue"] = [queue for queue in queues if queue != {"name": ROOT}]
    return Section((key, document[key]) for key in SETTINGS.kinds if key in document)


def _lines(section: Section, prefix: str) -> Iterator[str]:
    for key, value in section.items():
        if not _has_header(value):
            yield f"{_key(key)} = {inline(value)}"
    for key, value in section.items():
        if _has_header(value):
            path = prefix + _key(key)
            for table in value if isinstance(value, list) else [value]:
                if isinstance(value, list):
                    yield f"\n[[{path}]]"
                elif not table or not all(map(_has_header, table.values())):
                    yield f"\n[{path}]"
                yield from _lines(table, path + ".")


def _has_header(value: Any) -> bool:
    return isinstance(value[0] if isinstance(value, list) and value else value, Section)


def inline(value: Any) -> str:
    """A value as TOML, on one line."""
    if isinstance(value, dict):
        pairs = ", ".join(f"{_key(key)} = {inline(item)}" for key, item in value.items())
        return f"{{ {pairs} }}" if pairs else "{}"
    if isinstance(value, list):
        return f"[{', '.join(map(inline, value))}]"
    return tomli_w.dumps({"v": value}).removeprefix("v = ").removesuffix("\n")


def _key(name: str) -> str:
    return name if name.isascii() and name.replace("-", "_").isidentifier() else inline(name)
