"""Which jobs a queue takes, where they land, and in which order they start."""

import pytest

from treadle.model.errors import Forbidden, Refused


def default(keys):
    return f'queue = [{{name = "default", {keys}}}]\n'


def test_waiting_raises_priority_so_that_a_low_job_is_not_starved(cluster):
    sim = cluster(default('order = "fifo", aging = "60s"'), cpus=4)
    with sim.together():
        sim.submit(cpus=4, priority=5, duration=10)
        sim.submit_many(count=60, every=10, cpus=4, priority=5, duration=10)
        low = sim.submit(cpus=4, priority=1, duration=10)
    sim.run()
    assert 200 <= low.started <= 310


def test_without_aging_priority_always_wins(cluster):
    sim = cluster(default('order = "fifo", aging = "never"'), cpus=4)
    with sim.together():
        low = sim.submit(cpus=4, priority=0, duration=10)
        sim.submit_many(count=60, every=10, cpus=4, priority=5, duration=10)
    sim.run()
    assert low.started == 600


def test_aging_gives_no_right_to_preempt(cluster):
    sim = cluster(default('order = "fifo", aging = "1s", preempt_by_priority = true'), cpus=1)
    high = sim.submit(priority=5, duration=1000)
    low = sim.submit(priority=1, duration=10)
    sim.run()
    assert (high.preemptions, low.started) == (0, 1000)


def test_fifo_goes_by_priority_and_then_by_arrival(cluster):
    sim = cluster(default('order = "fifo"'), cpus=1)
    jobs = [sim.submit(priority=priority, duration=10) for priority in (0, 0, 1, 2, 1)]
    sim.run()
    assert [job.started for job in jobs] == [0, 40, 20, 10, 30]


def test_shortest_goes_by_declared_limit(cluster):
    sim = cluster(default('order = "shortest"'), cpus=1)
    jobs = [sim.submit(time_limit=limit, duration=10) for limit in (50, None, 300, 20, 100)]
    sim.run()
    assert [job.started for job in jobs] == [0, 40, 30, 10, 20]


def test_shortest_with_aging_does_not_starve_a_long_job(cluster):
    sim = cluster(default('order = "shortest", aging = "60s"'), cpus=1)
    with sim.together():
        sim.submit(time_limit=10, duration=10)
        sim.submit_many(count=500, every=10, time_limit=10, duration=10)
        long = sim.submit(time_limit=600, duration=600)
    sim.run()
    assert 0 < long.started < 5000


def test_fair_jobs_shares_between_jobs_and_not_users(cluster):
    sim = cluster(default('order = "fair-jobs"'), cpus=12)
    with sim.together():
        jobs = [sim.submit(user=user, tasks=100) for user in ("ann", "ann", "bob")]
    assert [job.running for job in jobs] == [4, 4, 4]


def test_a_queues_default_priority_is_the_fallback(cluster):
    sim = cluster(default('order = "fifo", default_priority = 5'), cpus=1)
    jobs = [sim.submit(priority=priority, duration=10) for priority in (0, 4, None, 6)]
    sim.run()
    assert [job.started for job in jobs] == [0, 30, 20, 10]


def test_a_priority_above_the_largest_gains_nothing(cluster):
    rules = 'priority_rules = [{who = ["@oncall"], max_priority = 100}]'
    sim = cluster(default(f'order = "fifo", max_priority = 10, {rules}'), cpus=1)
    sim.submit(duration=10)
    modest = sim.submit(priority=10, duration=10)
    greedy = sim.submit(priority=99, duration=10)
    oncall = sim.submit(priority=50, groups=["oncall"], duration=10)
    sim.run()
    assert (oncall.started, modest.started) == (10, 20)
    assert greedy.started == 30 or "max_priority" in greedy.reason


def test_only_so_many_jobs_run_and_the_highest_priority_gets_the_next_slot(cluster):
    sim = cluster(default('order = "fifo", max_running_jobs = 2'), cpus=10)
    jobs = [sim.submit(priority=priority, duration=time) for priority, time in ((0, 10), (0, 50), (0, 10), (1, 10))]
    sim.do("hold", held := sim.submit())
    counts = sim.queue("default")
    assert (counts.running_jobs, counts.held_jobs) == (2, 1)
    assert "max_running_jobs" in jobs[2].waiting_on.setting
    sim.run()
    assert [job.started for job in (*jobs, held)] == [0, 0, 20, 10, None]


def test_a_parents_slots_are_shared_by_its_children(cluster):
    sim = cluster('queue = [{name = "x", max_running_jobs = 1}, {name = "x.a"}, {name = "x.b"}]', cpus=10)
    jobs = [sim.submit(queue, duration=10) for queue in "ab"]
    sim.run()
    assert [job.started for job in jobs] == [0, 10]


