"""What is admitted, and when it is planned."""

import re
from random import Random

import pytest

from treadle.model.errors import Forbidden, Invalid, Refused
from treadle.model.events import NodeJoined
from treadle.model.nodes import NodeSpec
from treadle.model.units import parse_duration
from treadle.sim.simulation import Simulation


def bars(info):
    return [(slot.start, slot.end, slot.tasks * slot.size["cpus"]) for slot in info.slots]


def test_it_is_planned_as_early_as_the_guarantee_allows(cluster):
    sim = cluster(guarantee=50)
    assert bars(sim.reserve("a", cpus=3, start=100, end=200)) == [(100, 200, 3)]
    assert bars(sim.reserve("b", cpus=2, start=50, end=400, duration=60)) == [(200, 260, 2)]
    assert bars(sim.reserve("c", cpus=1, start=50, end=400, duration=60)) == [(50, 110, 1)]


def test_a_refusal_gives_the_obstacle_and_the_earliest_window(cluster):
    sim = cluster(guarantee=50)
    sim.reserve("a", cpus=3, start="1h", end="2h")
    with pytest.raises(Refused, match=r"can book 4 CPUs.* beside 3 CPUs already booked.* from 2h to 2h30m\."):
        sim.reserve("b", cpus=2, start="1h", duration="30m")
    with pytest.raises(Refused, match=r"can book 4 CPUs, and it needs 5 CPUs. No later window"):
        sim.reserve("b", cpus=5, start="1h", duration="30m")


def test_the_window_that_a_refusal_names_is_the_earliest_that_fits(cluster):
    dice, sim, hints = Random(1), cluster(nodes=2), 0
    for _ in range(60):
        keys = {"cpus": dice.randint(1, 6), "tasks": dice.randint(1, 2), "duration": 100 * dice.randint(1, 3)}
        start = 100 * dice.randint(1, 9)
        try:
            sim.reserve("r", start=start, **keys)
        except Refused as refusal:
            hints += 1
            hinted = int(parse_duration(re.search(r"fit is from (\S+)", str(refusal))[1]))
            for earlier in range(start, hinted, 100)[-4:]:
                with pytest.raises(Refused):
                    sim.reserve("r", start=earlier, **keys)
            assert sim.reserve("r", start=hinted, **keys).start == hinted
    assert hints > 20


def test_tasks_must_fit_on_real_nodes(cluster):
    sim = cluster(nodes=2)
    sim.reserve("a", cpus=5, tasks=2, start=100, end=200)
    with pytest.raises(Refused, match="beside other reservations, the nodes hold 0"):
        sim.reserve("b", cpus=4, start=100, end=200)
    with pytest.raises(Refused, match="the nodes could hold 0"):
        sim.reserve("b", cpus=9, start=300, end=400)
    assert sim.reserve("b", cpus=3, tasks=2, start=100, end=200).slots[0].nodes == {"n1": 1, "n2": 1}


def test_it_books_nodes_that_its_jobs_can_use_and_spares_those_with_gpus(cluster):
    sim = cluster(node={"cpus": 8, "gpus": 1})
    sim.join("plain", cpus=8)
    sim.apply(NodeJoined(0, NodeSpec(name="hadoop", total={"cpus": 8}, rpc_port=1, node_manager=True)))
    for keys, node in (({}, "plain"), ({}, "n1"), ({"yarn": True}, "hadoop")):
        assert sim.reserve("a", cpus=8, start=100, end=200, **keys).slots[0].nodes == {node: 1}
    with pytest.raises(Refused, match="other than NodeManagers, which take --yarn, could hold 2"):
        sim.reserve("b", cpus=8, tasks=3, start=300, end=400)


def test_gangs_smaller_than_the_stage_are_spread_over_time(cluster):
    info = cluster().reserve("a", cpus=1, tasks=15, gang_size=3, start=100, end=1000, duration=100)
    assert bars(info) == [(100, 200, 6), (200, 300, 6), (300, 400, 3)]


@pytest.mark.parametrize(
    ("order", "expected"),
    [
        ("all", [(100, 160, 2), (300, 400, 8)]),
        ("any", [(100, 160, 2)]),
        ("in-order", [(100, 160, 2), (300, 400, 8)]),
        ("no-gap", [(240, 300, 2), (300, 400, 8)]),
    ],
)
def test_orders_of_stages(cluster, order, expected):
    sim = cluster()
    sim.reserve("in-the-way", cpus=1, start=150, end=300)
    stages = [{"cpus": 2, "duration": 60}, {"cpus": 8, "duration": 100}]
    assert bars(sim.reserve("a", stages=stages, order=order, start=100, end=500)) == expected


