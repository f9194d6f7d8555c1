"""Our standard input, passed to a job's first task. A task that runs again gets it again, from the beginning."""

import errno
import os
import select
import signal
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from threading import Thread
from typing import BinaryIO, Final

from treadle.cli.terminal import TERMINAL
from treadle.client.job import Job
from treadle.client.transport import Transport, route
from treadle.model.api import MOST_INPUT_BYTES, Input, InputReply
from treadle.model.errors import Refused, TreadleError
from treadle.model.jobs import Stdin
from treadle.model.units import format_size

_STDIN: Final = 0
_MOST_KEPT_BYTES: Final = 256 << 20
_LOOK_EVERY: Final = 0.5


def has_input() -> bool:
    try:
        return not os.path.samestat(os.fstat(_STDIN), os.stat(os.devnull))
    except OSError:
        return False


def input_kind() -> Stdin:
    return "terminal" if os.isatty(_STDIN) else "stream"


def feed_once(send: Callable[[Input], bool]) -> None:
    """For a command that never runs again. Needs a thread of its own."""
    _fail_in_background()
    while (data := _read()) is None or send(Input(data, eof=not data)):
        pass


def _fail_in_background() -> None:
    """In the shell's background, a read of the terminal must fail instead of stopping all our threads."""
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTIN])


def _stay_attached(transport: Transport, job: int) -> None:
    """The end of this request tells the manager that we have died."""
    with suppress(TreadleError):
        for _ in transport.stream("POST", lambda: (route("jobs", job, "attach"), None)):
            pass


def feed(transport: Transport, job: Job, pty: bool) -> None:
    """Needs a thread of its own. Returns when the job has ended."""
    _fail_in_background()
    Thread(target=_stay_attached, args=(transport, job.id), daemon=True).start()

    def send(piece: Input) -> bool:
        path = route("jobs", job.id, "stdin")
        return transport.call("POST", path, InputReply, piece, repeatable=True, ongoing=True, timeout=None).open

    source = _Source()
    while not job.info.ended:
        taken = job.send_input(offset=0)  # Returns at the start: nothing is read for a job that never runs.
        run = _live_run(job)
        if taken:
            if run is None:
                continue  # It has ended already, and may run again.
            if pty and os.isatty(_STDIN):  # Keys are neither kept nor typed again.
                TERMINAL.relay(send, partial(_still_runs, job, run))
            else:
                _feed_run(job, run, source)
        while _live_run(job) == run and not job.refresh(ongoing=True).ended:
            time.sleep(_LOOK_EVERY)


def _feed_run(job: Job, run: int, source: "_Source") -> None:
    """The manager gives input to whichever run is the latest, which refuses a piece that would leave a gap."""
    for offset, data in source.pieces():
        if _live_run(job) != run:
            return
        if data is not None and not job.send_input(data, eof=not data, offset=offset):
            return


def _still_runs(job: Job, run: int) -> bool:
    return _live_run(job) == run


def _live_run(job: Job) -> int | None:
    return next((run.id for run in job.runs(task=0, ongoing=True) if run.ended is None), None)


class _Source:
    """A file is simply read again. What comes from a pipe or a terminal is kept, up to a bound."""

    def __init__(self) -> None:
        self._start = os.lseek(_STDIN, 0, os.SEEK_CUR) if stat.S_ISREG(os.fstat(_STDIN).st_mode) else None
        self._kept: BinaryIO | None = None
        self._size = 0
        self._ended = False

    def pieces(self) -> Iterator[tuple[int, bytes | None]]:
        """All from the beginning, each with its offset. None stands for a silence, and the last piece is empty."""
        yield from self._rewind()
        while not self._ended:
            offset, data = self._size, _read()
            self._ended = data == b""
            if data:
                self._keep(data)
            if not self._ended:
                yield offset, data
        yield self._size, b""

    def _rewind(self) -> Iterator[tuple[int, bytes]]:
        if self._start is not None:
            os.lseek(_STDIN, self._start, os.SEEK_SET)
            self._size, self._ended = 0, False
        elif self._size > _MOST_KEPT_BYTES:
            raise Refused(
                f"The task must run again, and only {format_size(_MOST_KEPT_BYTES)} of a pipe is kept for that. "
                "Give it a file with `<`."
            )
        elif self._kept:
            for offset in range(0, self._size, MOST_INPUT_BYTES):
                yield offset, os.pread(self._kept.fileno(), MOST_INPUT_BYTES, offset)

    def _keep(self, data: bytes) -> None:
        self._size += len(data)
        if self._start is None and self._size <= _MOST_KEPT_BYTES:
            from tempfile import TemporaryFile

            self._kept = self._kept or TemporaryFile()  # noqa: SIM115
            self._kept.write(data)
            self._kept.flush()


def _read() -> bytes | None:
    try:
        return os.read(_STDIN, MOST_INPUT_BYTES) if select.select([_STDIN], [], [], _LOOK_EVERY)[0] else None
    except BlockingIOError:
        return None
    except OSError as problem:
        if problem.errno == errno.EBADF:  # Not open for reading, as nohup leaves it.
            return b""
        if problem.errno != errno.EIO or not os.isatty(_STDIN):
            raise
        time.sleep(_LOOK_EVERY)  # No event tells of our return to the foreground.
        return None
