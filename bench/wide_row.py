"""Row `wide`. bench/wide/ has the cluster, the cases and the timing."""

from bench.result import result, row

HELD_MS = 20
_SHOWN = 5


@row("wide")
def row_wide():
    from bench.wide.timing import every_figure

    cases, routes = every_figure()
    yield result("commands, calls and pages timed", len(cases), "")
    yield result("routes timed", len(routes), "")
    yield result(f"cases that hold the loop over {HELD_MS} ms", sum(x["held_ms"] > HELD_MS for x in cases.values()), "")
    yield result("cases that the manager gave up", sum(each["gave_up"] for each in cases.values()), "")
    for title, key, unit, limit in [
        ("held", "held_ms", "ms", HELD_MS),
        ("growth", "growth", "x its work's", None),
        ("memory growth", "memory_growth", "x its work's", None),
        ("slowest", "ms", "ms", None),
    ]:
        for name in sorted(cases, key=lambda name: -cases[name][key])[:_SHOWN]:
            yield result(f"{title}: {name}", cases[name][key], unit, limit, "aim" if limit else "")
    for name, figures in (cases | routes).items():
        yield result(name, figures["ms"], "ms") | {"details": figures}
