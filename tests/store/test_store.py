import math
import stat
from contextlib import closing

import pytest
from msgspec import structs

from treadle.model.errors import Refused
from treadle.model.jobs import JobRecord, JobSpec, JobState, Launch, Note, Outcome, PastUse, RunRecord, RunState
from treadle.model.nodes import NodeChanges, NodeRecord, NodeSpec, NodeState
from treadle.model.settings import QueueSettings, Settings
from treadle.store.history import JobFilter
from treadle.store.opening import FAILURES, connect
from treadle.store.store import Store


def job(id, state=JobState.RUNNING, user="ann", queue="root.default", name="train"):
    spec = JobSpec(name=name, tasks=3)
    return JobRecord(
        id=id,
        user=user,
        groups=(),
        spec=spec,
        queue=queue,
        state=state,
        size={},
        priority=0,
        time_limit=None,
        submitted=1.5,
    )


def run(id, task, outcome=None, job=1):
    state = RunState.ENDED if outcome else RunState.RUNNING
    place = {"node": "n1", "partition": "default", "size": {"cpus": 0.5}, "gpus": ()}
    return RunRecord(id=id, job=job, task=task, attempt=1, round=0, state=state, started=2.0, outcome=outcome, **place)


def reloaded(location):
    with closing(Store(location, read_only=True)) as reader:
        return reader.load()


def tamper(location, statement):
    with closing(connect(location, read_only=False)) as database:
        database.execute(statement)


def test_a_restart_reads_live_work_only(store, location):
    settings = Settings(queues=(QueueSettings(name="root"), QueueSettings(name="root.a", reclaim_after=math.inf)))
    node = NodeRecord(
        spec=NodeSpec(name="n1", total={"cpus": 4}), changes=NodeChanges(drained=True), state=NodeState.UP
    )
    retried_well = [run(1, 0, Outcome.FAILED), run(4, 0, Outcome.SUCCEEDED)]
    failed, running, of_ended_job = run(2, 1, Outcome.FAILED), run(3, 2), run(5, 0, Outcome.FAILED, job=2)
    with store.transaction():
        store.put_settings(settings)
        store.put_nodes({"n1": node, "n2": node})
        store.put_nodes({"n2": None})
        store.put_jobs([job(1), job(2, JobState.FAILED)])
        store.put_runs([*retried_well, failed, running, of_ended_job])
        store.put_past_use([PastUse("root.a", "ann", "default", 1, 2), PastUse("root.a", "ann", "default", 3, 4)])

    snapshot, unreadable = reloaded(location)

    assert (snapshot.settings, snapshot.nodes, snapshot.jobs) == (settings, [node], [job(1)])
    assert snapshot.runs == [failed, running]
    assert snapshot.past_use == [PastUse("root.a", "ann", "default", 3, 4)]
    assert (snapshot.next_run, unreadable) == (6, {})


def test_a_failed_transaction_leaves_nothing(store, location):
    record = job(1)
    with pytest.raises(RuntimeError), store.transaction():
        store.add_submission(1, "ann", Launch(command=("true",)), "key")
        store.put_jobs([record])
        raise RuntimeError
    assert (store.next_job, store.history.job(1), store.history.job_with_key("ann", "key")) == (1, None, None)

    with store.transaction():
        store.put_jobs([record])
    assert reloaded(location)[0].jobs == [record]


def test_a_change_does_not_write_the_spec_again(path, file_store):
    store = file_store
    large = structs.replace(job(1), spec=JobSpec(avoid=tuple(f"node{n}" for n in range(50_000))))
    with store.transaction():
        store.put_jobs([large])
    log = path.with_name(path.name + "-wal")
    before = log.stat().st_size
    with store.transaction():
        store.put_jobs([structs.replace(large, succeeded=1)])
    assert log.stat().st_size - before < 20_000
    assert store.history.job(1) == structs.replace(large, succeeded=1)


