"""`treadle usage` and `treadle config plan` on a large store: the least wall time of three."""

import tempfile
import time
from contextlib import closing
from pathlib import Path

from msgspec import structs

from bench.past import fill
from bench.result import result, row
from bench.rig import Rig, even_tree, size
from tests.harness import Site
from treadle.manager.forecast_worker import answer
from treadle.manager.questions import Question
from treadle.model.api import settings_to_json
from treadle.model.home import Home
from treadle.model.settings import Order
from treadle.store.store import Store


def _least_ms(action):
    times = []
    for _ in range(3):
        began = time.perf_counter()
        action()
        times.append(time.perf_counter() - began)
    return 1000 * min(times)


def usage_ms(count):
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as site:
        site.home.mkdir(mode=0o700)
        with closing(Store(Home(site.home).store)) as store:
            fill(store, count, [f"user{n}" for n in range(100)], [f"root.q{n}" for n in range(10)])
        site.start_manager()
        return {
            f"by user, {count:,} jobs": _least_ms(lambda: site.cluster.usage(since="49d", until="1d")),
            f"by job, {count:,} jobs": _least_ms(lambda: site.cluster.usage("job", since="51d", limit=50)),
        }


def plan_ms(waiting):
    """In the forecast process, from the store. Ten queues fill a node for each 20 waiting jobs, and turn FIFO."""
    settings, leaves = even_tree([10])
    rig = Rig(settings, waiting // 20, size(32, 128))
    for number in range(waiting // 20 * 8):
        rig.submit("ann", queue=leaves[number % 10], size=size(4, 16), time_limit=3600.0 + number)
    rig.settle()
    for number in range(waiting):
        rig.submit(f"user{number % 100}", queue=leaves[number % 10], size=size(4, 16), time_limit=600.0 + number % 977)
    core, now = rig.core, time.time()
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as site:
        site.home.mkdir(mode=0o700)
        with closing(Store(Home(site.home).store)) as store, store.transaction():
            store.next_job = rig.jobs + 1
            store.put_settings(settings)
            store.put_nodes({name: node.record() for name, node in core.nodes.items()})
            store.put_jobs(structs.replace(job.record(), submitted=now) for job in core.jobs.values())
            records = (run.record() for run in core.runs.values())
            store.put_runs(structs.replace(run, started=now, deadline=now + run.deadline) for run in records)
        question = Question(now, settings=settings_to_json(even_tree([10], order=Order.FIFO)[0]))
        return _least_ms(lambda: answer(Home(site.home).store, question))


@row("usage")
def row_usage():
    return [result(case, ms, "ms") for count in (10**5, 10**6) for case, ms in usage_ms(count).items()]


@row("plan")
def row_plan():
    return [result(f"{waiting:,} waiting jobs", plan_ms(waiting), "ms") for waiting in (2000, 20_000)]
