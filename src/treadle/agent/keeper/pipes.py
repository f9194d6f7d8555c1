"""A task's standard files: a terminal, or pipes. So `> /dev/stderr` truncates nothing, and silence costs no file."""

import os
import termios
from collections.abc import Callable
from functools import cache
from selectors import EVENT_READ, EVENT_WRITE, BaseSelector
from typing import Final

from treadle.model.jobs import Window
from treadle.model.link import Input, Stream

_END_OF_INPUT: Final = b"\x04"
_STREAMS: Final = tuple(Stream)
_PIPE_BYTES: Final = 64 * 1024
_DRAIN_READS_MOST: Final = 32  # More than the largest pipe holds. A writer outside the tree must not hold the keeper.


class OutputPipe:
    """Copies one stream into the run's log."""

    __slots__ = ("_pipe", "_selector", "_stream", "_write_log", "error")

    def __init__(
        self, selector: BaseSelector, pipe: int, stream: Stream, write_log: Callable[[Stream, bytes], None]
    ) -> None:
        self.error: str | None = None  # Why the log stops short.
        self._selector = selector
        self._pipe: int | None = pipe
        self._stream = stream
        self._write_log = write_log
        os.set_blocking(pipe, False)
        selector.register(pipe, EVENT_READ, self._copy)

    def _copy(self) -> bool:
        if self._pipe is None:
            return False
        try:
            data = os.read(self._pipe, _PIPE_BYTES)
        except BlockingIOError:
            return False
        except OSError:  # A terminal that was hung up.
            data = b""
        if not data:
            self._close()
            return False
        if self.error is None:
            try:
                self._write_log(self._stream, data)
            except OSError as error:
                self.error = error.strerror
        return True

    def finish(self) -> None:
        for _ in range(_DRAIN_READS_MOST):
            if not self._copy():
                break
        self._close()

    def _close(self) -> None:
        if self._pipe is not None:
            self._selector.unregister(self._pipe)
            os.close(self._pipe)
            self._pipe = None


class InputPipe:
    """Calls `taken` once for each Input, when the pipe has all of it or is closed."""

    def __init__(self, selector: BaseSelector, pipe: int, taken: Callable[[bool], None]) -> None:
        self._selector = selector
        self._pipe: int | None = pipe
        self._taken = taken
        self._received_bytes = 0
        self._unwritten = b""
        self._eof = False
        self._blocked = False
        self._owes_answer = False
        self._is_terminal = os.isatty(pipe)
        self._in_line = False
        os.set_blocking(pipe, False)

    def feed(self, message: Input) -> None:
        if message.window and self._is_terminal and self._pipe is not None:
            termios.tcsetwinsize(self._pipe, message.window)
        repeated = 0 if message.offset is None else self._received_bytes - message.offset
        if repeated < 0:
            self._taken(False)  # It was meant for an earlier run of the task. This one must get the beginning first.
            return
        fresh = message.data[repeated:]
        self._received_bytes += len(fresh)
        self._unwritten += fresh
        self._in_line = not fresh.endswith((b"\n", b"\r")) if fresh else self._in_line
        if message.eof and self._is_terminal and not self._eof:
            self._unwritten += _END_OF_INPUT * (1 + self._in_line)  # Within a line, the first only sends that line.
        self._eof |= message.eof
        self._owes_answer = True
        self._write()

    def _write(self) -> None:
        try:
            while self._pipe is not None and self._unwritten:
                self._unwritten = self._unwritten[os.write(self._pipe, self._unwritten) :]
        except BlockingIOError:
            self._set_blocked(True)
            return
        except OSError:
            self._eof = True
        if self._eof or self._pipe is None:
            self.close()
        else:
            self._set_blocked(False)
            self._answer()

    def close(self) -> None:
        self._unwritten = b""
        if self._pipe is not None:
            self._set_blocked(False)
            os.close(self._pipe)
            self._pipe = None
        self._answer()

    def _answer(self) -> None:
        if self._owes_answer:
            self._owes_answer = False
            self._taken(self._pipe is not None)

    def _set_blocked(self, blocked: bool) -> None:
        if self._pipe is not None and blocked != self._blocked:
            self._blocked = blocked
            if blocked:
                self._selector.register(self._pipe, EVENT_WRITE, self._write)
            else:
                self._selector.unregister(self._pipe)


@cache
def _no_input() -> int:
    return os.open(os.devnull, os.O_RDONLY)


class StandardFiles:
    __slots__ = ("_terminal", "_theirs", "input", "outputs")

    def __init__(self) -> None:
        self.outputs: list[OutputPipe] = []
        self.input: InputPipe | None = None
        self._theirs: list[int] = []
        self._terminal: int | None = None

    def open(
        self,
        selector: BaseSelector,
        window: Window | None,
        write_log: Callable[[Stream, bytes], None],
        taken: Callable[[bool], None] | None,
    ) -> list[int]:
        """The task's three ends. Its input is empty without `taken`. Call `close_theirs` after it, even if it fails."""
        if window:
            # The task's end stays open here too. Or a task that closed its own would end the terminal, and get SIGHUP.
            source, self._terminal = os.openpty()
            self.outputs.append(OutputPipe(selector, source, Stream.STDOUT, write_log))
            termios.tcsetwinsize(self._terminal, window)
            if taken:
                self.input = InputPipe(selector, os.dup(source), taken)
            return [self._terminal if taken else _no_input(), self._terminal, self._terminal]
        for stream in _STREAMS:
            source, end = os.pipe()
            self._theirs.append(end)
            self.outputs.append(OutputPipe(selector, source, stream, write_log))
        files = [_no_input(), *self._theirs]
        if taken:
            files[0], sink = os.pipe()
            self._theirs.append(files[0])
            self.input = InputPipe(selector, sink, taken)
        return files

    def close_theirs(self) -> None:
        while self._theirs:
            os.close(self._theirs.pop())

    def finish(self) -> str | None:
        """The tree is gone. Copies the last of its output, and says why the log stops short, if it does."""
        error = None
        for output in self.outputs:
            output.finish()
            error = error or output.error
        if self.input:
            self.input.close()
        if self._terminal is not None:
            os.close(self._terminal)
        return error
