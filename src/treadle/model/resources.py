"""Amounts of resources, by name."""

import re
from typing import Final, TypeAlias

from treadle.model.errors import Invalid
from treadle.model.units import format_number, format_size, parse_size

CPUS: Final = "cpus"
MEMORY: Final = "memory"
GPUS: Final = "gpus"

Resources: TypeAlias = dict[str, int | float]
"""Memory is in bytes and counted in whole MiB. All else is counted to a thousandth."""

MOST_BYTES: Final = 1 << 60
MOST_UNITS: Final = 10**9
MOST_GPUS_ON_A_NODE: Final = 1024


def parse_amount(name: str, value: object) -> int | float:
    """The amount of one resource, from an option, a file or a Python argument."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise Invalid(f"{name} must be a {'size such as 4G' if name == MEMORY else 'number'}, not {value!r}.")
    if name == MEMORY:
        amount: float = parse_size(str(value))
    else:
        try:
            amount = float(value)
        except (ValueError, OverflowError):
            raise Invalid(f"{name} must be a number such as 2 or 0.5, not '{value}'.") from None
    check_resources({name: amount})
    return int(amount) if amount == int(amount) else amount


def check_resources(resources: Resources) -> None:
    for name, amount in resources.items():
        if not re.fullmatch(r"[A-Za-z][\w./-]{0,99}", name, re.ASCII):
            raise Invalid(f"{name!r} is not a resource name. Start with a letter; then use letters, digits or . / _ -")
        most = MOST_BYTES if name == MEMORY else MOST_UNITS
        if not 0 <= amount <= most:
            raise Invalid(f"{name} must be between 0 and {format_amount(name, most)}, not {amount}.")


def format_amount(name: str, amount: float) -> str:
    return format_size(amount) if name == MEMORY else format_number(amount)


def format_resources(resources: Resources) -> str:
    """Such as `2 CPUs, 4G memory, 1 GPU`. Zeros are left out, unless there is nothing else."""
    shown = {name: amount for name, amount in resources.items() if amount} or resources
    return ", ".join(f"{format_amount(name, amount)} {_noun(name, amount)}" for name, amount in shown.items()) or "none"


def _noun(name: str, amount: float) -> str:
    return name[:3].upper() + ("" if amount == 1 else "s") if name in (CPUS, GPUS) else name
