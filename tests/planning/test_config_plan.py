import tomllib

import pytest

from tests.harness import until_running
from treadle.config.kinds import Reading
from treadle.config.read import read_settings
from treadle.model.errors import Refused
from treadle.sim import config_plan
from treadle.sim.simulation import Simulation


def split(a, b, more=""):
    return f'queue = [{{name = "a", guarantee = "{a}%"{more}}}, {{name = "b", guarantee = "{b}%"}}]'


def plan(sim, text):
    text += '\nscheduler.enforced = ["cpus"]'  # As the simulation's nodes make it.
    return config_plan.plan(sim.snapshot(), sim.now, read_settings(tomllib.loads(text), Reading()))


def test_the_plan_says_what_applying_then_does():
    sim = Simulation(split(100, 0), cpus=4)
    holder = sim.submit("a", tasks=4, time_limit=1000, duration=1000)
    behind, other = sim.submit("a", time_limit=50, duration=50), sim.submit("b", tasks=3, time_limit=2000)
    sim.advance(100)
    found = plan(sim, split(25, 75))
    guarantees = {
        each.name: (each.before.guarantee.get("cpus"), each.after.guarantee.get("cpus")) for each in found.queues
    }
    assert guarantees == {"root.a": (4, 1), "root.b": (None, 3)}
    [victim], [sooner], [later] = found.preempted, found.sooner, found.later
    assert (victim.job, victim.tasks, victim.after) == (holder.id, 3, 100)
    assert (sooner.job, sooner.before, later.job, later.before) == (other.id, 1000, behind.id, 1000)
    sim.configure(split(25, 75))
    sim.advance(10_000)
    assert (holder.preemptions, other.started, behind.started) == (3, sooner.after, later.after)


def test_what_would_happen_anyway_is_not_blamed_on_the_plan():
    sim = Simulation(split(50, 50), cpus=4)
    sim.submit("a", tasks=4)
    sim.submit("b", tasks=2)
    found = plan(sim, split(50, 50, ", max_jobs = 77"))
    assert (len(found.changes), found.affected, found.endless_jobs) == (1, [], 1)


def test_a_start_that_is_no_longer_foreseen_has_its_cause():
    sim = Simulation(split(50, 50), cpus=4)
    sim.submit("a", cpus=1)
    sim.submit("a", cpus=3, time_limit=60)
    job = sim.submit("a", cpus=3)
    [later] = plan(sim, split(50, 50, ', limit = "75%"')).later
    assert (later.job, later.before, later.after) == (job.id, 60, None) and "limit" in later.reason


def test_a_forecast_that_gives_up_compares_only_what_both_have_seen(monkeypatch):
    monkeypatch.setattr(config_plan, "MOST_STEPS", 100)
    sim = Simulation(split(50, 50), cpus=2)
    sim.submit("a", tasks=1000, time_limit=10)
    found = plan(sim, split(60, 40))
    assert 0 < found.horizon < 1000 and not found.affected


def test_a_forecast_that_runs_out_of_time_says_so_and_blames_nothing_on_that(monkeypatch):
    monkeypatch.setattr(config_plan, "MOST_SECONDS", -1)
    sim = Simulation(split(100, 0), cpus=4)
    sim.submit("a", tasks=4)
    sim.submit("b")
    found = plan(sim, split(50, 50))
    assert (found.horizon, found.affected, len(found.queues)) == (found.at, [], 2)


def test_a_plan_that_takes_a_reservations_room_is_refused_as_applying_is():
    sim = Simulation(split(100, 0, ", reservable = true"), cpus=4)
    sim.reserve("talk", queue="a", start=1000, duration=100, cpus=4)
    smaller = split(25, 75, ", reservable = true")
    with pytest.raises(Refused, match="talk") as refusal:
        sim.configure(smaller)
    assert plan(sim, smaller).refused == str(refusal.value)


def test_the_command_changes_nothing(local):
    before, job = local.cluster.config(), local.cluster.submit(local.gate().command, cpus=2)
    until_running(job)
    nested = local.write("nested.toml", 'queue = [{name = "default"}, {name = "default.x"}]')
    assert "would be refused. Queue root.default has 1 jobs" in local.treadle("config", "plan", nested, status=1).stderr
    waiting = local.cluster.submit(["true"], name="next")
    halved = local.write("halved.toml", 'queue = [{name = "default", limit = "50%"}, {name = "b"}]')
    assert [each.name for each in local.cluster.plan_config(halved).queues] == ["root.default", "root.b"]
    assert "Effective settings" in local.treadle("config", "plan", halved).stdout
    assert local.cluster.config() == before and waiting.refresh().state == "waiting"
