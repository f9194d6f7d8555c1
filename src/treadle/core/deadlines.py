"""What happens when a deadline passes."""

from treadle.core import booked_queues, drains, endings, jobs, nodes, queue_tree, silence
from treadle.core.demand import reshape
from treadle.core.diary import Booking
from treadle.core.entities import Ask, Drain, Job, Node, Run
from treadle.core.pool import Bar, Pool
from treadle.core.queues import Queue
from treadle.core.runs import set_end
from treadle.core.state import State
from treadle.model.jobs import EXIT_TIMED_OUT, EXIT_TREADLE_FAILED, JobState, Outcome, RunState
from treadle.model.units import format_duration


def fire(state: State, including_now: bool) -> None:
    while (at := state.timers.earliest()) is not None and (at < state.now or (including_now and at == state.now)):
        match state.timers.pop():
            case Run() as run:
                _run_is_due(state, run)
            case Job() as job:
                _job_is_due(state, job)
            case Ask() as ask:
                reshape(state, ask)
            case Node() as node:
                if silence.has_expired(state, node):
                    timeout = format_duration(state.scheduler.node_timeout)
                    nodes.lose(state, node, f"Node {node.name} was lost: its agent was away for {timeout}.")
            case Drain() as drain:
                drains.empty(state, drain.node)
            case Queue() as queue:
                queue_tree.remove(state, queue)
            case Booking() as booking:
                booked_queues.follow(state, booking)
                if booking in state.diary.displaced:  # The tasks that kept it out may have ended.
                    state.diary.open_up(booking.spans)
                    state.diary.nodes_changed = True
            case Bar() as bar:
                bar.pool.restless = True
            case Pool() as pool:
                pool.unreviewed = True


def postpone(state: State, seconds: float) -> None:
    """Time in which the machine slept counts against no time limit, grace, lease or node."""
    timed: list[Job | Node | Run] = [*state.jobs.values(), *state.nodes.values(), *state.runs.values()]
    for each in timed:
        if each.deadline is None:
            continue
        if isinstance(each, Run):
            state.effects.changed.append(each)
        if isinstance(each, Run) and each.state is not RunState.GRANTED:
            set_end(state, each, each.deadline + seconds, each.outcome)
        else:
            state.timers.set(each, each.deadline + seconds)


def _run_is_due(state: State, run: Run) -> None:
    job, scheduler = run.job, state.scheduler
    if run.state is RunState.STOPPING:
        run.deadline = run.ends_at  # The agent kills it now, or when it reconnects, and says when it is gone.
        return
    if run.state is RunState.GRANTED:
        message = f"Its master did not start it within {format_duration(scheduler.grant_expiry)}."
        endings.end_run(state, run, Outcome.EXPIRED, None, message)
    elif job.ending is not None:
        endings.stop_run(state, run, Outcome.KILLED, "It ran on after finishing its job.", scheduler.kill_grace)
    else:
        _stop(state, run, Outcome.TIMED_OUT, f"It reached its time limit of {format_duration(job.time_limit or 0)}.")


def _stop(state: State, run: Run, outcome: Outcome, message: str) -> None:
    if run is run.job.master_run:
        jobs.close_masters_asks(state, run.job)
    endings.stop_run(state, run, outcome, message, state.scheduler.grace)


def _job_is_due(state: State, job: Job) -> None:
    master, grace = job.spec.master, state.scheduler.kill_grace
    if master is None or (job.master_run is None and not master.unmanaged):
        if job.cooling:
            endings.run_again(job, job.cooling)
        job.cooling = []
        jobs.ask_for_tasks(state, job)
        return
    silent = f"Its lease ran out: it was silent for {format_duration(master.lease)}."
    if job.master_run is not None:
        _stop(state, job.master_run, Outcome.FAILED, silent)
    elif job.time_limit is not None and state.now >= job.submitted + job.time_limit:
        reason = f"It reached its time limit of {format_duration(job.time_limit)}."
        endings.end_job(state, job, JobState.FAILED, EXIT_TIMED_OUT, reason, grace)
    else:
        endings.end_job(state, job, JobState.FAILED, EXIT_TREADLE_FAILED, f"The master failed. {silent}", grace)
