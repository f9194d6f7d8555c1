"""Jobs whose master asks for tasks as it goes."""

import pytest

SMALL = {"memory": "1G"}


def test_masters_all_start_when_there_is_room_for_their_tasks(cluster):
    sim = cluster(memory="10G")
    apps = sim.submit_many(count=3, master={"memory": "2G"}, memory="1G")
    assert [app.running for app in apps] == [2, 2, 2]


def test_a_cap_on_masters_lets_one_in_and_tells_the_others(cluster):
    sim = cluster('queue = [{name = "default", master_limit = "10%"}]', memory="10G")
    first, *others = sim.submit_many(count=3, master={"memory": "2G"}, memory="1G", duration=10)
    assert [app.running for app in (first, *others)] == [2, 0, 0]
    for app in others:
        assert "master_limit" in app.waiting_on.setting
        assert "1G" in app.waiting_on.text and "2G" in app.waiting_on.text
    sim.run()
    assert [app.finished for app in (first, *others)] == [10, 20, 30]


def test_a_cap_on_one_users_masters_leaves_room_for_another_user(cluster):
    sim = cluster('queue = [{name = "default", user_master_limit = { memory = "2G" }}]', memory="20G")
    anns = sim.submit_many(count=4, user="ann", master=SMALL, memory="1G")
    bobs = sim.submit(user="bob", master=SMALL, memory="1G")
    assert [app.running for app in (*anns, bobs)] == [2, 2, 0, 0, 2]
    assert "user_master_limit" in anns[2].waiting_on.setting


@pytest.mark.parametrize(
    ("nodes", "each", "task"), [(1, "8G", "1G"), (1, "8G", "4G"), (4, "2G", "2G"), (2, "4G", "3G")]
)
def test_masters_never_take_the_room_that_their_tasks_need(cluster, nodes, each, task):
    sim = cluster(count=nodes, memory=each)
    apps = sim.submit_many(count=10, master=SMALL, tasks=4, memory=task, duration=10)
    assert sum(run.task == "master" for app in apps for run in app.runs) < 8
    sim.run()
    assert [app.state for app in apps] == ["succeeded"] * 10


def test_masters_in_different_queues_do_not_lock_each_other_up(cluster):
    sim = cluster("queue = [" + ", ".join(f'{{name = "q{n}"}}' for n in range(8)) + "]", memory="8G")
    with sim.together():
        apps = [sim.submit(f"q{n}", master=SMALL, tasks=2, memory="1G", duration=10) for n in range(8)]
    sim.run()
    assert [app.state for app in apps] == ["succeeded"] * 8


def test_masters_leave_room_for_their_tasks_under_a_queues_limit(cluster):
    sim = cluster('queue = [{name = "default", limit = { memory = "4G" }}]', memory="100G")
    apps = sim.submit_many(count=6, master=SMALL, tasks=2, memory="1G", duration=10)
    sim.run()
    assert [app.state for app in apps] == ["succeeded"] * 6


def test_cpus_are_counted_for_a_masters_tasks(cluster):
    sim = cluster(cpus=8, memory="64G")
    app = sim.submit(master={"cpus": 0, "memory": "1G"}, tasks=8, cpus=4, memory="2G")
    assert app.running == 1 + 2
    assert sim.node().used["cpus"] == 8


def test_a_masters_asks_are_served_by_priority(cluster):
    sim = cluster(cpus=3)
    asks = [{"tasks": 2, "priority": 1}, {"tasks": 2, "priority": 5}, {"tasks": 2}]
    app = sim.submit(master={"cpus": 1}, priority=3, duration=10, ask=asks)
    sim.run()
    assert [run.task for run in app.runs] == ["master", 2, 3, 4, 5, 0, 1]


def test_a_master_lost_with_its_node_gets_another_attempt(cluster):
    sim = cluster(count=2, cpus=2)
    app = sim.submit(master={"cpus": 1}, retries=1, duration=100)
    sim.do("lose", node=app.nodes[0], at=50)
    sim.run()
    assert (app.state, app.finished) == ("succeeded", 150)
    assert [run.outcome for run in app.runs if run.task == "master"] == ["lost", "succeeded"]


def test_a_masters_time_limit_ends_its_tasks_too(cluster):
    sim = cluster(cpus=4)
    app = sim.submit(master={"cpus": 1}, tasks=2, time_limit=60)
    sim.run()
    assert (app.state, app.finished, app.running) == ("failed", 60, 0)


