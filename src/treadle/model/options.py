"""The options of `submit`, which are also job file keys, Python keywords and scenario keys, turned into a JobSpec."""

import datetime
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Final

from msgspec import structs

from treadle.model.errors import Invalid, did_you_mean, listed
from treadle.model.jobs import JobSpec, MasterSpec
from treadle.model.resources import CPUS, GPUS, MEMORY, Resources, parse_amount
from treadle.model.units import parse_duration

SIZE_OPTIONS: Final = (CPUS, MEMORY, GPUS, "resource")
SPEC_OPTIONS: Final = (
    *SIZE_OPTIONS,
    *("tasks", "max_parallel", "fail_fast", "gang", "nodes"),
    *("name", "queue", "priority", "after", "after_any", "reservation", "no_preempt"),
    *("time_limit", "retries"),
    *("partition", "prefer", "only", "avoid", "require", "spread"),
    "master",
)
_ALIASES: Final = {"mem": MEMORY, "time": "time_limit", "resources": "resource", "file": "files", "archive": "archives"}
_MOST: Final = 2**31 - 1
_NO_OPTIONS: Final = JobSpec()


def canonical_options(options: Mapping[str, object], known: Iterable[str] = SPEC_OPTIONS) -> dict[str, object]:
    """The options that are not None, each under its name in `known`. Any other name is refused."""
    names = tuple(known)
    found: dict[str, object] = {}
    spelled: dict[str, str] = {}
    for key, value in options.items():
        name = key.replace("-", "_")
        name = name if name in names else _ALIASES.get(name, name)
        if name not in names:
            hint = did_you_mean(name, names) or f" The options are {listed(names, most=len(names))}."
            raise Invalid(f"There is no option {key!r}.{hint}")
        if value is None:
            continue
        if name in found:
            raise Invalid(f"'{spelled[name]}' and '{key}' are the same option. Give one of them.")
        found[name], spelled[name] = value, key
    return found


def check_spec(options: Mapping[str, object]) -> None:
    """Among other options, and without a cluster: any job that they name is taken to exist."""
    spec_from_options({name: options.get(name) for name in SPEC_OPTIONS}, resolve_job=lambda _: 0)


def spec_from_options(
    options: Mapping[str, object],
    base: JobSpec = _NO_OPTIONS,
    *,
    resolve_job: Callable[[str], int] | None = None,
    bare_seconds: bool = False,
) -> JobSpec:
    """`base`, changed as the options say.

    `resolve_job` gives the id of a job that `after` or `after_any` names in text; without it, only ids will do.
    With `bare_seconds`, a duration may be a number of seconds.
    """
    given = canonical_options(options)
    changes: dict[str, Any] = {}
    for name, value in given.items():
        match name:
            case "name" | "queue" | "partition":
                changes[name] = _text(name, value)
            case "reservation":
                changes[name] = _text(name, getattr(value, "id", value))
            case "tasks" | "max_parallel":
                changes[name] = whole_option(name, value, least=1)
            case "retries":
                changes[name] = whole_option(name, value, least=0)
            case "priority":
                changes[name] = whole_option(name, value, least=-_MOST)
            case "fail_fast" | "gang" | "no_preempt" | "spread":
                changes[name] = flag_option(name, value)
            case "time_limit":
                changes[name] = _positive_duration(name, value, bare_seconds)
            case "after" | "after_any":
                changes[name] = _job_ids(name, value, resolve_job)
            case "prefer" | "only" | "avoid":
                changes[name] = _places(name, value)
            case "require":
                changes[name] = base.require | text_pairs(name, value)
            case "master":
                changes[name] = _master(value, bare_seconds)
    if size := size_from_options(given):
        changes["size"] = base.size | size
    if "nodes" in given:
        count = whole_option("nodes", given["nodes"], least=1)
        if changes.get("tasks", count) != count or changes.get("gang") is False:
            raise Invalid(f"nodes = {count} means a gang of {count} tasks, one on each node. Leave out tasks and gang.")
        changes.update(tasks=count, gang=True, one_per_node=True)
    return structs.replace(base, **changes)


