"""`treadle ls`, `show` and `why`."""

import shlex
import sys
import time
from typing import Any, Final

import click
from msgspec import structs

from treadle.cli.describe import cause_fields, estimate_fields, failure_cause, outcome, task_counts, title
from treadle.cli.options import given, job_filters
from treadle.cli.output import (
    format_elapsed,
    format_time,
    json_option,
    print_fields,
    print_json,
    print_lines,
    print_table,
    say,
)
from treadle.cli.session import connected
from treadle.cli.task_commands import runs_as_json, runs_lines, with_commands
from treadle.client.cluster import Cluster
from treadle.client.job import Job
from treadle.model.errors import Forbidden, NotFound
from treadle.model.jobs import ENDED_STATES, MASTER_TASK, JobState, Launch, RunRecord
from treadle.model.moments import localized
from treadle.model.resources import format_resources
from treadle.model.units import format_duration, format_size
from treadle.model.views import JobInfo

_MOST_LIVE_ROWS: Final = 1000
_MOST_ENDED_ROWS: Final = 20
_WHY_WIDTH: Final = len("Estimate:")


@click.command()
@job_filters
@click.option("--all", "-a", "everything", is_flag=True, help="Every job that matches. --json implies it.")
@click.option("--limit", type=click.IntRange(min=1), metavar="N", help="Only the newest N.")
@json_option
def ls(everything: bool, limit: int | None, as_json: bool, **values: Any) -> None:
    """List the jobs that are live or ended lately, and why each waits."""
    cluster, filters = connected(), given(values)
    if everything or limit or as_json:
        jobs, more = [job.info for job in cluster.jobs(**filters, limit=limit)], False
    elif "state" in filters:
        jobs, more = _newest(cluster, _MOST_LIVE_ROWS, filters)
    else:
        ended, more_ended = _newest(cluster, _MOST_ENDED_ROWS, filters | {"state": ENDED_STATES})
        live, more_live = _newest(cluster, _MOST_LIVE_ROWS, filters | {"state": set(JobState) - ENDED_STATES})
        jobs, more = list({job.id: job for job in ended + live}.values()), more_ended or more_live
    if as_json:
        print_json(jobs)
    elif jobs:
        now = time.time()
        print_table(
            ["ID", "NAME", "USER", "QUEUE", "STATE", "DONE", "TIME", "WHY"], (_job_row(job, now) for job in jobs)
        )
    else:
        say("No job matches." if filters else "No jobs yet. Start one with `treadle run` or `treadle submit`.")
    if more:
        say("Older jobs are left out; --all shows them.")


def _newest(cluster: Cluster, count: int, filters: dict[str, Any]) -> tuple[list[JobInfo], bool]:
    """And whether there are more."""
    jobs = cluster.jobs(**filters, limit=count + 1)
    return [job.info for job in jobs[-count:]], len(jobs) > count


def _job_row(job: JobInfo, now: float) -> tuple[object, ...]:
    """TIME is how long it ran, or else how long it has waited."""
    elapsed = format_elapsed((job.finished or now) - (job.started or job.submitted))
    why = localized(job.waiting_on.text) if job.waiting_on else job.reason or ""
    why = f"Listens on {job.address}. {why}".strip() if job.address else why
    # An application's workers are stopped when it is done, so how many succeeded says nothing.
    done = (
        None
        if (master := job.spec.master) and (master.must_finish or master.unmanaged)
        else f"{job.succeeded}/{job.tasks}"
    )
    if job.progress:
        done = f"{job.progress.percent:.0f}%" if job.progress.percent else done
        why = " ".join(filter(None, [job.progress.message, why]))
    return job.id, job.name, job.user, job.queue, job.state, done, elapsed, why


