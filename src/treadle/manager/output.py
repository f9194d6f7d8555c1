"""A job's output and input: which runs they belong to. `streams` carries the bytes."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import ExitStack, aclosing
from functools import partial
from typing import Final, NamedTuple

from treadle.core.cluster import Cluster
from treadle.manager import jobs
from treadle.manager.manager import Manager
from treadle.manager.streams import LogReader
from treadle.manager.watchers import ANY_NODE
from treadle.manager.yarn.elsewhere import ran_on_node_manager, where_its_output_is
from treadle.model import link
from treadle.model.api import End, Frame, Input, Missing, Output, Stream
from treadle.model.errors import NotFound, Refused
from treadle.model.jobs import MASTER_TASK, Outcome, RunRecord, RunState
from treadle.model.log_reading import CUT_SHORT
from treadle.model.units import format_size
from treadle.model.views import JobInfo

_PAGE: Final = 500
_READ_AHEAD: Final = 8  # Runs whose output is fetched while an earlier run's is being sent.
_ENDED_AT_ONCE: Final = 64
_STREAM_NAMES: Final[dict[link.Stream, Stream]] = {link.Stream.STDOUT: "stdout", link.Stream.STDERR: "stderr"}


class Logs(NamedTuple):
    """One request for output."""

    manager: Manager
    job: JobInfo
    task: int | None
    stream: Stream | None
    tail: int | None
    failed: bool

    def frames(self, follow: bool, grouped: bool = False) -> AsyncGenerator[Sequence[Frame], None]:
        job, task = self.job, self.task
        if task is not None and job.spec.master is None and not 0 <= task < job.tasks:
            raise NotFound(f"Job {job.id} has no task {task}. Its tasks are numbered from 0 to {job.tasks - 1}.")
        follow = follow and not job.ended
        return self._as_written() if follow and (self.failed or not grouped) else self._run_by_run(follow)

    async def _run_by_run(self, follow: bool) -> AsyncGenerator[Sequence[Frame], None]:
        """In the order of their starts. What the later ones write meanwhile waits on their nodes."""
        last = 0
        with self.manager.commits.watchers.watch(self.job.id) as watch:
            while True:
                live = follow and self.job.id in self.manager.core.jobs
                if runs := self._runs_after(last):
                    last = runs[-1].id
                    async with aclosing(self._in_turn(filter(self._wanted, runs), follow)) as batches:
                        async for frames in batches:
                            yield frames
                elif live:
                    await watch.changes()
                else:
                    break
        yield [End([jobs.info(self.manager, self.job.id)])]

    async def _in_turn(self, runs: Iterator[RunRecord], follow: bool) -> AsyncGenerator[Sequence[Frame], None]:
        ahead: deque[tuple[RunRecord, LogReader, ExitStack]] = deque()
        try:
            while True:
                while len(ahead) < _READ_AHEAD and (run := next(runs, None)):
                    closer = ExitStack()
                    reader = closer.enter_context(self.manager.links.streams.reader())
                    ahead.append((run, reader, closer))
                    self._add(reader, run, self.tail, follow)
                if not ahead:
                    break
                run, reader, closer = ahead[0]
                while reader.pending:
                    yield [frame for piece in await reader.take() for frame in _frames(self.manager, piece, run)]
                ahead.popleft()
                closer.close()
        finally:
            for _, _, closer in ahead:
                closer.close()

    async def _as_written(self) -> AsyncGenerator[Sequence[Frame], None]:
        reading: dict[int, RunRecord] = {}
        room = asyncio.Semaphore(_ENDED_AT_ONCE)
        with self.manager.links.streams.reader() as reader:
            feeder = asyncio.create_task(self._feed(reader, reading, room))
            taker = None
            try:
                while reader.pending or not feeder.done():
                    taker = taker or asyncio.create_task(reader.take())
                    await asyncio.wait([taker] if feeder.done() else [taker, feeder], return_when="FIRST_COMPLETED")
                    if not taker.done():
                        continue
                    pieces, taker = taker.result(), None
                    frames = [frame for piece in pieces for frame in _frames(self.manager, piece, reading[piece.run])]
                    for piece in pieces:
                        if isinstance(piece, link.OutputEnd) and reading.pop(piece.run).state is RunState.ENDED:
                            room.release()
                    yield frames

                ended = feeder.result()
            finally:
                feeder.cancel()
                if taker:
                    taker.cancel()
        yield [End([ended])]

    async def _feed(self, reader: LogReader, reading: dict[int, RunRecord], room: asyncio.Semaphore) -> JobInfo:
        """Adds each run once, until the job has ended. Those that have ended take turns, and live ones never wait."""
        manager, job = self.manager, self.job.id
        first_new_run, cursor, added = manager.store.next_run, 0, set()
        with manager.commits.watchers.watch(job) as watch:
            while True:
                runs, cursor = manager.store.history.runs_changed(job, after=cursor, limit=_PAGE)
                if not runs:
                    if job not in manager.core.jobs:
                        return jobs.info(manager, job)
                    await watch.changes()
                for run in runs:
                    if run.id not in added and self._wanted(run):
                        added.add(run.id)
                        if run.state is RunState.ENDED:
                            await room.acquire()
                        reading[run.id] = run
                        self._add(reader, run, self.tail if run.id < first_new_run else None, follow=True)

    def _runs_after(self, last: int) -> list[RunRecord]:
        history = self.manager.store.history
        if self.failed:
            return [] if last else history.unsuccessful_last_runs(self.job.id)
        return history.runs(self.job.id, task=self.task, after=last, limit=_PAGE)

    def _wanted(self, run: RunRecord) -> bool:
        if self.task not in (None, run.task):
            return False
        if self.failed and (run.state is not RunState.ENDED or run.outcome in (Outcome.SUCCEEDED, Outcome.PREEMPTED)):
            return False
        if self.job.spec.master is None or run.task == MASTER_TASK:
            return True
        if ran_on_node_manager(self.manager.core, run):
            return run.state is not RunState.GRANTED
        return self.manager.store.history.launch(run.job, run.id) is not None  # A grant may never have been started.

    def _add(self, reader: LogReader, run: RunRecord, tail: int | None, follow: bool) -> None:
        if ran_on_node_manager(self.manager.core, run):
            reader.skip(run, where_its_output_is(self.manager.keyring.stamp, run))
            return
        offsets = {stream: 0 for stream, name in _STREAM_NAMES.items() if self.stream in (None, name)}
        may_return = partial(_may_return, self.manager.core, run)
        reader.add(run, self.job.user, offsets=offsets, tail=tail, follow=follow, may_return=may_return)


def _may_return(core: Cluster, run: RunRecord) -> bool:
    """Whether a lost run has been adopted, or would be if its node came back now."""
    node, job = core.nodes.get(run.node), core.jobs.get(run.job)
    if node is None or job is None:
        return False
    if run.id in node.given_up:
        return any((again.task, again.attempt) == (run.task, run.attempt + 1) for again in job.again or ())
    return run.id in node.runs


def _frames(manager: Manager, piece: link.Output | link.OutputEnd, run: RunRecord) -> Iterator[Frame]:
    if isinstance(piece, link.OutputEnd):
        ended = run if run.state is RunState.ENDED else manager.store.history.run(run.job, run.id)
        cut_short = ended and ended.message and ended.message.startswith(CUT_SHORT) and ended.message
        if message := piece.error or (cut_short and f"Run {run.id}: {cut_short}"):
            yield Missing(run=run.id, task=run.task, message=message)
        return
    frame = partial(Output, run=run.id, task=run.task, attempt=run.attempt, stream=_STREAM_NAMES[piece.stream])
    if piece.cut:  # The line stands in the gap, so a client that asks again drops it like any other.
        line = f"\n[treadle: {format_size(piece.cut)} of output were cut here]\n".encode()
        yield frame(offset=max(piece.offset - len(line), 0), data=line[-piece.offset :], cut=piece.cut)
    yield frame(offset=piece.offset, data=piece.data)


async def feed_input(manager: Manager, job: JobInfo, piece: Input) -> bool:
    """Waits for the task to start, and for its node to be there. False: it takes no more."""
    history, task = manager.store.history, MASTER_TASK if job.spec.master else 0
    if not manager.launches.takes_input(job.id):
        raise Refused(f"Job {job.id} was submitted with no standard input. Use `treadle run`, or set `stdin`.")
    with manager.commits.watchers.watch(job.id, ANY_NODE) as watch:
        while job.id in manager.core.jobs:
            run = history.last_run(job.id, task)
            if run and run.state is RunState.ENDED:
                if not run.again and run.round == manager.core.jobs[job.id].round:
                    break
            elif run and manager.is_up(run.node):
                try:
                    return await manager.links.streams.write_input(
                        run, piece.data, eof=piece.eof, offset=piece.offset, window=piece.window
                    )
                except Refused:
                    if piece.offset is None:  # It may have arrived, and a repeat would double it.
                        raise
            await watch.changes()
    return False
