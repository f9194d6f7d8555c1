"""`treadle show`."""

import shlex
import time

import click
from msgspec import structs

from treadle.cli.describe import (
    cause,
    failure_cause,
    task_counts,
)
from treadle.cli.options import job_argument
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
from treadle.cli.task_commands import as_text, first_failures, runs_as_json, runs_lines, with_commands
from treadle.client.job import Job
from treadle.model.errors import Forbidden, NotFound
from treadle.model.jobs import MASTER_TASK, Launch, RunRecord
from treadle.model.resources import format_resources
from treadle.model.text import as_configured
from treadle.model.units import format_duration, format_size
from treadle.model.views import JobInfo


@click.command()
@job_argument
@click.option("--tasks", "with_runs", is_flag=True, help="List each run of each task too.")
@click.option(
    "--state",
    type=click.Choice(["running", "succeeded", "failed", "killed"], case_sensitive=False),
    help="List only the tasks in this state.",
)
@click.option("--failed", is_flag=True, help="The same as --state failed.")
@json_option
def show(job: str, with_runs: bool, state: str | None, failed: bool, as_json: bool) -> None:
    """Show one job, with its timeline."""
    found, state = connected().job(job), "failed" if failed else state
    launch, timeline = _visible_launch(found), found.timeline()
    runs = found.tasks(state) if with_runs or state else None
    if as_json:
        extras = {
            "command": launch and list(map(as_text, launch.command)),
            "cwd": launch and as_text(launch.cwd or ""),
        }
        extras_with_runs = {} if runs is None else {"runs": runs_as_json(runs, launch)}
        print_json(structs.asdict(found.info) | extras | {"timeline": timeline} | extras_with_runs)
        return
    print_fields(_job_fields(found.info, launch))
    if runs is None and (failures := first_failures(found)):
        print_lines(["", "Failed:", *failures])
    if timeline:
        print_lines(["", "Timeline:", *(f"  {format_time(note.at)}  {note.text}" for note in timeline)])
    if runs:
        now = time.time()
        print_lines([""])
        headers = ["TASK", "ATTEMPT", "NODE", "STATE", "EXIT", "STARTED", "TIME", "CPU", "MEMORY", "WHY"]
        print_table(*with_commands(headers, [_run_row(task.run, now) for task in runs], runs, launch), fold=False)
    elif runs is not None:
        say(f"No task is in the state {state}." if state else "No task has started.")


def _visible_launch(job: Job) -> Launch | None:
    try:
        return job.launch()
    except (Forbidden, NotFound):  # Another user's, or an unmanaged master's.
        return None


def _job_fields(job: JobInfo, launch: Launch | None) -> list[tuple[str, object]]:
    spec = job.spec
    return [
        ("Job", job.id),
        ("Name", job.name),
        ("State", f"{job.state}{' (held)' if job.held else ''}"),
        ("Exit status", job.exit_code if job.ended else None),
        ("Reason", job.reason),
        ("Waits", cause(job)),
        ("Progress", job.progress and job.progress.text),
        ("Address", job.address),
        ("User", job.user),
        ("Queue", as_configured(job.queue)),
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