@pytest.mark.parametrize("setting", ["max_waiting_jobs = 1", "max_jobs = 2", "user_max_jobs = 2"])
def test_a_full_queue_refuses_and_names_its_setting(cluster, setting):
    sim = cluster(default(setting), cpus=1)
    jobs = [sim.submit() for _ in range(3)]
    assert [job.state for job in jobs] == ["running", "waiting", "rejected"]
    assert setting.split()[0] in jobs[2].reason


def test_a_full_queue_can_drop_its_lowest_job_instead(cluster):
    sim = cluster(default('max_waiting_jobs = 2, when_full = "drop-lowest"'), cpus=1)
    jobs = [sim.submit(priority=priority) for priority in (0, 1, 3, 5, 2)]
    assert [job.state for job in jobs] == ["running", "killed", "waiting", "waiting", "rejected"]
    assert jobs[1].reason


def test_a_job_that_waits_for_another_gives_up_its_slot_and_cpu(cluster):
    sim = cluster(default("max_running_jobs = 1"), cpus=1)
    outer = sim.submit(duration=100)
    inner = sim.submit(duration=10)
    sim.do("rest", outer)
    sim.advance(10)
    assert inner.state == "succeeded"
    sim.do("wake", outer)
    assert sim.submit().running == 0


def test_task_sizes_are_filled_in_rounded_up_and_bounded(cluster):
    sizes = 'task_min = { cpus = 2 }, task_default = { memory = "3G" }, task_max = { cpus = 4 }'
    sim = cluster('scheduler.task_step = { memory = "2G" }\n' + default(sizes), cpus=16, memory="64G")
    sim.submit()
    assert sim.node().used == {"cpus": 2, "memory": 4 << 30}
    assert "task_max" in sim.submit(cpus=5).reason


def test_time_limits_have_a_default_and_a_largest(cluster):
    sim = cluster(default('default_time_limit = "1m", max_time_limit = "1h"'), cpus=4)
    plain, greedy = sim.submit(), sim.submit(time_limit="2h")
    sim.run()
    assert (plain.state, plain.finished, plain.runs[0].outcome) == ("failed", 60, "timed_out")
    assert "max_time_limit" in greedy.reason


def test_a_child_can_lift_its_parents_time_limits(cluster):
    never = 'default_time_limit = "never", max_time_limit = "never"'
    sim = cluster(
        f'queue = [{{name = "root", max_time_limit = "1m"}}, {{name = "a"}}, {{name = "b", {never}}}]', cpus=4
    )
    jobs = [sim.submit(queue, duration=100) for queue in "ab"]
    sim.run()
    assert [job.state for job in jobs] == ["failed", "succeeded"]


def test_who_may_submit_and_administer_is_inherited(cluster):
    sim = cluster(
        'queue = [{name = "x", submitters = ["@data"], admins = ["boss"]}, {name = "x.a", submitters = ["guest"]}]',
        cpus=8,
    )
    job = sim.submit("a", user="ann", groups=["data"])
    others = [sim.submit("a", user=user) for user in ("guest", "boss", "eve")]
    assert [each.state for each in (job, *others)] == ["running", "running", "running", "rejected"]
    with pytest.raises(Forbidden):
        sim.do("kill", job, user="guest")
    with pytest.raises(Forbidden):
        sim.do("drain", node="n", user="boss")
    sim.do("kill", job, user="boss")
    assert job.state == "killed"


def test_a_stopped_queue_finishes_its_jobs_and_takes_no_more(cluster):
    sim = cluster('queue = [{name = "x.a"}]', cpus=1)
    jobs = sim.submit_many("a", count=2, duration=10)
    sim.configure('queue = [{name = "x", stopped = true}, {name = "x.a"}]')
    assert "stopped" in sim.submit("a").reason
    sim.run()
    assert [job.state for job in jobs] == ["succeeded"] * 2


RULES = """
queue = [
    {name = "etl"}, {name = "teams.ml"}, {name = "teams.ops"}, {name = "people", template = {max_running_jobs = 1}},
]
placement = [
    {users = ["eve"], reject = true, override = true},
    {job_names = ["nightly-*"], queue = "etl"},
    {queue = "teams.{group}"},
    {queue = "teams.{secondary_group}"},
    {queue = "people.{user}"},
]
"""


