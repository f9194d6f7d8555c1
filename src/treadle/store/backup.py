"""Backups, restores and copies. A backup is a SQLite file, whichever database it came from."""

import getpass
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Final, NamedTuple

from msgspec import structs

from treadle.model.errors import Invalid, Refused
from treadle.model.home import move_durably
from treadle.model.jobs import Note
from treadle.store import schema
from treadle.store.database import Database, Location
from treadle.store.facts import read_fact, write_fact
from treadle.store.lease import LEASE_SECONDS, managers_seen
from treadle.store.opening import FAILURES, open_database, transaction, version_of
from treadle.store.pruning import read_gone, write_gone
from treadle.store.sqlite import Sqlite
from treadle.store.store import BACKED_UP, MOVED, RESTORED_RUNS, Store

# Nothing may be left to tell which ids were given out since the backup, so a restore skips more than can have been.
_JOBS_SKIPPED: Final = 1_000_000
_JOBS_A_SECOND: Final = 100
_MOST_JOBS_SKIPPED: Final = 500_000_000  # YARN has 31 bits for an application's number.
_RUNS_SKIPPED: Final = 100_000_000
_RUNS_A_SECOND: Final = 50_000


class Restored(NamedTuple):
    made: float
    next_job: int
    held: list[int]
    old_store: Path | None
    has_newest_tokens: bool


def back_up(location: Location, target: Path) -> None:
    """Of one moment, also while a manager works."""
    if target.exists():
        raise Refused(f"{target} exists. Name a new file for the backup.")
    if not target.parent.is_dir():
        raise Invalid(f"There is no folder {target.parent}. Make it, or name another file.")
    began = time.time()
    with _explained("The backup"), _draft(target.parent) as draft:
        with (
            closing(open_database(location, read_only=True)) as source,
            closing(Sqlite(draft, read_only=False)) as copy,
        ):
            if isinstance(source, Sqlite):
                source.backup(copy)
            elif version_of(source) == schema.VERSION:
                with transaction(copy):
                    copy.define(schema.TABLES)
                _copy_tables(source, copy)
            else:
                raise Refused(f"{source.name} is of an older release. Back it up with that, or with pg_dump.")
            copy.execute("PRAGMA journal_mode = DELETE")  # One file, which opens in a read-only folder too.
            write_fact(copy, BACKED_UP, b"%d" % began)
        move_durably(draft, target)


def restore(backup: Path, location: Location, scratch: Path, *, replace: bool) -> Restored:
    """The caller holds the home's lock. `scratch` is the folder of its SQLite store."""
    with _explained("The restore"), _draft(scratch) as draft:
        made = _read_backup(backup, draft)
        used = _ids_used(location, replace=replace)
        with closing(Store(draft)) as store:
            with store.transaction():
                store.database.execute("DELETE FROM facts WHERE name IN (?, ?)", (BACKED_UP, MOVED))
                held, has_newest_tokens = _hold_live_jobs(store), _take_tokens(store, location)
                deed = f"restore the backup of {datetime.fromtimestamp(made, UTC):%Y-%m-%d %H:%M:%S} UTC"
                store.audit.add(time.time(), getpass.getuser(), "account", "the store", "store restore", deed)
                _skip_ids(store, max(time.time() - made, 0), used)
            if not isinstance(location, Path):
                with closing(open_database(location)) as target:
                    _copy_tables(store.database, target)
                return Restored(made, store.next_job, held, None, has_newest_tokens)
        old = _set_aside(location)
        move_durably(draft, location)
        return Restored(made, store.next_job, held, old, has_newest_tokens)


@contextmanager
def copied(path: Path, url: str) -> Iterator[str]:
    """Gives the copy's name. The original is retired when the block ends, or one cluster could get two leaders."""
    if not path.exists():
        raise Refused(f"There is no store in {path.parent}. Set TREADLE_HOME to the manager's home.")
    with _explained("The copy"), closing(Store(path)) as source, closing(open_database(url)) as target:
        source.require_current()
        _require_unused(target, "Give an empty database.")
        _copy_tables(source.database, target)
        yield target.name
        with source.transaction():
            source.put_fact(MOVED, target.name.encode())


def _copy_tables(source: Database, target: Database) -> None:
    with transaction(source), transaction(target, alone=True):
        for table, columns in source.tables().items():
            target.fill_table(table, columns, source.read_table(table, columns))


