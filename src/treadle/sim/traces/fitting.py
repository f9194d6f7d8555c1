"""Fits a trace to the cluster that it is played on: its machines, its queues and its clock."""

import math
import re
from collections import Counter
from typing import Final

from msgspec import structs

from treadle.core.cluster import Cluster
from treadle.core.routing import destination
from treadle.model.errors import listed
from treadle.model.events import Snapshot
from treadle.model.nodes import NodeSpec
from treadle.model.resources import CPUS, GPUS, MOST_GPUS_ON_A_NODE, Resources, format_resources
from treadle.model.settings import MOST_QUEUE_DEPTH, QUEUE_NAME_PART, ROOT, QueueSettings, Settings
from treadle.sim.entries import MOST_NODES
from treadle.sim.scenario import JobPlan, NodePlan, Scenario
from treadle.sim.traces.groups import with_likely_groups
from treadle.sim.traces.trace import Trace, tasks_in

_EPOCH_TIMES: Final = 10 * 365 * 86400  # A first submit after this is a date, not a time from the log's start.
_MOST_QUEUES_MADE: Final = 1000


def fit(trace: Trace, settings: Settings | None, nodes: list[NodePlan]) -> tuple[Scenario, list[str]]:
    """The scenario, and notes on what was assumed."""
    notes, jobs = [], trace.jobs
    if not nodes:
        specs, source = trace.nodes or _enough_nodes(trace), trace.nodes_from or "enough for the most that ran at once"
        sizes = [f"{count:,} x {size}" for size, count in Counter(format_resources(n.total) for n in specs).items()]
        notes.append(f"Nodes: {' and '.join(sizes)}: {source}. --nodes gives others.")
        nodes = [NodePlan(0.0, spec) for spec in specs]
    if (first := min(job.at for job in jobs)) > _EPOCH_TIMES:
        jobs = [structs.replace(job, at=round(job.at - first, 6)) for job in jobs]
    settings = settings or _with_queues(jobs)
    if trace.sizes_are_means:
        settings = _without_rounding(settings)
    if trace.foreign:
        cluster = Cluster(Snapshot(settings=settings), 0.0)
        jobs = _in_known_queues(with_likely_groups(jobs, cluster, notes), cluster, notes)
        jobs = _without_unknown_places(trace, jobs, [node.spec for node in nodes])
    return Scenario(settings=settings, nodes=tuple(nodes), jobs=tuple(jobs)), notes


def _enough_nodes(trace: Trace) -> list[NodeSpec]:
    """Each as large as the largest task."""
    size: Resources = {CPUS: 1}
    changes: list[tuple[float, int, int]] = []
    for index, (job, wait) in enumerate(zip(trace.jobs, trace.waits, strict=True)):
        for name, amount in (*job.spec.size.items(), *(job.spec.master.size.items() if job.spec.master else ())):
            size[name] = max(size.get(name, 0), math.ceil(amount))
        longest = max(max(work.durations) for work in [ask.work for ask in job.asks] or [job.work])
        changes += [(job.at + wait, 1, index), (job.at + wait + max(longest, 0.001), -1, index)]
    size = {
        name: min(amount, MOST_GPUS_ON_A_NODE) if name == GPUS else amount for name, amount in size.items() if amount
    }
    used, most = dict.fromkeys(size, 0.0), 1.0
    for _, sign, index in sorted(changes):
        spec, tasks = trace.jobs[index].spec, tasks_in(trace.jobs[index])
        for name, whole in size.items():
            used[name] += sign * tasks * spec.size.get(name, name == CPUS) / whole
        most = max(most, *used.values(), spec.tasks * spec.gang, 2 * bool(spec.master))
    count = min(math.ceil(most - 1e-6), MOST_NODES)
    gpu_ids = tuple(map(str, range(int(size.get(GPUS, 0)))))
    return [NodeSpec(name=f"n{number}", total=size, gpu_ids=gpu_ids) for number in range(1, count + 1)]


def _without_rounding(settings: Settings) -> Settings:
    """The containers behind a mean were rounded up already. Doing it again could double what a job holds."""
    queues = tuple(structs.replace(queue, task_min=None) for queue in settings.queues)
    return structs.replace(settings, queues=queues, scheduler=structs.replace(settings.scheduler, task_step={}))


def _with_queues(jobs: list[JobPlan]) -> Settings:
    """The default settings, with a queue of equal weight for each that the jobs name."""
    default = Settings()
    paths = dict.fromkeys(queue.name for queue in default.queues)
    for name in list(dict.fromkeys(job.spec.queue for job in jobs if job.spec.queue))[:_MOST_QUEUES_MADE]:
        parts = name.removeprefix(f"{ROOT}.").split(".")
        if name != ROOT and len(parts) <= MOST_QUEUE_DEPTH and all(re.fullmatch(QUEUE_NAME_PART, p) for p in parts):
            paths |= dict.fromkeys(".".join([ROOT, *parts[: depth + 1]]) for depth in range(len(parts)))
    return structs.replace(default, queues=tuple(QueueSettings(name=path) for path in paths))


def _in_known_queues(jobs: list[JobPlan], cluster: Cluster, notes: list[str]) -> list[JobPlan]:
    """A job whose queue does not exist here names none; and where there is just one, that is the default."""
    leaves = [queue.path for queue in cluster.queues.values() if queue.is_leaf]

    def choose(job: JobPlan) -> str | None:
        for name in (job.spec.queue, None, *(leaves if len(leaves) == 1 else ())):
            if destination(cluster, job.by, structs.replace(job.spec, queue=name)):
                return name
        return job.spec.queue

    chosen: dict[object, str | None] = {}
    moved: Counter[str] = Counter()
    fitted = jobs.copy()
    for index, job in enumerate(jobs):
        if (key := (job.spec.queue, job.by if cluster.settings.placement else None)) not in chosen:
            chosen[key] = choose(job)
        if chosen[key] != job.spec.queue:
            fitted[index] = structs.replace(job, spec=structs.replace(job.spec, queue=chosen[key]))
            moved.update([job.spec.queue] if job.spec.queue else [])
    if moved:
        notes.append(
            f"Jobs whose queue takes none here, and that name none instead: {moved.total():,} ({listed(moved)})."
        )
    return fitted


def _without_unknown_places(trace: Trace, jobs: list[JobPlan], nodes: list[NodeSpec]) -> list[JobPlan]:
    """On other machines than its own, a job would wait for hosts, partitions and GPU models that are not there."""
    names, partitions = {node.name for node in nodes}, {None, *(node.partition for node in nodes)}
    attributes = {key for node in nodes for key in node.attributes}
    fitted = jobs.copy()
    for index, job in enumerate(jobs):
        spec = job.spec
        if spec.partition not in partitions or not spec.require.keys() <= attributes:
            trace.counted["may run anywhere, since the nodes lack the labels or GPU models that they name"] += 1
            fitted[index] = job = structs.replace(job, spec=structs.replace(spec, partition=None, require={}))
        if not all(ask.spec.nodes.keys() <= names for ask in job.asks):
            asks = tuple(structs.replace(ask, spec=structs.replace(ask.spec, nodes={})) for ask in job.asks)
            fitted[index] = structs.replace(job, asks=asks)
    return fitted
