"""Real Dask, with its workers in pools."""

import asyncio
import os
import socket
import subprocess
import sys
import tarfile

import psutil
import pytest

import treadle
from tests.console.tab import Tab
from tests.harness import PATIENCE, eventually
from tests.pools.places import SLEEP

pytestmark = [pytest.mark.slow, pytest.mark.timeout(400)]


@pytest.fixture
def start():
    from treadle.dask import TreadleCluster

    return TreadleCluster


def listening(pid):
    return {each.laddr for each in psutil.Process(pid).net_connections() if each.status == psutil.CONN_LISTEN}


def test_a_preempted_worker_hands_over_its_data_and_every_port_is_private(start, native):
    from distributed import Client

    before = listening(os.getpid())
    with start(2, cpus=2, memory="1G") as cluster, cluster.get_client() as client:
        client.wait_for_workers(2, PATIENCE)
        for pid in (os.getpid(), *client.run(os.getpid).values()):
            assert [address.ip for address in listening(pid) - before] == ["127.0.0.1"]
        with pytest.raises(OSError):
            Client(cluster.scheduler_address.replace("tls:", "tcp:"), timeout=0.3)

        # Scattered data cannot be computed again.
        held = [client.scatter(address, workers=[address]) for address in client.nthreads()]
        expected = client.gather(held)
        owner = native.site.cluster.submit(SLEEP, queue="owner", cpus=2, memory="1G")
        eventually(lambda: owner.state == "running")
        assert len(client.nthreads()) == 1 and client.gather(held) == expected
        assert "preempted" in "".join(worker.reason or "" for worker in eventually(lambda: requeued(cluster)))
        owner.kill()
        owner.wait()


def requeued(cluster):
    return [worker for worker in cluster.pool.workers if worker.requeues]


def test_it_adapts_and_scales_down_without_loss(start, laptop):
    async def work():
        from distributed import Client

        async with start(asynchronous=True) as cluster, Client(cluster, asynchronous=True) as client:
            adaptive = cluster.adapt(minimum=0, maximum=1, interval="50ms", wait_count=2)
            assert await client.submit(pow, 2, 5) == 32
            await asyncio.to_thread(eventually, lambda: not cluster.plan, "the idle worker to go")
            adaptive.stop()

            cluster.scale(2)
            await client.wait_for_workers(2, PATIENCE)
            assert len(set((await client.run(hash, "word")).values())) == 1
            assert set((await client.run(os.getenv, "MALLOC_TRIM_THRESHOLD_")).values()) == {"65536"}
            with pytest.raises(treadle.Invalid, match="whole number"):
                cluster.scale(-1)
            held = [await client.scatter(address, workers=[address]) for address in await client.nthreads()]
            expected = await client.gather(held)
            cluster.scale(1)
            await cluster
            assert len(cluster.plan) == 1 and await client.gather(held) == expected

    asyncio.run(work())


def test_workers_run_in_the_shipped_environment_with_their_gpus(start, site, monkeypatch):
    python = site.write("python", f'#!/bin/sh\nSHIPPED=yes exec {sys.executable} "$@"\n')
    python.chmod(0o755)
    with tarfile.open(site.folder / "env.tar.gz", "w:gz") as archive:
        archive.add(python, "bin/python")
    site.treadle("up", "--cpus", 2, "--memory", "4G", "--gpus", 1)
    monkeypatch.setenv("TREADLE_HOME", str(site.home))
    with start(1, gpus=1, environment=site.folder / "env.tar.gz") as cluster, cluster.get_client() as client:
        client.wait_for_workers(1, PATIENCE)
        env = client.submit(lambda: dict(os.environ), resources={"GPU": 1}).result(PATIENCE)
    assert (env["SHIPPED"], env["CUDA_VISIBLE_DEVICES"]) == ("yes", "0")
    assert "PRIVATE KEY" not in str(env)


def test_workers_have_our_settings_also_after_a_restart(start, laptop):
    import dask

    with dask.config.set({"array.chunk-size": "3 MiB"}), start(1) as cluster, cluster.get_client() as client:
        before = client.submit(os.getpid, pure=False).result(PATIENCE)
        client.restart(timeout=PATIENCE)
        assert client.submit(os.getpid, pure=False).result(PATIENCE) != before
        assert client.submit(dask.config.get, "array.chunk-size").result(PATIENCE) == "3 MiB"


def test_workers_that_cannot_start_end_the_wait(start, laptop):
    with start(1, python="/no/such/python") as cluster, pytest.raises(treadle.NotReady, match="/no/such/python"):
        cluster.wait_for_workers(1)


def test_a_refused_pool_leaves_no_scheduler_and_a_dashboard_can_be_had(start, native):
    before = listening(os.getpid())
    with pytest.raises(treadle.TreadleError, match="nowhere"):
        start(queue="nowhere")
    assert listening(os.getpid()) == before
    with start(dashboard_address="127.0.0.1:0") as cluster:
        socket.create_connection(("127.0.0.1", cluster.scheduler_info["services"]["dashboard"])).close()
        tab = Tab(native.site.cluster)
        eventually(lambda: f'href="{cluster.dashboard_link}"' in tab.page("/jobs/last"), "the console's link")


@pytest.mark.parametrize("ending", ["client.close(); cluster.close()", ""])
def test_a_script_reaches_its_modules_and_ends_without_a_traceback(laptop, tmp_path, ending):
    (tmp_path / "beside.py").write_text("def triple(number): return 3 * number")
    (tmp_path / "main.py").write_text(f"""
import beside
from treadle.dask import TreadleCluster
cluster = TreadleCluster(1)
client = cluster.get_client()
print(client.submit(beside.triple, 2).result())
{ending}
""")
    ran = subprocess.run([sys.executable, tmp_path / "main.py"], capture_output=True, text=True, timeout=PATIENCE)
    assert ran.stdout == "6\n" and "Traceback" not in ran.stderr, ran.stderr