def _read_backup(backup: Path, draft: Path) -> int:
    """When it was made."""
    try:
        with closing(Sqlite(backup, read_only=True)) as source, closing(Sqlite(draft, read_only=False)) as copy:
            if not version_of(source) or not (made := read_fact(source, BACKED_UP)):
                raise Invalid(f"{backup} was not made by `treadle store backup`. Give a file that was.")
            if (verdict := source.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(" ".join(verdict.split()))
            source.backup(copy)
    except (sqlite3.DatabaseError, UnicodeError) as error:
        raise Invalid(f"{backup} cannot be read as a backup: {error}. Check the file, or take an older one.") from None
    return int(made)


def _ids_used(location: Location, *, replace: bool) -> tuple[int, int, int]:
    """Next job, next run and epoch of the store that is to be replaced, as far as it can still be read."""
    query = "SELECT next_job, next_run, epoch FROM counters, lease"
    if not isinstance(location, Path):
        with closing(open_database(location)) as target:
            _require_unused(target, None if replace else "Give an empty database, or add --replace.")
            return tuple(target.execute(query).fetchone())
    if location.exists() and not replace:
        raise Refused(f"There is a store in {location.parent}. To put the backup in its place, add --replace.")
    with suppress(sqlite3.DatabaseError), closing(Sqlite(location, read_only=True)) as old:
        return tuple(old.execute(query).fetchone())
    return 0, 0, 0


def _take_tokens(store: Store, location: Location) -> bool:
    """From the store that is replaced, so that no revoked token works again and later nodes stay.

    Only if that went on from the backup's moment: not another cluster's, an older copy, or an earlier restore.
    """
    lineage = ("cluster_id", RESTORED_RUNS)
    try:
        with closing(Store(location, read_only=True)) as old:
            is_later = old.audit.newest_at() >= store.audit.newest_at()
            if not is_later or any(old.fact(name) != store.fact(name) for name in lineage):
                return False
            rows = old.database.execute("SELECT hash, id, record, node FROM tokens").fetchall()
    except (Refused, *FAILURES):
        return False
    store.database.fill_table("tokens", ("hash", "id", "record", "node"), rows)
    return True


def _require_unused(target: Database, fix_if_filled: str | None) -> None:
    if running := managers_seen(target, LEASE_SECONDS):
        raise Refused(f"The manager {running[0]} uses {target.name}. Stop it and its standbys first.")
    if fix_if_filled and target.execute("SELECT 1 FROM facts").fetchone():
        raise Refused(f"{target.name} holds a cluster. {fix_if_filled}")


def _skip_ids(store: Store, age: float, used: tuple[int, int, int]) -> None:
    jobs = max(min(_JOBS_SKIPPED + int(age * _JOBS_A_SECOND), _MOST_JOBS_SKIPPED), used[0] - store.next_job)
    runs = max(_RUNS_SKIPPED + int(age * _RUNS_A_SECOND), used[1] - store.next_run)
    gone = read_gone(store)
    write_gone(store, structs.replace(gone, runs=gone.runs + runs))
    store.skip_ids(jobs, runs)
    store.reservations.use_id(store.reservations.last_id() + jobs)
    store.put_fact(RESTORED_RUNS, b"%d" % store.next_run)
    # Agents refuse an epoch below one that they have seen, and epochs rise more slowly than the clock.
    epoch = max(store.epoch() + 1, used[2] + 1, int(time.time() * 1000))
    store.database.execute("UPDATE lease SET epoch = ?, holder = '', url = '', expires = 0", (epoch,))
    store.database.execute("DELETE FROM managers")


def _hold_live_jobs(store: Store) -> list[int]:
    """What waited at the time of the backup may have run since, and a task runs at most once."""
    jobs = [structs.replace(job, held=True) for job in store.load()[0].jobs if not job.held]
    text = "Held by a restore of the store: its tasks may have run since the backup. `treadle release` lets it go on."
    store.put_jobs(jobs)
    store.add_notes(Note(job.id, time.time(), text) for job in jobs)
    return [job.id for job in jobs]


def _set_aside(path: Path) -> Path | None:
    """Its log goes even if the file is gone: SQLite would replay that into the new file, and so damage it."""
    kept = path.with_name(f"replaced-{time.time_ns()}.db")
    for suffix in ("", "-wal", "-shm"):
        with suppress(FileNotFoundError):
            os.rename(f"{path}{suffix}", f"{kept}{suffix}")
    return kept if kept.exists() else None


@contextmanager
def _draft(folder: Path) -> Iterator[Path]:
    with TemporaryDirectory(prefix=".treadle-", dir=folder) as private:
        yield Path(private) / "draft.db"


@contextmanager
def _explained(what: str) -> Iterator[None]:
    try:
        yield
    except FAILURES as error:
        raise Refused(f"{what} failed: {error}. Check the disk and the database, and try again.") from None
