"""Nodes that fall silent, are given up, and come back."""

import pytest
from msgspec import structs

from treadle.core import invariants, past_use
from treadle.core.cluster import Cluster
from treadle.core.silence import pause_notice
from treadle.model.events import NodeAway, NodeJoined, NodeLost, RunExited, Tick


def silence(sim, *numbers):
    for number in numbers:
        sim.core.apply(NodeAway(sim.now, f"n{number}"))


def come_back(sim, name, runs=(), **changes):
    sim.core.apply(NodeJoined(sim.now, structs.replace(sim.core.nodes[name].spec, **changes), tuple(runs)))
    invariants.check(sim.core)


def down(sim):
    return sum(node.state == "down" for node in sim.core.nodes.values())


def test_a_silent_node_expires_at_its_timeout(cluster):
    sim = cluster(count=2, cpus=1)
    job = sim.submit(duration=10_000, only="n1")
    silence(sim, 1)
    sim.advance(599)
    assert job.running == 1
    sim.advance(1)
    assert job.state == "failed" and "away for 10m" in job.reason


def test_time_in_which_the_manager_was_frozen_is_not_silence(cluster):
    sim = cluster(count=2, cpus=1)
    silence(sim, 1)
    sim.core.apply(Tick(7200))
    while not down(sim):
        sim.core.apply(Tick(sim.core.next_deadline()))
    assert sim.core.now == 7200 + 570


@pytest.mark.parametrize(("nodes", "silent", "expired"), [(12, 4, 0), (12, 3, 3), (9, 9, 9), (10, 10, 0)])
def test_expiry_pauses_for_a_third_of_a_large_cluster(cluster, nodes, silent, expired):
    sim = cluster(count=nodes, cpus=1)
    silence(sim, *range(1, silent + 1))
    assert sim.node("n1").expiry_paused == (not expired)
    assert (f"{silent} of {nodes}" in (pause_notice(sim.core) or "")) == (not expired)
    sim.advance(86400)
    assert down(sim) == expired


@pytest.mark.parametrize("cause", ["return", "removal"])
def test_expiry_goes_on_once_fewer_are_silent(cluster, cause):
    sim = cluster(count=12, cpus=1)
    silence(sim, 1, 2, 3, 4)
    sim.advance(86400)
    come_back(sim, "n4") if cause == "return" else sim.do("remove", node="n4")
    sim.advance(599)
    assert (down(sim), pause_notice(sim.core)) == (0, None)
    sim.advance(1)
    assert down(sim) == 3


def test_drained_nodes_that_are_switched_off_pause_nothing(cluster):
    sim = cluster(count=20, cpus=1)
    for number in range(1, 9):
        sim.do("drain", node=f"n{number}")
    silence(sim, *range(1, 10))
    sim.advance(600)
    assert down(sim) == 9


def test_a_returning_run_is_adopted_unless_it_was_replaced(cluster):
    sim = cluster('node = [{name = "n1", cpus = 2}]')
    sim.submit(tasks=2, duration=10_000, retries=1, time_limit=5000)
    lost = list(sim.core.runs)
    silence(sim, 1)
    sim.advance(600)
    sim.join("n2", cpus=1)
    (replacement,) = sim.core.runs.values()
    come_back(sim, "n1", lost)
    sim.core.schedule()
    (adopted,) = sim.core.nodes["n1"].runs.values()
    assert adopted.id in lost and adopted.task != replacement.task
    assert (adopted.attempt, adopted.failures, adopted.deadline) == (1, 0, 5000)


def test_a_reboot_fails_its_tasks_with_that_reason(cluster):
    sim = cluster(count=2, cpus=1)
    sim.submit(duration=10_000, only="n1")
    (run,) = sim.core.runs.values()
    come_back(sim, "n1", instance="later", boot="later")
    assert (run.job.state, run.job.reason) == ("failed", "The task failed: Node n1 was rebooted.")


def test_a_node_that_returns_in_the_pass_that_gives_it_up_loses_nothing(cluster):
    sim = cluster(count=2, cpus=1)
    sim.submit(duration=10_000, retries=1, only="n1")
    runs = list(sim.core.runs)
    silence(sim, 1)
    sim.advance(599)
    sim.core.apply(NodeJoined(601, sim.core.nodes["n1"].spec, tuple(runs)))
    effects = sim.core.take_effects()
    assert "adopted" in effects.notes[-1].text
    assert (list(sim.core.runs), effects.ended) == (runs, [])


def test_an_adopted_run_counts_once_toward_its_users_past_use(cluster):
    def past_use_after(*, lost):
        sim = cluster(count=2, cpus=1)
        sim.submit(retries=1, only="n1")
        (run,) = sim.core.runs
        if lost:
            sim.core.apply(NodeLost(1000, "n1"))
            come_back(sim, "n1", [run])
        sim.core.apply(RunExited(1500, run, 0))
        return [use.amount for use in past_use.facts(sim.core)]

    assert past_use_after(lost=True) == past_use_after(lost=False) == [pytest.approx(750)]


@pytest.mark.parametrize("restart", [False, True])
def test_a_run_that_was_told_to_stop_is_not_adopted_as_a_success(cluster, restart):
    sim = cluster('queue = [{name = "default", preempt_by_priority = true}]\nnode = [{name = "n1", cpus = 1}]')
    job = sim.submit(retries=1)
    (run,) = sim.core.runs
    sim.submit(priority=1)
    sim.do("lose", node="n1")
    core = Cluster(sim.snapshot(), sim.now, default_memory=False) if restart else sim.core
    core.apply(NodeJoined(sim.now, core.nodes["n1"].spec, (run,)))
    core.apply(RunExited(sim.now, run, 0))  # It saved its work on SIGTERM, and left.
    assert core.jobs[job.id].state == "waiting"
