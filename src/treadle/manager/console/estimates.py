"""Start times for open pages. A forecast can take seconds, so pages show the last one and never wait for the next."""

import asyncio
import time
from contextlib import suppress
from typing import Final
from weakref import WeakKeyDictionary

from treadle.manager import jobs
from treadle.manager.manager import Manager
from treadle.model.errors import TreadleError
from treadle.model.views import Estimate, JobInfo

_FRESH_SECONDS: Final = 15.0
_KEPT_SECONDS: Final = 300.0
_REST_FACTOR: Final = 10  # After a forecast, its process rests this many times as long.


class _Estimates:
    def __init__(self) -> None:
        self.known: dict[tuple[int, str], tuple[float, Estimate | None]] = {}  # By job and kind of refusal.
        self.asking: asyncio.Task[None] | None = None
        self.rests_until = 0.0

    async def ask(self, manager: Manager, job: JobInfo, key: tuple[int, str]) -> None:
        began = time.monotonic()
        try:
            with suppress(TreadleError):  # The job has been pruned meanwhile.
                estimate = (await jobs.why(manager, job, with_estimate=True)).estimate
                self.known = {name: each for name, each in self.known.items() if each[0] > began - _KEPT_SECONDS}
                self.known[key] = time.monotonic(), estimate
        finally:
            self.asking, self.rests_until = None, began + (time.monotonic() - began) * _REST_FACTOR


_BY_MANAGER: Final[WeakKeyDictionary[Manager, _Estimates]] = WeakKeyDictionary()


def last_estimate(manager: Manager, job: JobInfo) -> Estimate | None:
    if job.waiting_on is None:
        return None
    estimates, key, now = _BY_MANAGER.setdefault(manager, _Estimates()), (job.id, job.waiting_on.kind), time.monotonic()
    made, estimate = estimates.known.get(key, (-_KEPT_SECONDS, None))
    is_due = estimate is None or (made < now - _FRESH_SECONDS and estimates.rests_until < now)
    if is_due and estimates.asking is None:
        estimates.asking = asyncio.create_task(estimates.ask(manager, job, key))
    return estimate if made > now - _KEPT_SECONDS else None
