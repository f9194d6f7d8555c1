"""`treadle wait`."""

import shutil
import sys
import time
from typing import Final

import click

from treadle.cli.describe import next_steps, outcome, task_counts, title, waiting
from treadle.cli.options import DURATION
from treadle.cli.output import complain, json_option, print_json, say, say_notes
from treadle.cli.session import connected, own_failures_apart
from treadle.cli.task_commands import first_failures
from treadle.client.job import Job, exit_status
from treadle.model.jobs import EXIT_TIMED_OUT
from treadle.model.text import printable
from treadle.model.units import format_duration
from treadle.model.views import JobInfo

_LINE_EVERY: Final = 5.0


@click.command()
@click.argument("jobs", nargs=-1, required=True, metavar="JOB...")
@click.option("--timeout", type=DURATION, help="Give up after this long, with status 124. The jobs go on.")
@click.option("--quiet", is_flag=True, help="Show no progress, and only the jobs that did not succeed.")
@json_option
def wait(jobs: tuple[str, ...], timeout: float | None, quiet: bool, as_json: bool) -> None:
    """Wait for jobs to end, and exit with the status of the first that failed."""
    progress = _Progress()
    with own_failures_apart():
        try:
            cluster = connected()
            ended = cluster.wait(jobs, timeout, None if quiet else progress.show)
        except TimeoutError as problem:
            progress.clear()
            complain(f"Gave up after {format_duration(timeout or 0)}. {problem}")
            raise click.exceptions.Exit(EXIT_TIMED_OUT) from None
        finally:
            progress.clear()
        for job in ended:
            if exit_status(job) or not quiet:
                say_notes([outcome(job), *first_failures(Job(cluster, job)), *next_steps(job)])
    if as_json:
        print_json(ended)
    raise click.exceptions.Exit(next(filter(None, map(exit_status, ended)), 0))


class _Progress:
    """One line that is redrawn on a terminal. Elsewhere, a new line now and then."""

    def __init__(self) -> None:
        self._redraws = sys.stderr.isatty()
        self._line = ""
        self._next_line_at = 0.0

    def show(self, jobs: list[JobInfo]) -> None:
        line = _summary(jobs)
        if not line or line == self._line:
            return
        if self._redraws:
            width = shutil.get_terminal_size().columns - 1
            print(f"\r\x1b[K{printable(line)[:width]}", end="", file=sys.stderr, flush=True)
        elif time.monotonic() >= self._next_line_at:
            self._next_line_at = time.monotonic() + _LINE_EVERY
            say(line)
        self._line = line

    def clear(self) -> None:
        if self._redraws and self._line:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
        self._line = ""


def _summary(jobs: list[JobInfo]) -> str:
    live = [job for job in jobs if not job.ended]
    if not live:
        return ""
    job = max(live, key=lambda job: job.running > 0)
    line = f"{len(jobs) - len(live)} of {len(jobs)} jobs have ended. " if len(jobs) > 1 else ""
    if job.waiting_on and not job.running:
        return line + waiting(job)
    return f"{line}{title(job)} is {job.state}" + (f": {task_counts(job)}." if job.tasks > 1 else ".")
