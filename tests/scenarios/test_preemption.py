"""Taking back only what helps."""

import pytest

BY_PRIORITY = 'queue = [{name = "default", order = "fifo", preempt_by_priority = true}]\n'
HIGH, LOW = 9, 1


def halves(a="", b="", scheduler=""):
    return f"""
        [scheduler]
        {scheduler}
        [[queue]]
        name = "a"
        guarantee = "50%"
        {a}
        [[queue]]
        name = "b"
        guarantee = "50%"
        {b}
    """


def kills(sim):
    return sum(job.preemptions for job in sim.jobs)


def test_a_queue_gets_its_guarantee_back_after_the_grace_period(cluster):
    sim = cluster(halves(), cpus=4)
    borrower = sim.submit("a", tasks=4, duration=100)
    owner = sim.submit("b", tasks=4, duration=10)
    sim.advance(29)
    assert (borrower.running, owner.running) == (4, 0)
    assert "preempt" in owner.waiting_on.kind
    sim.advance(1)
    assert (borrower.running, owner.running) == (2, 2)
    sim.run()
    assert (borrower.state, borrower.preemptions) == ("succeeded", 2)
    assert all(str(owner.id) in run.message for run in borrower.runs if run.outcome == "preempted")


def test_nothing_is_preempted_without_guarantees(cluster):
    sim = cluster('queue = [{name = "a"}, {name = "b"}]', cpus=4)
    sim.submit("a", tasks=4)
    sim.submit("b", priority=HIGH)
    sim.submit("a", priority=HIGH)
    sim.run()
    assert kills(sim) == 0


def test_nobody_is_killed_for_a_task_that_no_node_can_be_cleared_for(cluster):
    sim = cluster(BY_PRIORITY, count=4, gpus=8)
    for node in ("n1", "n2", "n3", "n4"):
        sim.submit(tasks=6, gpus=1, priority=HIGH, only=node)
        sim.submit(tasks=2, gpus=1, priority=LOW, only=node)
    whole_node = sim.submit(gpus=8, priority=HIGH)
    sim.advance(100)
    assert kills(sim) == 0
    assert "clear" in whole_node.waiting_on.text
    one_gpu = sim.submit(gpus=1, priority=HIGH)
    sim.advance(100)
    assert (kills(sim), one_gpu.running) == (1, 1)


def test_one_task_is_killed_for_one_task(cluster):
    sim = cluster(BY_PRIORITY, cpus=11)
    low = sim.submit(tasks=11, priority=LOW)
    high = sim.submit(priority=HIGH)
    sim.run()
    assert (low.preemptions, low.running, high.started) == (1, 10, 30)


def test_a_victim_that_can_stay_is_put_back(cluster):
    sim = cluster(BY_PRIORITY, cpus=5)
    large = sim.submit(cpus=4, priority=2)
    small = sim.submit(cpus=1, priority=1)
    sim.submit(cpus=4, priority=HIGH)
    sim.run()
    assert (large.preemptions, small.preemptions) == (1, 0)


def test_only_holders_of_what_is_short_are_victims(cluster):
    sim = cluster(BY_PRIORITY, cpus=8, gpus=1)
    cpu_work, gpu_work = sim.submit(tasks=3, priority=0), sim.submit(gpus=1, priority=LOW)
    sim.submit(gpus=1, priority=HIGH)
    sim.run()
    assert (cpu_work.preemptions, gpu_work.preemptions) == (0, 1)


def test_the_victim_has_the_lowest_priority_and_then_the_least_work_to_lose(cluster):
    sim = cluster(BY_PRIORITY, cpus=3)
    jobs = [sim.submit(priority=priority, at=at) for priority, at in ((1, 0), (1, 50), (2, 60))]
    sim.submit(priority=HIGH, at=100)
    sim.run()
    assert [job.preemptions for job in jobs] == [0, 1, 0]


def test_masters_are_the_last_victims_and_ask_again_for_what_they_lose(cluster):
    sim = cluster(halves(), cpus=4)
    app = sim.submit("a", master={"cpus": 1}, tasks=3, duration=100)
    sim.submit("b", tasks=2, duration=10)
    sim.run()
    assert (app.state, app.preemptions, app.finished) == ("succeeded", 2, 140)
    assert app.runs[0].outcome == "succeeded"


def test_nobody_is_killed_for_a_master_that_its_cap_would_keep_out(cluster):
    sim = cluster(
        """queue = [{name = "default", order = "fair-jobs", master_limit = { memory = "1G" }, fair_share_after = 0}]""",
        memory="10G",
    )
    sim.submit(master={"memory": "1G"}, tasks=29, memory="1G")
    second = sim.submit(master={"memory": "1G"}, memory="1G")
    sim.advance(600)
    assert kills(sim) == 0
    assert "master_limit" in second.waiting_on.setting


