"""Lets the calls that masters and NodeManagers repeat share commits, since a sync costs more than many calls.

A turn takes the nodes' news first, so that masters hear of it at once. Then masters' calls go in groups: each makes its
changes, one pass serves them all, all is written together, and each gets its reply.
"""

import asyncio
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Final, TypeAlias, TypeVar

from treadle.manager.commit import CommitLoop, settle
from treadle.manager.yarn.rounds import Rounds
from treadle.model.errors import TreadleError

T = TypeVar("T")

_Call: TypeAlias = tuple[Callable[[], Any], "asyncio.Future[Any]"]

_SECONDS_FOR_A_NODE: Final = 0.0002
_LONGEST_WAIT: Final = 0.1
_ROUNDS_IN_A_TURN: Final = 4
# Nothing else is served during a group.
_MOST_CHANGES_IN_A_GROUP: Final = 64
_MOST_MASTERS_IN_A_GROUP: Final = 16
_MOST_PASSES: Final = 4


class Batching:
    """A call waits only if another came just before it, and for less the smaller the cluster is."""

    def __init__(self, commits: CommitLoop) -> None:
        self._commits = commits
        self._loop = asyncio.get_running_loop()
        self._changes: list[_Call] = []
        self._groups: list[dict[int, _Call]] = []  # By job.
        self._next_turn = 0.0
        self._timer: asyncio.Handle | None = None
        self.rounds = Rounds(lambda: self._turn_seconds() / _ROUNDS_IN_A_TURN)

    def change(self, act: Callable[[], T]) -> "asyncio.Future[T]":
        """As the commit loop's, and in the order of the calls."""
        answer: asyncio.Future[T] = self._loop.create_future()
        self._changes.append((act, answer))
        self._await_turn()
        return answer

    def exchange(self, job: int, act: Callable[[], Callable[[], T]]) -> "asyncio.Future[T]":
        """What `act` returns is called after a pass, with the store level, and before the job's next `act`."""
        answer: asyncio.Future[T] = self._loop.create_future()
        if not self._groups or job in self._groups[-1] or len(self._groups[-1]) == _MOST_MASTERS_IN_A_GROUP:
            self._groups.append({})
        self._groups[-1][job] = act, answer
        self._await_turn()
        return answer

    def _await_turn(self) -> None:
        if self._timer is None:
            self._timer = self._loop.call_later(max(self._next_turn - self._loop.time(), 0), self._flush)

    def _turn_seconds(self) -> float:
        return min(len(self._commits.core.nodes) * _SECONDS_FOR_A_NODE, _LONGEST_WAIT)

    def _flush(self) -> None:
        self.rounds.read_all()  # So no call misses a turn by waiting for its round.
        changes, groups, self._changes, self._groups, self._timer = self._changes, self._groups, [], [], None
        self._next_turn = self._loop.time() + self._turn_seconds()
        for first in range(0, len(changes), _MOST_CHANGES_IN_A_GROUP):
            self._commit(_results, changes[first : first + _MOST_CHANGES_IN_A_GROUP])
        for group in groups:
            self._commit(self._exchange_all, group.values())

    def _commit(self, run: Callable[[Iterable[Any]], list[Any]], calls: Iterable[_Call]) -> None:
        acts, answers = zip(*calls, strict=True)
        self._commits.change(partial(run, acts)).add_done_callback(partial(_pass_on, answers))

    def _exchange_all(self, acts: Iterable[Callable[[], Callable[[], Any]]]) -> list[Any]:
        begun = _results(acts)
        # What can be granted now goes into these replies, not into the next heartbeat's.
        for _ in range(min(len(begun), _MOST_PASSES)):
            if not self._commits.core.schedule():
                break
        self._commits.level_store()
        return _results(begun)


def _results(acts: Iterable[Callable[[], Any] | TreadleError]) -> list[Any]:
    """A refusal stands for its act's result, and goes on standing."""
    results: list[Any] = []
    for act in acts:
        try:
            results.append(act if isinstance(act, TreadleError) else act())
        except TreadleError as refusal:
            results.append(refusal)
    return results


def _pass_on(answers: "tuple[asyncio.Future[Any], ...]", done: "asyncio.Future[list[Any]]") -> None:
    results = [error] * len(answers) if (error := done.exception()) else done.result()
    for answer, result in zip(answers, results, strict=True):
        settle(answer, result)
