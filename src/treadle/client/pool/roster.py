"""A pool's workers, and the rules of their lives. No clock, I/O or threads."""

import signal
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Final

from msgspec import Struct, structs

from treadle.client.pool.backend import Address, Cause, Ended, Granted, News, Started

FIRST_BACK_OFF: Final = 0.1
LONGEST_BACK_OFF: Final = 30.0
SETTLED_AFTER: Final = 600.0
"""A worker that has run for this long starts afresh on its bound and its back-off."""

_KILLED_FROM_OUTSIDE: Final = (128 + signal.SIGKILL, 128 + signal.SIGTERM)
_SIGNAL_NAMES: Final = {128 + each: each.name for each in signal.Signals}


class WorkerState(StrEnum):
    WAITING = "waiting"
    RUNNING = "running"
    FINISHED = "finished"
    FAILED = "failed"
    CANCELLED = "cancelled"


class Worker(Struct, frozen=True):
    index: int
    state: WorkerState = WorkerState.WAITING
    node: str | None = None  # Where it runs, or last ran.
    requeues: int = 0
    address: Address | None = None  # While it runs.
    exit_code: int | None = None  # Of its last run; likewise `reason`.
    reason: str | None = None


class WorkerEvent(Struct, frozen=True):
    index: int
    old: WorkerState | None  # None: the worker is new.
    new: WorkerState
    node: str | None
    requeues: int
    exit_code: int | None
    reason: str | None

    def __str__(self) -> str:
        where, why = f" on {self.node}" if self.node else "", f": {self.reason}" if self.reason else ""
        return f"worker {self.index}: {self.old or 'new'} -> {self.new}{where}{why}"


@dataclass(slots=True)
class _Live:
    index: int
    grant: int | None = None
    node: str | None = None
    due: float = 0.0  # The end of its back-off.
    started: float = 0.0
    losses: int = 0  # In a row.
    failures: int = 0


