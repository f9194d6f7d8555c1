"""Which node with GPUs a task gets, going by the tasks that came before."""

from treadle.core.cluster import Cluster

NODES = 'node = [{name = "lean", cpus = 8, gpus = 2}, {name = "rich", cpus = 32, gpus = 2}]'


def test_a_task_does_not_take_the_cpus_that_a_free_gpu_needs(cluster):
    sim = cluster(NODES)
    sim.submit(cpus=4, gpus=1, duration=1)
    sim.advance(1)
    hungry, plain = sim.submit(cpus=8, gpus=1), sim.submit(cpus=6)
    assert (hungry.nodes, plain.nodes, sim.submit(tasks=3, cpus=4, gpus=1).running) == (["rich"], ["rich"], 3)


def test_with_nothing_to_go_by_the_tightest_node_is_taken(cluster):
    assert cluster(NODES).submit(cpus=8, gpus=1).nodes == ["lean"]


def test_a_model_that_others_require_is_left_to_them(cluster):
    sim = cluster(
        'node = [{name = "a", cpus = 8, gpus = 1, attributes = {model = "A"}}, {name = "b", cpus = 9, gpus = 1}]'
    )
    sim.submit(gpus=1, require="model=A", duration=1)
    sim.advance(1)
    assert sim.submit(gpus=1).nodes == ["b"]


def test_tasks_that_are_all_alike_pack_tightly_though_they_leave_slivers(cluster):
    assert cluster(count=4, cpus=16, gpus=2).submit(tasks=7, gpus=0.3).nodes == ["n1"] * 6 + ["n2"]


def test_the_mix_follows_the_work_and_is_learned_again_after_a_restart(cluster):
    sim = cluster(cpus=64, gpus=8, check=False)
    for gpus, tasks in [(1, 1500), (0.5, 1600)]:
        sim.submit(tasks=tasks, gpus=gpus, duration=1)
        sim.run()
    [(recent, _), _] = sim.core.default_pool.gpu_mix.common
    assert sim.core.lanes.unpack(recent) == {"cpus": 1, "gpus": 0.5}
    sim.submit(gpus=2)
    restarted = Cluster(sim.snapshot(), sim.now, default_memory=False)
    assert [restarted.lanes.unpack(size)["gpus"] for size, _ in restarted.default_pool.gpu_mix.common] == [2]
