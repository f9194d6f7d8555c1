"""Jobs, in words."""

import signal
import time

from treadle.cli.output import format_elapsed, format_time
from treadle.model.api import Why
from treadle.model.jobs import JobState, Outcome, RunRecord
from treadle.model.moments import localized
from treadle.model.text import as_configured
from treadle.model.views import JobInfo


def title(job: JobInfo) -> str:
    return f"Job {job.id} ({job.name})"


def cause(job: JobInfo) -> str:
    """Of its wait, with times in this machine's zone."""
    return as_configured(localized(job.waiting_on.text)) if job.waiting_on else ""


def waiting(job: JobInfo) -> str:
    return f"{title(job)} waits: {cause(job)}"


def done(job: JobInfo) -> str | None:
    if job.progress and job.progress.percent and job.state != "succeeded":  # Spark says 10% to its end.
        return f"{job.progress.percent:.0f}%"
    if (master := job.spec.master) and (master.must_finish or master.unmanaged):
        return None  # An application's workers are stopped when it is done, so how many succeeded says nothing.
    return f"{job.succeeded}/{job.tasks}"


def elapsed(job: JobInfo, now: float) -> str:
    """How long it ran, or else how long it has waited."""
    return format_elapsed((job.finished or now) - (job.started or job.submitted))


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


def next_steps(job: JobInfo) -> list[str]:
    """For a job that has ended with some of its tasks failed."""
    if job.tasks < 2 or not job.failed or job.state is JobState.SUCCEEDED or job.spec.master:
        return []
    return [
        f"See `treadle show {job.id} --failed` and `treadle logs {job.id} --failed`.",
        f"`treadle retry {job.id}` runs what is left.",
    ]


def failure_cause(run: RunRecord) -> str:
    """What a shell means by the exit status of a run that failed by itself."""
    if run.outcome is not Outcome.FAILED or not run.exit_code:
        return ""
    if run.exit_code - 128 in set(signal.Signals):
        return f"Ended by {signal.Signals(run.exit_code - 128).name}."
    known = {126: "A command could not be run.", 127: "A command was not found."}
    return known.get(run.exit_code, f"It exited with status {run.exit_code}.")


def cause_fields(job: JobInfo) -> list[tuple[str, object]]:
    if not (refusal := job.waiting_on):
        return []
    setting, ahead = as_configured(refusal.setting or ""), refusal.ahead and f"job {refusal.ahead}"
    return [("Cause", cause(job)), ("Until", refusal.until), ("Setting", setting), ("Ahead", ahead)]


def estimate_fields(why: Why) -> list[tuple[str, object]]:
    if not (estimate := why.estimate):
        return []
    start = estimate.start if (estimate.start or 0) > time.time() + 1 else None
    return [("Estimate", as_configured(localized(estimate.text))), ("Start", format_time(start))]
