"""A concurrent.futures.Executor whose every call is a job. Calls and results pass through the manager, not files."""

import concurrent.futures
import hashlib
import hmac
import os
import pickle
import re
import site
import sys
import sysconfig
import threading
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Final, Literal, ParamSpec, TypeVar

import cloudpickle

from treadle.client import executor_task
from treadle.client.cluster import connect
from treadle.client.job import Job
from treadle.client.launch import SURROUNDINGS, make_launch
from treadle.client.pool.pool import TASK_OPTIONS
from treadle.client.watchdog import Watchdog
from treadle.model.api import Missing, unescape_bytes
from treadle.model.errors import Invalid, Refused, TreadleError
from treadle.model.jobs import JobSpec
from treadle.model.options import canonical_options

P = ParamSpec("P")
T = TypeVar("T")

DEFAULT_WORKERS: Final = 64
_PROGRAM_VARIABLE: Final = "TREADLE_EXECUTOR_TASK"
_NOT_WHOLE: Final = (
    "Its output is cut short, or is not its own. If the result is larger than its node keeps of a log, "
    "have the call write it to a file."
)
_VERSION: Final = "{}.{}".format(*sys.version_info)
_SIGNATURE_BYTES, _SIZE_BYTES = 32, 8


class TaskFailed(TreadleError):
    """The call's task ended without a result that could be used."""


class RemoteTraceback(Exception):
    """The cause of an exception that a call raised: its traceback, as text."""


class Call(Future[T]):
    """Unlike other futures, it can be cancelled while it runs, which kills its task."""

    job: Job | None = None
    begun = False

    def running(self) -> bool:
        return self.begun and not self.done()


class Executor(concurrent.futures.Executor):
    """At most `max_workers` calls are on the cluster at a time. The options are those of `submit`, for each call."""

    def __init__(
        self, max_workers: int | None = None, *, python: str | os.PathLike[str] = sys.executable, **options: object
    ) -> None:
        max_workers = DEFAULT_WORKERS if max_workers is None else max_workers
        if not isinstance(max_workers, int) or max_workers < 1:
            raise Invalid(f"max_workers must be a whole number above 0, not {max_workers!r}.")
        given = canonical_options(options, (*TASK_OPTIONS, *SURROUNDINGS))
        # -P: the task begins in a folder that every node has, and nothing there is to be imported.
        self._command = [os.fspath(python), "-Pc", f"import os; exec(os.environ.pop('{_PROGRAM_VARIABLE}'))"]
        launch = make_launch(self._command, {name: given.pop(name) for name in SURROUNDINGS if name in given})
        self._cluster = connect()
        self._cluster.make_spec(given, JobSpec())  # A slip shows here, and not once for each call.
        env = {unescape_bytes(name): unescape_bytes(value) for name, value in launch.env.items()}
        self._folder = env.pop("PWD")
        env[_PROGRAM_VARIABLE] = Path(executor_task.__file__).read_text()
        self._options: dict[str, Any] = given | {"env": env, "clean_env": True, "cwd": "/"}
        self._threads = ThreadPoolExecutor(max_workers, thread_name_prefix="treadle-executor")
        self._lock = threading.Lock()
        self._open: set[Call[Any]] = set()
        self._jobs: set[Job] = set()
        self._pid = os.getpid()
        self._watchdog = Watchdog([sys.executable, "-Pm", "treadle", "kill"])

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Call[T]:
        """The function and its arguments are pickled now, so later changes to them have no effect."""
        if os.getpid() != self._pid:
            raise Refused("An Executor does not work after a fork. Make one in this process.")
        key = os.urandom(executor_task.KEY_BYTES)
        name = re.sub(r"[^\w.]+", "", getattr(fn, "__name__", ""), flags=re.ASCII)[:90]
        call: Call[T] = Call()
        try:
            request = key + pickle.dumps(
                (_VERSION, self._folder, *_search_paths(), cloudpickle.dumps((fn, args, kwargs)))
            )
        except Exception as error:
            call.set_exception(error)
            return call
        self._threads.submit(self._make, call, f"call-{name}", request)
        with self._lock:
            self._open.add(call)
        call.add_done_callback(self._settled)
        return call

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """`cancel_futures` cancels the calls that have not begun."""
        if os.getpid() != self._pid:  # The calls are the parent's.
            return
        self._threads.shutdown(wait=False)
        for call in self._open_calls() if cancel_futures else ():
            if not call.begun:
                call.cancel()
        if wait:
            self._close()
        else:
            threading.Thread(target=self._close).start()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> Literal[False]:
        if isinstance(error, KeyboardInterrupt):
            self._abandon()
        try:
            self.shutdown()
        except KeyboardInterrupt:
            self._abandon()
            self.shutdown()
            raise
        return False

    def _abandon(self) -> None:
        """For Ctrl-C, which tasks do not get. Queued calls go first, or they would take the places of the others."""
        if os.getpid() != self._pid:
            return
        for call in sorted(self._open_calls(), key=lambda call: call.job is not None):
            call.cancel()
        with self._lock:
            lingering = list(self._jobs)
        for job in lingering:
            _kill(job)

    def _open_calls(self) -> list[Call[Any]]:
        with self._lock:
            return list(self._open)

    def _close(self) -> None:
        self._threads.shutdown()
        self._watchdog.dismiss()
        self._cluster.close()

    def _settled(self, call: Any) -> None:
        with self._lock:
            self._open.discard(call)
        if call.cancelled():
            call.set_running_or_notify_cancel()  # Wakes `wait` and `as_completed`.
            _kill(call.job)

    def _make(self, call: Call[T], name: str, request: bytes) -> None:
        if call.cancelled():
            return
        command = [*self._command, str(len(request)), hashlib.sha256(request).hexdigest()]
        try:
            call.job = job = self._cluster.submit(command, stdin=True, **{"name": name} | self._options)
            self._guard(self._jobs.add, job)
            try:
                if call.cancelled():
                    _kill(job)
                _converse(call, job, request)
            finally:
                if not job.info.ended:
                    _kill(job)
                self._guard(self._jobs.discard, job)
        except BaseException as error:
            with suppress(InvalidStateError):  # It was cancelled.
                call.set_exception(error)

    def _guard(self, change: Callable[[Job], None], job: Job) -> None:
        with self._lock:
            change(job)
            self._watchdog.watch(each.id for each in self._jobs)


