"""The commands that change jobs."""

from collections.abc import Callable, Iterable
from typing import Any, Final

import click

from treadle.cli.describe import outcome, title
from treadle.cli.options import DURATION, checked_options, given, job_filters, spec_options
from treadle.cli.output import complain, json_option, print_json, say
from treadle.cli.session import connected
from treadle.client.cluster import Cluster, JobRef
from treadle.client.job import Job
from treadle.model.errors import Forbidden, NotFound, Refused
from treadle.model.jobs import ENDED_STATES, JobState
from treadle.model.views import JobInfo

_jobs_argument: Final = click.argument("jobs", nargs=-1, required=True, metavar="JOB...")


def _for_each(cluster: Cluster, jobs: Iterable[JobRef], act: Callable[[Job], str], as_json: bool) -> None:
    """`act` says what it did. One job's refusal does not keep the others from their turn."""
    changed: list[JobInfo] = []
    failed = False
    for reference in jobs:
        try:
            job = reference if isinstance(reference, Job) else cluster.job(reference)
            done = act(job)
        except (NotFound, Forbidden, Refused) as problem:
            failed = True
            complain(problem)
        else:
            changed.append(job.info)
            say(f"{title(job.info)} {done}.")
    if as_json:
        print_json(changed)
    raise click.exceptions.Exit(int(failed))


def _saying(action: Callable[[Job], object], done: str) -> Callable[[Job], str]:
    def act(job: Job) -> str:
        action(job)
        return done

    return act


@click.command()
@click.argument("jobs", nargs=-1, metavar="[JOB]...")
@job_filters
@click.option("--grace", type=DURATION, help="Between SIGTERM and the kill. Default: the cluster's kill_grace.")
@json_option
def kill(jobs: tuple[str, ...], grace: float | None, as_json: bool, **values: Any) -> None:
    """Stop jobs: those named, or all that match."""
    filters = given(values)
    if bool(jobs) == bool(filters):
        raise click.UsageError("Either name the jobs, or choose them with --mine, --user, --queue, --state or --name.")
    cluster = connected()
    chosen: Iterable[JobRef] = jobs
    if filters:
        filters.setdefault("state", set(JobState) - ENDED_STATES)
        live = [job for job in cluster.jobs(**filters) if not job.info.ended]
        if not live:
            raise NotFound("No live job matches, so nothing was killed.")
        # The waiting go first and the newest first, or they would start in the room that the others free.
        chosen = sorted(live, key=lambda job: (job.info.state is not JobState.WAITING, -job.id))
    _for_each(cluster, chosen, lambda job: "is killed" if job.kill(grace).ended else "is being killed", as_json)


@click.command()
@_jobs_argument
@spec_options
@json_option
def retry(jobs: tuple[str, ...], as_json: bool, **values: Any) -> None:
    """Run again the tasks of a job that did not succeed, with any options changed."""
    options = checked_options(values)

    def act(job: Job) -> str:
        before = job.info
        if job.retry(**options).ended and job.info.state is JobState.KILLED:  # As when a job that it needs has failed.
            raise Refused(outcome(job.info))
        return (
            f"runs again ({before.tasks - before.succeeded} of {before.tasks} tasks)"
            if before.tasks > 1
            else "runs again"
        )

    _for_each(connected(), jobs, act, as_json)


@click.command()
@_jobs_argument
@spec_options
@json_option
def update(jobs: tuple[str, ...], as_json: bool, **values: Any) -> None:
    """Change a live job's queue, priority, limits or other options."""
    options = checked_options(values)
    if not options:
        raise click.UsageError("Say what to change, as in: treadle update JOB --priority 10")

    def act(job: Job) -> str:
        before = job.info.spec
        return "already had those options" if job.update(**options).spec == before else "is updated"

    _for_each(connected(), jobs, act, as_json)


@click.command()
@_jobs_argument
@json_option
def hold(jobs: tuple[str, ...], as_json: bool) -> None:
    """Start no more of a job's tasks. Those that run go on."""
    _for_each(connected(), jobs, _saying(Job.hold, "is held; `treadle release` lets it go on"), as_json)


@click.command()
@_jobs_argument
@json_option
def release(jobs: tuple[str, ...], as_json: bool) -> None:
    """Undo a hold."""
    _for_each(connected(), jobs, _saying(Job.release, "is released"), as_json)


@click.command()
@_jobs_argument
@json_option
def suspend(jobs: tuple[str, ...], as_json: bool) -> None:
    """Pause a job. It frees its CPUs and its slot, and keeps its memory and GPUs."""
    _for_each(connected(), jobs, _saying(Job.suspend, "is suspended; `treadle resume` lets it go on"), as_json)


@click.command()
@_jobs_argument
@json_option
def resume(jobs: tuple[str, ...], as_json: bool) -> None:
    """Let a suspended job go on, once there is room."""

    def act(job: Job) -> str:
        return "resumes when there is room" if job.resume().state is JobState.SUSPENDED else "is resumed"

    _for_each(connected(), jobs, act, as_json)
