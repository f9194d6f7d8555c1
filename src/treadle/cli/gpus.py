"""`treadle nodes --gpus`."""

from treadle.cli.output import print_json, print_table, say
from treadle.model.units import format_size
from treadle.model.views import GpuInfo


def print_gpus(gpus: list[GpuInfo], as_json: bool) -> None:
    if as_json:
        print_json(gpus)
    elif gpus:
        print_table(["NODE", "GPU", "MODEL", "MEMORY", "USE", "GRANTED", "OWNER"], map(_row, gpus))
    else:
        say("No node offers a GPU.")


def _row(gpu: GpuInfo) -> tuple[object, ...]:
    reading = gpu.reading
    memory = reading.memory and f"{format_size(reading.memory_used or 0)}/{format_size(reading.memory)}"
    use = None if reading.busy_percent is None else f"{reading.busy_percent}%"
    owners = [f"{user} (job {job})" for job, user in gpu.jobs.items()]
    owners += [f"withheld for {holder}" for holder in reading.foreign]
    return gpu.node, gpu.index, reading.model or None, memory, use, f"{gpu.granted:g}", ", ".join(owners) or None
