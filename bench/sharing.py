"""What a grant costs as queues, waiting jobs and sizes multiply, and what the heavier decisions cost."""

import random
import time

from bench.result import result, row
from bench.rig import Rig, even_tree, size
from treadle.core.views import job_info
from treadle.model.events import Caller, Submit
from treadle.model.jobs import JobSpec

USERS, BIG_CLUSTER = 1000, 10_000


def churn(rig, reports, each):
    """Microseconds for each grant, with the finish that made room for it."""
    rig.lap()
    nodes = list(rig.running)
    for report in range(reports):
        rig.finish_oldest(nodes[report * 7919 % len(nodes)], each)
    return 1e6 / rig.lap()


def grant_among_queues(fan_outs):
    """Every queue has a backlog, and each of 1,000 users has jobs in it."""
    settings, leaves = even_tree(fan_outs)
    rig = Rig(settings, 2000, size(32, 128))
    for job in range(5000):
        rig.submit(f"user{job % USERS}", queue=leaves[job * len(leaves) // 5000], size=size(1, 4), tasks=100_000)
    rig.settle()
    return churn(rig, 5000, 4)


def _sizes(count):
    """Different sizes, spread evenly over 0.5 to 8 CPUs and 1 to 32 GiB."""
    side = round(count**0.5)
    return [
        size(round(0.5 + 7.5 * (i + 0.5) / side, 3), 1 + 31 * (j + 0.5) / side)
        for i in range(side)
        for j in range(side)
    ]


def _user(job, leaves):
    return f"user{(job % len(leaves) * 4 + job // len(leaves) % 4) % USERS}"


def crowded(jobs, sizes):
    """A full cluster of 10,000 nodes, and jobs that go on waiting however many of their tasks are granted."""
    settings, leaves = even_tree([10, 10, 3])
    rig = Rig(settings, BIG_CLUSTER, size(32, 128))
    choices = _sizes(sizes)
    random.Random(1).shuffle(choices)
    for job in range(jobs):
        rig.submit(_user(job, leaves), queue=leaves[job % len(leaves)], size=choices[job % sizes], tasks=1000)
    rig.settle()
    churn(rig, 10_000, 1)
    return rig


def add_large_jobs(rig):
    """100,000 jobs of 10,000 sizes, each ahead of its user's other jobs and too large for the room that frees."""
    _, leaves = even_tree([10, 10, 3])
    sizes = [size(5 + 0.27 * i, 17 + 1.11 * j) for i in range(100) for j in range(100)]
    random.Random(1).shuffle(sizes)
    for job in range(100_000):
        rig.submit(_user(job, leaves), queue=leaves[job % len(leaves)], size=sizes[job % len(sizes)], priority=1)
    rig.settle()
    churn(rig, 10_000, 1)


def why_ms(rig):
    slowest = 0.0
    for job in range(rig.jobs, 0, -rig.jobs // 10):
        rig.finish_oldest("n0", 1)  # Nothing that an earlier answer counted can be used again.
        began = time.perf_counter()
        assert job_info(rig.core, job).waiting_on is not None
        slowest = max(slowest, time.perf_counter() - began)
    return 1000 * slowest


def preemption_ms():
    """On 10,000 nodes of 32 one-CPU tasks from 20 queues. Each node has a task that may not be preempted."""
    settings, leaves = even_tree([24])
    rig = Rig(settings, BIG_CLUSTER, size(32, 128))
    rig.submit("anchor", queue=leaves[20], size=size(1, 4), tasks=BIG_CLUSTER, spread=True, no_preempt=True)
    rig.settle()
    for index, leaf in enumerate(leaves[:20]):
        rig.submit(f"user{index}", queue=leaf, size=size(1, 4), tasks=100_000)
    rig.settle()
    found = {}
    for case, leaf, cpus, victims in [("finds no node", leaves[21], 32, 0), ("clears a node", leaves[22], 16, 16)]:
        rig.now += 60
        rig.settle()
        rig.lap()
        rig.jobs += 1
        rig.settle([Submit(rig.now, Caller("owner"), rig.jobs, JobSpec(queue=leaf, size=size(cpus, 4 * cpus)))])
        found[case] = 1000 * rig.seconds
        assert sum(run.outcome is not None for run in rig.core.runs.values()) == victims
    return found


@row("queues")
def queues_row():
    for case, few, many in [("5,000 siblings", [50], [5000]), ("50 x 100", [5, 10], [50, 100])]:
        yield result(case, grant_among_queues(many), "us/grant", grant_among_queues(few), "50 queues")


@row("crowd")
def crowd_row():
    def grant(rig):
        return min(churn(rig, 10_000, 1) for _ in range(3))

    rig = crowded(1200, 1)
    alone = grant(rig)
    add_large_jobs(rig)
    yield result("100,000 large jobs ahead", grant(rig), "us/grant", alone, "without them")
    few = grant(crowded(1200, 100))
    rig = crowded(100_000, 10_000)
    yield result("100,000 jobs of 10,000 sizes", grant(rig), "us/grant", few, "1,200 jobs of 100")
    yield result("why, slowest of ten", why_ms(rig), "ms")


@row("preemption")
def preemption_row():
    return [result(case, ms, "ms") for case, ms in preemption_ms().items()]