@pytest.mark.parametrize("limit", ["max_running_jobs = 1", "user_limit = { cpus = 1 }", "user_max_running_jobs = 1"])
def test_nobody_is_killed_for_a_job_that_a_limit_would_keep_out(cluster, limit):
    sim = cluster(halves(b=limit), cpus=4)
    sim.submit("b")
    sim.submit("a", tasks=3)
    sim.submit("b")
    sim.advance(600)
    assert kills(sim) == 0


@pytest.mark.parametrize("weight", ["", ", weight = 0"])
@pytest.mark.parametrize("by_priority", ["true", "false"])
def test_two_queues_above_their_guarantees_do_not_kill_in_a_loop(cluster, weight, by_priority):
    queues = ", ".join(
        f'{{name = "{name}", guarantee = {{ cpus = {cpus} }}, preempt_by_priority = {by_priority}{weight}}}'
        for name, cpus in (("a", 15), ("b", 15), ("c", 0))
    )
    sim = cluster(f"queue = [{queues}]", cpus=30)
    sim.submit("a", cpus=25, priority=LOW)
    sim.submit("c", cpus=5)
    urgent = sim.submit("a", cpus=5, priority=HIGH)
    sim.advance(1000 * 30)
    assert kills(sim) <= 1
    assert urgent.running == kills(sim)


def test_a_queue_within_its_guarantee_loses_nothing(cluster):
    sim = cluster(halves(), count=2, cpus=4)
    sim.submit("a", nodes=2, cpus=2)
    sim.submit("b", cpus=4)
    sim.run()
    assert kills(sim) == 0


def test_a_victim_that_fails_during_its_grace_frees_the_room_for_the_owner(cluster):
    sim = cluster(halves(), cpus=2)
    for _ in range(100):
        borrower = sim.submit("a", tasks=2, duration=5, exit_code=1)
        owner = sim.submit("b", duration=5)
        sim.run()
        assert owner.started == owner.submitted + 5
        assert borrower.finished is not None
    assert not any(sim.queue("root").used.values()) and not any(sim.queue("root").claimed.values())


def test_a_victim_that_exits_with_0_during_its_grace_is_still_run_again(cluster):
    # It may only have saved its state on SIGTERM, and nobody can tell that from finishing.
    sim = cluster(halves(), cpus=2)
    borrower = sim.submit("a", tasks=2, duration=20)
    owner = sim.submit("b", duration=5)
    sim.run()
    assert (owner.started, borrower.finished, len(borrower.runs)) == (20, 40, 3)


def test_the_freed_room_is_kept_for_the_task_it_was_freed_for(cluster):
    sim = cluster(halves(), cpus=4)
    sim.submit("a", tasks=100, duration=[500, 500, 500, 10] * 25)
    owner = sim.submit("b", cpus=2)
    sim.advance(30)
    assert owner.running == 1


def test_a_gang_preempts_for_all_of_its_tasks_or_for_none(cluster):
    sim = cluster(halves(), count=4, cpus=1)
    sim.submit("a", tasks=4)
    too_large = sim.submit("b", tasks=3, gang=True)
    sim.advance(100)
    assert kills(sim) == 0
    sim.do("kill", too_large)
    fitting = sim.submit("b", tasks=2, gang=True)
    sim.advance(30)
    assert (kills(sim), fitting.running) == (2, 2)


def test_a_preempted_gang_stops_whole_and_starts_again_whole(cluster):
    sim = cluster(halves(), count=4, cpus=1)
    gang = sim.submit("a", tasks=4, gang=True, duration=100)
    sim.submit("b", duration=10)
    sim.run()
    assert (gang.state, gang.starts) == ("succeeded", [0] * 4 + [40] * 4)


@pytest.mark.parametrize(
    ("config", "start"),
    [
        (halves(scheduler="preemption = false"), 1000),
        (halves(scheduler="preemption_report_only = true"), 1000),
        (halves(scheduler="grace = 5"), 5),
        (halves(scheduler="least_run_time = 100"), 130),
        (halves(a="preemptible = false"), 1000),
        (halves() + '[[queue]]\nname = "root"\npreemptible = false', 1000),
        (halves(a="preemptible = true") + '[[queue]]\nname = "root"\npreemptible = false', 30),
        (halves(b="reclaim_after = 200"), 230),
        (halves(b='reclaim_after = "never"'), 1000),
    ],
    ids=["off", "report-only", "grace", "least-run", "queue-off", "inherited", "overridden", "patient", "never"],
)
def test_when_a_guarantee_is_taken_back(cluster, config, start):
    sim = cluster(config, cpus=2)
    sim.submit("a", tasks=2, duration=1000)
    owner = sim.submit("b", duration=10)
    sim.run()
    assert owner.started == start


