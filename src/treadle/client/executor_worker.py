"""Our side of one of an Executor's jobs: calls go to its standard input, and outcomes come from its standard output."""

import hashlib
import hmac
import math
import os
import pickle
import time
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from threading import RLock
from typing import Any, Final, TypeVar

from treadle.client.executor_task import KEY_BYTES, SEAL_BYTES, SIZE_BYTES, seal
from treadle.client.job import Job
from treadle.model.api import Missing
from treadle.model.errors import Refused, TreadleError

T = TypeVar("T")

IDLE: Final = 0.5
TURN: Final = 10.0
"""A task takes calls for only so many seconds, so that the scheduler decides again who gets its place."""
_TURN_IN_TIME_LIMIT: Final = 0.01
_TURN_BYTES: Final = 64 << 20  # Results share the task's log.
_NO_SETUP: Final = pickle.dumps(None)
_NOT_WHOLE: Final = (
    "Its output is cut short, or is not its own. If the result is larger than its node keeps of a log, "
    "have the call write it to a file."
)


class TaskFailed(TreadleError):
    """The call's task ended without a result that could be used."""


class RemoteTraceback(Exception):
    """The cause of an exception that a call raised: its traceback, as text."""


class Call(Future[T]):
    """Unlike other futures, it can be cancelled while it runs, which kills its task."""

    job: Job | None = None
    request = b""
    spared_under: "RLock | None" = None  # If set, it can be cancelled only until it begins, which takes this lock.

    def cancel(self) -> bool:
        if self.spared_under is None:
            return super().cancel()
        with self.spared_under:
            return not self.running() and super().cancel()

    def running(self) -> bool:
        return self.job is not None and not self.done()

    def fail(self, error: BaseException) -> None:
        with suppress(InvalidStateError):  # It was cancelled.
            self.set_exception(error)


class Worker:
    """It has one call at a time, so that a cancel or a crash costs no other, and none waits behind a long one."""

    def __init__(
        self,
        take: Callable[["Worker", float], Call[Any] | None],
        give_back: Callable[[Call[Any]], None],
        most_calls: int | None,
        setup: bytes | None,
    ) -> None:
        self.job: Job | None = None
        self.call: Call[Any] | None = None
        self._take, self._give_back = take, give_back
        self._setup = setup
        self._calls_left = most_calls or math.inf
        self._key = os.urandom(KEY_BYTES)
        self.mark = hashlib.sha256(self._key).digest()
        self._run = -1
        self._leaving = False

    def serve(self, job: Job) -> None:
        """Returns when the job has ended. `call` is then the one that it left unanswered, if any."""
        # Grouped, so that an outcome from a run that was preempted is heard before the next run asks for that call.
        for piece in job.output(follow=True, stream="stdout", grouped=True):
            if isinstance(piece, Missing) or piece.run < self._run:
                continue
            if piece.run > self._run:
                self._begin(job, piece.run)
            self._output += piece.data
            while self.call and (sealed := self._next_sealed()):
                self._hear(job, self.call, *sealed)

    def _begin(self, job: Job, run: int) -> None:
        """Each run starts the exchange afresh, so a call that was preempted is made again."""
        self._run, self._output, self._sent_bytes, self._read_bytes = run, bytearray(), 0, 0
        self._last_seal = self._call_seal = b""
        self._turn_ends = time.monotonic() + min(TURN, (job.info.time_limit or math.inf) * _TURN_IN_TIME_LIMIT)
        self._go_on(job)

    def _go_on(self, job: Job) -> None:
        if not self._leaving:
            self.call = self.call or self._take(self, min(IDLE, self._turn_ends - time.monotonic()))
        call = self.call
        request = call.request if call else b""
        if call is None or call.cancelled():
            self._leave(job)
            return
        key, setup = (b"", _NO_SETUP) if self._sent_bytes else (self._key, pickle.dumps(self._setup))
        self._call_seal = seal(self._key, self._last_seal, setup, request)
        data = b"".join([key, self._call_seal, setup, request])
        # A refusal may be of a repeat, after a lost answer. Only the task itself can say that the call was not made.
        job.send_input(data, offset=self._sent_bytes)
        self._sent_bytes += len(data)

    def _next_sealed(self) -> tuple[bytes, memoryview] | None:
        if (found := self._output.find(self.mark)) < 0:  # What a wrapper around its Python printed comes first.
            return None
        start = found + len(self.mark) + SEAL_BYTES
        head = bytes(self._output[start - SEAL_BYTES : start])
        end = start + int.from_bytes(head[:SIZE_BYTES])
        if len(self._output) < end:
            return None
        outcome, self._output = memoryview(self._output)[start:end], self._output[end:]
        return head, outcome

    def _hear(self, job: Job, call: Call[Any], head: bytes, outcome: memoryview) -> None:
        """Only the task was given the key. So whoever else could write to its output gets nothing unpickled here."""
        if not hmac.compare_digest(head, seal(self._key, self._call_seal if outcome else self._last_seal, outcome)):
            return
        if not outcome:  # It had given up before the call came.
            self._give_back(call)
            self._leave(job)
            return
        self.call, self._last_seal = None, head
        self._calls_left -= 1
        self._read_bytes += len(outcome)
        # After an exception its state is in doubt, and after a cancel it is being killed.
        sound = _settle(call, job, outcome)
        if sound and self._calls_left and self._read_bytes < _TURN_BYTES and time.monotonic() < self._turn_ends:
            self._go_on(job)
        else:
            self._leave(job)

    def _leave(self, job: Job) -> None:
        self.call, self._leaving = None, True
        if job.refresh(ongoing=True).running:
            job.send_input(eof=True, offset=self._sent_bytes)
        else:  # It may have been preempted, and would wait for a place only to leave it.
            kill(job)


def kill(job: Job | None) -> None:
    if job is not None and not job.info.ended:
        with suppress(TreadleError):  # It has ended, or its follower meets the same error and reports it.
            job.kill()


def no_result(job: Job) -> TaskFailed:
    try:
        errors = job.logs(stream="stderr", tail=20)[-2000:]
    except Refused as missing:
        errors = str(missing)
    how = job.info.reason or _NOT_WHOLE
    return TaskFailed(f"Job {job.id} {job.info.state} without a result. {how}\n{errors}".strip())


def _settle(call: Call[Any], job: Job, outcome: memoryview) -> bool:
    """Whether the call now has a result."""
    try:
        result = _unpickled(job, outcome)
    except BaseException as error:
        call.fail(error)
        return False
    with suppress(InvalidStateError):
        call.set_result(result)
    return not call.cancelled()


def _unpickled(job: Job, outcome: memoryview) -> Any:
    end = SIZE_BYTES + int.from_bytes(outcome[:SIZE_BYTES])
    story, pickled = str(outcome[SIZE_BYTES:end], "utf-8"), outcome[end:]
    if not story:
        return pickle.loads(pickled)
    try:
        error = pickle.loads(pickled)
    except Exception:
        error = TaskFailed(f"Job {job.id} raised what pickle cannot bring back: {story.splitlines()[-1]}")
    raise error from RemoteTraceback(f"In job {job.id}:\n{story.rstrip()}")
