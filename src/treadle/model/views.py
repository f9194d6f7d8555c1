"""What users are shown of jobs, queues and nodes."""

from typing import Any

from msgspec import Struct

from treadle.model.jobs import ENDED_STATES, JobProgress, JobRecord, JobSpec, JobState
from treadle.model.nodes import Condition, GpuReading
from treadle.model.resources import Resources


class Refusal(Struct, frozen=True, kw_only=True):
    """Why something waits."""

    kind: str  # Such as queue_limit or no_room; docs/scheduling.md lists them.
    text: str  # The binding cause, with its numbers.
    until: str  # What would end the wait.
    setting: str | None = None  # The setting or option that would change it.
    details: dict[str, Any] = {}  # The same names and numbers, for programs.
    ahead: int | None = None  # The job that is served first, if one is.


class Estimate(Struct, frozen=True, kw_only=True):
    """A forecast of a job's next start, from declared time limits."""

    start: float | None  # None: it cannot be known, and `text` says why.
    text: str
    nodes: tuple[str, ...] = ()
    after: int | None = None  # The job whose end makes room for it.


class JobInfo(Struct, kw_only=True):
    id: int
    name: str
    user: str
    queue: str
    state: JobState
    exit_code: int | None
    submitted: float
    started: float | None
    finished: float | None
    reason: str | None
    priority: int
    size: Resources
    time_limit: float | None
    held: bool
    tasks: int
    running: int
    succeeded: int
    failed: int
    waiting_on: Refusal | None
    spec: JobSpec
    progress: JobProgress | None = None
    address: str | None = None  # Of its first live run with a port.

    @property
    def ended(self) -> bool:
        return self.state in ENDED_STATES


def job_info(record: JobRecord, running: int = 0, waiting_on: Refusal | None = None) -> JobInfo:
    return JobInfo(
        id=record.id,
        name=record.spec.name,
        user=record.user,
        queue=record.queue,
        state=record.state,
        exit_code=record.exit_code,
        submitted=record.submitted,
        started=record.started,
        finished=record.finished,
        reason=record.reason,
        priority=record.priority,
        size=record.size,
        time_limit=record.time_limit,
        held=record.held,
        tasks=record.next_task if record.spec.master else record.spec.tasks,
        running=running,
        succeeded=record.succeeded,
        failed=record.failed,
        waiting_on=waiting_on,
        spec=record.spec,
        progress=record.progress,
    )


class QueueInfo(Struct, kw_only=True):
    """One queue in one partition. Job counts cover all partitions, and the queues beneath."""

    name: str
    partition: str
    state: str  # open, stopped, or draining (no longer in the configuration).
    leaf: bool
    on_demand: bool
    order: str
    weight: float
    guarantee: Resources
    limit: Resources
    used: Resources
    claimed: Resources
    running_tasks: int
    waiting_jobs: int
    running_jobs: int
    held_jobs: int
    suspended_jobs: int


class GpuInfo(Struct, kw_only=True):
    node: str
    index: int  # Among those that the node offers.
    id: str  # As in CUDA_VISIBLE_DEVICES.
    granted: float  # The part of it that tasks hold.
    jobs: dict[int, str]  # Their jobs, each with its user.
    reading: GpuReading


class NodeInfo(Struct, kw_only=True):
    name: str
    state: str  # up, draining, drained, away or down.
    rack: str
    partition: str
    attributes: dict[str, str]
    total: Resources
    used: Resources
    free: Resources
    over: Resources  # By how much it is over-committed.
    claimed: Resources
    running_tasks: int
    only_user: str | None
    allow_root: bool
    node_manager: bool  # Hadoop's own, which runs YARN applications alone.
    drain_deadline: float | None
    expiry_paused: bool = False  # It is away with so many others that it is not given up.
    condition: Condition = Condition()
