import json

import pytest

from tests.yarn_config.files import (
    DOMINANT,
    MASTER,
    ONE_QUEUE,
    TWO_QUEUES,
    backlog,
    destination,
    note_of,
    play,
    queue_of,
)
from treadle.config.load import load
from treadle.model.errors import Invalid

NO_USER_CAP = "user-limit-factor=-1"
CLOSED = "root.acl_submit_applications= ; root.acl_administer_queue= "


@pytest.mark.parametrize(
    "capacities",
    [
        "root.a.capacity=20; root.b.capacity=30; root.c.capacity=50",
        "root.a.capacity=2w; root.b.capacity=3w; root.c.capacity=5w",
        "root.a.capacity=[memory=20Gi,vcores=20]; root.b.capacity=[memory=30720]; root.c.capacity=[memory=50Gi]",
        "legacy-queue-mode.enabled=false; root.a.capacity=[memory=20Gi]; root.b.capacity=37.5; root.c.capacity=1w",
    ],
)
def test_each_kind_of_capacity_divides_a_busy_cluster(files, capacities):
    sim = play(files.capacity("root.queues=a,b,c", capacities, NO_USER_CAP))
    with sim.together():
        jobs = [backlog(sim, queue) for queue in "abc"]
    assert [job.running for job in jobs] == [20, 30, 50]


@pytest.mark.parametrize(
    ("keys", "running"),
    [
        ("", 26),
        ("root.default.user-limit-factor=2", 51),
        ("root.default.user-limit-factor=0.5; root.default.maximum-capacity=20", 14),
        (NO_USER_CAP, 100),
        (NO_USER_CAP + "; root.default.maximum-capacity=40", 40),
    ],
)
def test_one_user_stops_one_task_above_the_factor_or_at_the_maximum(files, keys, running):
    assert backlog(play(files.capacity(TWO_QUEUES, keys)), "default").running == running


def test_users_share_a_queue_down_to_the_minimum_percent_and_by_weight(files):
    weight = "root.user-settings.bob.weight=3"
    sim = play(files.capacity(ONE_QUEUE, "root.default.minimum-user-limit-percent=10", weight))
    with sim.together():
        ann, bob = backlog(sim, None, "ann"), backlog(sim, None, "bob")
    assert (ann.running, bob.running) == pytest.approx((25, 75), abs=1)


@pytest.mark.parametrize("cap", ["root.max-parallel-apps=1", "maximum-am-resource-percent=0.01"])
def test_a_user_whose_job_may_not_start_takes_no_share_from_the_others(files, cap):
    sim = play(files.capacity(ONE_QUEUE, "minimum-user-limit-percent=10", cap))
    with sim.together():
        ann, bob = backlog(sim, None, "ann", master=MASTER), backlog(sim, None, "bob", master=MASTER)
    assert (len(ann.runs), len(bob.runs)) == (100, 0)


@pytest.mark.parametrize(("keys", "running"), [("", 100), (DOMINANT, 25)])
def test_cpus_count_only_with_the_dominant_calculator(files, keys, running):
    assert backlog(play(files.capacity(ONE_QUEUE, keys)), None, cpus=4).running == running


def test_masters_are_capped_for_the_queue_and_for_each_user(files):
    sim = play(files.capacity(TWO_QUEUES, "maximum-am-resource-percent=0.2"))

    def started(user):
        return sum(bool(job.runs) for job in sim.submit_many(user=user, count=9, master=MASTER, memory="1G"))

    assert [started(user) for user in ("ann", "bob", "cy", "dee", "eve")] == [5, 5, 5, 5, 0]


def test_a_second_users_master_waits_until_a_tiny_queue_has_none(files):
    sim = play(files.capacity("root.queues=default,b; root.default.capacity=1; root.b.capacity=99"))
    big = {"cpus": 1, "memory": "2G"}
    sim.submit(user="ann", master=big, memory="1G", duration=10)
    second = sim.submit(user="bob", master=big, memory="1G", duration=10)
    assert "user_master_limit" in second.waiting_on.setting
    sim.advance(10)
    assert second.started == 10


@pytest.mark.parametrize("capacities", [TWO_QUEUES, "root.queues=default; root.default.capacity=[memory=25Gi]"])
def test_a_queue_holds_its_part_of_the_clusters_applications(files, capacities):
    sim = play(files.capacity(capacities, "maximum-applications=40; user-limit-factor=0.5"))
    taken = [sum(destination(sim, user=user) is not None for _ in range(8)) for user in ("ann", "bob", "cy")]
    assert taken == [5, 5, 0]


