"""One [[node]], [[job]] or [[event]] of a scenario -> its plans."""

import datetime
import math
from pathlib import Path
from typing import Any, Final

from msgspec import structs

from treadle.config.keys import AMOUNTS, COUNT, FLAG, NAMES, PRIORITY, TEXT
from treadle.config.kinds import ByName, Keys, Kind, Number, Reading, Rows
from treadle.config.load import load_settings
from treadle.config.quantities import Duration
from treadle.model.errors import Invalid, did_you_mean, listed
from treadle.model.events import Caller
from treadle.model.jobs import AskSpec, JobSpec
from treadle.model.nodes import NodeChanges, NodeSpec
from treadle.model.options import SPEC_OPTIONS, duration_option, size_from_options, spec_from_options, text_pairs
from treadle.model.resources import CPUS, GPUS, MEMORY, MOST_GPUS_ON_A_NODE, Resources
from treadle.sim.loop import OPERATOR, never_silent
from treadle.sim.reservations import RESERVATION_KEYS, check_options
from treadle.sim.scenario import AskPlan, EventPlan, JobPlan, NodePlan, Work

MOST_NODES: Final = 100_000
MOST_JOBS: Final = 2_000_000
DEFAULT_USER: Final = "user"


class Checked(Kind):
    """Plans are never validated afterwards, so the range is checked while reading."""

    def __init__(self, kind: Kind) -> None:
        self.kind = kind

    def read(self, value: Any, key: str, reading: Reading) -> Any:
        if isinstance(value, datetime.time):
            value = duration_option(key, value)
        read = self.kind.read(value, key, reading)
        self.kind.check(read, key, reading)
        return read


class OneOrMany(Kind):
    def __init__(self, item: Kind) -> None:
        self.item = Checked(item)

    def read(self, value: Any, key: str, reading: Reading) -> tuple[Any, ...]:
        if value == []:
            raise Invalid("This list is empty. Give one value, or leave the key out.")
        items = value if isinstance(value, list | tuple) else [value]
        return tuple(self.item.read(item, key, reading) for item in items)


class Raw(Kind):
    """One of submit's options, which `spec_from_options` reads."""

    def read(self, value: Any, key: str, reading: Reading) -> Any:
        return value


TIME: Final = Checked(Duration())
_NAME: Final = Checked(TEXT)
_RAW: Final = Raw()
_SIZE_KEYS: Final[dict[str, Kind]] = {CPUS: _RAW, MEMORY: _RAW, GPUS: _RAW, "resources": AMOUNTS}
_LABEL_KEYS: Final[dict[str, Kind]] = {"rack": _NAME, "partition": _NAME, "attributes": _RAW}
_WORK_KEYS: Final[dict[str, Kind]] = {
    "duration": OneOrMany(Duration(never=True)),
    "exit_code": OneOrMany(Number(most=255, whole=True)),
    "launch_error": _NAME,
}
_CALLER_KEYS: Final[dict[str, Kind]] = {"user": _NAME, "groups": Checked(NAMES)}
_OPTION_KEYS: Final[dict[str, Kind]] = {
    spelling: _RAW
    for name in (*SPEC_OPTIONS, "mem", "time", "resources")
    for spelling in (name, name.replace("_", "-"))
}


def _size(fields: dict[str, Any]) -> Resources:
    others: Resources = fields.get("resources", {})
    return size_from_options(fields) | others


def _caller(fields: dict[str, Any]) -> Caller:
    return Caller(fields.get("user", DEFAULT_USER), fields.get("groups", ()))


def _work(fields: dict[str, Any], tasks: int) -> Work:
    work = Work(
        durations=fields.get("duration", (math.inf,)),
        exit_codes=fields.get("exit_code", (0,)),
        launch_error=fields.get("launch_error"),
    )
    for key, values in (("duration", work.durations), ("exit_code", work.exit_codes)):
        if len(values) not in (1, tasks):
            raise Invalid(f"{key} lists {len(values)} values, but tasks is {tasks}. Give one value, or one per task.")
    return work


def stated_count(entry: object) -> int:
    """How many things it would make, to refuse too many before any is made."""
    count = entry.get("count") if isinstance(entry, dict) else None
    return max(count, 0) if isinstance(count, int) else 1


def _numbered(name: str, fields: dict[str, Any]) -> list[str]:
    return [f"{name}{number}" for number in range(1, fields["count"] + 1)] if "count" in fields else [name]


