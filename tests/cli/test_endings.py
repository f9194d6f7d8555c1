"""What the commands say, and wait for, when a job fails, is retried, or loses its node."""

import sys

import pytest

from tests.harness import PATIENCE, eventually, kill_9, until_logged, until_running


def test_a_retry_leaves_the_failure_in_the_timeline(local):
    job = local.cluster.submit(["sh", "-c", "[ $TREADLE_TASK_INDEX$TREADLE_ATTEMPT != 11 ] || exit 3"], tasks=2)
    assert job.wait(PATIENCE) == 3
    job.retry()
    assert job.wait(PATIENCE) == 0
    failed, retried, succeeded = (note.text for note in job.timeline()[2:])
    assert (failed, succeeded) == ("Failed with status 3. 1 of 2 tasks failed.", "Succeeded.")
    assert retried.startswith("Retried")


def test_a_wait_goes_on_if_its_job_is_retried_before_the_answer(local):
    """A task's answer is held back until it has its CPUs again."""
    gate, cluster = local.gate(), local.cluster
    child = cluster.submit(["true"], after=cluster.submit(gate.command, cpus=0.1))
    parent = cluster.submit([sys.executable, "-c", f"import treadle; treadle.connect().wait({child.id})"], cpus=1.9)
    until_running(parent)
    other_gate = local.gate()
    borrower = cluster.submit(other_gate.command, cpus=1.9)
    until_running(borrower)
    child.kill()
    child.wait(PATIENCE)
    child.retry()
    other_gate.open()
    # This fits only once the parent has had its CPUs back, and has lent them again or ended.
    borrower.wait(PATIENCE)
    cluster.submit(["true"], cpus=1.9).wait(PATIENCE)
    gate.open()
    assert parent.wait(PATIENCE) == 0, parent.logs()


@pytest.mark.slow
@pytest.mark.parametrize("restart", [False, True])
def test_followers_go_on_when_a_lost_run_is_adopted(site, restart):
    site.start_manager("--config", site.write("treadle.toml", 'scheduler = { node_timeout = "1s" }'))
    site.start_agents("n")
    gate = site.gate()
    command = ["sh", "-c", f"echo begun; {gate}; echo done"]
    grouped = site.spawn("run", "--tasks", 2, "--cpus", 0.5, "--retries", 1, "--", *command)
    assert grouped.stdout.readline() == "begun\n"
    job = site.cluster.job("last")
    until_logged(job, "begun", times=2)
    mixed = site.spawn("logs", "-f", job.id)
    assert [mixed.stdout.readline() for _ in range(2)] == ["begun\n"] * 2
    kill_9(site.agents["n"].pid)
    eventually(lambda: job.state == "waiting", "the loss")
    if restart:
        kill_9(site.manager.pid)
        site.start_manager()
    site.start_agents("n")
    until_running(job, 2)
    gate.open()
    assert (mixed.stdout.read(), mixed.wait()) == ("done\ndone\n", 0)
    assert (grouped.stdout.read(), grouped.wait()) == ("done\nbegun\ndone\n", 0)


@pytest.mark.slow
def test_a_follower_stops_waiting_for_a_lost_run_once_its_task_runs_elsewhere(site):
    site.start_manager("--config", site.write("treadle.toml", 'scheduler = { node_timeout = "1s" }'))
    site.start_agents("n")
    script = f"echo $TREADLE_ATTEMPT; [ $TREADLE_ATTEMPT = 2 ] || {site.gate()}"
    run = site.spawn("run", "--retries", 1, "--", "sh", "-c", script)
    assert run.stdout.readline() == "1\n"
    kill_9(site.agents["n"].pid)
    eventually(lambda: site.cluster.job("last").state == "waiting", "the loss")
    site.start_agents("other")
    said, complaints = run.communicate(timeout=PATIENCE)
    assert (said, run.returncode) == ("2\n", 125) and "on the node n, which is away" in complaints


def test_failures_are_named_by_their_values(local):
    rates = local.write("rates.txt", "".join(f"rate-{number}\n" for number in range(8)))
    ran = local.treadle("run", "--each", rates, "--", "sh", "-c", "echo {}; [ {} = rate-0 ]", status=1)
    for said in (ran.stderr, local.treadle("wait", "last", status=1).stderr, local.treadle("show", "last").stdout):
        assert "  Task 1 (rate-1): It exited with status 1.\n" in said and "  And 2 more.\n" in said
        assert "rate-0)" not in said
    assert "==> task 7 (rate-7), attempt 1 <==" in local.treadle("logs", "last", "--failed").stderr


@pytest.mark.slow
def test_only_a_node_that_had_tasks_is_said_to_lose_them(site):
    site.start_manager("--config", site.write("treadle.toml", 'scheduler = { node_timeout = "1s" }'))
    site.start_agents("busy", "idle")
    until_running(site.cluster.submit(site.gate().command, only=["busy"]))
    events = site.cluster.events(kind="node.down", follow=True)
    for agent in site.agents.values():
        kill_9(agent.pid)
    assert {next(events).text for _ in range(2)} == {"Node busy is down, and its tasks are lost.", "Node idle is down."}
