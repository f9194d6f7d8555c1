"""The options of `treadle reservation`, which are also Python keywords and scenario keys, as a ReservationSpec."""

import datetime
import math
import re
from collections.abc import Mapping
from typing import Any, Final

from msgspec import structs

from treadle.model.errors import Invalid, listed
from treadle.model.moments import clock_shifts, is_time_of_day, parse_moment, split_zone, zone_named
from treadle.model.options import (
    SIZE_OPTIONS,
    canonical_options,
    duration_option,
    flag_option,
    named_values,
    size_from_options,
    spec_from_options,
    whole_option,
)
from treadle.model.reservations import MOST_OCCURRENCES, ReservationSpec, Stage, StageOrder, occurrences

STAGE_OPTIONS: Final = (*SIZE_OPTIONS, "tasks", "gang_size", "duration")
RESERVATION_OPTIONS: Final = (
    *STAGE_OPTIONS,
    *("name", "queue", "partition", "on", "start", "end", "zone"),
    *("stage", "order", "every", "times", "users", "yarn"),
)
ALIASES: Final = {
    **dict.fromkeys(("from", "arrival"), "start"),
    **dict.fromkeys(("to", "deadline"), "end"),
    "for": "duration",
    "stages": "stage",
}
_PERIODS: Final = {"hour": "1h", "hourly": "1h", "day": "1d", "daily": "1d", "week": "1w", "weekly": "1w"}
_DAY: Final = 86400
_LOST_TO_THE_CLOCKS: Final = 2 * 3600  # Of a window this short, little or nothing might be left.
_NO_OPTIONS: Final = ReservationSpec()


def reservation_from_options(
    options: Mapping[str, object], now: float | None, base: ReservationSpec = _NO_OPTIONS
) -> ReservationSpec:
    """`base`, changed as the options say. With no `now`, as in a scenario, times are seconds from the start."""
    given = _canonical(options, RESERVATION_OPTIONS)
    if "on" in given:
        given |= _within_day(given)
    bare, zone = now is None, zone_of(given)
    names = spec_from_options({name: given.get(name) for name in ("name", "queue", "partition")})
    changes: dict[str, Any] = {name: getattr(names, name) for name in ("name", "queue", "partition") if name in given}
    if "order" in given:
        changes["order"] = _order(given["order"])
    if "yarn" in given:
        changes["yarn"] = flag_option("yarn", given["yarn"])
    if "users" in given:
        users = given["users"] if isinstance(given["users"], list | tuple) else [given["users"]]
        changes["users"] = tuple(name for each in users for name in str(each).replace(",", " ").split())
    if "every" in given:
        every = _PERIODS.get(str(given["every"]).strip().lower(), given["every"])
        if str(every).strip().isalpha():
            raise Invalid(f"every must be hour, day, week or a duration such as 14d, not {every!r}.")
        changes["every"] = duration_option("every", every, bare)
    if "times" in given:
        changes["times"] = whole_option("times", given["times"], least=1)
    spec = structs.replace(base, stages=_stages(given, base.stages, bare), **changes)
    spec = _with_times(spec, given, now, zone, exact=all(each.duration is None for each in base.stages))
    return spec if now is None else _on_the_wall(spec, base, given, zone)


def _within_day(given: dict[str, object]) -> dict[str, object]:
    """The start and the end that `on` stands for: those of the day, unless others are given."""
    day, start = given["on"], given.get("start", "0:00")
    if not is_time_of_day(str(start)) or re.search(r"\d:\d|\d ?[ap]m\b", str(day), re.IGNORECASE):
        raise Invalid("`on` takes a day, and `from` then a time of day, as in: --on Friday --from 9:00")
    if str(day).strip().lower() == "today" and "start" not in given:
        return {"start": "now", "end": given.get("end", "24:00")}
    ends_by_itself = "end" in given or ("start" in given and given.keys() & {"duration", "stage"})
    return {"start": f"{day} {start}"} | ({} if ends_by_itself else {"end": "24:00"})


def _on_the_wall(
    spec: ReservationSpec, base: ReservationSpec, given: dict[str, object], zone: datetime.tzinfo | None
) -> ReservationSpec:
    """A start keeps its time across summer time, and so does an end that was given as a time."""
    if "start" in given:
        spec = structs.replace(spec, zone=_name_of(zone))
    elif spec.zone is not None:
        zone = zone_named(spec.zone) if spec.every else None
    changed = spec.deadline != base.deadline or given.keys() & {"start", "every", "times"}
    if not (spec.every and spec.arrival and spec.deadline and changed):
        return spec
    times = min(occurrences(spec), MOST_OCCURRENCES)
    starts, ends = (clock_shifts(at, spec.every, times, zone) for at in (spec.arrival, spec.deadline))
    by_end = "end" in given or (base.end_shifts is not None and "duration" not in given)
    keeps_end = by_end and spec.deadline - spec.arrival > _LOST_TO_THE_CLOCKS
    return structs.replace(spec, clock_shifts=starts, end_shifts=ends if keeps_end else None)


def _name_of(zone: datetime.tzinfo | None) -> str | None:
    """As `zone_named` reads it back."""
    if isinstance(zone, datetime.timezone):
        return f"{datetime.datetime.now(zone):%z}"
    return str(zone) if re.fullmatch(r"UTC|\w+/[\w/+-]+", str(zone)) else None


