"""A drain with a deadline, and nodes that run YARN applications alone."""

import pytest
from msgspec import structs

from treadle.core.cluster import Cluster
from treadle.model.errors import Invalid
from treadle.model.events import Caller, ChangeNode, NodeJoined
from treadle.model.nodes import NodeChanges

TWO = 'scheduler = {grace = "30s"}\nnode = [{name = "a", cpus = 4}, {name = "b", cpus = 4, at = 1}]'


def drain(sim, seconds):
    sim.core.apply(ChangeNode(sim.now, Caller("ops", operator=True), "a", NodeChanges(drained=True), seconds))


@pytest.mark.parametrize("shape", [{}, {"tasks": 2, "gang": True}])
def test_what_outlasts_the_deadline_moves_and_loses_no_try(cluster, shape):
    sim = cluster(TWO)
    short, long = sim.submit(duration=50), sim.submit(duration=1000, **shape)
    drain(sim, 100)
    sim.advance(129)
    assert (short.state, sim.node("a").state) == ("succeeded", "draining")
    sim.advance(1)
    assert sim.node("a").state == "drained"
    assert {(run.node, run.outcome) for run in long.runs} == {("a", "preempted"), ("b", None)}
    sim.advance(1000)
    assert long.state == "succeeded"


def test_a_suspended_task_and_a_master_leave_too(cluster):
    sim = cluster(TWO)
    paused, led = sim.submit(duration=1000), sim.submit(master={"cpus": 1}, tasks=2, duration=1000)
    sim.do("suspend", paused)
    drain(sim, 100)
    sim.advance(130)
    assert sim.node("a").state == "drained"
    sim.do("resume", paused)
    sim.advance(1000)
    assert (paused.state, led.state) == ("succeeded", "succeeded")


def test_a_task_that_must_not_run_twice_is_lost(cluster):
    sim = cluster(TWO)
    job = sim.submit(duration=1000, no_preempt=True)
    drain(sim, 100)
    sim.advance(130)
    assert (job.state, [run.outcome for run in job.runs]) == ("failed", ["lost"])


@pytest.mark.parametrize("then", ["resume", "drain"])
def test_resuming_or_a_plain_drain_lifts_the_deadline(cluster, then):
    sim = cluster(TWO)
    job = sim.submit(duration=1000)
    drain(sim, 100)
    sim.do(then, node="a")
    sim.advance(1000)
    assert [run.outcome for run in job.runs] == ["succeeded"]


def test_the_deadline_outlasts_a_resize_and_a_restart(cluster):
    sim = cluster(TWO)
    sim.submit(duration=1000)
    drain(sim, 100)
    sim.do("resize", node="a", cpus=8)
    assert Cluster(sim.snapshot(), 10.0).nodes["a"].drain.deadline == 100


@pytest.mark.parametrize("seconds", [-1, float("nan")])
def test_a_deadline_in_the_past_is_refused(cluster, seconds):
    sim = cluster(TWO)
    with pytest.raises(Invalid, match="0 or more seconds"):
        drain(sim, seconds)
    assert sim.node("a").state == "up"


def test_our_own_jobs_wait_beside_an_idle_nodemanager(cluster):
    sim = cluster(cpus=4)
    sim.core.apply(NodeJoined(sim.now, structs.replace(sim.core.nodes["n"].spec, node_manager=True, rpc_port=1)))
    job = sim.submit()
    assert job.state == "waiting" and "Hadoop's NodeManager" in job.waiting_on.text
