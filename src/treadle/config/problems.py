"""Gathers all that is wrong with one input, so that the user can fix it in one go."""

from collections.abc import Collection
from typing import Final

from treadle.model.errors import Invalid

MOST_SHOWN: Final = 200
MOST_SEARCHED: Final = 30_000


class Problems:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self._searched = 0

    def add(self, key: str, problem: object) -> None:
        self.lines.append(f"{key}: {problem}" if key else str(problem))

    @property
    def full(self) -> bool:
        """Further problems are only counted, so nobody need search for their fixes."""
        return len(self.lines) >= MOST_SHOWN

    def searchable(self, names: Collection[str]) -> Collection[str]:
        """Where to look for what a wrong name meant. Each search reads them all, so after many there are none."""
        if self._searched > MOST_SEARCHED:
            return ()
        self._searched += len(names)
        return names

    def raise_any(self, source: str) -> None:
        count = len(self.lines)
        if count == 1:
            raise Invalid(f"{source}: {self.lines[0]}")
        if count:
            rest = [f"... and {count - MOST_SHOWN} more."] if count > MOST_SHOWN else []
            raise Invalid("\n  ".join([f"{source} has {count} errors:", *self.lines[:MOST_SHOWN], *rest]))


def shown(value: object) -> str:
    """A TOML value, as an error message mentions it."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, dict | list):
        return "a table" if isinstance(value, dict) else "a list"
    return repr(value[:60]) if isinstance(value, str) else str(value)[:60]
