"""What `treadle config plan` answers."""

from typing import Final

from msgspec import Struct

from treadle.config.changes import Change
from treadle.model.resources import Resources

MOST_LISTED: Final = 1000
"""Of the jobs in each list. `affected` counts them all."""


class Terms(Struct, frozen=True):
    """A queue's effective settings on the nodes that are up."""

    guarantee: Resources
    limit: Resources
    weight: float
    order: str
    state: str


class QueueShift(Struct, frozen=True):
    name: str
    partition: str
    before: Terms | None  # None: there is no such queue.
    after: Terms | None


class JobShift(Struct, kw_only=True):
    """`before` and `after` are the times of the first task that fares differently. None: it is not foreseen."""

    job: int
    name: str
    user: str
    queue: str
    tasks: int  # How many fare differently.
    before: float | None
    after: float | None
    reason: str | None = None


class Affected(Struct, kw_only=True):
    user: str
    queue: str
    preempted: int = 0  # Jobs, as are the others.
    ended: int = 0
    sooner: int = 0
    later: int = 0


class ConfigPlan(Struct, kw_only=True):
    at: float
    changes: list[Change]
    refused: str | None = None  # Why `apply` would be. There is then no forecast.
    queues: list[QueueShift] = []
    preempted: list[JobShift] = []  # Beyond what would be anyway. The times are those of the notice.
    ended: list[JobShift] = []  # Failed or killed by the change.
    sooner: list[JobShift] = []
    later: list[JobShift] = []
    affected: list[Affected] = []
    horizon: float | None = None  # Where the forecast gave up, if it did.
    endless_jobs: int = 0  # They run with no time limit, and so for ever in the forecast.
