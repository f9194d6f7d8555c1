"""Keeps copies of a worker running, on any kind of cluster."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib import import_module
from types import ModuleType
from typing import Final, Self

from treadle.client.launch import Command, default_name
from treadle.client.master import checked_progress, is_clean_exit
from treadle.client.pool.backend import Address, Backend, Killed, Order, Ring
from treadle.client.pool.roster import Roster, Worker, WorkerEvent, WorkerState
from treadle.client.staging import staged_files
from treadle.model.errors import Invalid, NotFound, Refused, TreadleError, did_you_mean
from treadle.model.jobs import JobProgress, JobSpec
from treadle.model.options import SIZE_OPTIONS, canonical_options, spec_from_options

BACKENDS: Final = {"local": "on_laptop", "treadle": "on_treadle", "yarn": "on_yarn"}
MOST_WORKERS: Final = 100_000
READY_TIMEOUT: Final = 600.0
_SURROUNDINGS: Final = ("env", "clean_env", "cwd")
_TASK_OPTIONS: Final = (
    *SIZE_OPTIONS,
    *("name", "queue", "priority", "partition", "time_limit"),
    *("no_preempt", "prefer", "only", "avoid", "require", "spread"),
)
_CLOSE_PATIENCE: Final = 60.0  # After that, the watchdog or the lease ends the job.
_CALLBACK_PATIENCE: Final = 10.0  # For one call, when the pool is closed.
_MOST_ERRORS_SHOWN: Final = 3

log = logging.getLogger("treadle.pool")


class NotReady(TreadleError):
    """The workers that were waited for will not run."""


class NotReadyInTime(NotReady, TimeoutError):
    """They did not run within the timeout, but still may."""


class Pool:
    """Asks at once for `max_workers` copies of the command, and is ready when `min_workers` run.

    Threads may share it. docs/pools.md has the options.
    """

    def __init__(
        self,
        command: Command,
        min_workers: int = 1,
        max_workers: int | None = None,
        *,
        backend: str | None = None,
        max_requeues: int = 8,
        retries: int = 0,
        archives: Sequence[str | os.PathLike[str]] = (),
        **options: object,
    ) -> None:
        self.min_workers = self._least = checked_count("min_workers", min_workers)
        self.max_workers = self._least if max_workers is None else checked_count("max_workers", max_workers)
        if self.max_workers < self.min_workers:
            raise Invalid(f"max_workers is {max_workers}, which is below min_workers, {min_workers}. Lower that too.")
        self.backend = chosen_backend(backend)
        self._roster = Roster(checked_count("max_requeues", max_requeues), checked_count("retries", retries))
        self._pid = os.getpid()
        self._condition = threading.Condition()
        self._bell = threading.Event()
        self._progress: JobProgress | None = None
        self._failure: str | None = None
        self.over: str | None = None  # Why no worker will run any more.
        self._listeners: dict[threading.Thread, WorkerEvent | None] = {}  # Each with the event that it is at.
        make: Callable[[Order, Ring], Backend] = backend_module(self.backend).Backend
        self._cluster = make(_order(command, options, archives), self._bell.set)
        self.id = self._cluster.id
        self._roster.scale(self.max_workers)
        self._thread = threading.Thread(target=self._run, name=f"pool {self.id}", daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.close(failure_from(error))

    def __repr__(self) -> str:
        return f"<Pool {self.id} on {self.backend}: {self._roster.running} of {self.max_workers} running>"

    @property
    def _changed(self) -> threading.Condition:
        if os.getpid() != self._pid:  # The thread that does the work is not here.
            raise Refused("A pool does not work after a fork. Use it in the process that made it.")
        return self._condition

    @property
    def workers(self) -> list[Worker]:
        """All that it ever had, by index."""
        with self._changed:
            return list(self._roster.workers)

    @property
    def gone(self) -> bool:
        """It is over, and no longer waits for its workers to end."""
        return not self._thread.is_alive()

    def events(self, timeout: float | None = None) -> Iterator[WorkerEvent]:
        """Every change from the first on, until the pool is over. A silence of `timeout` seconds is a TimeoutError."""
        events, seen = self._roster.events, 0
        while True:
            with self._changed:
                if not self._changed.wait_for(lambda: len(events) > seen or self.over, _bounded(timeout)):  # noqa: B023
                    raise TimeoutError(f"No worker has changed in {timeout:g} seconds.")
                fresh = events[seen:]
            if not fresh:
                return
            seen += len(fresh)
            yield from fresh

    def on_change(self, callback: Callable[[WorkerEvent], object]) -> None:
        """Calls it with each of `events`, in a thread of its own, so it may block and may use the pool."""

        def listen() -> None:
            for event in self.events():
                self._listeners[listener] = event
                try:
                    callback(event)
                except Exception:
                    log.exception("A callback of pool %s failed on: %s", self.id, event)

        listener = threading.Thread(target=listen, name=f"listener of pool {self.id}", daemon=True)
        with self._changed:  # Its first event comes only after this.
            listener.start()
            self._listeners[listener] = None

    def wait_ready(self, timeout: float | None = None) -> None:
        """Returns when `min_workers` run or have finished. Raises NotReady; by default, after ten minutes at most."""
        roster = self._roster

        def ready() -> bool:
            if self.over:
                raise NotReady(self.over)
            if self._short():
                count = f"Only {roster.live + roster.finished} of the {self.min_workers} workers needed can still run."
                raise NotReady("\n".join([count, *_errors(roster.failed)]))
            return roster.running + roster.finished >= self.min_workers

        self._wait_for(ready, timeout, lambda: f"{roster.running} of the {self.min_workers} workers needed run")

    def address(self, index: int, timeout: float | None = None) -> Address:
        """Its host, and the port that it got in TREADLE_PORT. While the worker waits, so does this."""
        workers = self._roster.workers
        self._check_index(index)

        def runs() -> bool:
            worker = workers[index]
            if worker.state not in (WorkerState.WAITING, WorkerState.RUNNING):
                raise NotReady(f"Worker {index} is {worker.state}, and has no address. {worker.reason or ''}".strip())
            if worker.address:
                found.append(worker.address)
            return bool(found)

        found: list[Address] = []
        self._wait_for(runs, timeout, lambda: f"worker {index} still waits")
        return found[0]

    def scale(self, count: int) -> None:
        """Makes `count` workers wait or run. That is the new `max_workers`, and `min_workers` stays within it."""
        count = checked_count("The number of workers", count)
        with self._changed:
            if self.over:
                raise Refused(f"{self.over} Make a new pool.")
            self.min_workers, self.max_workers = min(self._least, count), count
            self._roster.scale(count)
            self._announce()

    def cancel(self, index: int) -> None:
        """Scales down by this very worker, unless it has ended."""
        self._check_index(index)
        with self._changed:
            before = self._roster.live
            self._roster.end([index], WorkerState.CANCELLED, "It was cancelled.")
            self.max_workers -= before - self._roster.live
            self.min_workers = min(self.min_workers, self.max_workers)
            self._announce()

    def set_progress(self, percent: float, message: str = "") -> None:
        """For `treadle ls` and YARN's report. Every user can see the percentage."""
        self._progress = checked_progress(percent, message)
        self._bell.set()

    def close(self, failure: str | None = None, *, wait: bool = True) -> None:
        """Stops the workers, and finishes the job: as failed, given a reason or if too many workers have failed."""
        if os.getpid() != self._pid:  # A forked child is leaving its parent's block.
            return
        with self._changed:
            if not self.over:
                short = f"{len(self._roster.failed)} of its workers failed." if self._short() else None
                self._failure = failure or short
                self._end(WorkerState.CANCELLED, "The pool was closed.")
        if not wait:
            return
        self._thread.join(_CLOSE_PATIENCE)
        if threading.current_thread() not in self._listeners:
            for listener in list(self._listeners):
                self._let_finish(listener)

    def _let_finish(self, listener: threading.Thread) -> None:
        while listener.is_alive():
            event = self._listeners[listener]
            listener.join(_CALLBACK_PATIENCE)
            if listener.is_alive() and self._listeners[listener] is event:
                log.warning("Pool %s is closed, though a callback has not returned from: %s", self.id, event)
                return

    def _short(self) -> bool:
        return self._roster.live + self._roster.finished < self.min_workers

    def _check_index(self, index: int) -> None:
        if not isinstance(index, int) or not 0 <= index < len(self._roster.workers):
            raise NotFound(f"There is no worker {index!r}. The pool has had {len(self._roster.workers)}, from 0 on.")

    def _wait_for(self, condition: Callable[[], bool], timeout: float | None, standing: Callable[[], str]) -> None:
        timeout = READY_TIMEOUT if timeout is None else timeout
        with self._changed:
            if self._changed.wait_for(condition, _bounded(timeout)):
                return
            summary = f"After {timeout:g} seconds, {standing()}."
            setbacks = [each for each in self._roster.workers if each.reason and each.state != WorkerState.CANCELLED]
        raise NotReadyInTime("\n".join([f"{summary} {self._why()}".strip(), *_errors(setbacks)]))

    def _why(self) -> str:
        answers = ["The cluster does not say why, and may be out of reach."]

        def ask() -> None:
            try:
                answers.append(self._cluster.why())
            except (TreadleError, OSError) as problem:
                answers.append(str(problem))

        asker = threading.Thread(target=ask, daemon=True)  # A cluster that is away must not stretch the timeout.
        asker.start()
        asker.join(2)
        return answers[-1]

    def _announce(self) -> None:
        self._changed.notify_all()
        self._bell.set()

    def _end(self, state: WorkerState, reason: str) -> None:
        self.over = reason
        self._roster.end_all(state, reason)
        self._announce()

    def _run(self) -> None:
        try:
            while self._take_turn():
                pass
        except Exception as error:
            if not isinstance(error, TreadleError):
                log.exception("Pool %s broke down.", self.id)
            with self._changed:
                if not self.over:
                    self._failure = f"Its pool met the error {type(error).__name__}."
                    self._end(WorkerState.CANCELLED if isinstance(error, Killed) else WorkerState.FAILED, str(error))
        try:
            self._cluster.finish(self._failure)
        except (TreadleError, OSError) as problem:
            log.warning("Pool %s was not finished, and ends when its lease does. %s", self.id, problem)

    def _take_turn(self) -> bool:
        self._bell.clear()
        with self._changed:
            now, over = time.monotonic(), self.over
            wanted, release, due = self._roster.wanted(now), self._roster.take_releases(), self._roster.next_due(now)
        news = self._cluster.exchange(wanted, release, self._progress)
        with self._changed:
            starts = self._roster.hear(news, time.monotonic())
            self._changed.notify_all()
        for grant, worker in starts:
            variables = {"TREADLE_WORKER_INDEX": str(worker.index), "TREADLE_WORKER_REQUEUES": str(worker.requeues)}
            self._cluster.start(grant, variables)
        if not news and not over:
            self._bell.wait(min(self._cluster.pause, due - time.monotonic()))
        return not over


