"""What an event costs follows what it changes, and not the size of the cluster. Work is counted, never timed."""

import cProfile

import pytest
from msgspec import structs

from bench.rig import Rig, even_tree, size
from treadle.core import invariants, replanning, views
from treadle.core.entitlements import _divide
from treadle.model.events import (
    Caller,
    ChangeNode,
    Configure,
    DeleteReservation,
    NodeAway,
    NodeJoined,
    NodeLost,
    Reserve,
    RunExited,
    Tick,
)
from treadle.model.jobs import MasterSpec
from treadle.model.nodes import NodeChanges, NodeSpec
from treadle.model.reservations import ReservationSpec, Stage
from treadle.model.settings import EVERY_RESOURCE, Basis, Part, QueueSettings, Settings

HOUR, OPERATOR = 3600, Caller("operator", operator=True)
RESERVABLE = Settings(queues=(QueueSettings(name="root"), QueueSettings(name="root.default", reservable=True)))
HALF = {EVERY_RESOURCE: Part(Basis.PARENT, 0.5)}


def calls(action, *arguments, of=None):
    with cProfile.Profile() as profile:
        action(*arguments)
    return sum(entry.callcount for entry in profile.getstats() if of is None or entry.code is of.__code__)


def book(rig, number, hour, cpus=8):
    stages = (Stage(size=size(cpus, cpus), tasks=1),)
    spec = ReservationSpec(arrival=hour * HOUR, deadline=(hour + 1) * HOUR, stages=stages)
    return Reserve(rig.now, Caller("ann"), number, spec)


def drain(node):
    return ChangeNode(0.0, OPERATOR, node, NodeChanges(drained=True))


def with_jobs_that_the_free_room_is_claimed_from(jobs):
    """Each has a time limit of its own, and so a shape, and none would end before the claim starts."""
    rig = Rig(RESERVABLE, 40, size(8, 32))
    rig.submit("ann", size=size(7, 7), tasks=40, time_limit=HOUR)
    rig.settle()
    rig.submit("bob", size=size(8, 8), tasks=40, gang=True, priority=1)
    for number in range(jobs):
        rig.submit("bob", size=size(1, 1), time_limit=2 * HOUR + number)
    rig.settle()
    assert len(rig.core.runs) == 40
    return rig


def test_a_booking_does_not_look_for_room_for_each_job_that_waits():
    few, many = (with_jobs_that_the_free_room_is_claimed_from(jobs) for jobs in (20, 400))
    assert calls(many.settle, [book(many, 1, 9)]) < 1.5 * calls(few.settle, [book(few, 1, 9)])


def test_neither_do_new_settings():
    few, many = (with_jobs_that_the_free_room_is_claimed_from(jobs) for jobs in (20, 400))
    again = [Configure(0.0, OPERATOR, RESERVABLE)]
    assert calls(many.settle, again) < 1.5 * calls(few.settle, again)
    assert len(many.core.runs) == 40


def test_a_change_to_one_queue_divides_only_its_parents_share_again():
    settings, leaves = even_tree([10, 10])
    rig = Rig(settings, 100, size(8, 32))
    queues = tuple(structs.replace(each, limit=HALF) if each.name == leaves[0] else each for each in settings.queues)
    assert calls(rig.settle, [Configure(0.0, OPERATOR, Settings(queues=queues))], of=_divide) == 1 + 10
    assert rig.core.queues[leaves[0]].shares["default"].limit == rig.core.lanes.pack(size(400, 1600))


def test_many_queues_follow_a_drain_in_turns_and_nothing_starts_under_an_old_limit():
    settings, leaves = even_tree([30, 30], user_limit=HALF)
    rig = Rig(settings, 4, size(8, 32))
    job = rig.submit("ann", queue=leaves[-1], size=size(1, 1), tasks=99)
    rig.core.apply(drain("n0"))
    assert 0 < calls(rig.core.schedule, of=_divide) < len(leaves) / 2
    rig.settle()
    assert len(rig.core.jobs[job].runs) == 12
    invariants.check(rig.core)


