"""Makes the pictures in docs/images again: `python -m tools.screenshots`. It needs Chromium and the extra `slow`.

They show a real manager with real agents, all on this machine. The agents claim more than it has, and tasks only sleep.
"""

import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import treadle
from tests.console.browser import chromium
from tests.harness import Site

IMAGES = Path(__file__).parent.parent / "docs/images"
CONFIG = """
admins = ["operator"]
queue = [
    { name = "prod", guarantee = "45%" },
    { name = "prod.etl", guarantee = "60%" },
    { name = "prod.reports", guarantee = "40%", max_running_jobs = 2 },
    { name = "research", guarantee = "30%" },
    { name = "research.training", guarantee = "70%" },
    { name = "research.notebooks", guarantee = "30%", limit = "60%" },
    { name = "adhoc", guarantee = "10%", limit = { cpus = 64 } },
    { name = "booked", guarantee = "15%", reservable = true },
]
[scheduler]
grace = "1s"
"""
SHARD = """
echo "shard $TREADLE_TASK_INDEX of $TREADLE_TASK_COUNT: reading events/day=14"
for step in $(seq 1 3); do echo "batch $step: $((step * 41873)) rows written"; [ $step = 2 ] && echo 'warning: 3 rows have no timestamp' >&2; done
sleep $((4 + TREADLE_TASK_INDEX * 7 % 13))
[ $((TREADLE_TASK_INDEX % 160)) != 17 ] || { echo 'error: the input is truncated' >&2; exit 3; }
"""  # noqa: E501
# Seconds to wait first, user, queue, name, the tasks' seconds or script, and further options.
WORK = [
    (0, "analyst", "adhoc", "churn-query", 26, {"tasks": 6, "cpus": 2}),
    (3, "ml-team", "notebooks", "jupyter", 3000, {"cpus": 8, "memory": "48G", "port": True}),
    (3, "ml-team", "training", "train-ranker", 3000, {"tasks": 3, "cpus": 8, "gpus": 2, "time_limit": "3h"}),
    (4, "finance", "reports", "revenue-daily", 3000, {"tasks": 2, "cpus": 4, "time_limit": "50m"}),
    (4, "ml-team", "training", "feature-sweep", 21, {"tasks": 10, "cpus": 4, "time_limit": "1h"}),
    (6, "data-eng", "etl", "ingest-events", SHARD, {"tasks": 330, "max_parallel": 40, "cpus": 2, "memory": "2G"}),
    (6, "analyst", "adhoc", "export-cohorts", "echo 'no such table: cohorts' >&2; exit 1", {}),
    (2, "finance", "reports", "forecast-q3", 3000, {"tasks": 3, "cpus": 4, "time_limit": "2h"}),
    (8, "analyst", "adhoc", "backfill-sessions", 3000, {"tasks": 14, "cpus": 4, "time_limit": "4h"}),
    (4, "finance", "reports", "audit-ledger", 3000, {"cpus": 4, "time_limit": "30m"}),
    (3, "ml-team", "training", "finetune-large", 3000, {"cpus": 16, "gpus": 4, "time_limit": "6h"}),
    (2, "data-eng", "etl", "publish-tables", 60, {"after": "ingest-events"}),
]


def start_nodes(site):
    site.start_manager("--config", site.write("treadle.toml", CONFIG))
    racks = {"rack-a": ["cpu-01", "cpu-02", "cpu-03"], "rack-b": ["cpu-04", "cpu-05"], "rack-g": ["gpu-01", "gpu-02"]}
    for rack, names in racks.items():
        options = ["--rack", rack, "--memory", "128G", "--shared-account", "--no-cgroups"]
        site.env["CUDA_VISIBLE_DEVICES"] = "0,1,2,3" if rack == "rack-g" else ""
        site.start_agents(*names, cpus=32, options=[*options, "--gpus", 4 if rack == "rack-g" else 0])


def log_in(site, stack, user):
    return stack.enter_context(treadle.connect(token=site.cluster.create_token(user).token))


def start_work(site, stack):
    users = {user: log_in(site, stack, user) for user in {user for _, user, *_ in WORK}}
    book = {"queue": "booked", "cpus": 4, "memory": "16G"}
    users["ml-team"].reserve(name="nightly-eval", start="+5h", duration="3h", tasks=8, every="1d", times=3, **book)
    users["ml-team"].reserve(name="paper-deadline", start="+34h", duration="14h", tasks=4, **book)
    script = site.write("ingest", f"#!/bin/sh\n{SHARD}")
    script.chmod(0o755)
    surroundings = {"cwd": "/", "env": {"PATH": f"{site.folder}:/usr/bin:/bin"}, "clean_env": True}
    for pause, user, queue, name, task, options in WORK:
        time.sleep(pause)
        command = ["sleep", str(task)] if isinstance(task, int) else ["sh", "-c", task]
        command = ["ingest", "--day", "14"] if task is SHARD else command
        users[user].submit(command, name=name, queue=queue, **surroundings, **options)
    site.agents["cpu-05"].terminate()
    time.sleep(5)


def main():
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as site, ExitStack() as stack:
        start_nodes(site)
        start_work(site, stack)
        link, browser = log_in(site, stack, "operator").console_link().url, stack.enter_context(chromium())
        page = browser.new_page(viewport={"width": 1280, "height": 900}, locale="en-GB")
        page.goto(link)
        page.get_by_text("Waiting longest").wait_for()
        page.evaluate("document.fonts.ready")
        page.screenshot(path=IMAGES / "overview.png")
        page.emulate_media(color_scheme="dark")
        page.goto(f"{link.partition('#')[0]}jobs/ingest-events")
        page.get_by_text("batch 3").wait_for()
        page.get_by_text("Working it out").wait_for(state="detached")
        page.screenshot(path=IMAGES / "job.png")


if __name__ == "__main__":
    main()
