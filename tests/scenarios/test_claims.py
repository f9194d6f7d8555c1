"""Room set aside for large tasks, what may use it meanwhile, and gangs."""

import pytest

FIFO = 'queue = [{name = "default", order = "fifo"}]\n'


def claimed(sim):
    return sim.queue("root").claimed.get("cpus", 0)


def test_claims_go_with_a_withdrawn_ask_and_a_killed_job(cluster):
    sim = cluster(FIFO + 'scheduler.claim_share = "100%"', count=2, cpus=4)
    sim.submit(cpus=3, only="n1", duration=10)
    sim.submit(cpus=3, only="n2")
    app = sim.submit(master={"cpus": 0}, tasks=2, cpus=4)
    small = sim.submit(tasks=5)  # Room is claimed only when a later task would take it.
    assert (claimed(sim), small.running) == (8, 0)
    sim.do("withdraw", app, tasks=1, at=10)
    sim.advance(10)
    assert (app.running, claimed(sim)) == (2, 0)
    sim.do("kill", app)
    assert (claimed(sim), small.running) == (0, 5)


@pytest.mark.parametrize("action", ["kill", "hold"])
def test_a_claim_goes_when_its_job_no_longer_wants_it(cluster, action):
    sim = cluster(FIFO, cpus=4)
    sim.submit(cpus=3)
    large, small = sim.submit(cpus=4), sim.submit(cpus=1)
    assert small.running == 0 and small.waiting_on.ahead == large.id
    sim.do(action, large)
    assert (small.running, claimed(sim)) == (1, 0)


def test_short_tasks_backfill_without_delaying_the_large_ones(cluster):
    sim = cluster(FIFO, count=10, memory="8G")
    sim.submit(nodes=10, memory="4G", duration=3600, time_limit=3600)
    large = sim.submit(tasks=10, memory="6G", duration=100)
    small = sim.submit(tasks=20, memory="1G", duration=60, time_limit=60)
    sim.run()
    assert (small.starts, large.starts) == ([0] * 20, [3600] * 10)


@pytest.mark.parametrize(("limit", "start"), [(70, 0), (71, 110), (None, 110)])
def test_backfill_needs_a_limit_that_ends_in_time_with_its_grace(cluster, limit, start):
    sim = cluster(FIFO, cpus=4)
    sim.submit(cpus=2, duration=100, time_limit=100)
    large = sim.submit(cpus=4, duration=10)
    small = sim.submit(cpus=2, duration=60, time_limit=limit)
    sim.run()
    assert (large.started, small.started) == (100, start)


def test_a_stream_of_small_tasks_does_not_starve_a_large_one(cluster):
    sim = cluster(cpus=4)
    sim.submit(user="ann", tasks=400, duration=[7, 11, 13, 17] * 100)
    large = sim.submit(user="bob", cpus=4, duration=10)
    sim.run()
    assert large.started == 17


def test_a_claim_moves_to_the_node_that_frees_first(cluster):
    sim = cluster(FIFO, count=2, cpus=4)
    sim.submit(cpus=2, only="n1", duration=1000)
    sim.submit(cpus=4, only="n2", duration=10)
    large = sim.submit(cpus=4)
    sim.advance(10)
    assert (large.nodes, claimed(sim)) == (["n2"], 0)


def test_claims_hold_only_a_share_of_the_cluster(cluster):
    sim = cluster(FIFO, count=4, cpus=4)
    sim.submit(nodes=4, cpus=1)
    sim.submit_many(count=4, cpus=4)
    assert sim.submit(tasks=12).running >= 6


def test_a_gang_starts_whole_or_not_at_all(cluster):
    sim = cluster(FIFO, count=3, cpus=1)
    sim.submit(tasks=2, duration=[10, 20])
    gang = sim.submit(tasks=3, gang=True, duration=10)
    late = sim.submit(duration=100)
    sim.run()
    assert (gang.starts, late.started) == ([20, 20, 20], 30)


def test_two_gangs_do_not_each_hold_half(cluster):
    sim = cluster(count=4, cpus=1)
    sim.submit(tasks=4, duration=[1, 2, 3, 4])
    gangs = [sim.submit(user=user, tasks=3, gang=True, duration=10) for user in ("ann", "bob")]
    sim.run()
    assert [gang.starts for gang in gangs] == [[3] * 3, [13] * 3]


