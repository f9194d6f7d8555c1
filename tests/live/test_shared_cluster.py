"""A manager and several agents on loopback."""

import getpass

import pytest

import treadle
from tests.harness import PATIENCE, eventually, kill_9, until_logged, until_running
from treadle.client import endpoint

QUEUES = """
[scheduler]
grace = "20s"

[[queue]]
name = "big"
guarantee = "75%"

[[queue]]
name = "small"
guarantee = "25%"
"""


@pytest.fixture
def shared(site):
    site.start_manager("--config", site.write("treadle.toml", QUEUES))
    return site


def test_backlogs_settle_at_three_to_one_and_either_queue_alone_fills_the_cluster(shared):
    shared.start_agents("n1", "n2", "n3", cpus=4)
    gate = shared.gate()

    def backlog(queue):
        return shared.cluster.submit(gate.command, queue=queue, tasks=100)

    small = backlog("small")
    until_running(small, 12)
    big = backlog("big")
    eventually(lambda: (big.refresh().running, small.refresh().running) == (9, 3), "3:1")
    used = {queue["name"]: queue["used"]["cpus"] for queue in shared.json("queues")}
    assert (used["root.big"], used["root.small"]) == (9, 3)
    small.kill()
    until_running(big, 12)
    small = backlog("small")
    eventually(lambda: (big.refresh().running, small.refresh().running) == (9, 3), "3:1 from the other side")


def test_a_borrower_gets_sigterm_the_owner_starts_and_the_borrower_runs_again(shared):
    shared.start_agents("n1", cpus=4)
    gate = shared.gate()
    script = f"trap 'echo got SIGTERM; exit 1' TERM; echo attempt $TREADLE_ATTEMPT; {gate} & wait"
    borrower = shared.submit("--queue", "small", "--cpus", 4, "sh", "-c", script)
    until_logged(borrower, "attempt 1")
    follower = shared.spawn("logs", "-f", borrower.id)
    assert follower.stdout.readline() == "attempt 1\n"

    assert shared.treadle("run", "--queue", "big", "--cpus", 3, "echo", "mine").stdout == "mine\n"
    owner = shared.cluster.job("last")
    gate.open()
    assert follower.communicate(timeout=PATIENCE)[0] == "got SIGTERM\nattempt 2\n"
    first, second = borrower.runs()
    assert (first.outcome, second.outcome) == ("preempted", "succeeded")
    assert f"job {owner.id}" in first.message.lower()
    assert first.message in shared.treadle("show", borrower.id, "--tasks").stdout


def test_a_gang_gets_its_variables(shared):
    shared.start_agents("n1", "n2")
    script = 'echo "$NODE_RANK $MASTER_ADDR $MASTER_PORT $TREADLE_HOSTS"'
    done = shared.treadle("run", "--queue", "big", "--nodes", 2, "sh", "-c", script)
    first, second = sorted(line.split(" ", 3) for line in done.stdout.splitlines())
    assert (first[0], second[0], first[1]) == ("0", "1", "127.0.0.1")
    assert first[1:] == second[1:] and int(first[2]) > 0 and first[3]
    assert {run.node for run in shared.cluster.job("last").runs()} == {"n1", "n2"}


def test_node_changes_take_effect_at_once(shared):
    gate = shared.gate()
    assert "no live nodes" in shared.treadle("submit", "--queue", "big", "--cpus", 2, *gate.command).stderr
    early = shared.cluster.job("last")
    assert "no live nodes" in shared.treadle("why", early.id).stdout.lower()
    assert "No node has joined" in shared.treadle("nodes").stderr
    shared.start_agents("n1", "n2")
    until_running(early)
    busy = early.runs()[0].node
    (idle,) = {"n1", "n2"} - {busy}

    assert "over-committed by 1 CPU" in shared.treadle("node", "resize", busy, "--cpus", 1).stderr
    assert min(node["free"]["cpus"] for node in shared.json("nodes")) == 0
    shared.treadle("node", "drain", idle)
    shared.treadle("node", "label", idle, "disk=ssd")
    assert "disk=ssd" in shared.treadle("nodes").stdout
    picky = shared.submit("--queue", "big", "--require", "disk=ssd", "true")
    assert picky.state == "waiting"
    shared.treadle("node", "resume", idle)
    assert (picky.wait(PATIENCE), picky.runs()[0].node) == (0, idle)

    shared.treadle("node", "remove", busy, status=1)
    shared.agents[idle].terminate()
    shared.agents[idle].wait(PATIENCE)
    shared.treadle("node", "remove", idle)
    assert [node["name"] for node in shared.json("nodes")] == [busy]


