"""What a grant becomes: new runs, or more room for runs that grow or resume."""

from treadle.core.demand import reshape, set_count, settle_slot
from treadle.core.entities import Ask, Node, Run
from treadle.core.jobs import RESUME, ask_for_tasks, ask_to_resume, growth_key, renew_lease, transition, withdraw
from treadle.core.lives import JOB_RUNNING, RUN_GRANTED, Trigger
from treadle.core.locality import count_down, may_narrow
from treadle.core.runs import change_state, count_state, hold, holding, occupy, set_end
from treadle.core.state import State
from treadle.model.jobs import MASTER_TASK
from treadle.model.resources import MEMORY


def grant(state: State, ask: Ask, nodes: list[Node]) -> None:
    job = ask.job
    if ask.grows is not None:
        _grow(state, ask, ask.grows)
        return
    if ask is job.main and (ask.master or job.spec.gang):
        job.attempt += 1
        if job.spec.gang:
            job.next_task = job.succeeded = 0
    for node in nodes:
        _start_run(state, ask, node)
    state.effects.jobs[job.id] = job
    if ask.wanted:
        ask.wanted -= 1
    ask.count -= 1
    if (ask.count > len(ask.claims)) != ask.in_line:
        set_count(state, ask, ask.count)
    if job.state is not JOB_RUNNING:
        job.started = state.now if job.started is None else job.started
        transition(state, job, Trigger.START)
    elif not job.has_slot:
        settle_slot(state, job)
    if ask is not job.main and (ask.nodes or ask.racks):
        for node in nodes:
            count_down(ask, node)
        if may_narrow(state, ask):
            reshape(state, ask)


def _start_run(state: State, ask: Ask, node: Node) -> None:
    job, now = ask.job, state.now
    run = Run(state.next_run, ask.stake, node, ask.size, ask.shape.size, now)
    state.next_run += 1
    state.runs[run.key] = job.runs[run.key] = run
    run.priority, run.request_id = ask.priority, ask.request_id
    run.memory_is_limit = ask.names_memory or MEMORY in (job.queue.settings.task_default or ())
    if ask.master:
        run.task, run.attempt, job.master_run = MASTER_TASK, job.attempt, run
        count_state(run)
        renew_lease(state, job)
    elif job.again:
        run.task, run.attempt, run.failures = job.again.popleft()
    else:
        run.task, run.attempt, run.failures = job.next_task, job.attempt or 1, job.failures
        job.next_task += 1
    if ask is job.main:
        state.effects.launched.append(run)
        if job.time_limit is not None:
            run.ends_at = now + job.time_limit
            state.timers.set(run, run.ends_at)
    else:
        run.state, run.ask = RUN_GRANTED, ask
        state.effects.granted.append(run)
        state.timers.set(run, now + state.scheduler.grant_expiry)
    occupy(state, run, new=True)


def _grow(state: State, ask: Ask, runs: list[Run]) -> None:
    job = ask.job
    resumed = job.asks.get(RESUME) is ask
    withdraw(state, job, RESUME if resumed else growth_key(runs[0]))
    for run in runs:
        if ask.grown is not None:
            run.memory_is_limit |= ask.grown.get(MEMORY) != run.size.get(MEMORY)
            run.size = ask.grown
        else:
            change_state(run, Trigger.RESUME)
        hold(state, run, holding(state, run))
        if run.time_left is not None:
            set_end(state, run, state.now + run.time_left)
            run.time_left = None
        state.effects.changed.append(run)
    if resumed:
        ask_to_resume(state, job)
        if not job.resuming:
            state.note(job, "Resumed.")
            ask_for_tasks(state, job)
    settle_slot(state, job)
