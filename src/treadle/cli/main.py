"""The entry point: finds the command, and turns whatever stops it into a message and an exit status."""

import io
import os
import signal
import sys
from importlib import import_module
from typing import Final, NoReturn

import click

from treadle.cli.output import complain
from treadle.model.errors import TreadleError, did_you_mean

# A command's module is imported only when it is called. Its function there has the command's name.
_SECTIONS: Final = {
    "Run jobs": {"run": "run", "submit": "submit", "exec": "exec", "wait": "wait", "logs": "logs"},
    "Look": {"ls": "ls", "show": "show", "why": "why", "queues": "queues", "nodes": "nodes", "status": "local"},
    "Watch": {"top": "top", "events": "events", "ui": "ui"},
    "Change jobs": dict.fromkeys(["kill", "retry", "update", "hold", "release", "suspend", "resume"], "control"),
    "Run a cluster": {
        "up": "local",
        "down": "local",
        "setup": "setup",
        "manager": "daemons",
        "agent": "daemons",
        "node": "nodes",
        "config": "config",
        "store": "store",
        "token": "access",
        "login": "access",
        "logout": "access",
        "audit": "audit",
        "hadoop-env": "hadoop_env",
        "completion": "completion",
    },
    "Plan": {"reservation": "reservation", "simulate": "simulate", "usage": "usage"},
}
_MODULES: Final = {name: module for section in _SECTIONS.values() for name, module in section.items()}
_WORDS_FROM_ELSEWHERE: Final = {
    **dict.fromkeys(["list", "ps", "jobs", "squeue", "sacct"], "ls"),
    **dict.fromkeys(["cancel", "rm", "scancel"], "kill"),
    **dict.fromkeys(["reserve", "book", "reservations"], "reservation"),
    **dict.fromkeys(["shell", "salloc"], "run --pty"),
    **dict.fromkeys(["rerun", "requeue"], "retry"),
    "sreport": "usage",
    "sbatch": "submit",
    "srun": "run",
    "sinfo": "nodes",
    "start": "up",
    "stop": "down",
    "help": "--help",
    "version": "--version",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            if ctx.resilient_parsing:
                return None
            meant = _WORDS_FROM_ELSEWHERE.get(cmd_name)
            hint = f" Did you mean '{meant}'?" if meant else did_you_mean(cmd_name, _MODULES)
            ctx.fail(f"There is no command {cmd_name!r}.{hint}")
        command: click.Command = getattr(import_module(f"treadle.cli.{_MODULES[cmd_name]}"), cmd_name.replace("-", "_"))
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in _SECTIONS.items():
            commands = {name: command for name in names if (command := self.get_command(ctx, name))}
            with formatter.section(title):
                formatter.write_dl([(f"{name:10}", each.get_short_help_str(100)) for name, each in commands.items()])


def _core_build() -> str:
    files = os.listdir(os.path.join(os.path.dirname(__file__), "../core"))
    return "compiled" if any(name.endswith(".so") for name in files) else "uncompiled"


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="treadle", message=f"treadle %(version)s ({_core_build()} core)")
def treadle() -> None:
    """Share machines between queues of jobs. With no setup, `treadle run -- CMD` uses this machine."""


def main() -> NoReturn:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # It was closed, and our next socket or lock would take its number.
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A name need not fit this terminal's encoding.
    try:
        status = _dispatch()
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has what it wanted, as with `treadle ls | head`. Python must not flush to it again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 128 + signal.SIGPIPE
    sys.exit(status)


def _dispatch() -> int:
    if os.environ.get("_TREADLE_COMPLETE"):
        from treadle.cli.completion import answer

        return answer(treadle)
    try:
        with treadle.make_context("treadle", sys.argv[1:]) as context:
            treadle.invoke(context)
    except click.exceptions.Exit as stop:
        return stop.exit_code
    except click.ClickException as problem:
        problem.show()
        return problem.exit_code
    except (KeyboardInterrupt, click.Abort):
        return 128 + signal.SIGINT
    except BrokenPipeError:
        raise
    except (TreadleError, OSError) as problem:
        complain(problem)
        return 1
    return 0
