import math

from msgspec import structs

from tests.store.test_store import job, run
from treadle.model.jobs import JobState, Launch, Note, Outcome
from treadle.model.settings import HistorySettings
from treadle.store.pruning import RUNS_IN_A_STEP, Sweep

DAY = 86400.0
NOW = 100 * DAY


def add(store, number, submitted, finished, runs=1):
    state = JobState.RUNNING if finished is None else JobState.SUCCEEDED
    with store.transaction():
        store.add_submission(number, "ann", Launch(command=("true",)), f"key{number}")
        store.put_jobs([structs.replace(job(number, state), submitted=submitted, finished=finished)])
        store.put_runs([run(store.next_run + task, task, Outcome.SUCCEEDED, job=number) for task in range(runs)])
        store.add_notes([Note(number, submitted, "a note")])


def count(store, table, test="1 = 1"):
    return store.database.execute(f"SELECT COUNT(*) FROM {table} WHERE {test}").fetchone()[0]


def swept(store, **settings):
    """The jobs that are left."""
    sweep, more = Sweep(store, HistorySettings(**settings), NOW), True
    while more:
        before = count(store, "runs")
        with store.transaction():
            more = sweep.step()
        assert before - count(store, "runs") <= 2 * RUNS_IN_A_STEP
    return [number for (number,) in store.database.execute("SELECT id FROM jobs ORDER BY id")]


def test_a_job_goes_whole_and_in_small_steps_once_it_has_been_over_for_long_enough(store):
    add(store, 1, 1 * DAY, None)
    add(store, 2, 2 * DAY, 95 * DAY)
    add(store, 3, 3 * DAY, 4 * DAY, runs=3 * RUNS_IN_A_STEP)
    add(store, 4, 5 * DAY, 6 * DAY)
    add(store, 5, 99 * DAY, 99 * DAY)

    assert swept(store, keep=math.inf) == [1, 2, 3, 4, 5]
    assert swept(store, keep=10 * DAY) == [1, 2, 5]

    tables = [table for table, columns in store.database.tables().items() if "job" in columns]
    assert {count(store, table, "job IN (3, 4)") for table in tables} == {0}
    assert [count(store, table) for table in ("runs", "launches", "specs", "notes", "submit_keys")] == [3] * 5
    assert store.next_job == 6 and not store.is_given_out(4)


def test_too_many_jobs_or_runs_cost_the_oldest_but_not_those_that_just_ended(store):
    for number in range(1, 7):
        add(store, number, number * DAY, number * DAY, runs=10)
    add(store, 7, NOW - 60, NOW - 60, runs=10)

    assert swept(store, max_jobs=5) == [3, 4, 5, 6, 7]
    assert swept(store, max_runs=30) == [5, 6, 7]
    assert swept(store, max_jobs=0) == [7]


def test_a_table_that_is_pruned_by_job_has_an_index_for_it(file_store):
    database = file_store.database
    for table in [table for table, columns in database.tables().items() if "job" in columns]:
        (*_, plan), *_ = database.execute(f"EXPLAIN QUERY PLAN DELETE FROM {table} WHERE job = 1")
        assert plan.startswith("SEARCH"), table


def test_ids_that_were_given_out_and_never_used_cost_no_history(store):
    add(store, 1, DAY, DAY)
    with store.transaction():
        store.next_job += 10
    add(store, 12, DAY, DAY)

    assert swept(store, max_jobs=2) == [1, 12]
