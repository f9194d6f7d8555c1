"""A reservation's queue, from before its start to after its end."""

from contextlib import suppress
from random import Random

import pytest

from tests.core.dice import EFFORT
from tests.reservations.conftest import settings
from treadle.core import invariants
from treadle.core.cluster import Cluster
from treadle.model.errors import Refused, TreadleError
from treadle.sim.player import Player
from treadle.sim.read import scenario_from
from treadle.sim.report import report


def starts(job):
    return [run.start for run in job.runs]


def test_its_room_is_cleared_in_time_and_its_job_does_not_start_early(cluster):
    sim = cluster(guarantee=50)
    sim.reserve("r", cpus=4, start=100, end=200)
    borrower = sim.submit("other", tasks=8)
    job = sim.submit(reservation="r", cpus=4, duration=50)
    assert (job.waiting_on.kind, job.waiting_on.text) == ("reservation", "Its reservation 1 (r) starts at 1m40s.")
    assert sim.estimate(job).start == 100
    sim.advance(120)
    assert starts(job) == [100] and sim.queue("plan.reservation-1").guarantee == {"cpus": 4}
    assert [run.end for run in borrower.runs if run.outcome == "preempted"] == [100] * 4
    sim.advance(80)
    assert starts(borrower)[8:] == [150] * 4 and "root.plan.reservation-1" not in sim.queue_names()


def test_unused_it_is_lent_and_a_late_job_gets_it_within_a_grace(cluster):
    sim = cluster()
    sim.reserve("r", cpus=8, start=100, end=300)
    ordinary = sim.submit("plan", tasks=8)
    sim.advance(150)
    assert ordinary.queue == "root.plan.plan-default" and all(run.end is None for run in ordinary.runs)
    job = sim.submit(reservation="r", cpus=8)
    sim.advance(30)
    assert starts(job) == [180]


def test_scattered_tasks_within_their_guarantee_make_way(cluster):
    sim = cluster(nodes=2, guarantee=50)
    sim.reserve("r", cpus=8, start=100, end=200)
    scattered = sim.submit("other", tasks=2, spread=True)
    job = sim.submit(reservation="r", cpus=8)
    sim.advance(100)
    assert starts(job) == [100]
    assert [(run.node, run.start) for run in scattered.runs if run.end is None] == [("n2", 0), ("n2", 100)]


def test_booked_gpus_come_with_cpus(cluster):
    sim = cluster(node={"cpus": 8, "gpus": 4})
    sim.reserve("r", gpus=4, start=100, end=200)
    sim.submit("plan", tasks=8)
    job = sim.submit(reservation="r", gpus=1, tasks=4)
    sim.advance(100)
    assert starts(job) == [100] * 4


@pytest.mark.parametrize(("scheduler", "keys"), [("", {"no_preempt": True}), ("preemption = false", {})])
def test_tasks_that_cannot_be_preempted_use_booked_room_only_if_they_end_first(cluster, scheduler, keys):
    sim = cluster(scheduler=scheduler)
    sim.reserve("r", cpus=6, start=1000, end=2000)
    endless = sim.submit("plan", tasks=3, **keys)
    assert endless.waiting_on.kind == "booked"
    short = sim.submit("plan", cpus=6, time_limit=970, **keys)
    job = sim.submit(reservation="r", cpus=6, duration=10)
    assert (starts(endless), starts(short)) == ([0, 0], [0])
    sim.advance(2000)
    assert starts(job) == [1000]
    assert starts(endless) == [0, 0, 2000]


def test_room_that_cannot_be_cleared_cannot_be_booked(cluster):
    sim = cluster(guarantee=50, scheduler="preemption = false")
    sim.submit("other", cpus=8, time_limit=570)
    with pytest.raises(Refused, match=r"tasks that cannot be preempted by then.* from 10m to 11m40s"):
        sim.reserve("r", cpus=4, start=100, end=200)


def test_a_job_beyond_the_reservation_is_told_so(cluster):
    sim = cluster()
    sim.submit("plan", tasks=6)
    sim.reserve("r", cpus=2, start=0, end=200)
    job = sim.submit(reservation="r", tasks=3)
    assert job.waiting_on.text.startswith("Reservation 1 (r) holds 2 CPUs: 2 CPUs in use, 1 CPU wanted")


