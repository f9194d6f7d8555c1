"""Pools and executors, on clusters that are up beforehand. Times are wall-clock medians, in seconds."""

import os
import statistics
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import treadle
from bench.live import median_seconds, running
from tests.pools.places import real_hadoop

WORKERS = 16
CALLS = 200


def until_ready(env, runs):
    """From making the pool until all its workers run. The first round warms the cluster up, and is left out."""
    samples = []
    with patch.dict(os.environ, env):
        for _ in range(runs + 1):
            began = time.perf_counter()
            with treadle.Pool(["sleep", "600"], WORKERS, memory="256M") as pool:
                pool.wait_ready()
                samples.append(time.perf_counter() - began)
    return statistics.median(samples[1:])


def ready_on_treadle():
    with running() as (home, _):
        return until_ready({"TREADLE_HOME": str(home.path), "TREADLE_BACKEND": "treadle"}, runs=9)


def ready_on_hadoop(heartbeat_ms):
    with tempfile.TemporaryDirectory() as folder, real_hadoop(Path(folder), heartbeat_ms) as hadoop:
        return until_ready(hadoop.env, runs=9)


def call_costs():
    """For each case, seconds with an Executor, and with Dask on two workers of the same cluster."""
    from treadle.dask import TreadleCluster

    def measure(executor, began):
        assert executor.submit(abs, -1).result() == 1
        first = time.perf_counter() - began
        one = median_seconds(lambda: executor.submit(abs, -1).result(), 30)
        many = median_seconds(lambda: list(executor.map(abs, range(CALLS))), 3)
        return {"first result from nothing": first, "one call": one, f"each of {CALLS} calls": many / CALLS}

    with running() as (home, _), patch.dict(os.environ, TREADLE_HOME=str(home.path), TREADLE_BACKEND="treadle"):
        began = time.perf_counter()
        with treadle.Executor() as executor:
            ours = measure(executor, began)
        began = time.perf_counter()
        with TreadleCluster(2) as cluster, cluster.get_client() as client:
            dasks = measure(client.get_executor(pure=False), began)
    return {case: (ours[case], dasks[case]) for case in ours}
