"""The core on a virtual clock. Simulations and forecasts differ only in how they react to its effects."""

import math
from collections.abc import Callable
from enum import IntEnum
from functools import partial
from heapq import heappop, heappush
from itertools import count
from typing import Final

from msgspec import structs

from treadle.core import invariants, views
from treadle.core.cluster import Cluster
from treadle.core.effects import Effects
from treadle.model.events import Caller, Event, RunExited, Tick
from treadle.model.jobs import JobSpec
from treadle.model.views import Refusal

OPERATOR: Final = Caller("operator", operator=True)
HORIZON: Final = 100 * 365 * 86400.0
"""The clock stops short of this many seconds from its start, so a lease this long needs no heartbeats."""


def never_silent(spec: JobSpec) -> JobSpec:
    return structs.replace(spec, master=structs.replace(spec.master, lease=HORIZON)) if spec.master else spec


class Phase(IntEnum):
    """The order of what happens at one instant. A pass follows the last of it."""

    EXIT = 0  # Before the core's own deadlines, so that a task which ends just at its time limit succeeds.
    MASTER = 1
    NODE = 2
    EVENT = 3
    JOB = 4


class Loop:
    def __init__(self, core: Cluster, now: float, *, check: bool = False) -> None:
        self.core = core
        self.now = now
        self._horizon = now + HORIZON
        self._check = check
        self._agenda: list[tuple[float, Phase, int]] = []
        self._actions: dict[int, Callable[[], None]] = {}  # By ticket. An entry with no action was called off.
        self._tickets = count()
        self._exits: dict[float, tuple[int, dict[int, RunExited]]] = {}  # By time: the ticket, and each run's.
        self._exit_times: dict[int, float] = {}  # By run.
        self._pass_due = True
        self._in_pass = False

    def react(self, effects: Effects) -> None:
        """Plays the agents' and masters' part. It may plan, but not apply."""
        raise NotImplementedError

    def on_settled(self) -> None:
        """A pass has come to its end."""

    def apply(self, event: Event) -> None:
        """Raises TreadleError if the core refuses."""
        try:
            self.core.apply(event)
        finally:
            self._pass_due = True
            self._take_effects()

    def refusal(self, job: int) -> Refusal | None:
        return views.job_info(self.core, job).waiting_on if job in self.core.jobs else None

    def plan(self, at: float, phase: Phase, action: Callable[[], None]) -> int:
        ticket = next(self._tickets)
        self._actions[ticket] = action
        heappush(self._agenda, (max(at, self.now), phase, ticket))
        return ticket

    def call_off(self, ticket: int) -> None:
        self._actions.pop(ticket, None)

    def plan_exit(self, run: int, exit_: RunExited | None) -> None:
        """Replaces the exit planned for that run. With none, or one at infinity, the run goes on."""
        if (at := self._exit_times.pop(run, None)) is not None:
            ticket, exits = self._exits[at]
            del exits[run]
            if not exits:
                del self._exits[at]
                self.call_off(ticket)
        if exit_ is not None and exit_.at < math.inf:
            at = self._exit_times[run] = exit_.at
            if at not in self._exits:
                self._exits[at] = (self.plan(at, Phase.EXIT, partial(self._exit_all, at)), {})
            self._exits[at][1][run] = exit_

    def _exit_all(self, at: float) -> None:
        """As the manager would, it applies all that came together before it looks at the effects."""
        for run, exit_ in self._exits.pop(at)[1].items():
            del self._exit_times[run]
            self.core.apply(exit_)
        self._pass_due = True
        self._take_effects()

    def step(self, until: float = math.inf) -> bool:
        """Does the next thing: one action, one tick, or one bounded pass. False if none is left before `until`."""
        if self._in_pass:
            return self._schedule()
        agenda = self._agenda
        while agenda and agenda[0][2] not in self._actions:
            heappop(agenda)
        planned, phase, ticket = agenda[0] if agenda else (math.inf, Phase.JOB, -1)
        deadline = self.core.next_deadline()
        soonest = planned if deadline is None else min(planned, deadline)
        if soonest > self.now:
            if self._pass_due:
                return self._schedule()
            if soonest > until or soonest >= self._horizon:
                return False
            self.now = soonest
        if deadline is not None and deadline <= self.now and not (planned <= self.now and phase is Phase.EXIT):
            self.apply(Tick(self.now))
        else:
            heappop(agenda)
            self._actions.pop(ticket)()
        return True

    def _schedule(self) -> bool:
        self._pass_due = False
        self._in_pass = self.core.schedule()
        self._take_effects()
        if not self._in_pass:
            self.on_settled()
        return True

    def _take_effects(self) -> None:
        effects = self.core.take_effects()
        self.react(effects)
        for run in effects.ended:
            if run.id in self._exit_times:
                self.plan_exit(run.id, None)
        if self._check:
            invariants.check(self.core)
