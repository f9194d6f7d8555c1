"""A command's connection to its cluster."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import click

from treadle.cli.output import complain, format_time
from treadle.client.cluster import Cluster, connect
from treadle.client.endpoint import store_login, stored_login
from treadle.model.errors import TreadleError
from treadle.model.home import find_home
from treadle.model.jobs import EXIT_TREADLE_FAILED
from treadle.model.tokens import EXPIRY_HEADER, MANAGERS_HEADER, urls_in


def connected() -> Cluster:
    cluster = click.get_current_context().with_resource(connect())
    cluster.transport.on_outage = complain
    click.get_current_context().call_on_close(lambda: _heed_news(cluster))
    return cluster


def _heed_news(cluster: Cluster) -> None:
    headers, token = cluster.transport.answer_headers, cluster.endpoint.token
    if left := headers.get(EXPIRY_HEADER):
        complain(
            f"Your token expires at {format_time(time.time() + int(left))}. Get a new one with "
            "`treadle token create` on the manager's machine, or from an administrator."
        )
    if token and (managers := headers.get(MANAGERS_HEADER)):
        urls = dict.fromkeys(urls_in(token.url) + urls_in(managers.decode()))
        with suppress(OSError, TreadleError):  # The command itself has worked.
            login = stored_login(home := find_home())
            if login and login.token == token and token.url.startswith("http") and len(urls) > len(urls_in(token.url)):
                store_login(home, token._replace(url=",".join(urls)))


@contextmanager
def own_failures_apart() -> Iterator[None]:
    """For commands that exit with a task's status: Treadle's own failure must not look like the task's 1."""
    try:
        yield
    except BrokenPipeError:
        raise
    except (TreadleError, OSError) as problem:
        complain(problem)
        raise click.exceptions.Exit(EXIT_TREADLE_FAILED) from None
