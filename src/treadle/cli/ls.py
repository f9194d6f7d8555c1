"""`treadle ls`."""

import time
from typing import Any, Final

import click

from treadle.cli.describe import cause, done, elapsed
from treadle.cli.options import given, job_filters
from treadle.cli.output import (
    json_option,
    print_json,
    print_table,
    say,
)
from treadle.cli.session import connected
from treadle.client.cluster import Cluster
from treadle.model.jobs import ENDED_STATES, JobState
from treadle.model.text import as_configured
from treadle.model.views import JobInfo

_MOST_LIVE_ROWS: Final = 1000
_MOST_ENDED_ROWS: Final = 20


@click.command()
@job_filters
@click.option("--all", "-a", "everything", is_flag=True, help="Every job that matches. --json implies it.")
@click.option("--limit", "-n", type=click.IntRange(min=1), metavar="N", help="Only the newest N.")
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
    said = job.progress.message if job.progress else None
    notes = said, job.address and f"Listens on {job.address}.", cause(job) or job.reason
    queue = as_configured(job.queue)
    return job.id, job.name, job.user, queue, job.state, done(job), elapsed(job, now), " ".join(filter(None, notes))
