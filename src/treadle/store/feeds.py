"""Keeps what is written of a job's runs for the one reader that comes for all of it, and so spares it the database."""

from collections.abc import Iterable
from typing import Final

from treadle.model.jobs import RunRecord
from treadle.store.history import History

MOST_AT_ONCE: Final = 5000


class _Feed:
    __slots__ = ("after", "last", "runs")

    def __init__(self, after: int) -> None:
        self.after = self.last = after
        self.runs: dict[int, RunRecord] = {}


class Feeds:
    def __init__(self, history: History) -> None:
        self._history = history
        self._feeds: dict[int, _Feed] = {}

    def read(self, job: int, after: int) -> tuple[list[RunRecord], int]:
        """As `History.runs_changed`, with a limit of MOST_AT_ONCE. The job must be live."""
        feed = self._feeds.pop(job, None)
        if feed is not None and feed.after == after:
            runs, last = list(feed.runs.values()), feed.last
        else:
            runs, last = self._history.runs_changed(job, after=after, limit=MOST_AT_ONCE)
        if len(runs) < MOST_AT_ONCE:
            self._feeds[job] = _Feed(last)
        return runs, last

    def add(self, runs: Iterable[RunRecord], first_change: int) -> None:
        if not (feeds := self._feeds):
            return
        for change, run in enumerate(runs, first_change):
            if (feed := feeds.get(run.job)) is not None:
                feed.runs.pop(run.id, None)
                feed.runs[run.id], feed.last = run, change
                if len(feed.runs) == MOST_AT_ONCE:
                    del feeds[run.job]

    def end(self, job: int) -> None:
        self._feeds.pop(job, None)

    def forget(self) -> None:
        """After a transaction that may have failed."""
        self._feeds.clear()
