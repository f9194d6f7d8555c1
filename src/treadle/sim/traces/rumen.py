"""Rumen's digests of MapReduce job histories, and its topology files."""

from collections.abc import Iterable, Iterator
from functools import partial

from treadle.model.resources import CPUS, MEMORY
from treadle.model.units import MIB
from treadle.sim.traces.containers import CONTAINER_SIZE, NODE_SIZE, Containers, Hosts, Kind, mastered, plain_name
from treadle.sim.traces.documents import Document, moment, number, objects, text_of
from treadle.sim.traces.trace import Trace


def is_trace(first: Document) -> bool:
    return not first.keys().isdisjoint(("jobID", "mapTasks"))


def read(documents: Iterable[Document]) -> Trace:
    trace, hosts = Trace("Rumen"), Hosts()
    trace.read(enumerate(documents, 1), partial(_job, trace, hosts), "job")
    hosts.give_to(trace)
    return trace


def _job(trace: Trace, hosts: Hosts, job: Document) -> None:
    containers = Containers()
    for stage, (tasks, memory) in enumerate([("mapTasks", "jobMapMB"), ("reduceTasks", "jobReduceMB")]):
        mib = int(number(job, memory, -1))
        kind = Kind(stage, tuple((CONTAINER_SIZE | {MEMORY: mib * MIB} if mib > 0 else CONTAINER_SIZE).items()))
        for task in objects(job, tasks):
            if (duration := _duration(task, hosts)) is not None:
                containers.add(kind, duration)
    asks = containers.asks()
    spec = mastered(asks, CONTAINER_SIZE, text_of(job, "jobID") or f"job{trace.rows}", text_of(job, "queue"))
    trace.add(spec, moment(job, "submitTime"), user=text_of(job, "user"), asks=asks)


def _duration(task: Document, hosts: Hosts) -> float | None:
    """Of the attempt that succeeded, or else of the last that ran."""
    ran: dict[bool, float] = {}
    for attempt in objects(task, "attempts"):
        hosts.note(text_of(attempt, "hostName"))
        began, ended = number(attempt, "startTime", -1), number(attempt, "finishTime", -1)
        if 0 < began <= ended:
            ran[text_of(attempt, "result").upper() == "SUCCESS"] = (ended - began) / 1000
    return ran.get(True, ran.get(False))


def is_topology(first: Document) -> bool:
    return {"name", "children"} <= first.keys()


def node_entries(root: Document) -> Iterator[dict[str, object]]:
    """As each [[node]] would be written. The tree's leaves are the nodes, and their parents the racks."""
    parents = [root]
    for parent in parents:
        for child in objects(parent, "children"):
            if child.get("children"):
                parents.append(child)
            else:
                name, rack = (plain_name(text_of(each, "name")) for each in (child, parent))
                yield {"name": name, "rack": rack, CPUS: NODE_SIZE[CPUS], MEMORY: f"{NODE_SIZE[MEMORY]}B"}