def test_an_acl_closes_a_queue_only_when_root_is_closed_too(files):
    acls = "root.b.acl_submit_applications=ann ops; root.default.acl_administer_queue= admins"
    path = files.capacity(TWO_QUEUES, acls)
    assert destination(play(path), "b", "bob") == "root.b"
    assert "submit anywhere" in note_of(path, "Everyone administers")
    sim = play(files.capacity(TWO_QUEUES, acls, CLOSED))
    assert destination(sim, "b", "ann") == destination(sim, "b", "cy", groups=["ops"]) == "root.b"
    assert destination(sim, "b", "bob") is destination(sim, "default", "admins") is None
    assert destination(sim, "default", "bob", groups=["admins"]) == "root.default"


def test_a_priority_acl_gives_defaults_and_bounds_and_keeps_others_out(files):
    acl = "[user=ann max_priority=2 default_priority=1][group=ops max_priority=7 default_priority=5]"
    sim = play(files.capacity(ONE_QUEUE, f"root.default.acl_application_max_priority={acl}"))
    assert sim.core.jobs[sim.submit(user="ann").id].priority == 1
    assert sim.core.jobs[sim.submit(user="ann", groups=["ops"]).id].priority == 5
    assert destination(sim, user="ann", priority=3) is destination(sim, user="bob") is None


def test_lifetimes_are_inherited_and_a_longer_one_is_cut(files):
    sim = play(files.capacity(ONE_QUEUE, "root.maximum-application-lifetime=60; root.default-application-lifetime=20"))
    jobs = [sim.submit(), sim.submit(time_limit=40), sim.submit(time_limit=500)]
    assert [sim.core.jobs[job.id].time_limit for job in jobs] == [20, 40, 60]


def test_a_stopped_queue_and_a_task_above_the_maximum_are_refused(files):
    sim = play(files.capacity(TWO_QUEUES, "root.b.state=stopped; root.maximum-allocation=memory=2G,vcores=2"))
    assert "stopped" in sim.submit("b").reason
    assert "allows 2G" in sim.submit(memory="3G").reason


def test_priority_among_queues_needs_the_parents_policy(files):
    assert "priority-utilization" in note_of(files.capacity(TWO_QUEUES, "root.default.priority=1"), "default.priority")
    policy = "root.ordering-policy=priority-utilization; root.default.priority=1"
    assert queue_of(files.capacity(TWO_QUEUES, policy), "root.default").sibling_priority == 1


def test_a_label_is_shared_by_its_own_capacities(files):
    labels = "; ".join(f"root.{name}.accessible-node-labels.gpu.capacity={n}" for name, n in (("a", 80), ("b", 20)))
    path = files.capacity(
        "root.queues=a,b,c; root.a.capacity=10; root.b.capacity=40; root.c.capacity=50",
        "root.b.default-node-label-expression=gpu",
        labels,
        NO_USER_CAP,
    )
    sim = play(path, partition="gpu")
    with sim.together():
        a, b, c = backlog(sim, "a", partition="gpu"), backlog(sim, "b"), backlog(sim, "c", partition="gpu")
    assert (a.running, b.running, c.state) == (80, 20, "rejected")


def test_preemption_spares_a_queue_that_disables_it(files):
    site = files.site("yarn.resourcemanager.scheduler.monitor.enable=true")
    for disabled, regained in (("false", 25), ("true", 0)):
        files.capacity(TWO_QUEUES, NO_USER_CAP, f"root.b.disable_preemption={disabled}")
        sim = play(site)
        backlog(sim, "b")
        owner = backlog(sim, "default")
        sim.advance(15)
        assert owner.running == regained


@pytest.mark.parametrize(("override", "named"), [("false", "root.b"), ("true", "root.default")])
def test_old_mappings_place_a_job_that_names_no_queue_or_default(files, override, named):
    mappings = f"queue-mappings=u:ann:b, g:ops:default, u:%user:%user; queue-mappings-override.enable={override}"
    sim = play(files.capacity(TWO_QUEUES, mappings))
    assert destination(sim) == destination(sim, "default") == destination(sim, user="b") == "root.b"
    assert destination(sim, user="bob") == "root.default"
    assert destination(sim, "b", "bob", groups=["ops"]) == named


