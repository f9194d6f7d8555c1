"""The size that a task really gets, once defaults and rounding are applied."""

import math

from treadle.core.queues import Queue
from treadle.core.state import State
from treadle.model.nodes import DEFAULT_PARTITION
from treadle.model.resources import CPUS, MEMORY, Resources
from treadle.model.settings import Basis
from treadle.model.units import MIB


def partition_of(queue: Queue, named: str | None) -> str:
    return named or queue.settings.default_partition or DEFAULT_PARTITION


def task_size(state: State, queue: Queue, partition: str, asked: Resources) -> Resources:
    size: Resources = {CPUS: 1, **(queue.settings.task_default or {}), **asked}
    if MEMORY not in size and state.default_memory:
        cpus = _rounded(state, queue, {CPUS: size[CPUS]})[CPUS]
        size[MEMORY] = _memory_share(state, queue, partition, cpus)
    return _rounded(state, queue, size)


def _rounded(state: State, queue: Queue, size: Resources) -> Resources:
    for name, least in (queue.settings.task_min or {}).items():
        size[name] = max(size.get(name, 0), least)
    for name, step in state.scheduler.task_step.items():
        if step and name in size:
            size[name] = math.ceil(round(size[name] / step, 9)) * step
    return size


def with_default_memory(state: State, queue: Queue, partition: str, size: Resources) -> Resources:
    """For a size that is settled in all else."""
    memory = None if MEMORY in size else task_size(state, queue, partition, size).get(MEMORY)
    return size if memory is None else size | {MEMORY: memory}


def _memory_share(state: State, queue: Queue, partition: str, cpus: float) -> int:
    """What these CPUs come with on the leanest node, so that it fits wherever they do, and in the queue too."""
    share = cpus * state.memory_per_cpu.get(partition, min(state.memory_per_cpu.values(), default=0))
    share = min(share, (queue.settings.task_max or {}).get(MEMORY, share))
    for limit in (queue.settings.user_limit, *(each.settings.limit for each in queue.lineage)):
        if limit and MEMORY in limit and limit[MEMORY].basis is Basis.ABSOLUTE:
            share = min(share, limit[MEMORY].value)
    step = int(state.scheduler.task_step.get(MEMORY) or MIB)
    return int(share // step) * step or (step if share else 0)
