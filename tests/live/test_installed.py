"""Treadle as users get it: installed outside the checkout, and used by several accounts."""

import os
import pwd
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.harness import PATIENCE, Site, eventually, kill_9, until_running

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def _plain_python(monkeypatch):
    """Compiling takes half a minute each time, and tests/core/test_compiled.py tries that build."""
    monkeypatch.setenv("TREADLE_COMPILE", "0")


def install(folder, requirement, python=sys.executable):
    subprocess.run([python, "-m", "venv", "--without-pip", folder / "venv"], check=True, umask=0o022)
    pip = [sys.executable, "-m", "pip", "--python", folder / "venv/bin/python"]
    subprocess.run([*pip, "install", "--quiet", requirement], check=True, cwd=folder, umask=0o022)
    return (str(folder / "venv/bin/treadle"),)


def python_for_everyone():
    """Ours may lie in a home that other accounts cannot enter."""
    ours = Path(sys.executable).resolve()
    return ours if all(folder.stat().st_mode & stat.S_IXOTH for folder in ours.parents) else "/usr/bin/python3"


def acting_as(name):
    account = pwd.getpwnam(name)
    return {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_first_job_after_an_install(tmp_path, source):
    requirement = f"git+{CHECKOUT.as_uri()}"
    if source == "wheel":
        subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, CHECKOUT], check=True)
        (requirement,) = tmp_path.glob("treadle-*.whl")
    with Site(tmp_path, install(tmp_path, requirement)) as site:
        children = [site.spawn("run", "--", "sh", "-c", "echo hi; exit 3") for _ in range(2)]
        assert [(child.communicate(timeout=PATIENCE)[0], child.returncode) for child in children] == [("hi\n", 3)] * 2
        assert len(site.json("ls")) == 2
        site.treadle("down")


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_two_unix_accounts_share_roots_cluster():
    assert os.geteuid() == 0, "This test needs root."
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as site:
        site.folder.chmod(0o755)
        site.program = install(site.folder, CHECKOUT, python_for_everyone())
        site.up()
        first, second = acting_as("nobody"), acting_as("daemon")
        assert site.treadle("run", "id", "-un", **first).stdout == "nobody\n"
        assert site.treadle("run", "id", "-un", **second).stdout == "daemon\n"
        assert site.treadle("run", "id", "-un").stdout == "root\n"
        assert [job["user"] for job in site.json("ls", **second)] == ["nobody", "daemon", "root"]

        job = site.submit(*site.gate().command, **first)
        until_running(job)
        for refused in (["kill", job.id], ["logs", 1], ["down"]):
            site.treadle(*refused, status=1, **second)
        site.treadle("kill", job.id, **first)
        site.treadle("down")


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_an_ordinary_account_runs_a_whole_cluster_for_itself():
    assert os.geteuid() == 0, "This test needs root."
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as site:
        site.folder.chmod(0o755)
        site.program = install(site.folder, CHECKOUT, python_for_everyone())
        owner, other = acting_as("nobody"), acting_as("daemon")
        os.chown(site.folder, owner["user"], -1)
        assert site.treadle("run", "id", "-un", **owner).stdout == "nobody\n"

        kill_9(site.json("status", **owner)["agent_pid"])
        assert site.treadle("logs", 1, **owner).stdout == "nobody\n"
        assert "only another user's tasks" in site.treadle("submit", "true", **other).stderr
        for refused in (["logs", 1], ["down"]):
            site.treadle(*refused, status=1, **other)
        site.treadle("down", **owner)
        eventually(lambda: not site.processes(), "the last process's exit")
