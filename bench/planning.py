"""`treadle usage` and `treadle config plan` on a large store: the least wall time of three."""

import tempfile
import time
from contextlib import closing
from pathlib import Path

from msgspec import structs

from bench.rig import Rig, even_tree, size
from tests.harness import Site
from treadle.manager.forecast_worker import answer
from treadle.manager.questions import Question
from treadle.model.api import settings_to_json
from treadle.model.home import Home
from treadle.model.jobs import JobState, Outcome, RunState
from treadle.model.settings import Order
from treadle.store.store import Store

DAYS, BATCH = 60, 10_000


def _least_ms(action):
    times = []
    for _ in range(3):
        began = time.perf_counter()
        action()
        times.append(time.perf_counter() - began)
    return 1000 * min(times)


def fill(store, count):
    """Finished jobs of ten minutes, of 100 users in 10 queues, evenly over 60 days."""
    rig = Rig(even_tree([1])[0], 1, size(1, 4))
    rig.submit("ann", queue="a0", size=size(1, 4))
    [model] = rig.settle().launched
    job = structs.replace(model.job.record(), state=JobState.SUCCEEDED)
    run = structs.replace(model.record(), state=RunState.ENDED, outcome=Outcome.SUCCEEDED, cpu_seconds=9, peak_memory=9)
    begin, step = time.time() - DAYS * 86400 - 600, DAYS * 86400 / count
    for first in range(1, count + 1, BATCH):
        ids = range(first, first + BATCH)
        jobs = [structs.replace(job, id=n, user=f"user{n % 100}", queue=f"root.q{n % 10}") for n in ids]
        runs = [structs.replace(run, id=n, job=n, started=begin + n * step, ended=begin + n * step + 600) for n in ids]
        with store.transaction():
            store.next_job = first + BATCH
            store.put_jobs(structs.replace(a, submitted=b.started) for a, b in zip(jobs, runs, strict=True))
            store.put_runs(runs)
            store.ledger.close_runs((b, a.user, a.queue) for a, b in zip(jobs, runs, strict=True))


def usage_ms(count):
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as site:
        site.home.mkdir(mode=0o700)
        with closing(Store(Home(site.home).store)) as store:
            fill(store, count)
        site.start_manager()
        return {
            f"by user, {count:,} jobs": _least_ms(lambda: site.cluster.usage(since="59d", until="1d")),
            f"by job, {count:,} jobs": _least_ms(lambda: site.cluster.usage("job", since="61d", limit=50)),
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
