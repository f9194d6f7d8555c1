"""Opens a database as a store: makes the tables of a new one, and brings an older one up to this release."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Final

from treadle.model.errors import Refused
from treadle.store import schema
from treadle.store.database import Database, Location, StoreError
from treadle.store.sqlite import Sqlite

FAILURES: Final = (StoreError, sqlite3.Error)

MIGRATIONS: Final[dict[int, Callable[[Database], None]]] = {}
"""By the version that each leads to. All that a store needs run in one transaction."""


def connect(location: Location, *, read_only: bool, session: str = "treadle") -> Database:
    if isinstance(location, Path):
        return Sqlite(location, read_only=read_only)
    from treadle.store.postgres import Postgres

    return Postgres(location, read_only=read_only, session=session)


def open_database(
    location: Location, *, read_only: bool = False, migrate: bool = True, session: str = "treadle"
) -> Database:
    """Without `migrate`, and when only reading, an older store stays as it is."""
    name = str(location) if isinstance(location, Path) else "in PostgreSQL"
    try:
        with ExitStack() as on_failure:
            database = connect(location, read_only=read_only, session=session)
            on_failure.callback(database.close)
            name, found = database.name, version_of(database)
            if read_only and found is None:
                raise Refused(f"There is no store in {name}. Check its name.")
            if not read_only:
                if isinstance(database, Sqlite):
                    database.make_durable()
                if found is None or (migrate and found < schema.VERSION):
                    with transaction(database, alone=True):
                        bring_up_to_date(database)
            on_failure.pop_all()
    except (*FAILURES, OSError) as error:
        raise Refused(
            f"The store {name} cannot be opened: {error}. Check its disk and its permissions, or restore a backup."
        ) from error
    return database


@contextmanager
def transaction(database: Database, *, alone: bool = False) -> Iterator[None]:
    if alone:
        database.begin_alone()
    else:
        database.begin()
    try:
        yield
        database.commit()
    except BaseException:
        database.rollback()
        raise


def version_of(database: Database) -> int | None:
    """None for an empty database."""
    if not (tables := database.tables()):
        return None
    if tables.get("schema_version") != ["version"] or "counters" not in tables:
        raise Refused(f"{database.name} holds tables that are not Treadle's. Give Treadle a database of its own.")
    version: int = database.execute("SELECT version FROM schema_version").fetchone()[0]
    if version > schema.VERSION:
        raise Refused(
            f"The store {database.name} was written by a newer Treadle (schema {version}; this release reads up to "
            f"{schema.VERSION}). Upgrade Treadle, or use another store."
        )
    return version


def bring_up_to_date(database: Database) -> None:
    """Inside a transaction that was begun alone."""
    if (found := version_of(database)) is None:
        database.define(schema.TABLES)
        database.execute("INSERT INTO schema_version VALUES (?)", (schema.VERSION,))
        return
    for version in range(found + 1, schema.VERSION + 1):
        MIGRATIONS[version](database)
        database.execute("UPDATE schema_version SET version = ?", (version,))
