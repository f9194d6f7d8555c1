"""What is the same on every back end by construction, and what only Treadle can be made to do quickly."""

import math
import os
import random
import tarfile
import threading
import zipfile

import pytest

import treadle
from tests.harness import PATIENCE, Site, alive, eventually, kill_9
from tests.network import private_network
from tests.pools.places import SERVER, SLEEP, SMALL, OnTreadle, door_of, facts, story, until
from treadle import Pool
from treadle.client.pool.backend import Cause, Ended, Granted, Started
from treadle.client.pool.roster import SETTLED_AFTER, Roster


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backend": "yran"}, "back ends are local, treadle, yarn. Did you mean 'yarn'"),
        ({"min_workers": 3, "max_workers": 2}, "below min_workers"),
        ({"min_workers": "2"}, "whole number"),
        ({"max_workers": 10**9}, "from 0 to 100000"),
        ({"memroy": "1G"}, "Did you mean 'memory'"),
        ({"pty": True}, "no option 'pty'"),
        ({"archives": ["missing.zip"]}, "no archive"),
        ({"archives": ["notes.txt"]}, "must be a .zip"),
        ({"backend": "yarn"}, "needs HADOOP_CONF_DIR"),
        ({"backend": "yarn", "only": "n1"}, "cannot honour only"),
    ],
)
def test_slips_are_named(laptop, options, message):
    with pytest.raises(treadle.Invalid, match=message):
        Pool(SLEEP, **options)


def test_an_unknown_back_end_in_the_environment_is_named(monkeypatch):
    monkeypatch.setenv("TREADLE_BACKEND", "slurm")
    with pytest.raises(treadle.Invalid, match="TREADLE_BACKEND is 'slurm'"):
        Pool(SLEEP)


def test_a_laptop_unpacks_what_a_node_does_and_nothing_outside_its_folder(laptop, tmp_path):
    with zipfile.ZipFile(tmp_path / "kit.JAR", "w") as archive:
        archive.writestr("run", "#!/bin/sh\nexit 0\n")
    with Pool(["./kit/run"], archives=[f"{tmp_path}/kit.JAR#kit"]) as pool:
        until(pool, lambda event: event.new == "finished")
    with tarfile.open(tmp_path / "stray.tar", "w") as archive:
        archive.addfile(tarfile.TarInfo(f"{'../' * 20}{tmp_path}/stray"))
    with pytest.raises(treadle.Invalid, match="outside its folder"):
        Pool(SLEEP, archives=[tmp_path / "stray.tar"])
    assert not (tmp_path / "stray").exists()


def test_a_crash_is_told_by_its_signal(laptop):
    with Pool("ulimit -c 0; kill -SEGV $$") as pool:
        assert until(pool, lambda event: event.new == "failed").reason == "It was ended by SIGSEGV."


def test_a_master_avoids_a_node_that_is_named_alone(native):
    cluster = native.site.cluster
    job = cluster.submit(master={"unmanaged": True})
    with job.master() as master:
        master.avoid(cluster.nodes()[0].name)
        master.ask(1, **SMALL)
        assert not master.poll().granted and job.why().job.waiting_on
        master.avoid([])
        assert master.poll(wait=PATIENCE).granted


def test_a_callback_may_block_raise_and_use_the_pool(laptop, caplog):
    release = threading.Event()
    with Pool(SLEEP) as pool:
        pool.on_change(lambda _: release.wait(PATIENCE) and 1 / 0)
        pool.on_change(lambda event: (event.index, event.new) == (0, "running") and pool.scale(2))
        until(pool, lambda event: (event.index, event.new) == (1, "running"))
        release.set()
    assert caplog.text.count("ZeroDivisionError") == 6


def test_a_callback_that_never_returns_does_not_hold_up_the_close(laptop, caplog, monkeypatch):
    monkeypatch.setattr("treadle.client.pool.pool._CALLBACK_PATIENCE", 0.05)
    release = threading.Event()
    with Pool(SLEEP) as pool:
        pool.on_change(lambda _: release.wait())
        pool.wait_ready(math.inf)
    release.set()
    assert "a callback has not returned from: worker 0: new -> waiting" in caplog.text


def test_back_off_doubles_and_a_long_run_starts_afresh():
    roster, now, pauses = Roster(max_requeues=3, retries=0), 0.0, []
    roster.scale(1)
    for grant, lasts in enumerate([1, 1, 1, SETTLED_AFTER + 1, 1]):
        roster.hear([Granted(grant, "n"), Started(grant, ("n", 1))], now)
        roster.hear([Ended(grant, Cause.LOST)], now := now + lasts)
        assert roster.wanted(now) == 0
        pauses.append(roster.next_due(now) - now)
        now = roster.next_due(now)
    assert pauses == pytest.approx([0.1, 0.2, 0.4, 0.1, 0.2]) and roster.workers[0].requeues == 5


