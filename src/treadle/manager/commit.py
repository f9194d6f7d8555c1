"""The commit loop: gather changes, run a pass, write one transaction, sync, and only then tell anyone.

A whole cycle is one callback of the event loop, sync included. So whatever else reads the core or the store sees
committed state only, and what arrives during a slow sync shares the next one.
"""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable
from contextvars import Context
from functools import partial
from typing import Any, Final, TypeVar

from msgspec import structs

from treadle.core.cluster import STEPS_AT_ONCE
from treadle.core.effects import Effects
from treadle.core.entities import Run
from treadle.manager.audit import audited
from treadle.manager.connection import Outbox
from treadle.manager.link import Links
from treadle.manager.monitor import Monitor
from treadle.manager.restore import restore
from treadle.manager.term import Term
from treadle.manager.watchers import ANY_NODE, Watchers
from treadle.model.api import Unavailable
from treadle.model.errors import TreadleError
from treadle.model.events import Slept, Tick
from treadle.model.jobs import RunState
from treadle.store.database import StoreLost
from treadle.store.store import Store

T = TypeVar("T")

MOST_PENDING: Final = 50_000
_GATHER_SECONDS: Final = 0.01
_SLOW_CYCLE: Final = 0.003
_TURNS_AFTER_SLOW_CYCLE: Final = 5
_PAUSE_AFTER_FAILURE: Final = 1.0
_LEAST_JUMP: Final = 2.0
_LONGEST_SLEEP: Final = 60.0  # Deadlines are on the wall clock, which can jump while a timer runs.

log = logging.getLogger("treadle.manager")


