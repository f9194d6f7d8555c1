"""Submitting, watching and changing jobs from the command line."""

import json

import psutil
import pytest

from tests.harness import PATIENCE, eventually, until_logged, until_running


def test_a_job_is_submitted_waited_for_and_shown(local):
    printed = local.treadle("submit", "--name", "first", "--", "sh", "-c", "echo out; echo err >&2; exit 4").stdout
    assert "failed with status 4" in local.treadle("wait", "first", status=4).stderr
    shown = local.json("show", "last", "--tasks")
    assert printed == f"{shown['id']}\n"
    assert (shown["name"], shown["queue"], shown["state"], shown["exit_code"]) == ("first", "root.default", "failed", 4)
    assert shown["submitted"] <= shown["started"] <= shown["finished"]
    assert [run["outcome"] for run in shown["runs"]] == ["failed"]
    text = local.treadle("show", "first", "--tasks").stdout
    assert all(part in text for part in ("sh -c 'echo out", "Timeline:", "ATTEMPT"))
    logs = local.treadle("logs", "first")
    assert (logs.stdout, logs.stderr) == ("out\n", "err\n")
    assert [job["id"] for job in local.json("ls", "--name", "fir*", "--state", "failed", "--mine")] == [shown["id"]]


def test_a_job_file_with_options_after_it(local):
    local.write("job.toml", 'command = "echo $A$TREADLE_TASK_INDEX"\ntasks = 2\nmax-parallel = 1\nenv = { A = "a" }\n')
    job = local.submit("job.toml", "--tasks", 3)
    assert job.wait(PATIENCE) == 0
    assert local.treadle("logs", job.id).stdout == "a0\na1\na2\n"
    assert json.loads(local.treadle("logs", job.id, "--task", 1, "--json").stdout)["text"] == "a1\n"


def test_retry_reruns_only_what_failed(local):
    script = 'echo one; echo "task $TREADLE_TASK_INDEX"; [ $TREADLE_TASK_INDEX != 1 ] || [ -e fixed ]'
    job = local.submit("--tasks", 3, "sh", "-c", script)
    assert job.wait(PATIENCE) == 1
    assert local.treadle("logs", job.id, "--failed", "--tail", 1).stdout == "task 1\n"
    local.write("fixed", "")
    assert local.json("retry", job.id, "--memory", "100M")[0]["size"]["memory"] == 100 << 20
    local.treadle("wait", job.id)
    assert sorted(run.task for run in job.runs()) == [0, 1, 1, 2]


def test_a_waiting_job_says_why_everywhere_and_follow_waits_for_its_start(local):
    gate = local.gate()
    first = local.cluster.submit(gate.command, name="blocker", time_limit="1h")
    second = local.submit("--after", "blocker", "echo", "second")
    cause = second.why().job.waiting_on.text
    assert str(first.id) in cause
    for command in (["ls"], ["why", second.id], ["show", second.id]):
        assert cause in local.treadle(*command).stdout
    assert "has not started" in local.treadle("logs", second.id).stderr
    assert cause in local.treadle("wait", second.id, "--timeout", "0.2s", status=124).stderr
    follower = local.spawn("logs", "-f", second.id)
    assert cause in follower.stderr.readline()
    gate.open()
    assert follower.communicate(timeout=PATIENCE)[0] == "second\n"


def test_why_and_a_dry_run_estimate_the_start_from_time_limits(local):
    blocker = local.cluster.submit(local.gate().command, cpus=2, time_limit="1h")
    until_running(blocker)
    dry = json.loads(local.treadle("submit", "--dry-run", "--json", "true").stdout)
    assert dry["estimate"]["start"] == pytest.approx(blocker.info.started + 3600, abs=60)
    assert "would wait" in local.treadle("submit", "--dry-run", "true").stdout
    assert local.cluster.job("last").id == blocker.id
    waiter = local.submit("true")
    assert local.json("why", waiter.id)["estimate"]["start"] == pytest.approx(dry["estimate"]["start"], abs=60)
    assert "Estimate:" in local.treadle("why", waiter.id).stdout


