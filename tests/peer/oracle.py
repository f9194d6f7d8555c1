"""Asks Hadoop's own schedulers what they do with a scheduler file. Each question is a Treadle scenario."""

import contextlib
import json
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from hadoop import java

Json = dict[str, Any]
NODE = {"name": "n", "cpus": 1000, "memory": "2000G"}  # One node to a partition, so that packing plays no part.
MASTER = {"cpus": 1, "memory": "2G"}
STRANGERS = ["u1", "u2", "u3", "u4"]
MOST_LEAVES, MOST_NAMES = 30, 8


@contextlib.contextmanager
def hadoop() -> Iterator[Callable[[Path, Json], Json]]:
    """One JVM for many questions; each gets a fresh ResourceManager."""
    with tempfile.TemporaryDirectory() as scratch:
        command = java("Oracle", log="OFF", flags=[f"-Djava.io.tmpdir={scratch}", "-XX:TieredStopAtLevel=1"])
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as jvm:

            def ask(file: Path, question: Json) -> Json:
                assert jvm.stdin and jvm.stdout
                scheduler = "fair" if b"<allocations" in file.read_bytes() else "capacity"
                print(
                    json.dumps({"scheduler": scheduler, "file": str(file.resolve())} | question),
                    file=jvm.stdin,
                    flush=True,
                )
                return dict(json.loads(jvm.stdout.readline()))

            yield ask


def check_form(scenario: Json) -> None:
    """Oracle.java reads only this much of a scenario, and must not ignore the rest silently."""
    size = {"cpus", "memory"}
    job_keys = {"name", "user", "tasks", "master"} | size
    parts = [(node, size, {"name", "partition"}) for node in scenario["node"]]
    parts += [(job, job_keys, {"queue", "partition", "groups", "duration"}) for job in scenario["job"]]
    parts += [(job["master"], size, set()) for job in scenario["job"] if "master" in job]
    for part, needed, optional in parts:
        if not needed <= part.keys() <= needed | optional:
            raise SystemExit(f"{part} needs {sorted(needed)}, and may also have {sorted(optional)}")
        if not isinstance(part["cpus"], int) or not re.fullmatch(r"\d+G", part["memory"]):
            raise SystemExit(f"{part}: give whole CPUs, and memory in whole G")


def examine(ask: Callable[[Path, Json], Json], file: Path) -> Json:
    """Whether the file loads and, if so, Hadoop's answer to each of the standard scenarios."""
    text = re.sub(r"<!--.*?-->|<description>.*?</description>", "", file.read_text(errors="replace"), flags=re.DOTALL)
    names = words(
        text,
        r"(?:acl_submit_applications|acl_administer_queue|queue-mappings)\s*</name>\s*<value>([^<]*)|<acl\w+>([^<]*)",
    )
    names = [name for name in names if name not in ("u", "g", "root") and "." not in name]
    found = ask(file, {"users": STRANGERS + names})
    if "refused" in found:
        return found
    leaves = dict(spread(sorted(found["leaves"].items()), MOST_LEAVES))
    partitions = words(text, r"accessible-node-labels\s*</name>\s*<value>([^<]*)")
    nodes = [NODE] + [NODE | {"name": f"n-{partition}", "partition": partition} for partition in partitions]
    cases = {
        name: {"node": nodes, "job": jobs}
        for name, jobs in scenarios(leaves, spread(names, MOST_NAMES), partitions)
        if jobs
    }
    for name, scenario in cases.items():
        answer = ask(file, scenario)
        if "refused" in answer:
            raise RuntimeError(f"{file.name} loaded once, but not for '{name}': {answer['refused']}")
        scenario["hadoop"] = answer["jobs"]
    return {"cases": cases}


def scenarios(
    leaves: dict[str, list[str]], names: list[str], partitions: list[str]
) -> Iterator[tuple[str, list[Json]]]:
    def numbered(jobs: list[Json]) -> list[Json]:
        return [
            {"name": f"j{index}", "groups": [job["user"]], "master": MASTER, "tasks": 2000} | MASTER | job
            for index, job in enumerate(jobs)
        ]

    def backlog(queues: list[str], users: int, **more: object) -> list[Json]:
        return [{"queue": queue, "user": user, **more} for queue in queues for user in leaves[queue][:users]]

    for leaf, _ in spread(list(leaves.items()), 4):
        yield f"{leaf} alone, one user", numbered(backlog([leaf], 1))
        yield f"{leaf} alone, four users", numbered(backlog([leaf], 4))
    yield "all, one user each", numbered(backlog(list(leaves), 1))
    yield "all, four users each", numbered(backlog(list(leaves), 4))
    yield "every second queue", numbered(backlog(list(leaves)[::2], 4))
    sizes = [{"cpus": 3, "memory": "2G"}, {"cpus": 1, "memory": "4G"}]
    yield (
        "unlike sizes",
        numbered([job for index, leaf in enumerate(leaves) for job in backlog([leaf], 4, **sizes[index % 2])]),
    )
    for partition in partitions:
        yield f"partition {partition}", numbered(backlog(list(leaves), 2, partition=partition))
    yield "many jobs", numbered(backlog(spread(list(leaves), 1), 1, tasks=1) * 150)
    targets = [{}, {"queue": "nowhere"}, *({"queue": leaf} for leaf in spread(list(leaves), 8))]
    yield "access", numbered([{"user": user, "tasks": 1} | target for user in ["u1", *names] for target in targets])


def words(text: str, pattern: str) -> list[str]:
    return sorted(
        {
            word
            for match in re.finditer(pattern, text)
            for word in re.findall(r"(?<![%\w])[A-Za-z][\w.-]*", match[match.lastindex or 0])
        }
    )


def spread(items: list[Any], most: int) -> list[Any]:
    return items if len(items) <= most else [items[index * len(items) // most] for index in range(most)]
