"""Waiting for jobs to end."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from typing import Final

from treadle.manager import jobs
from treadle.manager.identity import Identity
from treadle.manager.manager import Manager
from treadle.manager.privacy import shown_job
from treadle.manager.turns import in_turns
from treadle.manager.watchers import Watch, after
from treadle.model.api import End, Frame, Progress, WaitRequest
from treadle.model.errors import Refused
from treadle.model.views import JobInfo

_PROGRESS_SECONDS: Final = 0.2
_PROGRESS_SECONDS_PER_JOB: Final = 0.001


async def wait(manager: Manager, who: Identity, request: WaitRequest) -> AsyncGenerator[Sequence[Frame], None]:
    """Unknown jobs are refused here, before the stream begins."""
    ids = await in_turns(
        job if isinstance(job, int) and job in manager.core.jobs else jobs.find(manager, who, job).id
        for job in request.jobs
    )
    if who.run is not None and who.job in ids and request.timeout is None:
        raise Refused(f"A task of job {who.job} cannot wait for that job, which would never end.")
    return _frames(manager, who, ids, request)


async def _frames(
    manager: Manager, who: Identity, ids: list[int], request: WaitRequest
) -> AsyncGenerator[Sequence[Frame], None]:
    until = after(request.timeout)
    with manager.commits.watchers.watch(*ids) as watch:
        while True:
            live = {job for job in ids if job in manager.core.jobs}
            async with manager.lending.lend(who.run if live and request.timeout != 0 else None):
                while live and not _passed(until):
                    if request.progress:
                        yield [Progress(await _shown(manager, who, ids))]
                    await _until_news(manager, watch, live, until, len(ids) if request.progress else None)
            await manager.lending.until_awake(who.run)
            shown = await _shown(manager, who, ids)
            if _passed(until) or all(job.ended for job in shown):  # Or one has been retried meanwhile.
                break
    yield [End(shown)]


async def _shown(manager: Manager, who: Identity, ids: list[int]) -> list[JobInfo]:
    return await in_turns(shown_job(manager.core, who, jobs.info(manager, job)) for job in ids)


async def _until_news(manager: Manager, watch: Watch, live: set[int], until: float | None, shown: int | None) -> None:
    """Takes ended jobs out of `live`. With a number of jobs `shown`, it returns when they are due to be shown again."""
    due = None if shown is None else after(_PROGRESS_SECONDS + shown * _PROGRESS_SECONDS_PER_JOB)
    while live and not _passed(until):
        for job in await watch.changes(until):
            if job in manager.core.jobs:
                live.add(job)  # It may have been retried.
            else:
                live.discard(job)
        if due is not None:
            until, due = due if until is None else min(due, until), None


def _passed(until: float | None) -> bool:
    return until is not None and asyncio.get_running_loop().time() >= until
