"""Collects ended runs' output into the store. The store lists what is still to do, so no restart forgets any."""

import asyncio
import logging
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Final

from treadle.core.entities import Run
from treadle.manager.bulk import Bulk
from treadle.manager.commit import CommitLoop
from treadle.manager.link import Links
from treadle.model.errors import Refused, TreadleError
from treadle.model.link import Collect, Collected, Discard, DiscardJobs, LogPart, LogWanted, OldJobs, Stream
from treadle.store.opening import FAILURES

_GATHER_SECONDS: Final = 0.2
_NODES_A_SECOND: Final = 500  # Where more have output, each waits longer and gives more at once.
_RUNS_IN_A_BATCH: Final = 250
_RETRY_LEAST: Final = 1.0
_RETRY_MOST: Final = 60.0
_STREAMS: Final = frozenset(Stream)
_SMALL_BYTES: Final = 16 << 10  # Many nodes' batches of this size may share a commit.

log = logging.getLogger("treadle.manager")


class Collector:
    def __init__(self, commits: CommitLoop, links: Links, bulk: Bulk) -> None:
        self._commits = commits
        self._streams = links.streams
        self._silent = links.silent
        self._bulk = bulk
        commits.on_runs_ended = self._runs_ended
        links.streams.collect_into(commits.store.logs, self._node_came, self._node_went, self._received)
        self._numbers = count()
        self._connected: set[str] = set()
        self._workers: dict[str, tuple[asyncio.Task[None], asyncio.Event]] = {}  # By node, as is the next.
        self._replies: dict[str, tuple[int, asyncio.Future[Collected]]] = {}
        # A commit that fails cuts every link, so this pause must outlast the workers.
        self._paused_until, self._pause = 0.0, _RETRY_LEAST

    def _runs_ended(self, runs: Iterable[Run]) -> None:
        """Inside the transaction that stores their ends."""
        rows = [
            (run.job.id, run.id, run.node.name)
            for run in runs
            if run.id not in self._silent and not run.node.spec.node_manager
        ]
        self._commits.store.logs.expect(rows)
        for _, _, node in rows:
            if node in self._connected:
                self._wake(node)

    def _wake(self, node: str) -> None:
        if worker := self._workers.get(node):
            worker[1].set()
        else:
            due = asyncio.Event()
            self._workers[node] = asyncio.create_task(self._work(node, due)), due

    def pause(self) -> None:
        """After a commit that was refused or has failed."""
        if (now := time.monotonic()) >= self._paused_until:
            self._paused_until, self._pause = now + self._pause, min(2 * self._pause, _RETRY_MOST)

    def _node_came(self, node: str) -> None:
        self._node_went(node)
        self._connected.add(node)
        self._wake(node)

    def _node_went(self, node: str) -> None:
        self._connected.discard(node)
        self._replies.pop(node, None)
        if worker := self._workers.pop(node, None):
            worker[0].cancel()

    def _received(self, node: str, message: Collected | OldJobs) -> None:
        if isinstance(message, OldJobs):
            needed = self._commits.store.logs.jobs_waiting_on(node)
            live = self._commits.core.jobs
            self._streams.send(
                node, DiscardJobs([job for job in message.jobs if job not in needed and job not in live])
            )
        elif node in self._replies and self._replies[node][0] == message.number:
            self._replies.pop(node)[1].set_result(message)

    async def _work(self, node: str, due: asyncio.Event) -> None:
        retry = _RETRY_LEAST
        while True:
            gather = max(_GATHER_SECONDS, len(self._workers) / _NODES_A_SECOND)
            await asyncio.sleep(max(gather, self._paused_until - time.monotonic()))
            due.clear()
            try:
                is_level = await self._collect(node)
            except (TreadleError, *FAILURES) as error:
                log.warning("The output of ended tasks stays on %s for now. %s", node, error)
                self.pause()
                continue
            if is_level and not due.is_set():
                del self._workers[node]
                return
            with suppress(TimeoutError):
                await asyncio.wait_for(due.wait(), retry)
            retry = _RETRY_LEAST if is_level else min(2 * retry, _RETRY_MOST)

    async def _collect(self, node: str) -> bool:
        """False if the node could not give all."""
        after, is_level, more = 0, True, True
        while more and (runs := self._commits.store.logs.waiting_on(node, after, _RUNS_IN_A_BATCH)):
            number, answer = self._replies[node] = next(self._numbers), asyncio.get_running_loop().create_future()
            self._streams.send(node, Collect(number, runs))
            reply: Collected = await answer
            runs, more = runs[: max(reply.seen, 1)], len(runs) == _RUNS_IN_A_BATCH or reply.seen < len(runs)
            given = {part.run: part for part in reply.parts if part.offsets.keys() == _STREAMS}
            parts = [(wanted, given[wanted.run]) for wanted in runs if wanted.run in given]
            is_level &= len(parts) == len(runs)
            after = runs[-1].run
            if parts:
                await self._store(node, parts)
                if not parts[-1][1].done:
                    after, more = parts[-1][0].run - 1, True
        return is_level

    async def _store(self, node: str, parts: list[tuple[LogWanted, LogPart]]) -> None:
        size = sum(len(data) for _, part in parts for _, _, data in part.pieces)
        await (self._bulk if size > _SMALL_BYTES else self._commits).change(partial(self._add, parts, size))
        if size:
            self._pause = _RETRY_LEAST
        stored = [
            LogWanted(wanted.run, wanted.job, wanted.user, part.offsets)
            for wanted, part in parts
            if part.done and any(part.offsets.values())
        ]
        if stored:
            self._streams.send(node, Discard(stored))

    def _add(self, parts: list[tuple[LogWanted, LogPart]], size: int) -> None:
        if size and not self._bulk.has_room(size):
            raise Refused("The manager's disk has no room for it.")
        self._commits.store.logs.add(parts, self._commits.core.settings.history.max_logs)
