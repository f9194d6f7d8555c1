"""The facts on the list of jobs, and on one job's page."""

import re
import shlex
from functools import partial
from itertools import islice
from typing import Final

from treadle.manager import jobs, listing
from treadle.manager.console.query import Page, Query
from treadle.manager.identity import Identity
from treadle.manager.manager import Manager
from treadle.manager.permissions import require_manage
from treadle.manager.privacy import may_read, shown_job, shown_runs
from treadle.manager.trend import waiting_jobs
from treadle.model.api import Why
from treadle.model.errors import Forbidden, TreadleError
from treadle.model.jobs import MASTER_TASK, JobState, Launch, Outcome, RunRecord
from treadle.model.resources import CPUS, MEMORY, format_resources
from treadle.model.units import format_duration
from treadle.model.views import Estimate, JobInfo
from treadle.store.history import JobFilter

_MOST_JOBS: Final = 50
_MOST_TASKS: Final = 500
_MOST_RUNS: Final = 6
_MOST_NOTES: Final = 20
_MOST_QUEUE_NAMES: Final = 200
_LINK: Final = re.compile(r"https?://[^\s#]+")  # No fragment: that could be a login link of its author's.
_BAD: Final = (Outcome.FAILED, Outcome.LOST, Outcome.TIMED_OUT)


async def job_list(manager: Manager, who: Identity, query: Query) -> Page:
    state, words = query.choice("state", set(JobState)), query.text("q")[:200]
    found, older, problem = [], None, None
    try:
        wanted = JobFilter(
            owner=query.text("user") or None,
            queue=jobs.queue_path(manager, query.text("queue")) if query.text("queue") else None,
            states=[JobState(state)] if state else (),
            name_pattern=f"*{words.replace('*', '?')}*" if words else None,
            before=query.number("before"),
        )
        page = await listing.job_page(manager, who, wanted, _MOST_JOBS)
        found, older = page.jobs, page.next
        if (number := query.number("q")) and wanted.before is None:
            by_id = (
                await listing.job_page(manager, who, wanted._replace(name_pattern=None, before=number + 1), 1)
            ).jobs
            found = [job for job in by_id if job.id == number] + [job for job in found if job.id != number]
    except TreadleError as error:  # A queue's name that is only half typed.
        problem = str(error)
    root = manager.core.root
    counts = {"waiting": waiting_jobs(root), "running": root.tally.running, "suspended": root.tally.suspended}
    counts = {} if words or query.text("user") or query.text("queue") else counts
    states = [("", "All"), *((each.value, each.capitalize(), counts.get(each)) for each in JobState)]
    values = {"jobs": found, "older": older, "problem": problem, "state": state, "states": states}
    return Page("Jobs", "jobs", values | {"user": who.caller.user})


async def one_job(manager: Manager, who: Identity, query: Query) -> Page:
    job = shown_job(manager.core, who, jobs.find(manager, who, query.parts[1]))
    estimate, history, core = await _estimate(manager, who, job), manager.store.history, manager.core
    may = {action: _may(manager, who, job, action) for action in ("kill", "move", "hold", "resume", "retry")}
    may["read"] = may_read(core, who, job)
    launch = history.launch(job.id) if may["read"] else None
    window = query.window(job.tasks, _MOST_TASKS)
    has_master = job.spec.master is not None and not job.spec.master.unmanaged
    last = {run.task: run for run in history.last_runs(job.id, window.first, window.end)}
    if has_master and (master := history.last_run(job.id, MASTER_TASK)):
        last[MASTER_TASK] = master
    failed = [run for run in last.values() if run.ended and run.outcome in _BAD]
    task = query.number("task")
    if task is None or not -has_master <= task < job.tasks:
        task = MASTER_TASK if has_master else failed[0].task if failed and job.ended else window.first
    chosen = history.last_run(job.id, task)
    runs = list({run.id: run for run in [*filter(None, [chosen]), *failed]}.values())[:_MOST_RUNS]
    record = core.jobs.get(job.id) or history.job(job.id)
    notes = jobs.timeline(manager, job)
    values = {
        "job": job,
        "may": may,
        "launch": launch,
        "command": launch and shlex.join(word[:1000] for word in launch.command[:200]),
        "facts": _facts(job, launch),
        "after": job.spec.after + job.spec.after_any,
        "estimate": estimate,
        "own_page": _own_page(manager, job, may["read"]),
        "queue_names": islice((path for path, queue in list(core.queues.items()) if queue.is_leaf), _MOST_QUEUE_NAMES),
        "window": window,
        "cells": [_cell(i, last.get(i)) for i in [*[MASTER_TASK] * has_master, *range(window.first, window.end)]],
        "task": task,
        "runs": shown_runs(core, who, job, runs),
        "stream": query.choice("stream", ("stdout", "stderr")),
        "round": record.round if record else 0,
        "peaks": _peaks(list(last.values())),
        "notes": notes[-_MOST_NOTES:],
        "earlier_notes": len(notes) > _MOST_NOTES,
    }
    link = query.link(first=window.first or None, task=None)
    values["task_link"] = f"{link}{'&' if '?' in link else '?'}task="
    return Page(f"Job {job.id}", "job", values)


