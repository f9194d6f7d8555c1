"""How runs are stopped, what follows when one ends, and how a job finishes."""

from collections import deque
from typing import Final

from treadle.core import past_use, queue_tree
from treadle.core.demand import reshape, set_count, settle_slot
from treadle.core.entities import Job, Run, Try
from treadle.core.jobs import (
    RESUME,
    ask_for_tasks,
    ask_to_resume,
    close_asks,
    growth_key,
    leave_queue,
    renew_lease,
    transition,
    withdraw,
)
from treadle.core.lives import SUCCESS, Trigger
from treadle.core.runs import change_state, set_end, vacate
from treadle.core.state import State
from treadle.model.jobs import (
    EXIT_KILLED,
    EXIT_TIMED_OUT,
    EXIT_TREADLE_FAILED,
    MASTER_TASK,
    JobState,
    Outcome,
    RunState,
)
from treadle.model.nodes import NodeState

MOST_LAUNCH_TRIES: Final = 3
_ENDINGS: Final = {JobState.SUCCEEDED: Trigger.SUCCEED, JobState.FAILED: Trigger.FAIL, JobState.KILLED: Trigger.KILL}
_FAILURES: Final = frozenset({Outcome.FAILED, Outcome.LOST, Outcome.TIMED_OUT})


def stop_run(state: State, run: Run, outcome: Outcome, message: str, grace: float) -> None:
    if run.state is RunState.ENDED:
        return
    if run.state is RunState.GRANTED:
        end_run(state, run, outcome, None, message)
        return
    if run.state is not RunState.STOPPING:
        withdraw(state, run.job, growth_key(run))
        change_state(run, Trigger.STOP)
        run.message, run.time_left = message, None
        set_end(state, run, state.now + grace, outcome)
        if run.job.resuming and RESUME in run.job.asks:
            ask_to_resume(state, run.job)
            ask_for_tasks(state, run.job)
        settle_slot(state, run.job)
    elif state.now + grace < run.ends_at:
        set_end(state, run, state.now + grace, run.outcome)
    else:
        return
    state.effects.stopped.append(run)


def call_off_stop(state: State, run: Run) -> None:
    """It succeeded before the order came, as when its time limit passed while its node or the manager was away."""
    alone = not run.job.spec.gang and run.job.spec.master is None
    if run.job.ending is None and (run.outcome is Outcome.TIMED_OUT or (alone and run.outcome is Outcome.PREEMPTED)):
        set_end(state, run, None)


def stop_all(state: State, job: Job, outcome: Outcome, message: str, grace: float, but: Run | None = None) -> None:
    close_asks(state, job)
    for run in list(job.runs.values()):
        run.ask = None
        if run is not but:
            stop_run(state, run, outcome, message, grace)


def end_job(state: State, job: Job, ending: JobState, exit_code: int, reason: str | None, grace: float) -> None:
    """The job takes that state once its runs are gone."""
    _decide(state, job, ending, exit_code, reason)
    stop_all(state, job, Outcome.KILLED, reason or "Its job has ended.", grace)
    advance(state, job)


def _decide(state: State, job: Job, ending: JobState, exit_code: int, reason: str | None) -> None:
    if job.ending is None:
        job.ending, job.reason, job.deadline = ending, reason, None
        job.exit_code = job.exit_code or exit_code
        state.effects.jobs[job.id] = job


def finish_by_master(state: State, job: Job, ending: JobState, message: str | None) -> None:
    """The master has a grace in which to exit by itself."""
    exit_code = {JobState.SUCCEEDED: 0, JobState.FAILED: 1, JobState.KILLED: EXIT_KILLED}[ending]
    _decide(state, job, ending, exit_code, message)
    if (master := job.master_run) is not None:
        set_end(state, master, state.now + state.scheduler.grace)
        state.effects.changed.append(master)
    stop_all(state, job, Outcome.KILLED, "Its job has ended.", state.scheduler.kill_grace, but=master)
    advance(state, job)


