"""What keeps a large cluster cheap, seen in a small one."""

import resource
from contextlib import closing
from types import SimpleNamespace

import psutil

from tests.harness import PATIENCE, TREADLE, Site, eventually, kill_9
from treadle.core import views
from treadle.core.cluster import Cluster
from treadle.manager import launches
from treadle.model.events import Caller, NodeJoined, Snapshot, Submit
from treadle.model.home import Home
from treadle.model.jobs import JobSpec, Launch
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
