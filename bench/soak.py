"""A real manager and agents under a light, steady mix of work, to see whether any of their processes grows.

python -m bench.soak [MINUTES] also prints each sample.
"""

import itertools
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import psutil

from bench.result import result, row
from tests.harness import Site, until_running
from treadle.manager.journal import MOST_EVENTS

MINUTES = 20
PAUSE = 0.25
SAMPLE_EVERY = 10
SETTINGS = """
scheduler = { preemption = true, grace = "1s" }
queue = [{ name = "default", guarantee = "50%" }, { name = "other", guarantee = "50%" }]
"""


class Sample(NamedTuple):
    mebibytes: float
    descriptors: float
    threads: float


def expect(job, status):
    if job.wait(timeout=120) != status:
        raise RuntimeError(f"job {job.id} ended with {job.exit_code}, not {status}: {job.info.reason}")


def one_job(site):
    job = site.cluster.submit(["echo", "hello"])
    expect(job, 0)
    job.logs()


def array(site):
    job = site.cluster.submit(["echo", "{}"], array="1-20")
    list(job.output(follow=True))
    expect(job, 0)


def gang(site):
    expect(site.cluster.submit(["true"], nodes=2), 0)


def failures(site):
    job = site.cluster.submit(["false"], retries=1)
    expect(job, 1)
    job.retry()
    expect(job, 1)
    expect(site.cluster.submit(["/no/such/program"]), 127)
    expect(site.cluster.submit(["sleep", "100"], time_limit="0.1s"), 124)


def chain(site):
    first = site.cluster.submit(["true"], memory="64M")
    expect(site.cluster.submit(["true"], after=first), 0)


def interactive(site):
    job = site.cluster.submit(["cat"], stdin=True, port=True)
    job.send_input("typed\n")
    job.exec(["true"])
    job.suspend()
    job.resume()
    job.send_input(eof=True)
    expect(job, 0)


def preemption(site):
    borrower = site.cluster.submit(["sleep", "100"], tasks=4, queue="other")
    until_running(borrower, 4)
    expect(site.cluster.submit(["true"]), 0)
    borrower.kill()
    borrower.wait()


def master(site):
    job = site.cluster.submit(master={"unmanaged": True})
    with job.master() as handle:
        handle.ask(1)
        while not (granted := handle.poll(wait=5).granted):
            pass
        handle.start(granted[0], ["true"])
    job.wait()


def operations(site):
    site.cluster.drain_node("n1")
    site.cluster.resume_node("n1")
    site.cluster.revoke_token(site.cluster.create_token().info.id)
    site.cluster.close()  # So that connections come and go too.
    for look in (site.cluster.status, site.cluster.nodes, site.cluster.queues):
        look()
    site.cluster.jobs(limit=20)


WORK = (one_job, array, gang, failures, chain, interactive, preemption, master, operations)


def fill_caches(site):
    """The manager's ring of events and SQLite's cache are bounded, but light work would fill them all soak long."""
    for _ in range(MOST_EVENTS // 2):
        site.cluster.submit(["true"], partition="none").kill()


def processes(site):
    """The manager, and each agent with its keeper."""
    found = {"manager": psutil.Process(site.manager.pid)}
    for name, agent in site.agents.items():
        found[f"agent {name}"] = psutil.Process(agent.pid)
        found |= {f"keeper {name}": keeper for keeper in found[f"agent {name}"].children()}
    return found


def soak(minutes=MINUTES, on_sample=lambda name, sample: None):
    """The number of jobs; and for each process, the median sample of the second quarter and that of the last."""
    samples = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as site:
        site.start_manager("--config", site.write("treadle.toml", SETTINGS))
        site.start_agents("n1", "n2")
        fill_caches(site)
        sample_at = time.monotonic()
        end = sample_at + 60 * minutes
        for work in itertools.takewhile(lambda _: time.monotonic() < end, itertools.cycle(WORK)):
            work(site)
            time.sleep(PAUSE)
            if time.monotonic() >= sample_at:
                sample_at += SAMPLE_EVERY
                for name, process in processes(site).items():
                    sample = Sample(process.memory_info().rss / 2**20, process.num_fds(), process.num_threads())
                    samples[name].append(sample)
                    on_sample(name, sample)
        jobs = site.cluster.job("last").id - MOST_EVENTS // 2
    return jobs, {name: (_median(each, quarter=1), _median(each, quarter=3)) for name, each in samples.items()}


def _median(samples, quarter):
    part = samples[len(samples) * quarter // 4 :][: len(samples) // 4 + 1]
    return Sample(*map(statistics.median, zip(*part, strict=True)))


if __name__ == "__main__":
    print(*soak(*map(float, sys.argv[1:]), on_sample=lambda name, sample: print(name, *sample, flush=True)))


@row("soak", only_when_named=True)
def soak_row():
    jobs, processes = soak()
    yield result(f"jobs in {MINUTES} minutes", jobs, "")
    for name, (early, late) in processes.items():
        for unit, before, after in zip(("MiB", "files", "threads"), early, late, strict=True):
            yield result(f"{name}, last quarter", after, unit, before, "second quarter")
