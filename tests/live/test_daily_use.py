"""What a user meets beside the plain path: other shells, a cleaner of old files, and failures' causes."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness import PATIENCE, alive, eventually, kill_9, until_logged

# Outside a key press zsh lets nothing add a match, so the two functions that would do so print instead.
_SHELLS = {
    "fish": ["fish", "--no-config", "-c", "treadle completion fish | source; complete -C $argv[1]"],
    "zsh": [
        *("zsh", "-fc"),
        "compdef() { : }; _describe() { print -l ${(P)${@[-2]}} }; compadd() { print -l ${(P)${@[-1]}} }; "
        'eval "$(treadle completion zsh)"; words=(${=1}); CURRENT=$#words; _treadle_completion',
        "zsh",
    ],
}


@pytest.mark.slow
@pytest.mark.parametrize("shell", _SHELLS)
def test_other_shells_complete(local, shell):
    env = local.env | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    for line, word in (("treadle sub", "submit"), ("treadle run --queue de", "default")):
        done = subprocess.run([*_SHELLS[shell], line], env=env, capture_output=True, text=True, check=False)
        assert done.stdout.startswith(word), done.stderr


@pytest.mark.slow
def test_systemd_spares_the_files_of_a_running_cluster(site):
    site.up()
    unused = site.write("unused", "")
    assert site.home.parent in unused.parents
    rule = f"d {site.home.parent} - - - 0\n"
    subprocess.run(["systemd-tmpfiles", "--clean", "-"], input=rule, text=True, check=True)
    assert not unused.exists() and (site.home / "manager.lock").exists() and (site.home / "store").exists()


@pytest.mark.slow
@pytest.mark.parametrize("killed", [False, True])
def test_systemd_spares_the_history_of_a_stopped_cluster(site, killed):
    site.up()
    job = site.submit("echo", "result")
    job.wait(PATIENCE)
    eventually(lambda: not list(site.home.glob("agent/logs/*/*/*.out")), "the output's collection")
    if killed:  # Its latest changes are then in SQLite's log alone.
        kill_9(int((site.home / "manager.lock").read_text()))
    site.treadle("down")
    subprocess.run(["systemd-tmpfiles", "--clean", "-"], input=f"d {site.home} - - - 0\n", text=True, check=True)
    assert not (site.home / "manager.log").exists()
    assert site.treadle("logs", job.id).stdout == "result\n"


@pytest.mark.slow
def test_systemd_spares_what_tasks_have_written_in_their_own_folders(site):
    (scratch := site.folder / "scratch").mkdir()
    (unused := scratch / "unused").touch()
    site.start_manager()
    site.start_agents("n1", options=["--scratch-dir", scratch])
    site.treadle("run", "--file", site.write("data", "42"), "cp", "data", "result")
    subprocess.run(["systemd-tmpfiles", "--clean", "-"], input=f"d {scratch} - - - 0\n", text=True, check=True)
    assert [each.read_text() for each in scratch.glob("*/left-*/*/result")] == ["42"] and not unused.exists()


def test_each_failed_command_has_a_cause(local):
    job = local.cluster.submit(commands=["kill -USR1 $$", "no-such-program", "exit 3"])
    job.wait(PATIENCE)
    rows = local.treadle("show", job.id, "--state", "failed").stdout.splitlines()[-3:]
    assert all(cause in row for cause, row in zip(["SIGUSR1", "not found", "status 3"], rows, strict=True))


@pytest.mark.slow
def test_a_task_goes_when_its_keeper_dies_and_no_other_can_start(site):
    site.env["PYTHONPATH"] = str(site.folder)
    site.up()
    job = site.cluster.submit("setsid sleep 600 & echo $PPID $$ $! ready; wait")
    until_logged(job, "ready")
    keeper, *tasks = map(int, job.logs().split()[:3])
    site.write("sitecustomize.py", "import os, sys\nif 'treadle.agent.keeper' in sys.orig_argv: os._exit(1)")
    kill_9(keeper)
    assert job.wait(PATIENCE) != 0 and "cannot start a keeper" in job.info.reason
    eventually(lambda: not any(map(alive, tasks)))
