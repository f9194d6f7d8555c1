"""The task and node lists of Alibaba's GPU trace of 2023."""

import math
from functools import partial
from typing import Final

from treadle.model.jobs import JobSpec
from treadle.model.resources import CPUS, GPUS, MEMORY, Resources
from treadle.model.units import MIB
from treadle.sim.traces.tables import Cells, Table, find_table
from treadle.sim.traces.trace import Skip, Trace

GPU_MODEL: Final = "gpu_model"


def read(lines: list[str]) -> Trace | None:
    if (table := _find(lines, "numgpu")) is None:
        return None
    trace = Trace("Alibaba's GPU list")
    return trace.read(table.rows, partial(_task, trace, table))


def _find(lines: list[str], telling: str) -> Table | None:
    if table := find_table(lines, lambda columns: {"cpumilli", "memorymib", telling} <= columns):
        table.require_unique()
        table.whole_numbers = True
    return table


def _size(table: Table, cells: Cells, gpus: float) -> Resources:
    size: Resources = {
        CPUS: table.amount(cells, "cpumilli") / 1000,
        MEMORY: int(table.amount(cells, "memorymib", 0) * MIB),
    }
    return size | {GPUS: gpus} if gpus else size


def _task(trace: Trace, table: Table, row: list[str]) -> None:
    cells = table.named(row)
    gpus = table.amount(cells, "numgpu")
    size = _size(table, cells, table.amount(cells, "gpumilli", 1000) / 1000 if gpus == 1 else gpus)
    models = "|".join(sorted({model.strip() for model in cells.get("gpuspec", "").split("|")} - {"", "nan"}))
    name = cells.get("name", f"task{trace.rows}")
    spec = JobSpec(name=name, size=size, require={GPU_MODEL: models} if models else {})
    if "creationtime" not in table.columns:
        trace.counted["have no times, so arrive a second apart and never end"] += 1
        trace.add(spec, len(trace.jobs))
        return
    if "scheduledtime" in table.columns and "scheduledtime" not in cells:
        raise Skip("it was never scheduled, so its run time is unknown")
    if "deletiontime" not in cells:
        trace.counted["have no deletion_time, so never end"] += 1
    created = table.amount(cells, "creationtime")
    began = table.amount(cells, "scheduledtime", created)
    trace.add(spec, created, table.amount(cells, "deletiontime", math.inf) - began, wait=began - created)


def node_list(lines: list[str]) -> Table | None:
    return _find(lines, "sn")


def node_entry(table: Table, cells: Cells) -> dict[str, object]:
    """As a [[node]] would be written."""
    size = _size(table, cells, table.amount(cells, "gpu", 0))
    attributes = {GPU_MODEL: cells["model"]} if "model" in cells else {}
    return {"name": cells.get("sn", ""), "attributes": attributes, **size, MEMORY: f"{size[MEMORY]}B"}
