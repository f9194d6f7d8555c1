"""The kinds of value that a key can hold. Each knows how it is read from TOML, checked, and written back."""

import math
from collections.abc import Callable, Mapping
from enum import StrEnum
from typing import Any, Final

from msgspec import Struct

from treadle.config.problems import Problems, shown
from treadle.model.errors import Invalid, did_you_mean, listed

MOST_NUMBER: Final = 10**17


class Reading(Problems):
    """One pass over a TOML document."""

    def __init__(self, *, bare_seconds: bool = False) -> None:
        super().__init__()
        self.bare_seconds = bare_seconds  # Scenarios count in seconds; elsewhere a bare number is ambiguous.


class Kind:
    """`read` and `check` raise Invalid for the value itself; a kind that holds others notes their problems instead."""

    def read(self, value: Any, key: str, reading: Reading) -> Any:
        raise NotImplementedError

    def check(self, value: Any, key: str, problems: Problems) -> None:
        """Refuses what is out of range, whichever source it came from."""

    def write(self, value: Any) -> Any:
        return value

    def try_read(self, value: Any, key: str, reading: Reading) -> Any:
        """None, if the value is wrong."""
        try:
            return self.read(value, key, reading)
        except Invalid as error:
            reading.add(key, error)
            return None

    def try_check(self, value: Any, key: str, problems: Problems) -> None:
        try:
            self.check(value, key, problems)
        except Invalid as error:
            problems.add(key, error)


class Flag(Kind):
    def read(self, value: Any, key: str, reading: Reading) -> bool:
        if not isinstance(value, bool):
            raise Invalid(f"Write true or false, without quotes, not {shown(value)}.")
        return value


class Text(Kind):
    def __init__(self, *, may_be_empty: bool = False) -> None:
        self.may_be_empty = may_be_empty

    def read(self, value: Any, key: str, reading: Reading) -> str:
        if not isinstance(value, str):
            raise Invalid(f"Write text in quotes, not {shown(value)}.")
        return value.strip()

    def check(self, value: str, key: str, problems: Problems) -> None:
        if not value and not self.may_be_empty:
            raise Invalid("This is empty. Write a name, or leave it out.")


class Name(Text):
    """One of a list of people, nodes, partitions or resources."""

    def read(self, value: Any, key: str, reading: Reading) -> str:
        if "," in (name := super().read(value, key, reading)):
            raise Invalid(f'{shown(name)} would be one name. Put each in quotes of its own: ["a", "b"].')
        return name


class Number(Kind):
    def __init__(
        self, least: int = 0, most: int = MOST_NUMBER, *, whole: bool = False, endless: str | None = None
    ) -> None:
        self.least, self.most, self.whole = least, most, whole
        self.endless = endless  # The word for infinity, where that is allowed.

    def read(self, value: Any, key: str, reading: Reading) -> float:
        if self.is_endless(value):
            return math.inf
        if isinstance(value, bool) or not isinstance(value, int if self.whole else int | float):
            quotes = ", without quotes" if isinstance(value, str) else ""
            raise Invalid(f"Write a {'whole ' if self.whole else ''}number{quotes}, not {shown(value)}.")
        return value if self.whole or abs(value) > self.most else float(value)

    def is_endless(self, value: object) -> bool:
        return isinstance(value, str) and value.strip().lower() == self.endless

    def check(self, value: float, key: str, problems: Problems) -> None:
        if value < self.least:
            fault = "negative" if value < 0 <= self.least else "too small"
            raise Invalid(f"{self.mention(value)} is {fault}. Write {self.mention(self.least)} or more.")
        if not value <= self.most and not (self.endless and value == math.inf):
            raise Invalid(f"{self.mention(value)} is out of range. Write at most {self.mention(self.most)}.")

    def mention(self, value: float) -> str:
        return shown(Number.write(self, value))

    def write(self, value: float) -> Any:
        if value == math.inf and self.endless:
            return self.endless
        return int(value) if abs(value) <= MOST_NUMBER and value == int(value) else value


class Choice(Kind):
    def __init__(self, options: type[StrEnum]) -> None:
        self.options = {option.value: option for option in options}

    def read(self, value: Any, key: str, reading: Reading) -> StrEnum:
        word = str(value).strip().lower().replace("_", "-")
        if word not in self.options:
            nearest = did_you_mean(word, self.options)
            raise Invalid(f"{shown(value)} is not one of {listed(self.options, most=20)}.{nearest}")
        return self.options[word]

    def write(self, value: StrEnum) -> str:
        return str(value)


class ListOf(Kind):
    def __init__(self, item: Kind) -> None:
        self.item = item

    def read(self, value: Any, key: str, reading: Reading) -> tuple[Any, ...]:
        if not isinstance(value, list | tuple):
            raise Invalid(f'Write a list such as ["a", "b"], not {shown(value)}.')
        return tuple(self.item.read(item, key, reading) for item in value)

    def check(self, value: tuple[Any, ...], key: str, problems: Problems) -> None:
        for item in value:
            self.item.check(item, key, problems)

    def write(self, value: tuple[Any, ...]) -> list[Any]:
        return [self.item.write(item) for item in value]


