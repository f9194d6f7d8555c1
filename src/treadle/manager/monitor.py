"""Watches the commits, and keeps what events, metrics and charts are made from."""

import asyncio
import time
from bisect import bisect_left
from collections import Counter
from typing import Final

from treadle.core.cluster import Cluster
from treadle.core.effects import Effects
from treadle.core.entities import Job
from treadle.manager.journal import Journal
from treadle.manager.trend import Trend, sample

_SHORT: Final = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
_LONG: Final = (0.1, 1, 10, 60, 300, 900, 3600, 4 * 3600, 86400)
_SAMPLE_SECONDS: Final = 1.0


class Spread:
    """A histogram. Prometheus's own would add its import to every start of a manager."""

    def __init__(self, bounds: tuple[float, ...]) -> None:
        self.bounds = bounds
        self.counts = [0] * (len(bounds) + 1)
        self.sum = 0.0

    def add(self, seconds: float) -> None:
        self.counts[bisect_left(self.bounds, seconds)] += 1
        self.sum += seconds


class Monitor:
    def __init__(self, core: Cluster) -> None:
        self._core = core
        self.journal = Journal(core, self._started)
        self.trend = Trend(sample(core, time.time()))
        self.passes, self.commits, self.waits = Spread(_SHORT), Spread(_SHORT), Spread(_LONG)
        self.events: Counter[str] = Counter()  # By kind.
        self.outcomes: Counter[str] = Counter()  # Of runs.
        self.tasks_started = 0
        self.failed_commits = 0
        self.failing = False
        self._staged: list[Effects] = []
        self._waited: list[float] = []
        self._sampling = False

    def stage(self, effects: Effects) -> None:
        self.journal.stage(self._core, effects)
        self._staged.append(effects)

    def _started(self, job: Job) -> None:
        if not job.round:  # A retry's wait would be counted from the first submission.
            self._waited.append(self._core.now - job.submitted)

    def committed(self, pass_seconds: float, commit_seconds: float) -> None:
        self.failing = False
        self.passes.add(pass_seconds)
        self.commits.add(commit_seconds)
        for event in self.journal.publish():
            self.events[event.kind] += 1
        while self._waited:
            self.waits.add(self._waited.pop())
        while self._staged:
            effects = self._staged.pop()
            self.tasks_started += len(effects.launched)
            for run in effects.ended:
                self.outcomes[run.outcome or ""] += 1
        if not self._sampling:
            self._sampling = True
            asyncio.get_running_loop().call_later(_SAMPLE_SECONDS, self._sample)

    def rebuilt(self, core: Cluster) -> None:
        """After a failed commit, of which nobody must hear."""
        self._core, self._staged, self._waited = core, [], []
        self.journal.forget_staged(core)
        self.failing = True
        self.failed_commits += 1

    def _sample(self) -> None:
        self._sampling = False
        self.trend.add(sample(self._core, time.time()))