class Roster:
    def __init__(self, max_requeues: int, retries: int) -> None:
        self.workers: list[Worker] = []
        self.events: list[WorkerEvent] = []
        self.running = 0
        self.finished = 0  # Since the last `scale`; likewise `failed`.
        self.failed: list[Worker] = []
        self._max_requeues = max_requeues
        self._retries = retries
        self._live: dict[int, _Live] = {}
        self._unplaced: dict[int, _Live] = {}
        self._by_grant: dict[int, _Live] = {}
        self._to_release: list[int] = []

    @property
    def live(self) -> int:
        return len(self._live)

    def scale(self, count: int) -> None:
        """Those that wait go first, and then the newest."""
        self.finished, self.failed = 0, []
        for _ in range(count - self.live):
            index = len(self.workers)
            self.workers.append(Worker(index))
            self._live[index] = self._unplaced[index] = _Live(index)
            self.events.append(WorkerEvent(index, None, WorkerState.WAITING, None, 0, None, None))
        if self.live > count:
            by_worth = sorted(self._live, key=lambda index: (self.workers[index].state != WorkerState.RUNNING, index))
            self.end(reversed(by_worth[count:]), WorkerState.CANCELLED, "The pool was scaled down.")

    def end(self, indexes: Iterable[int], state: WorkerState, reason: str) -> None:
        for index in indexes:
            if live := self._live.get(index):
                if live.grant is not None:
                    self._to_release.append(live.grant)
                    del self._by_grant[live.grant]
                self._retire(live, state, None, reason)

    def end_all(self, state: WorkerState, reason: str) -> None:
        self.end(list(self._live), state, reason)

    def wanted(self, now: float) -> int:
        return sum(live.due <= now for live in self._unplaced.values())

    def next_due(self, now: float) -> float:
        return min((live.due for live in self._unplaced.values() if live.due > now), default=float("inf"))

    def take_releases(self) -> list[int]:
        taken, self._to_release = self._to_release, []
        return taken

    def hear(self, news: Iterable[News], now: float) -> list[tuple[int, Worker]]:
        """Gives the grants to start, each with its worker."""
        due = sorted((index for index, live in self._unplaced.items() if live.due <= now), reverse=True)
        placed = []
        for item in news:
            if isinstance(item, Granted):
                if due:
                    taker = self._by_grant[item.grant] = self._unplaced.pop(due.pop())
                    taker.grant, taker.node = item.grant, item.node
                    placed.append((item.grant, self.workers[taker.index]))
                else:
                    self._to_release.append(item.grant)
            elif live := self._by_grant.get(item.grant):
                if isinstance(item, Started):
                    self._started(live, item.address, now)
                else:
                    self._ended(live, item, now)
        return [(grant, worker) for grant, worker in placed if grant in self._by_grant]

    def _started(self, live: _Live, address: Address | None, now: float) -> None:
        if self.workers[live.index].state is WorkerState.WAITING:
            live.started = now
            self._change(live, WorkerState.RUNNING, address=address)

    def _ended(self, live: _Live, end: Ended, now: float) -> None:
        del self._by_grant[end.grant]
        if end.cause is Cause.EXITED:
            self._started(live, None, now)  # It was too brief for its start to be seen.
        if self.workers[live.index].state is WorkerState.RUNNING and now - live.started >= SETTLED_AFTER:
            live.losses = 0
        reason = _in_words(end)
        if end.cause is Cause.EXITED and end.exit_code == 0:
            self._retire(live, WorkerState.FINISHED, 0, None)
        elif end.cause in (Cause.LOST, Cause.PREEMPTED) or end.exit_code in _KILLED_FROM_OUTSIDE:
            live.losses += 1
            if live.losses <= self._max_requeues:
                self._requeue(live, end.exit_code, reason, now)
            else:
                bound = f"It is not replaced again: max_requeues is {self._max_requeues}."
                self._retire(live, WorkerState.FAILED, end.exit_code, f"{bound} {reason}")
        else:
            live.failures += 1
            if live.failures <= self._retries:
                self._requeue(live, end.exit_code, reason, now)
            else:
                self._retire(live, WorkerState.FAILED, end.exit_code, reason)

    def _requeue(self, live: _Live, exit_code: int | None, reason: str, now: float) -> None:
        doublings = min(live.losses + live.failures - 1, 20)
        live.grant, live.due = None, now + min(FIRST_BACK_OFF * 2**doublings, LONGEST_BACK_OFF)
        self._unplaced[live.index] = live
        worker = self.workers[live.index]
        self.workers[live.index] = structs.replace(worker, requeues=worker.requeues + 1)
        self._change(live, WorkerState.WAITING, exit_code, reason)

    def _retire(self, live: _Live, state: WorkerState, exit_code: int | None, reason: str | None) -> None:
        del self._live[live.index]
        self._unplaced.pop(live.index, None)
        self._change(live, state, exit_code, reason)
        self.finished += state is WorkerState.FINISHED
        if state is WorkerState.FAILED:
            self.failed.append(self.workers[live.index])

    def _change(
        self,
        live: _Live,
        new: WorkerState,
        exit_code: int | None = None,
        reason: str | None = None,
        address: Address | None = None,
    ) -> None:
        was = self.workers[live.index]
        self.running += (new is WorkerState.RUNNING) - (was.state is WorkerState.RUNNING)
        self.workers[live.index] = Worker(live.index, new, live.node, was.requeues, address, exit_code, reason)
        self.events.append(WorkerEvent(live.index, was.state, new, live.node, was.requeues, exit_code, reason))


def _in_words(end: Ended) -> str:
    signal_name = _SIGNAL_NAMES.get(end.exit_code or 0)
    summary = {
        Cause.EXITED: f"It was ended by {signal_name}." if signal_name else f"It exited with status {end.exit_code}.",
        Cause.NOT_STARTED: "It could not be started.",
        Cause.LOST: "It was lost.",
        Cause.PREEMPTED: "It was preempted.",
    }[end.cause]
    return f"{summary} {end.detail.strip()}".strip()