def end_run(
    state: State, run: Run, outcome: Outcome, exit_code: int | None, message: str | None, launched: bool = True
) -> None:
    """A run that was told to stop keeps the outcome that it was stopped with, however it exits."""
    job = run.job
    # Only a death that was seen lets a preempted task run again.
    if run.outcome is not None and (outcome is not Outcome.LOST or run.outcome is not Outcome.PREEMPTED):
        outcome, message = run.outcome, run.message
    if outcome is SUCCESS or run.node.state is not NodeState.DOWN:  # Or it may be adopted, and end a second time.
        past_use.add(state, run)
    if state.held_otherwise:
        state.held_otherwise.pop(run, None)
    if run.node.growing:
        withdraw(state, job, growth_key(run))
    vacate(run)
    del state.runs[run.key], job.runs[run.key]
    change_state(run, Trigger.END)
    run.ended, run.deadline, run.outcome, run.exit_code, run.message = state.now, None, outcome, exit_code, message
    state.effects.ended.append(run)
    state.effects.jobs[job.id] = job
    if run.task == MASTER_TASK:
        _master_ended(state, job, run, launched)
    elif outcome is SUCCESS:
        job.succeeded += 1
    elif job.spec.master is not None:
        _masters_task_ended(state, job, run)
    elif job.spec.gang:
        _member_ended(state, job, run, launched)
    elif job.ending is None:
        _task_ended(state, job, run, launched)
    if job.resuming and job.ending is None:
        ask_to_resume(state, job)
    if not job.runs and job.state is JobState.RUNNING and job.ending is None:
        master = job.spec.master
        if run.again or job.held or (master is not None and not master.unmanaged):
            transition(state, job, Trigger.REQUEUE)
    advance(state, job)


def _may_retry(job: Job, failures: int, launched: bool) -> bool:
    return failures <= job.spec.retries and (launched or failures < MOST_LAUNCH_TRIES)


def _back_off(state: State, job: Job, failures: int) -> None:
    if job.deadline is None:
        state.timers.set(job, state.now + 2.0 ** (failures - 1))


def _status(run: Run) -> int:
    return EXIT_TIMED_OUT if run.outcome is Outcome.TIMED_OUT else run.exit_code or EXIT_TREADLE_FAILED


def _cause(job: Job, run: Run) -> str:
    who = "The master" if run.task == MASTER_TASK else "The task" if job.spec.tasks == 1 else f"Task {run.task}"
    return f"{who} failed: {run.message}" if run.message else f"{who} exited with status {run.exit_code}."


def _task_ended(state: State, job: Job, run: Run, launched: bool) -> None:
    if run.outcome in _FAILURES:
        run.failures += 1
        if not _may_retry(job, run.failures, launched):
            job.failed += 1
            if job.exit_code is None:
                job.exit_code, job.reason = _status(run), _cause(job, run)
            if job.spec.fail_fast:
                _decide(state, job, JobState.FAILED, _status(run), job.reason)
                stop_all(state, job, Outcome.KILLED, f"Task {run.task} had failed.", state.scheduler.kill_grace)
            return
    run.again = True
    again = Try(run.task, run.attempt + 1, run.failures)
    if launched:
        run_again(job, [again])
    else:
        job.cooling.append(again)
        _back_off(state, job, run.failures)


def run_again(job: Job, tries: list[Try]) -> None:
    if job.again is None:
        job.again = deque()
    job.again.extend(tries)


def _attempt_failed(state: State, job: Job, run: Run, launched: bool) -> None:
    job.failures += 1
    if not _may_retry(job, job.failures, launched):
        _decide(state, job, JobState.FAILED, _status(run), _cause(job, run))
    elif not launched:
        _back_off(state, job, job.failures)


