"""`treadle exec`."""

import os
import threading
from contextlib import suppress

import click

from treadle.cli.copier import Copier
from treadle.cli.feed import feed_once, has_input
from treadle.cli.options import as_usage_error
from treadle.cli.output import complain
from treadle.cli.session import connected, own_failures_apart
from treadle.cli.terminal import TERMINAL
from treadle.client.visit import Visit
from treadle.model.errors import TreadleError
from treadle.model.jobs import EXIT_TREADLE_FAILED
from treadle.model.options import text_pairs


@click.command()
@click.argument("job")
@click.option("--task", type=click.IntRange(min=0), metavar="N", help="Default: the master, or the first that runs.")
@click.option("--pty/--no-pty", default=None, help="Give it a terminal. Default: if you are at one, and own the job.")
@click.option("--env", metavar="NAME=VALUE", multiple=True, help="Set a variable.")
@click.option("--no-stdin", is_flag=True, help="Leave standard input alone.")
@click.argument("command", nargs=-1, metavar="-- CMD...")
def exec(
    job: str, task: int | None, pty: bool | None, env: tuple[str, ...], no_stdin: bool, command: tuple[str, ...]
) -> None:
    """Run a command inside a live task, with its user, folder, environment, limits and GPUs."""
    if not command:
        raise click.UsageError(f"Give a command, as in: treadle exec {job} -- bash")
    with as_usage_error():
        variables = text_pairs("--env", env)
    feeds = not no_stdin and has_input()
    with own_failures_apart(), TERMINAL:
        cluster = connected()
        found = cluster.job(job)
        # Its owner decides what runs there, and so could steer our terminal.
        foreign = not pty and (os.isatty(1) or os.isatty(2)) and found.info.user != cluster.status().user
        if pty is None:
            pty = feeds and os.isatty(0) and os.isatty(1)
            if pty and foreign:
                complain(f"The job is {found.info.user}'s, so it gets no terminal. If you trust it, add --pty.")
                pty = False
        if pty and "TERM" in os.environ:
            variables.setdefault("TERM", os.environ["TERM"])
        visit = Visit(cluster.transport, found.id, command, task, variables, stdin=feeds, pty=pty)
        if feeds:
            threading.Thread(target=_feed, args=(visit, pty), daemon=True).start()
        Copier(foreign=foreign).copy(visit.output())
    if visit.message:
        complain(visit.message)
    raise click.exceptions.Exit(visit.exit_code)


def _feed(visit: Visit, pty: bool) -> None:
    try:
        with suppress(TreadleError):  # The main thread meets the same, and reports it.
            if pty and os.isatty(0):
                TERMINAL.relay(visit.send)
            else:
                feed_once(visit.send)
    except OSError as problem:
        complain(f"Standard input was cut short, so the command is stopped. {problem}")
        os._exit(EXIT_TREADLE_FAILED)
