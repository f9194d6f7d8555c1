"""A well-behaved master: it asks, starts its grants at once, asks again for what it loses, and then finishes."""

from collections import Counter, deque
from functools import partial

from msgspec import structs

from treadle.model.errors import TreadleError
from treadle.model.events import Caller, FinishJob, SetAsks, StartGrant
from treadle.model.jobs import AskSpec, JobState, Outcome, RunState
from treadle.sim.loop import Loop, Phase
from treadle.sim.scenario import AskPlan, Work


class _Ask:
    """What is still wanted of one of the plan's asks."""

    def __init__(self, plan: AskPlan, first_task: int) -> None:
        self.plan = plan
        self.first_task = first_task
        self.fresh = range(plan.spec.count)  # Tasks that never had a grant.
        self.again: deque[int] = deque()
        self.nodes = dict(plan.spec.nodes)
        self.racks = dict(plan.spec.racks)
        self.due = False  # Its time has come.

    @property
    def wanted(self) -> int:
        return len(self.fresh) + len(self.again)

    def spec(self) -> AskSpec:
        nodes, racks = (
            {name: min(n, self.wanted) for name, n in at.items() if n > 0} for at in (self.nodes, self.racks)
        )
        return structs.replace(self.plan.spec, count=self.wanted, nodes=nodes, racks=racks)

    def take(self) -> int:
        if self.again:
            return self.again.popleft()
        index, self.fresh = self.fresh[0], self.fresh[1:]
        return index

    def count_place(self, node: str, rack: str, change: int) -> None:
        for places, name in ((self.nodes, node), (self.racks, rack)):
            if name in places:
                places[name] += change


class Master:
    """One attempt. A later attempt does all the work again."""

    def __init__(self, loop: Loop, by: Caller, job: int, attempt: int, plans: tuple[AskPlan, ...]) -> None:
        self._loop = loop
        self._sender = (by, job, attempt)
        self._asks: list[_Ask] = []  # By request id.
        self._held: dict[int, tuple[_Ask, int, str, str]] = {}  # By run: the ask, the task in it, the node, the rack.
        self._unstarted: list[int] = []
        self._unsent: dict[int, _Ask] = {}
        self._unfinished = 0
        self._left: Counter[int] = Counter()  # The same by stage.
        self._failure: str | None = None
        self._timers: list[int] = []
        self._response: int | None = None
        self._stopped = False
        for plan in plans:
            self._asks.append(ask := _Ask(plan, first_task=self._unfinished))
            self._unfinished += plan.spec.count
            self._left[plan.stage] += plan.spec.count
            self._timers.append(loop.plan(loop.now + plan.delay, Phase.MASTER, partial(self._come_due, ask)))
        self._respond_soon()

    def granted(self, run: int, request_id: int, node: str, rack: str) -> tuple[int, Work, int]:
        """The task's number in the job, its work, and its index in that work."""
        ask = self._asks[request_id]
        index = ask.take()
        ask.count_place(node, rack, -1)
        self._held[run] = (ask, index, node, rack)
        self._unstarted.append(run)
        self._respond_soon()
        return ask.first_task + index, ask.plan.work, index

    def ended(self, run: int, outcome: Outcome | None) -> None:
        if run not in self._held:
            return
        ask, index, node, rack = self._held.pop(run)
        if outcome in (Outcome.PREEMPTED, Outcome.LOST, Outcome.EXPIRED):
            ask.again.append(index)
            ask.count_place(node, rack, +1)
            self._tell(ask)
            return
        if outcome is not Outcome.SUCCEEDED:
            self._failure = self._failure or f"Task {ask.first_task + index} did not succeed."
        self._count_done(ask, 1)

    def withdraw(self, count: int) -> None:
        """Gives up that many of the tasks that it has not been granted, the last ask's first."""
        for ask in reversed(self._asks):
            dropped = min(count, ask.wanted)
            for _ in range(dropped - len(ask.fresh)):
                ask.again.pop()
            ask.fresh = ask.fresh[: max(len(ask.fresh) - dropped, 0)]
            count -= dropped
            self._count_done(ask, dropped)
            self._tell(ask)

    def stop(self) -> None:
        self._stopped = True
        for timer in self._timers:
            self._loop.call_off(timer)

    def _come_due(self, ask: _Ask) -> None:
        ask.due = True
        self._tell(ask)

    def _count_done(self, ask: _Ask, tasks: int) -> None:
        self._unfinished -= tasks
        self._left[ask.plan.stage] -= tasks
        if not self._left[ask.plan.stage]:
            for later in self._asks:
                if later.plan.stage > ask.plan.stage:
                    self._tell(later)
        if not self._unfinished:
            self._respond_soon()

    def _tell(self, ask: _Ask) -> None:
        if ask.due and not any(left for stage, left in self._left.items() if stage < ask.plan.stage):
            self._unsent[ask.plan.spec.request_id] = ask
        self._respond_soon()

    def _respond_soon(self) -> None:
        if self._response is None:
            self._response = self._loop.plan(self._loop.now, Phase.MASTER, self._respond)

    def _respond(self) -> None:
        self._response = None
        if self._stopped:
            return
        now, apply = self._loop.now, self._loop.apply
        unstarted, self._unstarted = self._unstarted, []
        for run in unstarted:
            if run in self._held and self._loop.core.runs[run].state is RunState.GRANTED:
                apply(StartGrant(now, *self._sender, run))
        asks, self._unsent = tuple(ask.spec() for ask in self._unsent.values()), {}
        try:
            if asks:
                apply(SetAsks(now, *self._sender, asks=asks))
        except TreadleError as refusal:
            self._failure, self._unfinished = f"The master's ask was refused. {refusal}", 0
        if not self._unfinished:
            self.stop()
            apply(
                FinishJob(now, *self._sender, JobState.FAILED if self._failure else JobState.SUCCEEDED, self._failure)
            )
