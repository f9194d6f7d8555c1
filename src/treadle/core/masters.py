"""What a job's master may ask of the core."""

from typing import Final

from treadle.core.access import require_trusted
from treadle.core.admission import MOST_GANG_MEMBERS, MOST_PRIORITY, MOST_TASKS, require_between
from treadle.core.demand import open_ask, reshape, set_count, stake_in
from treadle.core.endings import finish_by_master, stop_run
from treadle.core.entities import Ask, Job, Run
from treadle.core.feasible import check_size
from treadle.core.jobs import ask_key, ask_to_grow, growth_key, renew_lease, withdraw
from treadle.core.lives import Trigger
from treadle.core.runs import change_state, hold, occupy, vacate
from treadle.core.sizes import partition_of, task_size, with_default_memory
from treadle.core.state import State
from treadle.model.errors import Invalid, NotFound, Refused
from treadle.model.events import FinishJob, MasterEvent, ResizeRun, SetAsks, StartGrant
from treadle.model.jobs import ENDED_STATES, AskSpec, Outcome, RunState
from treadle.model.resources import GPUS, MEMORY, Resources, check_resources

MOST_ASKS: Final = 10_000


def _job_of(state: State, event: MasterEvent) -> Job:
    job = state.jobs.get(event.job)
    if job is None:
        raise Refused(f"Job {event.job} has ended, so its master should exit.")
    require_trusted(state, event.by, job.id, job.user, job.queue.path)
    if job.spec.master is None:
        raise Refused(f"Job {job.id} is a list of tasks. Only a job submitted with a master asks for its own.")
    if job.waiting_for:
        raise Refused(f"Job {job.id} still waits for other jobs. Ask again when they have ended.")
    alive = job.spec.master.unmanaged or (job.master_run is not None and job.master_run.outcome is None)
    if job.ending is not None or event.attempt != job.attempt or not alive:
        raise Refused(f"Attempt {event.attempt} of job {job.id} is over, so its master should exit.")
    return job


def _run_of(job: Job, run_id: int) -> Run:
    run = job.runs.get(run_id)
    if run is None or run is job.master_run:
        raise NotFound(
            f"Job {job.id} holds no grant {run_id}. It may have expired or been taken back; ask for another."
        )
    return run


def _size_and_partition(state: State, job: Job, spec: AskSpec) -> tuple[Resources, str]:
    partition = partition_of(job.queue, spec.partition or job.spec.partition)
    return task_size(state, job.queue, partition, spec.size or job.spec.size), partition


def on_set_asks(state: State, event: SetAsks) -> None:
    job = _job_of(state, event)
    require_between("The number of asks", len(event.asks) + len(job.asks), 0, 2 * MOST_ASKS)
    for spec in event.asks:
        require_between("An ask's count", spec.count, 0, MOST_GANG_MEMBERS if spec.gang else MOST_TASKS)
        require_between("An ask's priority", spec.priority, -MOST_PRIORITY, MOST_PRIORITY)
        require_between("An ask's request id", spec.request_id, -(2**63), 2**63 - 1)
        check_resources(spec.size)
        if spec.strict and spec.count and not (any(spec.nodes.values()) or any(spec.racks.values())):
            raise Invalid("A strict ask stays on its nodes and racks, so it must name some.")
        if spec.count:
            size, partition = _size_and_partition(state, job, spec)
            check_size(state, job.queue, job.spec, partition, size, spec.count if spec.gang else 1)
    renew_lease(state, job)
    job.progress = event.progress or job.progress  # Stored with the job's next change: it is not worth a sync.
    if event.avoid is not None and event.avoid != job.avoid:
        job.avoid = event.avoid
        state.effects.jobs[job.id] = job
        for ask in job.all_asks():
            reshape(state, ask)
    for spec in event.asks:
        set_ask(state, job, spec, *_size_and_partition(state, job, spec))
    for run_id in event.release:
        if (run := job.runs.get(run_id)) is not None and run is not job.master_run:
            run.ask = None
            stop_run(state, run, Outcome.KILLED, event.reason, state.scheduler.kill_grace)
    if len(job.asks) > MOST_ASKS // 10:
        _forget_met_asks(state, job)


