"""Two queues share this machine: one borrows what the other leaves idle, and gives it back when that is needed."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import treadle

CONFIG = """\
[scheduler]
grace = "2s"

[[queue]]
name = "prod"
guarantee = "75%"

[[queue]]
name = "research"
guarantee = "25%"
"""


def tell(text: str) -> None:
    print(f"\n# {text}", flush=True)


def command(line: str) -> None:
    print(f"\n$ treadle {line}", flush=True)
    subprocess.run([sys.executable, "-m", "treadle", *shlex.split(line)], stderr=subprocess.STDOUT, check=True)


def until_running(**tasks_by_job: int) -> None:
    give_up = time.monotonic() + 15
    with treadle.connect() as cluster:
        while any(cluster.job(name).info.running != count for name, count in tasks_by_job.items()):
            if time.monotonic() > give_up:
                sys.exit(f"The running tasks did not come to {tasks_by_job}.")
            time.sleep(0.05)


def story() -> None:
    tell("prod is guaranteed 75% of four CPUs, and research 25%.")
    Path("treadle.toml").write_text(CONFIG)
    command("up --config treadle.toml --cpus 4 --memory 4G")

    tell("prod is idle, so research may borrow the whole machine.")
    command("submit --queue research --name sweep --tasks 8 --time-limit 1m -- sleep 50")
    until_running(sweep=4)
    command("queues")

    tell("Now prod has work. Three borrowed tasks get SIGTERM, and will run again later.")
    command(
        "submit --queue prod --name etl --tasks 3 --time-limit 20s -- sh -c 'echo part $TREADLE_TASK_INDEX; sleep 4'"
    )
    until_running(etl=3, sweep=1)
    command("queues")
    command("show sweep --tasks")

    tell("Every wait has a reason.")
    command("why sweep")

    tell("When prod is done, research borrows again.")
    command("wait etl")
    command("logs etl")
    until_running(sweep=4)
    command("ls")


def main() -> None:
    for name in [name for name in os.environ if name.startswith("TREADLE_")]:
        del os.environ[name]
    with tempfile.TemporaryDirectory(prefix="treadle-demo-") as folder:
        os.chdir(folder)
        os.environ["TREADLE_HOME"] = f"{folder}/home"
        # Named outright, so that a site's client.toml cannot send the demo's jobs to a real cluster.
        os.environ["TREADLE_URL"] = f"unix://{folder}/home/manager.sock"
        try:
            story()
        finally:
            command("down")


if __name__ == "__main__":
    main()
