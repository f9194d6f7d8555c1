"""What this machine has to offer."""

import logging
import os
import random
import socket
from collections.abc import Container
from contextlib import suppress
from typing import Final, NamedTuple

from treadle.agent.accounts import Accounts
from treadle.agent.options import AgentOptions
from treadle.agent.system import SYSTEM
from treadle.model.errors import Invalid
from treadle.model.nodes import NodeSpec
from treadle.model.resources import CPUS, GPUS, MEMORY, MOST_GPUS_ON_A_NODE, check_resources
from treadle.model.units import MIB

_GANG_PORTS: Final = range(20000, 32768)  # Below those that kernels give to outgoing connections.

log = logging.getLogger(__name__)


class Gpu(NamedTuple):
    id: str  # A UUID, since CUDA and the driver may number devices differently.
    model: str


def describe_node(options: AgentOptions, name: str, accounts: Accounts) -> NodeSpec:
    gpus = choose_gpus([] if options.gpus == 0 else find_gpus(), os.environ.get("CUDA_VISIBLE_DEVICES"), options.gpus)
    total = {
        CPUS: SYSTEM.cpus() if options.cpus is None else options.cpus,
        MEMORY: _memory_offered(options.guest) if options.memory is None else options.memory,
        **({GPUS: len(gpus)} if gpus else {}),
    }
    if twice := {CPUS, MEMORY, GPUS} & options.resources.keys():
        raise Invalid(f"Give {min(twice)} with --{min(twice)}, not as a further resource.")
    check_resources(total | options.resources)
    model = ", ".join(sorted({gpu.model for gpu in gpus}))
    return NodeSpec(
        name=name,
        total=total | options.resources,
        rack=options.rack,
        partition=options.partition,
        attributes=({"gpu_model": model} if model else {}) | options.attributes,
        gpu_ids=tuple(gpu.id for gpu in gpus),
        only_user=accounts.only_user,
        allow_root=accounts.allow_root,
    )


def _memory_offered(guest: bool) -> int:
    return SYSTEM.memory() * 3 // 4 // MIB * MIB if guest else SYSTEM.memory()


def find_gpus() -> list[Gpu]:
    """In the order of nvidia-smi. One that does not answer keeps its place, with an empty id."""
    import pynvml

    try:
        pynvml.nvmlInit()
        count = pynvml.nvmlDeviceGetCount()
    except pynvml.NVMLError as error:
        if error.value not in (pynvml.NVML_ERROR_LIBRARY_NOT_FOUND, pynvml.NVML_ERROR_DRIVER_NOT_LOADED):
            log.warning("No GPUs are offered, because NVIDIA's driver says: %s.", error)
        return []
    gpus = []
    for index in range(count):
        try:
            device = pynvml.nvmlDeviceGetHandleByIndex(index)
            gpus.append(Gpu(pynvml.nvmlDeviceGetUUID(device), pynvml.nvmlDeviceGetName(device)))
        except pynvml.NVMLError as error:
            log.warning("GPU %d is not offered, because NVIDIA's driver says: %s.", index, error)
            gpus.append(Gpu("", ""))
    pynvml.nvmlShutdown()
    return gpus


def choose_gpus(found: list[Gpu], visible: str | None, wanted: int | None) -> list[Gpu]:
    """`visible` is the agent's own CUDA_VISIBLE_DEVICES. As for CUDA, its list ends at an entry that names nothing."""
    if wanted is not None and not 0 <= wanted <= MOST_GPUS_ON_A_NODE:
        raise Invalid(f"--gpus must be between 0 and {MOST_GPUS_ON_A_NODE}, not {wanted}.")
    if not found:
        return [Gpu(str(index), "") for index in range(wanted or 0)]
    usable = found
    if visible is not None:
        usable = []
        for entry in (entry.strip() for entry in visible.split(",")):
            named = [
                gpu
                for index, gpu in enumerate(found)
                if entry == str(index) or (entry.startswith("GPU-") and gpu.id.startswith(entry))
            ]
            if entry.startswith("MIG-"):
                named = [Gpu(entry, "MIG")]
            if len(named) != 1 or named[0] in usable:
                break
            usable += named
    usable = [gpu for gpu in usable if gpu.id]
    if wanted is not None and wanted > len(usable):
        raise Invalid(
            f"--gpus is {wanted}, but this agent can see only {len(usable)} of the machine's {len(found)}. "
            "Ask for fewer, or check CUDA_VISIBLE_DEVICES. To share a device, tasks ask for a fraction."
        )
    return usable[:wanted]


def free_port(promised: Container[int]) -> int:
    """A port that nothing here uses now. 0 if there is none."""
    for port in random.sample(_GANG_PORTS, 1000):
        with suppress(OSError), socket.socket() as probe:
            probe.bind(("", port))
            if port not in promised:
                return port
    return 0