def test_kill_by_filter_spares_the_others_and_starts_none_of_its_own(local):
    gate = local.gate()
    kept, running, waiting = (local.cluster.submit(gate.command, name=name) for name in ("kept", "doomed", "doomed"))
    until_running(running)
    local.treadle("kill", "--name", "doomed")
    local.treadle("wait", running.id, waiting.id, status=143)
    assert (kept.state, running.state, waiting.state, waiting.runs()) == ("running", "killed", "killed", [])
    assert "nothing was killed" in local.treadle("kill", "--name", "doomed", status=1).stderr


def test_update_reorders_and_hold_stops_starts(local):
    gate = local.gate()
    until_running(local.cluster.submit(gate.command, cpus=2))
    held, low, raised = (local.cluster.submit(["true"], cpus=2) for _ in range(3))
    local.treadle("hold", held.id)
    local.treadle("update", raised.id, "--priority", 5, "--time-limit", "10m")
    queue = next(queue for queue in local.json("queues") if queue["name"] == "root.default")
    assert (queue["running_jobs"], queue["waiting_jobs"], queue["held_jobs"]) == (1, 2, 1)
    assert "HELD" in local.treadle("queues").stdout
    gate.open()
    local.cluster.wait([low, raised], PATIENCE)
    assert raised.info.started < low.info.started and raised.info.time_limit == 600
    assert held.state == "waiting"
    local.treadle("release", held.id)
    assert held.wait(PATIENCE) == 0


def test_a_suspended_job_stands_still_and_lends_its_cpus(local):
    gate = local.gate()
    job = local.cluster.submit(f"echo $$; {gate}", cpus=2, memory="100M")
    until_logged(job, "\n")
    task = psutil.Process(int(job.logs()))
    local.treadle("suspend", job.id)
    eventually(lambda: task.status() == psutil.STATUS_STOPPED)
    assert local.treadle("run", "--cpus", 2, "--memory", "100M", "echo", "meanwhile").stdout == "meanwhile\n"
    gate.open()
    assert job.state == "suspended"
    local.treadle("resume", job.id)
    assert job.wait(PATIENCE) == 0


def test_a_command_that_cannot_start_does_not_loop(local):
    job = local.submit("./missing")
    assert job.wait(PATIENCE) == 127
    assert ["No such file" in run.message for run in job.runs()] == [True]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["submit", "--queue", "defualt", "true"], "default"),
        (["submit", "--memory", "1T", "true"], "4G"),
        (["submit", "--after", "99999", "true"], "99999"),
        (["submit", "missing.toml"], "missing.toml"),
        (["show", "wellknwon"], "Did you mean 'wellknown'"),
        (["show", "a/b?c"], "a/b?c"),
        (["kill", "99999"], "99999"),
        (["kill", "wellknown"], "succeeded"),
        (["ls", "--state", "runing"], "Did you mean 'running'"),
        (["ls", "--queue", "defualt"], "default"),
        (["node", "drain", "no-such-node"], "no-such-node"),
    ],
)
def test_bad_input_names_the_cause(local, arguments, message):
    if not local.cluster.jobs(name="wellknown"):
        local.cluster.submit(["true"], name="wellknown").wait(PATIENCE)
    assert message in local.treadle(*arguments, status=1).stderr


def test_submit_and_retry_say_what_would_surprise(local):
    assert local.treadle("submit", "true").stderr == ""
    assert "No node is in partition 'gpus'" in local.treadle("submit", "--partition", "gpus", "true").stderr
    assert "by its id" in local.treadle("submit", "--name", "2024", "true").stderr
    local.treadle("run", "false", status=1)
    assert "which failed" in local.treadle("submit", "--after", "last", "true").stderr
    assert "which failed" in local.treadle("retry", "last", status=1).stderr


def test_a_command_that_is_not_found_gets_advice_and_shows_others_no_secret(local):
    local.write("here.sh", "")
    assert "'./here.sh'" in local.treadle("run", "here.sh", status=127).stderr
    for line in ("mysql -psecret", "PASSWORD=secret load", "curl https://example.org/secret"):
        assert "sh -c" in local.treadle("run", line, status=127).stderr
        job = local.cluster.job("last")
        assert "secret" not in repr((job.info, job.runs(), job.timeline()))
