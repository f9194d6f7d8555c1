"""Holds `treadle simulate` against Hadoop's recorded answers."""

import json
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from oracle import Json

SLACK_TASKS, SLACK_SHARE = 4, 0.02


def differences(treadle: str, file: Path, answer: Json) -> Iterator[str]:
    check = subprocess.run([treadle, "config", "check", file], capture_output=True, text=True, check=False)
    if "Traceback" in check.stderr:
        yield "config check ends in a traceback"
    elif "refused" in answer:
        if check.returncode == 0 and file.name.startswith("broken-"):
            yield f"loads, though it is broken: {answer['refused']}"
    elif check.returncode:
        yield f"refused, though Hadoop loads it: {check.stderr.strip()[-200:]}"
    else:
        for name, case in answer["cases"].items():
            yield from (f"{name}: {difference}" for difference in case_differences(case, simulate(treadle, file, case)))


def simulate(treadle: str, file: Path, case: Json) -> Json:
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as scenario:
        scenario.write(as_toml(case))
        scenario.flush()
        command = [treadle, "simulate", scenario.name, "--config", file, "--json"]
        output = subprocess.run(command, capture_output=True, check=True).stdout
    return {job["name"]: job for job in json.loads(output)["jobs"]}


def case_differences(case: Json, ours: Json) -> Iterator[str]:
    """Treadle may refuse at submit a job that Hadoop accepts but can never run."""
    served = {theirs["queue"] for theirs in case["hadoop"].values() if theirs.get("tasks")}
    expected: Counter[tuple[str, ...]] = Counter()
    actual: Counter[tuple[str, ...]] = Counter()
    for job in case["job"]:
        theirs, mine = case["hadoop"][job["name"]], ours[job["name"]]
        who = f"{job['name']} ({job['user']} to {job.get('queue', 'no queue')})"
        if "rejected" in theirs:
            if mine["state"] != "rejected":
                yield f"{who} is accepted; Hadoop says: {theirs['rejected']}"
        elif mine["state"] == "rejected":
            if theirs["queue"] in served and "ask_refused" not in theirs:
                yield f"{who} is rejected ({mine['reason']}); Hadoop accepts it"
        elif mine["queue"] != theirs["queue"]:
            yield f"{who} lands in {mine['queue']}; in Hadoop, {theirs['queue']}"
        else:
            for holder in [("the cluster",), (mine["queue"],), (mine["queue"], job["user"])]:
                expected[holder] += theirs["master"] + theirs["tasks"]
                actual[holder] += sum(run["end"] is None for run in mine["runs"])
    for holder, count in expected.items():
        starved = holder[-1] in served and not actual[holder]
        if starved or abs(actual[holder] - count) > max(SLACK_TASKS, SLACK_SHARE * count):
            yield f"{', user '.join(holder)} runs {actual[holder]}; in Hadoop, {count}"


def as_toml(case: Json) -> str:
    """The case as a scenario for `treadle simulate --config FILE`. Its tasks outlast it."""

    def value(item: Any) -> str:
        if isinstance(item, dict):
            return "{" + ", ".join(f"{key} = {value(inner)}" for key, inner in item.items()) + "}"
        return "[" + ",\n".join(map(value, item)) + "]" if isinstance(item, list) else json.dumps(item)

    return (
        f"until = 1\nnode = {value(case['node'])}\njob = {value([job | {'duration': 3600} for job in case['job']])}\n"
    )
