"""Real processes under a real keeper: with cgroups, without them, and with the portable stand-in."""

import os
import pwd
import signal
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest

from tests.agent.rig import KeeperRig
from tests.harness import Gate, alive, eventually
from treadle.agent.cgroups import find_hierarchy
from treadle.agent.keeper import limits
from treadle.agent.system import Portable
from treadle.model.jobs import Launch
from treadle.model.link import Exited, Resize, Signal, Start, Stop, Visit
from treadle.model.units import MIB

KILLED = 128 + signal.SIGKILL


def python(*lines):
    start = "import mmap, os, time", "def say(word): os.write(1, f'{word}\\n'.encode())"
    return [sys.executable, "-S", "-c", "\n".join([*start, *lines])]


def touch(mebibytes):
    return f"held = b'x' * ({mebibytes} << 20)"


def real_cgroups():
    hierarchy = find_hierarchy()
    assert hierarchy, "These tests need cgroups that this process may write to."
    return hierarchy


@pytest.fixture(params=["watch", "portable", pytest.param("cgroups", marks=pytest.mark.slow)])
def keeper(request, tmp_path, monkeypatch):
    if request.param == "portable":
        monkeypatch.setenv("TREADLE_PORTABLE", "1")
    with KeeperRig(tmp_path, cgroups=real_cgroups() if request.param == "cgroups" else None) as rig:
        yield rig


def slot_of(hierarchy, pid, controller):
    """The folder of a task's cgroup."""
    (line,) = [
        line
        for line in Path(f"/proc/{pid}/cgroup").read_text().splitlines()
        if (controller if hierarchy.version == 1 else "") in line.split(":")[1].split(",")
    ]
    return Path(hierarchy.folders[controller], *line.split("/")[-2:])


def test_memory_is_summed_over_a_tree_and_the_whole_tree_goes(keeper):
    keeper.start(
        1, python("os.fork() or os.setsid()", "say(os.getpid())", touch(60), "time.sleep(600)"), memory=100 * MIB
    )
    pids, exited = keeper.pids(1, 2), keeper.hear(Exited)
    assert (exited.exit_code, exited.out_of_memory) == (KILLED, True)
    assert "its limit is 100M" in exited.message and keeper.use[1][0] >= 100 * MIB
    assert not any(map(alive, pids))


def test_neither_virtual_nor_shared_memory_is_a_ground_for_a_kill(keeper):
    forks = "[os.fork() for _ in range(2)]"
    keeper.start(
        1,
        python("big = mmap.mmap(-1, 1 << 30)", touch(60), forks, "say(os.getpid())", "time.sleep(600)"),
        memory=100 * MIB,
    )
    pids = keeper.pids(1, 4)
    # The look that finds this one beyond its limit sees the first too.
    assert keeper.run(2, python(touch(60), "time.sleep(600)"), memory=50 * MIB).out_of_memory
    assert all(map(alive, pids))


def test_a_child_that_is_being_spawned_does_not_double_its_parents_memory(keeper, tmp_path):
    os.mkfifo(tmp_path / "never")  # Opening it holds the child just before its exec.
    spawn = "os.posix_spawn('/bin/true', ['true'], {}, file_actions=[(os.POSIX_SPAWN_OPEN, 0, 'never', 0, 0)])"
    keeper.start(1, python(touch(60), "say(os.getpid())", spawn), memory=100 * MIB)
    [pid] = keeper.pids(1, 1)
    eventually(psutil.Process(pid).children)
    assert keeper.run(2, python(touch(60), "time.sleep(600)"), memory=50 * MIB).out_of_memory
    keeper.tell(Stop(1, 0))
    assert keeper.hear(Exited) == Exited(1, KILLED, stopped=True)
    assert keeper.use[1][0] < 100 * MIB


def test_the_limit_follows_a_resize(keeper, tmp_path):
    gate = Gate(tmp_path / "gate")
    keeper.start(1, python(f"os.system('{gate}')", touch(80), "say(0)", "time.sleep(600)"), memory=50 * MIB)
    keeper.tell(Resize(1, 2, 200 * MIB))
    keeper.run(2, "true")
    gate.open()
    keeper.pids(1, 1)
    assert keeper.run(3, python(touch(60), "time.sleep(600)"), memory=50 * MIB).out_of_memory
    keeper.tell(Resize(1, 1, 40 * MIB))
    assert "its limit is 40M" in keeper.hear(Exited).message


def test_peak_memory_and_cpu_time_are_each_runs_own(keeper):
    assert keeper.run(1, python(touch(70), "while time.process_time() < 0.2: pass")) == Exited(1, 0)
    keeper.run(2, "true")
    assert 70 * MIB < keeper.use[1][0] < 100 * MIB and keeper.use[1][1] >= 0.19
    assert keeper.use[2][0] < 60 * MIB and keeper.use[2][1] < keeper.use[1][1]


def test_an_orphans_cpu_time_counts_and_a_signal_reaches_the_main_process(tmp_path):
    orphan = "if os.fork(): os._exit(0)", "while time.process_time() < 0.2: pass", "say(os.getpid())"
    with KeeperRig(tmp_path) as keeper:
        keeper.start(1, ["sh", "-c", '"$@"; exec sleep 600', "sh", *python(*orphan)])
        (pid,) = keeper.pids(1, 1)
        eventually(lambda: not alive(pid))
        keeper.tell(Signal(1, signal.SIGUSR1))
        assert keeper.hear(Exited) == Exited(1, 128 + signal.SIGUSR1)
        assert keeper.use[1][1] >= 0.19


