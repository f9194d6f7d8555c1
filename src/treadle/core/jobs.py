"""A job's place in its queue, and the asks that it holds."""

from typing import Final

from treadle.core.demand import close_ask, drop_stakes, open_ask, set_count, settle_slot, stake_in
from treadle.core.entities import Ask, AskKey, Job, Run
from treadle.core.lives import JOB_LIFE, JOB_RUNNING, JOB_SUSPENDED, Trigger
from treadle.core.queues import Tally
from treadle.core.sizes import partition_of, task_size
from treadle.core.state import State
from treadle.model.jobs import JobState, RunState
from treadle.model.resources import MEMORY, Resources

RESUME: Final[AskKey] = ("resume", 0, 0, ())


def ask_key(priority: int, request_id: int, size: Resources) -> AskKey:
    return ("tasks", priority, request_id, tuple(sorted(item for item in size.items() if item[1])))


def growth_key(run: Run) -> AskKey:
    return ("grow", 0, run.id, ())


def count_job(job: Job, sign: int) -> None:
    waiting, running = job.state is JobState.WAITING, job.state is JOB_RUNNING
    for tally in job.tallies:
        tally.jobs += sign
        tally.waiting += sign * (waiting and not job.held)
        tally.running += sign * running
        tally.suspended += sign * (job.state is JOB_SUSPENDED)
        tally.held += sign * job.held


def transition(state: State, job: Job, trigger: Trigger) -> None:
    count_job(job, -1)
    job.state = JOB_LIFE[job.state, trigger]
    job.resuming = False
    count_job(job, 1)
    settle_slot(state, job)
    state.effects.jobs[job.id] = job


def enter_queue(state: State, job: Job) -> None:
    queue = job.queue
    queue.jobs[job.id] = job
    job.tallies = [each.tally for each in queue.lineage]
    job.tallies += [tallies.setdefault(job.user, Tally()) for tallies in (queue.user_tallies, state.user_tallies)]
    count_job(job, 1)
    for tally in job.tallies:
        tally.slots += job.has_slot
    for each in queue.lineage:
        each.deadline = None


def leave_queue(state: State, job: Job) -> None:
    """For a job that holds nothing and asks for nothing."""
    drop_stakes(state, job)
    count_job(job, -1)
    for tally in job.tallies:
        tally.slots -= job.has_slot
        for account in tally.parked if job.has_slot else ():
            account.wake()
    job.tallies = []
    del job.queue.jobs[job.id]
    for tallies in (job.queue.user_tallies, state.user_tallies):
        if not tallies[job.user].jobs:
            del tallies[job.user]


def close_asks(state: State, job: Job) -> None:
    if job.asks:
        state.effects.jobs[job.id] = job  # A master's asks are in its record.
    # Claims go first: dropping one may cost the job its slot, which reshapes its other asks.
    for ask in job.all_asks():
        set_count(state, ask, 0)
    for ask in job.all_asks():
        close_ask(state, ask)
    job.main, job.asks = None, {}


def close_masters_asks(state: State, job: Job) -> None:
    """Its tasks run on until it is gone, so those that asked to wake still want to."""
    waking = [run for ask in job.asks.values() for run in ask.grows or () if run.state is RunState.RESTING]
    close_asks(state, job)
    for run in waking:
        ask_to_wake(state, run)


def withdraw(state: State, job: Job, key: AskKey) -> None:
    if (ask := job.asks.get(key)) is not None:
        close_ask(state, ask)
        del job.asks[key]


def ask_for_tasks(state: State, job: Job) -> None:
    """Writes the ask that Treadle keeps for a list of tasks, a gang or a master."""
    spec = job.spec
    if job.held or job.ending or job.waiting_for or job.state is JOB_SUSPENDED:
        count = 0
    elif spec.gang or spec.master:
        count = int(not job.runs and job.deadline is None and not (spec.master and spec.master.unmanaged))
    else:
        count = spec.tasks - job.next_task + len(job.again or ())
        if spec.max_parallel is not None:
            count = max(min(count, spec.max_parallel - len(job.runs)), 0)
    if job.main is None and count:
        job.main = _main_ask(state, job)
    if job.main is not None and count != job.main.count:
        set_count(state, job.main, count)


def _main_ask(state: State, job: Job) -> Ask:
    spec = job.spec
    pool = state.pool(partition_of(job.queue, spec.partition))
    size = task_size(state, job.queue, pool.name, spec.master.size) if spec.master else job.size
    ask = Ask(stake_in(state, job, pool), size, job.priority, 0, state.now)
    ask.master = spec.master is not None
    ask.names_memory = MEMORY in (spec.master.size if spec.master else spec.size)
    ask.members = spec.tasks if spec.gang else 1
    racks = {name for each in state.pools.values() for name in spec.prefer if name in each.racks}
    for name in spec.prefer:
        # Never counted down to nothing, also with retries: the preference holds for every task.
        (ask.racks if name in racks else ask.nodes)[name] = 1 << 60
    return open_ask(state, ask)


def met_ask(state: State, run: Run) -> Ask:
    """The ask that this grant answered, with nothing left to want."""
    ask = open_ask(state, Ask(run.stake, run.size, run.priority, run.request_id, run.started))
    run.job.asks[ask_key(run.priority, run.request_id, run.size)] = ask
    return ask


def ask_to_grow(state: State, job: Job, key: AskKey, runs: list[Run], amount: int) -> Ask:
    withdraw(state, job, key)
    stake = runs[0].stake
    ask = Ask(stake, state.lanes.unpack(amount), job.priority, key[2], state.now)
    ask.grows, ask.members = runs, len(runs)
    job.asks[key] = open_ask(state, ask)
    set_count(state, ask, 1)
    return ask


def ask_to_wake(state: State, run: Run) -> None:
    ask_to_grow(state, run.job, growth_key(run), [run], state.lanes.pack(run.size) - run.held)


def ask_to_resume(state: State, job: Job) -> None:
    """The suspended runs go on together; after an update has left them unlike, one kind after another."""
    withdraw(state, job, RESUME)
    runs = [run for run in job.runs.values() if run.state is RunState.SUSPENDED]
    if not runs:
        transition(state, job, Trigger.RESUME if job.runs else Trigger.REQUEUE)
        return
    first = runs[0]
    alike = runs if job.spec.gang else [run for run in runs if run.size == first.size and run.stake is first.stake]
    ask_to_grow(state, job, RESUME, alike, state.lanes.pack(first.size) - first.held)


def renew_lease(state: State, job: Job) -> None:
    """An unmanaged master has no run to carry its time limit, so its lease ends there at the latest."""
    master = job.spec.master
    assert master is not None
    deadline = state.now + master.lease
    if master.unmanaged and job.time_limit is not None:
        deadline = min(deadline, job.submitted + job.time_limit)
    state.timers.set(job, deadline)
