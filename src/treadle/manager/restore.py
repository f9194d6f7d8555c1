"""Builds a core from the store, without the jobs that it cannot take."""

import logging

from msgspec import structs

from treadle.core.cluster import Cluster
from treadle.model.events import Snapshot
from treadle.model.jobs import EXIT_TREADLE_FAILED, JobRecord, JobState
from treadle.store.store import Store

log = logging.getLogger("treadle.manager")


def restore(store: Store, now: float) -> Cluster:
    """Call it inside a transaction. It writes only to set jobs aside, so it works on a full disk."""
    snapshot, unloadable = store.load()
    try:
        core = Cluster(_with_jobs(snapshot, snapshot.jobs) if unloadable else snapshot, now)
    except Exception:
        Cluster(_with_jobs(snapshot, []), now)  # If this fails too, no job is to blame.
        unloadable |= _find_unloadable(snapshot, snapshot.jobs, now)
        core = Cluster(_with_jobs(snapshot, [job for job in snapshot.jobs if job.id not in unloadable]), now)
    for job, reason in unloadable.items():
        log.error("Job %d is set aside. %s", job, reason)
        store.set_aside(job, f"It was set aside when the manager started. {reason}")
    if unloadable:
        store.put_jobs([job.record() for job in core.jobs.values()])
    return core


def _with_jobs(snapshot: Snapshot, jobs: list[JobRecord]) -> Snapshot:
    ids = {job.id for job in jobs}
    jobs = [_without_lost_dependencies(job, ids) for job in jobs]
    return structs.replace(snapshot, jobs=jobs, runs=[run for run in snapshot.runs if run.job in ids])


def _without_lost_dependencies(job: JobRecord, live: set[int]) -> JobRecord:
    """To those that wait for it, a job that is set aside has failed."""
    if live.issuperset(job.waiting_for):
        return job
    lost = sorted(set(job.waiting_for).intersection(job.spec.after) - live)
    job = structs.replace(job, waiting_for=tuple(other for other in job.waiting_for if other in live))
    if lost:
        job.ending, job.exit_code = JobState.KILLED, EXIT_TREADLE_FAILED
        job.reason = f"It needed job {lost[0]} to succeed, which was set aside."
    return job


def _find_unloadable(snapshot: Snapshot, jobs: list[JobRecord], now: float) -> dict[int, str]:
    try:
        Cluster(_with_jobs(snapshot, jobs), now)
    except Exception as error:
        if len(jobs) == 1:
            return {jobs[0].id: f"It cannot be loaded: {error!r}."}
        half = len(jobs) // 2
        return _find_unloadable(snapshot, jobs[:half], now) | _find_unloadable(snapshot, jobs[half:], now)
    return {}
