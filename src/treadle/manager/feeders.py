"""Notices that the client which feeds a job has died, so that no task waits for its input for ever.

A terminal that has gone gives the end of input. A file or a pipe that was cut short must not pass for whole, and a
task with a terminal of its own is of no use without its user: those jobs are killed.
"""

import asyncio
from collections import Counter
from collections.abc import AsyncGenerator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Final

from treadle.model.api import End, Frame, Input
from treadle.model.errors import Refused, TreadleError
from treadle.model.events import Caller, Kill
from treadle.model.jobs import Launch

if TYPE_CHECKING:
    from treadle.manager.manager import Manager

_RETURN_WAIT: Final = 5.0  # A client whose connection was cut tries again every two seconds.
_FIRST_WAIT: Final = 30.0
_JOBS_IN_A_STEP: Final = 100
_STEP_PAUSE: Final = 0.02
_REST: Final = 1.0


class Feeders:
    def __init__(self, manager: "Manager") -> None:
        self._manager = manager
        self._attached: Counter[int] = Counter()
        self._absent: dict[int, asyncio.Task[None]] = {}
        started = [job.id for job in manager.core.jobs.values() if job.runs]
        if started:
            asyncio.get_running_loop().call_later(_FIRST_WAIT, self._look_over, started)

    def _look_over(self, jobs: list[int]) -> None:
        if not self._manager.commits.stopped.done():
            if later := jobs[_JOBS_IN_A_STEP:]:
                asyncio.get_running_loop().call_later(_STEP_PAUSE, self._look_over, later)
            for job in jobs[:_JOBS_IN_A_STEP]:
                if launch := self._manager.store.history.launch(job):
                    self.expect(job, launch, _RETURN_WAIT)

    def expect(self, job: int, launch: Launch, wait: float = _FIRST_WAIT) -> None:
        """Its feeder, if it has one, must be attached within that time."""
        if isinstance(launch.stdin, str) and not self._attached[job] and job not in self._absent:
            self._absent[job] = task = asyncio.create_task(self._do_without(job, launch, wait))
            task.add_done_callback(lambda _: self._absent.get(job) is task and self._absent.pop(job))

    async def attach(self, job: int) -> AsyncGenerator[Sequence[Frame], None]:
        """Lasts until the job ends, or the client goes."""
        manager = self._manager
        launch = manager.store.history.launch(job)
        self._attached[job] += 1
        if absent := self._absent.pop(job, None):
            absent.cancel()
        try:
            with manager.commits.watchers.watch(job) as watch:
                while job in manager.core.jobs:
                    await watch.changes()
        finally:
            self._attached -= Counter([job])
            if launch and job in manager.core.jobs:
                self.expect(job, launch, _RETURN_WAIT)
        yield [End([])]

    async def _do_without(self, job: int, launch: Launch, wait: float) -> None:
        from treadle.manager import jobs, output

        manager, at_terminal = self._manager, launch.stdin == "terminal"
        await asyncio.sleep(wait)
        with manager.commits.watchers.watch(job) as watch, suppress(TreadleError):
            while job in manager.core.jobs and not manager.commits.stopped.done():
                if not manager.launches.takes_input(job):  # It was retried meanwhile.
                    return
                info = jobs.info(manager, job)
                with suppress(Refused):  # The link broke.
                    doomed = launch.pty if at_terminal else info.started is None
                    if doomed or await output.feed_input(manager, info, Input(eof=at_terminal)):
                        await manager.commits.change(lambda: self._kill(job))
                        return
                    await watch.changes()  # It may run again.
                await asyncio.sleep(_REST)

    def _kill(self, job: int) -> None:
        core = self._manager.core
        if job in core.jobs:
            reason = "The `treadle run` that fed its input is gone."
            core.apply(Kill(self._manager.commits.now, Caller(core.jobs[job].user), job, reason=reason))
