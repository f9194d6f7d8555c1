"""Real managers, agents and commands, with the store on."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import treadle
from bench.result import result, row, timed

TREADLE = str(Path(sys.executable).with_name("treadle"))


def median_seconds(work, times):
    return statistics.median(timed(work, times))


class Home:
    def __init__(self, path):
        self.path = path
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("TREADLE_")}
        self.env["TREADLE_HOME"] = str(path)

    def treadle(self, *arguments):
        subprocess.run([TREADLE, *arguments], env=self.env, check=True, stdin=subprocess.DEVNULL, capture_output=True)


def folder_on_disk():
    """/tmp may be in memory, where a sync costs nothing."""
    return tempfile.TemporaryDirectory(dir="/var/tmp")


@contextmanager
def new_home():
    with folder_on_disk() as folder:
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


def run_true(cluster, **options):
    """Seconds from submit to finished."""
    began = time.perf_counter()
    if cluster.submit(["/bin/true"], **options).wait() != 0:
        raise RuntimeError("/bin/true failed")
    return time.perf_counter() - began


@row("apply")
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
        samples = timed(lambda: home.treadle("config", "apply", str(files.pop())), len(files), 1000)
    yield result("5,000 queues", samples, "ms")
