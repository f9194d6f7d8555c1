"""The tables, and opening the file that holds them."""

import os
import sqlite3
from pathlib import Path
from typing import Final

from treadle.model.errors import Refused

VERSION: Final = 1

# Records are JSON, and the columns beside them are copies to search by. What changes often (jobs.record) lies apart
# from what is large and stays (specs, launches).
_TABLES: Final = """
CREATE TABLE schema_version (version INTEGER NOT NULL);

CREATE TABLE counters (next_job BIGINT NOT NULL, next_run BIGINT NOT NULL, change BIGINT NOT NULL);
INSERT INTO counters VALUES (1, 1, 0);

CREATE TABLE facts (name TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;

CREATE TABLE jobs (
    id INTEGER PRIMARY KEY, owner TEXT NOT NULL, name TEXT NOT NULL, queue TEXT NOT NULL, state TEXT NOT NULL,
    record TEXT NOT NULL, set_aside TEXT
);
CREATE INDEX jobs_by_owner ON jobs (owner, id);
CREATE INDEX jobs_by_name ON jobs (name, id);
CREATE INDEX jobs_by_queue ON jobs (queue, id);
CREATE INDEX jobs_by_state ON jobs (state, id);
CREATE INDEX jobs_set_aside ON jobs (id) WHERE set_aside IS NOT NULL;

CREATE TABLE specs (job INTEGER PRIMARY KEY, spec TEXT NOT NULL);

CREATE TABLE submit_keys (
    owner TEXT NOT NULL, submit_key TEXT NOT NULL, job BIGINT NOT NULL, PRIMARY KEY (owner, submit_key)
) WITHOUT ROWID;

CREATE TABLE launches (job BIGINT NOT NULL, run BIGINT NOT NULL, launch TEXT NOT NULL, PRIMARY KEY (job, run));

CREATE TABLE runs (
    job BIGINT NOT NULL, id BIGINT NOT NULL, task BIGINT NOT NULL, succeeded SMALLINT NOT NULL,
    change BIGINT NOT NULL, record TEXT NOT NULL, PRIMARY KEY (job, id)
) WITHOUT ROWID;
CREATE INDEX runs_by_task ON runs (job, task, id);
CREATE INDEX runs_by_change ON runs (job, change);
CREATE INDEX runs_not_succeeded ON runs (job, succeeded, id, task) WHERE succeeded = 0;

CREATE TABLE applications (job INTEGER PRIMARY KEY, record TEXT NOT NULL);
CREATE TABLE masters_told (job INTEGER PRIMARY KEY, record TEXT NOT NULL);

CREATE TABLE notes (id INTEGER PRIMARY KEY, job BIGINT NOT NULL, at DOUBLE PRECISION NOT NULL, text TEXT NOT NULL);
CREATE INDEX notes_by_job ON notes (job, id);

CREATE TABLE nodes (name TEXT PRIMARY KEY, record TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE past_use (
    queue TEXT NOT NULL, owner TEXT NOT NULL, part TEXT NOT NULL,
    amount DOUBLE PRECISION NOT NULL, at DOUBLE PRECISION NOT NULL, PRIMARY KEY (queue, owner, part)
) WITHOUT ROWID;

CREATE TABLE tokens (hash TEXT PRIMARY KEY, id TEXT NOT NULL UNIQUE, record TEXT NOT NULL) WITHOUT ROWID;
"""


def open_database(path: Path, *, read_only: bool) -> sqlite3.Connection:
    try:
        if not read_only:
            _make_private(path)
        database = sqlite3.connect(
            f"{path.as_uri()}?mode={'ro' if read_only else 'rw'}", uri=True, isolation_level=None
        )
        try:
            _prepare(database, path, read_only=read_only)
        except BaseException:
            database.close()
            raise
    except (sqlite3.Error, OSError) as error:
        raise Refused(
            f"The store {path} cannot be opened: {error}. Check the disk and the file, or restore it from a backup."
        ) from error
    return database


def _make_private(path: Path) -> None:
    path.parent.mkdir(mode=0o700, exist_ok=True)
    path.parent.chmod(0o700)
    if not path.exists():  # Closing a descriptor of an open database would drop SQLite's locks on it.
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))


def _prepare(database: sqlite3.Connection, path: Path, *, read_only: bool) -> None:
    is_new = database.execute("SELECT 1 FROM sqlite_master").fetchone() is None
    if not is_new:
        (version,) = database.execute("SELECT version FROM schema_version").fetchone()
        if version > VERSION:
            raise Refused(
                f"The store {path} was written by a newer Treadle (schema {version}; this release reads up to "
                f"{VERSION}). Upgrade Treadle, or set TREADLE_HOME to another folder."
            )
    database.execute("PRAGMA case_sensitive_like = ON")  # As in PostgreSQL.
    if read_only:
        return
    database.execute("PRAGMA journal_mode = WAL")
    database.execute("PRAGMA synchronous = FULL")
    database.execute("PRAGMA fullfsync = ON")  # On macOS, a plain fsync stops at the drive's cache.
    if is_new:
        database.executescript(f"BEGIN; {_TABLES} INSERT INTO schema_version VALUES ({VERSION}); COMMIT;")
