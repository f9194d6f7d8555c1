"""The list of applications that YARN's ResourceManager serves at /ws/v1/cluster/apps."""

import math
import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Final

from treadle.model.jobs import JobSpec
from treadle.model.resources import CPUS, MEMORY
from treadle.model.units import MIB
from treadle.sim.traces.documents import Document, moment, number, objects, text_of
from treadle.sim.traces.tables import Table, find_table
from treadle.sim.traces.trace import NEVER_RAN, NOT_ENDED, Skip, Trace

_LARGEST_CONTAINER_MIB: Final = 8192  # By YARN's defaults.
_NUMBERS: Final = ("startedTime", "launchTime", "finishedTime", "elapsedTime", "memorySeconds", "vcoreSeconds")


def is_trace(first: Document) -> bool:
    return "apps" in first or "app" in first or {"id", "startedTime"} <= first.keys()


def _new_trace() -> Trace:
    return Trace("YARN's applications", sizes_are_means=True)


def read(documents: Iterable[Document]) -> Trace:
    trace = _new_trace()
    lists = (
        each for document in documents for each in (objects(document, "apps") if "apps" in document else [document])
    )
    apps = (app for each in lists for app in ([each] if "id" in each else objects(each, "app")))
    return trace.read(enumerate(apps, 1), partial(_app, trace), "application")


def read_xml(data: bytes, path: str) -> Trace | None:
    """What the ResourceManager gives a browser."""
    from treadle.config.yarn.markup import parse_xml, tag_of

    root = parse_xml(data, Path(path))
    if tag_of(root) not in ("apps", "app"):
        return None
    apps = [root] if tag_of(root) == "app" else root
    return read({"id": ""} | {tag_of(field): field.text for field in app} for app in apps)


def read_table(lines: list[str]) -> Trace | None:
    """With a row for each application, as `jq` or a spreadsheet's import makes it."""
    table = find_table(lines, lambda columns: {"startedtime", "finishedtime", "vcoreseconds"} <= columns)
    if table is None:
        return None
    table.whole_numbers = True
    trace = _new_trace()
    return trace.read(table.rows, partial(_row, trace, table))


def _row(trace: Trace, table: Table, row: list[str]) -> None:
    cells = table.named(row)
    if re.search(r"\de\+", cells.get("startedtime", ""), re.IGNORECASE):
        raise Skip("a spreadsheet has rounded its times; format them as whole numbers", cells["startedtime"])
    numbers = {key: table.amount(cells, key.lower()) for key in _NUMBERS if key.lower() in cells}
    _app(trace, {**cells, **numbers})


def _app(trace: Trace, app: Document) -> None:
    submitted, ended = moment(app, "startedTime"), number(app, "finishedTime", 0) / 1000
    if ended <= 0:
        raise Skip(NOT_ENDED)
    wait = max(number(app, "launchTime", 0) / 1000 - submitted, 0)
    ran = round((number(app, "elapsedTime", 0) / 1000 or ended - submitted) - wait, 3)
    mib_seconds, core_seconds = number(app, "memorySeconds"), number(app, "vcoreSeconds")
    if ran <= 0 or max(mib_seconds, core_seconds) <= 0:
        raise Skip(NEVER_RAN)
    # The list does not tell how its use rose and fell, so it holds its mean all along.
    mib, cores = mib_seconds / ran, core_seconds / ran
    tasks = max(math.ceil(cores - 0.001), math.ceil(mib / _LARGEST_CONTAINER_MIB), 1)
    spec = JobSpec(
        name=text_of(app, "id") or f"job{trace.rows}",
        queue=text_of(app, "queue") or None,
        size={CPUS: min(round(cores / tasks, 3), 1), MEMORY: round(mib / tasks) * MIB},
        tasks=tasks,
    )
    trace.add(spec, submitted, ran, user=text_of(app, "user"), wait=wait)