def test_tokens_and_login(shared):
    shared.start_agents("n1", options=["--shared-account"])
    token = shared.treadle("token", "create", "--user", "ann").stdout.strip()
    ann = {"TREADLE_HOME": str(shared.folder / "ann")}
    assert "You are ann" in shared.treadle("login", env=ann, input=token + "\n").stderr
    seen = shared.treadle("run", "--queue", "small", "env", env=ann | {"TREADLE_TOKEN": token}).stdout
    assert "TREADLE_JOB_ID=1" in seen and token not in seen
    assert shared.json("show", 1, env=ann)["user"] == "ann"

    mine = shared.submit("--queue", "big", *shared.gate().command)
    assert mine.info.user == getpass.getuser()
    shared.treadle("kill", mine.id, env=ann, status=1)
    assert "Command" not in shared.treadle("show", mine.id, env=ann).stdout
    shared.treadle("token", "create", "--agent", env=ann, status=1)
    url = shared.json("status")["url"]
    assert "treadle login" in shared.treadle("ls", env={"TREADLE_URL": url}, status=1).stderr

    (token_id,) = (each["id"] for each in shared.json("token", "list") if each["user"] == "ann")
    shared.treadle("token", "revoke", token_id)
    assert "token" in shared.treadle("ls", env=ann, status=1).stderr
    assert "logged out" in shared.treadle("logout", env=ann).stderr


def test_a_master_avoids_resizes_and_releases(shared):
    shared.start_agents("n1", "n2")
    job = shared.cluster.submit(master={"unmanaged": True}, queue="big")
    with job.master() as master:
        master.avoid(["n1"])
        master.ask(3, cpus=1, memory="1G")
        first, second = eventually(lambda: master.poll(wait=10).granted)
        assert (first.node, second.node) == ("n2", "n2")
        for grant in (first, second):
            master.start(grant, shared.gate().command)

        master.ask(0, cpus=1, memory="1G")
        assert master.resize(first, cpus=0.5).size["cpus"] == 0.5
        master.poll()
        assert master.resize(first, cpus=2).size["cpus"] == 0.5  # Until the other has gone.
        master.release(second)
        master.ask(1, cpus=99)
        with pytest.raises(treadle.Refused, match="99 CPUs"):
            master.poll()  # The release must not be lost with it.
        eventually(lambda: [run for run in master.poll(wait=1).changed if run.size["cpus"] == 2], "the growth")
        assert [run.outcome for run in job.runs()] == [None, "killed"]
    assert job.wait(PATIENCE) == 0


def test_the_site_file_names_the_cluster(shared, monkeypatch):
    def connect(text):
        monkeypatch.setattr(endpoint, "SITE_FILE", shared.write("client.toml", text))
        return treadle.connect()

    url = f"unix://{shared.home}/manager.sock"
    with connect(f'url = "{url}"') as cluster:
        assert cluster.status().manager_pid == shared.manager.pid
    for text, message in [
        ("", "must name"),
        (f'uri = "{url}"', "Did you mean 'url'"),
        ('url = "host"', "https://HOST"),
    ]:
        with pytest.raises(treadle.Invalid, match=message):
            connect(text)
    monkeypatch.setenv("TREADLE_URL", "unix:///elsewhere")
    assert connect(f'url = "{url}"').endpoint.url == "unix:///elsewhere"


def test_a_wait_outlasts_the_manager_and_nothing_local_is_started_in_its_place(shared):
    shared.start_agents("n1")
    gate = shared.gate()
    job = shared.submit("--queue", "big", *gate.command)
    waiter = shared.spawn("wait", job.id)
    assert f"Job {job.id}" in waiter.stderr.readline()
    kill_9(shared.manager.pid)
    assert "treadle manager" in shared.treadle("ls", status=1).stderr
    gate.open()
    shared.start_manager()
    assert waiter.wait(PATIENCE) == 0
    assert [node.name for node in shared.cluster.nodes()] == ["n1"]