@cache
def _installation() -> tuple[str, ...]:
    """The folders of this Python's own library and packages."""
    library = sysconfig.get_path("stdlib")
    folders = (library, os.path.dirname(os.__file__), site.getusersitepackages(), *site.getsitepackages())
    zipped = os.path.join(os.path.dirname(library), f"python{_VERSION.replace('.', '')}.zip")
    return tuple(os.path.abspath(folder) + os.sep for folder in (*folders, zipped))


def _search_paths() -> tuple[list[str], list[str]]:
    """What our `sys.path` has before and after the installation. The task's Python has packages of its own."""
    first: list[str] = []
    last: list[str] = []
    side = first
    for entry in map(os.path.abspath, sys.path):
        if (entry + os.sep).startswith(_installation()):
            side = last
        else:
            side.append(entry)
    return first, last


def _kill(job: Job | None) -> None:
    if job is not None:
        with suppress(TreadleError):  # It has ended, or its follower meets the same error and reports it.
            job.kill()


def _converse(call: Call[Any], job: Job, request: bytes) -> None:
    """Settles the call as soon as its outcome is here, and returns when the job has ended.

    Each run asks for the call, so one that was preempted is made again.
    """
    run, output = -1, bytearray()
    for piece in job.output(follow=True, stream="stdout"):
        if piece.run > run and not isinstance(piece, Missing):
            if call.done():
                return
            run, output, call.begun = piece.run, bytearray(), True
            job.send_input(request, offset=0)
        if piece.run == run:
            if isinstance(piece, Missing):
                output.clear()
            else:
                output += piece.data
                # An outcome begins just after the byte that asked for the call.
                if _bounds(output)[0] == 1 and not call.done() and (outcome := _signed(output, request)):
                    _settle(call, job, outcome)
                    output = bytearray()
    if not call.done():
        _settle(call, job, _signed(output, request))


def _bounds(output: bytearray) -> tuple[int, int]:
    """Where the outcome lies, if the output ends with one."""
    end = max(len(output) - _SIZE_BYTES - _SIGNATURE_BYTES, 0)
    size = int.from_bytes(output[end : end + _SIZE_BYTES])
    return max(end - size, 0), end


def _signed(output: bytearray, request: bytes) -> memoryview | None:
    """Only the task was given the key. So whoever else could write to its output gets nothing unpickled here."""
    outcome = memoryview(output)[slice(*_bounds(output))]
    signature = hmac.digest(request[: executor_task.KEY_BYTES], outcome, "sha256")
    return outcome if hmac.compare_digest(signature, output[-_SIGNATURE_BYTES:]) else None


def _settle(call: Call[Any], job: Job, outcome: memoryview | None) -> None:
    with suppress(InvalidStateError):  # It was cancelled.
        try:
            result = _unpickled(job, outcome)
        except BaseException as error:
            call.set_exception(error)
        else:
            call.set_result(result)


def _unpickled(job: Job, outcome: memoryview | None) -> Any:
    if outcome is None:
        try:
            errors = job.logs(stream="stderr", tail=20)[-2000:]
        except Refused as missing:
            errors = str(missing)
        how = job.info.reason or _NOT_WHOLE
        raise TaskFailed(f"Job {job.id} {job.info.state} without a result. {how}\n{errors}".strip())
    pickled, story = pickle.loads(outcome)
    if story is None:
        return pickle.loads(pickled)
    try:
        error = pickle.loads(pickled)
    except Exception:
        error = TaskFailed(f"Job {job.id} raised what pickle cannot bring back: {story.splitlines()[-1]}")
    raise error from RemoteTraceback(f"In job {job.id}:\n{story.rstrip()}")
