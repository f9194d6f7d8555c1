"""The tables, for SQLite and PostgreSQL alike. `database.py` says what SQL both take."""

from typing import Final

VERSION: Final = 1

# Records are JSON, and the columns beside them are copies to search by. What changes often (jobs.record) lies apart
# from what is large and stays (specs, launches).
TABLES: Final = """
CREATE TABLE schema_version (version INTEGER NOT NULL);

CREATE TABLE counters (
    next_job BIGINT NOT NULL, next_run BIGINT NOT NULL, change BIGINT NOT NULL, job_count BIGINT NOT NULL
);
INSERT INTO counters VALUES (1, 1, 0, 0);

CREATE TABLE lease (epoch BIGINT NOT NULL, holder TEXT NOT NULL, url TEXT NOT NULL, expires DOUBLE PRECISION NOT NULL);
INSERT INTO lease VALUES (0, '', '', 0);
CREATE TABLE managers (url TEXT PRIMARY KEY, seen DOUBLE PRECISION NOT NULL) WITHOUT ROWID;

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
CREATE INDEX submit_keys_by_job ON submit_keys (job);

CREATE TABLE launches (job BIGINT NOT NULL, run BIGINT NOT NULL, launch TEXT NOT NULL, PRIMARY KEY (job, run));

CREATE TABLE task_values (job BIGINT NOT NULL, page BIGINT NOT NULL, texts TEXT NOT NULL, PRIMARY KEY (job, page));

-- Runs are filed by job, so each job's lie together.
CREATE TABLE runs (
    job BIGINT NOT NULL, id BIGINT NOT NULL, task BIGINT NOT NULL, succeeded SMALLINT NOT NULL,
    change BIGINT NOT NULL, record TEXT NOT NULL, PRIMARY KEY (job, id)
) WITHOUT ROWID;
CREATE INDEX runs_by_task ON runs (job, task, id);
CREATE INDEX runs_by_change ON runs (job, change);
CREATE INDEX runs_not_succeeded ON runs (job, succeeded, id, task) WHERE succeeded = 0;

CREATE TABLE backlog (change INTEGER PRIMARY KEY, entry TEXT NOT NULL);  -- See backlog.py.

-- ledger.py says what these three hold.
CREATE TABLE run_changes (
    job BIGINT NOT NULL, run BIGINT NOT NULL, step BIGINT NOT NULL, at DOUBLE PRECISION NOT NULL,
    cpus DOUBLE PRECISION NOT NULL, memory DOUBLE PRECISION NOT NULL, gpus DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (job, run, step)
) WITHOUT ROWID;
CREATE TABLE spans (
    job BIGINT NOT NULL, run BIGINT NOT NULL, started DOUBLE PRECISION NOT NULL, ended DOUBLE PRECISION NOT NULL,
    day BIGINT NOT NULL, owner TEXT NOT NULL, queue TEXT NOT NULL,
    cpus DOUBLE PRECISION, memory DOUBLE PRECISION, gpus DOUBLE PRECISION, cpus_used DOUBLE PRECISION,
    cpus_measured DOUBLE PRECISION, memory_used DOUBLE PRECISION, memory_measured DOUBLE PRECISION
);
CREATE INDEX spans_by_run ON spans (job, run);
CREATE INDEX spans_by_day ON spans (day);
CREATE TABLE usage_days (
    day BIGINT NOT NULL, owner TEXT NOT NULL, queue TEXT NOT NULL, spans BIGINT NOT NULL,
    cpus DOUBLE PRECISION, memory DOUBLE PRECISION, gpus DOUBLE PRECISION, cpus_used DOUBLE PRECISION,
    cpus_measured DOUBLE PRECISION, memory_used DOUBLE PRECISION, memory_measured DOUBLE PRECISION,
    PRIMARY KEY (day, owner, queue)
) WITHOUT ROWID;
-- `node` has yet to give the run's output, and is null once it has. Pieces go in steps, after their job is pruned.
CREATE TABLE logs (
    job BIGINT NOT NULL, run BIGINT NOT NULL, node TEXT, stdout BIGINT NOT NULL, stderr BIGINT NOT NULL, error TEXT,
    PRIMARY KEY (job, run)
) WITHOUT ROWID;
CREATE INDEX logs_by_node ON logs (node, run) WHERE node IS NOT NULL;
CREATE TABLE log_pieces (
    owner TEXT NOT NULL, of_job BIGINT NOT NULL, run BIGINT NOT NULL, stream SMALLINT NOT NULL, start BIGINT NOT NULL,
    data BLOB NOT NULL, PRIMARY KEY (owner, of_job, run, stream, start)
);
CREATE TABLE log_owners (owner TEXT PRIMARY KEY, bytes BIGINT NOT NULL) WITHOUT ROWID;
CREATE TABLE pruned_logs (of_job BIGINT PRIMARY KEY, owner TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE uploads (
    owner TEXT NOT NULL, digest TEXT NOT NULL, size BIGINT NOT NULL, stored BIGINT NOT NULL, whole SMALLINT NOT NULL,
    used DOUBLE PRECISION NOT NULL, PRIMARY KEY (owner, digest)
) WITHOUT ROWID;
CREATE TABLE upload_pieces (
    owner TEXT NOT NULL, digest TEXT NOT NULL, start BIGINT NOT NULL, data BLOB NOT NULL,
    PRIMARY KEY (owner, digest, start)
);
CREATE TABLE job_files (
    job BIGINT NOT NULL, digest TEXT NOT NULL, owner TEXT NOT NULL, PRIMARY KEY (job, digest)
) WITHOUT ROWID;
CREATE INDEX job_files_by_upload ON job_files (owner, digest);

CREATE TABLE applications (job INTEGER PRIMARY KEY, record TEXT NOT NULL);
CREATE TABLE masters_told (job INTEGER PRIMARY KEY, record TEXT NOT NULL);

CREATE TABLE notes (id INTEGER PRIMARY KEY, job BIGINT NOT NULL, at DOUBLE PRECISION NOT NULL, text TEXT NOT NULL);
CREATE INDEX notes_by_job ON notes (job, id);

CREATE TABLE nodes (name TEXT PRIMARY KEY, record TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE past_use (
    queue TEXT NOT NULL, owner TEXT NOT NULL, part TEXT NOT NULL,
    amount DOUBLE PRECISION NOT NULL, at DOUBLE PRECISION NOT NULL, PRIMARY KEY (queue, owner, part)
) WITHOUT ROWID;

CREATE TABLE reservations (id BIGINT PRIMARY KEY, archived SMALLINT NOT NULL, record TEXT NOT NULL) WITHOUT ROWID;
CREATE INDEX reservations_by_archived ON reservations (archived, id);

CREATE TABLE audit (
    id INTEGER PRIMARY KEY, at DOUBLE PRECISION NOT NULL, owner TEXT NOT NULL, proof TEXT NOT NULL,
    origin TEXT NOT NULL, request TEXT NOT NULL, changes TEXT NOT NULL
);

CREATE TABLE tokens (hash TEXT PRIMARY KEY, id TEXT NOT NULL UNIQUE, record TEXT NOT NULL, node TEXT) WITHOUT ROWID;
CREATE INDEX tokens_by_node ON tokens (node);
"""
