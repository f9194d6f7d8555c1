"""A page's address, and what a page gives back."""

from typing import Any, Final, NamedTuple
from urllib.parse import parse_qsl, unquote

from treadle.model.resources import CPUS, GPUS, Resources
from treadle.web.render import address

_PAGE_MARKS: Final = ("first", "before")


class Page(NamedTuple):
    title: str
    template: str
    values: dict[str, Any]


class Window(NamedTuple):
    """The part of a long list that a page shows."""

    first: int
    end: int
    size: int
    length: int


class Query:
    """People edit addresses, so a value that makes no sense counts as none."""

    def __init__(self, text: str) -> None:
        path, _, query = text.partition("?")
        self.parts = [unquote(part).replace("\0", "") for part in path.split("/") if part]
        self.values = {name: value.replace("\0", "") for name, value in parse_qsl(query)}

    def text(self, name: str) -> str:
        return self.values.get(name, "").strip()

    def number(self, name: str) -> int | None:
        digits = self.text(name).removeprefix("-")
        return int(self.text(name)) if digits.isascii() and digits.isdigit() and len(digits) < 16 else None

    def choice(self, name: str, allowed: Any, default: str = "") -> str:
        return self.text(name) if self.text(name) in allowed else default

    def resource(self, total: Resources) -> str:
        """Where there are GPUs, they are what people compete for."""
        return self.choice("resource", total, default=GPUS if total.get(GPUS) else CPUS)

    def window(self, length: int, size: int) -> Window:
        first = min(max(self.number("first") or 0, 0), max(length - 1, 0) // size * size)
        return Window(first, min(first + size, length), size, length)

    def link(self, **changes: object) -> str:
        """This page with other values. A change of filter goes back to the start of the list."""
        kept = {name: value for name, value in self.values.items() if name not in _PAGE_MARKS}
        return address(*self.parts, **kept | changes)
