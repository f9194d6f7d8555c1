"""What a user waits for on one machine: one job, the first job of a new cluster, and a list of jobs."""

import json
import os
import subprocess
import time
from unittest.mock import patch

import psutil

from bench import peers
from bench.live import new_home, run_true, running
from bench.result import result, row, timed

JOBS = 51
PAUSE = 0.04  # Before each turn, so each side rests twice that. HyperQueue is at its quickest only after some 50 ms.
IDLE = 2.0
LISTED = 20
LEAN_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xms16m"  # Quicker to start and smaller, but slower under load.


def jobs_on_hadoop(conf, count):
    """Their median, in milliseconds."""
    return json.loads(subprocess.check_output([*peers.PEER, "one-job", conf, "--jobs", str(count)]))["median_ms"]


@row("one-job")
def one_job():
    with peers.own_network_with_hadoop():
        with running() as (_, cluster), peers.hyperqueue() as hyperqueue:
            in_a_row = [1000 * run_true(cluster) for _ in range(4 * JOBS)]
            hyperqueues_in_a_row = [1000 * hyperqueue(1) for _ in range(JOBS)]
            ours, hyperqueues = [], []
            for _ in range(JOBS):
                time.sleep(PAUSE)
                ours.append(1000 * run_true(cluster))
                time.sleep(PAUSE)
                hyperqueues.append(1000 * hyperqueue(1))
        with peers.hadoop() as (conf, _):
            hadoops = jobs_on_hadoop(conf, 31)
    yield result("after a rest", ours, "ms", hyperqueues, "HyperQueue", target=1)
    yield result("after a rest, beside Hadoop", ours, "ms", hadoops, "Hadoop, 10 ms heartbeats", target=25)
    yield result("one after another", in_a_row, "ms", hyperqueues_in_a_row, "HyperQueue, which pauses")


def idle_mebibytes(processes):
    """Proportional and resident. The first counts a page once, however many of them share it."""
    time.sleep(IDLE)
    sizes = [process.memory_full_info() for process in processes]
    return sum(size.pss for size in sizes) / 2**20, sum(size.rss for size in sizes) / 2**20


def start_treadle():
    with new_home() as home:
        (seconds,) = timed(lambda: home.treadle("run", "--", "/bin/true"), 1)
        everyone = psutil.process_iter(["environ"])
        ours = [each for each in everyone if (each.info["environ"] or {}).get("TREADLE_HOME") == str(home.path)]
        if len(ours) != 3:
            raise RuntimeError(f"Expected a manager, an agent and a keeper, not {ours}")
        return seconds, *idle_mebibytes(ours)


def start_hadoop(jvm_options):
    began = time.perf_counter()
    with patch.dict(os.environ, JAVA_TOOL_OPTIONS=jvm_options), peers.hadoop() as (conf, daemons):
        jobs_on_hadoop(conf, 1)
        return time.perf_counter() - began, *idle_mebibytes(psutil.Process(each.pid) for each in daemons.values())


@row("start")
def start():
    cases = [
        ("nothing to the first job's end", "s", 10),
        ("idle PSS", "MiB", 5),
        ("idle RSS", "MiB", None),
    ]
    with peers.own_network_with_hadoop():
        ours = list(zip(*(start_treadle() for _ in range(5)), strict=True))
        for variant, jvm_options in [("", ""), (", lean JVMs", LEAN_JVM)]:
            hadoops = zip(*(start_hadoop(jvm_options) for _ in range(2)), strict=True)
            for (case, unit, target), our, their in zip(cases, ours, hadoops, strict=True):
                yield result(case + variant, our, unit, their, f"Hadoop{variant}", target=target)


@row("ls")
def listing():
    with peers.own_network_with_hadoop(), running() as (home, cluster), peers.hadoop() as (conf, _):
        for _ in range(LISTED):
            cluster.submit(["/bin/true"], hold=True)
        jobs_on_hadoop(conf, 3)
        command = peers.peer_cluster.client("application", ["-list", "-appStates", "ALL"], conf)
        env = os.environ | {"JAVA_TOOL_OPTIONS": LEAN_JVM}
        hadoops = timed(lambda: subprocess.run(command, env=env, check=True, capture_output=True), 9, 1000)
        ours = timed(lambda: home.treadle("ls"), 21, 1000)
    yield result(f"treadle ls, with {LISTED} jobs", ours, "ms", hadoops, "yarn application -list, with 3", target=5)
