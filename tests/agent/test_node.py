"""A real manager and real agents, which die at awkward moments."""

import os
import signal
from base64 import b16encode

import psutil
import pytest

from tests.harness import PATIENCE, Site, alive, eventually, kill_9, until_logged, until_running
from treadle.model.errors import TreadleError
from treadle.model.tokens import parse_token


@pytest.fixture(scope="module")
def _site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("nodes")) as site:
        site.start_manager()
        yield site


@pytest.fixture
def site(_site):
    """A manager with the agents `a` and `b`."""
    start(_site, *(name for name in "ab" if name not in _site.agents or _site.agents[name].poll() is not None))
    return _site


def start(site, *names):
    site.start_agents(*names, cpus=4, options=["--gpus", 2])


def crash(site, name):
    kill_9(site.agents[name].pid)
    eventually(lambda: {node.name: node.state for node in site.cluster.nodes()}[name] == "away")


def shell(site, text, **options):
    return site.cluster.submit(["sh", "-c", text], cwd=str(site.folder), **{"only": ["a"], **options})


def test_each_task_gets_its_own_gpus(site):
    gate = site.gate()
    job = shell(site, f"echo [$CUDA_VISIBLE_DEVICES]; {gate}", tasks=2, gpus=1)
    until_logged(job, "]", times=2)
    gate.open()
    assert sorted(job.logs().split()) == ["[0]", "[1]"]
    assert job.wait(PATIENCE) == 0


def test_what_an_agent_never_got_is_sent_again(site):
    gate = site.gate()
    running = shell(site, f"echo $$; {gate}")
    doomed = shell(site, "setsid sh -c 'trap \"\" TERM; echo $$; exec sleep 600' & echo $$; wait")
    until_logged(running, "\n")
    until_logged(doomed, "\n", times=2)
    paused, doomed_pids = psutil.Process(int(running.logs())), [int(pid) for pid in doomed.logs().split()]

    os.kill(site.agents["a"].pid, signal.SIGSTOP)
    unsent, cancelled = shell(site, "echo ran >> unsent"), shell(site, "touch cancelled")
    until_running(cancelled)
    cancelled.kill()
    doomed.kill(grace=0.2)
    running.suspend()
    crash(site, "a")
    start(site, "a")

    site.cluster.wait([unsent, cancelled, doomed], timeout=PATIENCE)
    assert (site.folder / "unsent").read_text() == "ran\n"
    assert not (site.folder / "cancelled").exists()
    assert not any(map(alive, doomed_pids))
    eventually(lambda: paused.status() == psutil.STATUS_STOPPED)
    running.resume()
    gate.open()
    assert running.wait(PATIENCE) == 0


def test_a_gang_member_that_is_sent_again_by_a_new_manager_gets_the_same_port(site):
    gate = site.gate()
    text = f"echo $NODE_RANK $PET_NNODES $MASTER_ADDR:$MASTER_PORT $TREADLE_HOSTS > rank$NODE_RANK; {gate}"
    probe = shell(site, "true", nodes=2, only=["a", "b"])
    probe.wait(PATIENCE)
    second = next(run.node for run in probe.runs() if run.task == 1)
    os.kill(site.agents[second].pid, signal.SIGSTOP)
    job = shell(site, text, nodes=2, only=["a", "b"])
    eventually(lambda: (site.folder / "rank0").exists())
    kill_9(site.manager.pid)
    kill_9(site.agents[second].pid)
    site.start_manager()
    start(site, second)
    eventually(lambda: (site.folder / "rank1").exists())
    gate.open()
    assert job.wait(PATIENCE) == 0
    first, other = ((site.folder / f"rank{rank}").read_text().split() for rank in (0, 1))
    assert (first[:2], other[:2]) == (["0", "2"], ["1", "2"])
    assert first[2:] == other[2:]
    assert first[2].startswith("127.0.0.1:") and first[3] == "127.0.0.1,127.0.0.1"


def test_an_array_and_its_follower_outlast_the_agent(site):
    gate = site.gate()
    text = f"echo $TREADLE_TASK_INDEX >> ran; echo a; [ $TREADLE_TASK_INDEX -lt 20 ] || {gate}; echo b"
    job = shell(site, text, tasks=60)
    follower = site.spawn("logs", "-f", job.id)
    assert follower.stdout.readline()
    eventually(lambda: job.refresh().succeeded == 20)
    crash(site, "a")
    gate.open()
    start(site, "a")
    assert job.wait(PATIENCE) == 0
    assert sorted(map(int, (site.folder / "ran").read_text().split())) == list(range(60))
    assert len(follower.stdout.readlines()) == 119
    assert job.logs() == "a\nb\n" * 60


def test_a_keeper_that_dies_loses_its_tasks_and_is_replaced(site):
    job = shell(site, "echo $PPID $$; exec sleep 600")
    until_logged(job, "\n")
    keeper, task = map(int, job.logs().split())
    kill_9(keeper)
    job.wait(PATIENCE)
    assert job.runs()[0].outcome == "lost"
    assert not alive(task)
    assert shell(site, "true").wait(PATIENCE) == 0


def test_a_wrong_agent_exits_with_the_reason(site):
    token = site.cluster.create_token(agent=True).token
    forged = parse_token(token)._replace(secret=b16encode(os.urandom(16)).decode()).text()
    (site.folder / "foreign").mkdir()
    (site.folder / "foreign" / "identity.json").write_text('{"cluster": "another"}')
    attempts = {
        words: site.spawn("agent", "--join", join, "--name", name, "--work-dir", site.folder / folder)
        for words, join, name, folder in [
            ("uses the work folder", token, "c", "work-a"),
            ("Another agent is connected as a", token, "a", "twin"),
            ("refused this token", forged, "d", "forged"),
            ("foreign belongs to another cluster", token, "e", "foreign"),
        ]
    }
    for words, agent in attempts.items():
        assert words in agent.communicate(timeout=PATIENCE)[1]
        assert agent.returncode == 1
    assert {node.name: node.state for node in site.cluster.nodes()} == {"a": "up", "b": "up"}


def test_shutting_down_ends_agent_keeper_and_tasks_and_then_logs_are_away(site):
    job = shell(site, "echo $PPID $$; exec sleep 600", only=["b"])
    until_logged(job, "\n")
    pids = [site.agents["b"].pid, *map(int, job.logs().split())]
    site.treadle("agent", "--shut-down", "--work-dir", site.folder / "work-b")
    assert not any(map(alive, pids))
    with pytest.raises(TreadleError, match="node b, which is away"):
        job.logs()
    start(site, "b")
    job.wait(PATIENCE)
    assert "was shut down" in job.runs()[0].message


def test_sigterm_ends_an_agent_that_loses_its_manager_at_the_same_moment(site):
    agents = [site.agents[name] for name in "ab"]
    for agent in agents:
        agent.send_signal(signal.SIGSTOP)
    kill_9(site.manager.pid)
    for agent in agents:
        agent.terminate()
        agent.send_signal(signal.SIGCONT)
    try:
        assert [agent.wait(PATIENCE) for agent in agents] == [0, 0]
    finally:
        site.start_manager()
