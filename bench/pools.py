"""Pools and executors, on clusters that are up beforehand."""

import os
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import treadle
from bench.live import running
from bench.peers import own_network_with_hadoop
from bench.result import result, row, timed
from tests.network import private_network
from tests.pools.places import real_hadoop

WORKERS = 16
CALLS = 200


def until_ready(env, runs):
    """Milliseconds from making the pool until all its workers run. A first round warms the cluster up."""
    samples = []
    with patch.dict(os.environ, env):
        for _ in range(runs + 1):
            began = time.perf_counter()
            with treadle.Pool(["sleep", "600"], WORKERS, memory="256M") as pool:
                pool.wait_ready()
                samples.append(1000 * (time.perf_counter() - began))
    return samples[1:]


@row("pool")
def pool():
    with running() as (home, _):
        ours = until_ready({"TREADLE_HOME": str(home.path), "TREADLE_BACKEND": "treadle"}, runs=9)
    for heartbeat_ms in (1000, 100):
        with (
            own_network_with_hadoop(),
            tempfile.TemporaryDirectory() as folder,
            real_hadoop(Path(folder), heartbeat_ms) as hadoop,
        ):
            case = f"{WORKERS} workers ready, heartbeats of {heartbeat_ms} ms"
            yield result(case, ours, "ms", until_ready(hadoop.env, runs=5), "Hadoop")


def call_costs(executor, began):
    """Milliseconds, by case."""

    def many(count):
        assert list(executor.map(abs, range(count))) == list(range(count))

    assert executor.submit(abs, -1).result() == 1
    large = os.urandom(1 << 20)
    return {
        "first result from nothing": 1000 * (time.perf_counter() - began),
        "one call": timed(lambda: executor.submit(abs, -1).result(), 30, 1000),
        f"each of {CALLS} calls": timed(lambda: many(CALLS), 5, 1000 / CALLS),
        f"each of {10 * CALLS:,} calls": timed(lambda: many(10 * CALLS), 1, 100 / CALLS),
        "1 MiB there and back": timed(lambda: executor.submit(bytes.upper, large).result(), 10, 1000),
    }


@row("executor")
def executor():
    """The peer is Dask's own executor, on two workers of the same cluster."""
    from treadle.dask import TreadleCluster

    with (
        private_network(),
        running() as (home, _),
        patch.dict(os.environ, TREADLE_HOME=str(home.path), TREADLE_BACKEND="treadle"),
    ):
        began = time.perf_counter()
        with treadle.Executor() as calls:
            ours = call_costs(calls, began)
        began = time.perf_counter()
        with TreadleCluster(2) as cluster, cluster.get_client() as client:
            dasks = call_costs(client.get_executor(pure=False), began)
    for case in ours:
        yield result(case, ours[case], "ms", dasks[case], "Dask")