class ByName(Kind):
    """A table whose keys the user chooses."""

    def __init__(self, item: Kind, example: str) -> None:
        self.item, self.example = item, example

    def read(self, value: Any, key: str, reading: Reading) -> dict[str, Any]:
        if not isinstance(value, dict):
            raise Invalid(f"Write a table such as {self.example}, not {shown(value)}.")
        found = {}
        for name, item in value.items():
            if isinstance(item, dict) and not isinstance(self.item, Table):
                reading.add(f"{key}.{name}", "This is a table. If the name has a dot in it, put the name in quotes.")
            elif (read := self.item.try_read(item, f"{key}.{name}", reading)) is not None:
                found[name] = read
        return found

    def check(self, value: dict[str, Any], key: str, problems: Problems) -> None:
        for name, item in value.items():
            self.item.try_check(item, f"{key}.{name}", problems)

    def write(self, value: dict[str, Any]) -> dict[str, Any]:
        written = {name: self.item.write(item) for name, item in value.items()}
        return Section(written) if isinstance(self.item, Table) else written


class Section(dict[str, Any]):
    """A table that is written under a [header], not inline."""


class Keys(Kind):
    """A table with fixed keys, read into a dict."""

    def __init__(self, kinds: dict[str, Kind], required: tuple[str, ...] = ()) -> None:
        self.kinds, self.required = kinds, required
        self.misplaced: Callable[[str], str] = lambda name: ""  # Says where a key of another table belongs.

    def read(self, value: Any, key: str, reading: Reading) -> Any:
        return self.read_fields(value, key, reading)

    def read_fields(self, value: Any, key: str, reading: Reading) -> dict[str, Any]:
        if not isinstance(value, dict):
            raise Invalid(f"Write a table of keys and values, not {shown(value)}.")
        prefix, fields = f"{key}." if key else "", {}
        for name, item in value.items():
            if (kind := self.kinds.get(name)) is None:
                reading.add(prefix + name, "" if reading.full else f"Unknown key.{self.fix_for(name)}")
            elif (read := kind.try_read(item, prefix + name, reading)) is not None:
                fields[name] = read
        for name in self.required:
            if name not in value:
                reading.add(prefix + name, f"This key is missing. Add a line `{name} = ...`.")
        return fields

    def fix_for(self, name: str) -> str:
        return self.misplaced(name) or did_you_mean(name, self.kinds) or f" The keys here are {listed(self.kinds, 50)}."


class Table(Keys):
    """A struct. Its keys are its fields, unless `spelled` gives a field another name."""

    def __init__(
        self,
        struct: type[Struct],
        kinds: dict[str, Kind],
        *,
        spelled: Mapping[str, str] = {},
        required: tuple[str, ...] = (),
    ) -> None:
        super().__init__(kinds, required)
        self.struct, self.spelled = struct, spelled
        blank = struct(**dict.fromkeys(required))
        self.defaults = [(field, getattr(blank, field)) for field in struct.__struct_fields__]

    def read(self, value: Any, key: str, reading: Reading) -> Any:
        fields = self.read_fields(value, key, reading)
        for field, spelling in self.spelled.items():
            if spelling in fields:
                fields[field] = fields.pop(spelling)
        return self.struct(**fields) if all(name in fields for name in self.required) else None

    def stated(self, value: Struct) -> list[tuple[str, Any]]:
        """The keys and values that differ from the defaults."""
        return [
            (self.spelled.get(field, field), item)
            for field, default in self.defaults
            if (item := getattr(value, field)) is not default and item != default
        ]

    def check(self, value: Struct, key: str, problems: Problems) -> None:
        prefix = f"{key}." if key else ""
        for name, item in self.stated(value):
            self.kinds[name].try_check(item, prefix + name, problems)

    def write(self, value: Struct) -> Section:
        return Section((name, self.kinds[name].write(item)) for name, item in self.stated(value))


class Rows(Kind):
    """A list of tables. An error names its row by the row's name, or else by its number from 1."""

    def __init__(self, row: Kind, label: Callable[[str], str] = str) -> None:
        self.row, self.label = row, label

    def read(self, value: Any, key: str, reading: Reading) -> tuple[Any, ...]:
        if not isinstance(value, list):
            header = key.rpartition(".")[2]
            raise Invalid(f"Write a list of tables, each under [[{header}]] in double brackets, not {shown(value)}.")
        rows = (
            self.row.try_read(row, row_key(key, self._name(row), number), reading)
            for number, row in enumerate(value, 1)
        )
        return tuple(row for row in rows if row is not None)

    def check(self, value: tuple[Any, ...], key: str, problems: Problems) -> None:
        for number, row in enumerate(value, 1):
            self.row.try_check(row, row_key(key, getattr(row, "name", None), number), problems)

    def write(self, value: tuple[Any, ...]) -> list[Any]:
        return [self.row.write(row) for row in value]

    def _name(self, row: object) -> str | None:
        name = row.get("name") if isinstance(row, dict) else None
        return self.label(name.strip()) if isinstance(name, str) else None


def row_key(key: str, name: object, number: int) -> str:
    return f"{key}[{name[:200] if name and isinstance(name, str) else number}]"
