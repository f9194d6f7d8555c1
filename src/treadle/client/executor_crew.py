"""An Executor's calls that have not begun, and as many workers as they are worth."""

import math
import sys
import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, Final

from treadle.client.executor_worker import Call, Worker, kill, no_result
from treadle.client.job import Job
from treadle.client.watchdog import Watchdog

_LOOK: Final = 0.05  # Seconds between looks at the backlog. About what a worker's start costs.


class Crew:
    """A call is bound to a worker only when that can make it at once. Each worker has a thread here."""

    def __init__(
        self, submit: Callable[[bytes], Job], most_workers: int, most_calls_each: int | None, setup: bytes | None
    ) -> None:
        self._submit, self._setup = submit, setup
        self._most_workers, self._most_calls_each = most_workers, most_calls_each
        self._lock = threading.RLock()
        self._work_came = threading.Condition(self._lock)
        self._settled_down = threading.Condition(self._lock)
        self._backlog: OrderedDict[Call[Any], None] = OrderedDict()
        self._workers: set[Worker] = set()
        self._starting: list[Worker] = []
        self._dismissed: set[Worker] = set()
        self._idle = self._taken = 0
        self._looking = self._closed = False
        self._watchdog = Watchdog([sys.executable, "-Pm", "treadle", "kill"])

    def jobs(self) -> list[Job]:
        with self._lock:
            return sorted((worker.job for worker in self._workers if worker.job), key=lambda job: job.id)

    def add(self, call: Call[Any]) -> None:
        call.add_done_callback(self._on_done)
        with self._lock:
            if self._closed:
                raise RuntimeError("This Executor was shut down, and takes no more calls.")
            self._backlog[call] = None
            self._on_work()

    def spare_once_begun(self, call: Call[Any]) -> None:
        call.spared_under = self._lock

    def close(self, cancel_backlog: bool) -> None:
        with self._lock:
            self._closed = True
            self._work_came.notify_all()
            self._settled_down.notify_all()
            dropped = list(self._backlog) if cancel_backlog else []
            if dropped:
                self._backlog.clear()
        for call in dropped:
            call.cancel()

    def abandon(self) -> None:
        self.close(cancel_backlog=True)
        with self._lock:
            workers = list(self._workers)
            self._dismissed.update(workers)
        for worker in workers:
            if call := worker.call:
                call.spared_under = None
                call.cancel()
            kill(worker.job)

    def join(self) -> None:
        with self._lock:
            self._settled_down.wait_for(lambda: not (self._workers or self._looking))
        self._watchdog.dismiss()

    def _on_done(self, call: Any) -> None:
        call.request = b""
        if call.cancelled():
            with self._lock:
                self._backlog.pop(call, None)
            call.set_running_or_notify_cancel()  # Wakes `wait` and `as_completed`.
            kill(call.job)

    def _on_work(self) -> None:
        self._work_came.notify()
        if not self._workers:
            self._hire()
        if not self._looking and len(self._backlog) > self._idle:
            self._looking, self._taken = True, 0
            threading.Thread(target=self._look_after_backlog, name="treadle-executor").start()

    def _look_after_backlog(self) -> None:
        """A new worker must be worth its start, and none may wait for a place with nothing to do there."""
        while True:
            with self._lock:
                self._settled_down.wait_for(lambda: self._closed and not self._backlog, _LOOK)
                calls_each = max(self._taken / max(len(self._workers) - len(self._starting), 1), 1)
                wanted = math.ceil((len(self._backlog) - self._idle) / calls_each) - len(self._starting)
                for _ in range(min(wanted, self._most_workers - len(self._workers))):
                    self._hire()
                surplus = self._starting[len(self._backlog) :]
                del self._starting[len(self._backlog) :]
                self._dismissed.update(surplus)
                self._taken, self._looking = 0, bool(self._backlog or surplus)
                if not self._looking:
                    self._settled_down.notify_all()
                    return
            for worker in surplus:
                kill(worker.job)

    def _hire(self) -> None:
        worker = Worker(self._take, self._give_back, self._most_calls_each, self._setup)
        threading.Thread(target=self._employ, args=(worker,), name="treadle-executor").start()
        self._workers.add(worker)
        self._starting.append(worker)

    def _employ(self, worker: Worker) -> None:
        try:
            job = self._submit(worker.mark)
            with self._lock:
                worker.job = job
                self._watchdog.watch(each.id for each in self.jobs())
            if worker in self._dismissed:
                kill(job)
            worker.serve(job)
            if call := self._charged_with_end(worker):
                call.fail(no_result(job))
        except BaseException as error:
            if call := self._charged_with_end(worker):
                call.fail(error)
            kill(worker.job)
        finally:
            with self._lock:
                self._workers.remove(worker)
                self._dismissed.discard(worker)
                self._watchdog.watch(each.id for each in self.jobs())
                if len(self._backlog) > self._idle + len(self._starting):
                    self._hire()
                self._settled_down.notify_all()

    def _charged_with_end(self, worker: Worker) -> Call[Any] | None:
        """One that never started costs a call too: the error must reach someone, and the tries must end."""
        with self._lock:
            if worker in self._starting:
                worker.call = self._take(worker, 0)
            return worker.call

    def _take(self, worker: Worker, patience: float) -> Call[Any] | None:
        with self._lock:
            if worker in self._starting:
                self._starting.remove(worker)
            if worker in self._dismissed:
                return None
            self._idle += 1
            self._work_came.wait_for(lambda: self._backlog or self._closed, patience)
            self._idle -= 1
            if not self._backlog:
                return None
            worker.call, _ = self._backlog.popitem(last=False)
            worker.call.job = worker.job
            self._taken += 1
            return worker.call

    def _give_back(self, call: Call[Any]) -> None:
        with self._lock:
            call.job = None
            if not call.cancelled():
                self._backlog[call] = None
                self._backlog.move_to_end(call, last=False)
                self._on_work()
