"""The stored facts played forward: no job arrives, and each run ends at its declared time limit."""

from functools import partial

from msgspec import structs

from treadle.core.cluster import Cluster
from treadle.core.effects import Effects
from treadle.core.entities import Run
from treadle.model.events import Caller, NodeJoined, RunExited, Snapshot, StartGrant
from treadle.model.jobs import EXIT_KILLED, Outcome, RunState
from treadle.model.nodes import NodeState
from treadle.sim.loop import Loop, Phase, never_silent


class Forward(Loop):
    def __init__(self, snapshot: Snapshot, now: float) -> None:
        jobs = [structs.replace(record, spec=never_silent(record.spec)) for record in snapshot.jobs]
        super().__init__(Cluster(structs.replace(snapshot, jobs=jobs), now), now)
        self.began = now
        self.steps = 0  # Each event, each pass and each start counts as one.
        self.known = set(self.core.runs)  # A grant made earlier is no new start.
        for run in self.core.runs.values():
            self._follow(run)
        for node in snapshot.nodes:
            if node.state is NodeState.UP:
                self.apply(NodeJoined(now, node.spec))

    def react(self, effects: Effects) -> None:
        self.steps += len(effects.granted) + len(effects.launched)
        for run in (*effects.granted, *effects.launched, *effects.changed):
            self._follow(run)
        for run in effects.stopped:
            grace_ends = run.deadline if run.outcome is Outcome.PREEMPTED else None
            self.plan_exit(run.id, RunExited(grace_ends or self.now, run.id, EXIT_KILLED))

    def _follow(self, run: Run) -> None:
        if run.state is RunState.GRANTED:
            self.plan(self.now, Phase.MASTER, partial(self._start, run))
        elif run.state is RunState.SUSPENDED or run.deadline is None:
            self.plan_exit(run.id, None)
        elif run.state is not RunState.ENDED:
            self.plan_exit(run.id, RunExited(max(run.deadline, self.now), run.id, 0))

    def _start(self, run: Run) -> None:
        if run.state is RunState.GRANTED:
            self.apply(StartGrant(self.now, Caller(run.job.user), run.job.id, run.attempt, run.id))
