import csv
import time
from datetime import UTC, date, datetime

import pytest

from tests.harness import until_running
from treadle.model.errors import Invalid
from treadle.model.periods import past_moment

NOW = datetime(2027, 3, 10, 12, tzinfo=UTC).timestamp()  # A Wednesday.


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("2d", "2027-03-08 12:00"),
        ("90m ago", "2027-03-10 10:30"),
        ("Yesterday", "2027-03-09"),
        ("today", "2027-03-10"),
        ("monday", "2027-03-08"),
        ("09:00:00", "2027-03-10 09:00"),
        ("14:00", "2027-03-09 14:00"),
        ("Dec 24", "2026-12-24"),
        ("1 March", "2027-03-01"),
        ("2025-02", "2025-02-01"),
        ("31.01.2027", "2027-01-31"),
    ],
)
def test_an_edge_lies_in_the_past(text, meant):
    assert past_moment(f"{text} UTC", NOW) == datetime.fromisoformat(meant).replace(tzinfo=UTC).timestamp()


@pytest.mark.parametrize("text", ["7", "03/04/2026", "soon", ""])
def test_an_unclear_edge_is_refused(text):
    with pytest.raises(Invalid, match="Write it like"):
        past_moment(text, NOW)


def test_usage_follows_a_live_job_through_a_suspension(local):
    began, gate = time.time(), local.gate()
    job = local.cluster.submit(gate.command, name="=1+1;@x", cpus=2, memory="1G")
    until_running(job)
    job.suspend()
    paused = time.time()
    [row] = local.cluster.usage("job", since=paused).rows
    assert (row.job, row.cpu_hours, row.cpu_hours_used) == (job.id, 0, None) and row.memory_gib_hours > 0
    job.resume()
    gate.open()
    [info] = local.cluster.wait(job)
    [row] = local.cluster.usage(since=began).rows
    assert row.memory_gib_hours == pytest.approx((info.finished - info.started) / 3600, rel=0.001)
    assert 0 < row.cpu_hours < 2 * row.memory_gib_hours and row.memory_used_percent is not None
    rows = csv.DictReader(local.treadle("usage", "--by", "job", "--csv").stdout.splitlines())
    assert [each["name"] for each in rows if each["job"] == str(job.id)] == ["'=1+1;'@x"]
    assert "root.default" in local.treadle("usage", "--by", "queue", "--since", "yesterday").stdout
    with pytest.raises(Invalid, match="before its end"):
        local.cluster.usage(since=date(2020, 2, 1), until="2020-01-01")
