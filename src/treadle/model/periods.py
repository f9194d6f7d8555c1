"""The edges of a past period, as people type them."""

import re
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import Final, TypeAlias

from treadle.model.errors import Invalid
from treadle.model.moments import parse_moment, split_zone
from treadle.model.units import parse_duration

Edge: TypeAlias = str | float | date | timedelta

_DAY: Final = 86400
_EXAMPLES: Final = "Write it like 7d, yesterday, 2027-03 or '2027-03-05 09:00'."


def past_moment(given: Edge, now: float) -> float:
    """A duration counts back from now, a day stands for its start, and what is left open means the last such time."""
    match given:
        case timedelta():
            return now - given.total_seconds()
        case datetime():
            return given.timestamp()
        case date():
            return past_moment(given.isoformat(), now)
        case int() | float():
            return given
    text, zone = split_zone(given)
    text = text.strip().lower()
    if text == "now":
        return now
    if re.search(r"[a-z]", text):  # Otherwise 09:00:00 would be nine hours ago.
        with suppress(Invalid):
            return now - parse_duration(text.removeprefix("-").removesuffix("ago"))
    if not re.search(r"[a-z]|\d[-/.:]\d", text):
        raise Invalid(f"'{given}' is not a time. {_EXAMPLES}")
    text = text.replace("yesterday", str(datetime.fromtimestamp(now, zone).date() - timedelta(days=1)))
    if re.fullmatch(r"\d{4}-\d\d?", text):
        text += "-01"
    if not re.search(r"\d:\d\d|\d ?[ap]\.?m\b|noon|midnight", text):
        text += " 00:00"
    for days in (1, 7, 364):
        try:
            moment = parse_moment(text, now, zone, after=now - days * _DAY, examples=_EXAMPLES)
        except Invalid as error:
            raise Invalid(str(error).replace(f"'{text}'", f"'{given}'")) from None
        if moment <= now:
            break
    return moment
