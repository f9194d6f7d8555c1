"""Treadle's ids, sizes and outcomes as YARN's records, and back."""

import math
from typing import Final

from treadle.hadoop import messages as pb
from treadle.model.errors import Invalid
from treadle.model.jobs import STOPPED_BY_MASTER, Outcome, RunRecord, RunState
from treadle.model.resources import CPUS, GPUS, MEMORY, Resources
from treadle.model.units import MIB

HADOOP_VERSION: Final = "3.5.0"  # The release whose records these are.

MEMORY_TYPE: Final = "memory-mb"
CPU_TYPE: Final = "vcores"
GPU_TYPE: Final = "yarn.io/gpu"

EXIT_UNKNOWN: Final = -1000
EXIT_ABORTED: Final = -100
EXIT_PREEMPTED: Final = -102
EXIT_OUT_OF_MEMORY: Final = -104
EXIT_KILLED_BY_MASTER: Final = -105
EXIT_KILLED_BY_MANAGER: Final = -106

MOST_INT32: Final = 2**31 - 1
_UNITS: Final = (
    {"": 1, "p": 1e-12, "n": 1e-9, "u": 1e-6, "m": 1e-3}
    | {unit: 1000**power for power, unit in enumerate("kMGTP", 1)}
    | {f"{unit}i": 1024**power for power, unit in enumerate("KMGTP", 1)}
)


def application_id(stamp: int, job: int) -> pb.ApplicationId:
    return pb.ApplicationId(id=job, cluster_timestamp=stamp)


def attempt_id(stamp: int, job: int, attempt: int) -> pb.ApplicationAttemptId:
    return pb.ApplicationAttemptId(application_id=application_id(stamp, job), attempt_id=attempt)


def container_id(stamp: int, job: int, attempt: int, run: int) -> pb.ContainerId:
    return pb.ContainerId(app_attempt_id=attempt_id(stamp, job, attempt), id=run)


def priority(number: int) -> pb.Priority:
    return pb.Priority(priority=min(number, MOST_INT32))


def milliseconds(seconds: float | None) -> int:
    """Hadoop writes a time that has not come as 0."""
    return round((seconds or 0) * 1000)


def next_response_id(response_id: int) -> int:
    return (response_id + 1) & MOST_INT32


def type_name(resource: str) -> str:
    return {MEMORY: MEMORY_TYPE, CPUS: CPU_TYPE, GPUS: GPU_TYPE}.get(resource, resource)


def to_resource(size: Resources) -> pb.Resource:
    """Fractions are dropped. Java warns of a type that it does not know, so one with no amount is left out."""
    memory, cores = int(size.get(MEMORY, 0)) // MIB, min(math.floor(size.get(CPUS, 0)), MOST_INT32)
    others = [
        pb.ResourceInformation(key=type_name(name), value=math.floor(amount), units="", type=pb.COUNTABLE)
        for name, amount in size.items()
        if amount and name not in (MEMORY, CPUS)
    ]
    return pb.Resource(memory=memory, virtual_cores=cores, resource_value_map=others)


def from_resource(resource: pb.Resource) -> Resources:
    """YARN rounds none up to its least, so that is left to the defaults."""
    stated = {CPUS: resource.virtual_cores, MEMORY: resource.memory * MIB}
    size: Resources = {name: amount for name, amount in stated.items() if amount}
    for entry in resource.resource_value_map:
        if entry.value and entry.key not in (MEMORY_TYPE, CPU_TYPE):
            if entry.units not in _UNITS:
                raise Invalid(f"{entry.units[:20]!r} is not a unit. Use one of {', '.join(filter(None, _UNITS))}.")
            size[GPUS if entry.key == GPU_TYPE else entry.key] = entry.value * _UNITS[entry.units]
    return size


def container_status(stamp: int, run: RunRecord) -> pb.ContainerStatus:
    status = pb.ContainerStatus(
        container_id=container_id(stamp, run.job, run.attempt, run.id),
        state=pb.C_RUNNING,
        container_sub_state=pb.CSS_COMPLETING if run.state is RunState.STOPPING else pb.CSS_RUNNING,
        diagnostics=run.message or "",
        capability=to_resource(run.size),
    )
    if run.state is RunState.ENDED:
        stopped = run.message == STOPPED_BY_MASTER
        status.state, status.container_sub_state = pb.C_COMPLETE, pb.CSS_DONE
        status.exit_status = EXIT_KILLED_BY_MASTER if stopped else exit_status(run.outcome, run.exit_code)
        if run.out_of_memory and run.outcome is Outcome.FAILED:
            status.exit_status = EXIT_OUT_OF_MEMORY
    return status


def exit_status(outcome: Outcome | None, exit_code: int | None) -> int:
    """Frameworks hold the negative ones against neither the job nor the node."""
    if outcome in (Outcome.SUCCEEDED, Outcome.FAILED) and exit_code is not None:
        return exit_code
    if outcome is None:
        return EXIT_UNKNOWN
    return {Outcome.PREEMPTED: EXIT_PREEMPTED, Outcome.TIMED_OUT: EXIT_KILLED_BY_MANAGER}.get(outcome, EXIT_ABORTED)
