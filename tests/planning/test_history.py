from msgspec import structs

from tests.harness import until_running
from tests.planning.test_ledger import T, begin, end
from treadle.model.jobs import JobSpec, MasterSpec, Outcome
from treadle.model.nodes import NodeSpec
from treadle.model.past import PastJob, PastRun
from treadle.sim.player import Player
from treadle.sim.scenario import NodePlan
from treadle.sim.traces import own
from treadle.sim.traces.fitting import fit
from treadle.store import past

DONE = Outcome.SUCCEEDED


def test_a_live_run_and_its_replay_start_jobs_in_the_same_order(site):
    site.up(cpus=2, config='queue = [{name = "a", order = "fifo"}, {name = "b", order = "fifo"}]')
    assert "longer period" in site.treadle("simulate", "--history", "7d", status=1).stderr
    gate = site.gate()
    jobs = [site.cluster.submit(gate.command, name="first", queue="a", cpus=2)]
    until_running(jobs[0])
    for number in range(9):
        after = [jobs[-1]] if number == 5 else []
        options = {"queue": "aab"[number % 3], "cpus": 1 + number % 2, "priority": number % 4, "after": after}
        jobs.append(site.cluster.submit(["sleep", f"0.0{number}"], name=f"j{number}", **options))
    gate.open()
    live = sorted(site.cluster.wait(jobs), key=lambda job: job.started)
    assert [job.id for job in live] != [job.id for job in jobs]
    replay = sorted(site.json("simulate", "--history", "7d")["jobs"], key=lambda job: job["started"])
    assert [job["name"] for job in replay] == [job.name for job in live]
    assert [job["started"] for job in replay] == [job.started - live[0].submitted for job in live]
    roomy = site.json("simulate", "--history", "1d", "--nodes", "9xcpus=2,memory=4G")["jobs"]
    assert [job["name"] for job in roomy if job["started"] > job["submitted"]] in ([], ["j5"])


def test_tries_masters_and_twins_are_replayed():
    job = PastJob(
        id=1, user="u", groups=(), spec=JobSpec(name="x"), queue="root.default", size={"cpus": 1}, submitted=0, runs=[]
    )
    tries = [
        PastRun(0, 0, 7, Outcome.PREEMPTED, None),
        PastRun(0, 9, 2, Outcome.FAILED, None),
        PastRun(0, 12, 3, DONE, None),
    ]
    grants = [PastRun(-1, 5, 60, DONE, None), PastRun(0, 15, 20, DONE, {"cpus": 2}), PastRun(1, 25, 30, None, None)]
    jobs = [
        structs.replace(job, spec=JobSpec(name="x", tasks=9), runs=tries),
        structs.replace(job, id=2, spec=JobSpec(name="x", master=MasterSpec()), runs=grants),
        structs.replace(job, id=3, spec=JobSpec(master=MasterSpec(unmanaged=True)), runs=grants[1:]),
        structs.replace(job, id=4),
    ]
    trace = own.read(jobs)
    player = Player(fit(trace, None, [NodePlan(0, NodeSpec(name="n", total={"cpus": 64, "memory": 1 << 36}))])[0])
    player.run()
    assert {job.name: [(run.start, run.end) for run in job.runs] for job in player.jobs} == {
        "x#1": [(0, 5)],
        "x#2": [(0, 50), (10, 30), (20, 50)],
        "#3": [(0, 55), (15, 35), (25, 55)],
    }
    assert [each.first for each in trace.report([]).skipped] == ["job 4"]


def test_pages_hold_each_job_of_the_period_once(store, monkeypatch):
    monkeypatch.setattr(past, "JOBS_ON_A_PAGE", 4)
    monkeypatch.setattr(past, "RUNS_ON_A_PAGE", 3)
    with store.transaction():
        for number in range(1, 20):
            end(store, *begin(store, number, T + number, cpus=1), T + 2 * number)
    found, before = [], None
    while (page := past.past_page(store, T + 9, before, T + 99)).jobs:
        found, before = found + [(job.id, job.runs[0].seconds) for job in page.jobs], page.next
    assert found == [(number, number) for number in range(19, 8, -1)]
