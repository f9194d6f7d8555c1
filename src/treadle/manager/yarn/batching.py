"""Lets the calls that masters and NodeManagers repeat share commits, since a sync costs more than many calls."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any, Final, TypeVar

from treadle.manager.commit import CommitLoop

T = TypeVar("T")

_SECONDS_FOR_A_NODE: Final = 0.0002
_LONGEST_WAIT: Final = 0.1


class Batching:
    """A call waits only if another came just before it, and for less the smaller the cluster is."""

    def __init__(self, commits: CommitLoop) -> None:
        self._commits = commits
        self._loop = asyncio.get_running_loop()
        self._waiting: list[tuple[Callable[[], Any], asyncio.Future[Any]]] = []
        self._next_turn = 0.0

    def change(self, act: Callable[[], T]) -> "asyncio.Future[T]":
        """As the commit loop's, and in the order of the calls."""
        if not self._waiting:
            if (wait := self._next_turn - self._loop.time()) <= 0:
                self._begin_turn()
                return self._commits.change(act)
            self._loop.call_later(wait, self._flush)
        answer: asyncio.Future[T] = self._loop.create_future()
        self._waiting.append((act, answer))
        return answer

    def _begin_turn(self) -> None:
        nodes = len(self._commits.core.nodes)
        self._next_turn = self._loop.time() + min(nodes * _SECONDS_FOR_A_NODE, _LONGEST_WAIT)

    def _flush(self) -> None:
        waiting, self._waiting = self._waiting, []
        self._begin_turn()
        for act, answer in waiting:
            self._commits.change(act).add_done_callback(partial(_pass_on, answer))


def _pass_on(answer: "asyncio.Future[T]", done: "asyncio.Future[T]") -> None:
    error = done.exception()
    if answer.done():
        return
    if error is None:
        answer.set_result(done.result())
    else:
        answer.set_exception(error)
