"""A gang's claim as tasks end before their limits."""

FIFO = 'queue = [{name = "default", order = "fifo"}]\n'


def test_it_moves_when_other_nodes_would_be_ready_sooner(cluster):
    sim = cluster(FIFO, count=4, cpus=1)
    sim.submit(only="n1", duration=100, time_limit=100)
    sim.submit(only="n2", duration=500, time_limit=500)
    sim.submit(only="n3", duration=10, time_limit=2000)
    gang = sim.submit(tasks=3, gang=True, duration=10)
    late = sim.submit(duration=1000, time_limit=1000)
    sim.run()
    assert (gang.started, sorted(gang.nodes), late.started) == (100, ["n1", "n3", "n4"], 110)


def test_it_leaves_a_free_node_that_would_not_bring_its_start_nearer(cluster):
    sim = cluster(FIFO, count=5, cpus=1)
    sim.submit(tasks=3, gang=True, duration=500, time_limit=500)
    sim.submit(tasks=2, duration=[5, 10], time_limit=2000)
    gang = sim.submit(tasks=3, gang=True, duration=10)
    later = sim.submit(tasks=2, duration=1000, time_limit=1000)
    sim.run()
    assert (gang.started, later.starts) == (500, [5, 10])
