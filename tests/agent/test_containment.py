"""Containment as users meet it, through a real manager and a real agent."""

import os
import sys
import time
from pathlib import Path

import psutil
import pytest

from tests.agent.test_limits import python, real_cgroups, slot_of, touch
from tests.hadoop.rig import Yarn, size
from tests.harness import PATIENCE, Site, alive, eventually, kill_9, until_logged
from treadle.hadoop import messages as pb

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=["cgroups", "watch"])
def node(request, tmp_path_factory):
    with Site(tmp_path_factory.mktemp(request.param)) as site:
        site.uses_cgroups = request.param == "cgroups"
        site.start_node = lambda: site.start_agents("n", options=[] if site.uses_cgroups else ["--no-cgroups"])
        site.start_manager()
        site.start_node()
        yield site


def test_nodes_says_how_tasks_are_contained(node):
    wanted = f"cgroups v{real_cgroups().version}" if node.uses_cgroups else "no cgroups: resident memory is watched"
    assert wanted in node.treadle("nodes").stdout


def test_a_task_is_killed_for_what_it_touches_not_for_what_it_maps(node):
    mapped = "big = mmap.mmap(-1, 24 << 30, mmap.MAP_PRIVATE | 0x4000)  # MAP_NORESERVE"
    gate = node.gate()
    modest = node.cluster.submit(
        python(mapped, "big[:1 << 30:4096] = bytes(1 << 18)", "say('ready')", f"os.system('{gate}')"), memory="2G"
    )
    until_logged(modest, "ready")
    greedy = node.cluster.submit(python(touch(3072), "time.sleep(600)"), memory="2G")
    assert greedy.wait(PATIENCE) == 137
    gate.open()
    assert modest.wait(PATIENCE) == 0
    assert "it used " in greedy.info.reason and "its limit is 2G" in greedy.info.reason
    assert 1 << 30 <= modest.runs()[0].peak_memory < 2 << 30 <= greedy.runs()[0].peak_memory
    assert " 1.0" in node.treadle("show", modest.id, "--tasks").stdout.splitlines()[-1]


def test_the_share_of_memory_that_comes_with_the_cpus_is_no_limit(node):
    gate = node.gate()
    job = node.cluster.submit(python(touch(100), "say('ready')", f"os.system('{gate}')"), cpus=0.01)
    until_logged(job, "ready")
    assert job.info.size["memory"] < 25 << 20
    assert node.cluster.submit(python(touch(100), "time.sleep(600)"), memory="25M").wait(PATIENCE) == 137
    gate.open()
    assert job.wait(PATIENCE) == 0


def test_a_masters_task_is_held_to_its_new_size(node):
    job = node.cluster.submit(master={"unmanaged": True})
    with job.master() as master:
        master.ask(1, memory="200M")
        (grant,) = eventually(lambda: master.poll(1).granted)
        master.start(grant, python(touch(80), "say('ready')", "time.sleep(600)"), port=True)
        until_logged(job, "ready")
        assert eventually(lambda: [run.address for run in master.poll(1).changed if run.address])
        master.resize(grant, memory="40M")
        (ended,) = eventually(lambda: master.poll(1).ended)
    assert ended.out_of_memory and "its limit is 40M" in ended.message


def test_a_container_can_be_entered_and_ends_with_yarns_status_for_memory(node):
    yarn = Yarn.of(node)
    master = yarn.master()
    master.allocate(
        pb.ResourceRequest(priority={"priority": 1}, resource_name="*", capability=size(100), num_containers=1)
    )
    master.until(lambda _: master.granted)
    gate, job = node.gate(), node.cluster.job(master.application.id)
    hog = f"{sys.executable} {node.write('hog.py', python(touch(200), 'time.sleep(600)')[-1])}"
    master.start(master.granted[0], f"echo $PWD $CONTAINER_ID; {gate}; {hog}")
    until_logged(job, "container_")
    assert job.exec("echo $(pwd) $CONTAINER_ID").stdout == job.logs()
    gate.open()
    master.until(lambda _: master.completed)
    assert master.completed[0].exit_status == -104 and "its limit is 100M" in master.completed[0].diagnostics
    master.finish()
    yarn.close()


@pytest.mark.parametrize("restart", [False, True])
def test_a_stubborn_child_goes_after_the_grace_and_only_then_is_its_room_used_again(node, restart):
    stubborn = "setsid sh -c 'trap \"\" TERM; echo $$; exec sleep 600'"
    job = node.cluster.submit(f"{stubborn} & sleep 600 & echo $!; echo $$; wait", cpus=2, port=True)
    until_logged(job, "\n", times=3)
    pids = job.logs().split()
    if restart:
        kill_9(node.agents["n"].pid)
        eventually(lambda: node.cluster.nodes()[0].state == "away")
        node.start_node()
    follower = node.cluster.submit(f"for pid in {' '.join(pids)}; do ! test -e /proc/$pid || exit 1; done")
    killed_at = time.time()
    job.kill(grace=5)
    eventually(lambda: sum(alive(int(pid)) for pid in pids) == 1, "SIGTERM")
    assert follower.wait(PATIENCE) == 0
    (run,) = job.runs()
    assert killed_at + 5 <= run.ended <= follower.info.started


def test_no_cgroup_outlives_a_killed_agent_or_a_killed_keeper(site):
    hierarchy = real_cgroups()
    site.start_manager()

    def start_task():
        site.start_agents("n")
        job = site.cluster.submit(f"echo $$; {(gate := site.gate())}")
        until_logged(job, "\n")
        task = psutil.Process(int(job.logs()))
        groups = {slot_of(hierarchy, task.pid, controller).parent for controller in hierarchy.folders}
        assert all(group.exists() for group in groups)
        kill_9(site.agents["n"].pid)
        eventually(lambda: site.cluster.nodes()[0].state == "away")
        return task, gate, lambda: not any(group.exists() for group in groups)

    _, gate, is_clean = start_task()
    gate.open()
    eventually(is_clean, "the keeper to clean up")
    task, _, is_clean = start_task()
    kill_9(task.ppid())
    site.start_agents("n")
    eventually(is_clean, "the next agent to clean up")
    assert not alive(task.pid)


def test_a_guest_starts_nothing_under_memory_pressure(site):
    """The agent and a hog share a cgroup, which stands for a small machine."""
    hierarchy = real_cgroups()
    machine = Path(hierarchy.folders["memory"], f"treadle-test-{os.getpid()}")
    machine.mkdir()
    try:
        (machine / ("memory.max" if hierarchy.version == 2 else "memory.limit_in_bytes")).write_text("600M")
        site.start_manager()
        site.program = ("sh", "-c", f'echo 0 > {machine}/cgroup.procs; exec "$@"', "sh", *site.program)
        site.start_agents("n", options=["--guest", "--no-cgroups", "--min-free-memory", "300M"])
        hog = site.cluster.submit(python(touch(300), "time.sleep(600)"))
        eventually(lambda: site.cluster.nodes()[0].condition.unfit, "the pressure")
        job = site.cluster.submit(["true"])
        assert "under memory pressure" in job.why(estimate=False).job.waiting_on.text
        hog.kill()
        assert job.wait(PATIENCE) == 0
    finally:
        site.__exit__()
        eventually(lambda: not (machine / "cgroup.procs").read_text())
        machine.rmdir()
