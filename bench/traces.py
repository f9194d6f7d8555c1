"""Published logs: the KTH log replayed, and Alibaba's GPU tasks packed. docs/traces.md states the methods."""

import csv
import gzip
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from bench.result import result, row
from treadle.core.cluster import Cluster
from treadle.model.errors import Refused
from treadle.model.events import Caller, Kill, NodeJoined, Snapshot, Submit
from treadle.model.settings import Settings
from treadle.sim.machines import parse_machines
from treadle.sim.traces.read import read_workload

FOLDER = Path(os.environ.get("TREADLE_TRACES", Path(__file__).parents[2] / "shared/corpus/traces"))
KTH = FOLDER / "kth-sp2-1996-cleaned.swf.gz"
EASY_SLOWDOWN, EASY_LONGEST_WAIT = 90.4, 262_194
SEEDS = range(42, 52)
DEMAND = 1.3


def replay(trace, order):
    """The summary of `treadle simulate --json`, and the seconds that the command took."""
    with tempfile.TemporaryDirectory() as folder, open(Path(folder, "result.json"), "w+b") as result:
        (config := Path(folder, "treadle.toml")).write_text(f'queue = [{{name = "default", order = "{order}"}}]')
        command = [Path(sys.executable).with_name("treadle"), "simulate", trace, "--config", config, "--json"]
        began = time.perf_counter()
        subprocess.run(command, stdout=result, stderr=subprocess.DEVNULL, check=True)
        seconds = time.perf_counter() - began
        result.seek(0)
        head = result.read(1000).decode()
        return json.JSONDecoder().raw_decode(head, head.index("{", 1))[0], seconds


def replay_kth_repeated(times):
    """The log, followed by itself."""
    lines = gzip.decompress(KTH.read_bytes()).decode().splitlines()
    jobs = [line.split() for line in lines if not line.startswith(";")]
    span = int(jobs[-1][1])
    with tempfile.NamedTemporaryFile("w") as file:
        file.writelines(f"{line}\n" for line in lines if line.startswith(";"))
        for turn in range(times):
            for number, (_, at, *rest) in enumerate(jobs, turn * len(jobs) + 1):
                file.write(f"{number} {int(at) + turn * span} {' '.join(rest)}\n")
        file.flush()
        return replay(file.name, "fifo")


def gpu_tasks(name):
    """The list without its times, so that the tasks that never ran are there too."""
    with open(FOLDER / f"openb_pod_list_{name}.csv") as whole, tempfile.NamedTemporaryFile("w") as cut:
        csv.writer(cut).writerows(fields[:6] for fields in csv.reader(whole))
        cut.flush()
        scenario, _ = read_workload(cut.name, nodes=[str(FOLDER / "openb_node_list_gpu_node.csv")])
    return [job.spec for job in scenario.jobs]


def packed_percent(tasks, seed):
    """Of all GPUs. Tasks come one at a time and never end; one that does not start at once is dropped."""
    nodes = parse_machines([str(FOLDER / "openb_node_list_gpu_node.csv")])
    total, dice = sum(node.total["gpus"] for node in nodes), random.Random(seed)
    arrivals = dice.sample(tasks, len(tasks))
    asked = sum(spec.size.get("gpus", 0) for spec in arrivals)
    while asked < DEMAND * total:
        arrivals.append(dice.choice(tasks))
        asked += arrivals[-1].size.get("gpus", 0)
    core, user = Cluster(Snapshot(settings=Settings()), 0.0), Caller("user")
    for node in nodes:
        core.apply(NodeJoined(0.0, node))
    for job, spec in enumerate(arrivals, 1):
        try:
            core.apply(Submit(0.0, user, job, spec))
        except Refused:
            continue
        while core.schedule():
            pass
        if not core.take_effects().launched:
            core.apply(Kill(0.0, user, job))
    return 100 * sum(run.size.get("gpus", 0) for run in core.runs.values()) / total


def mean_packed_percent(name):
    with ProcessPoolExecutor() as pool:
        return sum(pool.map(partial(packed_percent, gpu_tasks(name)), SEEDS)) / len(SEEDS)


@row("kth")
def kth():
    seconds = {}
    for order in ("fifo", "shortest"):
        summary, seconds[order] = replay(KTH, order)
        yield result(f"{order}, slowdown", summary["mean_bounded_slowdown"], "", EASY_SLOWDOWN, "EASY")
        yield result(f"{order}, longest wait", summary["longest_wait"], "s", EASY_LONGEST_WAIT, "EASY")
        yield result(f"{order}, replay", seconds[order], "s")
    yield result("ten times the jobs", replay_kth_repeated(10)[1], "s", 10 * seconds["fifo"], "ten replays")


@row("gpu-packing")
def gpu_packing():
    for name, published in [("default", 95.39), ("gpuspec33", 94.55)]:
        yield result(name, mean_packed_percent(name), "% of GPUs", published, "FGD", higher_is_better=True)
