"""The core's one door: events go in, effects come out."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, Final

from msgspec import structs

from treadle.core import (
    booked_queues,
    clearing,
    commands,
    deadlines,
    endings,
    masters,
    nodes,
    past_use,
    replanning,
    reservations,
    scheduler,
)
from treadle.core.access import require_admin
from treadle.core.configure import configure
from treadle.core.diary import ALWAYS
from treadle.core.effects import Effects
from treadle.core.lives import RUN_GRANTED, SUCCESS
from treadle.core.seating import follow_memory_share, seat
from treadle.core.state import State
from treadle.model import events
from treadle.model.jobs import Outcome, RunRecord
from treadle.model.nodes import NodeState

STEPS_AT_ONCE: Final = 600


def _on_run_exited(state: State, event: events.RunExited) -> None:
    run = state.runs.get(event.run)
    if run is not None and run.state is not RUN_GRANTED:
        code = event.exit_code
        run.peak_memory, run.cpu_seconds, run.out_of_memory = event.peak_memory, event.cpu_seconds, event.out_of_memory
        outcome = SUCCESS if code == 0 else Outcome.LOST if code is None else Outcome.FAILED
        if run.outcome is not None and code == 0 and event.by_itself:
            endings.call_off_stop(state, run)
        endings.end_run(state, run, outcome, code, event.message, event.launched)


def _on_run_listens(state: State, event: events.RunListens) -> None:
    if (run := state.runs.get(event.run)) is not None and run.address is None:
        host = run.node.spec.host
        run.address = f"[{host}]:{event.port}" if ":" in host else f"{host}:{event.port}"
        state.effects.changed.append(run)


def _on_configure(state: State, event: events.Configure) -> None:
    require_admin(state, event.by, "change the configuration")
    configure(state, event.settings)


_HANDLERS: Final[dict[type[events.Event], Callable[[State, Any], None]]] = {
    events.Tick: lambda state, _: deadlines.fire(state, including_now=True),
    events.Slept: lambda state, event: deadlines.postpone(state, event.seconds),
    events.Submit: commands.on_submit,
    events.Retry: commands.on_retry,
    events.Update: commands.on_update,
    events.Kill: commands.on_kill,
    events.FailAttempt: commands.on_fail_attempt,
    events.Hold: commands.on_hold,
    events.Release: commands.on_hold,
    events.Suspend: commands.on_suspend,
    events.Resume: commands.on_resume,
    events.Rest: commands.on_rest,
    events.Wake: commands.on_wake,
    events.SetAsks: masters.on_set_asks,
    events.StartGrant: masters.on_start_grant,
    events.ResizeRun: masters.on_resize_run,
    events.FinishJob: masters.on_finish_job,
    events.RunExited: _on_run_exited,
    events.RunListens: _on_run_listens,
    events.NodeJoined: nodes.on_joined,
    events.NodeAway: nodes.on_away,
    events.NodeLost: nodes.on_lost,
    events.ChangeNode: nodes.on_change,
    events.RemoveNode: nodes.on_remove,
    events.Configure: _on_configure,
    events.Reserve: reservations.on_reserve,
    events.UpdateReservation: reservations.on_update,
    events.DeleteReservation: reservations.on_delete,
}
_NEED_SIZES: Final = frozenset({events.Submit, events.Retry, events.Update, events.SetAsks, events.ResizeRun})


class Cluster(State):
    def __init__(self, snapshot: events.Snapshot, now: float, default_memory: bool = True) -> None:
        """Nodes start away. With `default_memory` off, a task that names no memory takes none."""
        super().__init__(snapshot.settings, now, snapshot.next_run, default_memory)
        self.witness: list[events.Event] | None = None  # If set, it gets each event that is applied.
        configure(self, snapshot.settings)
        past_use.load(self, snapshot.past_use)
        for record in snapshot.nodes:
            down = record.state is NodeState.DOWN
            nodes.add(self, record if down else structs.replace(record, state=NodeState.AWAY))
        follow_memory_share(self)
        booked_queues.load(self, snapshot.reservations)
        runs: defaultdict[int, list[RunRecord]] = defaultdict(list)
        for run in snapshot.runs:
            runs[run.job].append(run)
        for job in [seat(self, record, runs[record.id]) for record in snapshot.jobs]:
            endings.begin(self, job)
        for booking in list(self.diary.bookings.values()):
            booked_queues.follow(self, booking)
        self.diary.open_up(ALWAYS)

    def apply(self, event: events.Event) -> None:
        """An event that raises TreadleError has changed nothing, though time has passed: effects may be waiting.

        Deadlines at the event's own time come after it, so a task that ends just at its limit has not timed out.
        """
        if event.at > self.now:
            self.now = event.at
            if self.timers.any_by(self.now):
                deadlines.fire(self, including_now=False)
        if self.explained:
            self.explained.clear()
        kind = type(event)
        if self.ratios_changed and kind in _NEED_SIZES:
            follow_memory_share(self)
        _HANDLERS[kind](self, event)
        if self.witness is not None:
            self.witness.append(event)

    def schedule(self, steps: int = STEPS_AT_ONCE) -> bool:
        """Makes at most `steps` decisions. True if it must be called again."""
        if self.timers.any_by(self.now):
            deadlines.fire(self, including_now=True)
        if self.explained:
            self.explained.clear()
        if scheduler.catch_up_somewhat(self):
            return True
        diary = self.diary
        replans = diary.in_use and replanning.go_on(self)
        return (clearing.schedule(self, steps) if diary.due else scheduler.schedule(self, steps)) or replans

    def next_deadline(self) -> float | None:
        """When it wants a Tick."""
        return self.timers.earliest()

    def take_effects(self) -> Effects:
        if self.used_lately:
            past_use.save(self)
        effects, self.effects = self.effects, Effects()
        return effects
