"""Dates as spreadsheets spell them. Which of day and month comes first is settled once, for the whole file."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Final

from treadle.model.errors import Invalid

EPOCH_AS_DAYS: Final = 25569  # In the count of days that a spreadsheet keeps a date as.
_MONTHS: Final = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_SPELT: Final = re.compile(
    r"(?:[a-z]+,? )??(\d{1,4}|[a-z]{3,9})([-/. ]) ?(\d{1,2}|[a-z]{3,9})(?:,? |[-/.] ?)(\d{1,4})"
    r"(?:(?:,? +|[t_-])(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,]\d+)?)?\s*([ap]m)?(?: ?(?:utc|gmt|z))?)?"
)
_YEAR_LAST: Final = re.compile(r"^([a-z ]+ \d\d?) (\d\d:\d\d:\d\d)(?: utc| gmt)? (\d{4})$")  # As C's ctime has it.


class Dates:
    """A time with no zone is taken as UTC: only differences matter."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._texts = texts
        self._day_first: bool | None = None

    def seconds(self, text: str) -> float | None:
        if text[4:5] == "-":
            with suppress(ValueError):
                moment = datetime.fromisoformat(text)
                return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        by_day, by_month = _read(text, day_first=True), _read(text, day_first=False)
        if by_day is None or by_month is None or by_day == by_month:
            return by_month if by_day is None else by_day
        if self._day_first is None:
            self._day_first = self._settle(text)
        return by_day if self._day_first else by_month

    def _settle(self, doubtful: str) -> bool:
        possible = {(_read(text, True) is not None, _read(text, False) is not None) for text in self._texts}
        if ((True, False) in possible) == ((False, True) in possible):
            raise Invalid(f"In the date '{doubtful}', day or month may come first. Save dates as 2024-12-31 23:59:00.")
        return (True, False) in possible


def _read(text: str, day_first: bool) -> float | None:
    if (match := _SPELT.fullmatch(_YEAR_LAST.sub(r"\1 \3 \2", " ".join(text.lower().split())))) is None:
        return None
    first, mark, second, third, hour, minute, seconds, half = match.groups()
    if len(first) == 4 and first.isdecimal():
        year, month, day = first, second, third
    elif second.isalpha() or (first.isdecimal() and (day_first or mark == ".")):
        day, month, year = first, second, third
    else:
        month, day, year = first, second, third
    with suppress(ValueError):
        return datetime(
            int(year) if len(year) > 2 else datetime.strptime(year, "%y").year,
            int(month) if month.isdecimal() else _MONTHS.index(month[:3]) + 1,
            int(day),
            int(hour) % 12 + 12 * (half == "pm") if half else int(hour or 0),
            int(minute or 0),
            int(seconds or 0),
            tzinfo=UTC,
        ).timestamp()
    return None
