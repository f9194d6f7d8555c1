"""Short stories for cases that random events reach only rarely."""

from functools import partial

import pytest
from msgspec import structs

from tests.core.rig import OPERATOR, Rig
from treadle.core.why import why
from treadle.model import events
from treadle.model.jobs import AskSpec, JobSpec, MasterSpec
from treadle.model.nodes import NodeSpec
from treadle.model.settings import Basis, Part, QueueSettings, SchedulerSettings, Settings
from treadle.sim.simulation import Simulation

cluster = partial(Simulation, check=True)
FIFO = 'queue = [{name = "default", order = "fifo"}]'


def test_a_claim_does_not_keep_out_the_tasks_of_a_master_that_it_would_wait_for():
    sim = cluster(cpus=4)
    app = sim.submit(user="ann", master={"cpus": 1}, tasks=6, duration=10)
    large = sim.submit(user="bob", cpus=4, duration=10)
    sim.run()
    assert (app.finished, large.finished) == (20, 30)


def test_a_claim_gives_way_when_a_task_on_its_node_begins_to_wait_for_another_job():
    sim = cluster(FIFO, cpus=4, memory="4G")
    outer = sim.submit(cpus=1, memory="1G")
    large, inner = sim.submit(cpus=4, memory="4G"), sim.submit(cpus=1, memory="1G")
    assert (large.waiting_on.kind, inner.running) == ("claim", 0)
    sim.do("rest", outer)
    assert inner.running == 1


def test_a_claim_does_not_keep_a_suspended_job_from_resuming():
    sim = cluster(FIFO, cpus=4, memory="4G")
    paused = sim.submit(cpus=1, memory="1G", duration=10)
    large = sim.submit(cpus=4, memory="4G", duration=10, priority=1)
    sim.submit(cpus=1, memory="1G", duration=10)
    sim.do("suspend", paused)
    sim.do("resume", paused)
    sim.run()
    assert (paused.state, large.state) == ("succeeded", "succeeded")


def test_masters_do_not_settle_on_every_node_that_their_tasks_need_whole():
    sim = cluster(count=2, cpus=4)
    for node in ("n1", "n2"):
        sim.submit(master={"cpus": 1}, only=node, cpus=1, duration=10)
    apps = sim.submit_many(count=2, master={"cpus": 2}, cpus=4, duration=10)
    sim.run()
    assert [app.state for app in apps] == ["succeeded"] * 2


def test_room_is_no_longer_kept_for_the_tasks_of_a_master_that_has_ended():
    sim = cluster('queue = [{name = "default", limit = { cpus = 8 }}]', cpus=16)
    sim.submit(master={"cpus": 1}, cpus=1)
    sim.submit(master={"cpus": 1}, cpus=5, duration=10)
    later = sim.submit(master={"cpus": 3}, cpus=1)
    sim.advance(10)
    assert later.running == 2


@pytest.mark.parametrize("setting", ['guarantee = "10%", user_guarantee_multiple = 1', 'user_least_share = "10%"'])
def test_a_master_that_fills_its_users_share_still_gets_a_task_at_a_time(setting):
    sim = cluster(f'queue = [{{name = "default", {setting}}}]', cpus=10)
    app = sim.submit(user="ann", master={"cpus": 2}, tasks=3, cpus=8, duration=10)
    sim.submit(user="bob", cpus=10, duration=10)
    sim.run()
    assert app.finished == 30


def test_tasks_of_different_sizes_resume_on_a_full_node():
    sim = cluster(cpus=4)
    job = sim.submit(tasks=2, cpus=3)
    sim.do("update", job, cpus=1)
    sim.do("suspend", job)
    sim.do("resume", job)
    assert (job.state, sim.node().used) == ("running", {"cpus": 4})


def test_a_queue_made_on_demand_gives_its_parent_a_guarantee():
    sim = cluster('queue = [{name = "default"}, {name = "users", template = { guarantee = { cpus = 2 } }}]', cpus=8)
    sim.submit("default", tasks=8)
    job = sim.submit("users.ann", tasks=4)
    sim.advance(30)
    assert (sim.queue("users").guarantee, job.running) == ({"cpus": 2}, 2)


