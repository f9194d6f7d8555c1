"""`treadle submit`."""

from typing import Any, Final

import click

from treadle.cli.describe import outcome, title, why_fields
from treadle.cli.options import checked_options, launch_options, spec_options
from treadle.cli.output import counted, json_option, print_fields, print_json, print_lines, say
from treadle.cli.session import connected
from treadle.model.resources import format_resources
from treadle.model.views import JobInfo

_WAITS_FOR_A_NODE: Final = ("no_nodes", "no_partition", "no_suitable_node")


class _Submit(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """What follows a command is its own, but options may follow a job file."""
        words = self.make_parser(ctx).parse_args(list(args))[0].get("command")
        ctx.allow_interspersed_args = isinstance(words, tuple) and bool(words) and _is_job_file(words[0])
        return super().parse_args(ctx, args)


def _is_job_file(word: str) -> bool:
    return word.lower().endswith(".toml")


@click.command(cls=_Submit, context_settings={"allow_interspersed_args": False})
@spec_options
@launch_options
@click.option("--dry-run", is_flag=True, help="Say where and when it would start, and change nothing.")
@json_option
@click.argument("command", nargs=-1, metavar="-- CMD... | JOB.toml")
def submit(command: tuple[str, ...], dry_run: bool, as_json: bool, **values: Any) -> None:
    """Submit a command or a job file, and print the job's id."""
    options = checked_options(values)
    if not command:
        raise click.UsageError("Give a command or a job file, as in: treadle submit -- python train.py")
    if not _is_job_file(command[0]):
        options["command"] = command
    elif len(command) > 1:
        raise click.UsageError(f"Nothing but options can follow the job file {command[0]}. Submit one file at a time.")
    else:
        from treadle.client.jobfile import read_job_file

        options = read_job_file(command[0], options)

    if not dry_run:
        job = connected().submit(**options)
        print_json(job.info) if as_json else print_lines([str(job.id)])
        _mention_surprises(job.info)
        return
    why = connected().dry_run(**options)
    if as_json:
        print_json(why)
        return
    print_lines([f"This job would {'wait' if why.job.waiting_on else 'start'}. Nothing was submitted."])
    size = f"{counted(why.job.tasks, 'task')} of {format_resources(why.job.size)}"
    print_fields([("Queue", why.job.queue), ("Size", size), *why_fields(why)])


def _mention_surprises(job: JobInfo) -> None:
    if (cause := job.waiting_on) and cause.kind in _WAITS_FOR_A_NODE:  # No other job's end will help.
        say(f"{title(job)} waits until {cause.until}: {cause.text}")
    elif job.ended and job.started is None:
        say(outcome(job))
    if job.name.isdecimal() or job.name == "last":
        say(f"As a JOB, {job.name!r} does not mean this job's name. Call it by its id, {job.id}.")
