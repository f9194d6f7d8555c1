"""Asks another process for forecasts, which would hold up the loop. That process starts on the first question."""

import asyncio
import pickle
import sys
from asyncio.subprocess import PIPE, Process
from contextlib import suppress
from typing import Final

from msgspec import Struct, json

from treadle.model.api import ErrorBody, Unavailable
from treadle.model.events import Submit
from treadle.model.views import Estimate, JobInfo
from treadle.store.database import Location

TIME_LIMIT: Final = 10.0
_IDLE_SECONDS: Final = 120.0
_MOST_LINE_BYTES: Final = 64 << 20


class Question(Struct):
    now: float
    job: int | None = None
    submit: Submit | None = None


class Answer(Struct):
    estimate: Estimate | None = None
    job: JobInfo | None = None
    error: ErrorBody | None = None


class Forecaster:
    def __init__(self, store: Location) -> None:
        self._store = store
        self._turn = asyncio.Lock()
        self._worker: Process | None = None
        self._idle: asyncio.TimerHandle | None = None

    async def ask(self, question: Question) -> Answer:
        try:
            async with asyncio.timeout(TIME_LIMIT), self._turn:
                answer = await self._exchange(question)
        except TimeoutError:
            raise Unavailable(f"The forecast took longer than {TIME_LIMIT:.0f}s, and was given up.") from None
        if answer.error:
            raise answer.error.exception()
        return answer

    def stop_worker(self) -> None:
        if self._idle is not None:
            self._idle.cancel()
        if self._worker is not None:
            with suppress(ProcessLookupError):
                self._worker.kill()
            self._worker = None

    async def _exchange(self, question: Question) -> Answer:
        if self._idle is not None:
            self._idle.cancel()
        if self._worker is None or self._worker.returncode is not None:
            command = (sys.executable, "-P", "-m", "treadle.manager.forecast_worker")
            self._worker = await asyncio.create_subprocess_exec(
                *command, stdin=PIPE, stdout=PIPE, limit=_MOST_LINE_BYTES, start_new_session=True
            )
            assert self._worker.stdin
            # Not as an argument, where all could read a password.
            self._worker.stdin.write(pickle.dumps(self._store))
        assert self._worker.stdin and self._worker.stdout
        try:
            self._worker.stdin.write(json.encode(question) + b"\n")
            line = await self._worker.stdout.readline()
            if not line.endswith(b"\n"):
                raise Unavailable("The forecast failed. The manager's log has the cause.")
        except BaseException:
            self.stop_worker()  # Otherwise its late answer would be taken for the next question's.
            raise
        self._idle = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self.stop_worker)
        return json.decode(line, type=Answer)
