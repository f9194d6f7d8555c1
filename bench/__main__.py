"""Runs the benchmarks, prints their table, and writes build/bench.json. Arguments name the rows to run."""

import gc
import json
import subprocess
import sys
from pathlib import Path

from bench import (
    commands,
    console,
    containment,
    core,
    files,
    live,
    mapreduce,
    planning,
    pools,
    recovery,
    reservations,
    rpc,
    sharing,
    soak,
    spark,
    traces,
)

ROOT = Path(__file__).parent.parent
RUNS = 3


def result(case, ours, unit, peer=None, beside="", higher_is_better=False):
    """A ratio above 1 means that Treadle is ahead of what stands beside it."""
    ratio = None if peer is None else ours / peer if higher_is_better else peer / ours
    return {"case": case, "ours": ours, "peer": peer, "ratio": ratio, "unit": unit, "beside": beside}


def hadoop_core(scheduler, shape):
    command = [sys.executable, ROOT / "tests/peer/peer", "core", scheduler, shape, "--runs", str(RUNS)]
    runs = [json.loads(line) for line in subprocess.check_output(command, text=True).splitlines()]
    return {phase: max(run[phase]["per_second"] for run in runs) for phase in ("fill", "churn")}


def row_core():
    for shape in ("even", "mixed"):
        runs = [core.ours(shape) for _ in range(RUNS)]
        for scheduler in ("capacity", "fair"):
            for phase, theirs in hadoop_core(scheduler, shape).items():
                ours = max(run[phase] for run in runs)
                yield result(f"{shape} {phase}", ours, "grants/s", theirs, f"Hadoop {scheduler}", higher_is_better=True)


def row_array():
    ours, bare = live.array()
    yield result("2,000 tasks", ours, "tasks/s", bare, "a bare spawn loop", higher_is_better=True)


def row_commands():
    for count in (100_000, 10_000):
        yield result(f"{count:,} accepted", 1000 * commands.accept(count), "ms")
    yield result("2,000 run, with their output", commands.run_rate(2000), "tasks/s")


def row_contained():
    rate, how = containment.limited_array()
    yield result(f"2,000 tasks, {how}", rate, "tasks/s")


def row_console():
    for case, figure, unit, without in console.figures():
        yield result(case, figure, unit, without, "with none", higher_is_better=True)


def row_queues():
    for case, few, many in [("5,000 siblings", [50], [5000]), ("50 x 100", [5, 10], [50, 100])]:
        yield result(case, sharing.grant_among_queues(many), "us/grant", sharing.grant_among_queues(few), "50 queues")


def row_crowd():
    def grant(rig):
        return min(sharing.churn(rig, 10_000, 1) for _ in range(RUNS))

    rig = sharing.crowded(1200, 1)
    alone = grant(rig)
    sharing.add_large_jobs(rig)
    yield result("100,000 large jobs ahead", grant(rig), "us/grant", alone, "without them")
    few = grant(sharing.crowded(1200, 100))
    rig = sharing.crowded(100_000, 10_000)
    yield result("100,000 jobs of 10,000 sizes", grant(rig), "us/grant", few, "1,200 jobs of 100")
    yield result("why, slowest of ten", sharing.why_ms(rig), "ms")


def row_mapreduce():
    cases = [("pi, 2 maps", "s"), ("shuffle CPU, a small request", "us"), ("shuffle CPU, a gigabyte", "ms")]
    for (case, unit), ours, hadoop in zip(cases, *mapreduce.ours_and_hadoops(), strict=True):
        yield result(case, ours, unit, hadoop, "Hadoop")


def row_spark():
    ours, hadoop = spark.ours_and_hadoops()
    yield result("two executors registered", ours, "s", hadoop, "Hadoop")


def row_rpc():
    for rate in rpc.RATES:
        ours, hadoop = rpc.ours_and_hadoops(rate)
        yield result(f"{rate:,} containers a second", ours, "us CPU", hadoop, "Hadoop capacity")


def row_pool():
    ours = pools.ready_on_treadle()
    for heartbeat_ms, beside in [(1000, "Hadoop"), (100, "Hadoop, heartbeats of 100 ms")]:
        yield result("16 workers ready", 1000 * ours, "ms", 1000 * pools.ready_on_hadoop(heartbeat_ms), beside)


