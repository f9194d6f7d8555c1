"""Gives the manager the output of runs that have ended, and deletes only what the manager says that it has."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Final

from treadle.agent.keeper.log_files import is_short_of_room
from treadle.agent.log_store import NO_FOLDER, LogStore
from treadle.model.errors import TreadleError
from treadle.model.link import Collect, Collected, Discard, LogPart, LogWanted, OldJobs
from treadle.model.log_reading import BLOCK_BYTES, COLLECTED_WHOLE, KEPT_AT_EACH_END

_REPLY_BYTES: Final = 256 << 10
_LONG_LOGS_BYTES_MOST: Final = 10 << 30
_KEPT_SECONDS: Final = 7 * 86400.0
_JOBS_IN_A_MESSAGE: Final = 500


class Handover:
    def __init__(self, logs: LogStore, account_of: Callable[[str], int], is_live: Callable[[int], bool]) -> None:
        self._logs = logs
        self._account_of = cache(account_of)  # Within one message.
        self._is_live = is_live
        self._long: deque[tuple[int, LogWanted]] = deque()  # The store has only their ends. With their sizes.
        self._long_bytes = 0

    def collect(self, order: Collect) -> Collected:
        """A run that cannot be read for now is left out, and will be asked for again."""
        self._account_of.cache_clear()
        reply, room = Collected(order.number, [], 0), _REPLY_BYTES
        for wanted in order.runs:
            if room <= 0:
                break
            reply.seen += 1
            with suppress(OSError):
                if not self._is_live(wanted.run):
                    reply.parts.append(part := self._part(wanted, room))
                    room -= sum(len(data) for _, _, data in part.pieces)
        return reply

    def _part(self, wanted: LogWanted, room: int) -> LogPart:
        part = LogPart(wanted.run, [], dict(wanted.offsets), done=False)
        try:
            run = self._account_of(wanted.user), wanted.job, wanted.run
            for stream in self._logs.streams_written(*run):
                look, offset = partial(self._logs.look, *run), wanted.offsets[stream]
                while (found := look(stream, offset, BLOCK_BYTES)).data:
                    last_part = found.length - KEPT_AT_EACH_END
                    if found.length > COLLECTED_WHOLE and KEPT_AT_EACH_END <= found.start < last_part:
                        offset = last_part
                        continue
                    if room <= 0:
                        return part
                    part.pieces.append((stream, found.start, found.data))
                    part.offsets[stream] = offset = found.start + len(found.data)
                    room -= len(found.data)
                    if offset >= found.length:
                        break
        except FileNotFoundError:
            part.error = NO_FOLDER
        except TreadleError as refusal:
            part.error = str(refusal)
        part.done = True
        return part

    def discard(self, order: Discard) -> None:
        for stored in order.runs:
            if max(stored.offsets.values()) > COLLECTED_WHOLE:
                self._long.append((size := sum(stored.offsets.values()), stored))
                self._long_bytes += size
            else:
                self._delete(stored)
        while self._long and (self._long_bytes > _LONG_LOGS_BYTES_MOST or is_short_of_room(self._logs.path)):
            size, oldest = self._long.popleft()
            self._long_bytes -= size
            self._delete(oldest)

    def _delete(self, stored: LogWanted) -> None:
        with suppress(TreadleError):
            self._logs.delete_run(self._account_of(stored.user), stored.job, stored.run)

    async def old_jobs(self) -> list[OldJobs]:
        since = time.time() - (0 if is_short_of_room(self._logs.path) else _KEPT_SECONDS)
        jobs = await asyncio.to_thread(self._logs.jobs_untouched_since, since)
        return [OldJobs(jobs[first : first + _JOBS_IN_A_MESSAGE]) for first in range(0, len(jobs), _JOBS_IN_A_MESSAGE)]
