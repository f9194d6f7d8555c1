"""A simulation's result, as `treadle simulate --json` prints it."""

from statistics import fmean
from typing import Final

from msgspec import Struct

from treadle.model.jobs import Outcome
from treadle.sim.history import REJECTED, JobStory, RunStory
from treadle.sim.player import Player
from treadle.sim.reservations import ReservationResult, results
from treadle.sim.traces.trace import TraceReport

SLOWDOWN_FLOOR: Final = 10.0
"""Seconds. Without it, a short wait for a very short job would outweigh all else."""


class Summary(Struct):
    jobs: int
    finished: int
    makespan: float
    mean_wait: float
    longest_wait: float
    mean_bounded_slowdown: float
    preemptions: int
    skipped: int = 0  # Rows of a trace.


class JobResult(Struct, gc=False):
    name: str
    user: str
    queue: str | None
    state: str
    submitted: float | None
    started: float | None
    finished: float | None
    waiting_on: str | None
    reason: str | None
    runs: list[RunStory]


class EventResult(Struct, omit_defaults=True):
    at: float
    do: str
    refused: str | None
    node: str | None = None
    job: str | None = None
    path: str | None = None
    reservation: str | None = None


class Report(Struct, omit_defaults=True):
    summary: Summary
    jobs: list[JobResult]
    events: list[EventResult]
    trace: TraceReport | None = None
    reservations: list[ReservationResult] = []


def report(player: Player, trace: TraceReport | None = None) -> Report:
    jobs = [_job_result(job) for job in player.jobs]
    events = [
        EventResult(
            each.plan.at,
            each.plan.do,
            each.refused,
            each.plan.node,
            each.plan.job,
            each.plan.path,
            each.plan.reservation,
        )
        for each in player.events
        if each.plan.do != "reserve"
    ]
    summary = summarize(jobs)
    summary.skipped = sum(each.count for each in trace.skipped) if trace else 0
    return Report(summary, jobs, events, trace, results(player.reservations, player.events, player.now))


def _job_result(job: JobStory) -> JobResult:
    if job.submitted is None:
        waiting_on: str | None = "It is submitted after the simulation's end."
    elif (refusal := job.waiting_on) is None:
        waiting_on = None
    else:
        waiting_on = f"{refusal.text} Setting: {refusal.setting}." if refusal.setting else refusal.text
    return JobResult(
        job.name,
        job.plan.by.user,
        job.queue,
        job.state,
        job.submitted,
        job.started,
        job.finished,
        waiting_on,
        job.reason,
        job.runs,
    )


def slowdown(job: JobResult) -> float:
    assert job.submitted is not None and job.started is not None and job.finished is not None
    return max((job.finished - job.submitted) / max(job.finished - job.started, SLOWDOWN_FLOOR), 1.0)


def summarize(jobs: list[JobResult]) -> Summary:
    submits, ends, waits, slowdowns = [], [], [], []
    for job in jobs:
        if job.submitted is None or job.state == REJECTED:
            continue
        submits.append(job.submitted)
        if job.finished is not None:
            ends.append(job.finished)
        if job.started is not None:
            waits.append(job.started - job.submitted)
            if job.finished is not None:
                slowdowns.append(slowdown(job))
    return Summary(
        jobs=len(jobs),
        finished=len(ends),
        makespan=max(ends) - min(submits) if ends else 0.0,
        mean_wait=fmean(waits) if waits else 0.0,
        longest_wait=max(waits, default=0.0),
        mean_bounded_slowdown=fmean(slowdowns) if slowdowns else 1.0,
        preemptions=sum(run.outcome is Outcome.PREEMPTED for job in jobs for run in job.runs),
    )
