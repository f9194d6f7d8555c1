"""How soon a cluster works again, in wall-clock seconds: after a failover, and after a restart on a large store."""

import time
from contextlib import closing
from pathlib import Path

import psutil
from msgspec import structs

from bench.live import folder_on_disk
from bench.result import result, row
from tests.harness import Site
from tests.managers import Managers
from tests.postgres import Server
from treadle.model.home import Home
from treadle.model.jobs import JobState
from treadle.store.store import Store

LIVE, FINISHED = 100_000, 1_000_000
_BATCH = 10_000


def failover(times=5):
    """From SIGKILL of the leader until a job that was submitted after it has run."""
    seconds = []
    with (
        folder_on_disk() as folder,
        Server(sync=True) as database,
        Managers(Path(folder), database.new_database()) as managers,
    ):
        managers.start_all("n1", "n2", "n3")
        for _ in range(times):
            killed = managers.signal_leader()
            began = time.perf_counter()
            if managers.cluster.submit(["/bin/true"]).wait() != 0:
                raise RuntimeError("/bin/true failed")
            seconds.append(time.perf_counter() - began)
            managers.start(killed)
    return seconds


def fill(site, live=LIVE, finished=FINISHED):
    """With copies of a job that really ran, and of one that waits. They belong to 100 users."""
    site.start_manager()
    site.start_agents("n1")
    site.cluster.submit(["/bin/true"], clean_env=True).wait()
    site.agents["n1"].terminate()
    site.agents["n1"].wait()
    site.cluster.submit(["/bin/true"], clean_env=True)
    site.manager.terminate()
    site.manager.wait()
    with closing(Store(Home(site.home).store)) as store:
        ended, waiting = store.history.job(1), structs.replace(store.history.job(2), state=JobState.WAITING)
        launch, run = store.history.launch(1), store.history.last_run(1, 0)
        for first in range(3, 3 + finished + live, _BATCH):
            ids = range(first, first + _BATCH)
            is_live = first >= 3 + finished
            with store.transaction():
                for job in ids:
                    store.add_submission(job, f"user{job % 100}", launch, f"{job:032x}")
                model = waiting if is_live else ended
                store.put_jobs(structs.replace(model, id=job, user=f"user{job % 100}") for job in ids)
                store.put_runs(() if is_live else (structs.replace(run, id=job, job=job) for job in ids))


def restart(times=3):
    """From the start of `treadle manager` to its first answer. By the clock, and in CPU time."""
    wall, cpu = [], []
    with folder_on_disk() as folder, Site(Path(folder)) as site:
        fill(site)
        for _ in range(times):
            began = time.perf_counter()
            site.start_manager()
            wall.append(time.perf_counter() - began)
            cpu.append(sum(psutil.Process(site.manager.pid).cpu_times()[:2]))
            if site.cluster.status().waiting_jobs < LIVE:
                raise RuntimeError("jobs are missing")
            site.manager.kill()
            site.manager.wait()
    return wall, cpu


@row("failover")
def failover_row():
    seconds = failover()
    yield result("kill to a new job's end, worst", max(seconds), "s")
    yield result("the same, median", seconds, "s")


@row("restart")
def restart_row():
    wall, cpu = restart()
    yield result("100,000 live, 1,000,000 ended", wall, "s")
    yield result("the same, in CPU time", cpu, "s")
