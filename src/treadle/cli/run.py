"""`treadle run`: a job that behaves like a local command."""

import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Final

import click

from treadle.cli.copier import Copier, has_many_tasks
from treadle.cli.describe import next_steps, outcome, waiting
from treadle.cli.feed import feed, has_input, input_kind
from treadle.cli.options import JobCommand, checked_options, launch_options, spec_options
from treadle.cli.output import complain, say_notes
from treadle.cli.session import connected, own_failures_apart
from treadle.cli.task_commands import first_failures
from treadle.cli.terminal import TERMINAL
from treadle.client.job import Job, exit_status
from treadle.client.many import MANY_OPTIONS
from treadle.client.partitions import check_partition
from treadle.client.transport import Transport, Unreachable
from treadle.model.errors import Refused, TreadleError
from treadle.model.jobs import EXIT_TREADLE_FAILED, JobState, Outcome

_SHELLS: Final = ("sh", "bash", "zsh", "fish", "/bin/sh", "/bin/bash")
_SOON: Final = 1.0
"""A job that has not started by now is told why."""


@click.command(cls=JobCommand, context_settings={"allow_interspersed_args": False})
@spec_options
@launch_options
@click.option("--no-stdin", is_flag=True, help="Leave standard input alone, as a `while read` loop needs.")
@click.option("--interleave", is_flag=True, help="Show all tasks' lines as they come, not task by task.")
@click.argument("command", nargs=-1, type=click.Path(readable=False), metavar="-- CMD...")
def run(command: tuple[str, ...], no_stdin: bool, interleave: bool, **values: Any) -> None:
    """Run a command on the cluster as if it ran here. Ctrl-C cancels it."""
    options = checked_options(values)
    if not command and "commands" not in options:
        if "pty" not in options:
            raise click.UsageError("Give a command, as in: treadle run -- python train.py. For a shell, give --pty.")
        command = (os.environ.get("SHELL") or "sh",)
    if len(command) == 1 and command[0] in _SHELLS and "pty" not in options and os.isatty(0):
        complain(f"{command[0]} reads what you type, but shows no prompt. For a terminal: treadle run --pty")
    feeds = not no_stdin and options.keys().isdisjoint(MANY_OPTIONS) and has_input()
    with own_failures_apart():
        cluster = connected()
        cluster.status()  # While a cluster is looked for, and files are sent, a signal can still simply end us.
        check_partition(cluster, options)
        request = cluster.prepare(command or None, options, feeds and input_kind())
        stopper = _Stopper()
        job = cluster.send(request)
        # Each thread has its own handle, or a late answer could replace the job's final state.
        stopper.watch(Job(cluster, job.info))
        _in_background(_explain_waits, Job(cluster, job.info))
        if feeds:
            _in_background(_feed, cluster.transport, Job(cluster, job.info), "pty" in options, stopper)
        many = has_many_tasks(job)
        grouped = many and not (interleave or job.info.spec.gang)  # A gang's members speak to one another.
        copier = Copier(whole_lines=many and not grouped)
        try:
            with TERMINAL:
                copier.copy(job.output(follow=True, grouped=grouped))
        except OSError:  # Nobody takes the output any more, which would have ended a local command too.
            with suppress(Refused):
                job.kill(grace=0)
            raise
        if job.info.state is not JobState.SUCCEEDED and not stopper.status and not _failed_by_itself(job):
            complain(outcome(job.info))
            say_notes([*first_failures(job), *next_steps(job.info)])
    status = stopper.status or exit_status(job.info) or (EXIT_TREADLE_FAILED if copier.incomplete else 0)
    raise click.exceptions.Exit(status)


class _Stopper:
    """Kills the job on a signal. The main thread goes on copying, so what the task says as it ends is not lost."""

    def __init__(self) -> None:
        self.status = 0  # What to exit with, once we have stopped the job ourselves.
        self._job: Job | None = None
        self._submitted = threading.Event()
        under_nohup = signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
        for number in (signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])):
            signal.signal(number, lambda number, _: self.stop(128 + number))

    def watch(self, job: Job) -> None:
        self._job = job
        self._submitted.set()

    def stop(self, status: int) -> None:
        again, self.status = bool(self.status), self.status or status
        _in_background(self._kill, again)

    def _kill(self, at_once: bool) -> None:
        if at_once:
            _in_background(self._leave_after, 2.0)
        self._submitted.wait()
        assert self._job
        try:
            self._job.kill(grace=0 if at_once else None)
        except Refused:
            pass  # It has ended already.
        except TreadleError as problem:
            complain(problem)
            self._leave_after(0)

    def _leave_after(self, seconds: float) -> None:
        time.sleep(seconds)
        TERMINAL.close()
        with suppress(OSError):
            complain(f"The job may still run. Check with `treadle show {self._job.id if self._job else 'last'}`.")
        os._exit(self.status)


def _in_background(function: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=function, args=arguments, daemon=True).start()


def _feed(transport: Transport, job: Job, pty: bool, stopper: _Stopper) -> None:
    try:
        feed(transport, job, pty)
    except Unreachable:
        pass  # The main thread meets the same, and reports it.
    except (TreadleError, OSError) as problem:
        if not stopper.status:
            complain(f"Standard input was cut short, so the job is stopped. {problem}")
            stopper.stop(EXIT_TREADLE_FAILED)


def _explain_waits(job: Job) -> None:
    """Says why the job waits, whenever it has had nothing running for a while, for another cause than before."""
    told = None
    pause = _SOON
    with suppress(TreadleError, OSError):
        while not job.info.ended:
            time.sleep(pause)
            pause = min(pause * 2, 10 * _SOON)
            info = job.refresh(ongoing=True)
            cause = None if info.running else info.waiting_on
            if cause and cause.kind != told:
                complain(waiting(info))
            told = cause and cause.kind


def _failed_by_itself(job: Job) -> bool:
    """Its one task chose its exit status, and has had its say."""
    if has_many_tasks(job) or job.info.state is not JobState.FAILED or not (runs := job.runs()):
        return False
    return runs[-1].outcome is Outcome.FAILED and runs[-1].message is None and (runs[-1].exit_code or 0) <= 128
