"""Prints what `treadle config plan` has found."""

from collections.abc import Iterator
from typing import Final

from treadle.cli.output import counted, format_elapsed, print_lines, print_table
from treadle.config.plans import ConfigPlan, JobShift, QueueShift, Terms
from treadle.model.nodes import DEFAULT_PARTITION
from treadle.model.resources import format_resources
from treadle.model.units import format_number

_MOST_ROWS: Final = 20
_TITLES: Final = {
    "preempted": "Would be preempted",
    "ended": "Would fail or be killed",
    "sooner": "Would start sooner",
    "later": "Would wait longer",
}


def print_plan(plan: ConfigPlan) -> None:
    print_lines(map(str, plan.changes) if plan.changes else ["No setting would change."])
    if plan.refused:
        return
    if rows := [row for shift in plan.queues for row in _effective(shift)]:
        print_lines(["", "Effective settings:"])
        print_table(["QUEUE", "SETTING", "NOW", "PLANNED"], rows)
    for kind, title in _TITLES.items():
        if count := sum(getattr(who, kind) for who in plan.affected):
            print_lines(["", f"{title}: {counted(count, 'job')}"])
            _print_jobs(getattr(plan, kind)[:_MOST_ROWS], plan.at, is_start=kind in ("sooner", "later"))
    if any(len(getattr(plan, kind)) > _MOST_ROWS for kind in _TITLES):
        print_lines(["", "Jobs by user (--json lists more of them):"])
        rows = [[who.user, who.queue, *(getattr(who, kind) for kind in _TITLES)] for who in plan.affected]
        print_table(["USER", "QUEUE", *map(str.upper, _TITLES)], rows)
    if plan.horizon == plan.at:
        print_lines(["", "The forecast ran out of time before it got past the present, so more jobs may be affected."])
    elif plan.changes and not plan.affected:
        reach = "" if plan.horizon is None else f" in the next {format_elapsed(plan.horizon - plan.at)}"
        print_lines(["", f"No job that runs or waits now would fare differently{reach}."])


def assumptions(plan: ConfigPlan) -> str:
    text = "The forecast goes by declared time limits, with no new jobs."
    if plan.endless_jobs:
        text += f" Running jobs with no limit, which never end in it: {plan.endless_jobs:,}."
    if plan.horizon is not None and plan.horizon > plan.at:
        text += f" It reaches {format_elapsed(plan.horizon - plan.at)} ahead."
    return text


def _effective(shift: QueueShift) -> Iterator[list[object]]:
    name = shift.name if shift.partition == DEFAULT_PARTITION else f"{shift.name} in {shift.partition}"
    before, after = _spelled(shift.before), _spelled(shift.after)
    for key in before | after:
        if before.get(key) != after.get(key) and (key == "state" or after) and (before or key != "order"):
            yield [name, key, before.get(key), after.get(key, "removed")]


def _spelled(terms: Terms | None) -> dict[str, str]:
    if terms is None:
        return {}
    guarantee = format_resources(terms.guarantee) if any(terms.guarantee.values()) else "none"
    amounts = {"guarantee": guarantee, "limit": format_resources(terms.limit), "weight": format_number(terms.weight)}
    return amounts | {"order": terms.order, "state": terms.state}


def _print_jobs(shifts: list[JobShift], now: float, *, is_start: bool) -> None:
    def when(at: float | None) -> str:
        return "not foreseen" if at is None else "at once" if at <= now else f"in {format_elapsed(at - now)}"

    print_table(
        ["JOB", "NAME", "USER", "QUEUE", "TASKS", *(["AS IT IS", "PLANNED"] if is_start else ["WHEN"]), ""],
        (
            [
                *(each.job, each.name, each.user, each.queue, each.tasks),
                *([when(each.before)] if is_start else []),
                *(when(each.after), each.reason or ""),
            ]
            for each in shifts
        ),
    )
