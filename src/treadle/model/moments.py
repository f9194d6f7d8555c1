"""Points in time, as people type and read them. With no zone given, they are in this machine's."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Final

from treadle.model.errors import Invalid, did_you_mean
from treadle.model.units import parse_duration

_EXAMPLES: Final = "Write it like 'Friday 9:00', 'tomorrow 2pm', '2027-03-05 09:00', 'now' or 'in 2h'."
_ZONE: Final = re.compile(
    r"\s*(?:\b([a-z]+/[\w/+-]+)|(?:(?:\butc|\bgmt|(?<=:\d\d)|(?<=[\d ][ap]m))\s*([+-]\d\d?(?::?\d\d)?))"
    r"|(?:\b|(?<=\d))(utc|gmt|z))$",
    re.IGNORECASE,
)
_SPAN: Final = re.compile(r"(?:(?<![\d:t])\d\d?:\d\d|[ap]m)-\d\d?(?::\d\d)?$", re.IGNORECASE)  # Not ISO 8601's.
_WORDS: Final = {
    r"\bnoon\b": "12:00",
    r"\bmidnight\b": "24:00",
    r"\b(at|on|this)\b": "",
    r"([ap])\.m\.?": r"\1m",
    r"(?<=\d)h$": ":00",
}
_WEEKDAY: Final = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*\b,?")
_WEEKDAYS: Final = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_PRINTED: Final = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d UTC")


def zone_named(name: str) -> tzinfo:
    from zoneinfo import ZoneInfo, available_timezones

    if name.upper() in ("UTC", "GMT", "Z"):
        return UTC
    if offset := re.fullmatch(r"(?:UTC|GMT)?([+-])([01]?\d)(?::?([0-5]\d))?", name.upper()):
        return timezone(int(offset[1] + "1") * timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0)))
    known = {each.lower(): each for each in available_timezones() if "/" in each}
    if name.lower() not in known:
        hint = did_you_mean(name, known.values()) or " Write it like Europe/Berlin, UTC or +02:00."
        raise Invalid(f"There is no time zone '{name}'.{hint}")
    return ZoneInfo(known[name.lower()])


def split_zone(text: str) -> tuple[str, tzinfo | None]:
    """The text without a zone at its end, and that zone."""
    if _SPAN.search(text.strip()[:200]):
        raise Invalid(
            f"'{text}' could be a span of time, or a time with its offset from UTC. "
            "Give a start and an end apart, or put a space before the offset."
        )
    found = _ZONE.search(text.strip()[:200])
    return (text.strip()[: found.start()], zone_named(found[1] or found[2] or found[3])) if found else (text, None)


def is_time_of_day(text: str) -> bool:
    return bool(re.fullmatch(r"noon|\d\d?(:\d\d){0,2} ?(h|[ap]\.?m\.?)?", split_zone(text)[0].strip().lower()))


def parse_moment(
    text: str, now: float, zone: tzinfo | None = None, after: float | None = None, examples: str = _EXAMPLES
) -> float:
    """Seconds since the epoch. What the text leaves open makes it the first such time after `after`, or after now."""
    plain, own_zone = split_zone(text)
    plain, zone = plain.strip().lower(), own_zone or zone
    if plain == "now":
        return now
    if relative := re.fullmatch(r"(?:in |(?:now ?)?\+ ?)(.+)", plain):
        return now + parse_duration(relative[1])
    for word, meaning in _WORDS.items():
        plain = re.sub(word, meaning, plain).strip()
    plain, next_day = re.subn(r"\b24:00(:00)?$", "00:00", plain)
    first = datetime.fromtimestamp(now if after is None else after, zone).replace(tzinfo=None)
    if day := re.match(r"(today|tomorrow),?", plain):
        date = datetime.fromtimestamp(now, zone).date() + timedelta(days=day[1] == "tomorrow")
        plain = f"{date}{plain[day.end() :]}"
    weekday = _WEEKDAY.search(plain)
    wall, dated, has_year = _read(text, _WEEKDAY.sub("", plain).strip(), first.year, examples)
    if dated:
        if not has_year and wall.date() < first.date():
            wall = _read(text, _WEEKDAY.sub("", plain).strip(), first.year + 1, examples)[0]
        if weekday and _WEEKDAYS.index(weekday[1]) != wall.weekday():
            raise Invalid(f"In '{text}', {wall:%Y-%m-%d} is a {wall:%A}. Correct the date or the day.")
    else:
        wall = datetime.combine(first.date(), wall.time())
        wall += timedelta(days=(_WEEKDAYS.index(weekday[1]) - wall.weekday()) % 7 if weekday else 0)
        # This minute counts as now for a start. An end must come after its start.
        passed = first.replace(second=0, microsecond=0) - timedelta(seconds=after is None)
        if wall + timedelta(days=next_day) <= (passed if after is None else first):
            wall += timedelta(days=7 if weekday else 1)
    return _only_reading(text, wall + timedelta(days=next_day), zone)


def _read(text: str, plain: str, year: int, examples: str) -> tuple[datetime, bool, bool]:
    """The time on the wall, whether the text has a date, and whether it has a year."""
    from dateutil import parser

    def no_names(name: str | None, offset: int | None) -> None:
        if name or offset is not None:
            raise Invalid(f"The zone in '{text}' is not clear. Write it like Europe/Berlin, UTC or +02:00.")

    if not re.search(r"\d:\d\d|\d ?[ap]m\b", plain):
        problem = "has no time of day" if re.search(r"\d", plain) or not plain else "is not a time"
        raise Invalid(f"'{text}' {problem}. {examples}")
    try:
        # What differs between two defaults was not in the text.
        one, other, day_first = (
            parser.parse(plain[:200].upper(), default=default, dayfirst=swapped, tzinfos=no_names)
            for default, swapped in (
                (datetime(year, 1, 1), False),
                (datetime(2000, 3, 2), False),
                (datetime(year, 1, 1), not re.match(r"\d{4}", plain)),
            )
        )
    except (ValueError, OverflowError):
        raise Invalid(f"'{text}' is not a time. {examples}") from None
    if one != day_first:
        raise Invalid(f"'{text}' could be in {one:%B} or in {day_first:%B}. Write it like {one:%Y-%m-%d %H:%M}.")
    if (one.day == other.day) != (one.month == other.month) or not 1970 < one.year < 9000:
        raise Invalid(f"'{text}' has only part of a date. {examples}")
    return one, one.day == other.day, one.year == other.year


def _only_reading(text: str, wall: datetime, zone: tzinfo | None) -> float:
    first, second = (wall.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
    if first != second:
        what = "comes twice" if first < second else "is skipped"
        raise Invalid(f"'{text}' {what} when the clocks change. Add the offset from UTC, such as +02:00.")
    return first


def clock_shifts(start: float, every: float, times: int, zone: tzinfo | None) -> dict[int, float]:
    """What keeps occurrences that are whole days apart at the same time on the wall."""
    if every % 86400 or every * times > 200 * 365 * 86400:
        return {}
    first = datetime.fromtimestamp(start, zone)
    shifts = (
        (first + timedelta(seconds=number * every)).timestamp() - start - number * every for number in range(times)
    )
    return {number: round(shift) for number, shift in enumerate(shifts) if round(shift)}


def format_local(seconds: float, zone: tzinfo | None = None) -> str:
    """Such as `Fri 2027-01-08 09:00 +01:00`, which `parse_moment` reads back."""
    moment = datetime.fromtimestamp(-(-seconds // 1), UTC).astimezone(zone)
    offset = moment.isoformat()[-6:] if moment.utcoffset() else "UTC"
    return f"{moment:%a %Y-%m-%d %H:%M}{f':{moment:%S}' if moment.second else ''} {offset}"


def localized(text: str, zone: tzinfo | None = None) -> str:
    """A message of the core's, with its times in this zone."""
    return _PRINTED.sub(lambda found: format_local(datetime.fromisoformat(found[0][:-4] + "Z").timestamp(), zone), text)
