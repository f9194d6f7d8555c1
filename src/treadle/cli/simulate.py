"""treadle simulate"""

import gc
from collections import Counter, defaultdict
from typing import TYPE_CHECKING, Final

import click

from treadle.cli.output import counted, json_option, print_fields, print_json, print_lines, print_table, say, say_notes
from treadle.model.units import format_duration, format_number

if TYPE_CHECKING:
    from treadle.sim.report import JobResult, Report
    from treadle.sim.traces.trace import TraceReport

MOST_JOBS_LISTED: Final = 50


@click.command()
@click.argument("file", type=click.Path())
@click.option("--config", "config_path", type=click.Path(), help="Take the queues and settings from this file.")
@click.option(
    "--nodes",
    multiple=True,
    metavar="COUNTxSPEC|FILE",
    help="Play on these machines, such as 100xcpus=8,memory=32G. May be repeated.",
)
@json_option
def simulate(file: str, config_path: str | None, nodes: tuple[str, ...], as_json: bool) -> None:
    """Play a scenario or a trace on a virtual clock, with the real scheduler.

    A trace is SLS, Rumen, YARN's list of applications, SWF, the output of sacct, Alibaba's GPU list, or a CSV with a
    scenario's job keys as columns; plain or gzipped.
    """
    from treadle.cli.progress import play
    from treadle.config.load import load
    from treadle.sim.report import report
    from treadle.sim.traces.read import read_workload

    # Nearly all that a simulation makes lives to its end, so frequent collections would only walk over it again.
    gc.set_threshold(100_000, 50, 100)
    settings, notes = (None, ()) if config_path is None else load(config_path)
    say_notes(notes)
    scenario, trace = read_workload(file, settings, nodes)
    if trace is not None:
        _say_trace(file, trace, len(scenario.jobs))
    elif not scenario.jobs:
        say(f"{file} has no [[job]], so nothing runs. A configuration goes with --config.")
    result = report(play(scenario), trace)
    if as_json:
        print_json(result)
    else:
        _print_report(result)


def _say_trace(file: str, trace: "TraceReport", jobs: int) -> None:
    left_out = f" Rows left out, of {trace.rows:,}:" if trace.skipped else ""
    say(f"Read {file} as {trace.format}: {counted(jobs, 'job')}.{left_out}")
    say_notes([*(f"  {each}" for each in trace.skipped), *trace.notes])


def _print_report(report: "Report") -> None:
    summary = report.summary
    states = ", ".join(f"{count} {state}" for state, count in Counter(job.state for job in report.jobs).items())
    print_fields(
        [
            ("Jobs", f"{summary.jobs} ({states})" if states else 0),
            ("Rows left out", summary.skipped or None),
            ("Makespan", _time(summary.makespan)),
            ("Mean wait", _time(summary.mean_wait)),
            ("Longest wait", _time(summary.longest_wait)),
            ("Mean bounded slowdown", format_number(summary.mean_bounded_slowdown, 2)),
            ("Preemptions", summary.preemptions),
        ]
    )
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


def _print_jobs(jobs: "list[JobResult]") -> None:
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


def _print_queues(jobs: "list[JobResult]") -> None:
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


def _preemptions(job: "JobResult") -> int:
    return sum(run.outcome == "preempted" for run in job.runs)


def _time(seconds: float | None) -> str | None:
    return None if seconds is None else format_duration(round(seconds, 1))