def test_a_master_shrinks_a_task_at_once_and_grows_it_when_there_is_room(cluster):
    sim = cluster(cpus=6)
    app = sim.submit(master={"cpus": 1}, cpus=5)
    other = sim.submit(cpus=3, duration=50)
    sim.do("resize", app, task=0, cpus=2)
    assert other.started == 0
    sim.do("resize", app, task=0, cpus=4)
    assert sim.node().used["cpus"] == 6
    sim.advance(50)
    assert sim.node().used["cpus"] == 5


def test_small_tasks_do_not_starve_a_task_that_wants_to_grow(cluster):
    sim = cluster(cpus=6)
    app = sim.submit(user="ann", master={"cpus": 1}, cpus=1)
    sim.submit(user="bob", tasks=4, duration=[10, 20, 30, 40])
    sim.do("resize", app, task=0, cpus=4)
    stream = sim.submit(user="ann", tasks=100, duration=35)
    sim.advance(31)
    assert sim.node().used["cpus"] == 6
    assert stream.running == 0


@pytest.mark.parametrize(("nodes", "start"), [(1, 55), (2, 45)])
@pytest.mark.parametrize("limit", [None, 60])
def test_a_stream_of_masters_does_not_starve_a_whole_node_task(cluster, nodes, start, limit):
    sim = cluster(count=nodes, cpus=8 // nodes)
    apps = sim.submit_many(count=30, every=10, master={"cpus": 1}, duration=35, time_limit=limit)
    whole = sim.submit(at=25, cpus=8 // nodes, duration=10)
    sim.run()
    assert whole.started == start
    assert {app.state for app in apps} == {"succeeded"}


def test_masters_that_run_for_hours_do_not_starve_a_gang(cluster):
    sim = cluster(count=2, cpus=8)
    sim.submit_many(count=100, every=1000, master={"cpus": 1}, duration=3500)
    gang = sim.submit(at=2500, nodes=2, cpus=8, duration=10)
    sim.run()
    assert gang.started < 2500 + 4 * 3500


def test_a_master_that_never_ends_keeps_others_out_only_for_a_while(cluster):
    sim = cluster(cpus=8)
    sim.submit(master={"cpus": 1})
    whole = sim.submit(cpus=8)
    app = sim.submit(master={"cpus": 1}, duration=10)
    assert (app.waiting_on.kind, app.waiting_on.ahead) == ("barred", whole.id)
    assert sim.submit(duration=10).started == 0
    sim.run()
    assert (app.started, app.state) == (600, "succeeded")


@pytest.mark.parametrize("action", ["kill", "hold"])
def test_masters_start_again_when_the_large_task_stops_waiting(cluster, action):
    sim = cluster(cpus=8)
    sim.submit(master={"cpus": 1})
    whole, app = sim.submit(cpus=8), sim.submit(master={"cpus": 1})
    assert app.running == 0
    sim.do(action, whole)
    assert app.running == 2


def test_a_needier_master_goes_before_a_large_task_that_waits_for_masters(cluster):
    sim = cluster('queue = [{name = "default", order = "fifo"}]', cpus=8)
    sim.submit(master={"cpus": 1})
    sim.submit(cpus=8)
    assert sim.submit(master={"cpus": 1}).running == 0
    assert sim.submit(master={"cpus": 1}, priority=1).running == 2


def test_nothing_is_killed_for_a_master_that_other_new_masters_leave_no_room_for(cluster):
    sim = cluster('queue = [{name = "a", guarantee = "50%"}, {name = "b", guarantee = "50%"}]', memory="8G")
    borrower = sim.submit("a", tasks=8, memory="1G")
    apps = sim.submit_many("b", count=4, master=SMALL, memory="6G")
    sim.advance(300)
    assert borrower.preemptions == sum(app.running for app in apps) == 2


def test_a_job_that_a_cap_holds_back_is_not_said_to_be_ahead(cluster):
    sim = cluster('queue = [{name = "default", order = "fair-jobs", master_limit = { memory = "1G" }}]', memory="10G")
    first = sim.submit(master=SMALL, tasks=29, memory="1G")
    sim.submit(master=SMALL, memory="1G")
    assert (first.waiting_on.kind, first.waiting_on.ahead) == ("no_room", None)


def test_a_preempted_master_whose_task_ends_in_the_grace_starts_again(cluster):
    sim = cluster('queue = [{name = "a"}, {name = "b", guarantee = "100%"}]', cpus=2)
    app = sim.submit("a", master={"cpus": 1}, duration=20)
    owner = sim.submit("b", cpus=2, duration=10)
    sim.run()
    assert (owner.started, app.state, app.finished) == (30, "succeeded", 60)
