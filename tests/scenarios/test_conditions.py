"""What a node says of itself, and time in which the machine slept."""

from msgspec import structs

from treadle.model.events import NodeAway, NodeJoined, Slept
from treadle.model.nodes import Condition


def report(sim, name="n", **condition):
    sim.core.apply(NodeJoined(sim.now, structs.replace(sim.core.nodes[name].spec, condition=Condition(**condition))))
    sim.core.schedule()
    sim.react(sim.core.take_effects())
    sim.advance()


def test_a_withheld_gpu_is_not_granted_and_holds_up_no_other_work(cluster):
    sim = cluster(cpus=4, gpus=2)
    report(sim, withheld=(0,))
    both = sim.submit(gpus=2, cpus=4, duration=10)
    halves = sim.submit(gpus=0.5, tasks=3, duration=10)
    assert (both.running, halves.running) == (0, 2)
    assert {run.gpus for run in sim.core.runs.values()} == {(1,)}
    sim.advance(20)
    assert halves.state == "succeeded"
    assert "GPUs that are faulty or that other processes hold" in both.waiting_on.text
    report(sim)
    assert both.running == 1


def test_an_unfit_node_keeps_its_tasks_and_gets_no_more(cluster):
    sim = cluster(cpus=2)
    first = sim.submit(duration=100)
    report(sim, unfit="under memory pressure")
    second = sim.submit(duration=100)
    assert (first.running, second.running, second.waiting_on.kind) == (1, 0, "unfit_node")
    report(sim)
    assert second.running == 1


def test_sleep_expires_no_node_and_uses_no_time_limit(cluster):
    sim = cluster(cpus=2)
    job = sim.submit(duration=10_000, time_limit=60)
    sim.advance(20)
    sim.core.apply(NodeAway(sim.now, "n"))
    sim.core.apply(Slept(sim.now, 7200))
    sim.advance(7200 + 39)
    assert sim.node().state == "away"
    assert [(run.state, run.deadline) for run in sim.core.runs.values()] == [("running", 7260)]
    assert job.running == 1
