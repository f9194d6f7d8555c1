"""What users do to jobs. Each handler makes all its checks before it changes anything."""

from msgspec import structs

from treadle.core import admission, endings, jobs, queue_tree, scheduler
from treadle.core.access import is_admin, require_manager, require_mover, require_trusted
from treadle.core.claims import drop_if_stuck
from treadle.core.demand import set_count, settle_slot
from treadle.core.entities import Job, Run
from treadle.core.lives import Trigger
from treadle.core.queues import Queue
from treadle.core.routing import choose_queue, named_queue, placed_queue, queue_for_retry
from treadle.core.runs import change_state, hold, holding, set_end
from treadle.core.seating import lifted, seat
from treadle.core.state import State
from treadle.model.errors import Invalid, NotFound, Refused
from treadle.model.events import (
    Caller,
    FailAttempt,
    Hold,
    JobEvent,
    Kill,
    Release,
    Rest,
    Resume,
    Retry,
    Submit,
    Suspend,
    Update,
    Wake,
)
from treadle.model.jobs import (
    EXIT_KILLED,
    EXIT_TREADLE_FAILED,
    JobRecord,
    JobSpec,
    JobState,
    Outcome,
    RunRecord,
    RunState,
)
from treadle.model.units import format_duration


def _job_of(state: State, event: JobEvent) -> Job:
    job = state.jobs.get(event.job)
    if job is None:
        raise NotFound(f"Job {event.job} has ended, or does not exist.")
    require_manager(state, event.by, job.id, job.user, job.queue.path)
    return job


def _live_job_of(state: State, event: JobEvent) -> Job:
    job = _job_of(state, event)
    if job.ending is not None:
        raise Refused(f"Job {job.id} is ending, and can no longer be changed.")
    return job


def on_submit(state: State, event: Submit) -> None:
    spec, by = event.spec, event.by
    admission.check_spec(spec)
    queue = choose_queue(state, by, spec)
    record = JobRecord(
        id=event.job,
        user=by.user,
        groups=by.groups,
        spec=spec,
        queue=queue.path,
        state=JobState.WAITING,
        size={},
        priority=0,
        time_limit=None,
        submitted=state.now,
    )
    _admit(state, by, queue, record, [], event.ended)


def on_retry(state: State, event: Retry) -> None:
    old, spec = event.record, event.spec
    require_trusted(state, event.by, old.id, old.user, old.queue)
    if old.id in state.jobs:
        raise Refused(f"Job {old.id} has not ended. Wait for it or kill it, then retry.")
    if old.state is JobState.SUCCEEDED:
        raise Refused(f"Job {old.id} succeeded, so there is nothing to retry. Submit it again to run it again.")
    if old.spec.master is not None and old.spec.master.unmanaged:
        raise Refused(f"Job {old.id} had an unmanaged master, which Treadle cannot start. Submit a new job.")
    _check_same_tasks(old.spec, spec)
    owner = Caller(old.user, old.groups, operator=is_admin(state, event.by), plain=event.by.plain)
    queue = queue_for_retry(state, owner, old, spec)
    record = structs.replace(
        old,
        spec=spec,
        queue=queue.path,
        state=JobState.WAITING,
        round=old.round + 1,
        succeeded=0 if spec.gang else old.succeeded,
        failed=0,
        failures=0,
        finished=None,
        exit_code=None,
        reason=None,
        held=False,
        asks=(),
    )
    job = _admit(state, owner, queue, record, event.last_runs, event.ended)
    state.note(job, f"Retried by {event.by.user}.")


def _check_same_tasks(old: JobSpec, new: JobSpec) -> None:
    admission.check_spec(new)
    for name in ("tasks", "gang", "one_per_node", "master"):
        if getattr(old, name) != getattr(new, name):
            raise Invalid(f"A job's `{name}` cannot be changed. Submit a new job instead.")


def _admit(
    state: State, owner: Caller, queue: Queue, record: JobRecord, runs: list[RunRecord], ended: dict[int, JobState]
) -> Job:
    admission.check_open(state, owner, queue)
    record.size, record.priority, record.time_limit = admission.terms_for(state, owner, queue, record.spec)
    if admission.is_full(queue):
        scheduler.run_to_rest(state)  # Jobs that can start right now do not count as waiting.
    record.waiting_for = _dependencies(state, record.id, record.spec, ended)
    dropped = admission.make_room(state, owner.user, queue, record.priority)
    queue_tree.attach(state, queue)
    job = state.effects.jobs[record.id] = seat(state, record, runs)
    for name in (*job.spec.prefer, *job.spec.avoid)[:10]:
        if state.nodes and not admission.is_place(state, name):
            state.note(job, admission.no_such_place(state, name))
    _take_ended(state, job, ended)
    endings.begin(state, job)
    _drop(state, dropped, job)
    return job