class Entry(Keys):
    """Reads into a plan for each of the things that it stands for."""

    def __init__(self, kinds: dict[str, Kind], most: int) -> None:
        super().__init__(kinds | {"count": Checked(Number(most=most, whole=True))})

    def read(self, value: Any, key: str, reading: Reading) -> Any:
        known = len(reading.lines)
        fields = self.read_fields(value, key, reading)
        plans = self.plans(fields, key)
        return plans if len(reading.lines) == known else None

    def plans(self, fields: dict[str, Any], key: str) -> list[Any]:
        raise NotImplementedError

    @staticmethod
    def name_of(fields: dict[str, Any], key: str) -> str:
        """The third entry, if it has no name, is `job3`; with a count, `job3-1` and so on."""
        return fields.get("name") or key.replace("[", "").replace("]", "") + ("-" if "count" in fields else "")


class NodeEntry(Entry):
    def plans(self, fields: dict[str, Any], key: str) -> list[NodePlan]:
        total = _size(fields)
        if not total:
            raise Invalid('This node has nothing to offer. Add cpus = 8, memory = "32G" or the like.')
        gpus = total.get(GPUS, 0)
        if gpus != int(gpus) or gpus > MOST_GPUS_ON_A_NODE:
            raise Invalid(f"A node has a whole number of GPUs, up to {MOST_GPUS_ON_A_NODE}, not {gpus}.")
        spec = NodeSpec(
            name="",
            total=total,
            attributes=text_pairs("attributes", fields.get("attributes", {})),
            gpu_ids=tuple(map(str, range(int(gpus)))),
            **{label: fields[label] for label in ("rack", "partition") if label in fields},
        )
        names = _numbered(self.name_of(fields, key), fields)
        return [NodePlan(fields.get("at", 0.0), structs.replace(spec, name=name)) for name in names]


class JobEntry(Entry):
    def plans(self, fields: dict[str, Any], key: str) -> list[JobPlan]:
        after = fields.pop("after", ())
        after_any = fields.pop("after_any", ()) + fields.pop("after-any", ())
        spec = spec_from_options({name: fields[name] for name in fields if name in _OPTION_KEYS}, bare_seconds=True)
        if "every" in fields and "count" not in fields:
            raise Invalid("`every` spaces out the jobs of a `count`. Add count = N, or leave it out.")
        if "ask" in fields and (spec.master is None or "tasks" in fields):
            raise Invalid("`ask` is for a job with a `master`, and stands in place of `tasks`.")
        work = Work(launch_error=fields.get("launch_error"))
        asks: tuple[AskPlan, ...] = ()
        if spec.master is None:
            work = _work(fields, spec.tasks)
        else:
            spec, asks = _with_master(spec, fields)
        by = _caller(fields)
        return [
            JobPlan(
                at=fields.get("at", 0.0) + index * fields.get("every", 0.0),
                by=by,
                spec=structs.replace(spec, name=name),
                work=work,
                asks=asks,
                after=after,
                after_any=after_any,
            )
            for index, name in enumerate(_numbered(self.name_of(fields, key), fields))
        ]


def _with_master(spec: JobSpec, fields: dict[str, Any]) -> tuple[JobSpec, tuple[AskPlan, ...]]:
    asks = []
    for number, ask in enumerate(fields.get("ask", [{"tasks": spec.tasks, "gang": spec.gang}])):
        wanted = AskSpec(
            count=ask.get("tasks", 1),
            size=spec.size | size if (size := _size(ask)) else {},
            request_id=number,
            **{
                name: ask[name] for name in ("priority", "nodes", "racks", "strict", "partition", "gang") if name in ask
            },
        )
        asks.append(AskPlan(ask.get("at", 0.0), wanted, _work(fields | ask, wanted.count)))
    return structs.replace(never_silent(spec), tasks=1, gang=False), tuple(asks)


_WANTED: Final = Checked(ByName(COUNT, "{ n1 = 2 }"))
_ASK: Final = Keys(
    {"at": TIME, "tasks": Checked(Number(1, 2**31 - 1, whole=True)), "priority": Checked(PRIORITY)}
    | {"nodes": _WANTED, "racks": _WANTED, "strict": FLAG, "partition": _NAME, "gang": FLAG}
    | _SIZE_KEYS
    | _WORK_KEYS
)
NODE: Final = NodeEntry({"name": _NAME, "at": TIME} | _SIZE_KEYS | _LABEL_KEYS, MOST_NODES)
JOB: Final = JobEntry(
    _OPTION_KEYS
    | dict.fromkeys(("after", "after_any", "after-any"), OneOrMany(TEXT))
    | {"name": _NAME, "at": TIME, "every": TIME, "ask": Rows(_ASK)}
    | _CALLER_KEYS
    | _WORK_KEYS,
    MOST_JOBS,
)


