"""Jobs, in words."""

import signal
import time

from treadle.cli.output import format_elapsed, format_time
from treadle.model.api import Why
from treadle.model.jobs import JobState, Outcome, RunRecord
from treadle.model.moments import localized
from treadle.model.views import JobInfo


def title(job: JobInfo) -> str:
    return f"Job {job.id} ({job.name})"


def task_counts(job: JobInfo) -> str:
    counts = {"running": job.running, "failed": job.failed}
    others = "".join(f", {count} {state}" for state, count in counts.items() if count)
    if job.spec.master is not None:  # How its tasks ended says little: a master stops those that it is done with.
        return f"{job.tasks} granted to its master{others}"
    return f"{job.succeeded} of {job.tasks} tasks succeeded{others}"


def outcome(job: JobInfo) -> str:
    """Of a job that has ended."""
    took = f" in {format_elapsed(job.finished - job.started)}" if job.started and job.finished else ""
    if job.state is JobState.SUCCEEDED:
        return f"{title(job)} succeeded{took}."
    ending = "was killed" if job.state is JobState.KILLED else f"failed with status {job.exit_code}"
    counts = f" {task_counts(job)}." if job.tasks > 1 and job.spec.master is None else ""
    return f"{title(job)} {ending}.{counts} {job.reason or ''}".strip()


def failure_cause(run: RunRecord) -> str:
    """What a shell means by the exit status of a run that failed by itself."""
    if run.outcome is not Outcome.FAILED or not run.exit_code:
        return ""
    if run.exit_code - 128 in set(signal.Signals):
        return f"Ended by {signal.Signals(run.exit_code - 128).name}."
    known = {126: "A command could not be run.", 127: "A command was not found."}
    return known.get(run.exit_code, f"It exited with status {run.exit_code}.")


def cause_fields(job: JobInfo) -> list[tuple[str, object]]:
    fields: list[tuple[str, object]] = []
    if refusal := job.waiting_on:
        fields += [("Cause", localized(refusal.text)), ("Until", refusal.until), ("Setting", refusal.setting)]
        fields += [("Ahead", refusal.ahead and f"job {refusal.ahead}")]
    return fields


def estimate_fields(why: Why) -> list[tuple[str, object]]:
    fields: list[tuple[str, object]] = []
    if estimate := why.estimate:
        fields += [("Estimate", estimate.text), ("Where", ", ".join(estimate.nodes))]
        if estimate.start is not None and estimate.start > time.time() + 1:
            fields += [("Start", format_time(estimate.start))]
    return fields