def test_json_mappings_can_move_the_default_and_reject(files):
    rules = [
        {"type": "application", "matches": "miner", "policy": "reject"},
        {"type": "group", "matches": "ops", "policy": "setDefaultQueue", "value": "root.b"},
        {"type": "user", "matches": "*", "policy": "specified", "fallbackResult": "placeDefault"},
    ]
    files.write("rules.json", json.dumps({"rules": rules}))
    keys = "mapping-rule-format=json; mapping-rule-json-file=/etc/elsewhere/rules.json"
    sim = play(files.capacity(TWO_QUEUES, keys, "queue-mappings-override.enable=true"))
    assert destination(sim, "b", name="miner") is None
    assert destination(sim, "nowhere") == "root.default"
    assert destination(sim, "b") == destination(sim, "nowhere", groups=["ops"]) == "root.b"


def test_only_a_mapping_makes_a_queue_under_a_managed_parent(files):
    template = "root.b.leaf-queue-template.capacity=60; root.b.leaf-queue-template.maximum-capacity=30"
    keys = "root.b.auto-create-child-queue.enabled=true; queue-mappings=u:%user:b.%user"
    sim = play(files.capacity(TWO_QUEUES, keys, template))
    job = backlog(sim, None, "j.doe")
    assert (job.queue, job.running) == ("root.b.j_dot_doe", 30)
    assert destination(sim, "root.b.mine") is None


def test_flexible_creation_makes_two_levels_from_their_templates(files):
    path = files.capacity(
        "root.queues=a; root.a.capacity=1w; root.auto-queue-creation-v2.enabled=true",
        "root.auto-queue-creation-v2.parent-template.maximum-capacity=50",
        "root.*.auto-queue-creation-v2.leaf-template.maximum-capacity=40",
    )
    sim = play(path)
    assert backlog(sim, "root.team.mine").running == 20
    assert destination(sim, "root.mine") == "root.mine"
    assert destination(sim, "unknown") is destination(sim, "root.x.y.z") is None


def test_a_reservable_queue_sends_jobs_to_its_default_child(files):
    assert destination(play(files.capacity(TWO_QUEUES, "root.b.reservable=true")), "b") == "root.b.b-default"


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("root.b.user-limit-facter=2", ["user-limit-facter (line 5)", "Did you mean 'user-limit-factor'"]),
        ("root.defualt.maximum-capacity=50", ["no queue root.defualt", "Did you mean 'root.default'"]),
        ("root.user-limit-factor=2", ["root.user-limit-factor", "only on a queue that takes jobs"]),
        ("root.ordering-policy=fair", ["root.ordering-policy", "orders jobs"]),
        ("workflow-priority-mappings=w:root.b:2", ["no workflows"]),
        ("queue-mappings=u:ann:c", ["No queue c can take jobs"]),
        ("root.b.maximum-capacity=[memory=90Gi]", ["Differs", "Here it holds"]),
        ("root.b.maximum-capacity=50; legacy-queue-mode.enabled=false", ["root.b is lowered"]),
        ("", ["root.default, root.b", "no more than the queue's guarantee"]),
        ("", ["CPUs are ignored"]),
        ("", ["Masters may hold only 10%"]),
        ("", ["Preemption is off"]),
    ],
)
def test_check_says_what_has_no_effect_and_what_bites(files, keys, words):
    path = files.capacity(TWO_QUEUES, keys)
    assert note_of(path, *words) and queue_of(path, "root.b")


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("root.b.capacity=70", ["line 2", "root.queues", "add up to 95", "add up to 100"]),
        ("root.b.capacity=lots", ["line 5", "root.b.capacity", "'lots' is not a capacity", "2w"]),
        ("root.b.capacity=3w", ["mix percentages and weights", "legacy-queue-mode"]),
        ("root.b.maximum-capacity=120", ["maximum-capacity", "from 0 to 100"]),
        ("root.b.state=paused", ["RUNNING, STOPPED"]),
        ("root.state=STOPPED; root.b.state=RUNNING", ["root.b.state", "parent, root, is STOPPED"]),
        ("root.b.maximum-application-lifetime=5; root.b.default-application-lifetime=9", ["above the maximum, 5"]),
        ("root.b.acl_application_max_priority=ann", ["max_priority=5"]),
        ("queue-mappings=ann:b", ["'ann:b' is not a mapping", "u:USER:QUEUE"]),
        ("mapping-rule-format=json; mapping-rule-json={", ["not mapping rules"]),
        ("resource-calculator=com.example.Mine", ["DominantResourceCalculator"]),
        ("root.queues=a b", ["'a b' is not a queue's name"]),
    ],
)
def test_a_wrong_file_is_refused_with_its_place_cause_and_fix(files, keys, words):
    with pytest.raises(Invalid) as refusal:
        load(files.capacity(TWO_QUEUES, keys))
    assert [word for word in ["capacity-scheduler.xml", *words] if word not in str(refusal.value)] == []