def row_executor():
    for case, (ours, dasks) in pools.call_costs().items():
        yield result(case, 1000 * ours, "ms", 1000 * dasks, "Dask")


def row_failover():
    slowest, median = recovery.failover()
    yield result("kill to a new job's end, worst", slowest, "s")
    yield result("the same, median", median, "s")


def row_restart():
    wall, cpu = recovery.restart()
    yield result("100,000 live, 1,000,000 ended", wall, "s")
    yield result("the same, in CPU time", cpu, "s")


def row_soak():
    jobs, processes = soak.soak()
    yield result(f"jobs in {soak.MINUTES} minutes", jobs, "")
    for name, (early, late) in processes.items():
        for unit, before, after in zip(("MiB", "files", "threads"), early, late, strict=True):
            yield result(f"{name}, last quarter", after, unit, before, "second quarter")


def row_kth():
    seconds = {}
    for order in ("fifo", "shortest"):
        summary, seconds[order] = traces.replay(traces.KTH, order)
        yield result(f"{order}, slowdown", summary["mean_bounded_slowdown"], "", traces.EASY_SLOWDOWN, "EASY")
        yield result(f"{order}, longest wait", summary["longest_wait"], "s", traces.EASY_LONGEST_WAIT, "EASY")
        yield result(f"{order}, replay", seconds[order], "s")
    yield result("ten times the jobs", traces.replay_kth_repeated(10)[1], "s", 10 * seconds["fifo"], "ten replays")


def row_gpu_packing():
    for name, published in [("default", 95.39), ("gpuspec33", 94.55)]:
        yield result(name, traces.mean_packed_percent(name), "% of GPUs", published, "FGD", higher_is_better=True)


ROWS = {
    "core": row_core,
    "array": row_array,
    "commands": row_commands,
    "contained": row_contained,
    "files": lambda: [result(*figure) for figure in files.figures()],
    "one-job": lambda: [result("submit to finished", 1000 * live.one_job(), "ms")],
    "start": lambda: [result("first job from nothing", 1000 * live.first_job(), "ms")],
    "ls": lambda: [result("treadle ls", 1000 * live.listing(), "ms")],
    "queues": row_queues,
    "apply": lambda: [result("5,000 queues", 1000 * live.config_apply(), "ms")],
    "crowd": row_crowd,
    "console": row_console,
    "preemption": lambda: [result(case, ms, "ms") for case, ms in sharing.preemption_ms().items()],
    "planner": lambda: [result(case, ms, "ms") for n in (500, 5000) for case, ms in reservations.planner_ms(n).items()],
    "usage": lambda: [result(case, ms, "ms") for n in (10**5, 10**6) for case, ms in planning.usage_ms(n).items()],
    "plan": lambda: [result(f"{n:,} waiting jobs", planning.plan_ms(n), "ms") for n in (2000, 20_000)],
    "kth": row_kth,
    "gpu-packing": row_gpu_packing,
    "spark": row_spark,
    "mapreduce": row_mapreduce,
    "rpc": row_rpc,
    "pool": row_pool,
    "executor": row_executor,
    "failover": row_failover,
    "restart": row_restart,
    "soak": row_soak,
}


def main(names):
    if unknown := [name for name in names if name not in ROWS]:
        sys.exit(f"There is no row {unknown[0]}. The rows are: {', '.join(ROWS)}.")
    gc.set_threshold(20_000, 20, 100)  # As in the manager.
    results = []
    for name in names or [name for name in ROWS if name != "soak"]:  # That takes 20 minutes.
        for each in ROWS[name]():
            results.append({"row": name, **each})
            beside = f"  {each['ratio']:.2f}x {each['beside']} ({each['peer']:,.0f})" if each["ratio"] else ""
            print(f"{name:11}{each['case']:30}{each['ours']:10,.1f} {each['unit']:9}{beside}", flush=True)
    (ROOT / "build").mkdir(exist_ok=True)
    (ROOT / "build/bench.json").write_text(json.dumps(results, indent=1) + "\n")


main(sys.argv[1:])
