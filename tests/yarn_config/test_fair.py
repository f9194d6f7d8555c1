import random

import pytest

from tests.yarn_config.files import FAIR, MASTER, SCHEDULER, backlog, destination, note_of, play, queue_of
from treadle.config.load import load
from treadle.model.errors import Invalid

DRF = "<defaultQueueSchedulingPolicy>drf</defaultQueueSchedulingPolicy>"


def queue(name, *children, **fields):
    body = "".join(f"<{tag}>{value}</{tag}>" for tag, value in fields.items())
    return f'<queue name="{name}">{body}{"".join(children)}</queue>'


def policy(rules):
    return f"<queuePlacementPolicy>{rules}</queuePlacementPolicy>"


def contend(sim, *queues, **keys):
    with sim.together():
        jobs = [backlog(sim, name, **keys) for name in queues]
    return [job.running for job in jobs]


def test_minimums_come_first_and_then_weights(files):
    body = queue("a", weight=3) + queue("b") + queue("c", minResources="40960 mb, 0 vcores")
    assert contend(play(files.fair(body)), "a", "b", "c") == [45, 15, 40]


def test_a_parent_does_not_have_its_childrens_minimums(files):
    body = queue("a", queue("x", minResources="81920mb,0vcores")) + queue("b")
    assert contend(play(files.fair(body)), "a.x", "b") == [50, 50]


def test_drf_judges_a_minimum_by_the_dominant_resource(files):
    body = DRF + queue("a", minResources="71680 mb, 10 vcores") + queue("b")
    assert contend(play(files.fair(body)), "a", "b") == [70, 30]


@pytest.mark.parametrize(
    "spelling",
    [
        "30720 mb, 90 vcores",
        "90vcores 30720MB",
        "vcores=30, memory-mb=90000",
        "memory-mb=30720",
        "30%",
        "30.0% memory, 90% cpu",
        "vcores=30%, memory-mb=90%",
    ],
)
def test_every_spelling_of_a_maximum(files, spelling):
    assert contend(play(files.fair(queue("a", maxResources=spelling))), "a") == [30]


@pytest.mark.parametrize("most", ["10%", "10240 mb, 10 vcores"])
def test_a_minimum_above_the_maximum_raises_it(files, most):
    assert contend(play(files.fair(queue("a", minResources="20480 mb, 20 vcores", maxResources=most))), "a") == [20]


@pytest.mark.parametrize(("name", "running"), [("fifo", [33, 0]), ("fair", [25, 25]), ("drf", [16, 50])])
def test_the_policy_of_a_leaf_shares_it_among_jobs(files, name, running):
    sim = play(files.fair(DRF + queue("a", schedulingPolicy=name)))
    with sim.together():
        jobs = [backlog(sim, "a", cpus=3), backlog(sim, "a", cpus=1)]
    assert [job.running for job in jobs] == pytest.approx(running, abs=1)


def test_masters_hold_a_part_of_the_fair_share_which_grows_when_a_rival_goes(files):
    sim = play(files.fair(DRF + queue("a", maxAMShare=0.1) + queue("b")))
    rival = sim.submit("b", memory="1G", duration=5)
    jobs = sim.submit_many("a", count=20, master=MASTER, memory="1G")
    assert sum(bool(job.runs) for job in jobs) == 5
    sim.advance(5)
    assert (rival.state, sum(bool(job.runs) for job in jobs)) == ("succeeded", 10)


@pytest.mark.parametrize("seed", range(20))
def test_places_among_the_running_jobs_go_by_arrival(files, seed):
    dice = random.Random(seed)
    tree = queue("p", queue("a", maxRunningApps=2), queue("b", weight=9), maxRunningApps=3)
    sim = play(files.fair(tree + "<userMaxAppsDefault>2</userMaxAppsDefault>"))
    plans = [(dice.choice(["p.a", "p.b"]), dice.choice("xyz"), 10 + dice.random()) for _ in range(25)]
    with sim.together():
        jobs = [sim.submit(name, user=user, memory="1G", duration=length) for name, user, length in plans]
    sim.advance(1000)

    now, starts, ends = 0.0, {}, {}
    while len(starts) < len(plans):
        for index, (name, user, length) in enumerate(plans):
            running = [plans[each] for each, end in ends.items() if end > now]
            in_a, of_user = sum(each[0] == "p.a" for each in running), sum(each[1] == user for each in running)
            if index not in starts and len(running) < 3 and of_user < 2 and (name != "p.a" or in_a < 2):
                starts[index], ends[index] = now, now + length
        now = min(end for end in ends.values() if end > now)
    assert [job.started for job in jobs] == pytest.approx([starts[index] for index in range(len(plans))])


