"""What a run holds, on its node and in the accounts, from its start to its end."""

import math

from treadle.core import past_use
from treadle.core.demand import count_master
from treadle.core.entities import Run
from treadle.core.lanes import LANE, MEMORY_SHIFT
from treadle.core.lives import RUN_LIFE, Trigger
from treadle.core.state import State
from treadle.model.jobs import MASTER_TASK, Outcome, RunState
from treadle.model.resources import MEMORY


def occupy(state: State, run: Run, new: bool) -> None:
    """A new run is given its devices; any other has them."""
    node, stake, held = run.node, run.stake, run.held
    pool, free = node.pool, node.free
    if new:
        run.gpus = node.take(held)
    else:
        node.change(held, run.gpus)
        if run in node.lasting:
            _uncount_lasting(run)
            _count_lasting(run)
    if node.open:
        pool.free += node.free - free
    pool.touch(node)
    node.runs[run.key] = run
    node.tiers = None
    if not stake.runs:
        stake.tier.running[stake] = None
    state.serial += 1
    stake.charge(held, 1, state.serial)
    if run.task == MASTER_TASK or run.outcome is not None or run.ends_at < math.inf:
        _count_particulars(run, 1)


def vacate(run: Run) -> None:
    node, stake, held = run.node, run.stake, run.held
    pool, free = node.pool, node.free
    node.change(-held, run.gpus)
    if node.open:
        pool.free += node.free - free
    pool.touch(node)
    pool.gain(node)
    del node.runs[run.key]
    node.tiers = None
    if run.task == MASTER_TASK or run.outcome is not None or run.ends_at < math.inf:
        _count_particulars(run, -1)
    stake.refund(held, 1)
    if not stake.runs:
        del stake.tier.running[stake]


def _count_particulars(run: Run, sign: int) -> None:
    node, pool = run.node, run.node.pool
    if run.ends_at < math.inf:
        pool.timed_runs += sign
    if run.outcome is not None:
        node.leaving += sign * run.held
        pool.vacating.pop(node, None)
        if node.leaving:
            pool.vacating[node] = None
        for account in run.stake.accounts:
            account.leaving += sign * run.held
    if run.task == MASTER_TASK:
        count_master(run.stake, run.held, sign)
        pool.count_master(node, run.held, run.job.task_size, sign)
        pool.wake_masters() if sign < 0 else pool.review_masters()


def holding(state: State, run: Run) -> int:
    """What a run of this size holds in its state."""
    size = state.lanes.pack(run.size)
    if run.state in (RunState.SUSPENDED, RunState.RESTING):
        size &= ~LANE
    if run.state is RunState.RESTING and not _asked_for_memory(run):
        size &= ~(LANE << MEMORY_SHIFT)  # It came with the CPUs, and the jobs that it waits for need their share too.
    return size


def _asked_for_memory(run: Run) -> bool:
    spec = run.job.spec
    return MEMORY in (spec.master.size if spec.master and run.task == MASTER_TASK else spec.size)


def hold(state: State, run: Run, held: int) -> None:
    past_use.before_change(state, run, held)
    vacate(run)
    run.held = held
    occupy(state, run, new=False)


def set_end(state: State, run: Run, deadline: float | None, outcome: Outcome | None = None) -> None:
    """The end of its time limit or, with an outcome, of its grace."""
    _count_particulars(run, -1)
    run.deadline, run.outcome = None, outcome
    run.ends_at = math.inf if deadline is None else deadline
    if deadline is not None:
        state.timers.set(run, deadline)
    _count_particulars(run, 1)
    run.node.pool.touch(run.node)
    run.node.pool.restless = run.stake.pool.restless = True


def change_state(run: Run, trigger: Trigger) -> None:
    if run in run.node.lasting:
        run.job.resting -= run.state is RunState.RESTING
        _uncount_lasting(run)
        run.node.pool.unclaimable = 0
    run.state = RUN_LIFE[run.state, trigger]
    if trigger is not Trigger.END:
        count_state(run)


def count_state(run: Run) -> None:
    if run.state in (RunState.RESTING, RunState.SUSPENDED) or (
        run.task == MASTER_TASK and run.state is RunState.RUNNING
    ):
        run.job.resting += run.state is RunState.RESTING
        _count_lasting(run)


def _count_lasting(run: Run) -> None:
    run.node.lasting[run] = (run.held, run.stake.accounts)
    for account in run.stake.accounts:
        account.lasting += run.held


def _uncount_lasting(run: Run) -> None:
    held, accounts = run.node.lasting.pop(run)
    for account in accounts:
        account.lasting -= held
