"""What a simulation is given: machines, jobs and events. Scenario files and traces are read into these."""

import math
from typing import Any

from msgspec import Struct

from treadle.model.events import Caller
from treadle.model.jobs import AskSpec, JobSpec
from treadle.model.nodes import NodeChanges, NodeSpec
from treadle.model.settings import Settings


class NodePlan(Struct, frozen=True):
    at: float
    spec: NodeSpec


class Work(Struct, frozen=True, kw_only=True):
    """What tasks do once started. Each tuple has one value for all tasks, or one for each."""

    durations: tuple[float, ...] = (math.inf,)
    exit_codes: tuple[int, ...] = (0,)
    launch_error: str | None = None

    def duration(self, task: int) -> float:
        return self.durations[task % len(self.durations)]

    def exit_code(self, task: int) -> int:
        return self.exit_codes[task % len(self.exit_codes)]


class AskPlan(Struct, frozen=True):
    delay: float  # From the master's start.
    spec: AskSpec
    work: Work
    stage: int = 0  # It also waits until the tasks of all lower stages have ended.


class JobPlan(Struct, frozen=True, kw_only=True):
    at: float
    by: Caller
    spec: JobSpec
    work: Work
    asks: tuple[AskPlan, ...] = ()  # Those of its master.
    after: tuple[str, ...] = ()  # By name, since ids are given at submit.
    after_any: tuple[str, ...] = ()


class EventPlan(Struct, frozen=True, kw_only=True):
    at: float
    do: str
    by: Caller
    node: str | None = None
    job: str | None = None
    path: str | None = None
    reservation: str | None = None
    changes: NodeChanges = NodeChanges()
    options: dict[str, Any] = {}
    settings: Settings | None = None
    refusal: str | None = None  # Known beforehand, as for a configuration that does not load.


class Scenario(Struct, frozen=True, kw_only=True):
    settings: Settings = Settings()
    nodes: tuple[NodePlan, ...] = ()
    jobs: tuple[JobPlan, ...] = ()
    events: tuple[EventPlan, ...] = ()
    until: float = math.inf
