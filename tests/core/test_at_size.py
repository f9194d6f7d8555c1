"""The short cuts that only a large cluster takes give what the rules say."""

from bench.rig import Rig, even_tree, size
from treadle.core import invariants
from treadle.model.events import Caller, NodeLost, Reserve, RunExited
from treadle.model.reservations import ReservationSpec, Stage
from treadle.model.settings import EVERY_RESOURCE, Basis, Part, QueueSettings, Settings

HOUR = 3600


def leaving(rig):
    return [run for run in rig.core.runs.values() if run.outcome is not None]


def let_them_leave(rig):
    rig.settle([RunExited(rig.now, run.id, 143) for run in leaving(rig)])
    invariants.check(rig.core)


def test_the_few_tasks_that_can_be_taken_are_found_among_many_nodes():
    settings, (kept, borrower, owner) = even_tree([3])
    rig = Rig(settings, 600, size(4, 16))
    rig.submit("ann", queue=kept, size=size(1, 4), tasks=800)
    rig.settle()
    borrowed = rig.submit("bob", queue=borrower, size=size(4, 16), tasks=400)
    rig.settle()
    job = rig.submit("eve", queue=owner, size=size(2, 8), tasks=20)
    rig.settle()
    assert [run.job.id for run in leaving(rig)] == [borrowed] * 10  # Each victim's node takes two.
    let_them_leave(rig)
    assert len(rig.core.jobs[job].runs) == 20


def test_a_limit_is_freed_from_the_lowest_priority_among_many_tasks():
    half = {EVERY_RESOURCE: Part(Basis.PARENT, 0.5)}
    queues = (QueueSettings(name="root"), QueueSettings(name="root.default", limit=half, preempt_by_priority=True))
    rig = Rig(Settings(queues=queues), 100, size(8, 32))
    low = rig.submit("ann", size=size(1, 4), tasks=100, priority=1)
    rig.submit("ann", size=size(1, 4), tasks=300, priority=2)
    rig.settle()
    gang = rig.submit("ann", size=size(1, 4), tasks=90, gang=True, priority=3)
    rig.settle()
    assert [run.job.id for run in leaving(rig)] == [low] * 90
    let_them_leave(rig)
    assert len(rig.core.jobs[gang].runs) == 90


def test_many_reservations_are_planned_again_in_turns_and_the_newest_give_way():
    queues = (QueueSettings(name="root"), QueueSettings(name="root.default", reservable=True))
    rig, hours = Rig(Settings(queues=queues), 3, size(8, 32)), 40
    stages = (Stage(size=size(8, 32), tasks=1),)
    for number in range(3 * hours):
        start = (hours - number % hours) * HOUR
        spec = ReservationSpec(arrival=start, deadline=start + HOUR, stages=stages)
        rig.core.apply(Reserve(0.0, Caller("ann"), number + 1, spec))
    rig.core.apply(NodeLost(0.0, "n0"))
    assert rig.core.schedule()
    assert 0 < len(rig.core.diary.displaced) < hours
    rig.settle()
    records = [booking.record for booking in rig.core.diary.bookings.values()]
    assert [record.displaced for record in records] == [False] * 2 * hours + [True] * hours
    places = {(slot.start, *slot.nodes) for record in records[: 2 * hours] for slot in record.slots}
    assert places == {(hour * HOUR, node) for hour in range(1, hours + 1) for node in ("n1", "n2")}