@pytest.mark.parametrize("action", ["kill", "hold"])
def test_a_waiting_job_gives_up_its_place(files, action):
    sim = play(files.fair(queue("a", maxRunningApps=1) + queue("b")))
    backlog(sim, "b", tasks=99)
    large, small = sim.submit("a", memory="2G"), sim.submit("a", memory="1G")
    assert small.waiting_on.kind == "running_jobs"
    sim.do(action, large)
    assert small.running == 1


def test_with_no_policy_a_job_makes_its_queue(files):
    sim = play(files.fair(queue("p", queue("x"), maxChildResources="5%")))
    assert destination(sim) == destination(sim, "default") == "root.ann"
    assert [destination(sim, name) for name in ("x", "root.a.b.c", "p", "p.x.y")] == [
        "root.x",
        "root.a.b.c",
        None,
        None,
    ]
    assert backlog(sim, "p.new").running == 5


def test_rules_that_may_not_create_use_only_declared_queues(files):
    rules = (
        '<rule name="specified" create="false"/>'
        '<rule name="nestedUserQueue"><rule name="secondaryGroupExistingQueue"/></rule>'
        '<rule name="primaryGroup" create="false"/><rule name="reject"/>'
    )
    sim = play(files.fair('<queue name="team" type="parent"/>' + queue("ops") + policy(rules)))
    assert destination(sim, "ops") == destination(sim, "new", groups=["ops"]) == "root.ops"
    assert destination(sim, groups=["ann", "other", "team"]) == "root.team.ann"
    assert destination(sim, "team.ann", "bob") is None


def test_acls_add_up_along_the_path(files):
    branch = queue("a", queue("x", aclSubmitApps="bob"), aclSubmitApps=" ops")
    sim = play(files.fair(queue("root", branch, aclSubmitApps=" ", aclAdministerApps=" ")))
    assert destination(sim, "a.x", "bob") == destination(sim, "a.x", groups=["ops"]) == "root.a.x"
    assert destination(sim, "a.x") is None


def test_preemption_waits_for_its_timeout_and_stops_at_the_threshold(files):
    files.fair(queue("a", fairSharePreemptionTimeout=60, fairSharePreemptionThreshold=0.4) + queue("b"))
    sim = play(files.site(f"{SCHEDULER}={FAIR}", "yarn.scheduler.fair.preemption=true"))
    backlog(sim, "b")
    starved = backlog(sim, "a")
    sim.advance(74)
    assert starved.running == 0
    sim.advance(60)
    assert starved.running == 20


def test_a_reservable_queue_sends_jobs_to_its_default_child(files):
    assert destination(play(files.fair(queue("a", reservation=""))), "a") == "root.a.a-default"


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (queue("a", maxRunningJobs=3), ["<maxRunningJobs> of root.a (line 2)", "Did you mean 'maxRunningApps'"]),
        (queue("a", queue("x"), maxAMShare=0.3), ["<maxAMShare>", "only on a queue that takes jobs"]),
        (queue("a", schedulingPolicy="drf"), ["root.a", "Hadoop drops a drf queue", "Here it exists"]),
        (queue("a", minResources="20%"), ["Hadoop drops a minimum in percent"]),
        (queue("a", policy("")), ["only directly inside <allocations>"]),
        (queue("a") + policy('<rule name="user"/><rule name="reject"/>'), ["An earlier rule places every job"]),
        (queue("a") + policy('<rule name="specified"/>'), ["no rule places is refused"]),
        (queue("a", maxResources="1024 mb, 0 vcores"), ["can run nothing"]),
    ],
)
def test_a_file_whose_meaning_is_plain_loads_with_a_note(files, body, words):
    path = files.fair(body)
    assert note_of(path, *words) and queue_of(path, "root.a")


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (queue("a", weight="heavy"), ["<weight> of root.a", "'heavy' is not a number"]),
        (queue("a", maxResources="4096"), ["'4096 mb, 2 vcores'"]),
        (queue("a", maxResources="-1 mb, 2 vcores"), ["not negative"]),
        (queue("a", schedulingPolicy="fare"), ["Did you mean 'fair'"]),
        (queue("a.b"), ["no dots"]),
        (queue("root") + queue("a"), ["beside root"]),
        (policy('<rule name="nestedUserQueue"/>'), ["needs a rule inside"]),
        (policy('<rule name="primarygrp"/>'), ["Did you mean 'primaryGroup'"]),
        ('<queue name="a">' * 40 + "</queue>" * 40, ["more than 32 levels"]),
    ],
)
def test_a_wrong_file_is_refused_with_its_place_cause_and_fix(files, body, words):
    with pytest.raises(Invalid) as refusal:
        load(files.fair(body))
    assert [word for word in ["fair-scheduler.xml, line 2", *words] if word not in str(refusal.value)] == []
