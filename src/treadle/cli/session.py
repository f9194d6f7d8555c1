"""A command's connection to its cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

import click

from treadle.cli.output import say
from treadle.client.cluster import Cluster, connect
from treadle.model.errors import TreadleError
from treadle.model.jobs import EXIT_TREADLE_FAILED


def connected() -> Cluster:
    cluster = click.get_current_context().with_resource(connect())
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
