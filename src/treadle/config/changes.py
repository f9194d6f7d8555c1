"""What differs between two configurations, in the words of treadle.toml."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from treadle.config.keys import QUEUE, SETTINGS
from treadle.config.kinds import Section
from treadle.config.write import inline
from treadle.model.settings import Settings


class Change(Struct, frozen=True):
    key: str
    change: str  # added, removed or changed.
    before: Any = None  # As TOML holds it. None: not stated.
    after: Any = None

    def __str__(self) -> str:
        if self.change != "changed":
            return f"{self.key}: {self.change}"
        before, after = ("the default" if value is None else inline(value) for value in (self.before, self.after))
        return f"{self.key}: {before} -> {after}"


def changes(old: Settings, new: Settings) -> list[Change]:
    found = list(_differences("", _without_queues(old), _without_queues(new)))
    gone = {queue.name: queue for queue in old.queues}
    for queue in new.queues:
        before = gone.pop(queue.name, None)
        if before is None:
            found.append(Change(f"queue[{queue.name}]", "added"))
        elif before != queue:
            found += _differences(f"queue[{queue.name}].", QUEUE.write(before), QUEUE.write(queue))
    return found + [Change(f"queue[{name}]", "removed") for name in gone]


def _without_queues(settings: Settings) -> dict[str, Any]:
    return {key: SETTINGS.kinds[key].write(value) for key, value in SETTINGS.stated(settings) if key != "queue"}


def _differences(prefix: str, old: dict[str, Any], new: dict[str, Any]) -> Iterator[Change]:
    for key in old | new:
        before, after = old.get(key), new.get(key)
        if (before or after) and isinstance(before or after, Section):
            yield from _differences(f"{prefix}{key}.", before or {}, after or {})
        elif before != after:
            yield Change(prefix + key, "changed", before, after)
