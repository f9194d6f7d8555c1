"""Which node a task gets."""

import pytest

RACKS = """
node = [{name = "a", count = 2, cpus = 1, rack = "east"}, {name = "b", count = 2, cpus = 1, rack = "west"}]
"""


def test_a_task_waits_for_its_node_then_for_its_rack_then_goes_anywhere(cluster):
    sim = cluster(RACKS)
    job = sim.submit(tasks=4, prefer="b2")
    sim.run()
    assert list(zip(job.nodes, job.starts, strict=True))[:2] == [("b2", 0), ("b1", 3)]
    assert job.starts[2:] == [6, 6]


def test_a_preferred_node_that_frees_in_time_is_used(cluster):
    sim = cluster(RACKS)
    sim.submit(only="b2", duration=2)
    job = sim.submit(prefer="b2")
    assert "locality_wait" in job.waiting_on.setting
    sim.run()
    assert (job.nodes, job.starts) == (["b2"], [2])


def test_one_popular_node_does_not_serialise_a_job(cluster):
    sim = cluster(RACKS)
    job = sim.submit(tasks=40, prefer="a1", duration=2)
    sim.run()
    assert job.finished <= 40 * 2 / 4 + 6 + 2


def test_only_and_avoid_take_nodes_and_racks(cluster):
    sim = cluster(RACKS)
    job = sim.submit(tasks=4, only=["west", "a1"], avoid="b1")
    sim.run()
    assert sorted(job.nodes) == ["a1", "b2"]


def test_racks_can_come_from_a_table(cluster):
    sim = cluster('topology.racks = { n2 = "west" }', count=2, cpus=1)
    assert sim.submit(tasks=2, only="west").nodes == ["n2"]


def test_a_grant_on_a_wanted_node_counts_its_rack_down(cluster):
    sim = cluster(RACKS)
    app = sim.submit(master={"cpus": 1}, avoid="a2", ask=[{"tasks": 1, "nodes": {"b1": 1}, "racks": {"west": 1}}])
    sim.run()
    assert len(app.runs) == 2 and app.waiting_on is None


def test_a_strict_ask_never_leaves_its_node(cluster):
    sim = cluster(RACKS, name="c", cpus=8)
    sim.submit(tasks=4, avoid="c", duration=100)
    app = sim.submit(master={"cpus": 1}, duration=10, ask=[{"tasks": 2, "nodes": {"b1": 2}, "strict": True}])
    sim.run()
    assert (app.nodes, app.starts) == (["c", "b1", "b1"], [0, 100, 110])


MIXED = 'node = [{name = "plain", cpus = 4}, {name = "special", cpus = 4, partition = "fast"}]\n'


def test_an_exclusive_partition_serves_only_those_who_ask(cluster):
    sim = cluster(MIXED)
    assert set(sim.submit(tasks=8).nodes) == {"plain"}
    assert sim.submit(tasks=8, partition="fast").nodes == ["special"] * 4


def test_an_idle_partition_is_lent_and_taken_back(cluster):
    sim = cluster(MIXED + 'partition = [{name = "fast", exclusive = false}]')
    borrower = sim.submit(tasks=8)
    assert borrower.nodes == ["plain"] * 4 + ["special"] * 4
    owner = sim.submit(tasks=2, partition="fast")
    sim.advance(30)
    assert (owner.running, borrower.running) == (2, 6)


def test_each_partition_has_its_own_guarantees_and_limits(cluster):
    sim = cluster(
        MIXED
        + """queue = [
            {name = "a", guarantee = "75%", partitions.fast = {guarantee = "25%", limit = "25%"}},
            {name = "b", guarantee = "25%", partitions.fast = {guarantee = "75%"}},
        ]"""
    )
    with sim.together():
        jobs = [sim.submit(queue, tasks=9, partition=partition) for partition in (None, "fast") for queue in "ab"]
    assert [job.running for job in jobs] == [3, 1, 1, 3]


def test_a_queue_has_a_default_partition_and_a_list_of_allowed_ones(cluster):
    sim = cluster(MIXED + 'queue = [{name = "a", default_partition = "fast"}, {name = "b", allowed_partitions = []}]')
    assert sim.submit("a").nodes == ["special"]
    assert sim.submit("b", partition="fast").state == "rejected"


def test_require_takes_alternatives(cluster):
    sim = cluster()
    for model in ("T4", "A100", "H100"):
        sim.join(model, cpus=1, attributes={"gpu_model": model})
    assert sorted(sim.submit(tasks=3, require="gpu_model=A100|H100").nodes) == ["A100", "H100"]


def test_cpu_work_stays_off_gpu_nodes_while_there_is_room_elsewhere(cluster):
    sim = cluster('node = [{name = "gpu", cpus = 4, gpus = 4}, {name = "plain", cpus = 8}]')
    assert sim.submit(tasks=9).nodes == ["plain"] * 8 + ["gpu"]


def test_gpu_fractions_share_a_device_and_never_span_two(cluster):
    sim = cluster(cpus=8, gpus=2)
    assert sim.submit(tasks=3, gpus=0.6).running == 2
    sim = cluster(cpus=8, gpus=2)
    sim.submit(tasks=2, gpus=0.5)
    assert sim.submit(gpus=1).running == 1


@pytest.mark.parametrize(
    ("config", "spread", "nodes"), [("", None, 1), ("", True, 4), ("scheduler.spread = true", None, 4)]
)
def test_tasks_are_packed_unless_spread(cluster, config, spread, nodes):
    assert len(set(cluster(config, count=4, cpus=4).submit(tasks=4, spread=spread).nodes)) == nodes
