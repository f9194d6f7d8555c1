"""Starting, reviving and stopping the cluster on this machine."""

import os
import subprocess
import sys
from functools import partial

import psutil
import pytest

import treadle
from tests.harness import PATIENCE, alive, eventually, kill_9, until_logged, until_running
from treadle.agent.system import SYSTEM


def test_two_commands_at_once_on_an_empty_home_share_one_cluster(site):
    ours, theirs = os.pipe()
    children = [site.spawn("run", "--", "sh", "-c", "echo hi; exit 3", pass_fds=[theirs]) for _ in range(2)]
    os.close(theirs)
    assert [(child.communicate(timeout=PATIENCE)[0], child.returncode) for child in children] == [("hi\n", 3)] * 2
    assert [job["id"] for job in site.json("ls")] == [1, 2]

    with open(ours) as pipe:
        assert pipe.read() == ""  # No daemon holds the starter's descriptors,
    status = site.json("status")
    assert {psutil.Process(status[pid]).cwd() for pid in ("manager_pid", "agent_pid")} == {"/"}  # or its folder.

    site.up(cpus=3)  # A cluster that was started on demand, and is idle, gives way to one with options.
    assert site.json("status")["total"]["cpus"] == 3


def test_up_says_what_is_so_and_down_ends_everything(site):
    assert "is up" in site.up(cpus=2).stderr
    assert "already up" in site.up(cpus=2).stderr
    assert "other options" in site.treadle("up", "--cpus", 3, status=1).stderr
    site.write("other.toml", '[[queue]]\nname = "other"\n')
    assert "config apply" in site.treadle("up", "--config", "other.toml", status=1).stderr

    runner = site.spawn("run", "sh", "-c", f"echo started; {site.gate()}")
    assert runner.stdout.readline() == "started\n"
    assert "Killed 1 job" in site.treadle("down").stderr
    assert runner.wait(PATIENCE) == 143
    eventually(lambda: not site.processes(), "the last process's exit")
    assert "was not running" in site.treadle("down").stderr

    assert site.treadle("logs", 1).stdout == "started\n"
    assert site.json("show", 1)["state"] == "killed"


def test_a_stopped_cluster_can_be_read_and_retried_and_keeps_its_node(site):
    site.treadle("run", "cat", "later", status=1)
    site.write("later", "there now\n")
    site.treadle("down")
    assert "failed" in site.treadle("ls").stdout
    site.treadle("down")
    site.treadle("retry", 1)
    assert (site.cluster.job(1).wait(PATIENCE), site.treadle("logs", 1).stdout) == (0, "there now\n")
    (node,) = site.cluster.nodes()
    assert node.total["memory"] == pytest.approx(SYSTEM.memory() * 0.75, rel=0.01)
    assert "node drain" in site.treadle("node", "remove", node.name, status=1).stderr


def test_a_wrong_configuration_is_shown_at_once_and_starts_nothing(site):
    site.write("treadle.toml", '[[queue]]\nname = "a"\nguarantie = "50%"\n')
    message = site.treadle("up", "--config", "treadle.toml", status=1).stderr
    assert "guarantie" in message and "guarantee" in message
    eventually(lambda: not site.processes(), "the manager's exit")


def test_a_cluster_started_on_demand_stops_when_idle_and_comes_back(site):
    start = f"import treadle; treadle.LocalCluster({str(site.home)!r}, idle_stop=1.5).revive()"
    site.program = (sys.executable, "-c", start)
    site.treadle()
    eventually(lambda: not site.processes(), "the idle cluster's exit")
    site.program = (sys.executable, "-m", "treadle")
    assert site.treadle("run", "echo", "back").stdout == "back\n"


@pytest.mark.parametrize("victims", [["manager_pid"], ["agent_pid"], ["manager_pid", "agent_pid"]])
def test_an_array_survives_kill_9(site, victims):
    site.up(cpus=3)
    before, gate = site.json("status"), site.gate()
    script = f"""i=$TREADLE_TASK_INDEX; echo $i >> starts; echo begin $i
        [ $i -lt 4 ] || {gate}
        echo end $i; exit $((i == 5))"""
    job = site.submit("--tasks", 12, "sh", "-c", script)
    until_logged(job, "begin", times=7)
    tasks = [process.pid for process in site.processes() if process.name() == "flock"]
    for victim in victims:
        kill_9(before[victim])
    assert all(map(alive, tasks))
    gate.open()
    eventually(lambda: not any(map(alive, tasks)), "the tasks' end, with nobody watching")

    site.treadle("wait", job.id, status=1)
    assert sorted(map(int, (site.folder / "starts").read_text().split())) == list(range(12))
    assert sorted((run.task, run.exit_code) for run in job.runs()) == [(task, task == 5) for task in range(12)]
    assert sorted(job.logs().splitlines()) == sorted(
        f"{word} {task}" for task in range(12) for word in ("begin", "end")
    )
    after = site.json("status")
    assert (after["total"], after["url"]) == (before["total"], before["url"])
    assert [name for name in ("manager_pid", "agent_pid") if after[name] != before[name]] == victims