class CommitLoop:
    def __init__(self, store: Store, links: Links, term: Term) -> None:
        self.store = store
        self._term = term
        self.watchers = Watchers()
        self.on_rebuild: Callable[[], None] = lambda: None
        self.on_runs_changed: Callable[[list[Run]], None] = lambda _: None
        self.on_runs_ended: Callable[[list[Run]], None] = lambda _: None
        self.on_effects: Callable[[Effects], None] = lambda _: None  # Inside the transaction, once they are written.
        self.after_cycle: Callable[[bool], None] = lambda _: None  # True: the core was replaced.
        self._links, links.hurry = links, self.hurry
        self.now = time.time()  # Of the cycle. It never goes back.
        self.last_job_change = time.monotonic()
        self._clock_lead = self.now - time.monotonic()
        self._loop = asyncio.get_running_loop()
        self._context = Context()  # So that a cycle is not taken for the deed of the request that woke it.
        self.stopped: asyncio.Future[None] = self._loop.create_future()
        self._pending: deque[tuple[Callable[[], Any], asyncio.Future[Any]]] = deque()
        self._outboxes: list[Outbox] = []
        self._soon: asyncio.Handle | None = None
        self._was_slow = False
        self._timer: asyncio.TimerHandle | None = None
        with store.transaction():
            self.core = restore(store, self.now)
        self.monitor = Monitor(self.core)
        self.wake()

    def clock(self) -> float:
        return max(self.now, time.time())

    def change(self, act: Callable[[], T]) -> "asyncio.Future[T]":
        """Runs `act` inside the next transaction, and gives its result once that is on disk.

        `act` may apply events to `core` and write to `store`. If it raises TreadleError, it must have changed nothing.
        It runs even if nobody waits for it any longer.
        """
        answer: asyncio.Future[T] = self._loop.create_future()
        if self.stopped.done():
            answer.set_exception(_stopping())
        elif len(self._pending) >= MOST_PENDING:
            answer.set_exception(Unavailable(f"The manager has {MOST_PENDING} changes to make first. Try again soon."))
        else:
            self._pending.append((audited(self, act), answer))
            self.wake()
        return answer

    def post(self, act: Callable[[], object]) -> None:
        """A change whose answer, even a refusal, is of no interest."""
        self.change(act).add_done_callback(asyncio.Future.exception)

    def require_sound(self) -> None:
        """When the store is lost, the core stays as the last cycle left it, which may never have been stored."""
        if self.stopped.done() and self.stopped.exception():
            raise _stopping()

    def level_store(self) -> None:
        """Call it before reading history that an earlier act of the same cycle may have changed."""
        if self.store.in_transaction:
            self._write_effects()

    def _write_effects(self) -> None:
        effects, store = self.core.take_effects(), self.store
        lists = (effects.granted, effects.launched, effects.stopped, effects.changed, effects.ended)
        records = {run.id: run.record() for runs in lists for run in runs}
        for run in effects.changed:
            # A run may be adopted and end in one cycle, and the ledger must still hear that it ran again.
            record = records[run.id]
            if record.state in (RunState.STOPPING, RunState.ENDED):
                record = structs.replace(record, state=RunState.RUNNING)
            store.ledger.note_change(record, self.now, resizable=run.job.spec.master is not None)
        store.put_changes([job.record() for job in effects.jobs.values()], records.values())
        store.put_nodes({name: None if node is None else node.record() for name, node in effects.nodes.items()})
        if effects.notes:
            store.add_notes(effects.notes)
        if effects.reservations:
            store.reservations.put(effects.reservations.values())
        if effects.past_use:
            store.put_past_use(effects.past_use)
        # Nobody runs before this cycle is over, so waking them early shows them nothing uncommitted.
        self.watchers.notify({run.job for run in records.values()}.union(effects.jobs))
        if effects.ended:
            self.on_runs_ended(effects.ended)
        if effects.changed:
            self.on_runs_changed(effects.changed)
        if effects.jobs:
            self.last_job_change = time.monotonic()
        if effects.nodes:
            self.watchers.notify([ANY_NODE])
        self.on_effects(effects)
        self.monitor.stage(effects)
        self._outboxes.append(self._links.stage(self.core, effects, self.now))

    def stop(self, error: Exception | None = None) -> None:
        if self.stopped.done():
            return
        if error is None:
            self.stopped.set_result(None)
        else:
            self.stopped.set_exception(error)
        while self._pending:
            settle(self._pending.popleft()[1], _stopping())

    def wake(self) -> None:
        """Asks for a cycle."""
        if self._soon is None:
            self._cycle_after(_TURNS_AFTER_SLOW_CYCLE if self._was_slow else 0)

    def hurry(self) -> None:
        """A cycle that has been asked for comes in the next turn."""
        if self._soon is not None and self._was_slow:
            self._soon.cancel()
            self._was_slow = False
            self._cycle_after(0)

    def _cycle_after(self, turns: int) -> None:
        """A request takes several turns of the event loop, and must not wait for a slow sync in each of them."""
        step = partial(self._cycle_after, turns - 1) if turns else self._cycle
        self._soon = self._loop.call_soon(step, context=self._context)

    def _run_after(self, seconds: float | None) -> None:
        if self._timer is not None:
            self._timer.cancel()
        # uvloop's timers count whole milliseconds, and one that fired early would find nothing due.
        self._timer = None if seconds is None else self._loop.call_later(seconds + 0.001, self.wake)

    def _cycle(self) -> None:
        self._soon = None
        if self.stopped.done() or not self._term.check():
            return
        self.now = self.clock()
        answers: dict[asyncio.Future[Any], object] = {}
        try:
            self.store.space.spend_if_full(self.store.database)
            with self.store.transaction():
                began = time.perf_counter()
                self._gather(answers)
                # Or else a manager that is flooded with ends would let its cluster run empty.
                unfinished = self.core.schedule(STEPS_AT_ONCE + len(self.core.effects.ended))
                decided = time.perf_counter()
                self._write_effects()
        except Exception as error:
            self._recover(error, answers)
            return
        self.monitor.committed(decided - began, time.perf_counter() - decided)
        self._was_slow = time.perf_counter() - began > _SLOW_CYCLE
        outboxes, self._outboxes = self._outboxes, []
        for outbox in outboxes:
            outbox.send()
        for answer, result in answers.items():
            settle(answer, result)
        self.after_cycle(False)
        if unfinished or self._pending:
            self.wake()
        deadline = self.core.next_deadline()
        self._run_after(None if deadline is None else min(max(deadline - time.time(), 0), _LONGEST_SLEEP))

    def _gather(self, answers: "dict[asyncio.Future[Any], object]") -> None:
        # The monotonic clock stands still while the machine sleeps.
        lead, self._clock_lead = self._clock_lead, self.now - time.monotonic()
        if self._clock_lead - lead > _LEAST_JUMP:
            self.core.apply(Slept(self.core.now, self._clock_lead - lead))
        self._links.feed(self.core, self.now)
        stop_at = time.monotonic() + _GATHER_SECONDS
        while self._pending and time.monotonic() < stop_at:
            act, answer = self._pending.popleft()
            answers[answer] = None
            try:
                answers[answer] = act()
            except TreadleError as refusal:
                answers[answer] = refusal
        self.core.apply(Tick(self.now))

    def _recover(self, error: Exception, answers: "dict[asyncio.Future[Any], object]") -> None:
        self._outboxes = []
        self._links.reset()
        failure = Unavailable(f"The manager could not store this change: {error}. See its log, and try again.")
        for answer in answers:
            settle(answer, error if isinstance(error, StoreLost) else failure)
        if isinstance(error, StoreLost):
            self.stop(error)
            return
        log.error("A commit failed, so the core is rebuilt from the store.", exc_info=error)
        try:
            with self.store.transaction():
                self.core = restore(self.store, self.now)
        except StoreLost as lost:
            self.stop(lost)
            return
        except Exception as fatal:
            log.exception("The store cannot be read.")
            self.stop(TreadleError(f"The manager stops, since its store {self.store.name} fails: {fatal}."))
            return
        self.monitor.rebuilt(self.core)
        self.on_rebuild()
        self.watchers.notify_all()
        self._loop.call_soon(self.after_cycle, True)  # Until then, the error's frames hold the old one.
        self._run_after(_PAUSE_AFTER_FAILURE)
        if self._pending:
            self.wake()


def settle(answer: "asyncio.Future[Any]", result: object) -> None:
    if answer.done():
        return
    if isinstance(result, BaseException):
        answer.set_exception(result)
    else:
        answer.set_result(result)


def _stopping() -> Unavailable:
    return Unavailable("The manager is stopping. Try again once it is back.")