@pytest.mark.parametrize("how", ["end", "delete"])
def test_at_its_end_jobs_move_or_are_killed(cluster, how):
    for at_end, state in (("move", "running"), ("kill", "killed")):
        sim = cluster(rules=f'at_end = "{at_end}"')
        sim.reserve("r", cpus=2, start=0, end=100)
        job = sim.submit(reservation="r")
        sim.do("delete", reservation="r") if how == "delete" else sim.advance(100)
        sim.advance(10)
        assert (job.state, job.queue, starts(job)) == (state, "root.plan.plan-default", [0])
        assert "is over" in sim.submit(reservation="r").reason


def test_its_guarantee_follows_its_stages_and_occurrences(cluster):
    sim = cluster()
    stages = [{"cpus": 2, "duration": 100}, {"cpus": 6, "duration": 100}]
    sim.reserve("r", stages=stages, order="no-gap", start=100, every=1000, times=2)
    sim.submit("plan", tasks=8)
    seen = []
    for _ in range(3):
        sim.advance(150 if not seen else 100)
        seen.append(sim.queue("plan.plan-default").guarantee["cpus"])
    assert seen == [6, 2, 8]
    job = sim.submit(reservation="r", cpus=2)
    sim.advance(1000)
    assert starts(job) == [1100]


def test_one_that_is_under_way_can_grow_and_last_longer(cluster):
    sim = cluster()
    sim.reserve("r", cpus=2, start=0, end=200)
    job = sim.submit(reservation="r", cpus=2)
    sim.submit("plan", tasks=8)
    sim.advance(100)
    sim.do("update", reservation="r", cpus=6, end=400)
    more = sim.submit(reservation="r", cpus=4)
    sim.advance(250)
    info = sim.reservation("r")
    assert (info.state, info.start, info.end) == ("active", 0, 400)
    assert (starts(job), starts(more), job.queue) == ([0], [130], "root.plan.reservation-1")


def test_its_own_job_limits_and_whether_it_is_listed(cluster):
    sim = cluster(rules="max_running_jobs = 1\nmax_jobs = 2\nshow = false")
    sim.reserve("r", cpus=4, start=0, end=100)
    assert [sim.submit(reservation="r").state for _ in range(3)] == ["running", "waiting", "rejected"]
    assert sim.submit("plan").state == "running" and "root.plan.reservation-1" not in sim.queue_names()


def test_when_the_cluster_shrinks_the_newest_go_first_and_can_come_back(cluster):
    sim = cluster(nodes=3)
    for name in ("old", "new"):
        sim.reserve(name, cpus=8, start=1000, end=2000)
    job = sim.submit(reservation="new", cpus=8)
    sim.do("lose", node="n1")
    assert [sim.reservation(name).slots[0].nodes for name in ("old", "new")] == [{"n3": 1}, {"n2": 1}]
    sim.do("drain", node="n3")
    assert [sim.reservation(name).state for name in ("old", "new")] == ["booked", "displaced"]
    assert "is displaced. The cluster shrank at 0s. Queue root.plan can now book 8 CPUs" in job.waiting_on.text
    sim.do("resume", node="n3")
    sim.advance(1000)
    assert sim.reservation("new").state == "active" and starts(job) == [1000]


def test_one_that_loses_its_node_goes_on_where_room_clears_within_a_grace(cluster):
    sim = cluster(nodes=3)
    sim.reserve("r", cpus=8, start=0, end=1000)
    job = sim.submit(reservation="r", cpus=8, retries=1)
    sim.submit("other", tasks=16)
    sim.advance(100)
    sim.do("lose", node="n1")
    sim.advance(30)
    assert [(slot.start, slot.end) for slot in sim.reservation("r").slots] == [(0, 100), (130, 1000)]
    assert starts(job) == [0, 130]


def test_settings_that_would_break_a_reservation_are_refused(cluster):
    sim = cluster()
    sim.reserve("r", cpus=4, start=100, end=200)
    job = sim.submit(reservation="r", cpus=4)
    with pytest.raises(Refused, match=r"could book only 2 CPUs, but has booked 4 CPUs at once.*: 1 \(r\)"):
        sim.configure(settings(25))
    with pytest.raises(Refused, match="no longer be reservable"):
        sim.configure('[[queue]]\nname = "plan"')
    sim.configure(settings(50))
    sim.advance(100)
    assert starts(job) == [100]


def test_running_jobs_follow_a_queue_that_becomes_reservable_and_back(cluster):
    sim = cluster()
    job = sim.submit("plan")
    sim.configure('[[queue]]\nname = "plan"')
    assert job.queue == "root.plan"
    sim.configure(settings())
    assert (job.queue, job.state, starts(job)) == ("root.plan.plan-default", "running", [0])


