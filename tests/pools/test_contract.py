"""What a pool does on every back end."""

import os
import signal
import subprocess
import sys
import tarfile
import threading

import pytest

import treadle
from tests.harness import PATIENCE, alive, eventually
from tests.pools.places import SERVER, SLEEP, SMALL, facts, story, until
from treadle import Pool


def test_workers_serve_at_their_addresses_and_go_with_the_block(place, tmp_path, monkeypatch):
    awkward = ["a b", "$HOME `id` \\ \"'", "{{PWD}} <LOG_DIR>", "", "two\nlines é"]
    monkeypatch.chdir(tmp_path)
    heard = []
    with Pool([*SERVER, *awkward], 2, 2, env={"WORD": awkward[1]}, **SMALL) as pool:
        pool.on_change(heard.append)
        pool.wait_ready(PATIENCE)
        assert [worker.state for worker in pool.workers] == ["running"] * 2
        workers = [facts(pool, index) for index in range(2)]
    for index, worker in enumerate(workers):
        assert (worker["env"]["TREADLE_WORKER_INDEX"], worker["env"]["WORD"]) == (str(index), awkward[1])
        assert (worker["words"], worker["cwd"]) == (awkward, str(tmp_path))
        assert not alive(worker["pid"])
        changes = [(event.old, event.new, bool(event.node)) for event in heard if event.index == index]
        assert changes == [(None, "waiting", False), ("waiting", "running", True), ("running", "cancelled", True)]
    assert heard == list(pool.events())


def test_a_killed_worker_comes_back_under_its_index_up_to_a_bound(place):
    with Pool(SERVER, max_requeues=1, **SMALL) as pool:
        os.kill(facts(pool, 0)["pid"], signal.SIGKILL)
        assert until(pool, lambda event: event.requeues == 1).exit_code == 137
        pool.wait_ready(PATIENCE)
        second = facts(pool, 0)
        assert second["env"]["TREADLE_WORKER_REQUEUES"] == "1"
        os.kill(second["pid"], signal.SIGKILL)
        until(pool, lambda event: event.new == "failed")
        with pytest.raises(treadle.NotReady, match="max_requeues is 1"):
            pool.wait_ready()
    assert story(pool, 0) == ["waiting", "running", "waiting", "running", "failed"]


def test_failures_come_with_their_errors_and_success_is_final(place):
    with Pool('echo "no luck for $TREADLE_WORKER_INDEX" >&2; exit $((TREADLE_WORKER_INDEX * 3))', 2, **SMALL) as pool:
        until(pool, lambda event: event.new == "finished")
        assert until(pool, lambda event: event.new == "failed").exit_code == 3
        with pytest.raises(treadle.NotReady, match=r"(?s)Only 1 of the 2.*status 3.*no luck for 1"):
            pool.wait_ready()
        with pytest.raises(treadle.NotReady, match="finished"):
            pool.address(0)
    assert [story(pool, index) for index in (0, 1)] == [["waiting", "running", end] for end in ("finished", "failed")]


def test_a_missing_program_is_never_ready(place):
    with Pool(["no-such-program"], **SMALL) as pool, pytest.raises(treadle.NotReady, match="no-such-program"):
        pool.wait_ready(PATIENCE)
    assert story(pool, 0) == ["waiting", "failed"]


def test_scaling_stops_the_newest_gently_and_never_reuses_an_index(place, tmp_path):
    command = "trap 'touch bye$TREADLE_WORKER_INDEX; exit' TERM; touch hi$TREADLE_WORKER_INDEX; sleep 600 & wait"
    with Pool(command, 0, cwd=tmp_path, **SMALL) as pool:
        pool.wait_ready(0)
        pool.scale(2)
        eventually((tmp_path / "hi1").exists)
        pool.address(0), pool.address(1)
        pool.scale(1)
        eventually((tmp_path / "bye1").exists)
        pool.scale(2)
        pool.address(2, PATIENCE)
        assert [worker.state for worker in pool.workers] == ["running", "cancelled", "running"]
        assert not (tmp_path / "bye0").exists()


def test_closing_sends_one_sigterm_and_waits_for_the_clean_up(place, tmp_path):
    program = """
import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
os.mkdir("began")
signal.sigwait([signal.SIGTERM])
os.mkdir("again" if signal.sigtimedwait([signal.SIGTERM], 0.2) else "cleaned")
"""
    with Pool([sys.executable, "-Sc", program], cwd=tmp_path, **SMALL) as pool:
        eventually((tmp_path / "began").exists)
        pool.wait_ready(PATIENCE)
    assert (tmp_path / "cleaned").exists()


