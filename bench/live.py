"""Real managers, agents and commands, with the store on. Times are wall-clock medians, in seconds."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import treadle

TREADLE = str(Path(sys.executable).with_name("treadle"))
ARRAY_TASKS = 2000


def median_seconds(work, times):
    samples = []
    for _ in range(times):
        began = time.perf_counter()
        work()
        samples.append(time.perf_counter() - began)
    return statistics.median(samples)


class Home:
    def __init__(self, path):
        self.path = path
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("TREADLE_")}
        self.env["TREADLE_HOME"] = str(path)

    def treadle(self, *arguments):
        subprocess.run([TREADLE, *arguments], env=self.env, check=True, stdin=subprocess.DEVNULL, capture_output=True)


@contextmanager
def new_home():
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder, "home"))
        try:
            yield home
        finally:
            home.treadle("down")


@contextmanager
def running():
    with new_home() as home:
        home.treadle("up", "--cpus", "16", "--memory", "16G")
        with treadle.connect(home=home.path) as cluster:
            yield home, cluster


def _run(cluster, **options):
    if cluster.submit(["/bin/true"], **options).wait() != 0:
        raise RuntimeError("/bin/true failed")


def _bare_spawns():
    for _ in range(ARRAY_TASKS):
        os.waitpid(os.posix_spawn("/bin/true", ["/bin/true"], os.environb), 0)


def array():
    """Tasks a second: ours on 16 slots, and a bare serial loop's."""
    with running() as (_, cluster):
        _run(cluster)
        ours = median_seconds(lambda: _run(cluster, tasks=ARRAY_TASKS), 5)
    return ARRAY_TASKS / ours, ARRAY_TASKS / median_seconds(_bare_spawns, 5)


def one_job():
    with running() as (_, cluster):
        return median_seconds(lambda: _run(cluster), 201)


def listing():
    with running() as (home, cluster):
        for _ in range(20):
            _run(cluster)
        return median_seconds(lambda: home.treadle("ls"), 21)


def first_job():
    samples = []
    for _ in range(5):
        with new_home() as home:
            samples.append(median_seconds(lambda: home.treadle("run", "--", "/bin/true"), 1))
    return statistics.median(samples)


def config_apply():
    """The whole command. Each run changes all 5,000 leaves, and 1,000 of them hold waiting jobs."""
    with running() as (home, cluster):
        files = [home.path.with_name(f"{weight}.toml") for weight in range(1, 7)]
        for weight, file in enumerate(files, start=1):
            queue = '[[queue]]\nname = "team{}.q{}"\nguarantee = "1%"\nweight = {}\n'
            file.write_text("".join(queue.format(index // 100, index, weight) for index in range(5000)))
        home.treadle("config", "apply", str(files.pop()))
        for index in range(0, 5000, 5):
            cluster.submit(["sleep", "1000"], queue=f"q{index}")
        return median_seconds(lambda: home.treadle("config", "apply", str(files.pop())), len(files))
