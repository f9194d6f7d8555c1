"""The latest events, in memory, worked out from what each commit changed.

Every user can read them, so none holds the reason of a job or the message of a run, which may quote its command.
"""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from itertools import takewhile
from typing import Any, Final, NamedTuple

from msgspec import to_builtins

from treadle.core.cluster import Cluster
from treadle.core.effects import Effects
from treadle.core.entities import Job, Node
from treadle.model.activity import ClusterEvent, EventPage, Level
from treadle.model.errors import Invalid, did_you_mean
from treadle.model.jobs import ENDED_STATES, JobState, Outcome
from treadle.model.nodes import NodeState

MOST_EVENTS: Final = 10_000
SICK_STATES: Final = ("down", "away", "unfit")
STANDINGS: Final = ("up", "draining", "drained", *SICK_STATES)
_MOST_TEXT: Final = 500
_TOLD_OUTCOMES: Final = frozenset({Outcome.FAILED, Outcome.PREEMPTED, Outcome.LOST, Outcome.TIMED_OUT})
_NODE_NEWS: Final = {
    "away": "is away: its agent is not connected",
    "removed": "was removed",
}

KINDS: Final = (
    *(f"job.{each}" for each in ("submitted", "started", "note", *sorted(ENDED_STATES))),
    *(f"task.{each}" for each in sorted(_TOLD_OUTCOMES)),
    *(f"node.{each}" for each in (*STANDINGS, "removed")),
)

log = logging.getLogger("treadle.events")


def check_kind(kind: str | None) -> None:
    """A misspelt one would look like a quiet cluster."""
    if kind is not None and kind not in (known := ("job", "task", "node", *KINDS)):
        hint = did_you_mean(kind[:100], known) or f" The kinds are {', '.join(known)}."
        raise Invalid(f"No event has the kind {kind[:100]!r}.{hint}")


def node_standing(node: Node) -> str:
    """Its state as `treadle nodes` gives it, or `unfit`."""
    if node.state is not NodeState.UP:
        return node.state.value
    if node.drained:
        return "draining" if node.runs else "drained"
    return "unfit" if node.spec.condition.unfit else "up"


def _ending(how: str, exit_code: int | None) -> str:
    if how == Outcome.FAILED:
        return f"failed with status {exit_code}" if exit_code else "failed"
    return f"was {how}" if how in (Outcome.KILLED, Outcome.LOST, Outcome.PREEMPTED) else how.replace("_", " ")


class EventFilter(NamedTuple):
    job: int | None = None
    user: str | None = None
    queue: str | None = None  # A whole path. It covers the queues beneath.
    node: str | None = None
    kind: str | None = None  # Whole, or its part before the dot.
    warnings: bool = False

    def passes(self, event: ClusterEvent) -> bool:
        return (
            (not self.warnings or event.level == "warning")
            and self.job in (None, event.job)
            and self.user in (None, event.user)
            and self.node in (None, event.node)
            and (self.queue is None or f"{event.queue}.".startswith(f"{self.queue}."))
            and (self.kind is None or f"{event.kind}.".startswith(f"{self.kind}."))
        )