@pytest.mark.parametrize(
    ("job", "lands_in"),
    [
        ({"queue": "ml", "name": "nightly-1"}, "root.teams.ml"),
        ({"name": "nightly-1"}, "root.etl"),
        ({"groups": ["ops", "ml"]}, "root.teams.ops"),
        ({"groups": ["staff", "wheel", "ml"]}, "root.teams.ml"),
        ({"user": "j.doe", "groups": ["staff"]}, "root.people.j_dot_doe"),
    ],
)
def test_the_first_placement_rule_that_works_decides(cluster, job, lands_in):
    assert cluster(RULES, cpus=1).submit(**job).queue == lands_in


def test_a_rule_can_reject(cluster):
    assert cluster(RULES, cpus=1).submit("etl", user="eve").state == "rejected"


def test_a_queue_made_on_demand_follows_its_template_and_goes_when_idle(cluster):
    sim = cluster(RULES, cpus=4)
    jobs = sim.submit_many(user="ann", count=2, duration=10)
    sim.advance(20 + 299)
    assert [job.started for job in jobs] == [0, 10]
    assert "root.people.ann" in sim.queue_names()
    sim.advance(1)
    assert "root.people.ann" not in sim.queue_names()


def test_templates_nest(cluster):
    sim = cluster('queue = [{name = "root", template = {template = {}}}]\nplacement = [{queue = "{group}.{user}"}]')
    assert sim.submit(user="ann", groups=["ml"]).queue == "root.ml.ann"


def test_a_job_with_no_queue_to_go_to_is_told_where_it_may(cluster):
    sim = cluster('queue = [{name = "open"}, {name = "closed", submitters = ["boss"]}]', cpus=1)
    reason = sim.submit().reason
    assert "open" in reason and "closed" not in reason
    assert "open" in sim.submit("opne").reason


def test_update_moves_a_job_and_changes_its_turn(cluster):
    sim = cluster('queue = [{name = "a", order = "fifo", max_running_jobs = 1}, {name = "b"}]', cpus=4)
    jobs = sim.submit_many("a", count=4, duration=10)
    sim.do("update", jobs[2], priority=9)
    sim.do("update", jobs[3], queue="b")
    sim.run()
    assert [job.started for job in jobs] == [0, 20, 10, 0]
    assert jobs[3].queue == "root.b"


def test_a_running_job_takes_its_use_along_to_another_queue(cluster):
    sim = cluster('queue = [{name = "a"}, {name = "b"}]', cpus=4)
    sim.do("update", sim.submit("a", tasks=3), queue="b")
    assert [sim.queue(name).used.get("cpus", 0) for name in "ab"] == [0, 3]


def test_update_extends_a_running_jobs_time_limit(cluster):
    sim = cluster(cpus=1)
    job = sim.submit(time_limit=60, duration=100)
    sim.do("update", job, time_limit=120, at=30)
    sim.run()
    assert (job.state, job.finished) == ("succeeded", 100)


def test_hold_stops_new_starts_until_release(cluster):
    sim = cluster(cpus=1)
    job = sim.submit(tasks=2, duration=10)
    sim.do("hold", job)
    sim.advance(50)
    assert "held" in job.waiting_on.text.lower() or "hold" in job.waiting_on.text.lower()
    sim.do("release", job)
    assert job.starts == [0, 50]


def test_a_suspended_job_frees_cpus_and_slot_keeps_memory_and_resumes_when_there_is_room(cluster):
    sim = cluster(default("max_running_jobs = 1"), cpus=2, memory="8G")
    job = sim.submit(cpus=2, memory="4G", duration=100, time_limit=100)
    sim.advance(40)
    sim.do("suspend", job)
    assert (job.state, sim.node().used.get("cpus", 0), sim.node().used["memory"]) == ("suspended", 0, 4 << 30)
    other = sim.submit(cpus=2, memory="4G", duration=200)
    sim.do("resume", job)
    assert (job.state, other.state) == ("suspended", "running")
    assert job.waiting_on
    sim.run()
    assert (job.state, job.finished) == ("succeeded", 300)


def test_a_job_that_has_ended_cannot_be_changed(cluster):
    sim = cluster(cpus=1)
    job = sim.submit(duration=0)
    with pytest.raises(Refused):
        sim.do("suspend", job)


def test_after_needs_success_and_after_any_does_not(cluster):
    sim = cluster(cpus=4)
    first = sim.submit(duration=10, exit_code=3)
    picky, easy = sim.submit(after=first, duration=1), sim.submit(after_any=first, duration=1)
    sim.run()
    assert (picky.started, easy.started) == (None, 10)
    assert picky.finished == 10 and picky.reason


def test_max_parallel(cluster):
    sim = cluster(cpus=8)
    job = sim.submit(tasks=5, max_parallel=2, duration=10)
    sim.run()
    assert job.starts == [0, 0, 10, 10, 20]
