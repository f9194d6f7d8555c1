"""Guarantees, limits and weights between queues, and between the users of one queue."""

import pytest

from treadle.model.errors import Invalid


def backlogs(sim, *queues, **keys):
    with sim.together():
        return [sim.submit(queue, tasks=1000, **keys) for queue in queues]


def running(jobs):
    return [job.running for job in jobs]


def pair(a, b):
    return f'queue = [{{name = "a", {a}}}, {{name = "b", {b}}}]\n'


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ('guarantee = "75%"', 'guarantee = "25%"', [15, 5]),
        ('guarantee = "3 shares"', 'guarantee = "1 share"', [15, 5]),
        ("guarantee = { cpus = 14 }", "guarantee = { cpus = 6 }", [14, 6]),
        ("guarantee = { cpus = 4 }", 'guarantee = "100% of rest"', [4, 16]),
        ("guarantee = { cpus = 60 }", "guarantee = { cpus = 20 }", [15, 5]),
        ('guarantee = "30%"', 'guarantee = "10%"', [15, 5]),
        ("weight = 4", "weight = 1", [16, 4]),
        ("weight = 1", "weight = 0", [20, 0]),
        ('limit = "25%"', "weight = 1", [5, 15]),
        ("limit = { cpus = 3 }", "limit = { cpus = 7 }", [3, 7]),
        ("sibling_priority = 1", "weight = 1", [20, 0]),
        ("sibling_priority = 1", 'guarantee = "25%"', [15, 5]),
    ],
)
def test_two_busy_queues_settle_as_configured(cluster, a, b, expected):
    assert running(backlogs(cluster(pair(a, b), cpus=20), "a", "b")) == expected


def test_a_queue_alone_borrows_everything(cluster):
    sim = cluster(pair('guarantee = "75%"', 'guarantee = "25%"'), cpus=20)
    assert sim.submit("b", tasks=100).running == 20


def test_what_a_queue_leaves_idle_goes_to_its_siblings_first(cluster):
    halves = ", ".join(f'{{name = "{name}", guarantee = "50%"}}' for name in ("x", "x.a", "x.b", "y"))
    assert running(backlogs(cluster(f"queue = [{halves}]", cpus=20), "x.a", "y")) == [10, 10]


def test_a_parents_limit_binds_its_children_together(cluster):
    sim = cluster('queue = [{name = "x", limit = "50%"}, {name = "x.a"}, {name = "x.b"}]', cpus=20)
    jobs = backlogs(sim, "x.a", "x.b")
    assert running(jobs) == [5, 5]
    assert "root.x" in jobs[0].waiting_on.text and "limit" in jobs[0].waiting_on.setting


def test_queues_share_by_their_dominant_resource(cluster):
    sim = cluster(pair("weight = 1", "weight = 1"), cpus=9, memory="18G")
    with sim.together():
        jobs = [sim.submit("a", tasks=9, cpus=1, memory="4G"), sim.submit("b", tasks=9, cpus=3, memory="1G")]
    assert running(jobs) == [3, 2]


def test_queues_can_share_by_memory_alone(cluster):
    sim = cluster('queue = [{name = "root", measure = "memory"}, {name = "a"}, {name = "b"}]', cpus=20, memory="100G")
    with sim.together():
        jobs = [sim.submit("a", tasks=20, cpus=1, memory="1G"), sim.submit("b", tasks=20, cpus=3, memory="1G")]
    assert running(jobs) == [5, 5]


def test_cpus_are_counted_by_default(cluster):
    sim = cluster(cpus=8, memory="64G")
    assert sim.submit(tasks=8, cpus=4, memory="2G").running == 2
    assert sim.node().used == {"cpus": 8, "memory": 4 << 30}


def test_a_resource_that_is_not_enforced_limits_nothing(cluster):
    sim = cluster('scheduler.enforced = ["memory"]', cpus=8, memory="64G")
    assert sim.submit(tasks=8, cpus=4, memory="2G").running == 8


def test_any_resource_can_be_counted(cluster):
    sim = cluster(cpus=8, resources={"licence": 3})
    assert sim.submit(tasks=8, resource={"licence": 1}).running == 3


def users(sim, *names):
    with sim.together():
        return [sim.submit(user=name, tasks=1000) for name in names]


def default(keys):
    return f'queue = [{{name = "default", {keys}}}]\n'


def test_users_share_equally_whatever_priorities_they_give(cluster):
    sim = cluster(cpus=12)
    with sim.together():
        loud = sim.submit_many(user="ann", count=3, tasks=100, priority=99)
        quiet = sim.submit(user="bob", tasks=100)
    assert (sum(running(loud)), quiet.running) == (6, 6)


def test_a_user_limit_holds_on_an_idle_cluster(cluster):
    job = cluster(default("user_limit = { cpus = 3 }"), cpus=12).submit(tasks=100)
    assert job.running == 3
    assert "user_limit" in job.waiting_on.setting


