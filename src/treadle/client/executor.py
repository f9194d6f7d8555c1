"""A concurrent.futures.Executor whose workers are jobs. Calls and results pass through the manager, not files."""

import concurrent.futures
import os
import pickle
import site
import sys
import sysconfig
import threading
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from io import BytesIO
from itertools import chain, islice
from pathlib import Path
from types import FunctionType
from typing import Any, Final, Literal, ParamSpec, TypeVar

import cloudpickle

from treadle.client import executor_task
from treadle.client.cluster import connect
from treadle.client.executor_crew import Crew
from treadle.client.executor_worker import Call
from treadle.client.job import Job
from treadle.client.launch import make_launch
from treadle.client.pool.pool import split_options
from treadle.model.errors import Invalid, Refused
from treadle.model.escapes import unescape_bytes
from treadle.model.heap import keep_freed_memory
from treadle.model.jobs import JobSpec

P = ParamSpec("P")
T = TypeVar("T")

DEFAULT_WORKERS: Final = 64
_PROGRAM_VARIABLE: Final = "TREADLE_EXECUTOR_TASK"
_VERSION: Final = "{}.{}".format(*sys.version_info)


class Executor(concurrent.futures.Executor):
    """At most `max_workers` jobs are on the cluster at a time. The options are those of `submit`, for each of them."""

    def __init__(
        self,
        max_workers: int | None = None,
        *,
        initializer: Callable[..., object] | None = None,
        initargs: Iterable[Any] = (),
        max_tasks_per_child: int | None = None,
        python: str | os.PathLike[str] = sys.executable,
        **options: object,
    ) -> None:
        _require_counts(max_workers=max_workers, max_tasks_per_child=max_tasks_per_child)
        if not (initializer is None or callable(initializer)):
            raise Invalid(f"initializer must be a function, not {initializer!r}.")
        self._anchor = initializer and _anchor_of(initializer)
        setup = initializer and cloudpickle.dumps((initializer, tuple(initargs), self._anchor))
        given, surroundings = split_options(options)
        # -P: the task begins in a folder that every node has, and nothing there is to be imported.
        command = [os.fspath(python), "-Pc", f"import os; exec(os.environ.pop('{_PROGRAM_VARIABLE}'))"]
        launch = make_launch(command, surroundings)
        self._cluster = cluster = connect()
        cluster.make_spec(given, JobSpec())  # A slip shows here, and not once for each call.
        env = {unescape_bytes(name): unescape_bytes(value) for name, value in launch.env.items()}
        self._folder = env.pop("PWD")
        env[_PROGRAM_VARIABLE] = Path(executor_task.__file__).read_text()
        chosen: dict[str, Any] = {"name": "executor"} | given | {"env": env, "clean_env": True, "cwd": "/"}
        self._crew = Crew(
            lambda mark: cluster.submit([*command, mark.hex()], stdin=True, **chosen),
            max_workers or DEFAULT_WORKERS,
            max_tasks_per_child,
            setup,
        )
        keep_freed_memory()
        self._mapper = _Mapper(self)
        self._pid = os.getpid()

    @property
    def jobs(self) -> list[Job]:
        """Those of the workers that wait or run now."""
        return self._crew.jobs()

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Call[T]:
        """The function and its arguments are pickled now, so later changes to them have no effect."""
        if os.getpid() != self._pid:
            raise Refused("An Executor does not work after a fork. Make one in this process.")
        call: Call[T] = Call()
        pickle.dump((_VERSION, self._folder, *_search_paths()), request := BytesIO())
        try:
            cloudpickle.dump((fn, args, kwargs, self._anchor), request)
        except Exception as error:
            call.set_exception(error)
            return call
        call.request = request.getvalue()
        self._crew.add(call)
        return call

    def map(self, fn: Callable[..., T], *iterables: Iterable[Any], chunksize: int = 1, **options: Any) -> Iterator[T]:
        """Each `chunksize` items make one call. If it is broken off, the calls that have begun still finish."""
        _require_counts(chunksize=chunksize)
        if chunksize == 1:
            return self._mapper.map(fn, *iterables, **options)

        def each_of(chunk: list[tuple[Any, ...]]) -> list[T]:  # Local, so that it travels by value.
            return [fn(*arguments) for arguments in chunk]

        items = zip(*iterables, strict=False)
        chunks: Iterator[list[tuple[Any, ...]]] = iter(lambda: list(islice(items, chunksize)), [])
        return chain.from_iterable(self._mapper.map(each_of, chunks, **options))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """`cancel_futures` cancels the calls that have not begun."""
        if os.getpid() != self._pid:  # The calls are the parent's.
            return
        self._crew.close(cancel_futures)
        if wait:
            self._finish()
        else:
            threading.Thread(target=self._finish).start()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> Literal[False]:
        if isinstance(error, KeyboardInterrupt) and os.getpid() == self._pid:  # Tasks do not get Ctrl-C.
            self._crew.abandon()
        try:
            self.shutdown()
        except KeyboardInterrupt:
            self._crew.abandon()
            self.shutdown()
            raise
        return False

    def _finish(self) -> None:
        self._crew.join()
        self._cluster.close()


class _Mapper(concurrent.futures.Executor):
    """The standard `map` cancels all that is left when it stops, and counts on running calls to ignore that."""

    def __init__(self, executor: Executor) -> None:
        self._executor = executor

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Call[T]:
        call = self._executor.submit(fn, *args, **kwargs)
        self._executor._crew.spare_once_begun(call)
        return call


def _anchor_of(initializer: Callable[..., object]) -> FunctionType:
    """See `executor_task.make_call`."""
    function = initializer.func if isinstance(initializer, partial) else initializer
    return FunctionType((lambda: None).__code__, getattr(function, "__globals__", vars(sys.modules["__main__"])))


def _require_counts(**counts: object) -> None:
    for name, count in counts.items():
        if count is not None and (not isinstance(count, int) or count < 1):
            raise Invalid(f"{name} must be a whole number above 0, not {count!r}.")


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
