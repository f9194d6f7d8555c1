"""Keeps new masters off the nodes that a large ask needs, until those that run there have ended.

A claim cannot wait for a master, whose tasks it would keep out. A bar holds no room, so it can.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Final

from treadle.core.entities import Ask, Node, Run
from treadle.core.placement import suits, unsuitable
from treadle.core.pool import Bar, Pool
from treadle.core.state import State
from treadle.model.jobs import MASTER_TASK

LEAST_PATIENCE: Final = 600.0


def _expected_end(run: Run, ask: Ask) -> float:
    """Of a lasting run. A master may never end, or only after a barred one, so the wait for each is bounded."""
    if run.task != MASTER_TASK or run.job is ask.job:
        return -math.inf
    if run.ends_at < math.inf:
        return run.ends_at
    return run.started + max(LEAST_PATIENCE, run.started - ask.since)


def _prospect(node: Node, ask: Ask, now: float) -> tuple[int, list[float]]:
    """How many of its tasks fit once the masters that it can wait for have gone, and when those should end."""
    form, ends = ask.shape.form, []
    if node.pool is not ask.stake.pool or not suits(node, form):
        return 0, []
    paper = node.emptied()
    for run in node.lasting:
        if (end := _expected_end(run, ask)) > now:
            ends.append(end)
        else:
            paper.change(run.held, run.gpus)
    return paper.copies(form.size, 1 if form.one_per_node else form.members), ends


def _choose(state: State, ask: Ask, nodes: Iterable[Node]) -> tuple[list[Node], float] | None:
    """The nodes whose masters should be gone soonest, and when to look again."""
    prospects = [(node, *_prospect(node, ask, state.now)) for node in nodes]
    prospects.sort(key=lambda each: (max(each[2], default=-math.inf), each[0].serial))
    chosen, missing, next_end = [], ask.members, math.inf
    for node, seats, ends in prospects:
        if seats and missing > 0:
            chosen.append(node)
            missing -= seats
            next_end = min([next_end, *ends])
    return (chosen, next_end) if missing <= 0 and next_end < math.inf else None


def _goes_first(pool: Pool, ask: Ask, nodes: list[Node]) -> bool:
    """Whether it passes its limits, and is needier than every master that could start on those nodes."""
    shapes, rivals = pool.shapes, 0
    for node in nodes:
        for shape in shapes.each(shapes.masters & shapes.wanted & shapes.fitting(node.room)):
            if not unsuitable(node, shape.form.where):
                rivals |= shape.bit
    first = pool.root.first(rivals | ask.shape.bit)
    return first is not None and not first.master


def put_up(state: State, pool: Pool, ask: Ask) -> None:
    """For an ask that could claim no node."""
    if pool.bar is not None or not pool.task_sizes or ask.master or ask.grows is not None:
        return
    choice = _choose(state, ask, (node for node in pool.nodes.values() if not node.holds))
    if choice is not None and _goes_first(pool, ask, choice[0]):
        pool.bar = Bar(pool, ask, dict.fromkeys(choice[0]))
        state.timers.set(pool.bar, choice[1])


def lift_if_idle(state: State, pool: Pool, bar: Bar) -> bool:
    """Before a pass rests. True if the bar no longer helps its ask, and has gone."""
    ask = bar.ask
    choice = _choose(state, ask, bar.nodes) if ask.in_line else None
    if choice is not None and _goes_first(pool, ask, choice[0]):
        if bar.deadline != choice[1]:
            state.timers.set(bar, choice[1])
        return False
    pool.bar = bar.deadline = None
    pool.unclaimable = 0
    pool.wake_masters()
    return True