@pytest.mark.parametrize(("where", "limit"), [("laptop", "0.1s"), ("native", "1s")])
def test_a_time_limit_ends_the_pool(where, limit, request):
    request.getfixturevalue(where)
    with Pool(SLEEP, time_limit=limit, **SMALL) as pool:
        *_, last = pool.events(PATIENCE)
        assert "time limit" in last.reason and "time limit" in pool.over


def test_an_archive_is_unpacked_in_each_workers_folder(place, tmp_path):
    (tmp_path / "say").write_text('#!/bin/sh\necho "unpacked $1 $WORD" >&2; exit 9\n')
    (tmp_path / "say").chmod(0o755)
    with tarfile.open(tmp_path / "tools.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "say", "bin/say")
    shipped = {"archives": [f"{tmp_path}/tools.tar.gz#kit"], "env": {"WORD": '"$b'}}
    with Pool(["./kit/bin/say", "$a"], **shipped, **SMALL) as pool:
        assert 'unpacked $a "$b' in until(pool, lambda event: event.new == "failed").reason


def test_workers_go_when_their_program_is_killed(place):
    program = f"""
import os, time, treadle
from tests.pools.places import *
pool = treadle.Pool(SERVER, **SMALL)
worker = facts(pool, 0)["pid"]
if not os.fork():
    os.read(0, 1)  # A forked child that lives on must not keep the workers.
    os._exit(0)
print(pool.id, worker, flush=True)
time.sleep({PATIENCE})
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as owner:
        job, worker = owner.stdout.readline().split()
        owner.kill()
        eventually(lambda: not alive(int(worker)), "the worker's end")
        assert job.startswith("local") or place.ending(job) in ("failed", "killed")


def test_the_job_shows_its_progress_and_ends_as_the_block_did(cluster):
    with Pool(SLEEP, 0, **SMALL) as good:
        good.set_progress(25, "reading")
        eventually(lambda: cluster.percent(good.id) == 25)
    with pytest.raises(ZeroDivisionError), Pool(SLEEP, 0, **SMALL) as raising:
        print(1 / 0)
    with Pool(["false"], **SMALL) as short:
        until(short, lambda event: event.new == "failed")
    assert [cluster.ending(pool.id) for pool in (good, raising, short)] == ["succeeded", "failed", "failed"]


def test_a_wait_that_times_out_says_why(cluster):
    with Pool(SLEEP, 9, memory="3G") as pool:
        until(pool, lambda event: event.new == "running")
        with pytest.raises(TimeoutError, match=r"of the 9 workers needed run.*3G") as raised:
            pool.wait_ready(0.1)
    assert isinstance(raised.value, treadle.NotReady)


def test_a_size_that_no_node_has_is_refused(cluster):
    with pytest.raises(treadle.Refused, match="GPU"), Pool(SLEEP, gpus=1, **SMALL) as pool:
        pool.wait_ready(PATIENCE)


def test_killing_the_job_wakes_those_who_wait(cluster):
    with Pool(SLEEP, 9, memory="3G") as pool:
        until(pool, lambda event: event.new == "running")
        threading.Thread(target=cluster.kill, args=[pool.id]).start()
        with pytest.raises(treadle.NotReady, match=r"(?i)is over.*kill"):
            pool.wait_ready(PATIENCE)
        assert {worker.state for worker in pool.workers} == {"cancelled"}
    assert cluster.ending(pool.id) == "killed"


@pytest.mark.slow
@pytest.mark.timeout(400)
@pytest.mark.parametrize("where", ["native", "hadoop"])
def test_a_dask_dataframe_job_is_right_though_a_worker_is_killed(where, request, tmp_path):
    import dask.dataframe
    import pandas

    from treadle.dask import TreadleCluster

    place = request.getfixturevalue(where)
    rows = pandas.DataFrame({"key": [row % 7 for row in range(20_000)], "value": range(20_000)})
    mark = str(tmp_path / "killed")

    def kill_once(part, partition_info=None):
        if partition_info and partition_info["number"] == 5 and not os.path.exists(mark):
            os.mkdir(mark)
            os.kill(os.getpid(), signal.SIGKILL)
        return part

    with TreadleCluster(2, memory="1G") as cluster, cluster.get_client() as client:
        client.wait_for_workers(2, PATIENCE)
        frame = dask.dataframe.from_pandas(rows, npartitions=12).map_partitions(kill_once, meta=rows.head(0))
        sums = frame.shuffle("key").groupby("key").value.sum().compute()
        assert sums.to_dict() == rows.groupby("key").value.sum().to_dict()
        client.wait_for_workers(2, PATIENCE)
        assert sorted(worker.requeues for worker in cluster.pool.workers) == [0, 1]
        pids = client.run(os.getpid).values()
    assert place.ending(cluster.pool.id) == "succeeded" and not any(map(alive, pids))
