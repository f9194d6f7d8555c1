"""Kinds of value with units: durations, sizes, percentages, resources and portions. All are written exactly."""

import math
import re
from decimal import Decimal
from typing import Any, Final

from treadle.config.kinds import MOST_NUMBER, Kind, Number, Reading
from treadle.config.problems import Problems, shown
from treadle.model.errors import Invalid
from treadle.model.resources import MEMORY, Resources, check_resources, parse_amount
from treadle.model.settings import EVERY_RESOURCE, Basis, Part, Portion
from treadle.model.units import format_duration, format_size, parse_duration, parse_size

_DECIMAL: Final = r"([+-]?(?:\d+(?:\.\d*)?|\.\d+))"
_BASES: Final = "parent|cluster|rest|guarantee|fair share|free"
_PERCENT: Final = re.compile(_DECIMAL + rf"\s*%(?:\s*of\s+(?:the\s+)?({_BASES}))?", re.IGNORECASE)
_SHARES: Final = re.compile(_DECIMAL + r"\s*shares?", re.IGNORECASE)
_PLAIN_NUMBER: Final = Number()


def _digits(number: float, shift: int = 0) -> str:
    """Shifts the decimal point in the text, since multiplying by 100 would not read back as the same number."""
    return format(Decimal(repr(number)).scaleb(shift).normalize(), "f")


def spell_percent(fraction: float) -> str:
    return _digits(fraction, shift=2) + "%"


class Duration(Number):
    def __init__(self, *, never: bool = False, zero: bool = True) -> None:
        super().__init__(endless="never" if never else None)
        self.zero = zero

    def read(self, value: Any, key: str, reading: Reading) -> float:
        if self.is_endless(value):
            return math.inf
        if isinstance(value, bool) or not isinstance(value, str | int | float):
            raise Invalid(f'Write a duration in quotes, such as "90s" or "2h", not {shown(value)}.')
        if isinstance(value, str):
            text = value.strip()
            return float(text) if reading.bare_seconds and re.fullmatch(_DECIMAL, text) else parse_duration(text)
        if reading.bare_seconds or value < 0:
            return super().read(value, key, reading)
        return parse_duration(str(value))

    def check(self, value: float, key: str, problems: Problems) -> None:
        super().check(value, key, problems)
        if value == 0 and not self.zero:
            raise Invalid("This cannot be 0. Write a longer time" + (', or "never".' if self.endless else "."))

    def mention(self, value: float) -> str:
        return self.write(value) if 0 <= value <= MOST_NUMBER or value == math.inf else f"{super().mention(value)}s"

    def write(self, value: float) -> str:
        if value == math.inf:
            return "never"
        text = format_duration(value)
        return text if parse_duration(text) == value else _digits(value) + "s"


class Age(Duration):
    """Of what is to be deleted. Whoever writes "6m" here may mean months."""

    def read(self, value: Any, key: str, reading: Reading) -> float:
        if found := re.fullmatch(r"\s*(\d+)\s*[mM]\s*", str(value)):
            months = f"{found[1]}min for minutes, or {int(found[1][:9]) * 31}d for months"
            raise Invalid(f"{shown(value)} is ambiguous, and what is deleted does not come back. Write {months}.")
        return super().read(value, key, reading)

    def write(self, value: float) -> str:
        return re.sub(r"^\d+m$", r"\g<0>in", super().write(value))


class Size(Kind):
    def read(self, value: Any, key: str, reading: Reading) -> int:
        if isinstance(value, bool) or not isinstance(value, str | int | float):
            raise Invalid(f'Write a size in quotes, such as "500M" or "10G", not {shown(value)}.')
        return parse_size(str(value))

    def check(self, value: int, key: str, problems: Problems) -> None:
        if not 0 < value < 1 << 53:
            raise Invalid('This size is out of range. Write one such as "500M" or "10G".')

    def write(self, value: int) -> Any:
        return spell_amount(MEMORY, value)


class Percentage(Number):
    def __init__(self) -> None:
        super().__init__(most=1)

    def read(self, value: Any, key: str, reading: Reading) -> float:
        match = _PERCENT.fullmatch(value.strip()) if isinstance(value, str) else None
        if not match or match[2]:
            raise Invalid(f'Write a percentage in quotes, such as "25%", not {shown(value)}.')
        return float(match[1] + "e-2")

    def mention(self, value: float) -> str:
        return spell_percent(value)

    def write(self, value: float) -> str:
        return spell_percent(value)


def read_amount(name: str, value: object) -> int | float:
    if isinstance(value, dict):
        raise Invalid("This is a table. If the resource's name has a dot in it, put the name in quotes.")
    return parse_amount(name, value)


