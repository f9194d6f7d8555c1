"""A command's connection to its cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

import click

from treadle.cli.output import say
from treadle.client.cluster import Cluster, connect
from treadle.model.errors import TreadleError
from treadle.model.home import stand_in_home
from treadle.model.jobs import EXIT_TREADLE_FAILED


def connected() -> Cluster:
    cluster = click.get_current_context().with_resource(connect())
    if (home := cluster.endpoint.home) and home == stand_in_home() and not home.socket.exists():
        say(
            f"treadle: Your home is on the network, so jobs' history and output are kept in {home.path}, where many "
            "systems delete what is unused for 30 days. To keep them, set TREADLE_HOME to a folder on a local disk."
        )
    cluster.transport.on_outage = lambda message: say(f"treadle: {message}")
    return cluster


@contextmanager
def own_failures_apart() -> Iterator[None]:
    """For commands that exit with a task's status: Treadle's own failure must not look like the task's 1."""
    try:
        yield
    except BrokenPipeError:
        raise
    except (TreadleError, OSError) as problem:
        say(f"treadle: {problem}")
        raise click.exceptions.Exit(EXIT_TREADLE_FAILED) from None
