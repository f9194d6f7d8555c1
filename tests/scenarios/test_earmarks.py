"""A large task among small ones that keep a limit full."""

import pytest


def limited(setting="limit", aging="60s"):
    own = f'{setting} = {{cpus = 4}}, order = "fifo", aging = "{aging}"'
    return f'queue = [{{name = "default", {own}}}, {{name = "other"}}]'


@pytest.mark.parametrize("setting", ["limit", "user_limit"])
def test_with_aging_a_large_task_gets_its_turn_in_a_full_limit(cluster, setting):
    sim = cluster(limited(setting), cpus=8)
    sim.submit(tasks=4, duration=[10, 20, 30, 40])
    large, small = sim.submit(cpus=4, duration=10), sim.submit(tasks=100, duration=25)
    sim.advance(15)
    assert small.running == 0 and f"keeps room for job {large.id}" in small.waiting_on.text
    assert sim.submit(queue="other", tasks=5, duration=5).running == 5
    sim.advance(100)
    assert (large.started, small.started) == (40, 50)


def test_without_aging_the_limit_stays_in_use(cluster):
    sim = cluster(limited(aging="never"), cpus=8)
    sim.submit(tasks=4, duration=[10, 20, 30, 40])
    sim.submit(cpus=4)
    small = sim.submit(tasks=100, duration=25)
    sim.advance(15)
    assert small.started == 10


@pytest.mark.parametrize("action", ["kill", "hold"])
def test_what_was_kept_goes_back_when_its_job_no_longer_wants_it(cluster, action):
    sim = cluster(limited(), cpus=8)
    sim.submit()
    large, small = sim.submit(cpus=4), sim.submit(tasks=3)
    assert small.running == 0
    sim.do(action, large)
    assert small.running == 3


def test_nothing_is_kept_from_the_tasks_of_a_master_that_must_end_first(cluster):
    sim = cluster(limited(), cpus=8)
    with sim.together():
        app = sim.submit(master={"cpus": 1}, tasks=6, duration=10)
        large = sim.submit(cpus=4, duration=10)
    sim.advance(100)
    assert (app.state, large.state) == ("succeeded", "succeeded")


@pytest.mark.parametrize("setting", ["limit", "user_limit"])
def test_without_aging_a_large_task_is_overtaken_only_for_an_hour(cluster, setting):
    sim = cluster(limited(setting, aging="never"), cpus=8)
    sim.submit(tasks=4, duration=[100, 200, 300, 400])
    large = sim.submit(cpus=4, duration=10)
    sim.submit(tasks=1000, duration=400)
    sim.advance(5000)
    assert large.started == 3900


def test_without_aging_nothing_is_kept_while_an_earlier_task_is_in_the_way(cluster):
    sim = cluster(limited(aging="never"), cpus=8)
    sim.submit()
    sim.submit(cpus=4)
    small = sim.submit(tasks=1000, duration=400)
    sim.advance(5000)
    assert small.running == 3
