"""What a reader gathers from a log: jobs, machines, and the rows that it had to leave out."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Final, TypeVar

from msgspec import Struct

from treadle.model.errors import Invalid
from treadle.model.events import Caller
from treadle.model.jobs import JobSpec
from treadle.model.nodes import NodeSpec
from treadle.sim.entries import DEFAULT_USER, MOST_JOBS
from treadle.sim.loop import HORIZON
from treadle.sim.scenario import AskPlan, JobPlan, Work

MOST_TASKS: Final = 20_000_000
NEVER_RAN: Final = "it never ran"
NOT_ENDED: Final = "it had not ended"
_MOST_REASONS: Final = 20
Row = TypeVar("Row")


def tasks_in(job: JobPlan) -> int:
    return job.spec.tasks + sum(ask.spec.count for ask in job.asks)


class Skip(Exception):
    """A row cannot be replayed. Rows are counted by the reason, so what is particular to one goes in the detail."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(f"{reason} ({detail[:200]})" if detail else reason)
        self.reason, self.detail = reason, detail[:200]


class Skipped(Struct):
    reason: str
    count: int
    first: str  # Such as "line 12".

    def __str__(self) -> str:
        return f"{self.count:,} because {self.reason} (first: {self.first})"


class TraceReport(Struct):
    format: str
    rows: int
    skipped: list[Skipped]
    notes: list[str]


class Trace:
    def __init__(self, format_name: str, *, sizes_are_means: bool = False) -> None:
        self.format = format_name
        self.sizes_are_means = sizes_are_means
        self.rows = 0
        self.jobs: list[JobPlan] = []
        self.waits: list[float] = []  # Of each job, as recorded.
        self.nodes: list[NodeSpec] = []
        self.nodes_from = ""  # Where they were found, for a note.
        self.foreign = True  # Its queues, hosts and partitions are another cluster's, and may not exist here.
        self.notes: list[str] = []
        self.counted: Counter[str] = Counter()  # Notes that hold for some jobs.
        self._skipped: dict[str, Skipped] = {}
        self._tasks = 0

    def read(self, rows: Iterable[tuple[int, Row]], read_row: Callable[[Row], None], unit: str = "line") -> "Trace":
        for number, row in rows:
            self.rows += 1
            try:
                read_row(row)
            except Skip as skip:
                known = skip.reason in self._skipped or len(self._skipped) < _MOST_REASONS
                reason = skip.reason if known else "of other faults"
                if reason not in self._skipped:
                    first = f"{unit} {number}: {skip.detail}" if skip.detail else f"{unit} {number}"
                    self._skipped[reason] = Skipped(reason, 0, first)
                self._skipped[reason].count += 1
        return self

    def add(
        self,
        spec: JobSpec,
        at: float,
        duration: float = math.inf,
        *,
        user: str = "",
        groups: tuple[str, ...] = (),
        wait: float = 0.0,
        asks: tuple[AskPlan, ...] = (),
    ) -> None:
        if not 0 <= at < HORIZON:
            raise Skip("its submit time is out of range", f"{at:g} s")
        if duration < 0:
            raise Skip("it ends before it starts")
        by = Caller(user or DEFAULT_USER, groups)
        self.add_plan(
            JobPlan(at=float(at), by=by, spec=spec, work=Work(durations=(float(duration),)), asks=asks), max(wait, 0.0)
        )

    def add_plan(self, plan: JobPlan, wait: float = 0.0) -> None:
        self._tasks += tasks_in(plan)
        self.check_room(1, 0)
        self.jobs.append(plan)
        self.waits.append(wait)

    def check_room(self, jobs: int, tasks: int) -> None:
        if len(self.jobs) + jobs > MOST_JOBS or self._tasks + tasks > MOST_TASKS:
            raise Invalid(f"A trace holds at most {MOST_JOBS:,} jobs and {MOST_TASKS:,} tasks. Replay a part of it.")

    def limit_for(self, asked: float, ran: float) -> float:
        """Logs hold jobs that outlived their limits, and the room was taken for all that time."""
        if ran > asked:
            self.counted["ran past their time limit, which was raised to their run time"] += 1
        return max(asked, ran)

    def report(self, notes: list[str]) -> TraceReport:
        counted = [f"Jobs that {what}: {count:,}." for what, count in self.counted.items()]
        skipped = sorted(self._skipped.values(), key=lambda each: -each.count)
        return TraceReport(self.format, self.rows, skipped, [*self.notes, *notes, *counted])
