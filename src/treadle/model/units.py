"""Sizes and durations, as people type and read them."""

import math
import re
from typing import Final

from treadle.model.errors import Invalid

MIB: Final = 1 << 20
_SIZE_UNITS: Final = "BKMGTP"
_NUMBER: Final = r"(\d{1,18}(?:\.\d*)?|\.\d+)"
_SECONDS_IN: Final = {
    spelling: seconds
    for seconds, spellings in [
        (0.001, "ms"),
        (1, "s sec secs second seconds"),
        (60, "m min mins minute minutes"),
        (3600, "h hr hrs hour hours"),
        (86400, "d day days"),
        (604800, "w week weeks"),
    ]
    for spelling in spellings.split()
}


def parse_size(text: str) -> int:
    """Bytes in `512M`, `1.5G`, `4GiB` or `4 gb`. Multiples are binary."""
    if re.fullmatch(_NUMBER, text.strip()):
        if float(text) == 0:
            return 0
        raise Invalid(f"The size '{text}' has no unit. Write {text.strip()}M or {text.strip()}G.")
    match = re.fullmatch(_NUMBER + r"\s*(?:([KMGTP])I?B?|B)", text.strip().upper())
    if not match:
        raise Invalid(f"'{text}' is not a size. Write it like 512M, 1.5G or 4GiB.")
    return math.ceil(float(match[1]) * (1 << 10 * _SIZE_UNITS.index(match[2] or "B")))


def format_size(size_bytes: float) -> str:
    power = min(max(int(size_bytes).bit_length() - 1, 0) // 10, len(_SIZE_UNITS) - 1)
    return format_number(size_bytes / (1 << 10 * power), decimals=2) + _SIZE_UNITS[power]


def parse_duration(text: str) -> float:
    """Seconds in `90s`, `1h30m`, `2d`, `01:30:00` or `2-00:00:00`."""
    plain = text.strip().lower()
    if clock := re.fullmatch(r"(?:(\d{1,9})-)?(\d{1,9}):([0-5]?\d):([0-5]?\d)", plain):
        days, hours, minutes, seconds = (int(part or 0) for part in clock.groups())
        return float(((days * 24 + hours) * 60 + minutes) * 60 + seconds)
    if re.fullmatch(_NUMBER, plain):
        if float(plain) == 0:
            return 0.0
        raise Invalid(f"The duration '{text}' has no unit. Write {plain}s, {plain}m or {plain}h.")
    if pair := re.fullmatch(r"(\d+):(\d+)", plain):
        raise Invalid(f"The duration '{text}' is ambiguous. Write {pair[1]}m{pair[2]}s or {pair[1]}h{pair[2]}m.")
    term = _NUMBER + r"\s*([a-z]+)\s*"
    terms = re.findall(term, plain) if re.fullmatch(f"(?:{term})+", plain) else []
    if not terms or any(unit not in _SECONDS_IN for _, unit in terms):
        raise Invalid(f"'{text}' is not a duration. Write it like 90s, 15m, 1h30m, 2d or 01:30:00.")
    return float(sum(float(number) * _SECONDS_IN[unit] for number, unit in terms))


def format_duration(seconds: float) -> str:
    """Exact to the millisecond, and readable by `parse_duration`. Round first for a shorter text."""
    text, left = "", round(seconds, 3)
    for unit in "dhm":
        count, left = divmod(left, _SECONDS_IN[unit])
        text += f"{count:.0f}{unit}" if count else ""
    return text + format_number(left) + "s" if left or not text else text


def format_number(number: float, decimals: int = 3) -> str:
    return f"{number:.{decimals}f}".rstrip("0").rstrip(".")
