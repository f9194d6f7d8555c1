"""`treadle audit`."""

import time

import click

from treadle.cli.options import DURATION
from treadle.cli.output import format_time, json_option, print_json, print_table, say
from treadle.cli.session import connected
from treadle.client.transport import route
from treadle.model.api import MOST_PAGE
from treadle.model.audit import AuditEntry, AuditPage


@click.command()
@click.option("--user", metavar="NAME", help="Only this user's changes.")
@click.option("--since", type=DURATION, help="Only those of the last 2h, 7d and so on.")
@click.option("--limit", "-n", type=click.IntRange(1), default=100, metavar="N", help="The newest N. Default: 100.")
@json_option
def audit(user: str | None, since: float | None, limit: int, as_json: bool) -> None:
    """Show who changed what. For administrators."""
    start = None if since is None else max(time.time() - since, 0)
    transport, before = connected().transport, None
    entries: list[AuditEntry] = []
    while len(entries) < limit:
        path = route("audit", user=user, since=start, before=before, limit=min(limit - len(entries), MOST_PAGE))
        page = transport.call("GET", path, AuditPage)
        entries += page.entries
        if (before := page.next) is None:
            break
    entries.reverse()
    if as_json:
        print_json(entries)
    elif entries:
        print_table(
            ["TIME", "USER", "PROOF", "FROM", "REQUEST", "CHANGE"],
            (
                [format_time(each.at), each.user, each.proof, each.origin, each.request, each.changes]
                for each in entries
            ),
        )
    else:
        say("The audit log holds no such change.")
