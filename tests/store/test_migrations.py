from contextlib import closing

import pytest

from tests.store.sample import SAMPLES
from treadle.model.errors import Refused
from treadle.model.jobs import Outcome
from treadle.store import opening, schema
from treadle.store.database import statements
from treadle.store.sqlite import Sqlite
from treadle.store.store import Store


def lay_out(version, location, scratch):
    """The store as that version left it."""
    with closing(Sqlite(scratch / "sample/treadle.db", read_only=False)) as sample:
        sample.executescript((SAMPLES / f"{version}.sql").read_text())
        definitions = ";".join(text for (text,) in sample.execute("SELECT sql FROM sqlite_master WHERE sql NOT NULL"))
        with closing(opening.connect(location, read_only=False)) as target, opening.transaction(target):
            target.define(";".join(sorted(statements(definitions), key=lambda text: "CREATE TABLE" not in text)))
            for table, columns in sample.tables().items():
                target.fill_table(table, columns, sample.read_table(table, columns))


def shape(store):
    indexes = store.database.execute("SELECT name FROM sqlite_master WHERE type = 'index' ORDER BY name").fetchall()
    return store.database.tables(), indexes


@pytest.mark.parametrize("version", range(1, schema.VERSION + 1))
def test_the_sample_of_each_version_opens_whole(version, location, tmp_path):
    lay_out(version, location, tmp_path)
    with closing(Store(location)) as store:
        snapshot, unreadable = store.load()
        history = store.history
        assert [(job.spec.name, job.waiting_for) for job in snapshot.jobs] == [("running", ()), ("waiting", (3,))]
        assert (unreadable, store.next_job, [run.job for run in snapshot.runs]) == ({}, 5, [3])
        assert [node.spec.name for node in snapshot.nodes] == ["n1"] and store.tokens.all()[-1].user == "ann"
        assert "root.team" in [queue.name for queue in snapshot.settings.queues]
        assert (history.intact_job(1).succeeded, history.launch(3).command) == (2, ("sleep", "600"))
        assert [run.outcome for run in history.runs(2, limit=9)] == [Outcome.FAILED] * 2


@pytest.mark.parametrize("version", range(1, schema.VERSION + 1))
def test_a_migrated_store_has_the_tables_of_a_new_one(version, file_store, tmp_path):
    lay_out(version, tmp_path / "old/treadle.db", tmp_path)
    with closing(Store(tmp_path / "old/treadle.db")) as old:
        assert shape(old) == shape(file_store), "Run `make store-sample` or, for a released version, add a migration."


def test_migrations_run_in_order_and_all_or_none(location, monkeypatch):
    Store(location).close()
    first, last = schema.VERSION + 1, schema.VERSION + 2
    monkeypatch.setattr(schema, "VERSION", last)
    monkeypatch.setitem(opening.MIGRATIONS, first, lambda database: database.define("CREATE TABLE more (a TEXT)"))
    monkeypatch.setitem(opening.MIGRATIONS, last, lambda database: database.define("ALTER TABLE missing ADD b BLOB"))
    with pytest.raises(Refused, match="missing"):
        Store(location)
    with closing(opening.open_database(location, migrate=False)) as database:
        assert (opening.version_of(database), "more" in database.tables()) == (first - 1, False)

    monkeypatch.setitem(opening.MIGRATIONS, last, lambda database: database.define("ALTER TABLE more ADD b BLOB"))
    with closing(Store(location)) as store:
        assert (opening.version_of(store.database), store.database.tables()["more"]) == (last, ["a", "b"])