def _forget_met_asks(state: State, job: Job) -> None:
    owed = {run.ask for run in job.runs.values()}
    for key in [key for key, ask in job.asks.items() if not ask.count and not ask.wanted and ask not in owed]:
        withdraw(state, job, key)


def restore_ask(state: State, job: Job, spec: AskSpec) -> None:
    """Its size stands, whatever the defaults are by now: rounded anew, two asks could become one."""
    partition = partition_of(job.queue, spec.partition)
    set_ask(state, job, spec, with_default_memory(state, job.queue, partition, spec.size), partition)


def set_ask(state: State, job: Job, spec: AskSpec, size: Resources, partition: str) -> None:
    priority = job.priority if spec.priority is None else spec.priority
    key = ask_key(priority, spec.request_id, size)
    members = spec.count if spec.gang else 1
    ask = job.asks.get(key)
    if ask is not None and (not spec.count or ask.members != members or ask.stake.pool.name != partition):
        withdraw(state, job, key)
        ask = None
    state.effects.jobs[job.id] = job
    if not spec.count:
        return
    new = ask is None
    ask = ask or Ask(stake_in(state, job, state.pool(partition)), size, priority, spec.request_id, state.now)
    if not ask.wanted:
        ask.since = state.now
    ask.members, ask.wanted, ask.strict = members, spec.count // members, spec.strict
    ask.names_memory = MEMORY in (spec.size or job.spec.size)
    ask.nodes = {name: count for name, count in spec.nodes.items() if count > 0}
    ask.racks = {name: count for name, count in spec.racks.items() if count > 0}
    if new:
        job.asks[key] = open_ask(state, ask)
    else:
        reshape(state, ask)
    set_count(state, ask, 0 if job.held else ask.wanted)
    _keep_room_for(state, job, ask.shape.size)


def _keep_room_for(state: State, job: Job, size: int) -> None:
    """Later masters must leave room for what this one has now been seen to need."""
    if (master := job.master_run) is not None and not state.lanes.fits(size, job.task_size):
        vacate(master)
        job.task_size = state.lanes.most(size, job.task_size)
        occupy(state, master, new=False)


def on_start_grant(state: State, event: StartGrant) -> None:
    job = _job_of(state, event)
    run = _run_of(job, event.run)
    renew_lease(state, job)
    if run.state is RunState.GRANTED:
        change_state(run, Trigger.START)
        run.ask = run.deadline = None
        state.effects.launched.append(run)


def on_resize_run(state: State, event: ResizeRun) -> None:
    job = _job_of(state, event)
    run = _run_of(job, event.run)
    if run.state is not RunState.RUNNING:
        raise Refused(f"Run {run.id} is {run.state}. Only a running task can be resized.")
    check_resources(event.size)
    size = task_size(state, job.queue, run.partition, run.size | event.size)
    if size.get(GPUS, 0) != run.size.get(GPUS, 0):
        raise Refused(
            "A running task keeps the GPUs that it started with. Start another task with the number you need."
        )
    check_size(state, job.queue, job.spec, run.partition, size, 1)
    if not state.lanes.fits(state.lanes.pack(size), run.node.total):
        raise Refused(f"Run {run.id} cannot grow beyond its node, {run.node.name}. Ask for less.")
    renew_lease(state, job)
    withdraw(state, job, growth_key(run))
    growth = state.lanes.minus(state.lanes.pack(size), run.held)
    at_once = {name: min(amount, size[name]) for name, amount in run.size.items()} if growth else size
    if at_once != run.size:
        run.memory_is_limit |= at_once.get(MEMORY) != run.size.get(MEMORY)
        run.size = at_once
        hold(state, run, state.lanes.pack(at_once))
        state.effects.changed.append(run)
    if growth:
        ask_to_grow(state, job, growth_key(run), [run], growth).grown = size


def on_finish_job(state: State, event: FinishJob) -> None:
    if event.state not in ENDED_STATES:
        raise Invalid(f"A job finishes as succeeded, failed or killed, not as {event.state}.")
    job = state.jobs.get(event.job)
    if job is not None and job.ending is event.state and job.attempt == event.attempt:
        return  # A repeated call.
    finish_by_master(state, _job_of(state, event), event.state, event.message)
