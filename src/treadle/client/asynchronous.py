"""The Python API for asyncio. Each call is that of the blocking client, made in a thread and broken off on cancel."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Coroutine, Generator, Iterable
from contextlib import nullcontext, suppress
from functools import partial, wraps
from typing import Any, Concatenate, Final, ParamSpec, Self, TypeVar

from treadle.client.cluster import Cluster, connect
from treadle.client.job import Job, exit_status
from treadle.client.threads import SharedWait, in_thread
from treadle.client.transport import Interrupt
from treadle.model.activity import ClusterEvent
from treadle.model.api import Missing, Output
from treadle.model.jobs import JobState
from treadle.model.views import JobInfo

P = ParamSpec("P")
T = TypeVar("T")

# Each takes a thread and a connection, and a program may have only some hundred files open.
_MOST_BRIEF_CALLS: Final = 16
_MOST_OWN_WAITS: Final = 16


def connect_async(
    url: str | None = None, token: str | None = None, *, home: str | os.PathLike[str] | None = None, start: bool = True
) -> "AsyncCluster":
    """As `connect`. Use it in `async with`, or await it."""
    return AsyncCluster(connect(url, token, home=home, start=start))


def _blocking(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [each.blocking if isinstance(each, AsyncJob) else each for each in value]
    return value.blocking if isinstance(value, AsyncJob) else value


def _awaitable(
    method: Callable[Concatenate[Any, P], T], brief: bool = True
) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]:
    """Brief calls take turns. One that waits for a task must not, since the task may be waiting for a later call."""

    @wraps(method)
    async def call(self: Any, /, *arguments: P.args, **options: P.kwargs) -> T:
        given = {name: _blocking(value) for name, value in options.items()}
        async with self._turns if brief else nullcontext():
            return await in_thread(partial(method, self.blocking, *map(_blocking, arguments), **given))

    return call


def _giving_a_job(
    method: Callable[Concatenate[Cluster, P], Job],
) -> Callable[Concatenate["AsyncCluster", P], Coroutine[Any, Any, "AsyncJob"]]:
    @wraps(method)
    async def call(self: "AsyncCluster", /, *arguments: P.args, **options: P.kwargs) -> AsyncJob:
        return AsyncJob(self, await _awaitable(method)(self, *arguments, **options))

    return call


class AsyncJob:
    """`info`, `state` and `exit_code` are as last seen by `refresh`, `wait` or a change."""

    def __init__(self, cluster: "AsyncCluster", blocking: Job) -> None:
        self.id = blocking.id
        self.blocking = blocking
        self._cluster = cluster
        self._turns = cluster._turns

    def __repr__(self) -> str:
        return repr(self.blocking)

    @property
    def info(self) -> JobInfo:
        return self.blocking.info

    @property
    def name(self) -> str:
        return self.info.name

    @property
    def state(self) -> JobState:
        return self.info.state

    @property
    def exit_code(self) -> int | None:
        return self.info.exit_code

    async def wait(self, timeout: float | None = None, on_progress: Callable[[JobInfo], None] | None = None) -> int:
        cluster = self._cluster
        if not cluster._own_waits.locked():
            async with cluster._own_waits:
                await cluster.wait([self], timeout, (lambda infos: on_progress(infos[0])) if on_progress else None)
            return exit_status(self.info)
        with suppress(TimeoutError):
            await asyncio.wait_for(cluster._shared_wait.until_ended(self.blocking, on_progress), timeout)
            return exit_status(self.info)
        async with self._turns:  # A last look, which also words the error.
            return await in_thread(partial(self.blocking.wait, 0))

    async def output(self, task: int | None = None, **options: Any) -> AsyncIterator[Output | Missing]:
        pieces, interrupt = self.blocking.output(task, **options), Interrupt()
        try:
            while (piece := await in_thread(lambda: next(pieces, None), interrupt)) is not None:
                yield piece
        finally:
            interrupt.fire()

    refresh = _awaitable(Job.refresh)
    why = _awaitable(Job.why)
    timeline = _awaitable(Job.timeline)
    launch = _awaitable(Job.launch)
    runs = _awaitable(Job.runs)
    tasks = _awaitable(Job.tasks)
    logs = _awaitable(Job.logs)
    exec = _awaitable(Job.exec, brief=False)
    send_input = _awaitable(Job.send_input, brief=False)
    kill = _awaitable(Job.kill)
    retry = _awaitable(Job.retry)
    update = _awaitable(Job.update)
    hold = _awaitable(Job.hold)
    release = _awaitable(Job.release)
    suspend = _awaitable(Job.suspend)
    resume = _awaitable(Job.resume)


class AsyncCluster:
    def __init__(self, blocking: Cluster) -> None:
        self.blocking = blocking
        self._turns = asyncio.Semaphore(_MOST_BRIEF_CALLS)
        self._own_waits = asyncio.Semaphore(_MOST_OWN_WAITS)
        self._shared_wait = SharedWait(blocking)

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    def __repr__(self) -> str:
        return repr(self.blocking)

    async def close(self) -> None:
        self.blocking.close()

    async def jobs(self, **filters: Any) -> list[AsyncJob]:
        return [AsyncJob(self, job) for job in await _awaitable(Cluster.jobs)(self, **filters)]

    async def wait(
        self,
        jobs: AsyncJob | int | str | Iterable[AsyncJob | int | str],
        timeout: float | None = None,
        on_progress: Callable[[list[JobInfo]], None] | None = None,
    ) -> list[JobInfo]:
        """`on_progress` is called in the event loop."""
        soon: Any = asyncio.get_running_loop().call_soon_threadsafe
        report = partial(soon, on_progress) if on_progress else None
        wanted = _blocking([jobs] if isinstance(jobs, AsyncJob | int | str) else list(jobs))
        return await in_thread(partial(self.blocking.wait, wanted, timeout, report))

    async def events(self, **options: Any) -> AsyncIterator[ClusterEvent]:
        """Takes what `Cluster.events` does. `on_gap` is called in another thread."""
        events = await in_thread(partial(self.blocking.events, **options))
        while event := await in_thread(partial(next, events, None)):
            yield event

    submit = _giving_a_job(Cluster.submit)
    submit_file = _giving_a_job(Cluster.submit_file)
    submit_script = _giving_a_job(Cluster.submit_script)
    job = _giving_a_job(Cluster.job)
    status = _awaitable(Cluster.status)
    dry_run = _awaitable(Cluster.dry_run)
    overview = _awaitable(Cluster.overview)
    console_link = _awaitable(Cluster.console_link)
    queues = _awaitable(Cluster.queues)
    nodes = _awaitable(Cluster.nodes)
    gpus = _awaitable(Cluster.gpus)
    drain_node = _awaitable(Cluster.drain_node)
    resume_node = _awaitable(Cluster.resume_node)
    resize_node = _awaitable(Cluster.resize_node)
    label_node = _awaitable(Cluster.label_node)
    remove_node = _awaitable(Cluster.remove_node)
    config = _awaitable(Cluster.config)
    apply_config = _awaitable(Cluster.apply_config)
    plan_config = _awaitable(Cluster.plan_config)
    usage = _awaitable(Cluster.usage)
    create_token = _awaitable(Cluster.create_token)
    tokens = _awaitable(Cluster.tokens)
    revoke_token = _awaitable(Cluster.revoke_token)
    reserve = _awaitable(Cluster.reserve)
    reservation = _awaitable(Cluster.reservation)
    reservations = _awaitable(Cluster.reservations)
    update_reservation = _awaitable(Cluster.update_reservation)
    delete_reservation = _awaitable(Cluster.delete_reservation)
