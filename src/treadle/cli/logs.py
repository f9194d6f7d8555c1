"""`treadle logs`."""

import os
import sys

import click

from treadle.cli.copier import Copier, JsonCopier, has_many_tasks
from treadle.cli.describe import title, waiting
from treadle.cli.options import job_argument
from treadle.cli.output import json_option, say
from treadle.cli.session import connected
from treadle.cli.task_commands import named
from treadle.client.job import Job


@click.command()
@job_argument
@click.option("--follow", "-f", is_flag=True, help="Wait for the start, and go on until the job ends.")
@click.option("--task", type=click.IntRange(min=0), metavar="N", help="Only this task.")
@click.option("--failed", is_flag=True, help="Only the tasks that failed.")
@click.option("--tail", type=click.IntRange(min=0), metavar="N", help="Only the last N lines of each stream.")
@json_option
def logs(job: str, follow: bool, task: int | None, failed: bool, tail: int | None, as_json: bool) -> None:
    """Print what a job wrote, each stream to the same stream here."""
    cluster = connected()
    found = cluster.job(job)
    if follow and found.info.started is None and found.info.waiting_on:
        say(waiting(found.info))
    pieces = found.output(task, follow=follow, tail=tail, failed=failed)
    if as_json:
        copier: Copier = JsonCopier()
    else:
        at_terminal = sys.stdout.isatty() or sys.stderr.isatty()
        foreign = at_terminal and found.info.user != cluster.status().user
        many = task is None and has_many_tasks(found)
        names = {each.run.task: named(each) for each in found.tasks("failed")} if many and failed else None
        copier = Copier(whole_lines=many, foreign=foreign, names=names)
    copier.copy(pieces)
    if copier.incomplete:
        raise click.exceptions.Exit(1)
    if copier.empty:
        say(f"{title(found.info)} {_why_empty(found, failed, chosen=failed or task is not None or tail == 0)}.")


def _why_empty(job: Job, failed: bool, chosen: bool) -> str:
    if job.info.started is None:
        return "never started" if job.info.ended else "has not started. `treadle logs -f` waits for it"
    if path := _output_file(job):
        return f"writes to {path}"
    if failed and not job.info.failed:
        return "has no failed task"
    return ("has no such output" if chosen else "has written nothing") + ("" if job.info.ended else " yet")


def _output_file(job: Job) -> str | None:
    from treadle.model.output_paths import fill_pattern

    launch = None if job.info.spec.master else job.launch()
    if launch is None or not launch.output:
        return None
    return os.path.join(launch.cwd or "", fill_pattern(launch.output, {"job": job.id}))
