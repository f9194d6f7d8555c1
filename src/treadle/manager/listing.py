"""The lists that grow with the cluster. Each row is as it stood when it was read, and commits go on meanwhile."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain
from typing import Final, TypeVar, cast

from msgspec import Raw, json

from treadle.core import views
from treadle.manager.gpus import gpu_infos
from treadle.manager.identity import Identity
from treadle.manager.manager import Manager
from treadle.manager.privacy import shown_job
from treadle.manager.turns import in_turns
from treadle.model.api import JobPage, Unavailable
from treadle.model.views import GpuInfo, JobInfo, NodeInfo, QueueInfo, job_info
from treadle.store.history import JobFilter

T = TypeVar("T")

_ROWS_AT_ONCE: Final = 100


async def job_page(manager: Manager, who: Identity, wanted: JobFilter, limit: int) -> JobPage:
    ids = list(chain.from_iterable(await in_turns(manager.store.history.search(wanted, limit + 1))))
    jobs = [
        job for job in await job_infos(manager, who, ids[:limit]) if not wanted.states or job.state in wanted.states
    ]
    return JobPage(jobs, next=ids[limit - 1] if len(ids) > limit else None)


async def encoded(page: JobPage) -> JobPage:
    """Fit only to be sent, which is then a copy of bytes."""

    def rows() -> Iterator[Raw]:
        page.jobs.reverse()
        while page.jobs:  # So they are freed in turns too.
            yield Raw(json.encode(page.jobs.pop()))

    return JobPage(cast(list[JobInfo], await in_turns(rows())), page.next)


async def job_infos(manager: Manager, who: Identity, ids: list[int]) -> list[JobInfo]:
    """Without those that were pruned."""

    def infos() -> Iterator[JobInfo]:
        for first in range(0, len(ids), _ROWS_AT_ONCE):
            some, history = ids[first : first + _ROWS_AT_ONCE], manager.store.history
            rows = {row.id: row for row in history.rows([job for job in some if job not in manager.core.jobs])}
            for job in some:
                if job in manager.core.jobs:
                    yield views.job_info(manager.core, job)
                elif record := rows[job].decode_or_stand_in() if job in rows else history.job(job):
                    yield job_info(record)

    return await in_turns(shown_job(manager.core, who, job) for job in infos())


async def nodes(manager: Manager) -> list[NodeInfo]:
    core = manager.core
    unpack = cache(core.lanes.unpack)  # Most nodes have their amounts in common with others.
    return await of_one_core(manager, (views.node_info(core, node, unpack) for node in list(core.nodes.values())))


async def gpus(manager: Manager) -> list[GpuInfo]:
    each_node = (gpu_infos(manager, [node]) for node in list(manager.core.nodes.values()) if node.devices)
    return list(chain.from_iterable(await of_one_core(manager, each_node)))


async def queues(manager: Manager) -> list[QueueInfo]:
    core = manager.core
    listed = views.listed_queues(core)
    infos = (views.queue_info(core, *each) for each in listed if core.queues.get(each[0].path) is each[0])
    return await of_one_core(manager, infos)


async def of_one_core(manager: Manager, items: Iterable[T]) -> list[T]:
    """For a source that keeps the core. After a failed commit, that one holds what was never stored."""
    core = manager.core
    found = await in_turns(items)
    if manager.core is not core:
        raise Unavailable("The manager has just reloaded its state. Try again.")
    return found
