"""Options that several commands share. A job's stay text here: treadle.model.options reads them."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Final, TypeVar

import click

from treadle.client.many import read_many
from treadle.model.errors import Invalid
from treadle.model.options import check_spec
from treadle.model.units import parse_duration

F = TypeVar("F", bound=Callable[..., Any])

_FILE: Final = click.Path(readable=False)
_TYPESET_DASHES: Final = "\u2013\u2014"  # What documents and chats make of "--".


class _Duration(click.ParamType[float]):
    name = "duration"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            return parse_duration(value)
        except Invalid as problem:
            self.fail(str(problem), param, ctx)


DURATION: Final = _Duration()
"""For a command's own options, in seconds."""

job_argument: Final = click.argument("job", default="last")


def several(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def size_options(of: str) -> Callable[[F], F]:
    return several(
        click.option("--cpus", "-c", metavar="N", help=f"CPUs of {of}; may be a fraction."),
        click.option("--memory", "--mem", metavar="SIZE", help=f"Memory of {of}, such as 512M or 4G."),
        click.option("--gpus", metavar="N", help=f"GPUs of {of}."),
        click.option("--resource", metavar="NAME=N", multiple=True, help=f"Another resource of {of}."),
    )


spec_options: Final[Callable[[Any], Any]] = several(
    size_options("each task"),
    click.option("--tasks", metavar="N", help="Run the command N times; each gets TREADLE_TASK_INDEX, from 0."),
    click.option("--max-parallel", "-j", metavar="N", help="At most N tasks at a time."),
    click.option("--fail-fast", is_flag=True, help="Stop the job when a task fails."),
    click.option("--gang", is_flag=True, help="All tasks start together, or none does."),
    click.option("--nodes", metavar="N", help="A gang of N tasks, one on each node."),
    click.option("--name", metavar="NAME", help="Default: taken from the command."),
    click.option("--queue", "-q", metavar="QUEUE", help="A dotted path, or a unique leaf name."),
    click.option("--priority", metavar="N", help="Higher goes first."),
    click.option("--after", metavar="JOB", multiple=True, help="Start once this job has succeeded."),
    click.option("--after-any", metavar="JOB", multiple=True, help="Start once this job has ended in any way."),
    click.option("--reservation", metavar="NAME", help="Run in this reservation, once it has started."),
    click.option("--no-preempt", is_flag=True, help="Never be preempted; run only within the queue's guarantee."),
    click.option("--time-limit", "--time", metavar="DURATION", help="Of each task, such as 90s or 1h30m."),
    click.option("--retries", metavar="N", help="Run a failed task again, up to N times. Default: 0."),
    click.option("--partition", metavar="NAME", help="The set of nodes to run on."),
    click.option("--prefer", metavar="PLACE", multiple=True, help="A node or rack to try first."),
    click.option("--only", metavar="PLACE", multiple=True, help="Run nowhere but on this node or rack."),
    click.option("--avoid", metavar="PLACE", multiple=True, help="Never run on this node or rack."),
    click.option("--require", metavar="KEY=VALUE", multiple=True, help="Of the node, as in 'gpu_model=A100|H100'."),
    click.option("--spread", is_flag=True, help="Spread tasks over nodes instead of packing them."),
)

launch_options: Final[Callable[[Any], Any]] = several(
    click.option("--env", metavar="NAME=VALUE", multiple=True, help="Set a variable."),
    click.option("--clean-env", is_flag=True, help="Do not pass on this shell's environment."),
    click.option("--cwd", metavar="FOLDER", help="Where it runs. Default: here, or beside its files."),
    click.option(
        "--file",
        "files",
        type=_FILE,
        multiple=True,
        metavar="PATH[#NAME]",
        help="Send this file or folder; the task starts beside it.",
    ),
    click.option(
        "--archive",
        "archives",
        type=_FILE,
        multiple=True,
        metavar="PATH[#NAME]",
        help="The same for a .zip or .tar.gz, which is unpacked.",
    ),
    click.option("--pty", is_flag=True, help="Give it a terminal. With no command, `run` starts your shell."),
    click.option("--port", is_flag=True, help="Give it a free port in TREADLE_PORT; `treadle ls` shows the address."),
    click.option("--array", metavar="RANGES", help="A task for each number, as in 1-100:2. It fills {}."),
    click.option("--each", type=_FILE, metavar="FILE", help="A task for each line, which fills {}."),
    click.option("--commands", type=_FILE, metavar="FILE", help="A task for each line, which is its command."),
    click.option("--output", "-o", metavar="PATH", help="Write to files, as in 'logs/{job}-{task}.out'."),
    click.option("--error", metavar="PATH", help="The same for standard error alone."),
)

job_filters: Final[Callable[[Any], Any]] = several(
    click.option("--mine", is_flag=True, help="Only my jobs."),
    click.option("--user", "-u", metavar="NAME", help="Only this user's jobs."),
    click.option("--queue", "-q", metavar="QUEUE", help="Only jobs in this queue, or beneath it."),
    click.option(
        "--state", metavar="STATE", multiple=True, help="waiting, running, suspended, succeeded, failed or killed."
    ),
    click.option("--name", metavar="NAME", help="Only jobs of this name, which may hold * and ?."),
)


class JobCommand(click.Command):
    """Answers Slurm's spelling of an option, or a word processor's, with ours."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            self.prepare(ctx, args)
            rest = super().parse_args(ctx, args)
        except click.NoSuchOption as unknown:
            from treadle.client.slurm import OUR_SPELLINGS

            if ours := OUR_SPELLINGS.get(unknown.option_name):
                raise click.UsageError(f"{unknown.option_name} is Slurm's spelling. Here it is {ours}.", ctx) from None
            raise
        word = next(iter(ctx.params["command"] or ()), "")
        if word.startswith(tuple(_TYPESET_DASHES)) and not ctx.resilient_parsing:
            ctx.fail(f"{word} begins with a typeset dash. Write --{word.lstrip(_TYPESET_DASHES)}.")
        return rest

    def prepare(self, ctx: click.Context, args: list[str]) -> None:
        pass


def given(values: Mapping[str, Any]) -> dict[str, Any]:
    """The options that were typed."""
    return {name: value for name, value in values.items() if value not in (None, False, ())}


def checked_options(values: Mapping[str, Any]) -> dict[str, Any]:
    """The same for `submit`'s options. A malformed one is wrong usage, found before any cluster is started."""
    options = given(values)
    with as_usage_error():
        check_spec(options)
        if "array" in options:
            read_many(options)
    return options


@contextmanager
def as_usage_error() -> Iterator[None]:
    try:
        yield
    except Invalid as problem:
        raise click.UsageError(str(problem)) from None
