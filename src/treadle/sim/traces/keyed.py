"""Tables whose columns are the keys of a scenario's [[job]] or [[node]]."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from functools import partial
from typing import Any, Final

import tomli

from treadle.config.kinds import Reading
from treadle.model.errors import Invalid, did_you_mean, listed
from treadle.sim.entries import JOB, Entry, stated_count
from treadle.sim.traces.dates import EPOCH_AS_DAYS, Dates
from treadle.sim.traces.tables import Cells, Table, column_name, find_table
from treadle.sim.traces.trace import Skip, Trace

_TEXTS: Final = {"name", "user", "queue", "partition", "rack", "launch_error", "prefer", "only", "avoid"}
_NAME_LISTS: Final = {"groups", "after", "after_any"}
_VALUE_LISTS: Final = {"duration", "exit_code"}
_PAIRS: Final = {"master", "resource", "resources", "require", "attributes"}
_FLAG_KEYS: Final = {"gang", "no_preempt", "spread", "master"}
_FLAGS: Final = dict.fromkeys(("true", "yes", "y", "1"), True) | dict.fromkeys(("false", "no", "n", "0"), False)
_LAST_LIKELY_DAY: Final = EPOCH_AS_DAYS + 80 * 365
_DECIMAL_WITH_UNIT: Final = re.compile(r"\d+,\d\d? ?[a-z]+", re.IGNORECASE)
_TIME_OF_DAY: Final = re.compile(r"(\d\d?)(:\d\d:\d\d) ?([AP])M", re.IGNORECASE)  # A spreadsheet took it for one.
# A column of such a name is meant to count, so to pass it over would give a wrong result.
_MATTERS: Final = re.compile("cpu|core|gpu|mem|time|durat|submit|arriv|start|task|limit|queue|prio", re.IGNORECASE)


class Keyed:
    """Turns a table's rows into entries as a scenario would hold them."""

    def __init__(self, table: Table, kind: Entry, noun: str) -> None:
        table.require_unique()
        self.table, self._keys = table, keys_by_column(kind)
        names = list(self._keys.values())
        self.passed_over = [each for each in table.headings if column_name(each) not in {"", *self._keys}]
        for heading in self.passed_over:
            if get_close_matches(column_name(heading), self._keys, cutoff=0.8) or _MATTERS.search(heading):
                fix = did_you_mean(heading, names) or f" The keys are {listed(names, len(names))}."
                raise Invalid(f"The column '{heading}' is not one of a {noun}'s keys. Rename or remove it.{fix}")
        at = table.columns.index("at") if "at" in table.columns else None
        times = [text for _, cells in table.rows if at is not None and at < len(cells) and (text := cells[at].strip())]
        self._dates = Dates(times)
        self._dated = bool(times) and self._dates.seconds(times[0]) is not None
        if len(times) > 1 and all(EPOCH_AS_DAYS < (table.number(text) or 0) < _LAST_LIKELY_DAY for text in times):
            raise Invalid(
                f"In the column 'at', {times[0]} may be seconds or a spreadsheet's count of days. "
                "Save dates as 2024-12-31 23:59:00, or write an s after the first number of seconds."
            )

    def require_date(self, cells: Cells) -> None:
        """Beside dates, a number of seconds would be a time in 1970."""
        if self._dated and self._dates.seconds(cells.get("at", "")) is None:
            raise Skip("its at is not a date, as that of the first job is", repr(cells.get("at", "")))

    def entry(self, cells: Cells) -> dict[str, Any]:
        keys = self._keys
        return {keys[column]: self._value(keys[column], text) for column, text in cells.items() if column in keys}

    def _value(self, key: str, text: str) -> object:
        if key in _TEXTS:
            return text
        if key in _FLAG_KEYS and text.lower() in _FLAGS:
            return _FLAGS[text.lower()]
        if text[0] in "[{":
            try:
                return tomli.loads(f"value = {text}")["value"]
            except (ValueError, RecursionError):
                raise Skip(f"its {key} is not a list or table as a scenario has them", text) from None
        if key in _NAME_LISTS:
            return _parts(text, ",;|")
        if key in _PAIRS and "=" in text:
            pairs = (part.partition("=") for part in _parts(text, ",;"))
            return {name.strip(): value.strip() for name, _, value in pairs}
        if (number := self.table.number(text)) is not None:
            return number
        if self.table.separator != "," and _DECIMAL_WITH_UNIT.fullmatch(text):
            return text.replace(",", ".")
        if clock := _TIME_OF_DAY.fullmatch(text):
            return f"{int(clock[1]) % 12 + 12 * (clock[3].upper() == 'P'):02}{clock[2]}"
        if key in _VALUE_LISTS and len(parts := _parts(text, ",;|")) > 1:
            return [self._value(key, part) for part in parts]
        return (self._dates.seconds(text) if key == "at" else None) or text


def _parts(text: str, separators: str) -> list[str]:
    return [part.strip() for part in re.split(f"[{separators}]", text) if part.strip()]


def keys_by_column(kind: Entry) -> dict[str, str]:
    return {column_name(key): key.replace("-", "_") for key in kind.kinds}


def is_header(keys: Iterable[str], columns: set[str]) -> bool:
    return len(columns.intersection(keys)) >= 2 or columns in ({"duration"}, {"cpus"})


def read(lines: list[str]) -> Trace | None:
    table = find_table(lines, partial(is_header, keys_by_column(JOB)))
    if table is None:
        return None
    trace = Trace("a table of jobs")
    trace.foreign = False
    keyed = Keyed(table, JOB, "job")
    if keyed.passed_over:
        trace.notes.append(f"Columns that are no job keys, and were passed over: {listed(keyed.passed_over)}.")
    if "duration" not in table.columns:
        trace.notes.append("There is no column 'duration', so no task ends by itself.")
    return trace.read(table.rows, partial(_job, trace, keyed))


def _job(trace: Trace, keyed: Keyed, row: list[str]) -> None:
    cells = keyed.table.named(row)
    entry = keyed.entry(cells)
    if not entry or (len(entry) == 1 and len(keyed.table.columns) > 2 and not _TEXTS.isdisjoint(entry)):
        raise Skip("it holds nothing but a remark")
    keyed.require_date(cells)
    trace.check_room(stated_count(entry), 0)
    reading = Reading(bare_seconds=True)
    plans = JOB.try_read(entry, f"job[{trace.rows}]", reading)
    if plans is None:
        key, _, problem = reading.lines[0].partition(": ")
        column = key.partition(".")[2]
        raise Skip(f"its {column} is wrong" if column else "one of its values is wrong", problem)
    for plan in plans:
        trace.add_plan(plan)
