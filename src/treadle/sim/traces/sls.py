"""The jobs and nodes of YARN's Scheduler Load Simulator."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Final

from treadle.config.yarn.values import RESOURCE_NAMES
from treadle.model.errors import Invalid
from treadle.model.nodes import NodeSpec
from treadle.model.resources import MEMORY, Resources
from treadle.model.units import MIB
from treadle.sim.entries import MOST_NODES
from treadle.sim.traces.containers import CONTAINER_SIZE, NODE_SIZE, Containers, Hosts, Kind, mastered
from treadle.sim.traces.documents import Document, number, objects, text_of
from treadle.sim.traces.trace import Skip, Trace

_NOT_RESOURCES: Final = {
    *("type", "host", "priority", "start.ms", "end.ms", "duration.ms", "execution.type", "allocation.id"),
    *("request.delay", "node", "labels"),
}
_MAP_PRIORITY: Final = 20


def is_trace(first: Document) -> bool:
    return not first.keys().isdisjoint(("job.tasks", "job.start.ms", "num.nodes"))


def read(documents: Iterable[Document]) -> Trace:
    trace, hosts = Trace("SLS"), Hosts()
    trace.read(enumerate(_jobs(trace, documents), 1), partial(_job, trace, hosts), "job")
    hosts.give_to(trace)
    return trace


def _jobs(trace: Trace, documents: Iterable[Document]) -> Iterator[Document]:
    for document in documents:
        if "num.nodes" not in document:
            yield document
            continue
        nodes, racks = int(number(document, "num.nodes")), max(int(number(document, "num.racks", 1)), 1)
        if not 0 < nodes <= MOST_NODES:
            raise Invalid(f"num.nodes is {nodes:,}. Give a number from 1 to {MOST_NODES:,}.")
        trace.nodes = [NodeSpec(name=f"node{at}", rack=f"rack{at % racks}", total=NODE_SIZE) for at in range(nodes)]
        trace.nodes_from = "as num.nodes gives, at SLS's default size"


def _size(document: Document, prefix: str, default: Resources) -> Resources:
    size = dict(default)
    for key in document:
        name = key.removeprefix(prefix)
        stated = key.startswith(prefix) and name not in _NOT_RESOURCES and document[key] is not None
        if stated and (name in RESOURCE_NAMES or str(document[key]).isdecimal()):
            name = RESOURCE_NAMES.get(name, name)
            size[name] = int(number(document, key)) * (MIB if name == MEMORY else 1)
    return size


def _job(trace: Trace, hosts: Hosts, job: Document) -> None:
    at, containers, tasks = number(job, "job.start.ms") / 1000, Containers(), 0
    staged = text_of(job, "am.type").lower() in ("", "mapreduce")
    for task in objects(job, "job.tasks"):
        count = max(int(number(task, "count", 1)), 1)
        trace.check_room(0, tasks := tasks + count)
        kind = Kind(
            stage=int(staged and text_of(task, "container.type").lower() == "reduce"),
            size=tuple(_size(task, "container.", CONTAINER_SIZE).items()),
            priority=-int(number(task, "container.priority", _MAP_PRIORITY)),  # In YARN, the lower goes first.
            delay=max(number(task, "container.request.delay", 0), 0) / 1000,
        )
        containers.add(kind, _duration(task), count, hosts.note(text_of(task, "container.host")))
    asks, copies = containers.asks(), max(int(number(job, "job.count", 1)), 1)
    trace.check_room(copies, copies * tasks)
    name, master = text_of(job, "job.id") or f"job{trace.rows}", _size(job, "am.", CONTAINER_SIZE)
    queue, label = text_of(job, "job.queue.name"), text_of(job, "job.label.expression")
    for copy in range(1, copies + 1):
        spec = mastered(asks, master, f"{name}-{copy}" if copies > 1 else name, queue, label)
        trace.add(spec, at, user=text_of(job, "job.user") or "default", asks=asks)


def _duration(task: Document) -> float:
    stated = next((key for key in ("container.duration.ms", "duration.ms") if task.get(key) is not None), None)
    duration = number(task, stated) if stated else number(task, "container.end.ms") - number(task, "container.start.ms")
    if duration < 0:
        raise Skip("one of its tasks ends before it starts")
    return duration / 1000


def is_node_list(first: Document) -> bool:
    return {"rack", "nodes"} <= first.keys()


def node_entries(documents: Iterable[Document]) -> Iterator[dict[str, object]]:
    """As each [[node]] would be written."""
    for rack in documents:
        for node in objects(rack, "nodes"):
            size = _size(node, "", NODE_SIZE)
            entry = {"name": text_of(node, "node"), "resources": {**size, MEMORY: f"{size[MEMORY]}B"}}
            # A node is in one partition at most, in YARN too.
            if label := re.fullmatch(r"([\w-]+)(?:\(.*\))?", text_of(node, "labels")):
                entry["partition"] = label[1]
            yield {**entry, "rack": text_of(rack, "rack").strip("/")}
