"""`array`, `each` and `commands`: the options that give each task a value of its own."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Final, NamedTuple

from treadle.model.errors import Invalid
from treadle.model.escapes import escape_bytes

MANY_OPTIONS: Final = ("array", "each", "commands")
STANDARD_INPUT: Final = "-"


class Many(NamedTuple):
    option: str
    tasks: int
    array: str | None = None
    values: list[str] = []  # noqa: RUF012
    max_parallel: str | None = None


def read_many(options: Mapping[str, object]) -> Many | None:
    given = [name for name in (*MANY_OPTIONS, "tasks", "nodes") if name in options]
    if not given or (option := given[0]) not in MANY_OPTIONS:
        return None
    if len(given) > 1:
        raise Invalid(f"{option} and {given[1]} both say how many tasks there are. Give one of them.")
    if option == "array":
        return _array(options[option])
    source = options[option]
    if isinstance(source, str | os.PathLike):
        from treadle.client.command_lists import commands_in

        lines = read_text(source).replace("\r", "\n").split("\n")
        values = list((commands_in if option == "commands" else _items)(lines, source))
    elif isinstance(source, Iterable) and not isinstance(source, bytes | Mapping):
        values = [_value(option, item) for item in source]
        if option == "commands":
            from treadle.client.command_lists import awaited

            values = list(map(awaited, values))
    else:
        raise Invalid(f"{option} must be a file's path or a list, not {source!r}.")
    if not values:
        raise Invalid(f"There is nothing to run: {option} got no line that is not blank or a comment.")
    return Many(option, len(values), values=[escape_bytes(value) for value in values])


def read_text(path: str | os.PathLike[str]) -> str:
    """With Unix line ends. Bytes that are not text stay as they are, since they may be a file's name."""
    from json import detect_encoding

    from treadle.config.files import read_bytes

    data = read_bytes("/dev/stdin" if path == STANDARD_INPUT else os.path.expanduser(path))
    try:
        text = data.decode(detect_encoding(data), "surrogateescape")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise Invalid(f"{path} is not a text file. Save it as UTF-8, with no NUL characters.")
    return text.replace("\r\n" if "\n" in text else "\r", "\n")  # A script may hold a lone one, as for `tr -d`.


def _array(given: object) -> Many:
    from treadle.model.arrays import Array

    if isinstance(given, range) and given.step > 0:
        given = f"{given.start}-{given.stop - 1}:{given.step}"
    elif isinstance(given, list | tuple):
        given = ",".join(map(str, given))
    text, percent, most = str(given).partition("%")
    return Many("array", Array(text).count, array=text, max_parallel=most if percent else None)


def _value(option: str, item: object) -> str:
    if isinstance(item, bool) or not isinstance(item, str | int | float | os.PathLike):
        raise Invalid(f"{option} takes text, numbers and paths, not {item!r}.")
    return os.fspath(item) if isinstance(item, os.PathLike) else str(item)


def _items(lines: list[str], source: object) -> Iterator[str]:
    for number, line in enumerate(map(str.strip, lines), 1):
        if not line.startswith("#"):
            if line:
                yield line[1:] if line.startswith("\\#") else line
        elif not re.match(r"#+(\s|$)", line):
            raise Invalid(
                f"{source}, line {number}: {line[:100]!r} could be a comment or a value. "
                "For a comment, put a space after the #. For a value, put a \\ before it."
            )
