"""What commands print. Data goes to standard output, and all else to standard error."""

import os
import re
import select
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Final

import click
import msgspec

from treadle.model.text import as_configured, printable
from treadle.model.units import format_duration

json_option: Final = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

_NARROWEST_COLUMN: Final = 40
_UNESCAPED_IN_JSON: Final = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def say(message: str) -> None:
    """Tell the user something that is not data."""
    print("\n".join(map(printable, message.split("\n"))), file=sys.stderr, flush=True)


def complain(problem: object) -> None:
    """With our name, since a task's own output may stand around it."""
    say(f"treadle: {as_configured(str(problem))}")


def say_notes(notes: Iterable[str]) -> None:
    for note in notes:
        say(note)


def print_lines(lines: Iterable[str]) -> None:
    sys.stdout.write("".join(printable(line) + "\n" for line in lines))


def print_json(value: object, indent: int = 2) -> None:
    data = msgspec.json.format(msgspec.json.encode(value), indent=indent)
    if not data.isascii() or b"\x7f" in data:
        data = _UNESCAPED_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", data.decode()).encode()
    sys.stdout.buffer.write(data + b"\n")


def print_json_line(value: object) -> None:
    print_json(value, indent=0)
    sys.stdout.flush()


def harmless_output(data: bytes) -> bytes:
    """Keeps lines and tabs, and spells out all other controls."""
    parts = re.split(r"(\r?\n|\t)", data.decode(errors="backslashreplace"))
    parts[::2] = map(printable, parts[::2])
    return "".join(parts).encode()


def write_all(descriptor: int, data: bytes) -> None:
    """Unbuffered, and also where a neighbour has made the descriptor non-blocking."""
    left = memoryview(data)
    while left:
        try:
            left = left[os.write(descriptor, left) :]
        except BlockingIOError:
            select.select([], [descriptor], [])


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], fold: bool = True) -> None:
    """Aligned columns. None prints as `-`. The last is never padded and folds on a terminal, so it suits long text."""
    cells = [headers, *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    layout = "".join(f"%-{width + 2}s" for width in widths[:-1]) + "%s"
    lines = ((layout % tuple(row)).rstrip() for row in cells)
    sys.stdout.write("".join(line + "\n" for line in _folded(lines, sum(widths[:-1]) + 2 * len(widths[:-1]), fold)))


def fits_terminal(headers: Sequence[str], rows: Sequence[Sequence[object]]) -> bool:
    """True also where the table goes to no terminal."""
    width = sum(max(len(_cell(value)) for value in column) + 2 for column in zip(headers, *rows, strict=True)) - 2
    return not 0 < _terminal_columns() < width


def _terminal_columns() -> int:
    return os.get_terminal_size(sys.stdout.fileno()).columns if sys.stdout.isatty() else 0


def print_fields(fields: Iterable[tuple[str, object]], width: int = 0, fold: bool = False) -> None:
    """A label and a value on each line. Those with no value are left out."""
    shown = [(label + ":", value) for label, value in fields if value is not None and value != ""]
    width = width or max((len(label) for label, _ in shown), default=0)
    print_lines(_folded((f"{label:{width}} {_cell(value)}" for label, value in shown), width + 1, fold))


def _folded(lines: Iterable[str], indent: int, fold: bool) -> Iterator[str]:
    """Breaks what follows `indent` between words: in its own column, or beneath the line if that is too narrow."""
    columns = _terminal_columns() if fold else 0
    for line in lines:
        if len(line) <= columns or columns < _NARROWEST_COLUMN:
            yield line
            continue
        from textwrap import wrap

        beside = columns - indent >= _NARROWEST_COLUMN
        margin = indent if beside else 4
        parts = wrap(line[indent:], columns - margin, break_long_words=False, break_on_hyphens=False)
        yield line[:indent] + parts.pop(0) if beside and parts else line[:indent].rstrip()
        yield from (" " * margin + part for part in parts)


def format_time(seconds: float | None) -> str | None:
    """Local time."""
    return None if seconds is None else time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))


def format_elapsed(seconds: float) -> str:
    """A duration, rounded to what a glance needs."""
    seconds = max(seconds, 0)
    step = 0.01 if seconds < 10 else 1 if seconds < 3600 else 60
    return format_duration(round(seconds / step) * step)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _cell(value: object) -> str:
    return "-" if value is None else printable(str(value))