def test_a_view_in_between_has_the_new_amounts():
    rig = Rig(even_tree([32, 32])[0], 2, size(1024, 1024))
    rig.core.apply(drain("n0"))
    assert rig.core.schedule()
    assert views.queue_infos(rig.core)[-1].guarantee == size(1, 1)


def test_a_question_about_one_job_works_out_only_its_own_queues_amounts():
    settings, leaves = even_tree([10, 10], user_limit=HALF)
    rig = Rig(settings, 4, size(8, 32))
    job = rig.submit("ann", queue=leaves[0], size=size(1, 1), tasks=99)
    rig.settle([NodeJoined(0.0, NodeSpec(name="more", total=size(8, 32)))])
    rig.core.apply(drain("n0"))
    assert calls(views.job_info, rig.core, job, of=_divide) == 3
    assert views.job_info(rig.core, job).waiting_on.details["limit"] == {"cpus": 16}


def test_nodes_that_keep_joining_do_not_hold_off_grants():
    settings, leaves = even_tree([30, 30])
    rig = Rig(settings, 1, size(8, 32))
    rig.submit("ann", queue=leaves[0], size=size(1, 1))
    for number in range(40):
        rig.core.apply(NodeJoined(0.0, NodeSpec(name=f"new{number}", total=size(8, 32))))
        rig.core.schedule()
    assert rig.core.runs


@pytest.fixture
def displaced():
    """In each of ten hours, one reservation has room and a newer one has lost it."""
    rig = Rig(RESERVABLE, 2, size(8, 32))
    rig.settle([book(rig, number + 1, 1 + number % 10) for number in range(20)])
    rig.settle([NodeJoined(0.0, NodeSpec(name="tiny", total=size(1, 1))), NodeLost(0.0, "n1")])
    assert len(rig.core.diary.displaced) == 10
    return rig


def test_the_displaced_are_not_planned_again_for_what_gives_no_room(displaced):
    for event in (NodeAway(0.0, "n0"), NodeJoined(0.0, displaced.core.nodes["n0"].spec), drain("tiny")):
        assert calls(displaced.settle, [event], of=replanning._seated) == 0


def test_only_the_displaced_at_its_time_try_for_a_deleted_reservations_room(displaced):
    assert calls(displaced.settle, [DeleteReservation(0.0, OPERATOR, "3")], of=replanning._seated) == 1
    assert {each.record.id for each in displaced.core.diary.displaced} == set(range(11, 21)) - {13}


def test_a_displaced_reservation_tries_once_more_before_its_start():
    rig = Rig(RESERVABLE, 2, size(8, 32))
    rig.settle([book(rig, 1, 1)])
    rig.submit("bob", size=size(8, 8), no_preempt=True)
    [run] = rig.settle().launched
    rig.settle([NodeLost(0.0, "n0")])
    assert rig.core.diary.displaced
    rig.settle([RunExited(60.0, run.id, 0), Tick(HOUR - rig.core.scheduler.grace)])
    assert not rig.core.diary.displaced


def test_a_limit_judges_all_waiting_masters_at_once():
    def judging(masters):
        rig = Rig(even_tree([1], limit=HALF)[0], 1, size(8, 32))
        for number in range(masters):
            rig.submit("ann", queue="a0", size=size(1, 1 + number / 100), master=MasterSpec(size=size(2, 1)))
        rig.settle()
        pool = rig.core.default_pool
        assert len(rig.core.runs) == 1
        return calls(pool.root.through_gates, pool.shapes.wanted)

    assert judging(100) <= 1.5 * judging(5)


def test_a_job_that_has_started_all_its_tasks_takes_no_second_shape():
    rig = Rig(Settings(), 10, size(8, 32))
    for number in range(50):
        rig.submit("ann", size=size(1, 1), time_limit=HOUR + number)
    rig.settle()
    assert (len(rig.core.runs), len(rig.core.default_pool.shapes.by_index)) == (50, 50)
