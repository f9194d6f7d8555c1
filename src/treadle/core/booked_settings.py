"""Refuses new settings under which an admitted reservation would not have its room."""

import math

from treadle.core.accounts import QueueShare
from treadle.core.diary import Plan, gone_by
from treadle.core.entitlements import refresh_lineage
from treadle.core.planner import capacity
from treadle.core.state import State
from treadle.model.errors import Refused, listed
from treadle.model.resources import format_resources


def require_room_for_reservations(state: State, paper: State) -> None:
    """`paper` has those queues of the new settings that bear on it, and nothing else."""
    for name, pool in state.pools.items():
        paper.pool(name).total = paper.lanes.pack(state.lanes.unpack(pool.total))
    live: dict[tuple[str, str], list[str]] = {}
    for booking in state.diary.bookings.values():
        if not booking.is_over(state.now):
            live.setdefault((booking.record.queue, booking.record.partition), []).append(booking.label)
    problems = [
        f"Queue {path} {problem}. Its reservations: {listed(labels)}."
        for (path, partition), labels in live.items()
        if (problem := _problem(state, paper, path, partition))
    ]
    if problems:
        raise Refused("\n".join([*problems, "Delete or shrink them, or let them end; then apply this."]))


def _problem(state: State, paper: State, path: str, partition: str) -> str | None:
    old, new, plan = state.queues[path], paper.queues.get(path), state.diary.plans.get((path, partition))
    if new is None or not new.settings.reservable:
        return "would no longer be reservable"
    if plan is None:
        return None
    refresh_lineage(state, old)
    refresh_lineage(paper, new)
    lanes = paper.lanes
    ahead = state.lanes.least(plan.booked.peak(state.now, math.inf), capacity(old, partition))
    booked, bookable = lanes.pack(state.lanes.unpack(ahead)), capacity(new, partition)
    if short := lanes.present(lanes.minus(booked, bookable)):
        have, need = (format_resources(lanes.unpack(each & short, short)) for each in (bookable, booked))
        return f"could book only {have}, but has booked {need} at once"
    ceiling = state.lanes.pack(lanes.unpack(new.shares[partition].ceiling))
    if _fills(state, plan, old.shares[partition], ceiling):
        return "would have its limit filled by tasks that cannot be gone in time"
    return None


def _fills(state: State, plan: Plan, share: QueueShare, ceiling: int) -> bool:
    lanes, cleared = state.lanes, state.now + state.scheduler.grace
    lowered = lanes.present(lanes.minus(share.ceiling, ceiling))
    jobs = (job for child in share.queue.children.values() if not child.booking for job in child.jobs.values())
    runs = [run for job in jobs for run in job.runs.values() if run.stake.pool is share.pool]
    staying = sum(run.held for run in runs if gone_by(state, run) > cleared)
    for until, held in ((math.nextafter(cleared, math.inf), sum(run.held for run in runs)), (math.inf, staying)):
        booked = plan.booked.peak(state.now, until)
        if lanes.minus(booked + held, ceiling) & lowered & lanes.present(booked):
            return True
    return False
