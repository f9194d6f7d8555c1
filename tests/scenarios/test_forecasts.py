"""When a waiting job should start."""

import pytest

from treadle.model.errors import TreadleError
from treadle.sim import forecast

FIFO = 'queue = [{name = "default", order = "fifo"}]\n'


def test_each_estimate_names_the_job_ahead_and_a_dry_run_changes_nothing(cluster):
    sim = cluster(FIFO, cpus=4)
    a, b, c = (sim.submit(cpus=4, time_limit=limit, duration=limit) for limit in (100, 50, 50))
    before = sim.snapshot()
    info, fourth = sim.dry_run(cpus=4)
    estimates = [sim.estimate(b), sim.estimate(c), fourth]
    assert [(each.start, each.after, each.nodes) for each in estimates] == [
        (100, a.id, ("n",)),
        (150, b.id, ("n",)),
        (200, c.id, ("n",)),
    ]
    assert (info.state, info.queue) == ("waiting", "root.default") and info.waiting_on
    assert sim.snapshot() == before
    sim.run()
    assert (b.started, c.started) == (100, 150)


def test_a_dry_run_that_fits_names_its_nodes(cluster):
    sim = cluster(count=2, cpus=4)
    sim.submit(cpus=4, only="n1")
    sim.advance(7)
    info, estimate = sim.dry_run(cpus=4)
    assert (info.waiting_on, estimate.start, estimate.nodes) == (None, 7, ("n2",))


def test_a_dry_run_is_refused_as_a_submit_would_be(cluster):
    with pytest.raises(TreadleError, match="4 CPUs"):
        cluster(cpus=4).dry_run(cpus=8)


def test_with_no_declared_limit_ahead_the_start_cannot_be_known(cluster):
    sim = cluster(cpus=1)
    endless = sim.submit(duration=10)
    estimate = sim.estimate(sim.submit())
    assert estimate.start is None
    assert "cannot be known" in estimate.text and f"Job {endless.id} declares no time limit" in estimate.text


def test_a_held_job_is_not_blamed_on_time_limits(cluster):
    sim = cluster(cpus=1)
    sim.submit()
    sim.do("hold", job := sim.submit())
    estimate = sim.estimate(job)
    assert estimate.start is None and "time limit" not in estimate.text


def test_an_estimate_follows_dependencies_and_slots(cluster):
    sim = cluster('queue = [{name = "default", max_running_jobs = 1}]', count=2, cpus=4)
    first = sim.submit(time_limit=60)
    second = sim.submit(after=first, time_limit=30)
    third = sim.submit(after=second)
    sim.advance(10)
    assert [(each.start, each.after) for each in map(sim.estimate, (second, third))] == [
        (60, first.id),
        (90, second.id),
    ]


def test_an_estimate_counts_on_preemption(cluster):
    sim = cluster('queue = [{name = "a", guarantee = "50%"}, {name = "b", guarantee = "50%"}]', cpus=2)
    borrower = sim.submit("a", tasks=2)
    assert sim.dry_run("b")[1].start == 30
    owner = sim.submit("b")
    sim.advance(10)
    assert (sim.estimate(owner).start, sim.estimate(owner).after) == (30, borrower.id)


def test_a_master_is_taken_to_keep_its_lease(cluster):
    sim = cluster(cpus=2)
    sim.submit(master={"cpus": 1}, time_limit="2h")
    assert sim.estimate(sim.submit(cpus=2)).start == 7200


def test_a_job_with_nothing_left_to_start_has_no_estimate(cluster):
    sim = cluster(cpus=1)
    assert sim.estimate(sim.submit()).start is None


@pytest.mark.parametrize("limit, value", [("MOST_STEPS", 300), ("MOST_SECONDS", -1)])
def test_a_forecast_gives_up_after_so_many_steps_or_seconds(cluster, monkeypatch, limit, value):
    monkeypatch.setattr(forecast, limit, value)
    sim = cluster(FIFO, cpus=1)
    sim.submit(tasks=1_000_000, time_limit=10)
    estimate = sim.estimate(sim.submit())
    assert estimate.start is None and "too much work" in estimate.text
