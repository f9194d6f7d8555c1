"""An application's time limit is its lifetime: unlike the core's, it counts waiting, and all attempts together."""

import asyncio
import time
from functools import partial
from typing import Final

from treadle.core.entities import Job
from treadle.manager.commit import CommitLoop
from treadle.manager.yarn.door import is_application
from treadle.model.events import Caller, Kill
from treadle.model.jobs import JobRecord

_LONGEST_SLEEP: Final = 60.0  # The wall clock can jump meanwhile.


def end_of_life(job: Job | JobRecord) -> float | None:
    """`treadle retry` may come long after the submission, so then only the core's limit holds."""
    return job.submitted + job.time_limit if job.time_limit and is_application(job) and not job.round else None


class Lifetimes:
    def __init__(self, commits: CommitLoop) -> None:
        self._commits = commits
        self._timers: dict[int, tuple[float, asyncio.TimerHandle]] = {}

    def watch_all(self) -> None:
        for job in self._commits.core.jobs.values():
            self.watch(job)

    def watch(self, job: Job) -> None:
        """After every change of the job."""
        end = end_of_life(job) if job.ending is None and job.finished is None else None
        if (known := self._timers.get(job.id)) is not None:
            if known[0] == end:
                return
            self._timers.pop(job.id)[1].cancel()
        if end is not None:
            wait = min(max(end - time.time(), 0) + 0.001, _LONGEST_SLEEP)
            self._timers[job.id] = end, asyncio.get_running_loop().call_later(wait, self._due, job.id)

    def _due(self, job: int) -> None:
        del self._timers[job]
        self._commits.post(partial(self._end, job))

    def _end(self, job_id: int) -> None:
        core, now = self._commits.core, self._commits.now
        if (job := core.jobs.get(job_id)) is not None:
            if job.ending is None and (end := end_of_life(job)) is not None and end <= now:
                core.apply(Kill(now, Caller(job.user), job_id, reason="It reached the end of its lifetime."))
            self.watch(job)
