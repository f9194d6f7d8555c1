"""`treadle simulate` and `treadle config`, as real programs."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def treadle(tmp_path):
    def run(*arguments, status=0, **variables):
        clean = {name: value for name, value in os.environ.items() if not name.startswith("TREADLE_")}
        done = subprocess.run(
            [Path(sys.executable).with_name("treadle"), *arguments],
            env=clean | {"TREADLE_HOME": str(tmp_path / "home")} | variables,
            capture_output=True,
            text=True,
        )
        assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
        return done

    return run


def test_the_example_scenario_plays_the_same_whatever_the_hash_seed(treadle):
    first, second = (treadle("simulate", EXAMPLES / "scenario.toml", "--json", PYTHONHASHSEED=seed) for seed in "12")
    assert first.stdout == second.stdout
    result = json.loads(first.stdout)
    assert (result["summary"]["finished"], result["summary"]["preemptions"]) == (3, 24)
    assert [(job["name"], job["state"], job["started"]) for job in result["jobs"]] == [
        ("sweep", "succeeded", 0),
        ("etl", "succeeded", 90),
        ("report", "succeeded", 390),
    ]


def test_the_readable_summary(treadle):
    text = treadle("simulate", EXAMPLES / "scenario.toml").stdout
    assert "3 (3 succeeded)" in text and "root.research" in text


def test_many_jobs_are_summed_up_by_queue_of_the_given_configuration(treadle, tmp_path):
    (scenario := tmp_path / "many.toml").write_text(
        'node = [{cpus = 4}]\njob = [{count = 99, user = "ann", duration = 1}]'
    )
    text = treadle("simulate", scenario, "--config", EXAMPLES / "treadle.toml").stdout
    assert "root.people.ann  99" in text and len(text.splitlines()) < 15


def test_check_gives_shares_without_machines_and_starts_no_cluster(treadle, tmp_path):
    lines = treadle("config", "check", EXAMPLES / "treadle.toml").stdout.splitlines()
    assert any("root.prod.etl" in line and "45%" in line for line in lines)
    assert any("root.research" in line and "30%" in line and "200 CPUs, 1.5T memory" in line for line in lines)
    assert not (tmp_path / "home").exists()


def test_check_gives_amounts_for_given_machines(treadle):
    done = treadle("config", "check", EXAMPLES / "treadle.toml", "--nodes", "10xcpus=40,memory=100G", "--json")
    queues = {queue["name"]: queue for queue in json.loads(done.stdout)["queues"]}
    assert queues["root.prod.etl"]["guarantee"] == {"cpus": 180, "memory": 450 << 30}
    assert queues["root.research"]["limit"] == {"cpus": 200, "memory": 1000 << 30}


def test_convert_prints_a_file_that_converts_to_itself(treadle, tmp_path):
    (converted := tmp_path / "converted.toml").write_text(
        treadle("config", "convert", EXAMPLES / "treadle.toml").stdout
    )
    assert 'name = "prod.etl"' in converted.read_text()
    assert treadle("config", "convert", converted).stdout == converted.read_text()


@pytest.mark.parametrize("command", [["simulate"], ["config", "check"], ["config", "apply"]])
def test_a_wrong_file_exits_with_1_and_prints_no_data(treadle, tmp_path, command):
    (wrong := tmp_path / "wrong.toml").write_text('queue = [{name = "a", wieght = 1}]')
    done = treadle(*command, wrong, status=1)
    assert done.stdout == "" and "Did you mean 'weight'" in done.stderr
    assert not (tmp_path / "home").exists()


def test_apply_says_what_changed_and_show_and_check_see_the_running_cluster(treadle):
    example = EXAMPLES / "treadle.toml"
    treadle("up", "--cpus", "10", "--memory", "10G")
    try:
        changed = treadle("config", "apply", example).stdout.splitlines()
        assert {"queue[root.prod.etl]: added", "queue[root.default]: removed"} <= set(changed)
        assert json.loads(treadle("config", "apply", example, "--json").stdout)["changes"] == []
        assert treadle("config", "show").stdout == treadle("config", "convert", example).stdout
        assert "6 CPUs, 6G memory" in treadle("config", "check", example).stdout
    finally:
        treadle("down")


def test_a_trace_tells_what_it_left_out_and_only_a_terminal_gets_a_bar(treadle, tmp_path):
    (trace := tmp_path / "jobs.csv").write_text("at,tasks,duration\n0,2,10\nsoon,1,10\n")
    done = treadle("simulate", trace, "--nodes", "1xcpus=1", "--json")
    assert json.loads(done.stdout)["summary"]["makespan"] == 20
    assert "1 because its at is wrong (first: line 3" in done.stderr and "\x1b" not in done.stderr


def test_a_long_run_shows_a_progress_bar(tmp_path):
    (endless := tmp_path / "long.toml").write_text("node = [{cpus = 1}]\njob = [{tasks = 1000000000, duration = 1}]")
    ours, theirs = os.openpty()
    command = [Path(sys.executable).with_name("treadle"), "simulate", endless]
    with subprocess.Popen(command, stderr=theirs, env=os.environ | {"TERM": "xterm", "COLUMNS": "100"}) as process:
        os.close(theirs)
        try:
            shown = b""
            while b"jobs ended by" not in shown:
                shown += os.read(ours, 1000)
        finally:
            process.kill()
            os.close(ours)
    assert b"0/1" in shown