def test_only_ordered_stages_wait_for_each_other_and_any_takes_the_first_that_fits(cluster):
    sim, stages = cluster(), [{"cpus": 2, "duration": 60}, {"cpus": 3, "duration": 60}]
    assert bars(sim.reserve("a", stages=stages, start=100, end=500)) == [(100, 160, 2), (100, 160, 3)]
    assert bars(sim.reserve("b", stages=stages, order="in-order", start=500)) == [(500, 560, 2), (560, 620, 3)]
    stages = [{"cpus": 4, "duration": 60}, {"cpus": 3, "duration": 60}]
    assert bars(sim.reserve("c", stages=stages, order="any", start=100, end=160)) == [(100, 160, 3)]


def test_a_users_quota_at_an_instant(cluster):
    sim = cluster(rules='user_peak = "50%"')
    sim.reserve("a", cpus=3, start=100, end=200)
    with pytest.raises(Refused, match=r"may book 4 CPUs at a time \(reservations.user_peak\).* from 3m20s"):
        sim.reserve("b", cpus=2, start=100, end=200)
    sim.reserve("b", cpus=4, start=100, end=200, user="bob")


def test_a_users_quota_on_average_counts_what_has_been_used(cluster):
    sim = cluster(rules='user_average = "25%"\nwindow = "4h"')
    sim.reserve("a", cpus=8, start=0, end="1h")
    sim.advance(7200)
    with pytest.raises(Refused, match=r"25% of queue root.plan on average over any 4h.* from 4h to 5h\."):
        sim.reserve("b", cpus=8, start="2h", end="3h")
    with pytest.raises(Refused, match="No later window"):
        sim.reserve("b", cpus=8, start="9h", end="11h")
    sim.reserve("b", cpus=8, start="2h", end="3h", user="bob")
    sim.reserve("c", cpus=8, start="4h", end="5h")


def test_all_occurrences_are_booked_or_none(cluster):
    sim = cluster()
    sim.reserve("a", cpus=8, start=2100, end=2250)
    with pytest.raises(Refused, match="from 4m10s to 5m50s"):
        sim.reserve("b", cpus=1, start=100, end=200, every=1000, times=3)
    assert bars(sim.reserve("c", cpus=8, start=100, end=200, every=1000, times=2)) == [(100, 200, 8), (1100, 1200, 8)]


def test_an_update_that_does_not_fit_changes_nothing(cluster):
    sim = cluster()
    sim.reserve("a", cpus=6, start=100, end=200)
    sim.reserve("b", cpus=6, start=200, end=300)
    with pytest.raises(Refused):
        sim.do("update", reservation="a", end=250)
    with pytest.raises(Refused):
        sim.reserve("c", cpus=3, start=100, end=200)
    sim.do("update", reservation="a", start=300)
    assert bars(sim.reservation("a")) == [(300, 400, 6)]
    sim.reserve("c", cpus=8, start=100, end=200)


def test_a_queue_with_no_guarantee_books_its_part_by_weight():
    sim = Simulation('[[queue]]\nname = "a"\nreservable = true\nweight = 3\n[[queue]]\nname = "b"', cpus=8, check=True)
    with pytest.raises(Refused, match="can book 6 CPUs"):
        sim.reserve("r", cpus=7, start=100, end=200)
    sim.reserve("r", cpus=6, start=100, end=200)
    sim.submit("b", tasks=8)
    job = sim.submit(reservation="r", cpus=6)
    sim.advance(150)
    assert [run.start for run in job.runs] == [100]


def test_who_may_book_use_and_change(cluster):
    sim = cluster(rules='submitters = ["ann"]\nadmins = ["ops"]')
    with pytest.raises(Forbidden, match=r"reservations.submitters"):
        sim.reserve("a", start=100, end=200, user="bob")
    sim.reserve("a", start=100, end=200, user="ann", users="@ml")
    assert "belongs to ann" in sim.submit(reservation="a", user="bob").reason
    assert sim.submit(reservation="a", user="cy", groups=["ml"]).state == "waiting"
    assert "Use --reservation 1" in sim.submit("plan.reservation-1", user="bob").reason
    with pytest.raises(Forbidden):
        sim.do("delete", reservation="a", user="cy", groups=["ml"])
    sim.do("delete", reservation="a", user="ops")
    assert sim.reservation("a").state == "deleted"


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"start": 200, "end": 100}, "ends before it starts"),
        ({"start": 100}, "Say for how long"),
        ({"start": 100, "end": 200, "duration": 300}, "does not fit in the 1m40s"),
        ({"duration": 100, "tasks": 5, "gang_size": 2}, "do not divide"),
        ({"duration": 100, "gpus": 0.5}, "whole GPUs"),
        ({"duration": 100, "gpus": 1}, "no guarantee of gpus"),
        ({"duration": 20}, "scheduler.grace"),
        ({"duration": 100, "queue": "other"}, "not reservable. Give one of these with --queue: root.plan"),
        ({"start": 0, "end": 200, "every": 100}, "before it next starts"),
        ({"start": 0, "end": 200, "every": 300, "times": 5000}, "between 1 and 1,000"),
    ],
)
def test_bad_requests(cluster, keys, problem):
    sim = cluster()
    with pytest.raises((Invalid, Refused), match=problem):
        sim.reserve("a", **keys)
    assert not sim.core.diary.calendars
