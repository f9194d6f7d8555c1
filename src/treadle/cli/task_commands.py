"""Each task's own command, for `show`."""

import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import structs

from treadle.model.jobs import Launch

if TYPE_CHECKING:
    from treadle.model.tasks import TaskRun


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
