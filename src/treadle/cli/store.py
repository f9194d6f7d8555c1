"""`treadle store`: backup, restore and copy. These work on the store itself, on a manager's machine."""

import os
from pathlib import Path

import click

from treadle.cli.output import counted, format_time, json_option, print_json, say
from treadle.client.endpoint import MANAGER_HOME
from treadle.model.api import STORE_VARIABLE
from treadle.model.errors import Refused, listed
from treadle.model.home import Home, find_home

_store_option = click.option(
    "--store", "url", metavar="URL", envvar=STORE_VARIABLE, help="A PostgreSQL store. Default: that of TREADLE_HOME."
)


@click.group()
def store() -> None:
    """Back up, restore or move a manager's store."""


@store.command()
@click.argument("file", type=Path)
@_store_option
def backup(file: Path, url: str | None) -> None:
    """Write the store to a new FILE. The manager may keep running."""
    from treadle.store.backup import back_up
    from treadle.store.place import location_of

    back_up(location_of(_managers_home(), url), file.absolute())
    say(f"The backup is in {file}. It holds the cluster's keys and its jobs' environments, so keep it private.")


@store.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@_store_option
@click.option("--replace", is_flag=True, help="Also where there is a store already.")
@json_option
def restore(file: Path, url: str | None, replace: bool, as_json: bool) -> None:
    """Make the backup in FILE the store. Stop every manager first.

    The jobs that had not ended are held, since their tasks may have run after the backup.
    """
    from treadle.manager.listen import hold_lock
    from treadle.store import backup, place

    home = _home_to_change()
    folder = place.private_folder(home)
    with hold_lock(home):
        done = backup.restore(file.absolute(), place.location_of(home, url), folder, replace=replace)
        if url:
            place.remember(home, "location", url)
    say(f"The store is as it was at {format_time(done.made)}. The next job will be {done.next_job}.")
    if done.old_store:
        say(f"The store that it replaces is kept as {done.old_store}.")
    if done.held:
        say(f"Held {counted(len(done.held), 'job')}, for `treadle release` or `kill`: {listed(map(str, done.held))}.")
    if not done.has_newest_tokens:
        say("Tokens that were revoked since then work again. Check `treadle token list`.")
    if as_json:
        print_json({"made": done.made, "next_job": done.next_job, "held": done.held})


@store.command()
@click.argument("url", envvar=STORE_VARIABLE)
def copy(url: str) -> None:
    """Move this home's SQLite store to the empty PostgreSQL database at URL. Stop the manager first; tasks run on."""
    from treadle.manager.listen import hold_lock
    from treadle.store import backup, place

    home = _home_to_change()
    if place.location_of(home) != home.store:
        raise Refused(f"The store of {home.path} is in PostgreSQL already. Move that with pg_dump.")
    home.create()
    with hold_lock(home), backup.copied(home.store, url) as name:
        place.remember(home, "location", url)
    say(f"The store is now {name}. `treadle manager` uses it here; give other managers --store.")


def _managers_home() -> Home:
    """After `treadle setup`, the service's, as for all other commands."""
    return Home(MANAGER_HOME) if not os.environ.get("TREADLE_HOME") and MANAGER_HOME.exists() else find_home()


def _home_to_change() -> Home:
    home = _managers_home()
    if home.path.exists() and home.path.stat().st_uid != os.geteuid():
        user = home.path.owner()
        raise Refused(f"{home.path} is {user}'s, who could not open your files. Put this first: runuser -u {user} --")
    return home