def test_a_parent_that_became_a_leaf_keeps_its_order():
    sim = cluster('queue = [{name = "a"}, {name = "a.old"}]', cpus=2)
    sim.configure('queue = [{name = "a", order = "fifo", user_max_running_jobs = 9}]')
    with sim.together():
        first, second = sim.submit("a", user="ann", tasks=2), sim.submit("a", user="bob")
    assert (first.running, second.running) == (2, 0)


def _with_master(**spec):
    rig = Rig(Settings())
    rig.apply(events.NodeJoined, NodeSpec(name="n1", total={"cpus": 4}, rack="r"))
    assert rig.apply(events.Submit, OPERATOR, 1, JobSpec(master=MasterSpec(), **spec))
    rig.settle()
    return rig


def test_a_strict_ask_finds_a_node_that_joins_later():
    rig = _with_master(only=("r",))
    rig.apply(events.SetAsks, OPERATOR, 1, 1, (AskSpec(count=1, nodes={"n2": 1}, strict=True),))
    rig.apply(events.NodeJoined, NodeSpec(name="n2", total={"cpus": 4}, rack="r"))
    rig.settle()
    assert [run.node for run in rig.ledger.runs.values()] == ["n1", "n2"]


def test_a_restart_keeps_asks_apart_that_new_settings_would_round_alike():
    rig = _with_master()
    rig.apply(events.SetAsks, OPERATOR, 1, 1, (AskSpec(count=9, size={"cpus": 1}), AskSpec(count=9, size={"cpus": 2})))
    rounded = structs.replace(Settings(), scheduler=SchedulerSettings(task_step={"cpus": 2}))
    rig.apply(events.Configure, OPERATOR, rounded)
    assert [ask.size["cpus"] for ask in rig.rebuilt().jobs[1].record().asks] == [1, 2]


def test_a_kill_with_no_grace_is_stored_with_its_deadline():
    rig = _with_master()
    rig.core.apply(events.Kill(5, OPERATOR, 1, grace=0))
    rig.core.schedule()
    assert [run.deadline for run in rig.core.take_effects().stopped] == [5]


@pytest.mark.parametrize("ground", ['guarantee = "50%"', 'fair_share_after = 0, fair_share_threshold = "100%"'])
def test_preemption_by_priority_and_between_queues_do_not_feed_each_other(ground):
    queues = ", ".join(f'{{name = "{name}", preempt_by_priority = true, {ground}}}' for name in "ab")
    sim = cluster(f"queue = [{queues}]", cpus=4)
    sim.join("small", cpus=2)
    jobs = [sim.submit(queue, cpus=cpus, priority=cpus) for queue in "ab" for cpus in (4, 3)]
    sim.advance(1000)
    assert sum(job.preemptions for job in jobs) == 1


def test_a_new_count_replaces_an_ask_whose_default_memory_the_settings_have_changed():
    rig = _with_master()
    rig.apply(events.NodeJoined, NodeSpec(name="n1", total={"cpus": 4, "memory": 4 << 30}))
    rig.apply(events.SetAsks, OPERATOR, 1, 1, (AskSpec(count=9),))
    rounded = structs.replace(Settings(), scheduler=SchedulerSettings(task_step={"memory": 3 << 28}))
    rig.apply(events.Configure, OPERATOR, rounded)
    rig.apply(events.SetAsks, OPERATOR, 1, 1, (AskSpec(count=0),))
    assert rig.ledger.jobs[1].asks == ()


def test_a_promise_is_not_put_off_for_a_task_that_leaves_later():
    owner = QueueSettings(name="root.owner", guarantee={"cpus": Part(Basis.ABSOLUTE, 4)})
    rig = Rig(Settings(queues=(*Settings().queues, owner)))
    rig.apply(events.NodeJoined, NodeSpec(name="n", total={"cpus": 6}))
    size = {"cpus": 2}
    specs = [JobSpec(size=size, time_limit=20), JobSpec(size=size), JobSpec(queue="owner", size={"cpus": 4})]
    for job, spec in enumerate([*specs, JobSpec(size=size)], start=1):
        rig.apply(events.Submit, OPERATOR, job, spec)
        rig.settle()
    rig.advance(30)
    assert {run.job for run in rig.ledger.runs.values()} == {1, 3}