def spell_amount(name: str, amount: float) -> Any:
    if name != MEMORY:
        return _PLAIN_NUMBER.write(amount)
    whole = math.ceil(amount)
    spellings = (format_size(whole), f"{whole >> 20}M")
    return next((text for text in spellings if parse_size(text) == whole), f"{whole}B")


class Amounts(Kind):
    def read(self, value: Any, key: str, reading: Reading) -> dict[str, Any]:
        if not isinstance(value, dict):
            raise Invalid(f'Write a table such as {{ cpus = 4, memory = "16G" }}, not {shown(value)}.')
        found = {}
        for name, amount in value.items():
            try:
                refuse_misspelt(name)
                found[name] = self.read_one(name, amount)
            except Invalid as error:
                reading.add(f"{key}.{name}", error)
        return found

    def read_one(self, name: str, value: object) -> Any:
        return read_amount(name, value)

    def check(self, value: Resources, key: str, problems: Problems) -> None:
        check_resources(value)

    def write(self, value: Resources) -> Any:
        return {name: spell_amount(name, amount) for name, amount in value.items()}


_MEANT: Final = {
    spelling: name
    for name, spellings in [
        ("cpus", "cpus cpu cores vcores vcpus"),
        ("memory", "memory mem ram memory-mb"),
        ("gpus", "gpus gpu"),
    ]
    for spelling in spellings.split()
}


def refuse_misspelt(name: str) -> None:
    """Any name is a resource, so a limit on `cpu` would silently limit nothing."""
    if (meant := _MEANT.get(name.lower(), name)) != name:
        raise Invalid(f"Treadle calls this resource '{meant}'. Write that instead.")


class Portions(Amounts):
    def __init__(self, *, guarantee: bool = False, masters: bool = False) -> None:
        self.guarantee, self.masters = guarantee, masters

    def read(self, value: Any, key: str, reading: Reading) -> Portion:
        if isinstance(value, dict):
            return super().read(value, key, reading)
        if part := _relative_part("0%" if value == 0 and value is not False else value):
            return {EVERY_RESOURCE: part}
        shares = ', "2 shares"' if self.guarantee else ""
        fault = "is negative" if str(value).startswith("-") else "does not say how much of what"
        raise Invalid(
            f'{shown(value)} {fault}. Write it like "60%", "30% of cluster"{shares} or {{ cpus = 8, memory = "32G" }}.'
        )

    def read_one(self, name: str, value: object) -> Part:
        if part := _relative_part(value):
            return part
        return Part(Basis.ABSOLUTE, read_amount("amount" if name == EVERY_RESOURCE else name, value))

    def check(self, value: dict[str, Any], key: str, problems: Problems) -> None:
        for name, part in value.items():
            if part.value < 0:
                raise Invalid(f"{shown(_spell_part('', part))} is negative. Write 0 or more.")
            if not part.value <= MOST_NUMBER and (part.basis is not Basis.ABSOLUTE or name == EVERY_RESOURCE):
                raise Invalid(f"{part.value} is out of range. Write a smaller number.")
            if part.basis in (Basis.REST, Basis.SHARES) and not self.guarantee:
                raise Invalid(f"'{_spell_part(name, part)}' can only be a guarantee. Write a percentage or amounts.")
            if part.basis in (Basis.GUARANTEE, Basis.FAIR_SHARE, Basis.FREE) and not self.masters:
                raise Invalid(f"'{_spell_part(name, part)}' can only limit masters. Write a percentage or amounts.")
            if name != EVERY_RESOURCE:
                check_resources({name: part.value if part.basis is Basis.ABSOLUTE else 0})

    def write(self, value: dict[str, Any]) -> Any:
        if len(value) == 1 and (part := value.get(EVERY_RESOURCE)) and part.basis is not Basis.ABSOLUTE:
            return _spell_part(EVERY_RESOURCE, part)
        return {name: _spell_part(name, part) for name, part in value.items()}


def _relative_part(value: object) -> Part | None:
    text = value.strip() if isinstance(value, str) else ""
    if percent := _PERCENT.fullmatch(text):
        return Part(Basis((percent[2] or "parent").lower()), float(percent[1] + "e-2"))
    if shares := _SHARES.fullmatch(text):
        return Part(Basis.SHARES, float(shares[1]))
    return None


def _spell_part(name: str, part: Part) -> Any:
    if part.basis is Basis.ABSOLUTE:
        return spell_amount(name, part.value)
    if part.basis is Basis.SHARES:
        return _digits(part.value) + (" share" if part.value == 1 else " shares")
    return spell_percent(part.value) + ("" if part.basis is Basis.PARENT else f" of {part.basis}")
