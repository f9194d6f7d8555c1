"""The bodies of the route that lists a job's tasks."""

from msgspec import Struct

from treadle.model.jobs import RunRecord


class TaskRun(Struct, frozen=True):
    run: RunRecord
    value: str | None  # What fills `{}`; None also for one who may not read the job's command.


class TaskPage(Struct, frozen=True):
    tasks: list[TaskRun]  # By the run's id.
    next: int | None  # Give it as `after` for the next page.
