"""What happened in a simulation."""

from collections.abc import Callable
from typing import Final

from msgspec import Struct

from treadle.model.jobs import Outcome
from treadle.model.views import Refusal
from treadle.sim.scenario import EventPlan, JobPlan

REJECTED: Final = "rejected"


class RunStory(Struct, gc=False):
    task: int | str  # Its index, or "master".
    node: str
    start: float
    end: float | None = None
    outcome: Outcome | None = None
    message: str | None = None


class JobStory:
    """Kept up to date while the simulation runs."""

    __slots__ = ("_why", "finished", "id", "plan", "queue", "reason", "runs", "started", "state", "submitted")

    def __init__(self, plan: JobPlan, why: Callable[[int], Refusal | None]) -> None:
        self.plan = plan
        self._why = why
        self.id = 0  # Given at submit.
        self.state = "waiting"
        self.queue: str | None = plan.spec.queue
        self.submitted: float | None = None
        self.started: float | None = None
        self.finished: float | None = None
        self.reason: str | None = None
        self.runs: list[RunStory] = []

    def __repr__(self) -> str:
        return f"<{self.name} {self.state} in {self.queue}: {self.reason or self.waiting_on}; {self.runs[:5]}>"

    @property
    def name(self) -> str:
        return self.plan.spec.name

    @property
    def waiting_on(self) -> Refusal | None:
        return self._why(self.id)

    @property
    def running(self) -> int:
        """How many of its runs hold room now, a master's included."""
        return sum(run.end is None for run in self.runs)

    @property
    def preemptions(self) -> int:
        return sum(run.outcome is Outcome.PREEMPTED for run in self.runs)

    @property
    def starts(self) -> list[float]:
        return [run.start for run in self.runs]

    @property
    def nodes(self) -> list[str]:
        return [run.node for run in self.runs]


class EventStory(Struct):
    plan: EventPlan
    refused: str | None
