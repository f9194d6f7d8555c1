"""Asks other processes for forecasts and reports, which would hold up the loop. Each starts on its first question."""

import asyncio
import pickle
import sys
from asyncio.subprocess import PIPE, Process
from contextlib import suppress
from typing import Final

from msgspec import json

from treadle.manager.questions import Answer, Question
from treadle.model.api import Unavailable
from treadle.model.errors import Refused
from treadle.store.database import Location

TIME_LIMIT: Final = 10.0
REPORT_TIME_LIMIT: Final = 25.0
_IDLE_SECONDS: Final = 120.0
_MOST_LINE_BYTES: Final = 256 << 20


class Forecaster:
    def __init__(self, store: Location) -> None:
        # Two, so that `treadle why` does not wait behind a year's accounts.
        self._forecasts, self._reports = _Worker(store), _Worker(store)

    async def ask(self, question: Question) -> Answer:
        try:
            return await self._forecasts.ask(question, TIME_LIMIT)
        except TimeoutError:
            raise Unavailable(f"The forecast took longer than {TIME_LIMIT:.0f}s, and was given up.") from None

    async def report(self, question: Question) -> bytes:
        """As JSON, since a large one is only to be passed on."""
        try:
            return bytes((await self._reports.ask(question, REPORT_TIME_LIMIT)).report)
        except TimeoutError:
            raise Refused(
                f"The answer took longer than {REPORT_TIME_LIMIT:.0f}s, and was given up. Ask for less, or later."
            ) from None

    def stop_worker(self) -> None:
        self._forecasts.stop()
        self._reports.stop()


class _Worker:
    def __init__(self, store: Location) -> None:
        self._store = store
        self._turn = asyncio.Lock()
        self._process: Process | None = None
        self._idle: asyncio.TimerHandle | None = None

    async def ask(self, question: Question, seconds: float) -> Answer:
        async with asyncio.timeout(seconds), self._turn:
            answer = await self._exchange(question)
        if answer.error:
            raise answer.error.exception()
        return answer

    def stop(self) -> None:
        if self._idle is not None:
            self._idle.cancel()
        if self._process is not None:
            with suppress(ProcessLookupError):
                self._process.kill()
            self._process = None

    async def _exchange(self, question: Question) -> Answer:
        if self._idle is not None:
            self._idle.cancel()
        if self._process is None or self._process.returncode is not None:
            command = (sys.executable, "-P", "-m", "treadle.manager.forecast_worker")
            self._process = await asyncio.create_subprocess_exec(
                *command, stdin=PIPE, stdout=PIPE, limit=_MOST_LINE_BYTES, start_new_session=True
            )
            assert self._process.stdin
            # Not as an argument, where all could read a password.
            self._process.stdin.write(pickle.dumps(self._store))
        assert self._process.stdin and self._process.stdout
        try:
            self._process.stdin.write(json.encode(question) + b"\n")
            line = await self._process.stdout.readline()
            if not line.endswith(b"\n"):
                raise Unavailable("The process for forecasts and reports failed. The manager's log has the cause.")
        except BaseException:
            self.stop()  # Otherwise its late answer would be taken for the next question's.
            raise
        self._idle = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self.stop)
        return json.decode(line, type=Answer)