class ReservationEntry(Entry):
    def plans(self, fields: dict[str, Any], key: str) -> list[EventPlan]:
        options = {name: fields[name] for name in fields if name in _BOOKING_KEYS}
        check_options(options)
        by = _caller(fields)
        return [
            EventPlan(at=fields.get("at", 0.0), do="reserve", by=by, reservation=name, options=options)
            for name in _numbered(self.name_of(fields, key), fields)
        ]


_BOOKING_KEYS: Final[dict[str, Kind]] = {name: _RAW for name in RESERVATION_KEYS if name != "name"}
RESERVATION: Final = ReservationEntry({"name": _NAME, "at": TIME} | _BOOKING_KEYS | _CALLER_KEYS, MOST_NODES)

_KEYS_OF: Final[dict[tuple[str, str], dict[str, Kind]]] = {
    ("resize", "node"): _SIZE_KEYS,
    ("label", "node"): _LABEL_KEYS,
    **{(do, "node"): {} for do in ("drain", "resume", "lose", "join", "remove")},
    **{(do, "job"): {} for do in ("kill", "suspend", "resume", "hold", "release", "rest", "wake")},
    ("update", "job"): {name: kind for name, kind in _OPTION_KEYS.items() if not name.startswith(("after", "name"))},
    ("withdraw", "job"): {"tasks": Checked(COUNT)},
    ("resize", "job"): _SIZE_KEYS | {"task": Checked(COUNT)},
    ("config", "path"): {},
    ("update", "reservation"): _BOOKING_KEYS,
    ("delete", "reservation"): {},
}
_ACTIONS: Final = tuple(dict.fromkeys(do for do, _ in _KEYS_OF))
_EVENT_KEYS: Final = {
    (do, target): Keys({"at": TIME, "do": _RAW, target: _NAME} | _CALLER_KEYS | kinds)
    for (do, target), kinds in _KEYS_OF.items()
}


class EventEntry(Kind):
    def __init__(self, folder: Path) -> None:
        self.folder = folder  # What a `path` is relative to.

    def read(self, value: Any, key: str, reading: Reading) -> EventPlan | None:
        do, target = _action(value)
        known = len(reading.lines)
        fields = _EVENT_KEYS[do, target].read_fields(value, key, reading)
        if len(reading.lines) > known:
            return None
        stated = {name: fields[name] for name in fields if name in _KEYS_OF[do, target]}
        if _KEYS_OF[do, target] and not stated:
            raise Invalid(f"This {do} changes nothing. Add one of {listed(_KEYS_OF[do, target])}.")
        by = _caller(fields) if "user" in fields else OPERATOR
        plan = EventPlan(at=fields.get("at", 0.0), do=do, by=by, **{target: fields[target]})
        if target == "path":
            return self._with_settings(plan, self.folder / fields["path"])
        if target == "node":
            return structs.replace(plan, changes=_node_changes(do, stated))
        if target == "reservation":
            check_options(stated)
        elif do == "update":
            spec_from_options(stated, bare_seconds=True)
        if do == "resize":
            stated = {"task": stated.get("task", 0), "size": _size(stated)}
        return structs.replace(plan, options=stated)

    def _with_settings(self, plan: EventPlan, path: Path) -> EventPlan:
        if not path.exists():
            raise Invalid(f"There is no file {path}. Give the path from the scenario's folder.")
        try:
            return structs.replace(plan, settings=load_settings(path))
        except Invalid as error:
            return structs.replace(plan, refusal=str(error))


def _action(value: Any) -> tuple[str, str]:
    if not isinstance(value, dict) or "do" not in value:
        raise Invalid(f'This event does not say what happens. Add do = "...", one of {listed(_ACTIONS, 20)}.')
    do = str(value["do"]).strip().lower()
    targets = [target for action, target in _KEYS_OF if action == do]
    if not targets:
        raise Invalid(f"do = {do!r} is not one of {listed(_ACTIONS, 20)}.{did_you_mean(do, _ACTIONS)}")
    if not (named := [target for target in targets if target in value]):
        raise Invalid(f"{do} needs to know which. Add " + " or ".join(f'{target} = "..."' for target in targets) + ".")
    return do, named[0]


def _node_changes(do: str, stated: dict[str, Any]) -> NodeChanges:
    return NodeChanges(
        total=_size(stated),
        rack=stated.get("rack"),
        partition=stated.get("partition"),
        attributes=text_pairs("attributes", stated.get("attributes", {})),
        drained={"drain": True, "resume": False}.get(do),
    )
