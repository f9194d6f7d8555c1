"""The work of a search is counted in SQLite's own instructions."""

import random
from contextlib import contextmanager
from itertools import pairwise, product

import pytest

from treadle.model.jobs import JobState
from treadle.store import search
from treadle.store.history import JobFilter

JOBS, STEP = 3000, 50


def fill(store):
    chance = random.Random(1)
    rows = [
        (
            number + 10**9 * (number > 1000),
            chance.choices(["ann", "bob", "cy"], [60, 40, 0.5])[0],
            chance.choices(["train", "test", "odd", f"x{number}"], [60, 40, 0.5, 8 if number < 2000 else 0])[0],
            chance.choices(["root.a.x", "root.a.y", "root.ab", "root.b.z"], [50, 30, 20, 0.5])[0],
            chance.choices(["succeeded", "failed", "waiting"], [90, 10, 0.5])[0],
        )
        for number in range(1, JOBS)
    ]
    with store.transaction():
        store.database.executemany(
            "INSERT INTO jobs (id, owner, name, queue, state, record) VALUES (?, ?, ?, ?, ?, '')", rows
        )
    return rows[::-1]


def filters():
    states = [(), [JobState.SUCCEEDED], [JobState.WAITING], [JobState.FAILED, JobState.SUCCEEDED]]
    names = [(None, None), ("train", None), ("odd", None), (None, "t*"), (None, "o*"), (None, "x*"), (None, "*absent*")]
    for owner, queue, some, name, before in product(
        [None, "ann", "cy"], [None, "root.a", "root.b"], states, names, [None, 900]
    ):
        yield JobFilter(owner, queue, some, *name, before)


@contextmanager
def instructions(store):
    counted = []
    store.database.set_progress_handler(lambda: counted.append(None), 10)
    yield lambda: 10 * len(counted)
    store.database.set_progress_handler(None, 0)


@pytest.fixture(autouse=True)
def short_steps(monkeypatch):
    monkeypatch.setattr(search, "STEP", STEP)


def test_each_plan_finds_what_a_scan_would(store):
    rows = fill(store)
    for wanted in filters():
        expected = [
            job
            for job, owner, name, queue, state in rows
            if wanted.owner in (None, owner)
            and wanted.name in (None, name)
            and (wanted.name_pattern is None or name[0] == wanted.name_pattern[0])
            and f"{queue}.".startswith(f"{wanted.queue or 'root'}.")
            and state in (wanted.states or [state])
            and job < (wanted.before or job + 1)
        ]
        assert [row.id for row in store.history.jobs(wanted, 70)] == expected[:70], wanted


def test_no_step_of_a_search_reads_much_of_the_table(file_store):
    fill(file_store)
    for wanted in filters():
        with instructions(file_store) as so_far:
            marks = [0, *(so_far() for _ in file_store.history.search(wanted, 20))]
        assert max(b - a for a, b in pairwise(marks)) < JOBS, wanted


def test_a_rare_value_is_found_by_its_index_in_one_step(file_store):
    fill(file_store)
    common = JobFilter("ann", "root.a", [JobState.SUCCEEDED], "train")
    for rare in [{"owner": "cy"}, {"queue": "root.b"}, {"states": [JobState.WAITING]}, {"name": "odd"}]:
        assert len(list(file_store.history.search(common._replace(**rare), 100))) == 1


def test_a_pattern_that_matches_nothing_reads_only_the_newest_rows(file_store):
    fill(file_store)
    queries = []
    file_store.database.set_trace_callback(queries.append)
    assert not any(file_store.history.search(JobFilter(name_pattern="*absent*"), 20))
    plans = [file_store.database.execute(f"EXPLAIN QUERY PLAN {query}").fetchone()[-1] for query in queries[4:]]
    assert plans and all("COVERING INDEX jobs_by_name" in plan or "CONSTANT" in plan for plan in plans), plans


def test_the_audit_log_is_not_read_beyond_the_period(file_store):
    with file_store.transaction():
        query = "INSERT INTO audit VALUES (?, ?, 'ann', '', '', '', '')"
        file_store.database.executemany(query, [(number, number // 10) for number in range(1, 200_000, 100)])
    pages = [file_store.audit.page(user=None, since=19_000, before=None, limit=1000)]
    while pages[-1].next:
        pages.append(file_store.audit.page(user=None, since=19_000, before=pages[-1].next, limit=1000))
    assert [len(page.entries) for page in pages] == [100, 0]
