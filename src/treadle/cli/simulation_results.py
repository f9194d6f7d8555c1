"""Prints what `treadle simulate` has found."""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any, Final

from treadle.cli.output import counted, format_elapsed, print_fields, print_lines, print_table
from treadle.model.units import format_duration, format_number
from treadle.sim.comparison import Comparison, Group, extremes
from treadle.sim.report import JobResult, Report

MOST_JOBS_LISTED: Final = 50
MOST_GROUPS_LISTED: Final = 20


def print_comparison(comparison: Comparison) -> None:
    first, second = map(_summary, comparison.results)
    print_table(["", *comparison.configs], ([key, first[key], second[key]] for key in first if first[key] is not None))
    print_lines(["", f"From {comparison.configs[0]} to {comparison.configs[1]}:"])
    _print_groups("queue", comparison.queues)
    print_lines([""])
    _print_groups("user", comparison.users)


def _print_groups(noun: str, groups: list[Group]) -> None:
    def moved(pair: tuple[float, float] | None, show: Callable[[Any], str]) -> str | None:
        return pair and " -> ".join(dict.fromkeys(map(show, pair)))

    shown = extremes(groups, MOST_GROUPS_LISTED)
    print_table(
        [noun.upper(), "", "JOBS", "SOONER", "LATER", "MEAN WAIT", "SUBMIT TO SUCCESS", "SUCCEEDED", "PREEMPTED"],
        (
            (
                *(each.name, each.verdict, each.jobs, each.sooner, each.later),
                *(moved(each.mean_wait, format_elapsed), moved(each.mean_turnaround, format_elapsed)),
                *(moved(each.succeeded, str), moved(each.preemptions, str)),
            )
            for each in shown
        ),
    )
    if len(shown) < len(groups):
        print_lines([f"These are the greatest changes. --json lists all {counted(len(groups), noun)}."])


def _summary(report: Report) -> dict[str, object]:
    summary = report.summary
    states = ", ".join(f"{count} {state}" for state, count in Counter(job.state for job in report.jobs).items())
    return {
        "Jobs": f"{summary.jobs} ({states})" if states else 0,
        "Rows left out": summary.skipped or None,
        "Makespan": _time(summary.makespan),
        "Mean wait": _time(summary.mean_wait),
        "Longest wait": _time(summary.longest_wait),
        "Mean bounded slowdown": format_number(summary.mean_bounded_slowdown, 2),
        "Preemptions": summary.preemptions,
    }


def print_report(report: Report) -> None:
    print_fields(_summary(report).items())
    if len(report.jobs) > MOST_JOBS_LISTED:
        print_lines([""])
        _print_queues(report.jobs)
        unsettled = [job for job in report.jobs if job.waiting_on or job.reason]
        _print_jobs(unsettled[:10])
        print_lines(["", f"--json lists all {counted(len(report.jobs), 'job')}."])
    else:
        _print_jobs(report.jobs)
    if report.reservations:
        print_lines([""])
        print_table(
            ["RESERVATION", "USER", "QUEUE", "STATE", "FROM", "TO", "WHY"],
            (
                (each.name, each.user, each.queue, each.state, _time(each.start), _time(each.end), each.reason or "")
                for each in report.reservations[:MOST_JOBS_LISTED]
            ),
        )
    for event in report.events:
        if event.refused:
            what = f"{event.do} {event.node or event.job or event.path or event.reservation}"
            print_lines(["", *f"At {_time(event.at)}, {what} was refused: {event.refused}".split("\n")])


def _print_jobs(jobs: list[JobResult]) -> None:
    if not jobs:
        return
    print_lines([""])
    print_table(
        ["JOB", "USER", "QUEUE", "STATE", "SUBMITTED", "STARTED", "FINISHED", "RUNS", "PREEMPTED", "WHY"],
        (
            (
                *(job.name, job.user, job.queue, job.state),
                *map(_time, (job.submitted, job.started, job.finished)),
                *(len(job.runs), _preemptions(job), job.waiting_on or job.reason or ""),
            )
            for job in jobs
        ),
    )


def _print_queues(jobs: list[JobResult]) -> None:
    by_queue: dict[str, list[JobResult]] = defaultdict(list)
    for job in jobs:
        if job.queue and job.state != "rejected":
            by_queue[job.queue].append(job)
    rows = []
    for queue, its_jobs in sorted(by_queue.items()):
        waits = [
            job.started - job.submitted for job in its_jobs if job.started is not None and job.submitted is not None
        ]
        finished = sum(job.finished is not None for job in its_jobs)
        mean, longest = (sum(waits) / len(waits), max(waits)) if waits else (None, None)
        rows.append((queue, len(its_jobs), finished, _time(mean), _time(longest), sum(map(_preemptions, its_jobs))))
    print_table(["QUEUE", "JOBS", "FINISHED", "MEAN WAIT", "LONGEST WAIT", "PREEMPTED"], rows)


def _preemptions(job: JobResult) -> int:
    return sum(run.outcome == "preempted" for run in job.runs)


def _time(seconds: float | None) -> str | None:
    return None if seconds is None else format_duration(round(seconds, 1))
