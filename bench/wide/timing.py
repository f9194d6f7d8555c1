"""Times each case on a cluster of the usual size, and on one of ten times that."""

import inspect
import resource
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial

import psutil

import treadle
from bench.wide import cases
from bench.wide.meter import mebibytes, peak, reset_peak
from bench.wide.world import world_of

SCALE = 10
_TRIES, _ENOUGH_MS = 3, 60
_NOISE_MS, _NOISE_MIB = 10, 5
# A child's own account of its peak, since `ru_maxrss` begins at that of its parent.
_COMMAND = (
    "import atexit, sys; atexit.register(lambda: sys.stderr.write(open('/proc/self/status').read()));"
    "from treadle.cli.main import main; main()"
)


def _command(world, text):
    arguments = [sys.executable, "-c", _COMMAND, *(word.format_map(world) for word in text.split())]

    def run():
        options = {"env": world.site.env, "cwd": world.site.folder, "text": True}
        done = subprocess.run(
            arguments, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, **options
        )
        if done.returncode:
            raise RuntimeError(f"treadle {text}: {done.stderr[:1000]}")
        return mebibytes("VmHWM", done.stderr)

    return run


def _in_this_process(action):
    before = reset_peak()
    action()
    return peak() - before


def _call(world, function):
    return partial(
        _in_this_process, partial(function, *(world[name] for name in inspect.signature(function).parameters))
    )


def _page(world, address):
    return partial(_in_this_process, partial(world.tab.page, address.format_map(world)))


def _every_case():
    """Its name, whether its work grows, and what prepares it."""
    for name, (grows, function) in cases.CALLS.items():
        yield name, grows, partial(_call, function=function)
    for text, grows in cases.COMMANDS.items():
        yield f"treadle {text}", grows, partial(_command, text=text)
    for address, grows in cases.PAGES.items():
        yield f"page {address}", grows, partial(_page, address=address)


def _client_seconds():
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _workers(world):
    """The CPU time of each of the manager's processes for forecasts and reports."""
    found = {}
    for child in world.manager.children():
        with suppress(psutil.NoSuchProcess):
            found[child.pid] = sum(child.cpu_times()[:2])
    return found


def _once(world, action):
    world.ask("begin")
    workers, client, began = _workers(world), _client_seconds(), time.perf_counter()
    try:
        memory, gave_up = action(), False
    except (RuntimeError, treadle.Refused) as error:
        if "was given up" not in str(error):
            raise
        memory, gave_up = 0, True
    figures = {"ms": 1000 * (time.perf_counter() - began), "client_ms": 1000 * (_client_seconds() - client)}
    of_manager, routes = world.ask("end")
    figures["workers_ms"] = 1000 * sum(now - workers.get(pid, 0) for pid, now in _workers(world).items())
    return figures | of_manager | {"client_mib": memory, "gave_up": gave_up}, routes


def _measure(world, prepare):
    """A quick case is repeated. Its least times count, and its most memory."""
    tries = []
    while len(tries) < _TRIES and sum(_cpu_ms(figures) for figures, _ in tries) < _ENOUGH_MS:
        tries.append(_once(world, prepare(world)))
    best = {key: (min if key.endswith("ms") else max)(each[key] for each, _ in tries) for key in tries[0][0]}
    return best, min(tries, key=lambda each: each[0]["ms"])[1]


def at_scale(scale):
    """The figures of each case; and for each route, the time of its slowest request inside the manager."""
    figures, routes = {}, {}
    with world_of(scale) as world:
        for name, _, prepare in _every_case():
            figures[name], reached = _measure(world, prepare)
            routes |= {route: ms for route, ms in reached.items() if ms > routes.get(route, 0)}
    return figures, routes


def _cpu_ms(figures):
    return figures["client_ms"] + figures["manager_ms"] + figures["workers_ms"]


def _growth(small, large, grows, start_ms):
    """Of CPU time and of memory, over that of the work: above 1, they grow faster. Small figures count as noise."""
    work = SCALE if grows else 1
    memory = [max(each["client_mib"] + each["manager_mib"], _NOISE_MIB) for each in (small, large)]
    return {
        "growth": (_cpu_ms(large) - start_ms) / max(_cpu_ms(small) - start_ms, _NOISE_MS) / work,
        "memory_growth": memory[1] / memory[0] / work,
    }


def every_figure():
    """By case and by route: its figures on the large cluster, with those on the usual one under `usual`."""
    if missing := cases.missing_cases():
        raise RuntimeError(f"Give each of these a case, or a reason, in bench/wide/cases.py: {', '.join(missing)}.")
    small, small_routes = at_scale(1)
    if missing := sorted(cases.routes() - small_routes.keys()):
        raise RuntimeError(f"No case in bench/wide/cases.py reaches {', '.join(missing)}.")
    large, large_routes = at_scale(SCALE)
    # The start of Python would hide a command's growth.
    commands, found = {f"treadle {text}" for text in cases.COMMANDS}, {}
    start_ms = min(small[name]["client_ms"] for name in commands)
    for name, grows, _ in _every_case():
        growth = _growth(small[name], large[name], grows, start_ms if name in commands else 0)
        found[name] = large[name] | growth | {"usual": small[name]}
    return found, {
        route: {"ms": large_routes[route], "usual": {"ms": small_routes[route]}} for route in sorted(cases.routes())
    }
