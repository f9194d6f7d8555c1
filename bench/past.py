"""Fills a store with ended jobs. The store writes one day of them, and SQL copies that to the other days."""

import random
import time

from msgspec import structs

from bench.rig import Rig, even_tree, size
from treadle.model.jobs import JobState, Outcome, RunState
from treadle.store.ledger import DAY

DAYS = 50


def ended_job_and_run():
    rig = Rig(even_tree([1])[0], 1, size(1, 4))
    rig.submit("ann", queue="a0", size=size(1, 4))
    [model] = rig.settle().launched
    run = structs.replace(model.record(), state=RunState.ENDED, outcome=Outcome.SUCCEEDED, exit_code=0)
    job = structs.replace(model.job.record(), state=JobState.SUCCEEDED, succeeded=1, exit_code=0)
    return job, structs.replace(run, cpu_seconds=9, peak_memory=9)


def fill(store, count, users, queues):
    """Jobs of up to an hour, evenly over the last 50 days. Each user keeps to three queues. The store must be empty."""
    (job, run), chance, each_day = ended_job_and_run(), random.Random(1), count // DAYS
    begin, jobs, runs = time.time() - DAYS * DAY - 3600, [], []
    for number in range(1, each_day + 1):
        started, user = begin + number * DAY / each_day, chance.randrange(len(users))
        ended, queue = started + chance.uniform(1, 3600), queues[(3 * user + chance.randrange(3)) % len(queues)]
        times = {"submitted": started, "started": started, "finished": ended}
        spec = structs.replace(job.spec, name=f"old-{number}", queue=queue)
        jobs.append(structs.replace(job, id=number, user=users[user], queue=queue, spec=spec, **times))
        runs.append(structs.replace(run, id=number, job=number, started=started, ended=ended))
    with store.transaction():
        store.put_jobs(jobs)
        store.put_runs(runs)
        store.ledger.close_runs((b, a.user, a.queue) for a, b in zip(jobs, runs, strict=True))
        _copy_to_later_days(store.database, each_day)
        store.next_job = store.next_run = each_day * DAYS + 1


def _copy_to_later_days(database, each_day):
    ids, seconds = f"n * {each_day}", f"n * {DAY}"
    moved = dict.fromkeys(("id", "job", "run"), ids) | {"day": "n"}
    moved |= dict.fromkeys(("submitted", "started", "finished", "ended"), seconds)
    in_records = {"jobs": ("id", "submitted", "started", "finished"), "runs": ("id", "job", "started", "ended")}
    days = f"WITH RECURSIVE days(n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM days WHERE n < {DAYS - 1})"
    tables = database.tables()
    for table in ("jobs", "specs", "runs", "spans", "usage_days"):
        values = {name: f"{name} + {moved[name]}" if name in moved else name for name in tables[table]}
        if fields := in_records.get(table):
            changes = (f"'$.{name}', json_extract(record, '$.{name}') + {moved[name]}" for name in fields)
            values["record"] = f"json_set(record, {', '.join(changes)})"
        query = f"{days} INSERT INTO {table} SELECT {', '.join(values.values())} FROM days CROSS JOIN {table}"
        if table == "usage_days":  # The first day's jobs lie on two dates.
            sums = (f"{name} = {name} + excluded.{name}" for name in tables[table][3:])
            query += f" WHERE true ON CONFLICT DO UPDATE SET {', '.join(sums)}"
        database.execute(query)