def test_report_only_says_what_it_would_have_done(cluster):
    sim = cluster(halves(scheduler="preemption_report_only = true"), cpus=2)
    sim.submit("a", tasks=2)
    sim.submit("b")
    sim.run()
    assert any("preempt" in note.text.lower() for note in sim.notes)


@pytest.mark.parametrize(("threshold", "taken"), [("100%", 4), ("50%", 2)])
def test_a_queue_can_preempt_for_its_fair_share(cluster, threshold, taken):
    sim = cluster(
        f'queue = [{{name = "a"}}, {{name = "b", fair_share_after = 60, fair_share_threshold = "{threshold}"}}]', cpus=8
    )
    sim.submit("a", tasks=8)
    late = sim.submit("b", tasks=8)
    sim.run()
    assert late.starts == [90] * taken


def test_a_job_that_must_not_be_preempted_stays_inside_the_guarantee(cluster):
    sim = cluster(halves(), cpus=4)
    safe = sim.submit("a", tasks=4, no_preempt=True)
    borrower = sim.submit("a", tasks=2, at=10)
    sim.submit("b", tasks=2, at=20)
    sim.run()
    assert (safe.running, safe.preemptions, borrower.preemptions) == (2, 0, 2)


@pytest.mark.parametrize(
    ("a", "b", "threshold", "won"),
    [
        ("weight = 1", "weight = 1", "100%", 6),
        ("weight = 1", "weight = 2", "100%", 8),
        ("weight = 1", "weight = 2", "50%", 4),
        ("weight = 1", "weight = 5, limit = { cpus = 7 }", "100%", 7),
        ("weight = 1, guarantee = { cpus = 9 }", "weight = 1", "100%", 3),
        ("weight = 0", "weight = 1", "100%", 12),
    ],
)
def test_a_queue_preempts_for_exactly_its_fair_share(cluster, a, b, threshold, won):
    terms = f'fair_share_after = "10s", fair_share_threshold = "{threshold}"'
    sim = cluster(f'queue = [{{name = "a", {a}}}, {{name = "b", {b}, {terms}}}, {{name = "idle"}}]', cpus=12)
    holder, owner = sim.submit("a", tasks=12), sim.submit("b", tasks=12)
    sim.advance(1000)
    assert (owner.starts, holder.preemptions) == ([40] * won, won)


@pytest.mark.parametrize(("x", "y", "split"), [("25%", "75%", [2, 6]), ("75%", "25%", [6, 2]), ("0%", "100%", [0, 8])])
def test_a_parents_guarantee_is_won_back_once_for_all_its_children(cluster, x, y, split):
    shares = {"a": "50%", "p": "50%", "p.x": x, "p.y": y}
    queues = ", ".join(f'{{name = "{name}", guarantee = "{share}"}}' for name, share in shares.items())
    sim = cluster(f"queue = [{queues}]", cpus=16)
    borrower = sim.submit("a", tasks=16)
    with sim.together():
        owners = [sim.submit(queue, tasks=16) for queue in "xy"]
    sim.advance(1000)
    assert [job.starts for job in owners] == [[30] * count for count in split]
    assert borrower.preemptions == 8


def test_a_fair_share_is_divided_level_by_level(cluster):
    terms = 'name = "root", fair_share_after = "10s", fair_share_threshold = "100%"'
    sim = cluster(f'queue = [{{{terms}}}, {{name = "a"}}, {{name = "p.x"}}, {{name = "p.y", weight = 2}}]', cpus=12)
    jobs = [sim.submit(queue, tasks=12) for queue in ("a", "x", "y")]
    sim.advance(1000)
    assert ([job.running for job in jobs], sum(job.preemptions for job in jobs)) == ([6, 2, 4], 6)


@pytest.mark.parametrize(
    ("scheduler", "terms", "cpus", "setting", "words"),
    [
        ("scheduler.preemption = false", "", 1, "scheduler.preemption", "preemption is off"),
        ("", ', reclaim_after = "100s"', 1, "reclaim_after of queue root.b", "may preempt in 1m40s"),
        ("", "", 3, "guarantee of queue root.b", "holds 0 CPUs against a guarantee of 2 CPUs"),
    ],
)
def test_why_says_what_keeps_a_queue_from_taking_room_back(cluster, scheduler, terms, cpus, setting, words):
    queues = f'queue = [{{name = "a", guarantee = "50%"}}, {{name = "b", guarantee = "50%"{terms}}}]'
    sim = cluster(f"{scheduler}\n{queues}", cpus=4)
    sim.submit("a", tasks=4)
    waiting_on = sim.submit("b", cpus=cpus).waiting_on
    assert waiting_on.setting == setting and words in waiting_on.text
