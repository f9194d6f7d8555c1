"""Tasks' output and input, carried over the agents' links. Output stays on the node that ran the task."""

from collections.abc import Mapping
from types import TracebackType
from typing import Self

from treadle.model.jobs import RunRecord
from treadle.model.link import Output, OutputEnd, Stream


class LogReader:
    """The output of any number of runs, for one client. Use it in a `with` block. Little is buffered for a slow one."""

    pending: int  # Runs that were added, and whose OutputEnd has not been taken yet.

    def add(
        self,
        run: RunRecord,
        user: str,
        *,
        offsets: Mapping[Stream, int] | None = None,
        tail: int | None = None,
        follow: bool = False,
    ) -> None:
        """Starts to read a committed run, at most once per reader. `user` owns its job. May be called during `take`.

        `offsets` names the wanted streams and where each begins (default: both, whole). `tail` keeps the last lines of
        each. `follow` goes on until the run has ended, also across restarts of the agent.
        """
        raise NotImplementedError

    async def take(self) -> list[Output | OutputEnd]:
        """Waits for more, and is safe to cancel. Each run gives Outputs (`run`, `stream`, `offset`, `data`), in order
        within a stream, and then one OutputEnd, whose `error` says what is missing, as when the node is away.
        """
        raise NotImplementedError

    def __enter__(self) -> Self:
        raise NotImplementedError

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        raise NotImplementedError


class Streams:
    def reader(self) -> LogReader:
        raise NotImplementedError

    async def write_input(self, run: RunRecord, data: bytes, *, eof: bool = False, offset: int | None = None) -> bool:
        """Feeds a committed run whose Launch has `stdin`. Of a job's list of tasks, only task 0 has input.

        Returns when the task's pipe has taken it all; False if the task reads no more. With `offset`, the place of
        `data` in the whole input, a repeat is harmless. Raises Refused while the node is away.
        """
        raise NotImplementedError
