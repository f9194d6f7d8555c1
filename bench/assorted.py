"""Rows whose modules do not declare them. A module that declares a row of the same name takes its place."""

from bench import (
    console,
    mapreduce,
    planning,
    pools,
    recovery,
    reservations,
    rpc,
    sharing,
    soak,
)
from bench.result import result, row

RUNS = 3


@row("console")
def row_console():
    for case, figure, unit, without in console.figures():
        yield result(case, figure, unit, without, "with none", higher_is_better=True)


@row("queues")
def row_queues():
    for case, few, many in [("5,000 siblings", [50], [5000]), ("50 x 100", [5, 10], [50, 100])]:
        yield result(case, sharing.grant_among_queues(many), "us/grant", sharing.grant_among_queues(few), "50 queues")


@row("crowd")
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


@row("mapreduce")
def row_mapreduce():
    cases = [("pi, 2 maps", "s"), ("shuffle CPU, a small request", "us"), ("shuffle CPU, a gigabyte", "ms")]
    for (case, unit), ours, hadoop in zip(cases, *mapreduce.ours_and_hadoops(), strict=True):
        yield result(case, ours, unit, hadoop, "Hadoop")


@row("rpc")
def row_rpc():
    for rate in rpc.RATES:
        ours, hadoop = rpc.ours_and_hadoops(rate)
        yield result(f"{rate:,} containers a second", ours, "us CPU", hadoop, "Hadoop capacity")


@row("pool")
def row_pool():
    ours = pools.ready_on_treadle()
    for heartbeat_ms, beside in [(1000, "Hadoop"), (100, "Hadoop, heartbeats of 100 ms")]:
        yield result("16 workers ready", 1000 * ours, "ms", 1000 * pools.ready_on_hadoop(heartbeat_ms), beside)


@row("executor")
def row_executor():
    for case, (ours, dasks) in pools.call_costs().items():
        yield result(case, 1000 * ours, "ms", 1000 * dasks, "Dask")


@row("failover")
def row_failover():
    slowest, median = recovery.failover()
    yield result("kill to a new job's end, worst", slowest, "s")
    yield result("the same, median", median, "s")


@row("restart")
def row_restart():
    wall, cpu = recovery.restart()
    yield result("100,000 live, 1,000,000 ended", wall, "s")
    yield result("the same, in CPU time", cpu, "s")


@row("soak", only_when_named=True)
def row_soak():
    jobs, processes = soak.soak()
    yield result(f"jobs in {soak.MINUTES} minutes", jobs, "")
    for name, (early, late) in processes.items():
        for unit, before, after in zip(("MiB", "files", "threads"), early, late, strict=True):
            yield result(f"{name}, last quarter", after, unit, before, "second quarter")


@row("preemption")
def row_preemption():
    return [result(case, ms, "ms") for case, ms in sharing.preemption_ms().items()]


@row("planner")
def row_planner():
    return [result(case, ms, "ms") for n in (500, 5000) for case, ms in reservations.planner_ms(n).items()]


@row("usage")
def row_usage():
    return [result(case, ms, "ms") for n in (10**5, 10**6) for case, ms in planning.usage_ms(n).items()]


@row("plan")
def row_plan():
    return [result(f"{n:,} waiting jobs", planning.plan_ms(n), "ms") for n in (2000, 20_000)]