def test_a_restart_across_its_end_still_moves_its_jobs(cluster):
    sim = cluster()
    sim.reserve("r", cpus=4, start=0, end=100, every=1000, times=2)
    job = sim.submit(reservation="r")
    for now, queue in ((50, "root.plan.reservation-1"), (500, "root.plan.plan-default")):
        assert Cluster(sim.snapshot(), now).jobs[job.id].queue.path == queue


def test_a_scenario_reports_its_reservations():
    document = {
        "queue": [{"name": "default", "reservable": True}],
        "node": [{"cpus": 4}],
        "reservation": [
            {"name": "r", "cpus": 4, "start": "1h", "end": "2h"},
            {"name": "late", "start": "1h", "for": "1h"},
        ],
        "job": [{"reservation": "r", "duration": 10}],
        "event": [{"at": 5, "do": "update", "reservation": "r", "start": "2h"}],
    }
    player = Player(scenario_from(document))
    player.run()
    result = report(player)
    assert [(each.name, each.state, each.start) for each in result.reservations] == [
        ("r", "ended", 7200),
        ("late", "rejected", None),
    ]
    assert result.jobs[0].started == 7200


@pytest.mark.timeout(3600)
def test_whatever_happens_the_plan_fits_and_nothing_is_left_behind(cluster):
    for seed in range(20 * EFFORT):
        dice = Random(seed)
        rules = dice.choice(["", 'at_end = "kill"']) + "\nwindow = 100"
        sim = cluster(nodes=3, guarantee=75, rules=rules)
        for _ in range(60):
            with suppress(TreadleError):
                _anything(sim, dice, rules)
            sim.advance(dice.choice([0, 10, 40]))
            for node in sim.core.nodes.values():
                booked = node.calendar.booked.peak(sim.now, 1e9) if node.calendar else 0
                assert booked <= node.total * node.open, seed
        invariants.check(Cluster(sim.snapshot(), sim.now + dice.choice([0, 100])))
        sim.advance(2000)
        diary = sim.core.diary
        assert not (diary.bookings or diary.calendars or diary.due or diary.displaced or diary.by_name), seed
        assert not any(plan.booked for plan in diary.plans.values()) and len(sim.queue_names()) == 4, seed


def _anything(sim, dice, rules):
    name, node, cpus = dice.choice("abcd"), f"n{dice.randint(1, 3)}", dice.randint(1, 6)
    start = sim.now + dice.choice([0, 20, 100])
    match dice.randrange(12):
        case 0 | 1 | 2:
            repeats = dice.choice([{}, {"every": 300, "times": 2}])
            sim.reserve(name, cpus=cpus, tasks=dice.randint(1, 3), start=start, end=start + 100, **repeats)
        case 3 | 4:
            sim.submit(reservation=name, cpus=cpus, tasks=2, gang=dice.random() < 0.5, duration=150)
        case 5:
            sim.submit(dice.choice(["plan", "other"]), cpus=cpus, tasks=3, duration=200)
        case 6:
            sim.do("update", reservation=name, **dice.choice([{"cpus": cpus}, {"end": start + 80}, {"start": start}]))
        case 7:
            sim.do("delete", reservation=name)
        case 8:
            sim.do(dice.choice(["drain", "lose", "remove"]), node=node)
        case 9:
            sim.do("join", node=node)
            sim.do("resume", node=node)
        case 10:
            sim.do("resize", node=node, cpus=dice.choice([4, 8, 12]))
        case 11:
            sim.configure(settings(dice.choice([50, 100]), scheduler=f"grace = {dice.choice([5, 30])}", rules=rules))


def test_a_partition_is_booked_by_itself(cluster):
    sim = cluster()
    sim.join("big", cpus=16, partition="large")
    sim.reserve("r", cpus=16, partition="large", start=100, end=200)
    sim.reserve("beside", cpus=8, start=100, end=200)
    sim.submit("plan", tasks=16, partition="large")
    job = sim.submit(reservation="r", cpus=16)
    sim.advance(100)
    assert [(run.node, run.start) for run in job.runs] == [("big", 100)]


def test_a_waiting_job_can_be_moved_into_a_reservation_and_out(cluster):
    sim = cluster(guarantee=50)
    sim.submit("other", cpus=4)
    sim.submit("plan", cpus=4)
    job = sim.submit("plan", cpus=4)
    sim.reserve("r", cpus=4, start=100, end=200)
    sim.do("update", job, reservation="r")
    assert job.queue == "root.plan.reservation-1"
    sim.advance(100)
    sim.do("update", job, queue="other")
    assert (job.queue, starts(job)) == ("root.other", [100])
