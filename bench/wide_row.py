"""Row `wide`. bench/wide/ has the cluster, the cases and the timing."""

from bench.result import result, row

HELD_MS, MOST_GROWTH = 20, 2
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
        ("growth", "growth", "x its work's", MOST_GROWTH),
        ("memory growth", "memory_growth", "x its work's", MOST_GROWTH),
        ("slowest", "ms", "ms", None),
    ]:
        judged = {"peer": limit, "beside": "limit", "target": 1} if limit else {}
        for place, name in enumerate(sorted(cases, key=lambda name: -cases[name][key])):
            if place < _SHOWN or (limit and cases[name][key] > limit):
                yield result(f"{title}: {name}", cases[name][key], unit, **judged)
    for name, figures in (cases | routes).items():
        yield result(name, figures["ms"], "ms") | {"details": figures}