def test_the_default_memory_is_that_of_the_rounded_cpus():
    rig = Rig(Settings(scheduler=SchedulerSettings(task_step={"cpus": 1})))
    rig.apply(events.NodeJoined, NodeSpec(name="n", total={"cpus": 4, "memory": 8 << 30}))
    rig.apply(events.Submit, OPERATOR, 1, JobSpec(size={"cpus": 0.5}))
    assert rig.ledger.jobs[1].size == {"cpus": 1, "memory": 2 << 30}


def test_a_fair_share_takes_nothing_from_a_queue_within_its_guarantee():
    queues = '{name = "a", guarantee = { cpus = 4 }}, {name = "b", fair_share_after = 0}'
    sim = cluster(f"queue = [{queues}]", cpus=8, memory="8G")
    owner = sim.submit("a", cpus=2, memory="8G")
    sim.submit("b", cpus=1, memory="1G")
    sim.advance(100)
    assert (owner.running, owner.preemptions) == (1, 0)


@pytest.mark.parametrize("count", [4, 300])
@pytest.mark.parametrize(
    ("terms", "cause", "setting"),
    [
        ({"require": {"disk": "ssd"}}, "{plain} without disk=ssd", "--require"),
        ({"only": ["a", "b"]}, "{plain} not among the nodes that it must use", "--only"),
        ({"cpus": 8}, "{plain} too small", "treadle node resume"),
    ],
)
def test_a_gang_with_too_few_nodes_that_it_may_use_is_told_so(count, terms, cause, setting):
    sim = Simulation(count=count, cpus=4)
    for name in "ab":
        sim.join(name, cpus=8, attributes={"disk": "ssd"})
    sim.do("drain", node="b")
    gang = sim.submit(nodes=2, **terms)
    reason = gang.waiting_on
    assert (reason.kind, reason.setting) == ("no_suitable_node", setting)
    assert "one to a node, but the nodes that it may use could hold 1 even if empty" in reason.text
    assert cause.format(plain=count) in reason.text and "1 drained" in reason.text
    assert why(sim.core, sim.core.jobs[gang.id], brief=True).kind == "no_suitable_node"


def test_a_gang_whose_nodes_are_merely_busy_is_told_that():
    sim = cluster(count=2, cpus=4)
    sim.submit(cpus=1)
    assert sim.submit(tasks=2, gang=True, cpus=4).waiting_on.kind == "no_room"


@pytest.mark.parametrize(("first", "then"), [(3, 1), (1, 3)])
def test_past_use_counts_what_a_resized_task_held_at_each_time(first, then):
    rig = _with_master()
    core, owner = rig.core, rig.core.jobs[1]
    core.apply(events.SetAsks(0, OPERATOR, 1, 1, (AskSpec(count=1, size={"cpus": first}),)))
    core.schedule()
    [run] = core.take_effects().granted
    core.apply(events.StartGrant(0, OPERATOR, 1, owner.attempt, run.id))
    core.apply(events.ResizeRun(30, OPERATOR, 1, owner.attempt, run.id, {"cpus": then}))
    core.schedule()
    core.apply(events.RunExited(40, run.id, 0))
    [use] = core.take_effects().past_use
    assert use.amount == pytest.approx((30 * first + 10 * then) / 4)
    assert not core.held_otherwise


def test_a_task_that_waits_to_wake_needs_its_cpus_once_they_are_counted():
    queues = 'queue = [{name = "default", task_default = { memory = "4G" }}]\n'
    sim = cluster(queues + 'scheduler = { enforced = ["memory"] }', cpus=2, memory="4G")
    outer = sim.submit(cpus=2)
    sim.do("rest", outer)
    sim.submit(cpus=1, memory="2G")
    sim.submit(cpus=0.5, memory="2G", duration=10)
    sim.do("wake", outer)
    sim.configure(queues + 'scheduler = { enforced = ["cpus"] }')
    sim.advance(10)
    assert sim.node().used["cpus"] == 1
