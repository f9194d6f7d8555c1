"""The agents' part in a simulation: when each run exits, and how."""

import math
from typing import Final

from treadle.core.entities import Run
from treadle.model.events import RunExited
from treadle.model.jobs import EXIT_KILLED, MASTER_TASK, JobState, Outcome, RunState
from treadle.sim.history import RunStory
from treadle.sim.loop import Loop
from treadle.sim.scenario import Work

EXIT_CANNOT_START: Final = 127


class Task:
    """The process of one run."""

    __slots__ = ("_code", "_due", "_error", "_left", "_loop", "_run", "story")

    def __init__(self, loop: Loop, run: int, story: RunStory, work: Work, index: int) -> None:
        self.story = story
        self._loop, self._run = loop, run
        self._error = work.launch_error
        self._code = EXIT_CANNOT_START if self._error else work.exit_code(index)
        self._left = 0.0 if self._error else work.duration(index)  # Counts while it makes no progress.
        self._due = math.inf  # Counts while it does.

    def follow(self, run: Run) -> None:
        """Does what the run's state now calls for."""
        loop = self._loop
        if run.state is RunState.SUSPENDED:
            if self._due < math.inf:
                self._left, self._due = self._due - loop.now, math.inf
        elif run.state in (RunState.RUNNING, RunState.RESTING) and self._due == math.inf:
            self._due = loop.now + self._left
        cut_short = math.inf
        if run.state is RunState.STOPPING:
            cut_short = run.deadline if run.outcome is Outcome.PREEMPTED and run.deadline is not None else loop.now
        elif run.task == MASTER_TASK and run.job.ending is not None:
            self._due, self._code = loop.now, int(run.job.ending is not JobState.SUCCEEDED)
        if self._due <= cut_short:
            loop.plan_exit(self._run, RunExited(self._due, self._run, self._code, self._error, not self._error))
        else:
            loop.plan_exit(self._run, RunExited(cut_short, self._run, EXIT_KILLED))
