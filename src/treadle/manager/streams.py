"""Tasks' output and input, carried over the agents' links. What a node no longer gives, the store may have."""

import asyncio
import secrets
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import count
from typing import Final, NamedTuple, Self

from msgspec import structs

from treadle.model.errors import Refused
from treadle.model.jobs import Launch, RunRecord, RunState, Window
from treadle.model.link import (
    INPUT_BYTES_MOST,
    CloseChannel,
    Collected,
    Credit,
    Exited,
    FromManager,
    Input,
    InputTaken,
    OldJobs,
    Output,
    OutputEnd,
    Read,
    Stop,
    Stream,
    StreamNews,
    Visit,
)
from treadle.model.log_reading import BLOCK_BYTES, COLLECTED_WHOLE, outputs
from treadle.store.logs import Copy, Logs

RETURN_WAIT: Final = 3.0
"""For this long after a node went away or the manager started, a reader waits for the node instead of failing."""
VISIT_GRACE: Final = 1.0
_LOST_LOOK_EVERY: Final = 0.5
_STORED_BYTES_IN_A_TURN: Final = 512 << 10
_STEP_BYTES_LEAST: Final = 4096


class _Source:
    """How far one reader has come in one run, so that it can go on over a new connection."""

    __slots__ = ("follow", "lost", "may_return", "offsets", "run", "tail", "unplaced", "user")

    def __init__(self, run: RunRecord, user: str, offsets: dict[Stream, int], tail: int | None, follow: bool) -> None:
        self.run = run
        self.user = user
        self.offsets = offsets
        self.tail = tail
        self.unplaced = set() if tail is None else set(offsets)  # Streams whose tail the agent has yet to find.
        self.follow = follow
        self.lost = run.state is RunState.ENDED  # A follower then waits for its node only while the run `may_return`.
        self.may_return: Callable[[], bool] = lambda: False

    def read(self, channel: int) -> Read:
        tail = self.tail if self.unplaced else None
        return Read(channel, self.run.id, self.run.job, self.user, dict(self.offsets), tail, self.follow)


class _Channel:
    """One reader's runs on one node."""

    def __init__(self, number: int, reader: "LogReader", node: str) -> None:
        self.number = number
        self.reader = reader
        self.node = node
        self.sources: dict[int, _Source] = {}
        self.untaken_bytes = 0
        self.timer: asyncio.TimerHandle | None = None


class LogReader:
    """The output of any number of runs, for one client. Use it in a `with` block. Little is buffered for a slow one."""

    def __init__(self, streams: "Streams") -> None:
        self.pending = 0  # Runs that were added, and whose OutputEnd has not been taken yet.
        self._streams = streams
        self._channels: dict[str, _Channel] = {}
        self._owed: set[_Channel] = set()
        self._pieces: list[Output | OutputEnd] = []
        self._from_store: deque[Iterator[object]] = deque()
        self._arrived = asyncio.Event()

    def add(
        self,
        run: RunRecord,
        user: str,
        *,
        offsets: Mapping[Stream, int] | None = None,
        tail: int | None = None,
        follow: bool = False,
        may_return: Callable[[], bool] = lambda: False,
    ) -> None:
        """Starts to read a committed run, at most once per reader. `user` owns its job. May be called during `take`.

        `offsets` names the wanted streams and where each begins (default: both, whole). `tail` keeps the last lines of
        each. `follow` goes on until the run has ended, also across restarts of the agent. If the run is lost, it goes
        on for as long as that `may_return`, by being adopted.
        """
        wanted = dict.fromkeys(Stream, 0) if offsets is None else dict(offsets)
        self.pending += 1
        source = _Source(run, user, wanted, tail, follow and (run.state is not RunState.ENDED or may_return()))
        source.may_return = may_return
        copy = self._streams._copy_of(run) if run.state is RunState.ENDED else None
        # Of a long one, the node may still have more than the store.
        if copy and (max(copy.lengths.values()) <= COLLECTED_WHOLE or run.node not in self._streams._senders):
            self._read_store(source, copy)
            return
        if run.node not in self._channels:
            self._channels[run.node] = self._streams._open(self, run.node)
        self._streams._add(self._channels[run.node], source)

    async def take(self) -> list[Output | OutputEnd]:
        """Waits for more, and is safe to cancel. Each run gives Outputs (`run`, `stream`, `offset`, `data`), in order
        within a stream, and then one OutputEnd, whose `error` says what is missing, as when the node is away.
        """
        if not self._from_store:
            await self._arrived.wait()
        # A fast client must not have the event loop to itself. And so a run's end is stored before that of its output.
        await asyncio.sleep(0)
        self._arrived.clear()
        self._take_stored()
        pieces, self._pieces = self._pieces, []
        self.pending -= sum(isinstance(piece, OutputEnd) for piece in pieces)
        while self._owed:
            channel = self._owed.pop()
            self._streams.send(channel.node, Credit(channel.number, channel.untaken_bytes))
            channel.untaken_bytes = 0
        return pieces

    def skip(self, run: RunRecord, reason: str) -> None:
        """In place of `add`, for a run whose output no agent has."""
        self.pending += 1
        self._pieces.append(OutputEnd(0, run.id, reason))
        self._arrived.set()

    def _read_store(self, source: _Source, copy: Copy) -> None:
        self._from_store.append(self._streams._stored(source, copy))
        self._arrived.set()

    def _take_stored(self) -> None:
        room = _STORED_BYTES_IN_A_TURN
        while self._from_store and room > 0:
            step = next(self._from_store[0])
            if isinstance(step, Output | OutputEnd):
                self._pieces.append(step)
            if isinstance(step, OutputEnd):
                self._from_store.popleft()
            else:
                room -= max(len(step.data), _STEP_BYTES_LEAST) if isinstance(step, Output) else BLOCK_BYTES

    def _deliver(self, channel: _Channel, piece: Output | OutputEnd) -> None:
        if isinstance(piece, OutputEnd):
            source = channel.sources.pop(piece.run)
            # It may have been collected, and so deleted there, while it was being read.
            copy = self._streams._copy_of(source.run)
            if copy and (piece.error or any(offset < copy.lengths[each] for each, offset in source.offsets.items())):
                self._read_store(source, copy)
                return
        else:
            source = channel.sources[piece.run]
            source.offsets[piece.stream] = piece.offset + len(piece.data)
            source.unplaced.discard(piece.stream)
            if piece.data:  # An empty one says where a tail begins.
                channel.untaken_bytes += len(piece.data)
                self._owed.add(channel)
        self._pieces.append(piece)
        self._arrived.set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while self._channels:
            self._streams._close(self._channels.popitem()[1])


