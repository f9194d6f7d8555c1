"""`treadle audit`."""

import time

import click

from treadle.cli.options import as_usage_error
from treadle.cli.output import format_time, json_option, print_json, print_table, say
from treadle.cli.session import connected
from treadle.client.transport import route
from treadle.model.api import MOST_PAGE
from treadle.model.audit import AuditEntry, AuditPage
from treadle.model.periods import past_moment


@click.command()
@click.option("--user", "-u", metavar="NAME", help="Only this user's changes.")
@click.option("--since", metavar="WHEN", help="Such as 2h, yesterday or 2027-03-01.")
@click.option("--limit", "-n", type=click.IntRange(1), default=100, metavar="N", help="The newest N. Default: 100.")
@json_option
def audit(user: str | None, since: str | None, limit: int, as_json: bool) -> None:
    """Show who changed what. For administrators."""
    with as_usage_error():
        start = None if since is None else max(past_moment(since, time.time()), 0)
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
