"""Plays a scenario on the real core, and keeps the story of each job."""

import math
from functools import partial

from msgspec import structs

from treadle.core.cluster import Cluster
from treadle.core.effects import Effects
from treadle.core.entities import Run
from treadle.model import events
from treadle.model.errors import Invalid, NotFound, Refused, TreadleError
from treadle.model.jobs import ENDED_STATES, MASTER_TASK, JobState, RunState
from treadle.model.nodes import DEFAULT_RACK, NodeSpec
from treadle.model.options import spec_from_options
from treadle.model.reservations import ReservationRecord
from treadle.sim import reservations
from treadle.sim.counting import Counting
from treadle.sim.history import REJECTED, EventStory, JobStory, RunStory
from treadle.sim.loop import Loop, Phase
from treadle.sim.master import Master
from treadle.sim.scenario import EventPlan, JobPlan, NodePlan, Scenario, Work
from treadle.sim.tasks import Task

_JOB_EVENTS = {
    "kill": events.Kill,
    "suspend": events.Suspend,
    "resume": events.Resume,
    "hold": events.Hold,
    "release": events.Release,
}


class Player(Loop):
    """`check` recounts the core's invariants after every step."""

    def __init__(self, scenario: Scenario, *, check: bool = False) -> None:
        self._counting = Counting(scenario)
        core = Cluster(events.Snapshot(settings=self._counting.settings(scenario.settings)), 0.0, default_memory=False)
        super().__init__(core, 0.0, check=check)
        self.jobs: list[JobStory] = []
        self.events: list[EventStory] = []
        self.reservations: dict[int, ReservationRecord] = {}
        self._by_name: dict[str, JobStory] = {}
        self._by_id: dict[int, JobStory] = {}
        self._node_specs: dict[str, NodeSpec] = {}
        self._lost: set[str] = set()
        self._tasks: dict[int, Task] = {}  # By run.
        self._masters: dict[int, Master] = {}  # By job.
        for node in scenario.nodes:
            self.add_node(node)
        for event in scenario.events:
            self.add_event(event)
        for job in scenario.jobs:
            self.add_job(job)

    def add_node(self, plan: NodePlan) -> None:
        self.plan(plan.at, Phase.NODE, partial(self._join, plan.spec))

    def add_event(self, plan: EventPlan) -> None:
        self.plan(plan.at, Phase.EVENT, partial(self._attempt, plan))

    def add_job(self, plan: JobPlan) -> JobStory:
        job = self._by_name[plan.spec.name] = JobStory(self._counting.job(plan), self.refusal)
        self.jobs.append(job)
        self.plan(plan.at, Phase.JOB, partial(self._submit, job))
        return job

    def job(self, name: str) -> JobStory:
        if name not in self._by_name:
            raise NotFound(f"There is no job named {name!r}.")
        return self._by_name[name]

    def run(self, until: float = math.inf) -> None:
        """Up to and including that time, or until nothing more can happen."""
        while self.step(until):
            pass
        if until < math.inf:
            self.now = max(self.now, until)

    def react(self, effects: Effects) -> None:
        self.reservations |= effects.reservations
        for run in effects.granted:
            self._begin(run)
        for run in effects.launched:
            if run.id not in self._tasks:
                self._begin(run)
        for runs in (effects.launched, effects.changed, effects.stopped):
            for run in runs:
                self._follow(run)
        for run in effects.stopped:
            if run.task == MASTER_TASK:
                self._stop_master(run.job.id)  # The core no longer listens to it.
        for run in effects.ended:
            self._end(run)
        for job in effects.jobs.values():
            story = self._by_id[job.id]
            story.state, story.reason = job.state, job.reason
            story.queue, story.started, story.finished = job.queue.path, job.started, job.finished
            if job.ending is not None or job.state in ENDED_STATES:
                self._stop_master(job.id)

    def _join(self, spec: NodeSpec) -> None:
        self._node_specs[spec.name] = spec
        self._lost.discard(spec.name)
        if spec.rack == DEFAULT_RACK:
            spec = structs.replace(spec, rack=self.core.settings.topology.racks.get(spec.name, DEFAULT_RACK))
        self.apply(events.NodeJoined(self.now, spec))

    def _submit(self, job: JobStory) -> None:
        plan = job.plan
        job.id, job.submitted = len(self._by_id) + 1, self.now
        self._by_id[job.id] = job
        try:
            after, after_any = (tuple(map(self._id_of, names)) for names in (plan.after, plan.after_any))
            spec = structs.replace(plan.spec, after=after, after_any=after_any) if after or after_any else plan.spec
            self.apply(events.Submit(self.now, plan.by, job.id, spec, self._ended(after + after_any)))
        except TreadleError as refusal:
            job.state, job.reason = REJECTED, str(refusal)

    def _id_of(self, name: str) -> int:
        job = self.job(name)
        if not job.id or job.state == REJECTED:
            raise NotFound(f"Job {name} {'was rejected' if job.id else 'has not been submitted yet'}.")
        return job.id

    def _ended(self, ids: tuple[int, ...]) -> dict[int, JobState]:
        return {each: JobState(self._by_id[each].state) for each in ids if each not in self.core.jobs}

    def _attempt(self, plan: EventPlan) -> None:
        try:
            self.perform(plan)
        except TreadleError as refusal:
            self.events.append(EventStory(plan, str(refusal)))
        else:
            self.events.append(EventStory(plan, None))

    def perform(self, plan: EventPlan) -> None:
        """Raises TreadleError if the event is refused."""
        if plan.node is not None:
            self._on_node(plan, plan.node)
        elif plan.job is not None:
            self._on_job(plan, plan.job)
        elif plan.reservation is not None:
            self.apply(reservations.event_for(self.core, plan, self.now, len(self.reservations) + 1))
        elif plan.settings is not None:
            self.apply(events.Configure(self.now, plan.by, self._counting.settings(plan.settings)))
        else:
            raise Invalid(plan.refusal)

    def _on_node(self, plan: EventPlan, name: str) -> None:
        if name not in self._node_specs:
            raise NotFound(f"Node {name} has not joined yet.")
        match plan.do:
            case "lose":
                self.apply(events.NodeLost(self.now, name))
                self._lost.add(name)
            case "join":
                self._join(self._node_specs[name])
            case "remove":
                self.apply(events.RemoveNode(self.now, plan.by, name))
            case _:
                self.apply(events.ChangeNode(self.now, plan.by, name, plan.changes))
                if plan.do == "resume" and name in self._lost:
                    self._join(self._node_specs[name])

    def _on_job(self, plan: EventPlan, name: str) -> None:
        job = self._id_of(name)
        if job not in self.core.jobs:
            raise Refused(f"Job {name} has already ended.")
        held = self.core.jobs[job]
        if plan.do in ("withdraw", "resize") and job not in self._masters:
            raise Refused(f"Job {name} has no running master.")
        match plan.do:
            case "update":
                spec = self._counting.spec(spec_from_options(plan.options, held.spec, bare_seconds=True))
                self.apply(events.Update(self.now, plan.by, job, spec, self._ended(spec.after + spec.after_any)))
            case "withdraw":
                self._masters[job].withdraw(plan.options["tasks"])
            case "resize":
                task = plan.options["task"]
                run = next((run for run in held.runs.values() if self._tasks[run.id].story.task == task), None)
                if run is None:
                    raise Refused(f"Task {task} of job {name} is not running.")
                size = run.record().size | plan.options["size"]
                self.apply(events.ResizeRun(self.now, self._by_id[job].plan.by, job, run.attempt, run.id, size))
            case "rest" | "wake":
                for run_id in list(held.runs):
                    self.apply((events.Rest if plan.do == "rest" else events.Wake)(self.now, plan.by, job, run_id))
            case _:
                self.apply(_JOB_EVENTS[plan.do](self.now, plan.by, job))

    def _begin(self, run: Run) -> None:
        job = self._by_id[run.job.id]
        plan = job.plan
        task: int | str
        if run.task == MASTER_TASK:
            task, work, index = "master", Work(launch_error=plan.work.launch_error), 0
            if not work.launch_error:
                self._masters[job.id] = Master(self, plan.by, job.id, run.attempt, plan.asks)
        elif plan.spec.master:
            task, work, index = self._masters[job.id].granted(run.id, run.request_id, run.node.name, run.node.rack)
        else:
            task, work, index = run.task, plan.work, run.task
        job.runs.append(story := RunStory(task, run.node.name, self.now))
        self._tasks[run.id] = Task(self, run.id, story, work, index)

    def _follow(self, run: Run) -> None:
        if run.state is not RunState.ENDED:
            self._tasks[run.id].follow(run)

    def _end(self, run: Run) -> None:
        story = self._tasks.pop(run.id).story
        story.end, story.outcome, story.message = self.now, run.outcome, run.message
        if run.task == MASTER_TASK:
            self._stop_master(run.job.id)
        elif master := self._masters.get(run.job.id):
            master.ended(run.id, run.outcome)

    def _stop_master(self, job: int) -> None:
        if master := self._masters.pop(job, None):
            master.stop()
