"""Runs the benchmarks, prints their table, and writes build/bench.json. Arguments name the rows to run."""

import gc
import importlib
import json
import multiprocessing.connection
import os
import pkgutil
import signal
import sys
import time
import traceback
from pathlib import Path

import bench
from bench import table
from bench.result import ROWS
from treadle.core import cluster

RESULTS = Path(__file__).parent.parent / "build/bench.json"
FIRST = ["core", "rpc", "one-job", "array", "start", "ls", "scale", "wide", "yarn-calls", "readers", "corners"]
LAST = ["pool", "spark", "mapreduce"]  # Most of their time is the start of JVMs.
MOST_SILENT_SECONDS, SECONDS_TO_TIDY = 600, 60


def import_rows():
    """Returns the modules that could not be imported."""
    broken = []
    for module in pkgutil.iter_modules(bench.__path__, "bench."):
        if module.name != "bench.__main__":
            try:
                importlib.import_module(module.name)
            except Exception:
                traceback.print_exc()
                broken.append(module.name)
    return broken


def measure(name, results):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell ignores it for what runs in the background.
    gc.set_threshold(20_000, 20, 100)  # As in the manager.
    for result in ROWS[name].figures():
        results.send({"row": name, **result})


def run(name, keep):
    """Whether the row got to its end. It has a process of its own, so that its heap and its faults stay there."""
    forking = multiprocessing.get_context("fork")
    reading, writing = forking.Pipe(duplex=False)
    process = forking.Process(target=measure, args=(name, writing))
    process.start()
    writing.close()
    patience = None if ROWS[name].only_when_named else MOST_SILENT_SECONDS
    while reading in (ready := multiprocessing.connection.wait([reading, process.sentinel], patience)):
        try:
            keep(reading.recv())
        except EOFError:
            break
    if not ready:
        print(f"The row {name} gave no figure in {patience} s, and is interrupted.", file=sys.stderr)
        os.kill(process.pid, signal.SIGINT)
    process.join(SECONDS_TO_TIDY)
    process.kill()
    process.join()
    return process.exitcode == 0


def main(names):
    failed = import_rows()
    if unknown := [name for name in names if name not in ROWS]:
        sys.exit(f"There is no row {unknown[0]}. The rows are: {', '.join(ROWS)}.")
    order = [*FIRST, *(name for name in ROWS if name not in FIRST + LAST), *LAST]
    usual = [name for name in order if name in ROWS and not ROWS[name].only_when_named]
    results, seconds = [], {}

    def keep(result):
        results.append(result)
        RESULTS.write_text(json.dumps(results, indent=1) + "\n")
        if "details" not in result:  # Those are too many to print.
            print(table.line(result), flush=True)

    RESULTS.parent.mkdir(exist_ok=True)
    RESULTS.write_text("[]\n")
    if cluster.__file__.endswith(".py"):
        print("The core is not compiled, so these are not the wheel's figures.")
    print(table.HEADING, flush=True)
    for name in names or usual:
        began = time.monotonic()
        if not run(name, keep):
            failed.append(name)
        seconds[name] = time.monotonic() - began
    print("\nFigures are medians; ± is half the distance between the quartiles. Above 1x, Treadle is ahead.")
    print("Seconds taken:", ", ".join(f"{name} {taken:.0f}" for name, taken in seconds.items()))
    print(table.targets_met(results))
    if failed:
        sys.exit(f"These failed, with the errors above: {', '.join(failed)}.")


if __name__ == "__main__":
    main(sys.argv[1:])
