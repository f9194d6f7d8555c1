"""Puts a job and its runs into the accounts from their records, and takes them out again for a change."""

from collections.abc import Iterator
from contextlib import contextmanager

from treadle.core import endings, jobs, queue_tree
from treadle.core.demand import close_ask, settle_slot, stake_in
from treadle.core.entities import Job, Run, Try
from treadle.core.locality import where_of
from treadle.core.masters import restore_ask
from treadle.core.runs import count_state, holding, occupy, vacate
from treadle.core.sizes import partition_of, task_size, with_default_memory
from treadle.core.state import State
from treadle.model.jobs import MASTER_TASK, JobRecord, Outcome, RunRecord, RunState
from treadle.model.nodes import NodeState


def seat(state: State, record: JobRecord, runs: list[RunRecord]) -> Job:
    """`runs` are those of a snapshot."""
    job = state.jobs[record.id] = Job(record, queue_tree.revive(state, record.queue))
    _enter(state, job)
    for other in job.waiting_for:
        state.dependents.setdefault(other, {})[job] = None
    for run in runs:
        if run.state is not RunState.ENDED:
            seat_run(state, job, run)
        elif run.outcome is Outcome.LOST and (node := state.nodes.get(run.node)) and node.state is NodeState.DOWN:
            node.given_up[run.id] = run
    if job.spec.master is None and not job.spec.gang:
        again = [
            Try(run.task, run.attempt + 1, run.failures if run.round == job.round else 0)
            for run in runs
            if run.state is RunState.ENDED and (run.again or run.round < job.round)
        ]
        if again:
            endings.run_again(job, again)
    settle_slot(state, job)
    for ask in record.asks:
        restore_ask(state, job, ask)
    for granted in job.runs.values():
        if granted.state is RunState.GRANTED:
            _find_ask(state, job, granted)
    if job.master_run is not None and job.ending is None:
        jobs.renew_lease(state, job)
    if job.resuming and job.ending is None:
        jobs.ask_to_resume(state, job)
    return job


def _enter(state: State, job: Job) -> None:
    jobs.enter_queue(state, job)
    job.task_size = state.lanes.pack(job.size) if job.spec.master else 0


def seat_run(state: State, job: Job, record: RunRecord) -> None:
    stake = stake_in(state, job, state.pool(record.partition))
    run = Run(record.id, stake, state.nodes[record.node], record.size, 0, record.started)
    run.task, run.attempt, run.round, run.failures = record.task, record.attempt, record.round, record.failures
    run.gpus, run.state, run.outcome, run.message = record.gpus, record.state, record.outcome, record.message
    run.priority, run.request_id, run.time_left = record.priority, record.request_id, record.time_left
    run.memory_is_limit, run.address = record.memory_is_limit, record.address
    run.held = holding(state, run)
    if record.deadline is not None:
        state.timers.set(run, record.deadline)
        if run.state is not RunState.GRANTED:
            run.ends_at = record.deadline
    state.runs[run.key] = job.runs[run.key] = run
    count_state(run)
    if run.task == MASTER_TASK:
        job.master_run = run
    occupy(state, run, new=False)
    if run.gpus and not (job.spec.gang and run.task):
        run.node.pool.gpu_mix.note((state.lanes.pack(run.size), where_of(state, job.spec, job.user).require))


def _find_ask(state: State, job: Job, run: Run) -> None:
    """The ask that gets its count back if this grant expires."""
    run.ask = job.asks.get(jobs.ask_key(run.priority, run.request_id, run.size)) or jobs.met_ask(state, run)


@contextmanager
def lifted(state: State, changing: list[Job]) -> Iterator[None]:
    """Inside, the jobs are in no account or line, so their queue, spec and terms may change. Claims are given up."""
    kept = []
    for job in changing:
        growing = [(key, ask) for key, ask in job.asks.items() if ask.grows is not None]
        kept.append((job, job.queue, job.record().asks, growing))
        jobs.close_asks(state, job)
        for run in job.runs.values():
            vacate(run)
        jobs.leave_queue(state, job)
    yield
    for job, old_queue, asks, growing in kept:
        _enter(state, job)
        for run in job.runs.values():
            run.stake, run.held = stake_in(state, job, run.stake.pool), holding(state, run)
            occupy(state, run, new=False)
        for spec in asks:
            restore_ask(state, job, spec)
        for run in job.runs.values():
            if run.ask is not None:
                _find_ask(state, job, run)
        for key, ask in growing:
            runs = ask.grows or []  # What they lack is worked out again, since other resources may count now.
            lacking = state.lanes.minus(state.lanes.pack(ask.grown or runs[0].size), runs[0].held)
            jobs.ask_to_grow(state, job, key, runs, lacking).grown = ask.grown
        jobs.ask_for_tasks(state, job)
        queue_tree.retire_if_idle(state, old_queue)


def resize_asks(state: State, job: Job) -> None:
    """A master's ask that names no memory must keep the size that it would get now, or a new count would miss it."""
    moved = [
        (key, spec)
        for key, ask in job.asks.items()
        if ask.grows is None
        and with_default_memory(state, job.queue, ask.stake.pool.name, (spec := ask.spec()).size) != ask.size
    ]
    for key, _ in moved:
        jobs.withdraw(state, job, key)
    for _, spec in moved:
        restore_ask(state, job, spec)
    for run in job.runs.values() if moved else ():
        if run.ask is not None:
            _find_ask(state, job, run)


def follow_memory_share(state: State) -> None:
    """Tasks that name no memory take their CPUs' share, which changes with the nodes."""
    state.ratios_changed = False
    ratios = {name: min(pool.memory_ratios) for name, pool in state.pools.items() if pool.memory_ratios}
    if ratios == state.memory_per_cpu:
        return
    state.memory_per_cpu = ratios
    for job in state.jobs.values() if state.default_memory else ():
        size = task_size(state, job.queue, partition_of(job.queue, job.spec.partition), job.spec.size)
        resized = size != job.size
        if resized:
            job.size = size
            state.effects.jobs[job.id] = job
        resize_asks(state, job)
        if job.main is not None and (resized or job.main.master):
            close_ask(state, job.main)
            job.main = None
            if job.spec.master and job.master_run is None:
                job.task_size = state.lanes.pack(size)
            jobs.ask_for_tasks(state, job)
