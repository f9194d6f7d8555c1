"""The facts on the pages about the whole cluster: the overview, the queues and the events."""

import asyncio
from collections import Counter
from functools import partial
from itertools import islice
from typing import Any, Final

from treadle.core import views
from treadle.core.entitlements import refresh_queues
from treadle.manager import reservations
from treadle.manager.console.query import Page, Query
from treadle.manager.identity import Identity
from treadle.manager.journal import EventFilter
from treadle.manager.manager import Manager
from treadle.manager.overview import overview as at_a_glance
from treadle.manager.trend import Sample
from treadle.model.jobs import JobState
from treadle.model.nodes import DEFAULT_PARTITION
from treadle.model.resources import MEMORY
from treadle.model.settings import ROOT
from treadle.web import charts, words

_PERIODS: Final = {"5m": 300, "1h": 3600, "6h": 6 * 3600, "24h": 86400}
_COLUMNS: Final = 120
_MOST_QUEUES: Final = 100
_MOST_RESERVATIONS: Final = 25
_MOST_SLOTS: Final = 40
_LEAST_AHEAD, _MOST_AHEAD = 2 * 3600, 7 * 86400


async def overview(manager: Manager, who: Identity, query: Query) -> Page:
    waiting = islice((job for job in manager.core.jobs.values() if job.state is JobState.WAITING), 5)
    # In the same turn as the other reasons, so that the nodes are surveyed once.
    oldest = [views.job_info(manager.core, job.id) for job in waiting]
    seen = await at_a_glance(manager)
    await asyncio.sleep(0)
    core, monitor, resource = manager.core, manager.commits.monitor, query.resource(seen.total)
    age = seen.at - monitor.trend.since
    period = query.choice("range", _PERIODS, default="5m" if age < _PERIODS["5m"] else "1h")
    seconds = min(_PERIODS[period], max(age, 1))
    times = [seen.at - seconds * column / (_COLUMNS - 1) for column in reversed(range(_COLUMNS))]
    samples = monitor.trend.at(times)
    holders = sorted(seen.queues, key=lambda queue: -queue.used.get(resource, 0))[:6]
    warnings = monitor.journal.page(EventFilter(warnings=True), None, 50).events
    values = {
        "seen": seen,
        "resource": resource,
        "period": period,
        "periods": [(name, name) for name in _PERIODS],
        "times": times,
        "use": _use_chart(samples, resource),
        "waiting": charts.stacked({"Waiting jobs": [each.waiting for each in samples]}, words.amount, rules=1),
        "holders": holders,
        "whole": 1.15
        * max((amounts.get(resource, 0) for q in holders for amounts in (q.used, q.guarantee)), default=0),
        "lends": core.guarantees_stated,
        "oldest": oldest,
        # One line for each job. Nodes that are still sick have lines of their own.
        "warnings": list({event.job: event for event in warnings if event.job}.values())[::-1][:5],
    }
    return Page("Overview", "overview", values)


def _use_chart(samples: list[Sample], resource: str) -> charts.Chart:
    sums: Counter[str] = Counter()
    for sample in samples:
        sums.update({path: used.get(resource, 0) for path, used in sample.by_queue.items()})
    paths = sorted(path for path, _ in sums.most_common(charts.COLORS))  # By name, so that colours stay put.
    series = {
        words.short_queue(path): [each.by_queue.get(path, {}).get(resource, 0) for each in samples] for path in paths
    }
    rest = [
        max(round(each.used.get(resource, 0) - sum(values[column] for values in series.values()), 3), 0)
        for column, each in enumerate(samples)
    ]
    if any(rest) or not series:
        series["Other queues" if series else "All queues"] = rest
    capacity = [each.total.get(resource, 0) for each in samples]
    return charts.stacked(series, partial(words.amount, resource=resource), capacity, binary=resource == MEMORY)


async def queues(manager: Manager, who: Identity, query: Query) -> Page:
    core = manager.core
    refresh_queues(core)
    partitions = sorted(name for name, pool in core.pools.items() if pool.nodes or pool.root.waiting)
    partitions.sort(key=lambda name: name != DEFAULT_PARTITION)
    partition = query.choice("partition", partitions, default=next(iter(partitions), DEFAULT_PARTITION))
    under = core.queues[views.queue_path(core, query.text("under") or ROOT)]
    total = core.lanes.unpack(core.pools[partition].total)
    resource = query.resource(total)
    listed = [queue for queue in under.walk() if queue.is_listed]
    window = query.window(len(listed), _MOST_QUEUES)
    top = views.queue_info(core, under, partition)
    values = {
        "under": under.path,
        "partition": partition,
        "partitions": [(name, name) for name in partitions],
        "total": total,
        "resource": resource,
        "whole": max(top.limit.get(resource, 0), top.used.get(resource, 0)),
        "lends": core.guarantees_stated,
        "window": window,
        "queues": [views.queue_info(core, queue, partition) for queue in listed[window.first : window.end]],
    }
    return Page("Queues", "queues", values | _calendar(manager, who, under.path, partition))


def _calendar(manager: Manager, who: Identity, queue: str, partition: str) -> dict[str, Any]:
    now = manager.commits.clock()
    found = [each for each in reservations.matching(manager, who, queue=queue) if each.partition == partition]
    shown = found[:_MOST_RESERVATIONS]
    last = max((each.slots[-1].end for each in shown if each.slots), default=now)
    ahead = min(max(last - now, _LEAST_AHEAD), _MOST_AHEAD)
    start, end = now - ahead / 20, now + ahead * 1.05
    booked = [
        (each, list(islice((slot for slot in each.slots if slot.end > start and slot.start < end), _MOST_SLOTS)))
        for each in shown
    ]
    return {"booked": booked, "more_booked": len(found) - len(shown), "start": start, "end": end}


async def events(manager: Manager, who: Identity, query: Query) -> Page:
    choices = {"": "All", "warnings": "Warnings", "job": "Jobs", "task": "Tasks", "node": "Nodes"}
    show = query.choice("show", choices)
    wanted = EventFilter(warnings=True) if show == "warnings" else EventFilter(kind=show or None)
    found = manager.commits.monitor.journal.page(wanted, None, 100).events
    return Page("Events", "events", {"show": show, "choices": choices.items(), "events": found[::-1]})
