"""Calls of the blocking client for asyncio: each in a thread, but many waits for jobs in one."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Final, TypeVar

from treadle.client.cluster import Cluster
from treadle.client.job import Job
from treadle.client.transport import INTERRUPT, Interrupt
from treadle.model.views import JobInfo

T = TypeVar("T")

_GATHERING: Final = 0.2  # Seconds, for which newcomers collect before the shared request is made anew.


async def in_thread(work: Callable[[], T], interrupt: Interrupt | None = None) -> T:
    """Cancelling breaks it off. A pool of threads would hold up the program's exit, and be dead after a fork."""
    interrupt = interrupt or Interrupt()
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        INTERRUPT.set(interrupt)
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="treadle", daemon=True).start()
    try:
        return await asyncio.wrap_future(outcome)
    except asyncio.CancelledError:
        interrupt.fire()
        raise


class SharedWait:
    """Waits for any number of jobs over one connection. It hears of each end a little later than a wait of its own."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._waiters: dict[asyncio.Queue[JobInfo | Exception], int] = {}
        self._renewal: asyncio.TimerHandle | None = None
        self._request: asyncio.Task[None] | None = None

    async def until_ended(self, job: Job, on_progress: Callable[[JobInfo], None] | None) -> None:
        news: asyncio.Queue[JobInfo | Exception] = asyncio.Queue()
        self._waiters[news] = job.id
        self._renewal = self._renewal or asyncio.get_running_loop().call_later(_GATHERING, self._renew)
        try:
            while not isinstance(heard := await news.get(), Exception):
                job.info = heard
                if heard.ended:
                    return
                if on_progress:
                    on_progress(heard)
            raise heard
        finally:
            del self._waiters[news]
            if not self._waiters:
                self._stop()

    def _stop(self) -> None:
        if self._renewal:
            self._renewal.cancel()
        if self._request:
            self._request.cancel()
        self._renewal = self._request = None

    def _renew(self) -> None:
        self._stop()
        self._request = asyncio.create_task(self._follow(dict(self._waiters)))

    async def _follow(self, waiters: dict[asyncio.Queue[JobInfo | Exception], int]) -> None:
        def tell(infos: Sequence[JobInfo | Exception]) -> None:
            for news, info in zip(waiters, infos, strict=True):
                if news in self._waiters:
                    news.put_nowait(info)

        def report(infos: list[JobInfo]) -> None:
            with suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(tell, infos)

        loop = asyncio.get_running_loop()
        try:
            tell(await in_thread(partial(self._cluster.wait, list(waiters.values()), None, report)))
        except Exception as error:
            tell([error] * len(waiters))