@pytest.mark.parametrize("seed", range(5))
def test_under_random_news_no_grant_leaks_and_events_form_chains(seed):
    dice, roster, held = random.Random(seed), Roster(max_requeues=2, retries=1), set()
    for now in range(600):
        if dice.random() < 0.1:
            roster.scale(dice.randrange(8))
        news = [Granted(now, "n")] if dice.random() < 0.6 else []
        held |= {now} if news else set()
        for grant in dice.sample(sorted(held), min(len(held), 1)):
            news.append(dice.choice([Started(grant, ("n", 1)), Ended(grant, dice.choice(list(Cause)), now % 2)]))
        held -= {item.grant for item in news if isinstance(item, Ended)}
        roster.hear(news, now)
        held -= set(roster.take_releases())
        assert roster.running == sum(worker.state == "running" for worker in roster.workers)
        assert len(held) + roster.wanted(now + 1000) == roster.live
    last = {}
    for event in roster.events:
        assert event.old == last.get(event.index) and event.old in (None, "waiting", "running")
        last[event.index] = event.new
    assert list(last.values()) == [worker.state for worker in roster.workers]


@pytest.mark.parametrize("way", ["native", "door"])
def test_a_preempted_worker_gets_one_sigterm_and_comes_back(way, request, tmp_path):
    cluster = request.getfixturevalue(way).site.cluster
    command = "trap 'echo >> told' TERM; touch began; sleep 600 & wait; sleep 0.2 & wait"
    with Pool(command, cwd=tmp_path, **SMALL) as pool:
        eventually((tmp_path / "began").exists)
        cluster.submit(["true"], queue="owner", cpus=4, **SMALL).wait(PATIENCE)
        assert "preempted" in until(pool, lambda event: event.requeues == 1).reason
        assert (tmp_path / "told").read_text() == "\n"
        pool.wait_ready(PATIENCE)
    assert story(pool, 0) == ["waiting", "running", "waiting", "running", "cancelled"]


def test_progress_shows_in_ls_and_in_yarns_report(native):
    from tests.hadoop.rig import Yarn

    with Pool(SLEEP, name="crunch", **SMALL) as pool:
        pool.wait_ready(PATIENCE)
        pool.set_progress(40, "step\n2 of 5")
        eventually(lambda: native.percent(pool.id))
        (row,) = (line for line in native.site.treadle("ls").stdout.splitlines() if "crunch" in line)
        assert "40%" in row and "step 2 of 5" in row
        yarn = Yarn.of(native.site)
        reports = yarn.client().getApplications().applications
        yarn.close()
        (report,) = (report for report in reports if report.name == "crunch")
        assert (report.progress, report.diagnostics) == (pytest.approx(0.4), "step 2 of 5")


@pytest.mark.slow
@pytest.mark.parametrize("way", [OnTreadle, door_of])
def test_a_pool_carries_on_through_a_restart_of_the_manager(way, site, monkeypatch):
    site.up(cpus=4)
    for name, value in way(site).env.items():
        monkeypatch.setenv(name, value)
    with Pool(SERVER, **SMALL) as pool:
        first = facts(pool, 0)["pid"]
        kill_9(site.cluster.status().manager_pid)
        pool.scale(2)
        site.up(cpus=4)
        assert facts(pool, 1)["pid"] not in (first, os.getpid()) and alive(first)
    assert story(pool, 0) == ["waiting", "running", "cancelled"] and OnTreadle(site).ending(pool.id) == "succeeded"


@pytest.mark.slow
@pytest.mark.parametrize("way", [OnTreadle, door_of])
def test_a_worker_on_a_lost_node_is_replaced_on_another(way, site, monkeypatch):
    site.start_manager()
    site.start_agents("n1", "n2")
    for name, value in way(site).env.items():
        monkeypatch.setenv(name, value)
    with Pool(SLEEP, **SMALL) as pool:
        pool.wait_ready(PATIENCE)
        job = site.cluster.job(pool.id)
        (first,) = job.runs()
        kill_9(site.agents[first.node].pid)
        eventually(lambda: {node.state for node in site.cluster.nodes()} != {"up"})
        site.cluster.remove_node(first.node)
        assert "lost" in until(pool, lambda event: event.requeues == 1).reason
        pool.wait_ready(PATIENCE)
        assert {run.node for run in job.runs()} == {"n1", "n2"}


@pytest.mark.slow
def test_workers_run_on_a_distant_node_that_is_closed_to_yarn(laptop, tmp_path, monkeypatch):
    with private_network("10.9.0.1"), Site(tmp_path) as site:
        site.start_manager("--listen", "10.9.0.1:7420")
        site.start_agents("far")
        monkeypatch.setenv("TREADLE_HOME", str(site.home))
        with Pool(SERVER, backend="treadle", **SMALL) as pool:
            assert facts(pool, 0)["env"]["TREADLE_WORKER_INDEX"] == "0" and pool.workers[0].node == "far"
