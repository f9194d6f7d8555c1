"""A task lends its CPUs and its job's slot for as long as it waits for other jobs."""

from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial

from treadle.core.entities import Run
from treadle.manager.commit import CommitLoop
from treadle.model.events import Caller, Rest, Wake
from treadle.model.jobs import RunState


class Lending:
    def __init__(self, commits: CommitLoop) -> None:
        self._commits = commits
        self._waits: Counter[int] = Counter()  # Open ones, by run.
        commits.on_runs_changed = self._lend_again

    @asynccontextmanager
    async def lend(self, run: int | None) -> AsyncIterator[None]:
        """Of several waits in one task, the last takes the room back: the others' jobs may still need it."""
        if run is None:
            yield
            return
        self._waits[run] += 1
        self._commits.post(self._levelling(run))
        try:
            yield
        finally:
            self._waits[run] -= 1
            if not self._waits[run]:
                del self._waits[run]
            self._commits.post(self._levelling(run))

    async def until_awake(self, run_id: int | None) -> None:
        if run_id is None or (run := self._commits.core.runs.get(run_id)) is None:
            return
        with self._commits.watchers.watch(run.job.id) as watch:
            await self._commits.change(self._levelling(run_id))
            while run_id not in self._waits and self._state(run_id) is RunState.RESTING:
                await watch.changes()

    def level_all(self) -> None:
        """After the core was built: a task whose wait was cut off computes again, or will wait anew."""
        resting = [run.id for run in self._commits.core.runs.values() if run.state is RunState.RESTING]
        for run in {*resting, *self._waits}:
            self._commits.post(self._levelling(run))

    def _lend_again(self, runs: list[Run]) -> None:
        """A task that is suspended and resumed in mid-wait has got its CPUs back."""
        for run in runs:
            if run.id in self._waits and run.state is RunState.RUNNING:
                self._commits.post(self._levelling(run.id))

    def _state(self, run_id: int) -> RunState | None:
        run = self._commits.core.runs.get(run_id)
        return None if run is None else run.state

    def _levelling(self, run_id: int) -> Callable[[], None]:
        return partial(self._level, run_id)

    def _level(self, run_id: int) -> None:
        core = self._commits.core
        if (run := core.runs.get(run_id)) is None:
            return
        owner = Caller(run.job.user, run.job.groups)
        if run_id in self._waits and run.state in (RunState.RUNNING, RunState.RESTING):
            core.apply(Rest(self._commits.now, owner, run.job.id, run_id))
        elif run.state is RunState.RESTING:
            core.apply(Wake(self._commits.now, owner, run.job.id, run_id))
