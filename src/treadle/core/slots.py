"""With `slots_by_arrival`, waiting jobs take the places under `max_running_jobs` in turn, before they have room."""

from heapq import heapify, heappop, heappush

from treadle.core.demand import settle_slot
from treadle.core.entities import Job
from treadle.core.gates import RunningJobs
from treadle.core.master_limits import follow_moving_caps
from treadle.core.queues import Tally
from treadle.core.state import State
from treadle.model.jobs import JobState


def seat_waiting_jobs(state: State) -> None:
    """Before a pass, with the gates up to date. A job that finds a limit full stands in that limit's line."""
    if state.seated_under is not state.settings:
        matters = state.seated_under.scheduler.slots_by_arrival or state.scheduler.slots_by_arrival
        state.seated_under = state.settings
        state.slot_lines.clear()
        jobs = state.jobs.values() if matters else ()
        state.to_seat = {job: None for job in jobs if job.seated or state.scheduler.slots_by_arrival}
    if not state.to_seat and not state.slot_lines:
        return
    changed, state.to_seat = state.to_seat, {}
    for job in changed:
        if job.seated:
            job.seated = False
            settle_slot(state, job)
    if not state.scheduler.slots_by_arrival:
        return
    due = [job.id for job in changed]
    heapify(due)
    opened = [tally for tally, (most, _) in state.slot_lines.items() if tally.slots < most]
    while (first := _take_first(state, due, opened)) is not None:
        if (waiting := state.jobs.get(first)) is not None:
            _seat(state, waiting)
    for pool in state.pool_order:
        follow_moving_caps(pool)


def _take_first(state: State, due: list[int], opened: list[Tally]) -> int | None:
    lines = [due] if due else []
    for tally in opened:
        most, line = state.slot_lines.get(tally, (0, []))
        if line and tally.slots < most:
            lines.append(line)
        elif not line:
            state.slot_lines.pop(tally, None)
    return heappop(min(lines, key=lambda line: line[0])) if lines else None


def _seat(state: State, job: Job) -> None:
    ask = next((ask for ask in job.all_asks() if ask.in_line), None)
    if ask is None or job.has_slot or job.state is not JobState.WAITING:
        return
    for gate in ask.stake.all_gates():
        if isinstance(gate, RunningJobs) and gate.tally.slots >= gate.most:
            heappush(state.slot_lines.setdefault(gate.tally, (gate.most, []))[1], job.id)
            return
    job.seated = True
    settle_slot(state, job)