class OpenVisit(NamedTuple):
    run: RunRecord  # Its host's, under the visit's own id: it is read and fed like any run.
    exited: asyncio.Future[Exited | None]  # None: the link broke.


class Streams:
    def __init__(self) -> None:
        self.visits: dict[int, OpenVisit] = {}
        self._store: Logs | None = None
        self._node_came: Callable[[str], None] = lambda _: None
        self._node_went: Callable[[str], None] = lambda _: None
        self._for_collector: Callable[[str, Collected | OldJobs], None] = lambda *_: None
        self._started = time.monotonic()
        self._senders: dict[str, Callable[[FromManager], None]] = {}
        self._away_since: dict[str, float] = {}
        self._numbers = count(1)
        self._channels: dict[str, dict[int, _Channel]] = defaultdict(dict)  # By node, and then by number.
        self._inputs: dict[int, tuple[str, asyncio.Future[bool | None]]] = {}  # By run. None: the link broke.

    def collect_into(
        self,
        store: Logs,
        node_came: Callable[[str], None],
        node_went: Callable[[str], None],
        received: Callable[[str, Collected | OldJobs], None],
    ) -> None:
        self._store, self._node_came, self._node_went, self._for_collector = store, node_came, node_went, received

    def reader(self) -> LogReader:
        return LogReader(self)

    @contextmanager
    def visit(self, host: RunRecord, launch: Launch) -> Iterator[OpenVisit]:
        """Starts a command inside a live run, whose node is up. It is stopped when the block ends."""
        number = -1 - secrets.randbits(52)  # An agent may still hold those of an earlier manager.
        visit = OpenVisit(structs.replace(host, id=number), asyncio.get_running_loop().create_future())
        self.visits[number] = visit
        self.send(host.node, Visit(number, host.id, launch))
        try:
            yield visit
        finally:
            del self.visits[number]
            self.run_ended(number)
            self.send(host.node, Stop(number, VISIT_GRACE))

    def visit_ended(self, node: str, exited: Exited) -> None:
        if (visit := self.visits.get(exited.run)) and visit.run.node == node and not visit.exited.done():
            visit.exited.set_result(exited)

    async def write_input(
        self, run: RunRecord, data: bytes, *, eof: bool = False, offset: int | None = None, window: Window | None = None
    ) -> bool:
        """Feeds a committed run whose Launch has `stdin`. Of a job's list of tasks, only task 0 has input.

        Returns when the task's pipe has taken it all; False if the task reads no more. With `offset`, the place of
        `data` in the whole input, a repeat is harmless. Raises Refused while the node is away.
        """
        for start in range(0, len(data) or 1, INPUT_BYTES_MOST):
            end = start + INPUT_BYTES_MOST
            while run.id in self._inputs:
                await asyncio.shield(self._inputs[run.id][1])
            answer = None
            if run.node in self._senders:
                taken: asyncio.Future[bool | None] = asyncio.get_running_loop().create_future()
                self._inputs[run.id] = run.node, taken
                place = None if offset is None else offset + start
                self.send(run.node, Input(run.id, place, data[start:end], eof and end >= len(data), window))
                answer = await asyncio.shield(taken)
            if answer is None:
                raise Refused(f"The node {run.node} is away, so its task can get no input now.")
            if not answer:
                return False
        return True

    def attach(self, node: str, send: Callable[[FromManager], None]) -> None:
        self._senders[node] = send
        self._away_since.pop(node, None)
        self._node_came(node)
        for channel in self._channels[node].values():
            for source in channel.sources.values():
                source.lost = False
                send(source.read(channel.number))

    def detach(self, node: str) -> None:
        self._node_went(node)
        if self._senders.pop(node, None):
            self._away_since[node] = time.monotonic()
        for channel in self._channels[node].values():
            channel.untaken_bytes = 0
            self._await_return(channel)
        for run in [run for run, (place, _) in self._inputs.items() if place == node]:
            self._inputs.pop(run)[1].set_result(None)
        for visit in self.visits.values():
            if visit.run.node == node and not visit.exited.done():
                visit.exited.set_result(None)

    def give_up(self, node: str) -> None:
        """The node is down or removed, so followers wait only for the runs that may be adopted."""
        for channel in self._channels[node].values():
            for source in channel.sources.values():
                source.lost = True
            self._fail(channel)

    def run_ended(self, run: int) -> None:
        if run in self._inputs:
            self._inputs.pop(run)[1].set_result(False)

    def received(self, node: str, message: StreamNews) -> None:
        if isinstance(message, Collected | OldJobs):
            self._for_collector(node, message)
        elif isinstance(message, InputTaken):
            if message.run in self._inputs and self._inputs[message.run][0] == node:
                self._inputs.pop(message.run)[1].set_result(message.open)
        elif (channel := self._channels[node].get(message.channel)) and message.run in channel.sources:
            channel.reader._deliver(channel, message)

    def send(self, node: str, message: FromManager) -> None:
        if node in self._senders:
            self._senders[node](message)

    def _copy_of(self, run: RunRecord) -> Copy | None:
        if self._store is None:
            return None
        return (self._store.copy_of_ended if run.state is RunState.ENDED else self._store.copy_of)(run.job, run.id)

    def _stored(self, source: _Source, copy: Copy) -> Iterator[object]:
        assert self._store
        run, error = source.run, copy.error
        if any(copy.lengths.values()) and not self._store.has_pieces(source.user, run.job, run.id):
            error = "It was deleted to make room for newer output. An operator can raise max_logs under [history]."
        else:
            tail = None if any(source.offsets.values()) else source.tail
            read = structs.replace(source.read(0), tail=tail, follow=False)
            yield from outputs(read, partial(self._store.look, source.user, run.job, run.id, copy), lambda: False)
        yield OutputEnd(0, run.id, error and f"Cannot read the output of run {run.id} on {run.node}. {error}")

    def _open(self, reader: LogReader, node: str) -> _Channel:
        channel = _Channel(next(self._numbers), reader, node)
        self._channels[node][channel.number] = channel
        return channel

    def _add(self, channel: _Channel, source: _Source) -> None:
        channel.sources[source.run.id] = source
        if channel.node in self._senders:
            self.send(channel.node, source.read(channel.number))
        else:
            self._await_return(channel)

    def _close(self, channel: _Channel) -> None:
        del self._channels[channel.node][channel.number]
        self.send(channel.node, CloseChannel(channel.number))
        if channel.timer:
            channel.timer.cancel()

    def _await_return(self, channel: _Channel) -> None:
        self._fail_in(self._away_since.get(channel.node, self._started) + RETURN_WAIT - time.monotonic(), channel)

    def _fail_in(self, seconds: float, channel: _Channel) -> None:
        if channel.timer:
            channel.timer.cancel()
        channel.timer = asyncio.get_running_loop().call_later(max(seconds, 0), self._fail, channel)

    def _fail(self, channel: _Channel) -> None:
        if channel.node in self._senders:
            return
        for run, source in list(channel.sources.items()):
            if source.follow and run >= 0 and (not source.lost or source.may_return()):
                continue
            error = (
                f"The output of run {run} is on the node {channel.node}, which is away. "
                "It has not been collected, and can be read when that node's agent is back."
            )
            channel.reader._deliver(channel, OutputEnd(channel.number, run, error))
        if any(source.lost for source in channel.sources.values()):
            self._fail_in(_LOST_LOOK_EVERY, channel)