def test_nodes_puts_one_task_on_each(cluster):
    assert sorted(cluster(count=3, cpus=8).submit(nodes=3).nodes) == ["n1", "n2", "n3"]


def test_a_gang_that_can_never_fit_blocks_nothing(cluster):
    sim = cluster(FIFO, count=2, cpus=1)
    gang = sim.submit(tasks=3, gang=True)
    assert (gang.running, sim.submit().running) == (0, 1)


@pytest.mark.parametrize(("away", "back"), [("drain", "resume"), ("lose", "join")])
def test_a_gang_is_whole_or_wholly_released_when_a_node_goes_and_returns(cluster, away, back):
    sim = cluster(FIFO, count=3, cpus=1)
    gang = sim.submit(tasks=3, gang=True, retries=1)
    endless = sim.submit()
    sim.do(away, node="n3", at=10)
    sim.do(back, node="n3", at=20)
    for _ in range(40):
        sim.advance(1)
        assert gang.running in (0, 3)
    assert (gang.state, endless.state) in [("running", "waiting"), ("waiting", "running")]


def test_when_one_of_a_gang_fails_the_rest_are_stopped(cluster):
    sim = cluster(count=3, cpus=1)
    gang = sim.submit(tasks=3, gang=True, duration=[100, 10, 100], exit_code=[0, 1, 0])
    sim.run()
    assert (gang.state, gang.finished) == ("failed", 10)
    assert [run.outcome for run in gang.runs] == ["killed", "failed", "killed"]


def test_backfill_in_a_large_partition_is_exact_time_after_time(cluster):
    sim = cluster(FIFO, count=200, cpus=4, check=False)
    for _ in range(3):
        began = sim.now
        sim.submit(nodes=200, cpus=3, duration=1000, time_limit=1000)
        large = sim.submit(tasks=200, cpus=4, duration=10)
        long = sim.submit(tasks=200, duration=2000, time_limit=2000)
        short = sim.submit(tasks=200, duration=60, time_limit=60)
        sim.run()
        assert [{start - began for start in job.starts} for job in (short, large, long)] == [{0}, {1000}, {1010}]


@pytest.mark.parametrize("size", [{"cpus": 4}, {"cpus": 4, "nodes": 150}])
@pytest.mark.parametrize("durations", [[7, 11, 13, 17], [0.07, 0.11, 0.13, 0.17]])
def test_small_tasks_starve_nothing_in_a_large_partition(cluster, size, durations):
    sim = cluster(count=200, cpus=4, check=False)
    sim.submit(user="ann", tasks=6000, duration=durations * 1500)
    large = sim.submit(user="bob", duration=1, **size)
    sim.run()
    assert large.started <= 2 * max(durations)


def test_the_first_in_line_names_the_job_that_holds_its_room(cluster):
    sim = cluster(FIFO, cpus=4)
    running = sim.submit(cpus=4, time_limit=100)
    first, second = sim.submit_many(count=2, cpus=4)
    assert (first.waiting_on.ahead, second.waiting_on.ahead) == (running.id, first.id)
    assert "1m40s" in first.waiting_on.text


def test_a_claim_is_behind_the_job_that_holds_what_it_lacks(cluster):
    sim = cluster(FIFO, cpus=8, gpus=2)
    on_gpu = sim.submit(gpus=1)
    sim.submit(cpus=1)
    large = sim.submit(gpus=2)
    sim.submit(gpus=1)
    assert (large.waiting_on.kind, large.waiting_on.ahead) == ("claim", on_gpu.id)


@pytest.mark.parametrize("key", ["limit", "user_limit"])
def test_a_limit_of_everything_stops_neither_claims_nor_backfill(cluster, key):
    sim = cluster(f'queue = [{{name = "default", order = "fifo", {key} = "100%"}}]', cpus=4)
    sim.submit(cpus=2, duration=100, time_limit=100)
    large = sim.submit(cpus=4, duration=10)
    long, short = sim.submit(duration=500), sim.submit(duration=60, time_limit=60)
    sim.run()
    assert (short.started, large.started, long.started) == (0, 100, 110)
