"""Machines: what an agent reports, what an operator sets, and what the store keeps."""

from enum import StrEnum
from typing import Final

from msgspec import Struct

from treadle.model.resources import Resources

DEFAULT_PARTITION: Final = "default"
DEFAULT_RACK: Final = "default-rack"


class NodeState(StrEnum):
    UP = "up"
    AWAY = "away"  # Its agent is not connected. Its tasks are taken to run on, and it gets no new ones.
    DOWN = "down"  # Away for too long; its tasks are lost.


class Condition(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a node says of itself while it is up."""

    unfit: str | None = None  # Why it takes no new tasks for now, as in "low on memory (200M available)".
    withheld: tuple[int, ...] = ()  # GPUs that are faulty or that others' processes hold, as positions in `gpu_ids`.
    containment: str | None = None  # How it holds tasks to their size.


class GpuReading(Struct, frozen=True, kw_only=True):
    """What the driver does not tell is None."""

    model: str = ""
    memory: int | None = None
    memory_used: int | None = None
    busy_percent: int | None = None
    foreign: tuple[str, ...] = ()  # What it is withheld for, as in "USER (process 4711)" or "a fault (...)".


class NodeSpec(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    total: Resources
    rack: str = DEFAULT_RACK
    partition: str = DEFAULT_PARTITION
    attributes: dict[str, str] = {}
    gpu_ids: tuple[str, ...] = ()  # What CUDA_VISIBLE_DEVICES calls each device.
    host: str = "127.0.0.1"  # Where other nodes reach it.
    rpc_port: int = 0  # With `host`, YARN's id of the node: masters start containers there. 0: they cannot.
    http_port: int = 0  # Of the pages that YARN's clients are sent to.
    node_manager: bool = False  # Hadoop's own, with no agent: it runs YARN applications alone.
    address: str = ""  # Where a NodeManager calls from. Hadoop's lists of hosts may name it so.
    only_user: str | None = None  # Set by an agent that can run nobody else's tasks.
    allow_root: bool = True
    instance: str = ""  # Changes when the agent can no longer account for its runs, as after a reboot.
    boot: str = ""  # Changes with each start of the machine.
    condition: Condition = Condition()


class NodeChanges(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """What an operator has set. It overrides what the agent reports, also after the agent restarts."""

    total: Resources = {}
    rack: str | None = None
    partition: str | None = None
    attributes: dict[str, str] = {}  # An empty value removes the attribute.
    drained: bool | None = None


class NodeRecord(Struct, kw_only=True):
    spec: NodeSpec
    changes: NodeChanges
    state: NodeState
    drain_deadline: float | None = None
