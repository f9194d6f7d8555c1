"""Through the commands, Python and YARN's protocol, against a real manager."""

import subprocess
import sys
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import treadle
from tests.hadoop.rig import Yarn
from tests.harness import PATIENCE, Site, kill_9, until_running

HERE = Path(__file__).parent
CONFIG = """
[scheduler]
grace = "0.3s"
[[queue]]
name = "default"
[[queue]]
name = "plan"
guarantee = "100%"
reservable = true
"""


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path) as site:
        site.start_manager("--config", site.write("treadle.toml", CONFIG))
        site.start_agents("n1")
        yield site
        assert "Traceback" not in (site.folder / "manager.log").read_text()


def test_the_commands_and_a_restart(site):
    site.env["TZ"] = "Asia/Tokyo"
    when = ("--from", "2099-01-02", "9:00", "--to", "17:00")
    made = site.treadle("reservation", "create", "--name", "draft", "--cpus", 2, *when)
    assert made.stdout == "1\n" and "from Fri 2099-01-02 09:00 +09:00 to Fri 2099-01-02 17:00 +09:00" in made.stderr
    refusal = site.treadle("reservation", "create", *when, status=1).stderr
    assert "would fit is from Fri 2099-01-02 17:00 +09:00 to Sat 2099-01-03 01:00 +09:00" in refusal
    job = site.submit("--reservation", "draft", "--", "true")
    assert site.json("reservation", "update", 1, "--from", "10:00", "--name", "demo")["name"] == "demo"
    before = site.cluster.reservations()
    kill_9(site.manager.pid)
    site.start_manager()
    assert site.cluster.reservations() == before and before[0].jobs == 1
    assert "Its reservation 1 (demo) starts at Fri 2099-01-02 10:00 +09:00." in site.treadle("why", job.id).stdout
    assert "starts at Fri 2099-01-02 10:00 +09:00." in site.treadle("show", job.id).stdout
    assert "booked  Fri 2099-01-02 01:00 UTC" in site.treadle("reservation", "list", "--zone", "utc").stdout
    assert site.treadle("reservation", "show", "demo").stdout.rstrip().endswith("n1")
    site.treadle("reservation", "delete", "demo")
    assert job.wait(PATIENCE) == 0
    assert [each["state"] for each in site.json("reservation", "list", "--all")] == ["deleted"]
    assert site.cluster.reservations() == [] and site.cluster.reserve(duration="1h", name="twin").id == 2
    twin = site.treadle("reservation", "create", "--name", "twin", *["--stage", "cpus=1,for=1h"] * 2).stderr
    assert "--reservation 3," in twin and " + 1 CPU" in twin


def test_a_reservable_queue_keeps_its_name_for_ordinary_jobs(site):
    assert "Sat 2099-01-03 00:00" in site.treadle("reservation", "create", "--on", "2099-01-02").stderr
    site.submit("--queue", "plan", "--hold", "true")
    for command in ("ls", "show", "why", "queues"):
        assert "root.plan" in (said := site.treadle(command).stdout) and "plan-default" not in said


def test_a_job_takes_its_room_from_a_real_borrower(site):
    cluster = site.cluster
    borrower = cluster.submit(["sleep", "600"], cpus=2)
    until_running(borrower)
    booked = cluster.reserve(cpus=2, start=datetime.now(UTC) + timedelta(seconds=1), duration="1h")
    job = cluster.submit(["true"], cpus=2, reservation=booked)
    job.wait(PATIENCE)
    assert job.state == "succeeded" and job.info.started >= booked.start and job.info.queue.endswith("reservation-1")
    with treadle.connect(token=cluster.create_token("bob").token) as bob:
        assert bob.reservation(1).state == "active"
        with pytest.raises(treadle.Forbidden):
            bob.delete_reservation(1)


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_hadoops_java_client(site):
    sys.path.append(str(HERE.parent / "peer"))
    import hadoop

    with closing(Yarn.of(site)) as yarn:
        command = hadoop.java(str(HERE / "Booking.java"), yarn.client_address[1], int(time.time() * 1000))
        lines = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    assert lines == [
        "listed nightly R_ORDER_NO_GAP 86400000: 3600-4200 2 vCores 1024 MB, 4200-4500 1 vCores 512 MB",
        "same definition accepted",
        "another definition refused: true",
        "too much refused, with a window: true",
        "updated: 7200",
        "outside the interval: 0",
        "application in root.plan.reservation-3",
        "after delete: 0",
        "application in root.plan.plan-default",
    ]
