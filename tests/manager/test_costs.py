"""What keeps a large cluster cheap, seen in a small one."""

import asyncio
import resource
from contextlib import closing
from functools import partial
from types import SimpleNamespace

import psutil

from tests.harness import PATIENCE, TREADLE, Site, eventually, kill_9
from treadle.core import views
from treadle.core.cluster import STEPS_AT_ONCE, Cluster
from treadle.manager import launches
from treadle.manager.commit import CommitLoop
from treadle.manager.link import Links
from treadle.manager.term import Term
from treadle.model.events import Caller, NodeJoined, RunExited, Snapshot, Submit
from treadle.model.home import Home
from treadle.model.jobs import JobSpec, Launch
from treadle.model.link import PROTOCOL, Exited, Hello, Undefine, encode_frame
from treadle.model.nodes import NodeSpec
from treadle.model.settings import Settings
from treadle.store.store import Store


def test_only_runs_with_output_are_collected_and_the_rest_read_as_empty_without_their_node(tmp_path):
    with Site(tmp_path) as site:
        site.start_manager()
        site.start_agents("n1")
        job = site.cluster.submit('[ "$TREADLE_TASK_INDEX" != 1 ] || echo said', tasks=3)
        assert job.wait(PATIENCE) == 0
        (spoke,) = [run.id for run in job.runs() if run.task == 1]
        with closing(Store(Home(site.home).store, read_only=True)) as store:
            eventually(lambda: store.logs.copy_of(job.id, spoke), "the collection")
            assert store.database.execute("SELECT run FROM logs").fetchall() == [(spoke,)]
            assert store.logs.copy_of_ended(job.id + 1, 1) is None  # As of a job that was pruned.
        kill_9(site.agents["n1"].pid)
        eventually(lambda: site.cluster.nodes()[0].state != "up")
        assert [job.logs(task) for task in range(3)] == ["", "said\n", ""]


def test_the_manager_raises_its_limit_of_open_files(tmp_path):
    with Site(tmp_path, program=("sh", "-c", 'ulimit -Sn 200 && exec "$@"', "sh", *TREADLE)) as site:
        site.start_manager()
        allowed, most = psutil.Process(site.manager.pid).rlimit(resource.RLIMIT_NOFILE)
        assert allowed == most > 200


def test_a_launch_that_is_in_use_is_shared_after_the_cache_has_dropped_it(tmp_path, monkeypatch):
    monkeypatch.setattr(launches, "_CACHED", 1)
    with closing(Store(tmp_path / "store/db")) as store, store.transaction():
        for job in (1, 2):
            store.add_submission(job, "ann", Launch(command=(f"step{job}",)), None)
        first, second = (SimpleNamespace(id=job, job=SimpleNamespace(id=job, spec=JobSpec())) for job in (1, 2))
        cache = launches.Launches(store)
        held = cache.of(first)
        assert cache.of(second).command == ("step2",)
        assert cache.of(first) is held


def test_a_brief_answer_spares_a_full_cluster_its_census_but_still_says_when_no_node_will_do():
    core = Cluster(Snapshot(settings=Settings()), 0.0)
    for number in range(201):
        core.apply(NodeJoined(0.0, NodeSpec(name=f"n{number}", total={"cpus": 1, "memory": 1 << 30})))
    specs = [JobSpec(tasks=201), JobSpec(), JobSpec(require={"disk": "ssd"})]
    for job, spec in enumerate(specs, 1):
        core.apply(Submit(0.0, Caller("ann"), job, spec))
        while core.schedule():
            pass
    brief, whole = (views.job_info(core, 2, brief).waiting_on for brief in (True, False))
    assert brief.kind == whole.kind == "no_room"
    assert "201 nodes" in whole.text and "201 nodes" not in brief.text
    assert views.job_info(core, 3, brief=True).waiting_on.kind == "no_suitable_node"


def test_the_commit_that_takes_a_flood_of_ends_starts_more_than_others_do(tmp_path):
    slots = STEPS_AT_ONCE + 100

    async def flood(store):
        commits = CommitLoop(store, Links("c1", wake=None, launch_of=None, variables_of=None), Term(0))
        core = commits.core

        def fill():
            core.apply(NodeJoined(commits.now, NodeSpec(name="n1", total={"cpus": slots, "memory": slots << 30})))
            for job in range(1, 2 * slots + 1):
                core.apply(Submit(commits.now, Caller("ann"), job, JobSpec()))

        started = []
        commits.on_effects = lambda effects: started.append(len(effects.launched))
        await commits.change(fill)
        while len(core.runs) < slots:
            await commits.change(lambda: None)
        usual = max(started)
        await commits.change(lambda: [core.apply(RunExited(commits.now, run, 0)) for run in list(core.runs)])
        return max(started) / usual

    with closing(Store(tmp_path / "store/db")) as store:
        assert asyncio.run(flood(store)) > 1.5


def test_the_many_nodes_of_an_ended_job_hear_of_it_with_their_next_frame():
    core, hurried = Cluster(Snapshot(settings=Settings()), 0.0), set()
    links = Links("c1", wake=lambda: None, launch_of=lambda _: Launch(command=("true",)), variables_of=lambda _: {})
    agents = {f"n{number}": links.connect(partial(hurried.add, f"n{number}")) for number in range(20)}

    def turn():
        links.feed(core, 0.0)
        core.schedule()
        hurried.clear()
        links.stage(core, core.take_effects(), 0.0).send()

    for name, connection in agents.items():
        spec = NodeSpec(name=name, total={"cpus": 1, "memory": 1 << 30})
        links.received(connection, encode_frame([Hello(PROTOCOL, "", name, spec, "127.0.0.1", [], [])]))
    core.apply(Submit(0.0, Caller("ann"), 1, JobSpec(tasks=20)))
    turn()
    for run in list(core.runs.values()):
        links.received(agents[run.node.name], encode_frame([Exited(run.id, 0)]))
        turn()
    assert hurried == {run.node.name}
    assert all(Undefine(1) in connection.outgoing for connection in agents.values())