def chosen_backend(given: str | None) -> str:
    source = "backend" if given is not None else "TREADLE_BACKEND"
    text = given if given is not None else os.environ.get(source, "").strip() or "treadle"
    if (name := str(text).strip().lower()) not in BACKENDS:
        hint = did_you_mean(name, BACKENDS)
        raise Invalid(f"{source} is {text!r}, but the back ends are {', '.join(BACKENDS)}.{hint}")
    return name


def backend_module(name: str) -> ModuleType:
    """It has the class `Backend`, and `hosts()`, which names machines of the cluster."""
    return import_module(f"{__package__}.{BACKENDS[name]}")


def failure_from(error: BaseException | None) -> str | None:
    """On YARN others can see why a job failed, so the exception's text stays out of it."""
    return None if is_clean_exit(error) else f"Its program raised {type(error).__name__}."


def split_options(options: Mapping[str, object]) -> tuple[dict[str, object], dict[str, object]]:
    """A worker's options: those for its job, and those for its launch."""
    given = canonical_options(options, (*_TASK_OPTIONS, *_SURROUNDINGS))
    return given, {name: given.pop(name) for name in _SURROUNDINGS if name in given}


def _order(command: Command, options: Mapping[str, object], archives: Sequence[str | os.PathLike[str]]) -> Order:
    given, surroundings = split_options(options)
    sources = staged_files({"archives": archives})
    if sources and "cwd" in surroundings:
        raise Invalid("With archives, each worker gets a folder of its own. Leave out cwd.")
    name = default_name(command) if command and str(command).strip() else "pool"
    return Order(command, surroundings, spec_from_options(given, JobSpec(name=name)), sources)


def checked_count(name: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or not 0 <= value <= MOST_WORKERS:
        raise Invalid(f"{name} must be a whole number from 0 to {MOST_WORKERS}, not {value!r}.")
    return value


def _bounded(timeout: float | None) -> float | None:
    """Locks refuse `math.inf`."""
    return timeout and min(timeout, threading.TIMEOUT_MAX)


def _errors(workers: Sequence[Worker]) -> list[str]:
    lines = [f"Worker {each.index} on {each.node}: {each.reason}" for each in workers[:_MOST_ERRORS_SHOWN]]
    return lines + ([f"And {len(workers) - len(lines)} more."] if len(workers) > len(lines) else [])
