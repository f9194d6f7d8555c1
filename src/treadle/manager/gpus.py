"""Each GPU, with the jobs that hold it and its driver's last reading."""

from treadle.core.entities import Node
from treadle.manager.manager import Manager
from treadle.model.nodes import GpuReading
from treadle.model.resources import GPUS
from treadle.model.views import GpuInfo


def gpu_infos(manager: Manager, nodes: list[Node] | None = None) -> list[GpuInfo]:
    found = []
    for node in manager.core.nodes.values() if nodes is None else nodes:
        ids, readings = node.spec.gpu_ids, manager.links.gpu_readings(node.name)
        unread = GpuReading(model=node.attributes.get("gpu_model", ""))
        devices = [
            GpuInfo(
                node=node.name,
                index=index,
                id=ids[index] if index < len(ids) else str(index),
                granted=0.0,
                jobs={},
                reading=readings[index] if index < len(readings) else unread,
            )
            for index in range(len(node.devices))
        ]
        for run in node.runs.values() if devices else ():
            for index in run.gpus:
                devices[index].granted = round(devices[index].granted + min(run.size[GPUS], 1), 3)
                devices[index].jobs[run.job.id] = run.job.user
        found += [each for each in devices if each.jobs or each.index < node.resources.get(GPUS, 0)]
    return found