def test_run_rides_through_a_restart_of_the_manager(site):
    site.up()
    child = site.spawn("run", "cat", stdin=subprocess.PIPE, bufsize=1)
    child.stdin.write("before\n")
    assert child.stdout.readline() == "before\n"
    kill_9(site.cluster.status().manager_pid)
    assert child.communicate("after\n", timeout=PATIENCE)[0] == "after\n"
    assert child.returncode == 0


def test_down_after_a_crash_still_ends_the_tasks(site):
    site.up()
    until_running(site.submit(*site.gate().command))
    status = site.cluster.status()
    kill_9(status.manager_pid)
    kill_9(status.agent_pid)
    assert "Killed 1 job" in site.treadle("down").stderr
    eventually(lambda: not site.processes(), "the last process's exit")


def test_applied_settings_survive_a_restart(site):
    site.up(config='[[queue]]\nname = "old"\n')
    running = site.submit("--queue", "old", *site.gate().command)
    site.treadle("config", "apply", site.write("new.toml", '[[queue]]\nname = "new"\n'))
    kill_9(site.cluster.status().manager_pid)
    states = {queue["name"]: queue["state"] for queue in site.json("queues")}
    assert (states["root.old"], states["root.new"], running.state) == ("draining", "open", "running")
    site.treadle("down")
    assert site.treadle("run", "--queue", "new", "echo", "hi").stdout == "hi\n"


def test_the_options_of_up_outweigh_earlier_changes(site):
    queues = '[[queue]]\nname = "old"\n'
    site.up(cpus=2, config=queues)
    site.treadle("config", "apply", site.write("new.toml", '[[queue]]\nname = "new"\n'))
    site.cluster.resize_node(site.cluster.nodes()[0].name, cpus=1)
    site.treadle("down")
    assert "3 CPUs" in site.up(cpus=3, config=queues).stderr
    assert [queue["name"] for queue in site.json("queues")] == ["root", "root.old"]


def test_output_outlasts_a_change_of_the_hosts_name(site):
    site.treadle("run", "echo", "before")
    site.treadle("down")
    site.write("sitecustomize.py", "import socket; socket.gethostname = lambda: 'renamed'")
    assert site.treadle("logs", 1, env={"PYTHONPATH": str(site.folder)}).stdout == "before\n"
    assert site.json("status")["problems"] == []


@pytest.mark.parametrize(("tail", "shown"), [(0, b""), (1, b"two\n")])
def test_a_tail_goes_on_where_it_was_after_a_cut(site, tail, shown):
    site.up()
    first, second = site.gate(), site.gate()
    script = f"echo one; echo two; echo old >&2; echo err >&2; {first}; echo mark >&2; {second}; seq 3; touch done"
    job = site.submit("sh", "-c", script)
    until_logged(job, "err")
    with treadle.connect(home=site.home) as cluster:
        cluster.transport.stream = partial(_opening, first, cluster.transport.stream)
        pieces = cluster.job(job.id).output(follow=True, tail=tail)
        seen = [next(pieces)]
        while not seen[-1].data.endswith(b"mark\n"):
            seen.append(next(pieces))
        kill_9(cluster.status().manager_pid)
        second.open()
        eventually((site.folder / "done").exists)
        seen += pieces
    assert b"".join(piece.data for piece in seen if piece.stream == "stdout") == shown + b"1\n2\n3\n"
    assert b"".join(piece.data for piece in seen if piece.stream == "stderr") == b"err\n" * tail + b"mark\n"


def _opening(gate, stream, *arguments):
    """The stream's frames. The first of them, which may hold no bytes, opens the gate."""
    for frame in stream(*arguments):
        gate.open()
        yield frame


def test_nested_jobs_do_not_deadlock_with_one_slot_and_one_cpu(site):
    site.up(cpus=1, config='[[queue]]\nname = "default"\nmax_running_jobs = 1\n')
    command = f"{sys.executable} -m treadle"
    python = "import treadle; job = treadle.connect().submit('echo three'); job.wait(); print(job.logs(), end='')"
    script = (
        f'{command} wait $({command} submit true) && echo one; {command} run echo two; {sys.executable} -c "{python}"'
    )
    assert site.treadle("run", "sh", "-c", script).stdout == "one\ntwo\nthree\n"


def test_python_starts_and_stops_a_cluster_in_a_home_with_a_long_path(site):
    cluster = treadle.LocalCluster(site.folder / ("long name " * 12))
    assert cluster.up(cpus=1).status.total["cpus"] == 1
    with treadle.connect(home=cluster.home.path) as client:
        assert client.submit(["true"]).wait(PATIENCE) == 0
    assert cluster.down().was_up
    assert not (cluster.manager_running() or cluster.agent_running())