def zone_of(options: Mapping[str, object]) -> datetime.tzinfo | None:
    """That of `zone`, or else one that the start or the end names. None is this machine's."""
    if (zone := options.get("zone")) is not None:
        return zone if isinstance(zone, datetime.tzinfo) else zone_named(str(zone).strip())
    for value in (options.get("start"), options.get("end")):
        own = split_zone(value)[1] if isinstance(value, str) else getattr(value, "tzinfo", None)
        if own is not None:
            return own
    return None


def _canonical(options: Mapping[str, object], known: tuple[str, ...]) -> dict[str, object]:
    given = canonical_options(options, (*known, *(alias for alias, name in ALIASES.items() if name in known)))
    for alias in given.keys() & ALIASES.keys():
        if ALIASES[alias] in given:
            raise Invalid(f"'{alias}' and '{ALIASES[alias]}' are the same option. Give one of them.")
        given[ALIASES[alias]] = given.pop(alias)
    return given


def _order(value: object) -> StageOrder:
    word = str(value).strip().lower().replace("_", "-").replace(" ", "-")
    if word not in list(StageOrder):
        raise Invalid(f"order must be one of {listed(StageOrder)}, not {value!r}.")
    return StageOrder(word)


def _stages(given: dict[str, object], stages: tuple[Stage, ...], bare: bool) -> tuple[Stage, ...]:
    """Sizes beside a list of stages hold for each stage that does not say otherwise."""
    common: dict[str, object] = {name: given[name] for name in STAGE_OPTIONS if name in given}
    if "stage" not in given:
        if common and len(stages) > 1:
            raise Invalid("This reservation has several stages. Give all of them again, each with `stage`.")
        return (_stage(common, stages[0] if stages else Stage(), bare),) if common or not stages else stages
    entries = given["stage"] if isinstance(given["stage"], list | tuple) else [given["stage"]]
    usual = _stage(common, Stage(), bare)
    tables = (named_values("stage", each.split(",") if isinstance(each, str) else each) for each in entries)
    return tuple(_stage(_canonical(table, STAGE_OPTIONS), usual, bare) for table in tables)


def _stage(given: dict[str, object], base: Stage, bare: bool) -> Stage:
    return Stage(
        size=base.size | size_from_options(given),
        tasks=whole_option("tasks", given["tasks"], least=1) if "tasks" in given else base.tasks,
        gang=whole_option("gang_size", given["gang_size"], least=1) if "gang_size" in given else base.gang,
        duration=duration_option("duration", given["duration"], bare) if "duration" in given else base.duration,
    )


def _with_times(
    spec: ReservationSpec, given: dict[str, object], now: float | None, zone: datetime.tzinfo | None, exact: bool
) -> ReservationSpec:
    """`exact`: until this change, it filled its whole window."""
    arrival, deadline, stages = spec.arrival, spec.deadline, spec.stages
    if "start" in given:
        arrival = _moment("start", given["start"], now, zone, _eve_of(given["start"], arrival, now, zone))
        if deadline is not None and spec.arrival is not None:
            deadline += arrival - spec.arrival  # The whole window moves.
    if "end" in given:
        after = arrival if arrival is None or spec.every else max(arrival, now or 0)
        same_days = "start" not in given or is_time_of_day(str(given["start"]))
        if now and same_days and spec.deadline and spec.deadline - (after or now) > _DAY:
            after = _eve_of(given["end"], spec.deadline - 1, now, zone) or after
        deadline = _moment("end", given["end"], now, zone, after)
    elif given.keys() & {"duration", "stage"} and arrival is not None and stages and stages[0].duration:
        # A start and a duration, with no end, mean exactly then.
        lengths = [each.duration or 0 for each in stages]
        length = sum(lengths) if spec.order in (StageOrder.IN_ORDER, StageOrder.NO_GAP) else max(lengths)
        if arrival == now and deadline is None:
            arrival = None
        elif deadline is None or deadline - arrival < length or exact:
            deadline = arrival + length
            stages = (structs.replace(stages[0], duration=None),) if len(stages) == 1 else stages
    return structs.replace(spec, arrival=arrival, deadline=deadline, stages=stages)


def _eve_of(new: object, booked: float | None, now: float | None, zone: datetime.tzinfo | None) -> float | None:
    """A new start or end that is only a time of day stays on the day that was booked."""
    if booked is None or now is None or booked < now or not is_time_of_day(str(new)):
        return None
    return datetime.datetime.fromtimestamp(booked, zone).replace(hour=0, minute=0, second=0).timestamp() - 1


def _moment(name: str, value: object, now: float | None, zone: datetime.tzinfo | None, after: float | None) -> float:
    if now is None:
        return duration_option(name, value, bare_seconds=True)
    if isinstance(value, datetime.datetime):
        return value.replace(tzinfo=value.tzinfo or zone).timestamp()
    if isinstance(value, datetime.timedelta):
        return now + value.total_seconds()
    if isinstance(value, int | float) and not isinstance(value, bool) and 1e9 < value < math.inf:
        return float(value)
    try:
        return parse_moment(str(value), now, zone, after)
    except Invalid as problem:
        raise Invalid(f"{name}: {problem}") from None
