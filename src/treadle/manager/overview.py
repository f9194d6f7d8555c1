"""The cluster at a glance, for the console, `treadle top` and the metrics."""

import asyncio
import heapq
import math
import time
from collections import Counter
from itertools import count, islice
from typing import Final

from treadle.core import views
from treadle.core.cluster import Cluster
from treadle.core.entities import Node
from treadle.core.entitlements import refresh_queues
from treadle.core.why import why
from treadle.manager.journal import SICK_STATES, node_standing
from treadle.manager.manager import Manager
from treadle.manager.trend import held, waiting_jobs
from treadle.model.activity import Overview, SickNode
from treadle.model.jobs import JobState
from treadle.model.views import QueueInfo

MOST_ASKED: Final = 200  # Waiting jobs, for their reasons.
_ASKING_SECONDS: Final = 0.01
_GOLDEN_RATIO: Final = (5**0.5 - 1) / 2  # Steps of this share of a list cover it evenly, however few are taken.
_MOST_SICK: Final = 20
_MOST_QUEUES: Final = 20


async def overview(manager: Manager) -> Overview:
    waits, sampled = waits_by_kind(manager.core)
    await asyncio.sleep(0)  # Commits go on between the two surveys.
    core = manager.core
    nodes, sick = survey_nodes(core)
    total, tally = sum(pool.total for pool in core.pools.values()), core.root.tally
    return Overview(
        at=manager.commits.clock(),
        total=core.lanes.unpack(total),
        used=core.lanes.unpack(held(core.root), total),
        running_jobs=tally.running,
        waiting_jobs=waiting_jobs(core.root),
        suspended_jobs=tally.suspended,
        running_tasks=len(core.runs),
        nodes=nodes,
        sick=[sick_node(node) for node in sick[:_MOST_SICK]],
        waits=waits,
        waits_sampled=sampled,
        queues=_busiest_leaves(core),
        problems=problems(manager),
    )


def problems(manager: Manager) -> list[str]:
    failing = "The manager could not store its last change. Its log has the cause."
    found = [manager.store.space.shortage(manager.store.database), manager.commits.monitor.failing and failing]
    return [problem for problem in found if problem]


def survey_nodes(core: Cluster) -> tuple[dict[str, int], list[Node]]:
    """How many are in each state, and the sick ones."""
    closed = [(node, node_standing(node)) for node in core.nodes.values() if not node.open]
    counts = Counter({"up": len(core.nodes) - len(closed)}) + Counter(standing for _, standing in closed)
    return dict(counts), [node for node, standing in closed if standing in SICK_STATES]


def sick_node(node: Node) -> SickNode:
    texts = {
        "away": "Its agent is not connected.",
        "down": "Its agent has been away too long.",
        "unfit": f"It is {node.spec.condition.unfit}.",
    }
    return SickNode(node.name, standing := node_standing(node), texts[standing])


def waits_by_kind(core: Cluster) -> tuple[dict[str, int], bool]:
    """And whether they are scaled up from a sample, since to ask every job would hold up the scheduler."""
    if not (waiting := waiting_jobs(core.root)):
        return {}, False
    refresh_queues(core)
    jobs = list(core.jobs.values())
    # A fixed stride would fall in step with a script that submits to its queues in turn, and see only one of them.
    stride = next(each for each in count(round(len(jobs) * _GOLDEN_RATIO)) if math.gcd(each, len(jobs)) == 1)
    spread = (jobs[step * stride % len(jobs)] for step in range(len(jobs)))
    kinds: Counter[str] = Counter()
    stop_at = math.inf
    for job in islice((job for job in spread if job.state is JobState.WAITING), min(waiting, MOST_ASKED)):
        kinds[refusal.kind if (refusal := why(core, job)) else "ending"] += 1
        stop_at = min(stop_at, time.thread_time() + _ASKING_SECONDS)  # From the first answer, which surveys the nodes.
        if time.thread_time() > stop_at and kinds.total() >= 16:
            break
    asked = kinds.total()
    return {kind: round(seen * waiting / asked) for kind, seen in kinds.most_common()}, asked < waiting


def _busiest_leaves(core: Cluster) -> list[QueueInfo]:
    refresh_queues(core)
    shares = [
        (share.runs, queue.tally.waiting, queue.path, name)
        for queue in core.queues.values()
        if queue.tally.jobs and queue.is_leaf and queue.is_listed
        for name, share in queue.shares.items()
        if share.runs or share.waiting or (share.pool is core.default_pool and len(queue.shares) == 1)
    ]
    chosen = sorted((path, name) for _, _, path, name in heapq.nlargest(_MOST_QUEUES, shares))
    return [views.queue_info(core, core.queues[path], name) for path, name in chosen]