def _dependencies(state: State, job: int, spec: JobSpec, ended: dict[int, JobState]) -> tuple[int, ...]:
    others = tuple(dict.fromkeys((*spec.after, *spec.after_any)))
    for other in others:
        if other not in state.jobs and other not in ended and other != job:
            raise NotFound(f"There is no job {other} to wait for. `treadle ls` lists the jobs.")
    behind, seen = [job], {job}
    while behind and others:
        current = behind.pop()
        if current in others:
            raise Refused(f"Job {job} cannot wait for job {current}: they would wait for each other for ever.")
        behind += [each.id for each in state.dependents.get(current, ()) if each.id not in seen]
        seen.update(behind)
    return tuple(other for other in others if other in state.jobs)


def _take_ended(state: State, job: Job, ended: dict[int, JobState]) -> None:
    for other, outcome in ended.items():
        if other not in state.jobs:
            endings.dependency_ended(state, job, other, outcome)


def _drop(state: State, dropped: Job | None, newcomer: Job) -> None:
    if dropped is not None and dropped.finished is None:
        reason = f"Dropped from the full queue {dropped.queue.path} for job {newcomer.id}, which has a higher priority."
        endings.end_job(state, dropped, JobState.KILLED, EXIT_TREADLE_FAILED, reason, 0)


def on_update(state: State, event: Update) -> None:
    job, spec = _live_job_of(state, event), event.spec
    _check_same_tasks(job.spec, spec)
    owner = Caller(job.user, job.groups, operator=is_admin(state, event.by), plain=event.by.plain)
    queue = job.queue
    if spec.reservation != job.spec.reservation and spec.reservation:
        queue = choose_queue(state, owner, spec)
    elif spec.queue != job.spec.queue and spec.queue:
        # An administrator's move is taken as it stands. A user's must not be a way around the placement rules.
        queue = named_queue(state, spec.queue) if owner.operator else placed_queue(state, owner, spec)
    if queue is not job.queue:
        require_mover(state, event.by, job.id, job.user, job.queue, queue)
        admission.check_open(state, owner, queue)
    terms = admission.terms_for(state, owner, queue, spec)
    if job.runs and spec.no_preempt and (not job.spec.no_preempt or queue is not job.queue):
        raise Refused(f"Job {job.id} is running, perhaps on borrowed room. --no-preempt holds only from a job's start.")
    waits_anew = (spec.after, spec.after_any) != (job.spec.after, job.spec.after_any)
    if waits_anew and job.started is not None:
        raise Refused(f"Job {job.id} has started, so the jobs that it waits for cannot be changed.")
    waiting_for = _dependencies(state, job.id, spec, event.ended) if waits_anew else job.waiting_for
    dropped = None if queue is job.queue else admission.make_room(state, job.user, queue, terms.priority, moving=job)
    queue_tree.attach(state, queue)
    state.note(job, f"Updated by {event.by.user}: {_differences(job, queue, terms, spec)}.")
    old_limit = job.time_limit
    with lifted(state, [job]):
        job.queue, job.spec = queue, spec
        job.size, job.priority, job.time_limit = terms
    if job.time_limit != old_limit:
        for run in job.runs.values():
            if run.outcome is None and (spec.master is None or run is job.master_run):
                _move_time_limit(state, run, old_limit)
    if waits_anew:
        endings.forget_dependencies(state, job)
        job.waiting_for = waiting_for
        for other in waiting_for:
            state.dependents.setdefault(other, {})[job] = None
        _take_ended(state, job, event.ended)
    state.effects.jobs[job.id] = job
    endings.begin(state, job)
    _drop(state, dropped, job)


def _differences(job: Job, queue: Queue, terms: admission.Terms, spec: JobSpec) -> str:
    changes = [name for name in spec.__struct_fields__ if getattr(spec, name) != getattr(job.spec, name)]
    values = {
        "queue": queue.path,
        "priority": terms.priority,
        "time_limit": format_duration(terms.time_limit) if terms.time_limit else "none",
    }
    return ", ".join(f"{name} {values[name]}" if name in values else name for name in changes) or "no change"


def _move_time_limit(state: State, run: Run, old_limit: float | None) -> None:
    limit, suspended = run.job.time_limit, run.state is RunState.SUSPENDED
    if limit is None:
        left = None
    elif old_limit is None:
        left = limit - (state.now - run.started)
    else:
        left = limit - old_limit + (run.time_left or 0 if suspended else run.ends_at - state.now)
    if suspended:
        run.time_left = left
    else:
        set_end(state, run, None if left is None else state.now + max(left, 0))
    state.effects.changed.append(run)


