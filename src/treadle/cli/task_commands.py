"""Each task's own command or value, which says more than its index."""

import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING, Final

from msgspec import structs

from treadle.cli.describe import failure_cause
from treadle.client.job import Job
from treadle.model.jobs import JobState, Launch

if TYPE_CHECKING:
    from treadle.model.tasks import TaskRun

_MOST_FAILURES: Final = 5
_MOST_CHARACTERS: Final = 200


def runs_lines(launch: Launch) -> bool:
    """Each value is a line of --commands."""
    return launch.command[1:] == ("-c", "--")


def _commands(tasks: "list[TaskRun]", launch: Launch | None) -> list[str] | None:
    """None where all tasks have the same."""
    from treadle.model.fill import Template

    if launch is None or not (launch.each or launch.array):
        return None
    values = [as_text(task.value or "") for task in tasks]
    if runs_lines(launch):
        return values
    template = Template(list(map(as_text, launch.command)), launch.each)
    if launch.array and not template.has_holes:
        return [f"{shlex.join(template.fill(value))}  # {value}" for value in values]
    return [shlex.join(template.fill(value)) for value in values]


def as_text(word: str) -> str:
    """A command may hold bytes that are not text."""
    return word.encode(errors="surrogateescape").decode(errors="backslashreplace")


def with_commands(
    headers: Sequence[str], rows: Sequence[Sequence[object]], tasks: "list[TaskRun]", launch: Launch | None
) -> tuple[Sequence[str], Sequence[Sequence[object]]]:
    if (commands := _commands(tasks, launch)) is None:
        return headers, rows
    return [*headers, "COMMAND"], [[*row, command] for row, command in zip(rows, commands, strict=True)]


def runs_as_json(tasks: "list[TaskRun]", launch: Launch | None) -> list[object]:
    if (commands := _commands(tasks, launch)) is None:
        return [task.run for task in tasks]
    return [
        structs.asdict(task.run) | {"value": as_text(task.value or ""), "command": command}
        for task, command in zip(tasks, commands, strict=True)
    ]


def named(task: "TaskRun") -> str:
    """Such as `3 (0.001)`."""
    if task.value is None:
        return str(task.run.task)
    value = " ".join(as_text(task.value).splitlines())
    return f"{task.run.task} ({value[:_MOST_CHARACTERS]}{'...' * (len(value) > _MOST_CHARACTERS)})"


def first_failures(job: Job) -> list[str]:
    """A line for each, where tasks have values."""
    if not job.info.failed or job.info.tasks < 2 or job.info.spec.master or job.info.state is JobState.SUCCEEDED:
        return []
    tasks = [task for task in job.tasks("failed", _MOST_FAILURES) if task.value is not None]
    lines = [f"Task {named(task)}: {task.run.message or failure_cause(task.run) or task.run.outcome}" for task in tasks]
    more = job.info.failed - len(lines)
    return [f"  {line}" for line in (*lines, *([f"And {more} more."] if lines and more > 0 else []))]
