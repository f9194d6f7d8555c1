import random
from contextlib import closing, suppress

import pytest
from msgspec import structs

from tests.store.test_store import job, run, tamper
from treadle.model.errors import Refused
from treadle.model.jobs import JobState, Outcome, RunState
from treadle.model.usage import UsageQuery
from treadle.store import backlog
from treadle.store.past import past_page
from treadle.store.store import Store
from treadle.store.usage import usage

JOBS, TASKS = (1, 2, 3), 6


def readings(store, dice):
    """All that can be asked about runs, but for the numbers of their changes."""
    history, (snapshot, _) = store.history, store.load() if dice.random() < 0.2 else (None, None)
    found = [snapshot and (snapshot.jobs, snapshot.runs, snapshot.next_run), past_page(store, 0, None, 999.0)]
    found.append({row.queue: row for row in usage(store, UsageQuery(since=0, until=999, by="queue"), 999.0).rows})
    for number in JOBS:
        task, after, limit = dice.randrange(TASKS), dice.randrange(dice.choice([5, 100])), dice.randint(1, 8)
        changed, cursor = [], 0
        while (page := history.runs_changed(number, after=cursor, limit=limit))[0]:
            assert len(page[0]) <= limit
            changed, cursor = changed + page[0], page[1]
        found += [
            (changed, history.job(number), history.intact_job(number), history.run(number, after)),
            (history.last_run(number, task), history.last_runs(number, task, task + 3)),
            (history.runs(number, after=after, limit=limit), history.runs(number, task=task, limit=limit)),
            history.unsuccessful_last_runs(number),
            history.unsuccessful_last_runs(number, after=after, limit=limit),
        ]
    return found


def some_changes(dice, jobs, runs, now):
    changed_jobs, changed_runs = {}, {}
    for _ in range(dice.randint(1, 4)):
        number = dice.choice(JOBS)
        changed_jobs[number] = structs.replace(jobs[number], next_task=now)
        if dice.random() < 0.03:
            changed_jobs[number].queue = f"root.q{now}"
        task, known = dice.randrange(TASKS), (runs | changed_runs).values()
        if live := [each for each in known if (each.job, each.task) == (number, task) and not each.ended]:
            outcome = dice.choice([None, Outcome.FAILED, Outcome.SUCCEEDED])
            end = {"state": RunState.ENDED, "ended": float(now), "outcome": outcome} if outcome else {}
            new = structs.replace(live[0], message=str(now), **end)
        else:
            new = run(max([0, *runs, *changed_runs]) + 1, task, job=number)
        changed_runs[new.id] = new
    return changed_jobs, changed_runs


@pytest.mark.parametrize("runs_of_a_job", [6, 1000])
def test_a_store_reads_the_same_as_one_that_files_at_once(store, location, tmp_path, monkeypatch, runs_of_a_job):
    monkeypatch.setattr(backlog, "RUNS_OF_A_JOB", runs_of_a_job)
    dice, jobs, runs, unfiled = random.Random(1), {number: job(number) for number in JOBS}, {}, 0
    with closing(Store(tmp_path / "plain/store.db")) as plain, closing(Store(location, read_only=True)) as reader:
        plain.database.execute("PRAGMA synchronous = OFF")
        for each in (store, plain):
            with each.transaction():
                each.put_jobs(jobs.values())
        for now in range(3, 70):
            changed_jobs, changed_runs = some_changes(dice, jobs, runs, now)
            fails = dice.random() < 0.1
            with suppress(ZeroDivisionError), store.transaction():
                store.put_changes(changed_jobs.values(), changed_runs.values())
                1 / (not fails)
            if not fails:
                jobs, runs = jobs | changed_jobs, runs | changed_runs
                with plain.transaction():
                    ended = [each for each in changed_runs.values() if each.ended]
                    plain.ledger.close_runs((each, "ann", jobs[each.job].queue) for each in ended)
                    plain.put_runs(changed_runs.values())
                    plain.put_jobs(changed_jobs.values())
            wanted = readings(plain, random.Random(now))
            assert readings(store, random.Random(now)) == wanted == readings(reader, random.Random(now))
            jobs = {each.id: each for each in store.load()[0].jobs} if dice.random() < 0.1 or fails else jobs
            unfiled += bool(store.backlog.jobs())
    assert unfiled > 30


def entries(store):
    return store.database.execute("SELECT COUNT(*) FROM backlog").fetchone()[0]


def test_a_quiet_job_does_not_keep_the_backlog_from_shrinking(store, monkeypatch):
    monkeypatch.setattr(backlog, "RUNS_OF_A_JOB", 10)
    quiet, busy = job(1), job(2)
    with store.transaction():
        store.put_changes([quiet, busy], [])
        store.put_changes([], [run(1, 0)])
    for number in range(2, 60):
        with store.transaction():
            store.put_changes([busy], [run(number, number, Outcome.SUCCEEDED, job=2)])
        assert entries(store) <= 20
    with store.transaction():
        store.put_changes([structs.replace(busy, state=JobState.SUCCEEDED)], [])
    assert entries(store) == 0
    assert store.database.execute("SELECT COUNT(*) FROM runs").fetchone()[0] == 59


def test_a_damaged_backlog_is_refused_with_the_fix(store, location):
    tamper(location, "INSERT INTO backlog VALUES (1, '{')")
    with pytest.raises(Refused, match="Restore it from a backup"):
        store.load()


def test_a_loss_that_is_undone_as_its_job_ends_counts_once(store):
    running, lost = job(1), structs.replace(run(1, 0, Outcome.LOST), ended=1802.0)
    done = structs.replace(lost, outcome=Outcome.SUCCEEDED, ended=7202.0)
    for jobs, runs in [([running], [run(1, 0)]), ([running], [lost])]:
        with store.transaction():
            store.put_changes(jobs, runs)
    with store.transaction():
        store.ledger.note_change(run(1, 0), 7202.0, resizable=False)
        store.put_changes([structs.replace(running, state=JobState.SUCCEEDED)], [done])

    assert usage(store, UsageQuery(since=0, until=9999), 9999.0).total.cpu_hours == 1.0
