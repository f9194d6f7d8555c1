"""Serves tasks' output from the work folder, no faster than each reader takes it."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Final

from treadle.agent.folder import WorkFolder
from treadle.agent.log_store import NO_FOLDER
from treadle.model.errors import TreadleError
from treadle.model.link import OUTPUT_WINDOW_BYTES, CloseChannel, Credit, Output, OutputEnd, Read, Stream
from treadle.model.log_reading import BLOCK_BYTES, Found, Pause, outputs

_TURN_BYTES: Final = 1024 * 1024  # Of reading, before the agent attends to anything else.
_STEP_BYTES_LEAST: Final = 4096  # What a step counts for even if it reads nothing.


_Step = Output | OutputEnd | Pause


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
        if step is Pause.SEARCHING:
            return BLOCK_BYTES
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
                yield from outputs(read, partial(self._look, read, uid), partial(self._is_live, read.run))
            finally:
                if read.run < 0:  # A visit's output is for this one reader.
                    self._folder.logs.delete_run(uid, read.job, read.run)
        except FileNotFoundError:
            error = NO_FOLDER
        except OSError as failure:
            error = f"{failure.strerror}."
        except TreadleError as refusal:
            error = str(refusal)
        node = self._folder.identity.node
        yield OutputEnd(
            read.channel, read.run, error and f"Cannot read the output of run {read.run} on {node}. {error}"
        )

    def _look(self, read: Read, uid: int, stream: Stream, offset: int, size: int) -> Found:
        try:
            return self._folder.logs.look(uid, read.job, read.run, stream, offset, size)
        except FileNotFoundError:
            if self._is_live(read.run):
                return Found(offset, b"", 0)
            raise