def test_user_weights(cluster):
    assert running(users(cluster(default("user_weights = { ann = 3 }"), cpus=12), "ann", "bob")) == [9, 3]


@pytest.mark.parametrize(("names", "expected"), [("a", [12]), ("ab", [6, 6]), ("abcde", [3, 3, 3, 3, 0])])
def test_a_least_share_divides_a_fifo_queue_among_the_first_users(cluster, names, expected):
    sim = cluster(default('order = "fifo", guarantee = "100%", user_least_share = "25%"'), cpus=12)
    assert running(users(sim, *names)) == expected


def test_one_user_gets_at_most_a_multiple_of_the_guarantee(cluster):
    sim = cluster(default('guarantee = "25%", user_guarantee_multiple = 2'), cpus=12)
    job = sim.submit(tasks=100)
    assert job.running == 6
    assert "user_guarantee_multiple" in job.waiting_on.setting


@pytest.mark.parametrize(
    "config", [default("user_max_running_jobs = 2"), 'scheduler.user_max_running_jobs = {"*" = 2}']
)
def test_a_user_runs_only_so_many_jobs(cluster, config):
    sim = cluster(config, cpus=12)
    anns = sim.submit_many(user="ann", count=3, duration=10)
    bobs = sim.submit(user="bob", duration=10)
    assert "user_max_running_jobs" in anns[2].waiting_on.setting
    sim.run()
    assert [job.started for job in (*anns, bobs)] == [0, 0, 10, 0]


@pytest.mark.parametrize(("half_life", "first"), [("7d", "bob"), ("0s", "ann")])
def test_past_use_counts_against_a_user(cluster, half_life, first):
    sim = cluster(f'scheduler.half_life = "{half_life}"', cpus=1)
    sim.submit(user="ann", duration="1h")
    sim.advance(3600)
    sim.submit(user="bob", duration=1)
    jobs = {user: sim.submit(user=user, duration=10) for user in ("ann", "bob")}
    sim.run()
    assert jobs[first].started == 3601


def test_old_use_counts_less_than_recent_use(cluster):
    sim = cluster('scheduler.half_life = "1h"', cpus=1)
    sim.submit(user="ann", duration="2h")
    sim.advance(86400)
    sim.submit(user="bob", duration="10m")
    bobs, anns = (sim.submit(user=user, duration=10) for user in ("bob", "ann"))
    sim.run()
    assert anns.started < bobs.started


HALVES = pair('guarantee = "50%"', 'guarantee = "50%"')


def test_reloading_refuses_a_wrong_file_adds_a_queue_and_drains_a_removed_one(cluster):
    sim = cluster(HALVES, cpus=10)
    with sim.together():
        a, b = sim.submit("a", tasks=1000, duration=10), sim.submit("b", tasks=20, duration=10)
    before = sim.queue("a"), sim.queue("b")
    with pytest.raises(Invalid, match=r"root\.c"):
        sim.configure(HALVES.replace("}]", '}, {name = "c", guarantee = -1}]'))
    assert (sim.queue("a"), sim.queue("b")) == before

    sim.configure(HALVES.replace("50%", "40%").replace("}]", '}, {name = "c", guarantee = "20%"}]'))
    assert [sim.queue(name).guarantee["cpus"] for name in "abc"] == [4, 4, 2]

    sim.configure(HALVES.replace('"b"', '"c"'))
    assert sim.queue("b").state == "draining"
    assert sim.submit("b").state == "rejected"
    sim.run()
    assert (a.state, b.state) == ("succeeded", "succeeded")
    assert {run.outcome for run in a.runs + b.runs} == {"succeeded"}
    assert "root.b" not in sim.queue_names()


def test_a_lowered_limit_kills_nothing_and_a_raised_one_acts_at_once(cluster):
    sim = cluster(default("limit = { cpus = 4 }"), cpus=10)
    job = sim.submit(tasks=100, duration=10)
    sim.configure(default("limit = { cpus = 2 }"))
    assert job.running == 4
    sim.advance(10)
    assert job.running == 2
    sim.configure(default("limit = { cpus = 8 }"))
    assert job.running == 8


def test_a_queue_that_returns_while_draining_is_open_again(cluster):
    sim = cluster(HALVES, cpus=10)
    job = sim.submit("b", duration=10)
    sim.configure('queue = [{name = "a"}]')
    sim.configure(HALVES)
    assert (sim.queue("b").state, job.running, sim.submit("b").running) == ("open", 1, 1)


def test_guarantees_follow_the_clusters_size(cluster):
    sim = cluster(pair("guarantee = { cpus = 12 }", "guarantee = { cpus = 4 }"), cpus=8)
    assert [sim.queue(name).guarantee["cpus"] for name in "ab"] == [6, 2]
    sim.join("m", cpus=24)
    assert [sim.queue(name).guarantee["cpus"] for name in "ab"] == [12, 4]
