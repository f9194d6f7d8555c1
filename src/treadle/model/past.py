"""The jobs of a period, with what a replay needs."""

from msgspec import Struct

from treadle.model.jobs import JobSpec, Outcome
from treadle.model.resources import Resources


class PastRun(Struct, array_like=True, gc=False):
    task: int
    started: float
    seconds: float  # So far, if it has no outcome.
    outcome: Outcome | None
    size: Resources | None  # None: the job's.


class PastJob(Struct, kw_only=True, gc=False):
    id: int
    user: str
    groups: tuple[str, ...]
    spec: JobSpec
    queue: str
    size: Resources
    submitted: float
    runs: list[PastRun]  # Without those of `treadle retry`, and of a master's earlier attempts.


class PastPage(Struct):
    jobs: list[PastJob]  # The newest first.
    next: int | None  # Give it as `before` for the next page.
