"""Tasks that cannot fit or cannot start, and machines that change."""

import pytest


def test_a_task_larger_than_any_node_is_refused_and_blocks_nothing(cluster):
    sim = cluster(count=2, cpus=8, gpus=4)
    large, small = sim.submit(gpus=8), sim.submit(gpus=1)
    assert large.state == "rejected" and "4 GPUs" in large.reason
    assert small.started == 0
    assert not any(sim.queue("default").claimed.values())


def test_a_size_that_fits_only_across_different_nodes_is_refused(cluster):
    sim = cluster('node = [{cpus = 32, memory = "8G"}, {cpus = 2, memory = "256G"}]')
    assert sim.submit(cpus=16, memory="64G").state == "rejected"


def test_a_task_larger_than_its_queues_limit_is_refused(cluster):
    job = cluster('queue = [{name = "default", limit = { cpus = 2 }}]', cpus=8).submit(cpus=4)
    assert job.state == "rejected" and "2 CPUs" in job.reason


@pytest.mark.parametrize("absence", ["drain", "lose"])
def test_a_task_that_fits_only_an_absent_node_waits_for_it(cluster, absence):
    sim = cluster('node = [{name = "big", cpus = 16}, {name = "small", cpus = 2}]')
    sim.do(absence, node="big")
    large, small = sim.submit(cpus=8), sim.submit(cpus=2)
    assert (large.state, small.state) == ("waiting", "running")
    sim.do("resume", node="big")
    assert large.state == "running"


@pytest.mark.parametrize("shape", [{}, {"master": {"gpus": 1}}])
def test_a_job_that_never_launches_fails_and_lets_others_by(cluster, shape):
    sim = cluster('queue = [{name = "default", order = "fifo"}]', cpus=4, gpus=1)
    with sim.together():
        broken = sim.submit(gpus=1, priority=9, retries=10, launch_error="No such file or directory", **shape)
        normal = sim.submit(gpus=1, duration=10)
    sim.run()
    assert broken.state == "failed" and "No such file or directory" in broken.reason
    assert normal.state == "succeeded"
    assert sum(start < normal.started for start in broken.starts) <= 3


def test_a_failed_task_is_retried_as_often_as_allowed(cluster):
    sim = cluster(cpus=2)
    job = sim.submit(tasks=2, exit_code=[0, 1], retries=2, duration=10)
    sim.run()
    assert job.state == "failed"
    assert sorted((run.task, run.outcome) for run in job.runs) == [(0, "succeeded")] + [(1, "failed")] * 3


def test_a_node_shrunk_below_its_use_is_over_committed_in_that_resource_alone(cluster):
    sim = cluster(cpus=8, gpus=8)
    sim.submit(gpus=8, duration=100)
    sim.do("resize", node="n", gpus=6)
    sim.do("label", node="n", attributes={"pool": "new"})
    assert (sim.node().free.get("gpus", 0), sim.node().over["gpus"]) == (0, 2)
    gpu_task, cpu_task = sim.submit(gpus=6), sim.submit(cpus=1)
    sim.run()
    assert (gpu_task.started, cpu_task.started) == (100, 0)


def test_a_shrunk_node_takes_new_tasks_only_once_it_is_below_its_new_size(cluster):
    sim = cluster(cpus=4)
    job = sim.submit(tasks=5, duration=[10, 20, 30, 40, 10])
    sim.do("resize", node="n", cpus=2)
    sim.run()
    assert job.starts == [0, 0, 0, 0, 30]


def test_the_largest_allowed_task_follows_a_resize(cluster):
    sim = cluster(cpus=4)
    assert sim.submit(cpus=8).state == "rejected"
    sim.do("resize", node="n", cpus=8)
    assert sim.submit(cpus=8).state == "running"


def test_a_waiting_task_that_no_longer_fits_anywhere_says_so_and_blocks_nothing(cluster):
    sim = cluster('queue = [{name = "default", order = "fifo"}]', cpus=4)
    sim.submit(cpus=2, duration=10)
    large = sim.submit(cpus=4)
    sim.do("resize", node="n", cpus=3)
    assert sim.submit(cpus=1).running == 1
    assert "3 CPUs" in large.waiting_on.text


def test_a_drained_node_finishes_its_tasks_and_can_then_be_removed(cluster):
    sim = cluster(count=2, cpus=1)
    job = sim.submit(tasks=4, duration=10)
    sim.do("drain", node="n2")
    sim.run()
    assert (job.state, job.finished, job.nodes[2:]) == ("succeeded", 30, ["n1", "n1"])
    sim.do("remove", node="n2")
    assert sim.queue("root").limit["cpus"] == 1


@pytest.mark.parametrize(("retries", "state"), [(0, "failed"), (1, "succeeded")])
def test_a_lost_task_runs_again_only_if_its_job_allows_retries(cluster, retries, state):
    sim = cluster(count=2, cpus=1)
    job = sim.submit(duration=10, retries=retries)
    sim.do("lose", node=job.nodes[0], at=5)
    sim.run()
    assert (job.state, job.runs[0].outcome, job.runs[0].end) == (state, "lost", 5)


def test_an_excluded_node_gets_no_work(cluster):
    assert cluster('excluded_nodes = ["n1"]', count=2, cpus=1).submit(tasks=2).nodes == ["n2"]


@pytest.mark.parametrize(
    ("wanted", "label"),
    [({"partition": "gpu"}, {"partition": "gpu"}), ({"require": "kind=gpu"}, {"attributes": "kind=gpu"})],
)
def test_the_reason_follows_the_nodes_until_one_has_the_label(cluster, wanted, label):
    sim = cluster()
    job = sim.submit(memory="1G", **wanted)
    with_no_nodes = job.waiting_on
    sim.advance(10)
    sim.join("n", cpus=4, memory="8G")
    assert job.waiting_on.kind != with_no_nodes.kind and "gpu" in job.waiting_on.text
    sim.advance(20)
    sim.do("label", node="n", **label)
    assert job.started == 30
