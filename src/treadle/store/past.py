"""Reads the jobs of a period, with their runs, a page at a time."""

from collections import defaultdict
from typing import Final

from treadle.model.jobs import JobRecord, RunRecord
from treadle.model.past import PastJob, PastPage, PastRun
from treadle.store.current import overlaid
from treadle.store.history import JOB_COLUMNS, JobRow, decode_run
from treadle.store.store import Store

JOBS_ON_A_PAGE: Final = 5000
RUNS_ON_A_PAGE: Final = 100_000  # Or those of one job.


def past_page(store: Store, since: float, before: int | None, now: float) -> PastPage:
    """Inside a transaction. YARN's clients get an id before they submit, so times only roughly follow ids."""
    database = store.database
    query = f"SELECT {JOB_COLUMNS} WHERE id < ? AND set_aside IS NULL ORDER BY id DESC LIMIT ?"
    rows = database.execute(query, (1 << 62 if before is None else before, JOBS_ON_A_PAGE)).fetchall()
    jobs = [job for row in rows if (job := JobRow(*row).decode_or_stand_in()).submitted >= since]
    if not jobs:
        return PastPage([], None)
    query = "SELECT job, COUNT(*) FROM runs WHERE job BETWEEN ? AND ? GROUP BY job"
    counts, total = dict(database.execute(query, (jobs[-1].id, jobs[0].id)).fetchall()), 0
    for place, job in enumerate(jobs):
        if (total := total + counts.get(job.id, 0)) > RUNS_ON_A_PAGE:
            del jobs[max(place, 1) :]
            break
    runs = defaultdict(list)
    query = "SELECT job, record FROM runs WHERE job BETWEEN ? AND ? ORDER BY job, id"
    for number, record in database.execute(query, (jobs[-1].id, jobs[0].id)):
        runs[number].append(decode_run(record))
    for number, unfiled in store.backlog.jobs().items():
        runs[number] = overlaid(runs[number], unfiled.runs.values())
    return PastPage([_past(job, [run for run in runs[job.id] if not run.round], now) for job in jobs], jobs[-1].id)


def _past(job: JobRecord, runs: list[RunRecord], now: float) -> PastJob:
    if job.spec.master and runs:
        last = max(run.attempt for run in runs)
        runs = [run for run in runs if run.attempt == last]
    return PastJob(
        id=job.id,
        user=job.user,
        groups=job.groups,
        spec=job.spec,
        queue=job.queue,
        size=job.size,
        submitted=job.submitted,
        runs=[
            PastRun(
                run.task,
                run.started,
                max((run.ended or now) - run.started, 0),
                run.outcome if run.ended else None,
                None if run.size == job.size else run.size,
            )
            for run in runs
        ],
    )