async def _estimate(manager: Manager, who: Identity, job: JobInfo) -> Estimate | None:
    if job.waiting_on is None:
        return None
    ask = partial(jobs.why, manager, who, job, with_estimate=True)
    answer = await manager.sessions.slow.last((job.id, job.waiting_on.kind), ask)
    return answer.estimate if isinstance(answer, Why) else None


def _may(manager: Manager, who: Identity, job: JobInfo, action: str) -> bool:
    try:
        require_manage(manager.core, who, job, action)
    except Forbidden:
        return False
    return True


def _cell(index: int, run: RunRecord | None) -> tuple[int, str, str]:
    name = "Master" if index == MASTER_TASK else f"Task {index}"
    if run is None:
        return index, "", f"{name}: not started"
    state = run.outcome if run.ended and run.outcome else run.state
    return index, state, f"{name}: {state.replace('_', ' ')} on {run.node}"


def _peaks(runs: list[RunRecord]) -> list[tuple[str, float, float]]:
    """For each resource, the use and the size of the run that came nearest to its size."""
    measured: dict[str, list[tuple[float, float]]] = {MEMORY: [], CPUS: []}
    for run in runs:
        if run.peak_memory and run.size.get(MEMORY):
            measured[MEMORY].append((run.peak_memory, run.size[MEMORY]))
        if run.cpu_seconds is not None and run.ended and run.ended > run.started and run.size.get(CPUS):
            measured[CPUS].append((run.cpu_seconds / (run.ended - run.started), run.size[CPUS]))
    return [(name, *max(pairs, key=lambda pair: pair[0] / pair[1])) for name, pairs in measured.items() if pairs]


def _own_page(manager: Manager, job: JobInfo, trusted: bool) -> str | None:
    """The job's own port, an address in its master's progress, or the proxy for YARN's applications."""
    if job.address:
        return f"http://{job.address}/"
    if job.progress and not job.ended and (link := _LINK.search(job.progress.message)):
        return link[0]
    application = manager.store.applications.get(job.id) if job.spec.master and trusted else None
    if application and any(each.tracking_url for each in application.registrations.values()):
        from treadle.manager.yarn.proxy import tracking_url

        return tracking_url(manager, job.id, with_key=True)
    return None


def _facts(job: JobInfo, launch: Launch | None) -> list[tuple[str, object]]:
    spec = job.spec
    return [
        ("Folder", launch and launch.cwd),
        ("Progress", job.progress and job.progress.text),
        ("Master", spec.master and spec.master.size and format_resources(spec.master.size)),
        ("Each task", (spec.size or not spec.master) and format_resources(job.size)),
        ("Gang", spec.gang and "All tasks start together"),
        ("At a time", spec.max_parallel),
        ("Priority", job.priority),
        ("Time limit", job.time_limit and format_duration(job.time_limit)),
        ("Retries", spec.retries),
        ("Partition", spec.partition),
        ("Reservation", spec.reservation),
        ("Only on", ", ".join(spec.only[:20])),
        ("Requires", ", ".join(map("=".join, spec.require.items()))),
        ("Address", job.address),
    ]
