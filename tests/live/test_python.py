"""The Python API."""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import treadle
from tests.harness import PATIENCE, eventually
from treadle.client.launch import make_launch

MASTER = """
import treadle

with treadle.connect().master() as master:
    master.ask(3, cpus=0.5, memory="50M")
    ended = []
    while len(ended) < 3:
        news = master.poll(wait=10)
        for grant in news.granted:
            master.start(grant, ["echo", "worker"])
        ended += news.ended
"""


def test_submit_wait_and_read(local):
    with treadle.connect(home=local.home) as cluster:
        job = cluster.submit([sys.executable, "-c", "print('é'); exit(2)"], cpus=0.5, memory="100M")
        assert job.wait() == 2
    assert (job.state, job.exit_code, job.logs()) == ("failed", 2, "é\n")


def test_one_job_is_waited_for_by_itself(local):
    job = local.cluster.submit(["true"], name="alone")
    for reference in (job, job.id, "alone"):
        assert [info.id for info in local.cluster.wait(reference, PATIENCE)] == [job.id]


def test_errors_have_kinds(local):
    with pytest.raises(treadle.Invalid, match="Did you mean 'cpus'"):
        local.cluster.submit(["true"], cpu=1)
    with pytest.raises(treadle.Invalid, match="must be a list"):
        local.cluster.submit(b"ls")
    with pytest.raises(treadle.NotFound):
        local.cluster.job(99999)
    with pytest.raises(TimeoutError, match="still running"):
        local.cluster.submit(local.gate().command).wait(timeout=0.2)


def test_a_job_follows_another_and_takes_input(local):
    first = local.cluster.submit(["true"])
    second = local.cluster.submit(["cat"], after=first, stdin=True)
    assert second.send_input(b"one ")
    second.send_input("two", eof=True)
    assert (second.wait(PATIENCE), second.logs()) == (0, "one two")


def test_threads_share_a_cluster(local):
    def echo(number):
        job = local.cluster.submit(["echo", number])
        job.wait(PATIENCE)
        return int(job.logs())

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(echo, range(40))) == list(range(40))


def test_a_master_asks_for_tasks_and_starts_them(local):
    job = local.cluster.submit([sys.executable, local.write("master.py", MASTER)], master={"cpus": 0.5})
    assert job.wait(PATIENCE) == 0, job.logs()
    assert job.logs() == "worker\n" * 3


def test_a_master_outside_the_cluster_fails_its_job_with_its_exception(local):
    job = local.cluster.submit(master={"unmanaged": True})
    with pytest.raises(ZeroDivisionError), job.master() as master:
        master.ask(1, cpus=1)
        (grant,) = eventually(lambda: master.poll(wait=10).granted)
        master.start(grant, local.gate().command)
        raise ZeroDivisionError
    assert job.wait(PATIENCE) != 0
    assert job.state == "failed" and "ZeroDivisionError" in job.info.reason


def test_threads_that_submit_at_once_leave_the_umask_as_it_was(monkeypatch):
    set_umask, usual = os.umask, os.umask(0o022)

    def set_and_switch(mask):
        old = set_umask(mask)
        time.sleep(0)  # Lets another thread run.
        return old

    monkeypatch.setattr(os, "umask", set_and_switch)
    with ThreadPoolExecutor(8) as threads:
        masks = set(threads.map(lambda _: make_launch(["true"], {"clean_env": True}).umask, range(2000)))
    assert (masks, set_umask(usual)) == ({0o022}, 0o022)


def test_each_job_gets_the_environment_as_it_is_at_its_submit(monkeypatch):
    monkeypatch.setenv("SEED", "1")
    first = make_launch(["true"], {"env": {"ADDED": "x"}})
    assert "ADDED" not in make_launch(["true"], {}).env
    monkeypatch.setenv("SEED", "2")
    assert (first.env["SEED"], make_launch(["true"], {}).env["SEED"]) == ("1", "2")