def size_from_options(options: Mapping[str, object]) -> Resources:
    """The amounts under `cpus`, `memory`, `gpus` and `resource`. Other keys are passed over."""
    amounts = named_values("resource", options.get("resource") or {})
    for name in (CPUS, MEMORY, GPUS):
        if options.get(name) is not None:
            if name in amounts:
                raise Invalid(f"{name} is given twice, once by itself and once as a resource. Give one of them.")
            amounts[name] = options[name]
    return {name: parse_amount(name, amount) for name, amount in amounts.items()}


def duration_option(name: str, value: object, bare_seconds: bool = False) -> float:
    """Seconds."""
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if isinstance(value, datetime.time):  # TOML reads an unquoted 01:30:00 as a time of day.
        value = value.strftime("%H:%M:%S")
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise Invalid(f"{name} must be a duration such as 90s or 1h30m, not {value!r}.")
    if bare_seconds and not isinstance(value, str) and 0 <= value < math.inf:
        return float(value)
    try:
        return parse_duration(str(value))
    except Invalid as problem:
        raise Invalid(f"{name}: {problem}") from None


def flag_option(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise Invalid(f"{name} must be true or false, not {value!r}.")
    return value


def whole_option(name: str, value: object, least: int) -> int:
    try:
        number = float(value) if isinstance(value, str | int | float) and not isinstance(value, bool) else math.nan
    except (ValueError, OverflowError):
        number = math.nan
    if not number.is_integer():
        raise Invalid(f"{name} must be a whole number, not {value!r}.")
    if not least <= number <= _MOST:
        raise Invalid(f"{name} must be {f'at least {least}' if number < least else f'at most {_MOST}'}, not {value}.")
    return int(number)


def text_pairs(name: str, value: object) -> dict[str, str]:
    return {key: _text(f"{name}.{key}", item, may_be_empty=True) for key, item in named_values(name, value).items()}


def named_values(name: str, value: object) -> dict[str, object]:
    """From a table, from `KEY=VALUE`, or from a list of those."""
    if isinstance(value, Mapping):
        return {str(key): item for key, item in value.items()}
    pairs: dict[str, object] = {}
    for item in _items(value):
        key, equals, text = str(item).partition("=")
        if not (isinstance(item, str) and key.strip() and equals):
            raise Invalid(f"{name} takes NAME=VALUE, not {item!r}.")
        pairs[key.strip()] = text
    return pairs


def _items(value: object) -> list[object]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _text(name: str, value: object, may_be_empty: bool = False) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise Invalid(f"{name} must be text, not {value!r}. Put it in quotes.")
    if not may_be_empty and not str(value).strip():
        raise Invalid(f"{name} is empty. Give it a value, or leave it out.")
    return str(value) if may_be_empty else str(value).strip()


def _positive_duration(name: str, value: object, bare_seconds: bool) -> float:
    seconds = duration_option(name, value, bare_seconds)
    if seconds <= 0:
        raise Invalid(f"{name} must be longer than 0s, not {value}.")
    return seconds


def _places(name: str, value: object) -> tuple[str, ...]:
    places = (_text(name, place) for item in _items(value) for place in _text(name, item).split(","))
    return tuple(dict.fromkeys(places))


def _job_ids(name: str, value: object, resolve_job: Callable[[str], int] | None) -> tuple[int, ...]:
    ids: list[int] = []
    for item in _items(value):
        text = _text(name, item)
        parts = [part.strip() for part in text.split(",")]
        if all(part.isdecimal() for part in parts):
            ids += [whole_option(name, part, least=1) for part in parts]
        elif resolve_job:
            ids.append(resolve_job(text))
        else:
            raise Invalid(f"{name} takes a job's id, not {text!r}.")
    return tuple(dict.fromkeys(ids))


def _master(value: object, bare_seconds: bool) -> MasterSpec | None:
    if isinstance(value, bool):
        return MasterSpec() if value else None
    if isinstance(value, MasterSpec):
        return value
    if not isinstance(value, Mapping):
        raise Invalid(f'master must be a table such as {{ cpus = 1, memory = "1G" }}, not {value!r}.')
    given = canonical_options(value, (*SIZE_OPTIONS, "lease", "unmanaged"))
    unmanaged = flag_option("master.unmanaged", given.get("unmanaged", False))
    master = MasterSpec(size=size_from_options(given), unmanaged=unmanaged)
    if "lease" in given:
        return structs.replace(master, lease=_positive_duration("master.lease", given["lease"], bare_seconds))
    return master
