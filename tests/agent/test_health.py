"""A sick node gets no work, and says why."""

import os
import shutil

import pytest

import treadle
from tests.harness import Site, eventually
from treadle.agent.health import FAILURES_IN_A_ROW, FIRST_REST, DiskSpace, FailedLaunches, HealthScript
from treadle.model.link import Exited

NO_PIPES = Exited(1, 126, "Cannot make pipes.", launched=False, node_at_fault=True)


def script(folder, text):
    (path := folder / "health").write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def unfit(site):
    return site.cluster.nodes()[0].condition.unfit or ""


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("echo no ERROR here", None),
        ("exit 3", "exit status 3"),
        (r"printf 'looking\n\033[2Jno /data\n\n' >&2; exit 1", "[2Jno /data"),
        ("echo ERROR fan; echo done", "ERROR fan"),
    ],
)
def test_a_health_scripts_verdict(tmp_path, text, words):
    check = HealthScript(script(tmp_path, text), interval=60)
    assert "first answer" in check()
    eventually(lambda: "first answer" not in (check() or ""))
    assert check() == (words and f"failing its health script ({words})")


def test_a_health_script_that_hangs_or_cannot_run_fails(tmp_path):
    check = HealthScript(script(tmp_path, "sleep 100"), interval=0.05)
    eventually(lambda: "no answer" in check())
    (tmp_path / "health").unlink()
    eventually(lambda: "unable to run" in check())


def test_a_disk_is_full_below_the_least_room(tmp_path):
    room = shutil.disk_usage(tmp_path).free
    assert DiskSpace(tmp_path / "not yet made", room // 2)() is None
    assert f"out of disk space in {tmp_path}" in DiskSpace(tmp_path, room * 2)()


def test_it_takes_the_nodes_own_failures_for_two_users_in_a_row():
    now = 0
    launches = FailedLaunches(users_needed=2, clock=lambda: now)
    for user in ["ann", "bob"] * 20:
        launches.note(user, Exited(1, 127, "command not found", launched=False))
        launches.note("ann", NO_PIPES)
    launches.note("bob", Exited(1, 1))
    launches.note("bob", NO_PIPES)
    assert launches() is None
    for rest in (FIRST_REST, 2 * FIRST_REST):
        for user in ["ann", "bob"] * FAILURES_IN_A_ROW:
            launches.note(user, NO_PIPES)
        now += rest - 1
        assert "Cannot make pipes" in launches()
        now += 1
        assert launches() is None


def test_work_waits_while_the_health_script_fails(tmp_path):
    flag = tmp_path / "well"
    path = script(tmp_path, f"test -e {flag} || echo ERROR /data is not mounted")
    with Site(tmp_path) as site:
        site.start_manager()
        site.start_agents("n", options=["--health-script", path, "--health-interval", "1s"])
        job = site.cluster.submit(["true"])
        eventually(lambda: "/data" in unfit(site))
        flag.touch()
        assert job.state == "waiting"
        assert job.wait() == 0


@pytest.mark.slow
def test_a_full_disk_shows_in_nodes_and_why(tmp_path):
    with Site(tmp_path) as site:
        site.start_manager()
        site.start_agents("n", options=["--min-free-disk", "1000T"])
        job = site.cluster.submit(["true"])
        assert "out of disk space" in site.treadle("nodes").stdout
        assert "out of disk space" in job.why(estimate=False).job.waiting_on.text


@pytest.mark.slow
def test_bad_commands_leave_a_node_open(tmp_path):
    with Site(tmp_path) as site:
        site.start_manager()
        site.start_agents("n")
        assert site.cluster.submit(["/no/such/program"], tasks=20).wait() == 127
        assert site.cluster.submit(["true"]).wait() == 0 and not unfit(site)


@pytest.mark.slow
def test_a_node_that_can_start_no_keeper_stops_drawing_tasks(tmp_path):
    (tmp_path / f"work-n/keepers/{os.geteuid()}.log").mkdir(parents=True)
    with Site(tmp_path) as site:
        site.start_manager()
        site.start_agents("n", options=["--shared-account"])
        for user in ("ann", "bob"):
            assert not unfit(site)
            with treadle.connect(token=site.cluster.create_token(user).token) as cluster:
                assert cluster.submit(["true"], tasks=FAILURES_IN_A_ROW if user == "ann" else 1).wait() == 126
        eventually(lambda: "failed launches" in unfit(site))
        assert "cannot start a keeper" in site.treadle("nodes").stdout
