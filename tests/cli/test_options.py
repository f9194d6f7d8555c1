import datetime

import pytest

from treadle.client.jobfile import read_job_file
from treadle.client.launch import default_name, make_launch
from treadle.client.scripts import read_script
from treadle.model.errors import Invalid
from treadle.model.jobs import JobSpec, MasterSpec
from treadle.model.options import spec_from_options
from treadle.model.tokens import Token


def test_options_become_a_spec_however_they_are_spelled():
    options = {"cpus": "0.5", "mem": "1.5G", "resource": ["fpga=2"], "max-parallel": "3", "time": "1h30m"}
    options |= {"after": ["4,5", "prep"], "only": "n1, n2", "require": {"gpu_model": "A100|H100"}, "queue": None}
    assert spec_from_options(options, resolve_job={"prep": 7}.get) == JobSpec(
        size={"cpus": 0.5, "memory": 3 << 29, "fpga": 2},
        max_parallel=3,
        time_limit=5400,
        after=(4, 5, 7),
        only=("n1", "n2"),
        require={"gpu_model": "A100|H100"},
    )


def test_options_are_laid_over_a_base():
    base = JobSpec(name="a", size={"cpus": 2, "memory": 1 << 30})
    assert spec_from_options({"cpus": 4}, base) == JobSpec(name="a", size={"cpus": 4, "memory": 1 << 30})


def test_nodes_is_a_gang_with_one_task_to_a_node():
    assert spec_from_options({"nodes": 3}) == JobSpec(tasks=3, gang=True, one_per_node=True)


@pytest.mark.parametrize("limit", ["90s", "00:01:30", datetime.time(0, 1, 30), datetime.timedelta(seconds=90)])
def test_a_time_limit_has_many_forms(limit):
    assert spec_from_options({"time_limit": limit}).time_limit == 90


def test_only_scenarios_count_in_bare_seconds():
    spec = spec_from_options({"time_limit": 90, "master": {"cpus": 1, "lease": 5}}, bare_seconds=True)
    assert (spec.time_limit, spec.master) == (90, MasterSpec(size={"cpus": 1}, lease=5))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"memroy": "1G"}, "Did you mean 'memory'"),
        ({"memory": 4}, "no unit"),
        ({"memory": "1G", "mem": "2G"}, "same option"),
        ({"time_limit": 90}, "no unit"),
        ({"time_limit": "30:00"}, "ambiguous"),
        ({"time_limit": "0s"}, "longer than 0s"),
        ({"tasks": 0}, "at least 1"),
        ({"tasks": "1e400"}, "whole number"),
        ({"tasks": True}, "whole number"),
        ({"cpus": "nan"}, "between 0 and"),
        ({"gang": "yes"}, "true or false"),
        ({"nodes": 2, "tasks": 4}, "Leave out tasks"),
        ({"resource": "fpga"}, "NAME=VALUE"),
        ({"after": "prep"}, "job's id"),
        ({"queue": " "}, "is empty"),
    ],
)
def test_a_wrong_option_names_its_cause(options, message):
    with pytest.raises(Invalid, match=message):
        spec_from_options(options)


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (["/bin/sleep", "5"], "sleep"),
        (["python3", "-u", "src/train.py"], "train.py"),
        (["python", "-m", "pytest"], "pytest"),
        (["sh", "-c", "echo hi"], "sh"),
        ("make -j4", "make"),
        ("PASSWORD=secret ./load", "PASSWORD"),
        (["curl https://example.org/secret"], "curl"),
        (["./42"], "job-42"),
        (["a\x1b[2Jb"], "a_2Jb"),
    ],
)
def test_a_default_name_comes_from_the_command(command, name):
    assert default_name(command) == name


def test_session_variables_and_tokens_stay_behind(monkeypatch):
    monkeypatch.setenv("SSH_AUTH_SOCK", "/run/agent")
    monkeypatch.setenv("TREADLE_TOKEN", "secret")
    monkeypatch.setenv("OTHER_NAME", Token("https://manager:1", "", "secret").text())
    monkeypatch.setenv("KEPT", "treadle_data")
    env = make_launch(["true"], {"env": ["ADDED=a=b"]}).env
    assert not env.keys() & {"SSH_AUTH_SOCK", "TREADLE_TOKEN", "OTHER_NAME"}
    assert (env["KEPT"], env["ADDED"]) == ("treadle_data", "a=b")


@pytest.mark.parametrize(("threads", "kept"), [("4", set()), ("1", {"OMP_NUM_THREADS"})])
def test_what_describes_a_task_is_not_passed_to_the_jobs_that_it_submits(monkeypatch, threads, kept):
    own = {"TREADLE_HOSTS": "a,b", "PET_NNODES": "2", "MASTER_PORT": "1", "TREADLE_THREADS": "4"}
    for name, value in (own := own | {"OMP_NUM_THREADS": threads}).items():
        monkeypatch.setenv(name, value)
    assert make_launch(["true"], {}).env.keys() & own.keys() == kept


def test_paths_lead_through_links_as_they_do_for_other_programs(tmp_path):
    (tmp_path / "real" / "inner").mkdir(parents=True)
    (tmp_path / "link").symlink_to("real/inner")
    (script := tmp_path / "real" / "main.py").write_text("import neighbour")
    (tmp_path / "main.py").symlink_to(script)
    launch = make_launch(["true"], {"cwd": f"{tmp_path}/link/..", "files": [f"{tmp_path}/link/../main.py"]})
    assert (launch.cwd, launch.files[0].source) == (str(script.parent), str(script))
    env = read_script(tmp_path / "main.py", [], {"clean_env": True}, bool).options["env"]
    assert env["PYTHONPATH"] == str(script.parent)


def test_a_job_file_is_read_as_windows_saves_it_and_options_override_it(tmp_path):
    text = 'command = ["echo", 1]\r\ntime-limit = 01:30:00\r\ncpus = 2\r\n[env]\r\nA = "1"\r\nB = "2"\r\n'
    (tmp_path / "job.toml").write_bytes(text.encode("utf-8-sig"))
    assert read_job_file(tmp_path / "job.toml", {"cpus": "4", "env": ("B=3",)}) == {
        "command": ["echo", 1],
        "time_limit": datetime.time(1, 30),
        "cpus": "4",
        "env": {"A": "1", "B": "3"},
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cpus = 1", "job.toml: There is no command"),
        ('comand = "true"', "job.toml: .* Did you mean 'command'"),
        ("command = []", "job.toml: The command is empty"),
        ("command = 5", "job.toml: command must be a list"),
        ('command = "true"\nmemory = 4G', "job.toml, line 2"),
        ('command = "true"\nmemory = 4', "job.toml: .* no unit"),
    ],
)
def test_a_wrong_job_file_is_named(tmp_path, text, message):
    (tmp_path / "job.toml").write_text(text)
    with pytest.raises(Invalid, match=message):
        read_job_file(tmp_path / "job.toml", {})