def on_kill(state: State, event: Kill) -> None:
    job = _job_of(state, event)
    admission.require_between("The grace, in seconds,", event.grace, 0, admission.LONGEST_SECONDS)
    grace = state.scheduler.kill_grace if event.grace is None else event.grace
    endings.end_job(state, job, JobState.KILLED, EXIT_KILLED, event.reason or f"Killed by {event.by.user}.", grace)


def on_fail_attempt(state: State, event: FailAttempt) -> None:
    job, grace = _live_job_of(state, event), state.scheduler.kill_grace
    if job.spec.master is None:
        raise Refused(f"Job {job.id} has no master, so it has no attempt to fail. `treadle kill` ends it.")
    reason = f"{event.by.user} failed its attempt {event.attempt}."
    if job.spec.master.unmanaged:
        endings.end_job(state, job, JobState.FAILED, EXIT_TREADLE_FAILED, reason, grace)
    elif event.attempt > job.attempt:
        raise Refused(
            f"Attempt {event.attempt} of job {job.id} has not started. Fail it once it runs, or kill the job."
        )
    elif event.attempt == job.attempt and job.master_run is not None:
        jobs.close_masters_asks(state, job)
        endings.stop_run(state, job.master_run, Outcome.FAILED, reason, grace)


def on_hold(state: State, event: Hold | Release) -> None:
    job, held = _live_job_of(state, event), isinstance(event, Hold)
    if job.held == held:
        raise Refused(f"Job {job.id} is already held." if held else f"Job {job.id} is not held.")
    jobs.count_job(job, -1)
    job.held = held
    jobs.count_job(job, 1)
    for ask in job.asks.values():
        if ask.grows is None:
            set_count(state, ask, 0 if held else ask.wanted)
    if held and not job.runs and job.state is JobState.RUNNING:
        jobs.transition(state, job, Trigger.REQUEUE)
    jobs.ask_for_tasks(state, job)
    state.effects.jobs[job.id] = job
    state.note(job, f"{'Held' if held else 'Released'} by {event.by.user}.")


def on_suspend(state: State, event: Suspend) -> None:
    job = _live_job_of(state, event)
    if job.spec.master is not None:
        raise Refused(f"Job {job.id} has a master, which cannot be suspended. `treadle hold` stops its new tasks.")
    if job.state is JobState.WAITING:
        raise Refused(f"Job {job.id} is not running. `treadle hold` keeps it from starting.")
    if job.state is JobState.SUSPENDED and not job.resuming:
        raise Refused(f"Job {job.id} is already suspended.")
    jobs.close_asks(state, job)
    for run in list(job.runs.values()):
        if run.state in (RunState.RUNNING, RunState.RESTING):
            change_state(run, Trigger.SUSPEND)
            run.time_left = None if run.deadline is None else run.deadline - state.now
            set_end(state, run, None)
            hold(state, run, holding(state, run))
            drop_if_stuck(state, run.node)
            state.effects.changed.append(run)
    if job.state is JobState.RUNNING:
        jobs.transition(state, job, Trigger.SUSPEND)
    job.resuming = False
    state.effects.jobs[job.id] = job
    state.note(job, f"Suspended by {event.by.user}.")


def on_resume(state: State, event: Resume) -> None:
    job = _live_job_of(state, event)
    if job.state is not JobState.SUSPENDED:
        raise Refused(f"Job {job.id} is not suspended." + (" `treadle release` ends its hold." if job.held else ""))
    if not job.resuming:
        job.resuming = True
        state.effects.jobs[job.id] = job
        jobs.ask_to_resume(state, job)
        jobs.ask_for_tasks(state, job)


def on_rest(state: State, event: Rest) -> None:
    job = _job_of(state, event)
    if (run := job.runs.get(event.run)) is not None and run.state in (RunState.RUNNING, RunState.RESTING):
        jobs.withdraw(state, job, jobs.growth_key(run))
        if run.state is RunState.RUNNING:
            change_state(run, Trigger.REST)
            hold(state, run, holding(state, run))
            drop_if_stuck(state, run.node)
            settle_slot(state, job)
            state.effects.changed.append(run)


def on_wake(state: State, event: Wake) -> None:
    job = _job_of(state, event)
    run = job.runs.get(event.run)
    if run is not None and run.state is RunState.RESTING and jobs.growth_key(run) not in job.asks:
        jobs.ask_to_wake(state, run)
