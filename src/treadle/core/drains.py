"""The deadline of a drain: what still runs on the node then is stopped."""

import math

from treadle.core import endings
from treadle.core.entities import Drain, Node
from treadle.core.state import State
from treadle.model.errors import Invalid
from treadle.model.events import ChangeNode
from treadle.model.jobs import MASTER_TASK, Outcome


def deadline_after(state: State, node: Node, event: ChangeNode) -> float | None:
    """Each new drain replaces the deadline of the last."""
    if event.drain_within is None:
        return node.drain_deadline if event.changes.drained is None else None
    if not event.drain_within >= 0:
        raise Invalid(f"A drain's deadline is 0 or more seconds from now, not {event.drain_within}.")
    return None if event.drain_within == math.inf else state.now + event.drain_within


def follow(state: State, node: Node) -> None:
    """After each change of the node. A deadline lasts while the node is drained, by an operator or by the settings."""
    if not node.drained:
        node.drain_deadline = None
    if node.drain_deadline is None:
        forget(node)
    elif node.drain is None or node.drain.deadline != node.drain_deadline:
        node.drain = node.drain or Drain(node)
        state.timers.set(node.drain, node.drain_deadline)


def forget(node: Node) -> None:
    if node.drain is not None:
        node.drain.deadline = None
        node.drain = None


def empty(state: State, node: Node) -> None:
    """As in a preemption, but a job that must not be run twice loses its task."""
    message, grace = f"Node {node.name} was drained, and the deadline has passed.", state.scheduler.grace
    for run in list(node.runs.values()):
        if run.outcome is not None:
            continue
        job = run.job
        state.note(job, f"Run {run.id} is stopped. {message}")
        if job.spec.no_preempt:
            endings.stop_run(state, run, Outcome.LOST, message, grace)
        elif job.spec.gang or run.task == MASTER_TASK:
            endings.stop_all(state, job, Outcome.PREEMPTED, message, grace)
        else:
            endings.stop_run(state, run, Outcome.PREEMPTED, message, grace)
