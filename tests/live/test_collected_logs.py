"""Output that outlives its node, and output that does not end."""

import re
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.harness import PATIENCE, TREADLE, eventually, kill_9
from treadle.model.log_reading import KEPT_AT_EACH_END

LINES = 'seq -f "$TREADLE_TASK_INDEX %g" 1000'
ALL_LINES = sorted(f"{task} {line}" for task in range(10) for line in range(1, 1001))


def in_store(site, statement):
    with closing(sqlite3.connect(site.home / "store/treadle.db")) as database, database:
        return database.execute(statement).fetchall()


def until_collected(site):
    eventually(lambda: not in_store(site, "SELECT 1 FROM logs WHERE node IS NOT NULL"), "the collection")


def on_node(site):
    return list(site.folder.glob("work-n1/logs/*/*/*"))


def stop_node(site):
    kill_9(site.agents["n1"].pid)
    eventually(lambda: site.cluster.nodes()[0].state != "up")


def test_all_lines_are_there_as_the_job_ends_and_when_the_node_is_gone(site):
    site.start_manager()
    site.start_agents("n1")
    silent, job = site.cluster.submit("true"), site.cluster.submit(LINES, tasks=10)
    job.wait(PATIENCE)
    assert sorted(job.logs().splitlines()) == ALL_LINES
    while on_node(site):  # Also while they change places.
        assert sorted(job.logs().splitlines()) == ALL_LINES
    silent.wait(PATIENCE)
    until_collected(site)
    stop_node(site)
    shutil.rmtree(site.folder / "work-n1/logs")
    assert sorted(job.logs().splitlines()) == ALL_LINES
    assert job.logs(3, tail=2) == "3 999\n3 1000\n"
    assert silent.logs() == ""


@pytest.mark.slow
def test_output_stays_on_the_node_while_the_store_refuses_it(site):
    site.start_manager()
    site.start_agents("n1")
    in_store(site, "CREATE TRIGGER unwritable BEFORE INSERT ON log_pieces BEGIN SELECT RAISE(ABORT, 'no room'); END")
    job = site.cluster.submit(LINES, tasks=10)
    job.wait(PATIENCE)
    eventually(lambda: "no room" in (site.folder / "manager.log").read_text(), "a failed copy")
    assert len(on_node(site)) == 10
    assert sorted(job.logs().splitlines()) == ALL_LINES

    stop_node(site)
    missing = site.treadle("logs", job.id, status=1).stderr
    assert sorted(map(int, re.findall(r"run (\d+) .* has not been collected", missing))) == [r.id for r in job.runs()]

    kill_9(site.manager.pid)
    in_store(site, "DROP TRIGGER unwritable")
    site.start_manager()
    site.start_agents("n1")
    eventually(lambda: not on_node(site), "the collection")
    stop_node(site)
    assert sorted(job.logs().splitlines()) == ALL_LINES


def check_cut(text, lines):
    """Returns how much is left."""
    whole = "".join(f"{line}\n" for line in range(1, lines + 1))
    start, end = re.split(r"\n\[treadle: \S+ of output were cut here\]\n", text)
    assert whole.startswith(start) and whole.endswith(end) and start and end
    return len(start) + len(end)


def test_long_output_keeps_its_start_and_its_end_and_a_user_has_a_bound(site):
    site.start_manager("--config", site.write("treadle.toml", '[history]\nmax_logs = "100K"\n'))
    site.start_agents("n1", options=["--log-size", "90K"])
    job = site.cluster.submit("seq 200000")
    job.wait(PATIENCE)
    assert 60 << 10 <= check_cut(job.logs(), 200_000) <= 90 << 10
    until_collected(site)
    done = site.treadle("logs", job.id, status=1)
    assert done.stdout == job.logs() and "is cut" in done.stderr and check_cut(done.stdout, 200_000) <= 90 << 10
    assert job.logs(tail=1) == "200000\n"

    for _ in range(2):
        (newest := site.cluster.submit("seq 15000")).wait(PATIENCE)
    until_collected(site)
    assert "max_logs" in site.treadle("logs", job.id, status=1).stderr
    assert newest.logs().split() == [str(line) for line in range(1, 15_001)]
    assert in_store(site, "SELECT SUM(LENGTH(data)) FROM log_pieces")[0][0] <= 100 << 10


@pytest.mark.slow
def test_the_store_keeps_the_ends_of_long_output_and_the_node_all_of_it(site):
    site.start_manager()
    site.start_agents("n1")
    job = site.cluster.submit("seq 4000000")
    job.wait(PATIENCE)
    until_collected(site)
    assert job.logs().count("\n") == 4_000_000
    stop_node(site)
    assert check_cut(job.logs(), 4_000_000) == 2 * KEPT_AT_EACH_END


@pytest.mark.slow
def test_output_that_the_node_cannot_write_is_said_to_be_cut_short(site):
    site.start_manager()
    site.program = ("prlimit", "--fsize=100000", *TREADLE)
    site.start_agents("n1")
    site.program = TREADLE
    assert "cut short" in site.treadle("run", "seq", 100_000, status=125).stderr
    done = site.treadle("logs", "last", status=1)
    assert "cut short" in done.stderr and len(done.stdout) == 100_000
