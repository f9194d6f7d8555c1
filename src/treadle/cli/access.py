"""`treadle token`, `login` and `logout`."""

import os
import sys
from urllib.parse import urlsplit

import click

from treadle.cli.output import format_time, json_option, print_json, print_lines, print_table, say
from treadle.cli.session import connected
from treadle.client.cluster import connect
from treadle.client.endpoint import forget_login, store_login
from treadle.model.home import find_home
from treadle.model.tokens import parse_token, urls_in


@click.group()
def token() -> None:
    """Create, list and revoke the tokens of users and agents."""


@token.command()
@click.option("--user", metavar="NAME", help="For this user. Default: you.")
@click.option("--agent", is_flag=True, help="For agents to join with.")
@click.option("--expires-in", metavar="DURATION", help="Default: 90d; with --agent, 1d, which only bounds the joining.")
@click.option("--users", metavar="NAME,@GROUP", help="With --agent: its nodes may vouch for these alone.")
@json_option
def create(user: str | None, agent: bool, expires_in: str | None, users: str | None, as_json: bool) -> None:
    """Print a new token. It is shown only this once."""
    if user and agent:
        raise click.UsageError("A token is either for a user or for agents. Give --user or --agent, not both.")
    named = None if users is None else users.replace(",", " ").split()
    new = connected().create_token(user, agent=agent, expires_in=expires_in, users=named)
    print_json(new) if as_json else print_lines([new.token])
    use = (
        "`treadle setup agent --join TOKEN`, or `treadle agent`, joins machines, which then stay"
        if agent
        else f"{new.info.user} gives it to `treadle login`"
    )
    say(f"This is token {new.info.id}, good until {format_time(new.info.expires)}; {use}.")
    if urlsplit(urls_in(parse_token(new.token).url)[0]).hostname in ("127.0.0.1", "::1", "localhost"):
        say("It works on this machine only, since the manager listens on loopback. For others, start it with --listen.")


@token.command("list")
@json_option
def list_tokens(as_json: bool) -> None:
    """List the tokens that are in force."""
    tokens = connected().tokens()
    if as_json:
        print_json(tokens)
    elif tokens:
        print_table(
            ["ID", "KIND", "FOR", "CREATED BY", "CREATED", "EXPIRES"],
            (
                [
                    each.id,
                    each.kind,
                    each.user or each.node,
                    each.created_by,
                    format_time(each.created),
                    format_time(each.expires),
                ]
                for each in tokens
            ),
        )
    else:
        say("There are no tokens. Make one with `treadle token create`.")


@token.command()
@click.argument("token_id", metavar="ID")
def revoke(token_id: str) -> None:
    """Make a token useless. `treadle token list` has the ids."""
    revoked = connected().revoke_token(token_id)
    say(f"Token {revoked.id} is revoked.")
    if revoked.joined_with:
        say(f"{revoked.node} also held token {revoked.joined_with}, so no more machines can join with that.")
    elif revoked.kind == "agent":
        say("So are the tokens of the nodes that joined with it.")


@click.command()
@click.argument("text", required=False, metavar="[TOKEN]")
@click.option("--token", "text_option", hidden=True)
@click.option("--url", metavar="URL", help="Where the manager is, if not where the token says.")
def login(text: str | None, text_option: str | None, url: str | None) -> None:
    """Use the cluster that a token names from now on.

    With no TOKEN, it is read from standard input, which keeps it out of `ps` and your shell's history.
    """
    text = text or text_option
    if text in (None, "-"):
        text = click.prompt("Token", hide_input=True, err=True) if sys.stdin.isatty() else sys.stdin.read(10_000)
    parsed = parse_token(text or "")
    with connect(url, parsed.text()) as cluster:
        user = cluster.status().user
        store_login(find_home(), parsed._replace(url=cluster.endpoint.url))
        say(f"You are {user} at {cluster.endpoint.url}. `treadle logout` undoes this.")
    for name in {"TREADLE_URL", "TREADLE_TOKEN"} & os.environ.keys():
        say(f"{name} is set, and comes before this login.")


@click.command()
def logout() -> None:
    """Forget the token that `login` stored."""
    say("You are logged out." if forget_login(find_home()) else "You were not logged in.")
