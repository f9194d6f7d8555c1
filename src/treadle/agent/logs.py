"""Serves tasks' output from the work folder, no faster than each reader takes it."""

import os
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator
from enum import Enum
from typing import Final

from treadle.agent.folder import WorkFolder
from treadle.model.errors import TreadleError
from treadle.model.link import OUTPUT_WINDOW_BYTES, CloseChannel, Credit, Output, OutputEnd, Read, Stream

_BLOCK_BYTES: Final = 128 * 1024
_TURN_BYTES: Final = 1024 * 1024  # Of reading, before the agent attends to anything else.
_STEP_BYTES_LEAST: Final = 4096  # What a step counts for even if it reads nothing.


class _Pause(Enum):
    SEARCHING = "It read a block that is not to be sent."
    CAUGHT_UP = "It has sent all that there is for now."


_Step = Output | OutputEnd | _Pause


class _Channel:
    def __init__(self) -> None:
        self.credit = OUTPUT_WINDOW_BYTES
        self.cursors: dict[int, Iterator[_Step]] = {}
        self.ready: dict[int, None] = {}  # Runs that may have more, in the order of their turns.


class Logs:
    def __init__(
        self,
        folder: WorkFolder,
        account_of: Callable[[str], int],
        is_live: Callable[[int], bool],
        watch: Callable[[int, bool], None],
    ) -> None:
        self._folder = folder
        self._account_of = account_of
        self._is_live = is_live
        self._watch = watch
        self._channels: dict[int, _Channel] = defaultdict(_Channel)
        self._followers: dict[int, set[_Channel]] = {}
        self._ready: dict[_Channel, None] = {}

    @property
    def busy(self) -> bool:
        return bool(self._ready)

    def from_manager(self, message: Read | Credit | CloseChannel) -> None:
        match message:
            case Read():
                channel = self._channels[message.channel]
                channel.cursors[message.run] = self._cursor(message)
                channel.ready[message.run] = self._ready[channel] = None
                if message.follow and self._is_live(message.run):
                    self._followers.setdefault(message.run, set()).add(channel)
                    self._watch(message.run, True)
            case Credit() if message.channel in self._channels:
                channel = self._channels[message.channel]
                channel.credit += message.size
                self._ready[channel] = None
            case CloseChannel():
                self._close(message.channel)

    def close_all(self) -> None:
        for number in list(self._channels):
            self._close(number)

    def _close(self, number: int) -> None:
        if channel := self._channels.pop(number, None):
            self._ready.pop(channel, None)
            for run in channel.cursors:
                self._unfollow(channel, run)

    def _unfollow(self, channel: _Channel, run: int) -> None:
        if run in self._followers:
            self._followers[run].discard(channel)
            if not self._followers[run]:
                del self._followers[run]
                self._watch(run, False)

    def on_output(self, run: int) -> None:
        for channel in self._followers.get(run, ()):
            channel.ready[run] = self._ready[channel] = None

    def pump(self) -> list[Output | OutputEnd]:
        messages: list[Output | OutputEnd] = []
        budget = _TURN_BYTES
        while self._ready and budget > 0:
            channel = next(iter(self._ready))
            del self._ready[channel]
            if channel.ready and channel.credit > 0:
                budget -= max(self._step(channel, messages), _STEP_BYTES_LEAST)
                self._ready[channel] = None
        return messages

    def _step(self, channel: _Channel, messages: list[Output | OutputEnd]) -> int:
        """Returns how much it has read."""
        run = next(iter(channel.ready))
        step = next(channel.cursors[run])
        if step is _Pause.SEARCHING:
            return _BLOCK_BYTES
        if isinstance(step, Output):
            messages.append(step)
            channel.credit -= len(step.data)
            if self._is_live(run):  # One that may never stop takes turns; one that has ended stays in one piece.
                channel.ready[run] = channel.ready.pop(run)
            return len(step.data)
        del channel.ready[run]
        if isinstance(step, OutputEnd):
            messages.append(step)
            del channel.cursors[run]
            self._unfollow(channel, run)
        return 0

    def _cursor(self, read: Read) -> Iterator[_Step]:
        error = None
        try:
            uid = self._account_of(read.user)
            try:
                yield from self._outputs(read, uid)
            finally:
                if read.run < 0:  # A visit's output is for this one reader.
                    self._folder.delete_logs(uid, read.job, read.run)
        except FileNotFoundError:
            error = "The task never started there, or the agent's work folder was replaced."
        except OSError as failure:
            error = f"{failure.strerror}."
        except TreadleError as refusal:
            error = str(refusal)
        node = self._folder.identity.node
        yield OutputEnd(
            read.channel, read.run, error and f"Cannot read the output of run {read.run} on {node}. {error}"
        )

    def _outputs(self, read: Read, uid: int) -> Iterator[_Step]:
        def look(stream: Stream, offset: int, size: int) -> tuple[bytes, int]:
            """Some bytes, and the log's length. No file stays open, so a follower of many runs costs little."""
            try:
                file = self._folder.open_log(uid, read.job, read.run, stream)
            except FileNotFoundError:
                if self._is_live(read.run):
                    return b"", 0
                raise
            if file is None:
                return b"", 0
            try:
                return os.pread(file, size, offset), os.fstat(file).st_size
            finally:
                os.close(file)

        offsets, ends = dict(read.offsets), {}
        if read.tail is not None or not read.follow:
            ends = {stream: look(stream, 0, 0)[1] for stream in offsets}
        if read.tail is not None:
            for stream, end in ends.items():
                offsets[stream] = max(offsets[stream], (yield from _find_tail(look, stream, end, read.tail)))
            for stream, offset in offsets.items():  # So that the reader can go on from here over a new connection.
                yield Output(read.channel, read.run, stream, offset, b"")
        while True:
            last_pass = not (read.follow and self._is_live(read.run))
            found = False
            for stream, offset in offsets.items():
                size = _BLOCK_BYTES if read.follow else min(_BLOCK_BYTES, ends[stream] - offset)
                if size > 0 and (data := look(stream, offset, size)[0]):
                    offsets[stream], found = offset + len(data), True
                    yield Output(read.channel, read.run, stream, offset, data)
            if not found:
                if last_pass:
                    return
                yield _Pause.CAUGHT_UP


def _find_tail(
    look: Callable[[Stream, int, int], tuple[bytes, int]], stream: Stream, end: int, lines: int
) -> Generator[_Pause, None, int]:
    """Where the last lines begin. The last one need not have its line end."""
    if lines == 0:
        return end
    end -= 1
    while end > 0:
        start = max(0, end - _BLOCK_BYTES)
        block = look(stream, start, end - start)[0]
        if (count := block.count(b"\n")) >= lines:
            return start + len(block.rsplit(b"\n", lines)[0]) + 1
        lines, end = lines - count, start
        yield _Pause.SEARCHING
    return 0
