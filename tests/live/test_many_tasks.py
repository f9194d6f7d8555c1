"""Jobs whose tasks each have a value."""

import os

import pytest

import treadle
from tests.harness import PATIENCE, eventually, kill_9, until_running


def test_commands_fail_are_found_and_are_retried(local):
    lines = ["# Saved on Windows", "echo one", "", "cat needed", "[[ a ]] && echo 'three  3'"]
    (local.folder / "list.txt").write_bytes("\r\n".join(lines).encode("utf-16"))
    done = local.treadle("run", "--commands", "list.txt", status=1)
    assert done.stdout == "one\nthree  3\n" and "treadle retry" in done.stderr
    assert local.treadle("show", "--failed").stdout.endswith(" cat needed\n")
    (failed,) = local.json("show", "list.txt", "--state", "failed")["runs"]
    assert (failed["task"], failed["exit_code"], failed["command"]) == (1, 1, "cat needed")
    assert local.treadle("logs", "--failed").stderr.startswith("==> task 1 (cat needed), attempt 1 <==\ncat: needed")
    assert "treadle retry" in local.treadle("wait", "last", status=1).stderr

    local.write("needed", "two\n")
    local.treadle("retry", "last", "--memory", "1G")
    job = local.cluster.job("last")
    assert (job.wait(PATIENCE), job.logs(stream="stdout")) == (0, "one\nthree  3\ntwo\n")
    assert job.tasks("failed") == [] and job.runs()[-1].size["memory"] == 1 << 30


def test_values_reach_their_tasks_as_they_are(local):
    values = b"a  b\n$(echo x) 'y\n\xe9t\xe9\n"
    done = local.treadle("run", "--each", "-", "sh", "-c", 'printf "%s\\n" {}', input=values, text=False)
    assert done.stdout == values
    job = local.cluster.submit(["{}", "hi"], each=["echo", "true", "printf"], max_parallel=1)
    assert (job.wait(PATIENCE), job.logs()) == (0, "hi\nhi")
    with pytest.raises(treadle.Invalid, match="read as code by python -c"):
        local.cluster.submit(["python", "-c", "print('{}')"], each=["it's"])
    with pytest.raises(treadle.Invalid, match="both say how many"):
        local.cluster.submit(["true"], array="1-2", tasks=2)


def test_run_keeps_each_tasks_output_together(local):
    gate = local.gate()
    child = local.spawn("run", "--array", "1-2", "sh", "-c", f"echo {{}}a; touch begun{{}}; {gate}; echo {{}}b")
    assert child.stdout.readline() == "1a\n"
    eventually((local.folder / "begun2").exists)
    gate.open()
    assert child.stdout.read() == "1b\n2a\n2b\n"


def test_fail_fast_stops_the_rest_and_retry_takes_them_up(local):
    gate = local.gate()
    job = local.cluster.submit(
        f"[ {{}} != 2 ] || [ $TREADLE_ATTEMPT = 2 ] || exit 7; {gate}", array="1-5", fail_fast=True
    )
    assert job.wait(PATIENCE) == 7
    assert [(task.value, task.run.outcome) for task in job.tasks()] == [("1", "killed"), ("2", "failed")]
    gate.open()
    job.retry()
    assert (job.wait(PATIENCE), job.info.succeeded) == (0, 5)


def test_output_goes_to_files(local):
    options = {"cwd": local.folder, "name": "sq", "array": [3, 4]}
    job = local.cluster.submit("echo $(({} * {})); echo e >&2", output="out/{name}-{job}-{}.txt", **options)
    assert job.wait(PATIENCE) == 0
    written = {path.name: path.read_text() for path in (local.folder / "out").iterdir()}
    assert written == {f"sq-{job.id}-3.txt": "9\ne\n", f"sq-{job.id}-4.txt": "16\ne\n"}
    assert f"writes to {local.folder}/out/sq-{job.id}-" in local.treadle("logs", job.id).stderr

    assert local.cluster.submit(["echo", "{}"], output="out/all", **options).wait(PATIENCE) == 0
    assert sorted((local.folder / "out/all").read_text().split()) == ["3", "4"]
    os.mkfifo(local.folder / "out/pipe")
    blocked = local.cluster.submit(["true"], output="out/pipe", cwd=local.folder)
    assert blocked.wait(PATIENCE) == 126 and "Cannot write the output file" in blocked.info.reason


def test_large_jobs_are_held_as_one_record_and_a_task_gets_its_own_value_only(local):
    gate = local.gate()
    million = local.cluster.submit(["true"], array=range(1_000_000), hold=True)
    assert (million.info.tasks, million.info.held, million.runs()) == (1_000_000, True, [])
    lines = [f"{gate} # {'padding ' * 5}{number}" for number in range(100_000)]
    job = local.cluster.submit(commands=lines, hold=True)
    assert job.runs() == [] and "padding" not in repr(job.launch())  # The launch is all that a node gets of a job.
    job.release()
    until_running(job, 2)
    assert [task.value for task in job.tasks("running")] == lines[:2]


def test_values_outlast_the_manager(site):
    site.up()
    job = site.cluster.submit(["echo"], each=[f"v {number}" for number in range(502)], hold=True)
    kill_9(site.cluster.status().manager_pid)
    site.treadle("release", job.id)
    assert (job.wait(PATIENCE * 2), job.logs()) == (0, "".join(f"v {number}\n" for number in range(502)))


def test_python_submits_a_job_file(local):
    path = local.write("job.toml", 'command = ["echo"]\neach = ["a", 2]\nmax-parallel = 1\nname = "filed"\n')
    job = local.cluster.submit_file(path, name="renamed")
    assert (job.wait(PATIENCE), job.name, job.logs()) == (0, "renamed", "a\n2\n")


def test_the_command_is_found_on_the_submitters_path(local):
    (local.folder / "conda").mkdir()
    local.write("conda/true", "#!/bin/sh\necho mine").chmod(0o755)
    assert local.treadle("run", "true", env={"PATH": f"{local.folder}/conda:{os.environ['PATH']}"}).stdout == "mine\n"