class Journal:
    def __init__(self, core: Cluster, on_start: Callable[[Job], None]) -> None:
        self._on_start = on_start
        self._events: deque[ClusterEvent] = deque(maxlen=MOST_EVENTS)
        self._last_id = time.time_ns() // 1000  # No manager makes a million events a second, so ids never repeat.
        self._arrived = asyncio.Event()
        self.forget_staged(core)

    def forget_staged(self, core: Cluster) -> None:
        self._staged: list[ClusterEvent] = []
        self._jobs = {job.id: job.state for job in core.jobs.values()}
        self._nodes = {node.name: node_standing(node) for node in core.nodes.values()}

    def stage(self, core: Cluster, effects: Effects) -> None:
        now = core.now
        if effects.nodes:
            with_losses = {run.node.name for run in effects.ended if run.outcome is Outcome.LOST}
            for name, node in effects.nodes.items():
                self._node_changed(now, name, node, name in with_losses)
        for run in effects.ended:
            if run.node.drained and run.node.name in core.nodes:
                self._node_changed(now, run.node.name, run.node)
            # A job's own end says all there is about its only task.
            if run.outcome in _TOLD_OUTCOMES and (run.job.spec.tasks > 1 or run.job.state not in ENDED_STATES):
                task = "its master" if run.task < 0 else f"task {run.task}"
                text = f": {task} {_ending(run.outcome, run.exit_code)} on {run.node.name}."
                self._of_job(now, run.job, f"task.{run.outcome}", text, "warning", run.node.name)
        for note in effects.notes:
            if job := effects.jobs.get(note.job) or core.jobs.get(note.job):
                self._of_job(now, job, "job.note", f": {note.text}")
        for job in effects.jobs.values():
            if (before := self._jobs.get(job.id)) is not job.state:
                self._job_changed(now, job, before)

    def _job_changed(self, now: float, job: Job, before: JobState | None) -> None:
        state = self._jobs[job.id] = job.state
        if before is None and not job.round:
            self._of_job(now, job, "job.submitted", f" was submitted by {job.user} to {job.queue.path}.")
        if job.started == now and before in (None, JobState.WAITING) and state is not JobState.WAITING:
            self._of_job(now, job, "job.started", " started.")
            self._on_start(job)
        if state in ENDED_STATES:
            del self._jobs[job.id]
            level: Level = "warning" if state is JobState.FAILED else "info"
            self._of_job(now, job, f"job.{state}", f" {_ending(state, job.exit_code)}.", level)

    def _node_changed(self, now: float, name: str, node: Node | None, lost_tasks: bool = False) -> None:
        standing = "removed" if node is None else node_standing(node)
        if self._nodes.pop(name, None) != standing:
            news = _NODE_NEWS.get(standing, f"is {standing}")
            if node and standing == "unfit":
                news = f"takes no new tasks: it is {node.spec.condition.unfit}"
            elif standing == "down" and lost_tasks:
                news += ", and its tasks are lost"
            level: Level = "warning" if standing in SICK_STATES else "info"
            self._add(now, f"node.{standing}", level, f"Node {name} {news}.", node=name)
        if node is not None:
            self._nodes[name] = standing

    def _of_job(
        self, now: float, job: Job, kind: str, text: str, level: Level = "info", node: str | None = None
    ) -> None:
        text = f"Job {job.id} ({job.spec.name[:80]}){text}" if job.spec.name else f"Job {job.id}{text}"
        self._add(now, kind, level, text, job=job.id, user=job.user, queue=job.queue.path, node=node)

    def _add(self, now: float, kind: str, level: Level, text: str, **about: Any) -> None:
        number = self._last_id + len(self._staged) + 1
        text = text[:_MOST_TEXT].rstrip()
        self._staged.append(ClusterEvent(id=number, at=now, kind=kind, level=level, text=text, **about))

    def publish(self) -> list[ClusterEvent]:
        """Once the commit is on disk."""
        staged = self._staged
        if staged:
            self._staged = []
            self._events += staged
            self._last_id = staged[-1].id
            self._arrived.set()
            self._arrived.clear()
            for event in staged:
                level = logging.DEBUG if event.job else logging.WARNING if event.level == "warning" else logging.INFO
                if log.isEnabledFor(level):
                    about = ("kind", "job", "user", "queue", "node")
                    fields = {name: value for name, value in to_builtins(event).items() if name in about}
                    log.log(level, "%s", event.text, extra={"fields": fields})
        return staged

    def page(self, wanted: EventFilter, after: int | None, limit: int) -> EventPage:
        """The first that match after that id, or else the latest."""
        found = []
        for event in takewhile(lambda event: after is None or event.id > after, reversed(self._events)):
            if wanted.passes(event):
                found.append(event)
                if after is None and len(found) == limit:
                    break
        found.reverse()
        missed = after is not None and after < self._last_id - len(self._events)
        return EventPage(found[:limit], found[limit - 1].id if len(found) > limit else self._last_id, missed)

    async def wait(self, wanted: EventFilter, after: int | None, limit: int, seconds: float) -> EventPage:
        page = self.page(wanted, after, limit)
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not page.events and not page.missed:
                    await self._arrived.wait()
                    page = self.page(wanted, page.next, limit)
        return page
