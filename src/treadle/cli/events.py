"""`treadle events`."""

import sys
from typing import Any

import click

from treadle.cli.output import format_time, print_json_line, print_lines, say
from treadle.cli.session import connected
from treadle.model.api import MOST_PAGE
from treadle.model.moments import localized


@click.command()
@click.option("--follow", "-f", is_flag=True, help="Go on as they come.")
@click.option("--last", "-n", type=click.IntRange(0, MOST_PAGE), default=100, metavar="N", help="Default: 100.")
@click.option("--job", metavar="JOB", help="Only this job's.")
@click.option("--user", "-u", metavar="NAME", help="Only of this user's jobs.")
@click.option("--queue", "-q", metavar="NAME", help="Only of this queue, and those beneath it.")
@click.option("--node", metavar="NAME", help="Only this node's.")
@click.option("--kind", metavar="KIND", help="Such as job.failed, or job, task or node for all of those.")
@click.option("--warnings", is_flag=True, help="Only what went wrong.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, one event to a line.")
def events(job: str | None, as_json: bool, **options: Any) -> None:
    """Print what has happened to jobs and nodes lately."""
    cluster, any_yet = connected(), False
    gap = "treadle: Some events may be missing here: the manager restarted, or they came faster than they were read."
    for event in cluster.events(job=None if job is None else cluster.job(job).id, on_gap=lambda: say(gap), **options):
        any_yet = True
        if as_json:
            print_json_line(event)
        else:
            print_lines([f"{format_time(event.at)}  {event.kind:14}  {localized(event.text)}"])
            sys.stdout.flush()
    if not any_yet and not as_json:
        say("No such event since the manager started. `treadle events -f` waits for them.")
