"""Hadoop's files through each command that takes a configuration."""

import os

import pytest

from tests.yarn_config.files import ONE_QUEUE, TWO_QUEUES
from treadle.client import endpoint
from treadle.config.load import load

NOTE = "CPUs are ignored"


@pytest.fixture(params=["file", "folder"])
def path(request, files):
    file = files.capacity(TWO_QUEUES)
    return file if request.param == "file" else file.parent


def test_check_convert_and_simulate(site, path):
    checked = site.treadle("config", "check", path)
    assert "root.b" in checked.stdout and NOTE in checked.stderr
    converted = site.treadle("config", "convert", path)
    assert load(site.write("treadle.toml", converted.stdout)).settings == load(path).settings
    scenario = site.write(
        "s.toml", 'node = [{name = "n", memory = "4G"}]\njob = [{name = "j", queue = "b", duration = 1}]'
    )
    played = site.treadle("simulate", scenario, "--config", path, "--json")
    assert '"root.b"' in played.stdout and NOTE in played.stderr and NOTE in converted.stderr


def test_a_local_cluster_runs_by_them_and_switches_to_others(site, files, path):
    assert NOTE in site.treadle("up", "--cpus", 2, "--memory", "4G", "--config", path).stderr
    assert site.treadle("run", "--queue", "b", "--", "echo", "hello").stdout == "hello\n"
    files.capacity(ONE_QUEUE)
    assert NOTE in site.treadle("config", "apply", path).stderr
    assert site.cluster.config() == load(path).settings


def test_a_manager_logs_the_notes(site, path):
    site.start_manager("--config", path)
    assert NOTE in (site.folder / "manager.log").read_text()
    assert site.cluster.config() == load(path).settings


def test_a_new_shell_finds_the_manager_that_the_migration_started(tmp_path, monkeypatch):
    monkeypatch.setattr(endpoint, "MANAGER_HOME", tmp_path)
    monkeypatch.setattr(endpoint, "SITE_FILE", tmp_path / "none")
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path), "XDG_STATE_HOME": str(tmp_path / "state")})
    assert endpoint.find_endpoint().home is not None
    (tmp_path / "manager.sock").touch()
    assert endpoint.find_endpoint().url == f"unix://{tmp_path}/manager.sock"
    os.environ["TREADLE_HOME"] = str(tmp_path / "mine")
    assert endpoint.find_endpoint().home.path == tmp_path / "mine"
