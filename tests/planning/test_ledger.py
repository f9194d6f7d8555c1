from collections import defaultdict
from pathlib import Path
from random import Random

import pytest
from msgspec import structs

from treadle.model.jobs import JobRecord, JobSpec, JobState, Outcome, RunRecord, RunState
from treadle.model.settings import HistorySettings
from treadle.model.usage import UsageQuery
from treadle.store.pruning import Sweep
from treadle.store.usage import usage

HOUR, DAY, GIB = 3600, 86400, 1 << 30
T = 20_000.0 * DAY


def begin(store, number, started, user="ann", queue="root.a", **size):
    job = JobRecord(
        id=number, user=user, groups=(), spec=JobSpec(name=f"j{number}"), queue=queue, state=JobState.RUNNING,
        size=size, priority=0, time_limit=None, submitted=started,
    )  # fmt: skip
    run = RunRecord(
        id=number, job=number, task=0, attempt=1, round=0, node="n", partition="default", size=size, gpus=(),
        state=RunState.RUNNING, started=started,
    )  # fmt: skip
    store.put_jobs([job])
    store.put_runs([run])
    return job, run


def change(store, run, at, **fields):
    run = structs.replace(run, **fields)
    store.ledger.note_change(run, at, resizable=True)
    store.put_runs([run])
    return run


def end(store, job, run, at, **measured):
    run = structs.replace(run, state=RunState.ENDED, outcome=Outcome.SUCCEEDED, ended=at, **measured)
    store.ledger.close_runs([(run, job.user, job.queue)])
    store.put_runs([run])
    store.put_jobs([structs.replace(job, state=JobState.SUCCEEDED, finished=at)])


def ask(store, since, until, now=T + 100 * DAY, **query):
    with store.transaction():
        return usage(store, UsageQuery(since=since, until=until, **query), now)


def test_any_period_gives_the_sum_of_each_runs_overlap(store):
    dice, now, runs = Random(1), T + 12.3 * DAY, []
    with store.transaction():
        for number in range(1, 150):
            start = T + dice.choice([dice.uniform(0, 8), dice.randrange(8)]) * DAY
            stop = start + dice.choice([60, HOUR, DAY, 3.5 * DAY, 99 * DAY])
            user, queue = dice.choice("xyz"), dice.choice(["root.a", "root.a.b", "root.a-b", "root.ab"])
            job, run = begin(store, number, start, user, queue, cpus=dice.randint(1, 9), gpus=0.5)
            if stop < now:
                end(store, job, run, stop)
            runs.append(({"job": number, "user": user, "queue": queue}, start, min(stop, now), run.size["cpus"]))
    for _ in range(60):
        since = T + dice.choice([dice.uniform(-1, 11), dice.randrange(11)]) * DAY
        until, by = since + dice.choice([HOUR, DAY, 2.5 * DAY, 50 * DAY]), dice.choice(["user", "queue", "job"])
        user, queue = dice.choice([None, "x"]), dice.choice([None, "root.a"])
        expected = defaultdict(float)
        for keys, start, stop, cpus in runs:
            wanted = user in (None, keys["user"]) and (not queue or keys["queue"] in ("root.a", "root.a.b"))
            if wanted and (seconds := min(stop, until) - max(start, since)) > 0:
                expected[keys[by]] += cpus * seconds / HOUR
        found = ask(store, since, until, now, by=by, user=user, queue=queue)
        assert {getattr(row, by): row.cpu_hours for row in found.rows} == pytest.approx(expected)
        assert found.total.cpu_hours == pytest.approx(sum(expected.values())) and not found.notes


def test_a_run_counts_with_what_it_held_at_each_time(store):
    with store.transaction():
        job, run = begin(store, 1, T, cpus=2, memory=GIB, gpus=1)
        run = change(store, run, T + HOUR, size=run.size | {"cpus": 4})
        run = change(store, run, T + 2 * HOUR, state=RunState.SUSPENDED)
    store.ledger.forget()  # As a restart does.
    live = ask(store, T, T + DAY, now=T + 4 * HOUR).total
    assert (live.cpu_hours, live.memory_gib_hours, live.gpu_hours, live.cpu_hours_used) == (6, 4, 4, None)
    with store.transaction():
        run = change(store, run, T + 5 * HOUR, state=RunState.RUNNING)
        end(store, job, run, T + 6 * HOUR, cpu_seconds=5.0 * HOUR, peak_memory=GIB // 4)
        end(store, *begin(store, 2, T, cpus=1), T + HOUR)
    whole = ask(store, T, T + DAY).total
    assert (whole.cpu_hours, whole.cpu_hours_used, whole.cpu_used_percent) == (11, 5, 50)
    assert (whole.memory_gib_hours, whole.memory_gib_hours_used, whole.memory_used_percent) == (6, 1.5, 25)
    assert ask(store, T + HOUR, T + 3 * HOUR).total.cpu_hours_used == 2
    limited = ask(store, T, T + DAY, by="job", limit=1)
    assert ([row.name for row in limited.rows], limited.more, limited.total.cpu_hours) == (["j1"], 1, 11)


def test_whole_days_outlast_pruning_and_the_rest_is_said_to_be_incomplete(store):
    with store.transaction():
        end(store, *begin(store, 1, T + HOUR, cpus=1), T + 3 * HOUR)
        sweep = Sweep(store, HistorySettings(keep=DAY), T + 9 * DAY)
        while sweep.step():
            pass
    whole = ask(store, T, T + DAY)
    assert (whole.total.cpu_hours, whole.notes) == (2, [])
    assert "pruned" in ask(store, T + 1, T + DAY).notes[0] and ask(store, T, T + DAY, by="job").notes


def test_a_run_that_comes_back_from_being_lost_counts_once(store):
    with store.transaction():
        job, run = begin(store, 1, T, cpus=1)
        end(store, job, run, T + HOUR)
        end(store, job, change(store, run, T + 2 * HOUR), T + 3 * HOUR)
    assert [ask(store, T, T + DAY, by=by).total.cpu_hours for by in ("user", "job")] == [3, 3]


def test_the_largest_jobs_are_found_without_reading_the_others_into_python(store):
    with store.transaction():
        for number in range(1, 300):
            end(store, *begin(store, number, T + DAY - number, cpus=1), T + DAY + number)
        job, run = begin(store, 300, T + DAY, cpus=1)
        end(store, job, run, T + DAY + 400)  # Only with its second run is it among the largest.
        store.put_jobs([job])
        store.put_runs([structs.replace(run, id=301, task=1, started=T + DAY + 400)])
    rows = []
    if isinstance(store.location, Path):
        store.database.row_factory = lambda _, row: rows.append(row) or row
    found = ask(store, T, T + 2 * DAY, now=T + DAY + 597, by="job", limit=3)
    assert ([row.job for row in found.rows], found.more) == ([299, 300, 298], 297)
    assert found.total.cpu_hours == pytest.approx((299 * 300 + 597) / HOUR)
    assert len(rows) < 30