def test_history_filters_and_pages(store):
    with store.transaction():
        store.put_jobs([job(1, queue="root.a.x", name="50%_a"), job(2, queue="root.ab", name="50xxa")])
        store.put_jobs([job(3, JobState.FAILED, user="bob", queue="root.a", name="Train"), job(4)])

    def ids(limit=10, **wanted):
        return [row.id for row in store.history.jobs(JobFilter(**wanted), limit)]

    assert ids(queue="root.a") == [3, 1]
    assert ids(name_pattern="50%_?") == [1]
    assert ids(name_pattern="t*") == [4]
    assert ids(owner="ann", states=[JobState.FAILED]) == []
    assert (ids(limit=2), ids(before=3)) == ([4, 3], [2, 1])


def test_changed_runs_are_found_by_a_cursor_that_outlasts_a_restart(store, location):
    with store.transaction():
        store.put_runs([run(1, 0), run(2, 1)])
        store.add_notes([Note(1, 1.0, "one"), Note(1, 1.0, "two"), Note(1, 2.0, "three")])
    _, cursor = store.history.runs_changed(1, after=0)
    with closing(Store(location)) as successor:
        with successor.transaction():
            successor.put_runs([run(1, 0, Outcome.SUCCEEDED)])
        assert successor.history.runs_changed(1, after=cursor)[0] == [run(1, 0, Outcome.SUCCEEDED)]
        assert [note.text for note in successor.history.notes(1, limit=2)] == ["two", "three"]


def test_a_damaged_job_is_left_out_with_its_reason(store, location):
    with store.transaction():
        store.put_jobs([job(1), job(2)])
    tamper(location, "UPDATE jobs SET record = '{' WHERE id = 1")

    snapshot, unreadable = reloaded(location)

    assert snapshot.jobs == [job(2)]
    assert list(unreadable) == [1] and "cannot be read" in unreadable[1]
    assert (store.history.job(1).state, store.history.intact_job(1)) == (JobState.FAILED, None)


def test_a_newer_store_is_refused_and_left_alone(path):
    Store(path).close()
    tamper(path, "UPDATE schema_version SET version = 99")
    before = path.read_bytes()
    with pytest.raises(Refused, match=r"newer Treadle \(schema 99.*Upgrade"):
        Store(path)
    assert path.read_bytes() == before


def test_a_file_that_is_no_store_is_refused(path):
    path.parent.mkdir()
    path.write_text("not a database, but somebody's notes" * 10)
    with pytest.raises(Refused, match="cannot be opened"):
        Store(path)


def test_only_its_user_can_read_the_store(path, file_store):
    store = file_store
    with store.transaction():
        store.put_fact("key", b"secret")
    modes = {each.name: stat.S_IMODE(each.stat().st_mode) for each in path.parent.iterdir()}
    assert modes == dict.fromkeys(["treadle.db", "treadle.db-wal", "treadle.db-shm"], 0o600)
    assert stat.S_IMODE(path.parent.stat().st_mode) == 0o700


def test_odd_text_and_large_numbers_are_kept(store):
    odd = job(1, name="a\0b'%s?\\ \U0001f600")
    with store.transaction():
        store.put_jobs([odd])
        store.put_runs([run(1 << 50, 0)])
        store.put_fact("bytes", bytes(range(256)))
        assert store.history.job(1) == odd
    assert [row.decode() for row in store.history.jobs(JobFilter(name=odd.spec.name), 5)] == [odd]
    assert (store.history.run(1, 1 << 50), store.fact("bytes")) == (run(1 << 50, 0), bytes(range(256)))


def test_a_write_that_breaks_a_rule_fails_the_whole_transaction(store):
    with pytest.raises(FAILURES), store.transaction():
        store.put_fact("name", b"value")
        store.add_submission(1, "ann", None, "key")
        store.add_submission(2, "ann", None, "key")
    assert store.fact("name") is None


def test_a_reader_sees_one_moment(store, location):
    with closing(Store(location, read_only=True)) as reader, reader.transaction():
        assert reader.fact("name") is None
        with store.transaction():
            store.put_fact("name", b"value")
        assert reader.fact("name") is None


def test_the_database_of_another_program_is_refused(location):
    tamper(location, "CREATE TABLE customers (name TEXT)")
    with pytest.raises(Refused, match="not Treadle's"):
        Store(location)
