"""Hadoop's spellings of numbers, lists of people, and resources. Each parser raises Invalid."""

import re
from collections.abc import Callable
from typing import Final

from treadle.config.problems import shown
from treadle.hadoop.acls import people_in
from treadle.model.errors import Invalid, did_you_mean, listed
from treadle.model.resources import CPUS, GPUS, MEMORY, check_resources
from treadle.model.settings import EVERY_RESOURCE, Basis, Part, People, Portion
from treadle.model.units import MIB

DECIMAL: Final = r"[+-]?(?:\d{1,18}(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d{1,2})?"
NOTHING: Final[Portion] = {EVERY_RESOURCE: Part(Basis.PARENT, 0.0)}
EVERYTHING: Final[Portion] = {EVERY_RESOURCE: Part(Basis.PARENT, 1.0)}
RESOURCE_NAMES: Final = {"memory": MEMORY, "memory-mb": MEMORY, "vcores": CPUS, "yarn.io/gpu": GPUS, "gpu": GPUS}
_UNITS: Final = {"p": 1e-12, "n": 1e-9, "u": 1e-6, "m": 1e-3, "": 1.0} | {
    unit: float(base**power)
    for base, units in ((1000, "k M G T P"), (1024, "Ki Mi Gi Ti Pi"))
    for power, unit in enumerate(units.split(), 1)
}


def number(text: str) -> float:
    if not (match := re.fullmatch(rf"({DECIMAL})[fFdD]?", text.strip(), re.ASCII)):
        raise Invalid(f"{shown(text.strip())} is not a number. Write it like 2 or 0.5, with no unit.")
    return float(match[1])


def whole(text: str) -> int:
    if not re.fullmatch(r"[+-]?\d{1,19}|0[xX][\da-fA-F]{1,15}", text.strip(), re.ASCII):
        raise Invalid(f"{shown(text.strip())} is not a whole number. Write digits only.")
    return min(int(text, 16 if "x" in text.lower() else 10), 10**15)


def count(text: str) -> int:
    """As a limit, where Hadoop lets nothing past a negative one."""
    return max(whole(text), 0)


def between(least: float, most: float) -> Callable[[str], float]:
    def parse(text: str) -> float:
        if not least <= (value := number(text)) <= most:
            raise Invalid(f"{value:g} is out of range. Write a number from {least:g} to {most:g}.")
        return value

    return parse


not_negative: Final = between(0, 1e6)


def one_of(*words: str) -> Callable[[str], str]:
    spellings = {word.lower(): word for word in words}

    def parse(text: str) -> str:
        if (word := spellings.get(text.strip().lower())) is None:
            raise Invalid(f"{shown(text.strip())} is not one of {listed(words, 20)}.{did_you_mean(text, words)}")
        return word

    return parse


def names(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for part in re.split(r"[,\n]", text) if (name := part.strip())))


def class_name(text: str) -> str:
    return text.strip().rpartition(".")[2]


def fraction(percent: float) -> float:
    """Shifts the decimal point in the text, so that 33.3 is written back as 33.3%."""
    return float(f"{percent:.10f}e-2")


def people(text: str) -> People:
    """`users groups`, where a leading space means groups only, unless the value was plainly laid out by an editor."""
    plain = text.strip()
    if "\n" in text or re.search(r"[^,\s]\s+[^,\s]", plain):
        text = plain
    if odd := [name for name in names(text.partition(" ")[0]) if name.startswith("@")]:
        raise Invalid(f"{shown(odd[0])} cannot be a user. Write users, one space, then groups: 'USER,USER GROUP'.")
    return tuple(dict.fromkeys(people_in(text.replace("\n", ","))))


def resource_name(name: str) -> str:
    ours = RESOURCE_NAMES.get(name.strip().lower(), name.strip())
    if ours.lower() in ("cpu", "cores", "vcore", "vcpus", "mem", "ram"):
        raise Invalid(f"There is no resource {shown(ours)}. Write vcores or memory-mb.")
    check_resources({ours: 0})
    return ours


def amount(name: str, text: str, unit_of_type: str = "") -> int:
    """Memory in bytes, where a bare number counts MiB; any other resource in the unit that its type declares."""
    match = re.fullmatch(r"(\d{1,19}(?:\.\d*)?)\s*([A-Za-z]*)", text.strip(), re.ASCII)
    if not match or match[2] not in _UNITS:
        raise Invalid(f"{shown(text.strip())} is not an amount of {name}. Write it like 4096 or 4Gi, not negative.")
    own_unit = "Mi" if name == MEMORY else unit_of_type
    units = int(float(match[1]) * _UNITS[match[2] or own_unit] / _UNITS[own_unit] * (1 + 1e-12))
    return min(units, 1 << 39) * MIB if name == MEMORY else min(units, 10**9)


def unit(text: str) -> str:
    if text.strip() not in _UNITS:
        raise Invalid(f"{shown(text.strip())} is not a unit. Write one of {listed(filter(None, _UNITS), 20)}.")
    return text.strip()


def pairs(text: str) -> dict[str, str]:
    """`name=value, ...`, by Treadle's name for each resource."""
    split = [pair.partition("=") for pair in names(text)]
    if not split or not all(name.strip() and value.strip() for name, _, value in split):
        raise Invalid(f"{shown(text.strip())} is not a list of resources. Write it like memory-mb=4096,vcores=2.")
    return {resource_name(name): value.strip() for name, _, value in split}
