"""No promise is broken by crashes, failed commits and a bad network; and the simulator sees it when one is."""

from collections import Counter
from contextlib import suppress

import pytest

from tests.faults.leader import DISK_FAULTS, Disk
from tests.faults.promises import Broken
from tests.faults.world import FAULTS, play
from treadle.manager.connection import Outbox
from treadle.manager.link import Links


def test_some_seeds():
    assert sum(play(seed)["succeeded"] for seed in range(30))


@pytest.mark.slow
def test_hundreds_of_seeds_reach_every_fault_and_outcome():
    seen = sum(map(play, range(30, 430)), Counter())
    outcomes = ["succeeded", "failed", "killed", "preempted", "lost", "timed_out", "adopted"]
    assert {*FAULTS, *DISK_FAULTS, "fenced commit", *outcomes} <= seen.keys()


def test_a_seed_replays_exactly():
    assert [play(seed) for seed in range(3)] == [play(seed) for seed in range(3)]


def breaks(promise):
    for seed in range(400):
        with suppress(Exception):  # The product's own checks may trip first.
            try:
                play(seed)
            except Broken as broken:
                if str(broken).startswith(promise):
                    return True
    return False


def test_sending_before_the_sync_runs_a_task_twice(monkeypatch):
    stage = Links.stage
    monkeypatch.setattr(Links, "stage", lambda *arguments: stage(*arguments).send() or Outbox())
    assert breaks("no task is rerun")


def test_answering_for_a_commit_that_failed_loses_a_job(monkeypatch):
    commit = Disk.commit

    def pretend(disk):
        if disk.fault == "failed commit":
            disk.fault = None
            disk.rollback()
            disk.leader.world.loop.call_later(0.001, disk.leader.die)
        else:
            commit(disk)

    monkeypatch.setattr(Disk, "commit", pretend)
    assert breaks("an accepted job is kept")


@pytest.mark.slow
def test_leaving_stale_runs_alive_over_grants_a_node(monkeypatch):
    reconcile = Links._reconcile
    monkeypatch.setattr(
        Links,
        "_reconcile",
        lambda links, core, connection, runs, now: reconcile(links, core, connection, runs & core.runs.keys(), now),
    )
    assert breaks("no node is over-granted")


@pytest.mark.slow
def test_not_repeating_a_start_that_was_lost_hangs_a_job(monkeypatch):
    launch = Links._launch
    monkeypatch.setattr(Links, "_launch", lambda *arguments, again: again or launch(*arguments, again=again))
    assert breaks("all ends once the faults stop")