@click.command()
@click.argument("job")
@click.option("--tasks", "with_runs", is_flag=True, help="List each run of each task too.")
@click.option(
    "--state",
    type=click.Choice(["running", "succeeded", "failed", "killed"], case_sensitive=False),
    help="List only the tasks in this state.",
)
@json_option
def show(job: str, with_runs: bool, state: str | None, as_json: bool) -> None:
    """Show one job, with its timeline."""
    found = connected().job(job)
    launch, timeline = _visible_launch(found), found.timeline()
    runs = found.tasks(state) if with_runs or state else None
    if as_json:
        extras = {
            "command": launch and list(map(_as_text, launch.command)),
            "cwd": launch and _as_text(launch.cwd or ""),
        }
        extras_with_runs = {} if runs is None else {"runs": runs_as_json(runs, launch)}
        print_json(structs.asdict(found.info) | extras | {"timeline": timeline} | extras_with_runs)
        return
    print_fields(_job_fields(found.info, launch))
    if timeline:
        print_lines(["", "Timeline:", *(f"  {format_time(note.at)}  {note.text}" for note in timeline)])
    if runs:
        now = time.time()
        print_lines([""])
        headers = ["TASK", "ATTEMPT", "NODE", "STATE", "EXIT", "STARTED", "TIME", "CPU", "MEMORY", "WHY"]
        print_table(*with_commands(headers, [_run_row(task.run, now) for task in runs], runs, launch))
    elif runs is not None:
        say(f"No task is in the state {state}." if state else "No task has started.")


def _visible_launch(job: Job) -> Launch | None:
    try:
        return job.launch()
    except (Forbidden, NotFound):  # Another user's, or an unmanaged master's.
        return None


def _as_text(word: str) -> str:
    return word.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _job_fields(job: JobInfo, launch: Launch | None) -> list[tuple[str, object]]:
    spec = job.spec
    return [
        ("Job", job.id),
        ("Name", job.name),
        ("State", f"{job.state}{' (held)' if job.held else ''}"),
        ("Exit status", job.exit_code),
        ("Reason", job.reason),
        ("Waits", job.waiting_on and job.waiting_on.text),
        ("Progress", job.progress and job.progress.text),
        ("Address", job.address),
        ("User", job.user),
        ("Queue", job.queue),
        ("Priority", job.priority),
        ("Command", launch and ("one to each task" if runs_lines(launch) else shlex.join(launch.command))),
        ("Folder", launch and launch.cwd),
        ("Tasks", task_counts(job) + (" (a gang)" if spec.gang else "")),
        ("Master", format_resources(spec.master.size) if spec.master and spec.master.size else None),
        ("Each task", format_resources(job.size) if spec.size or spec.master is None else None),
        ("At a time", spec.max_parallel),
        ("Time limit", job.time_limit and format_duration(job.time_limit)),
        ("Retries", spec.retries or None),
        ("After", ", ".join(map(str, spec.after))),
        ("After any", ", ".join(map(str, spec.after_any))),
        ("Partition", spec.partition),
        ("Prefer", ", ".join(spec.prefer)),
        ("Only", ", ".join(spec.only)),
        ("Avoid", ", ".join(spec.avoid)),
        ("Require", ", ".join(map("=".join, spec.require.items()))),
        ("Submitted", format_time(job.submitted)),
        ("Started", format_time(job.started)),
        ("Finished", format_time(job.finished)),
    ]


def _run_row(run: RunRecord, now: float) -> tuple[object, ...]:
    task = "master" if run.task == MASTER_TASK else run.task
    state = run.outcome if run.ended else run.state
    elapsed = format_elapsed((run.ended or now) - run.started)
    cpu = None if run.cpu_seconds is None else format_elapsed(run.cpu_seconds)
    use = elapsed, cpu, None if run.peak_memory is None else format_size(run.peak_memory)
    why = run.message or (f"Listens on {run.address}." if run.address and not run.ended else failure_cause(run))
    return task, run.attempt, run.node, state, run.exit_code, format_time(run.started), *use, why


@click.command()
@click.argument("job")
@json_option
def why(job: str, as_json: bool) -> None:
    """Say what a job waits for, the setting that would change that, and when it should start."""
    found = connected().job(job)
    info = found.info
    if as_json:
        print_json(found.why())
    elif info.ended:
        print_lines([outcome(info)])
    elif info.waiting_on:
        partly = f", and more of its tasks wait ({task_counts(info)})" if info.state is JobState.RUNNING else ""
        print_lines([f"{title(info)} is {info.state} in {info.queue}{partly}."])
        print_fields(cause_fields(info), _WHY_WIDTH)
        sys.stdout.flush()  # On a large cluster, the estimate takes seconds.
        print_fields(estimate_fields(found.why()), _WHY_WIDTH)
    else:
        print_lines([f"{title(info)} is {info.state}, and waits for nothing."])
