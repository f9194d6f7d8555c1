"""What a pool needs from a kind of cluster: grants of room, a command started in each, and news of them."""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto
from typing import Final, NamedTuple, Protocol, TypeAlias

from treadle.client.launch import Command
from treadle.model.containers import StagedFile
from treadle.model.errors import Refused
from treadle.model.jobs import JobProgress, JobSpec

Address: TypeAlias = tuple[str, int]
Ring: TypeAlias = Callable[[], object]
"""Asks the pool to call `exchange` soon. Any thread may."""

ERROR_BYTES: Final = 2000
"""This much of the end of a failed worker's standard error goes into its reason."""


class Order(NamedTuple):
    """What the pool's owner asked for."""

    command: Command
    surroundings: Mapping[str, object]  # The options of `make_launch`.
    job: JobSpec
    archives: tuple[StagedFile, ...]


class Granted(NamedTuple):
    grant: int
    node: str


class Started(NamedTuple):
    grant: int
    address: Address


class Cause(Enum):
    EXITED = auto()
    NOT_STARTED = auto()
    LOST = auto()
    PREEMPTED = auto()


class Ended(NamedTuple):
    grant: int
    cause: Cause
    exit_code: int | None = None  # 128+N for signal N.
    detail: str = ""


News: TypeAlias = Granted | Started | Ended


class Killed(Refused):
    """Someone killed the pool's job."""


class Backend(Protocol):
    """Made from an Order and a Ring. Only `why` is called by other threads than the pool's own.

    Any error from `exchange` or `start` ends the pool, so what befalls one worker is news instead.
    """

    @property
    def id(self) -> str: ...

    @property
    def pause(self) -> float:
        """The most seconds until the next `exchange`."""

    def exchange(self, wanted: int, release: Sequence[int], progress: JobProgress | None) -> list[News]:
        """Asks for `wanted` grants beyond those seen, gives others back, and does not wait for news."""

    def start(self, grant: int, variables: Mapping[str, str]) -> None: ...

    def why(self) -> str:
        """Why there are not more grants."""

    def finish(self, failure: str | None) -> None:
        """Ends the job, and returns when its workers are gone."""
