"""The planner among many reservations: CPU time to book one, to refuse one, and to plan again after a node is lost."""

import time
from contextlib import suppress
from random import Random

from bench.result import result, row
from bench.rig import Rig, size
from treadle.model.errors import Refused
from treadle.model.events import Caller, NodeLost, Reserve, RunExited, Tick
from treadle.model.reservations import ReservationSpec, Stage
from treadle.model.settings import QueueSettings, Settings

NODES, HOUR = 100, 3600
SETTINGS = Settings(queues=(QueueSettings(name="root"), QueueSettings(name="root.default", reservable=True)))


def clearing_ms(tasks):
    """On a full cluster, half of which is booked for one-CPU tasks: from the notice until all have started."""
    rig = Rig(SETTINGS, tasks // 16, size(32, 128))
    rig.submit("ann", size=size(1, 4), tasks=10 * tasks)
    rig.settle()
    spec = ReservationSpec(arrival=HOUR, deadline=2 * HOUR, stages=(Stage(size=size(1, 4), tasks=tasks),))
    core, began = rig.core, time.process_time()
    core.apply(Reserve(0.0, Caller("bob"), 1, spec))
    job = rig.submit("bob", size=size(1, 4), tasks=tasks, reservation="1")
    for now in (HOUR - core.scheduler.grace, HOUR):
        for run in [run for run in core.runs.values() if run.outcome is not None]:
            core.apply(RunExited(now, run.id, 143))
        core.apply(Tick(now))
        while core.schedule():
            pass
    assert len(core.jobs[job].runs) == tasks
    return 1000 * (time.process_time() - began)


def planner_ms(count):
    """Each asks for up to a fifth of the cluster, for one to four hours within a day. About half the time is booked."""
    rig, dice, horizon = Rig(SETTINGS, NODES, size(32, 128)), Random(1), count // 2 * HOUR

    def timed(event):
        began = time.process_time()
        with suppress(Refused):
            rig.core.apply(event)
        rig.settle()
        return 1000 * (time.process_time() - began)

    def book(number, tasks, hours, slack):
        arrival = dice.uniform(HOUR, horizon)
        stage = Stage(size=size(8, 32), tasks=tasks, duration=hours * HOUR)
        spec = ReservationSpec(arrival=arrival, deadline=arrival + (hours + slack) * HOUR, stages=(stage,))
        return timed(Reserve(0.0, Caller(f"user{number % 50}"), number, spec))

    booked = [book(number, dice.randint(1, 80), dice.randint(1, 4), 20) for number in range(1, count + 1)]
    refused = [book(count + number, 4 * NODES, 4, 0) for number in range(1, 21)]
    return {
        f"book, among {count:,}": sum(booked[-100:]) / 100,
        f"refuse, among {count:,}": sum(refused) / 20,
        f"clear room for {count:,} tasks": clearing_ms(count),
        f"lose a node, {count:,}": timed(NodeLost(0.0, "n0")),
    }


@row("planner")
def planner_row():
    return [result(case, ms, "ms") for n in (500, 5000) for case, ms in planner_ms(n).items()]