def test_a_visits_memory_counts_toward_its_host(keeper):
    keeper.start(1, "echo $$; exec sleep 600", memory=50 * MIB)
    keeper.pids(1, 1)
    keeper.tell(Visit(-5, 1, Launch(command=tuple(python(touch(80), "time.sleep(600)")))))
    assert keeper.hear(Exited).run == -5
    assert keeper.hear(Exited).out_of_memory


@pytest.mark.slow
def test_a_cgroup_is_used_again_only_if_nothing_is_left_in_it(tmp_path):
    left = Path(f"/dev/shm/treadle-test-{os.getpid()}")
    with KeeperRig(tmp_path, cgroups=real_cgroups()) as keeper:
        try:
            for run, command in enumerate(["true", f"head -c 40M /dev/zero > {left}", "true"], 1):
                assert keeper.run(run, f"cat /proc/self/cgroup; {command}", memory=64 * MIB) == Exited(run, 0)
        finally:
            left.unlink()
        assert keeper.output(1) == keeper.output(2) != keeper.output(3)


@pytest.mark.slow
def test_files_cached_pages_are_no_ground_for_a_kill(keeper):
    with TemporaryDirectory(dir="/var/tmp") as on_disk:  # A file in a tmpfs is memory, and /tmp may be one.
        command = "head -c 200M /dev/zero > cached; cat cached > /dev/null"
        assert keeper.run(1, command, cwd=on_disk, memory=64 * MIB) == Exited(1, 0)


@pytest.mark.slow
def test_a_child_that_the_kernel_kills_fails_its_task_though_the_main_process_carries_on(tmp_path):
    with KeeperRig(tmp_path, cgroups=real_cgroups()) as keeper:
        exited = keeper.run(1, ["sh", "-c", '"$@"; true', "sh", *python(touch(200))], memory=50 * MIB)
        assert (exited.exit_code, exited.out_of_memory) == (KILLED, True)
        assert keeper.run(2, "true", memory=50 * MIB) == Exited(2, 0)


@pytest.mark.slow
def test_cpu_weight_and_process_count_follow_the_size_under_another_account(tmp_path):
    hierarchy = real_cgroups()
    name, unit = ("cpu.weight", 100) if hierarchy.version == 2 else ("cpu.shares", 1024)
    with KeeperRig(tmp_path, pwd.getpwnam("nobody").pw_uid, hierarchy) as keeper:
        keeper.start(1, "echo $$; exec sleep 600", cwd="/", memory=64 * MIB)
        (pid,) = keeper.pids(1, 1)
        cpu, pids = (slot_of(hierarchy, pid, controller) for controller in ("cpu", "pids"))
        assert (int((cpu / name).read_text()), int((pids / "pids.max").read_text())) == (2.5 * unit, 4736)
        keeper.tell(Resize(1, 4, 64 * MIB))
        eventually(lambda: {int((each / name).read_text()) for each in (cpu, cpu.parent)} == {4 * unit})
        keeper.tell(Visit(-1, 1, Launch(command=("sh", "-c", "test $(id -un) = nobody > /dev/tty"), pty=(24, 80))))
        assert keeper.hear(Exited) == Exited(-1, 0)
        keeper.tell(Stop(1, 0))
        keeper.hear(Exited)
    assert not cpu.parent.exists() and not pids.parent.exists()


@pytest.mark.slow
def test_a_task_that_starts_threads_without_end_is_told_its_limit(tmp_path):
    flood = (
        "import _thread; _thread.stack_size(1 << 16)",
        "for _ in range(6000): _thread.start_new_thread(time.sleep, (600,))",
    )
    with KeeperRig(tmp_path, cgroups=real_cgroups()) as keeper:
        assert keeper.run(1, python(*flood)) == Exited(1, 1, "It reached its limit of 4736 processes and threads.")


@pytest.mark.slow
def test_an_orphan_that_shed_its_mark_goes_with_its_own_cgroup(tmp_path):
    with KeeperRig(tmp_path, cgroups=real_cgroups()) as keeper:
        keeper.start(1, ["sleep", "600"])
        gate = Gate(tmp_path / "gate")
        keeper.start(2, ["bash", "-c", f"ulimit -Sx unlimited; (setsid sh -c 'echo $$; exec sleep 600' &); {gate}"])
        (orphan,) = keeper.pids(2, 1)
        gate.open()
        assert keeper.hear(Exited) == Exited(2, 0)
        assert not alive(orphan)


@pytest.mark.slow
def test_tasks_of_a_real_time_agent_have_the_usual_policy(tmp_path):
    os.sched_setscheduler(0, os.SCHED_RR, os.sched_param(1))
    try:
        rig = KeeperRig(tmp_path, cgroups=real_cgroups())
    finally:
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
    with rig as keeper:
        assert keeper.run(1, python("say(os.sched_getscheduler(0))")) == Exited(1, 0)
        assert int(keeper.output(1)) == os.SCHED_OTHER


def test_where_shares_of_memory_cannot_be_read_the_largest_process_counts(monkeypatch):
    def denied(process):
        raise psutil.AccessDenied

    monkeypatch.setattr(psutil.Process, "memory_full_info", denied)
    monkeypatch.setattr(limits, "SYSTEM", system := Portable())
    watched = limits.Limits("n1", None, guest=False)
    watched.add(Start(1, 1, 0, 1, 1, "", memory=MIB))
    watched.look_at = 0
    assert watched.look(lambda: {1: [system.process(os.getpid())] * 2}) == [1]
