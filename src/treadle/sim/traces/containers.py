"""What SLS and Rumen traces share: a master asks for maps and then for reduces, on nodes of SLS's default size."""

from collections import Counter
from typing import Final, NamedTuple

from treadle.model.jobs import AskSpec, JobSpec, MasterSpec
from treadle.model.nodes import DEFAULT_RACK, NodeSpec
from treadle.model.resources import CPUS, MEMORY, Resources
from treadle.model.units import MIB
from treadle.sim.loop import HORIZON
from treadle.sim.scenario import AskPlan, Work
from treadle.sim.traces.trace import Skip, Trace

NODE_SIZE: Final[Resources] = {CPUS: 10, MEMORY: 10240 * MIB}
CONTAINER_SIZE: Final[Resources] = {CPUS: 1, MEMORY: 1024 * MIB}


class Kind(NamedTuple):
    """Containers of one kind make one ask."""

    stage: int
    size: tuple[tuple[str, float], ...]
    priority: int = 0
    delay: float = 0.0


class Containers:
    """Those of one job."""

    def __init__(self) -> None:
        self._durations: dict[Kind, list[float]] = {}
        self._hosts: dict[Kind, Counter[str]] = {}

    def add(self, kind: Kind, duration: float, count: int = 1, host: str = "") -> None:
        self._durations.setdefault(kind, []).extend([duration] * count)
        self._hosts.setdefault(kind, Counter()).update({host: count} if host else {})

    def asks(self) -> tuple[AskPlan, ...]:
        if not self._durations:
            raise Skip("it has no task that ran")
        asks = []
        for number, (kind, durations) in enumerate(sorted(self._durations.items())):
            spec = AskSpec(
                count=len(durations),
                size=dict(kind.size),
                priority=kind.priority,
                request_id=number,
                nodes=dict(self._hosts[kind]),
            )
            asks.append(AskPlan(kind.delay, spec, Work(durations=tuple(durations)), kind.stage))
        return tuple(asks)


def mastered(asks: tuple[AskPlan, ...], master_size: Resources, name: str, queue: str, partition: str = "") -> JobSpec:
    """The job's own size is what its master must leave room for."""
    names = dict.fromkeys(resource for ask in asks for resource in ask.spec.size)
    largest = {resource: max(ask.spec.size.get(resource, 0) for ask in asks) for resource in names}
    master = MasterSpec(size=master_size, lease=HORIZON)
    return JobSpec(name=name, queue=queue or None, partition=partition or None, size=largest, master=master)


def plain_name(name: str) -> str:
    """Early Rumen traces put a backslash before each dot."""
    return name.replace("\\", "")


class Hosts:
    """The nodes that a trace mentions."""

    def __init__(self) -> None:
        self._racks: dict[str, str] = {}

    def note(self, path: str) -> str:
        """Takes /rack/host or a bare host, and gives the host."""
        rack, _, host = plain_name(path).rpartition("/")
        if host and (rack or host not in self._racks):
            self._racks[host] = rack.strip("/") or DEFAULT_RACK
        return host

    def give_to(self, trace: Trace) -> None:
        if not trace.nodes:
            trace.nodes = [NodeSpec(name=host, rack=rack, total=NODE_SIZE) for host, rack in self._racks.items()]
            trace.nodes_from = "the hosts that it names, at SLS's default size"