def _member_ended(state: State, job: Job, run: Run, launched: bool) -> None:
    # Members that fail together make one failed attempt, not one each.
    undecided = job.ending is None  # Tested in place, mypyc would hold it to be None after the call too.
    if run.outcome in _FAILURES and undecided and run.failures == job.failures:
        _attempt_failed(state, job, run, launched)
        job.failed += job.ending is not None
        stop_all(state, job, Outcome.KILLED, f"Its gang was stopped. {_cause(job, run)}", state.scheduler.kill_grace)
    run.again = job.ending is None


def _master_ended(state: State, job: Job, run: Run, launched: bool) -> None:
    job.master_run = job.deadline = None
    if run.outcome is SUCCESS and job.ending is None and job.spec.master and job.spec.master.must_finish:
        run.outcome, run.message = Outcome.FAILED, "It exited with status 0, but had not finished its job."
    if run.outcome is SUCCESS:
        _decide(state, job, JobState.SUCCEEDED, 0, None)
    elif run.outcome in _FAILURES and job.ending is None:
        _attempt_failed(state, job, run, launched)
    run.again = job.ending is None
    job.avoid = ()
    stop_all(state, job, Outcome.KILLED, "Its master has ended.", state.scheduler.kill_grace)


def _masters_task_ended(state: State, job: Job, run: Run) -> None:
    job.failed += run.outcome in _FAILURES
    ask, run.ask = run.ask, None
    if ask is not None and ask.members == 1 and ask in job.asks.values():
        # The master never used the grant, so it still needs one.
        ask.wanted += 1
        if ask.strict:
            ask.nodes[run.node.name] = ask.nodes.get(run.node.name, 0) + 1
        reshape(state, ask)
        set_count(state, ask, 0 if job.held else ask.wanted)


def advance(state: State, job: Job) -> None:
    """Ends the job if nothing is left of it, and otherwise asks for what it needs next."""
    if job.finished is not None:
        return
    spec = job.spec
    if not job.runs:
        if job.ending is None and spec.master is None and job.succeeded + job.failed >= spec.tasks:
            _decide(state, job, JobState.FAILED if job.failed else JobState.SUCCEEDED, 0, job.reason)
        if job.ending is not None:
            _finish(state, job)
            return
    if job.resting or not job.has_slot:
        settle_slot(state, job)
    ask_for_tasks(state, job)


def _finish(state: State, first: Job) -> None:
    # A loop, since a failure may run down a chain of dependents of any length.
    ending = [first]
    while ending:
        job = ending.pop()
        assert job.ending is not None
        close_asks(state, job)
        transition(state, job, _ENDINGS[job.ending])
        job.finished, job.ending, job.deadline = state.now, None, None
        leave_queue(state, job)
        queue_tree.retire_if_idle(state, job.queue)
        del state.jobs[job.id]
        forget_dependencies(state, job)
        for dependent in state.dependents.pop(job.id, {}):
            if dependency_ended(state, dependent, job.id, job.state):
                ending.append(dependent)
            elif dependent.ending is None:
                begin(state, dependent)


def forget_dependencies(state: State, job: Job) -> None:
    for other in job.waiting_for:
        state.dependents.get(other, {}).pop(job, None)
    job.waiting_for = ()


def dependency_ended(state: State, job: Job, other: int, outcome: JobState) -> bool:
    """True if that dooms the job."""
    job.waiting_for = tuple(each for each in job.waiting_for if each != other)
    state.effects.jobs[job.id] = job
    if outcome is JobState.SUCCEEDED or other not in job.spec.after or job.ending is not None:
        return False
    verb = "failed" if outcome is JobState.FAILED else "was killed"
    _decide(state, job, JobState.KILLED, EXIT_TREADLE_FAILED, f"It needed job {other} to succeed, which {verb}.")
    return True


def begin(state: State, job: Job) -> None:
    """For a job that was just admitted, or that has one job less to wait for."""
    master = job.spec.master
    if master is not None and master.unmanaged and job.ending is None:
        job.attempt = job.attempt or 1
        renew_lease(state, job)
    advance(state, job)
