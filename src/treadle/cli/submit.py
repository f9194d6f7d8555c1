"""`treadle submit`."""

import os
import re
from stat import S_ISFIFO
from typing import Any, Final

import click

from treadle.cli.describe import cause_fields, estimate_fields, outcome, title
from treadle.cli.options import JobCommand, checked_options, launch_options, spec_options
from treadle.cli.output import counted, json_option, print_fields, print_json, print_lines, say, say_notes
from treadle.cli.session import connected
from treadle.client.partitions import check_partition, names_a_queue
from treadle.model.resources import format_resources
from treadle.model.text import as_configured
from treadle.model.views import JobInfo

_WAITS_FOR_A_NODE: Final = ("no_nodes", "no_partition", "no_suitable_node")
_SCRIPT_ENDINGS: Final = (".sh", ".sbatch", ".slurm")
_AFTER_DASHES: Final = "treadle.after_dashes"


class _Submit(JobCommand):
    def prepare(self, ctx: click.Context, args: list[str]) -> None:
        """What follows a command or a script is its own, but options may follow a job file."""
        words = self.make_parser(ctx).parse_args(list(args))[0].get("command")
        words = words if isinstance(words, tuple) else ()
        ctx.allow_interspersed_args = bool(words) and _is_job_file(words[0])
        ctx.meta[_AFTER_DASHES] = args[: len(args) - len(words)][-1:] == ["--"]


def _is_job_file(word: str) -> bool:
    return word.lower().endswith(".toml")


def _is_script(word: str) -> bool:
    """A text file. A bare name that is also a command on PATH is taken for that, unless the file begins with #."""
    from shutil import which

    named_so = word.lower().endswith(_SCRIPT_ENDINGS)
    if (head := _head(word)) is None:
        is_piped = os.path.exists(word) and S_ISFIFO(os.stat(word).st_mode)  # As /dev/stdin and <(...) are.
        return is_piped or (named_so and not which(word))  # Reading it will say what is wrong.
    return named_so or b"#" in head[:4] or (b"\0" not in head and not which(word))


def _head(path: str) -> bytes | None:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return None
    with open(path, "rb") as file:
        return file.read(4096)


def _options_for(command: tuple[str, ...], options: dict[str, Any]) -> dict[str, Any]:
    if not command:
        if "commands" not in options:
            raise click.UsageError("Give a command, a script or a job file, as in: treadle submit -- python train.py")
        return options
    if _is_job_file(command[0]):
        from treadle.client.jobfile import read_job_file

        if len(command) > 1:
            raise click.UsageError(
                f"Nothing but options can follow the job file {command[0]}. Submit one file at a time."
            )
        return read_job_file(command[0], options)
    if click.get_current_context().meta[_AFTER_DASHES] or not _is_script(command[0]):
        if re.search(rb"(?m)^#(SBATCH|TREADLE)\s", _head(command[0]) or b""):
            say(f"After --, the options in {command[0]} are not read. To use them, leave the -- out.")
        return options | {"command": command}
    from treadle.client.scripts import read_script

    script = read_script(command[0], command[1:], options, lambda name: names_a_queue(connected(), name))
    say_notes(script.notes)
    return script.options


@click.command(cls=_Submit, context_settings={"allow_interspersed_args": False})
@spec_options
@launch_options
@click.option("--hold", is_flag=True, help="Start nothing until `treadle release`.")
@click.option("--dry-run", is_flag=True, help="Say where and when it would start, and change nothing.")
@json_option
@click.argument("command", nargs=-1, type=click.Path(readable=False), metavar="-- CMD... | SCRIPT [ARG]... | JOB.toml")
def submit(command: tuple[str, ...], dry_run: bool, as_json: bool, **values: Any) -> None:
    """Submit a command, a copy of a script, or a job file, and print the job's id."""
    options = _options_for(command, checked_options(values))
    cluster = connected()
    check_partition(cluster, options)
    if not dry_run:
        job = cluster.submit(**options)
        print_json(job.info) if as_json else print_lines([str(job.id)])
        _mention_surprises(job.info)
        return
    why = cluster.dry_run(**options)
    if as_json:
        print_json(why)
        return
    print_lines([f"This job would {'wait' if why.job.waiting_on else 'start'}. Nothing was submitted."])
    size = f"{counted(why.job.tasks, 'task')} of {format_resources(why.job.size)}"
    fields = [("Queue", as_configured(why.job.queue)), ("Size", size), *cause_fields(why.job), *estimate_fields(why)]
    print_fields(fields, fold=True)


def _mention_surprises(job: JobInfo) -> None:
    if (cause := job.waiting_on) and cause.kind in _WAITS_FOR_A_NODE:  # No other job's end will help.
        say(f"{title(job)} waits until {cause.until}: {cause.text}")
    elif job.ended and job.started is None:
        say(outcome(job))
    if job.name.isdecimal() or job.name == "last":
        say(f"As a JOB, {job.name!r} does not mean this job's name. Call it by its id, {job.id}.")
