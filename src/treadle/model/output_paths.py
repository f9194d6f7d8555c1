"""The patterns of `--output` and `--error`."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from operator import methodcaller
from typing import Final

from treadle.model.arrays import Array
from treadle.model.errors import Invalid, did_you_mean

_FIELDS: Final = ("job", "task", "value", "name", "node", "attempt")
_FIELD: Final = re.compile(r"\{(\w*)(?::0(\d))?\}")


def check_pattern(pattern: str) -> None:
    for name, _ in _FIELD.findall(pattern):
        if name and name not in _FIELDS:
            known = " ".join(f"{{{field}}}" for field in _FIELDS)
            raise Invalid(f"An output path has no field {{{name}}}.{did_you_mean(name, _FIELDS)} There are {known}.")


def names_each_task(pattern: str) -> bool:
    return any(name in ("", "task", "value") for name, _ in _FIELD.findall(pattern))


def check_own_files(pattern: str, values: Sequence[str], array: Array | None) -> None:
    """A task empties the file that is named after it, so no two may take the same one for their own."""
    fields = _FIELD.findall(pattern)
    widths = [int(width or 0) for name, width in fields if name in ("", "value")]
    if not widths or any(name == "task" for name, _ in fields):
        return
    fix = f"so one task could overwrite another's output. Add {{task}} to {pattern[:200]!r}."
    if array and array.overlaps():
        raise Invalid(f"The array's ranges overlap, {fix}")
    for name, count in Counter(map(methodcaller("zfill", min(widths)), values)).most_common(1):
        if count > 1:
            raise Invalid(f"The value {name[:100]!r} comes {count} times, {fix}")


def fill_pattern(pattern: str, fields: Mapping[str, object]) -> str:
    """Other fields stay as they are. What is filled in cannot lead to another folder."""

    def text(field: re.Match[str]) -> str:
        if (name := field[1] or "value") not in fields:
            return field[0]
        value = str(fields[name]).zfill(int(field[2] or 0)).replace("%", "%25").replace("/", "%2F")
        return value if value.strip(".") else value.replace(".", "%2E")

    return _FIELD.sub(text, pattern)
