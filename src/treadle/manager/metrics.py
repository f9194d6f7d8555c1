"""The figures for Prometheus. No label holds a job, a user or a node, and the number of series has a bound."""

from collections.abc import Iterable, Iterator
from itertools import accumulate, chain
from typing import Final

from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from treadle.core import views
from treadle.core.cluster import Cluster
from treadle.core.entitlements import refresh_queues
from treadle.core.queues import Origin, Queue
from treadle.manager.admin import treadle_version
from treadle.manager.journal import STANDINGS
from treadle.manager.listing import of_one_core
from treadle.manager.manager import Manager
from treadle.manager.monitor import Spread
from treadle.manager.overview import problems, survey_nodes, waits_by_kind
from treadle.manager.trend import waiting_jobs
from treadle.model.jobs import ENDED_STATES, Outcome

MOST_QUEUE_ROWS: Final = 200  # Queues times partitions.
MOST_PARTITIONS: Final = 10
MOST_RESOURCES: Final = 8


async def exposition(manager: Manager) -> bytes:
    families = chain(_figures(manager), ProcessCollector(registry=None).collect())
    return b"".join(await of_one_core(manager, (generate_latest(_Family(each)) for each in families)))


class _Family(Collector):
    def __init__(self, family: Metric) -> None:
        self._family = family

    def collect(self) -> list[Metric]:
        return [self._family]


def _figures(manager: Manager) -> Iterator[Metric]:
    core, monitor = manager.core, manager.commits.monitor
    yield _gauge("build_info", "The manager's version.", ["version"], [(treadle_version(), 1)])
    yield _gauge("epoch", "It rises with each new leader.", [], [(manager.term.epoch,)])
    yield _gauge("store_problem", "1 while the disk is full or commits fail.", [], [(bool(problems(manager)),)])
    yield from _queues(core)
    nodes = survey_nodes(core)[0]
    yield _gauge("nodes", "Nodes by state.", ["state"], [(state, nodes.get(state, 0)) for state in STANDINGS])
    yield _gauge("refusals", "Waiting jobs, by what they wait for.", ["kind"], waits_by_kind(core)[0].items())
    yield _gauge("tasks_running", "Tasks that hold room.", [], [(len(core.runs),)])
    yield _counter("jobs_submitted", "Jobs accepted.", [], [(monitor.events["job.submitted"],)])
    ended = [(state.value, monitor.events[f"job.{state}"]) for state in sorted(ENDED_STATES)]
    yield _counter("jobs_ended", "Jobs that ended.", ["state"], ended)
    yield _counter("tasks_started", "Runs started.", [], [(monitor.tasks_started,)])
    outcomes = [(outcome.value, monitor.outcomes[outcome]) for outcome in Outcome]
    yield _counter("tasks_ended", "Runs that ended.", ["outcome"], outcomes)
    yield _counter("preemptions", "Runs that were preempted.", [], [(monitor.outcomes[Outcome.PREEMPTED],)])
    yield _counter("commit_failures", "Commits that failed.", [], [(monitor.failed_commits,)])
    yield _histogram("job_wait_seconds", "From a job's submission to its first start.", monitor.waits)
    yield _histogram("pass_seconds", "Applying a cycle's events, and scheduling.", monitor.passes)
    yield _histogram("commit_seconds", "Writing a cycle's facts, with the sync.", monitor.commits)


def _queues(core: Cluster) -> Iterator[Metric]:
    refresh_queues(core)
    pools = sorted(core.pools.values(), key=lambda pool: (pool is not core.default_pool, -len(pool.nodes), pool.name))
    pools = [pool for pool in pools if pool.nodes or pool is core.default_pool][:MOST_PARTITIONS]
    queues, names = _from_the_top(core.root, MOST_QUEUE_ROWS // len(pools)), core.lanes.names[:MOST_RESOURCES]
    totals = {pool.name: core.lanes.unpack(pool.total) for pool in pools}
    rows = [(pool, name, total[name]) for pool, total in totals.items() for name in names if name in total]
    yield _gauge("capacity", "Of the nodes that are neither down nor drained.", ["partition", "resource"], rows)
    infos = [views.queue_info(core, queue, pool.name) for pool in pools for queue in queues]
    for field, text in [
        ("used", "What a queue's tasks hold."),
        ("claimed", "Room set aside for a queue's waiting tasks."),
        ("guarantee", "A queue's guarantee."),
        ("limit", "A queue's limit."),
    ]:
        amounts = [
            (info.name, info.partition, name, getattr(info, field).get(name, 0))
            for info in infos
            for name in names
            if name in totals[info.partition]
        ]
        yield _gauge(f"queue_{field}", text, ["queue", "partition", "resource"], amounts)
    jobs = [(queue.path, "waiting", waiting_jobs(queue)) for queue in queues]
    jobs += [(queue.path, state, getattr(queue.tally, state)) for queue in queues for state in ("running", "suspended")]
    yield _gauge("queue_jobs", "Live jobs of a queue and those beneath it.", ["queue", "state"], jobs)


def _from_the_top(root: Queue, most: int) -> list[Queue]:
    """Level by level. Users name the queues that are made on demand, so those count only in their parents."""
    found = [root]
    for queue in found:
        if len(found) >= most:
            break
        found += [child for child in queue.children.values() if child.origin is Origin.CONFIGURED]
    return found[:most]


def _gauge(name: str, text: str, labels: list[str], rows: Iterable[tuple[str | float, ...]]) -> Metric:
    return _filled(GaugeMetricFamily(f"treadle_{name}", text, labels=labels), rows)


def _counter(name: str, text: str, labels: list[str], rows: Iterable[tuple[str | float, ...]]) -> Metric:
    return _filled(CounterMetricFamily(f"treadle_{name}", text, labels=labels), rows)


def _filled(family: GaugeMetricFamily | CounterMetricFamily, rows: Iterable[tuple[str | float, ...]]) -> Metric:
    for *labels, value in rows:
        family.add_metric(list(map(str, labels)), float(value))
    return family


def _histogram(name: str, text: str, spread: Spread) -> Metric:
    bounds = [*(str(float(bound)) for bound in spread.bounds), "+Inf"]
    buckets = list(zip(bounds, accumulate(spread.counts), strict=True))
    return HistogramMetricFamily(f"treadle_{name}", text, buckets=buckets, sum_value=spread.sum)
