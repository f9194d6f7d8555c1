"""Jobs, their asks and their runs: what users submit, and the facts that the store keeps.

Times are seconds since the epoch (in the simulator, since the start); durations are seconds.
"""

from enum import StrEnum
from typing import Annotated, Final, Literal, TypeAlias

from msgspec import Meta, Struct

from treadle.model.containers import Container, StagedFile
from treadle.model.resources import Resources

MASTER_TASK: Final = -1
"""The task index of a job's master."""

MOST_PROGRESS_TEXT: Final = 200

EXIT_TIMED_OUT: Final = 124
EXIT_TREADLE_FAILED: Final = 125
EXIT_KILLED: Final = 143

STOPPED_BY_MASTER: Final = "Its master stopped it."
"""A run's message. YARN tells this end from that of a run that was given back."""


class JobState(StrEnum):
    WAITING = "waiting"
    RUNNING = "running"
    SUSPENDED = "suspended"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    KILLED = "killed"


ENDED_STATES: Final = frozenset({JobState.SUCCEEDED, JobState.FAILED, JobState.KILLED})


class RunState(StrEnum):
    GRANTED = "granted"  # Room is held, and the job's master has yet to start something in it.
    RUNNING = "running"
    RESTING = "resting"  # The task waits for other jobs, and has lent its CPUs meanwhile.
    SUSPENDED = "suspended"
    STOPPING = "stopping"  # Told to stop. Its room returns when the agent says that it is gone.
    ENDED = "ended"


class Outcome(StrEnum):
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    KILLED = "killed"
    PREEMPTED = "preempted"
    LOST = "lost"
    TIMED_OUT = "timed_out"
    EXPIRED = "expired"  # A grant that its master did not start in time.


Window: TypeAlias = tuple[Annotated[int, Meta(ge=0, le=0xFFFF)], Annotated[int, Meta(ge=0, le=0xFFFF)]]
"""A terminal's rows and columns."""

Stdin: TypeAlias = bool | Literal["terminal", "stream"]
"""False: it is empty. True: anyone may feed it. Otherwise one client does, from such a source, and stays attached."""


class Launch(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True, weakref=True):
    """What a task executes. The core never sees it."""

    command: tuple[str, ...]
    env: dict[str, str] = {}
    cwd: str | None = None
    umask: Annotated[int, Meta(ge=0, le=0o777)] = 0o022
    stdin: Stdin = False
    pty: Window | None = None  # It gets a terminal of this size.
    port: bool = False  # Each run gets a free port in TREADLE_PORT, and its record the address.
    files: tuple[StagedFile, ...] = ()  # In a folder of the run's own, where it starts unless it has `cwd`.
    container: Container | None = None
    array: str | None = None  # Such as "1-100:2". Each task's number fills `{}` in the command.
    each: bool = False  # Set by the manager: the same with the request's `values`.
    output: str | None = None  # A file's pattern, for both streams unless `error` is given.
    error: str | None = None
    script: str | None = None  # A copy of it runs in place of the command's first word.
    slurm: bool = False  # Tasks also get Slurm's variables for their job, array and node.


class MasterSpec(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """Makes a job one whose command is a master, which asks for tasks as it goes.

    The job's own size is then the default size of its asks, and its `retries` are further attempts of the master.
    """

    size: Resources = {}
    lease: float = 600.0  # The attempt fails when the master has been silent for this long.
    unmanaged: bool = False  # The master runs outside the cluster, so Treadle starts nothing for it.
    must_finish: bool = False  # An attempt that exits without finishing the job has failed, even with status 0.


class JobSpec(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """All that bears on scheduling. What is left out comes from the queue."""

    name: str = ""
    queue: str | None = None
    size: Resources = {}  # Of each task.
    tasks: int = 1
    max_parallel: int | None = None
    gang: bool = False
    one_per_node: bool = False  # With `gang`, this is `--nodes`.
    priority: int | None = None
    after: tuple[int, ...] = ()
    after_any: tuple[int, ...] = ()
    reservation: str | None = None  # Its id or name. It decides the queue.
    no_preempt: bool = False
    time_limit: float | None = None  # Of each task; for a job with a master, of each attempt.
    retries: int = 0
    fail_fast: bool = False  # The first task that fails for good ends the job.
    partition: str | None = None
    prefer: tuple[str, ...] = ()  # Names of nodes or racks, as are `only` and `avoid`.
    only: tuple[str, ...] = ()
    avoid: tuple[str, ...] = ()
    require: dict[str, str] = {}  # Attribute -> allowed values, such as "A100|H100".
    spread: bool | None = None
    master: MasterSpec | None = None


class AskSpec(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """A master wants `count` more tasks. It replaces the ask with the same priority, request id and size."""

    count: int
    size: Resources = {}  # Default: the job's.
    priority: int | None = None  # Orders this job's asks, higher first. Default: the job's.
    request_id: int = 0
    nodes: dict[str, int] = {}  # How many of `count` are wanted on each node,
    racks: dict[str, int] = {}  # and in each rack. A grant on a wanted node counts its rack down too.
    strict: bool = False  # Never go beyond those nodes and racks.
    partition: str | None = None
    gang: bool = False


class JobProgress(Struct, frozen=True, forbid_unknown_fields=True):
    """What a job's master says of itself. Every user can see the percentage."""

    percent: Annotated[float, Meta(ge=0, le=100)]
    message: Annotated[str, Meta(max_length=MOST_PROGRESS_TEXT)] = ""

    @property
    def text(self) -> str:
        """A master that has only a message gives zero, which is not shown."""
        return f"{self.percent:.0f}% {self.message}".strip() if self.percent else self.message


class JobRecord(Struct, kw_only=True):
    """A job as it stands. With the last run of each task that has not succeeded, it is enough to carry on."""

    id: int
    user: str
    groups: tuple[str, ...]
    spec: JobSpec
    queue: str
    state: JobState
    size: Resources  # The spec's, with defaults filled in; likewise the next two.
    priority: int
    time_limit: float | None
    submitted: float
    started: float | None = None
    finished: float | None = None
    exit_code: int | None = None
    reason: str | None = None  # Why it failed or was killed.
    held: bool = False
    resuming: bool = False
    ending: JobState | None = None  # The state that it takes once its runs are gone.
    round: int = 0  # How often `retry` has reopened it.
    next_task: int = 0  # Tasks from this index on have never started.
    succeeded: int = 0
    failed: int = 0
    waiting_for: tuple[int, ...] = ()  # Those of `after` and `after_any` that have not ended.
    attempt: int = 0  # Of the master or the gang, from 1.
    failures: int = 0  # How many of those attempts have failed in this round.
    asks: tuple[AskSpec, ...] = ()  # What the master still wants.
    avoid: tuple[str, ...] = ()  # The master's own list, beside the spec's.
    progress: JobProgress | None = None


class RunRecord(Struct, kw_only=True, gc=False):
    """One try of one task on one node."""

    id: int
    job: int
    task: int
    attempt: int  # From 1. For a master's tasks, the attempt of that master.
    round: int
    node: str
    partition: str  # The one that it is charged to.
    size: Resources
    gpus: tuple[int, ...]  # Positions in the node's `gpu_ids`.
    state: RunState
    started: float
    ended: float | None = None
    deadline: float | None = None  # When its time limit, its grant or its grace runs out.
    time_left: float | None = None  # Of the time limit, while suspended.
    outcome: Outcome | None = None  # Already set while it is stopping.
    exit_code: int | None = None  # 128+N for signal N.
    message: str | None = None  # The cause of its end, in words.
    failures: int = 0  # Of this task in this round, so far.
    again: bool = False  # The task is to run again.
    priority: int = 0  # Of the ask that it answers; likewise the request id.
    request_id: int = 0
    memory_is_limit: bool = False  # Its memory was asked for. The share that comes with its CPUs is only counted.
    address: str | None = None  # HOST:PORT, once a command with `port` has started.
    peak_memory: int | None = None  # Bytes resident. Known at its end, as are the next two.
    cpu_seconds: float | None = None
    out_of_memory: bool = False  # It was killed at its memory limit.


class Note(Struct, frozen=True):
    """A line of a job's timeline."""

    job: int
    at: float
    text: str


class PastUse(Struct, frozen=True):
    """Seconds of a whole partition that a user has had in a queue, decayed up to `at`."""

    queue: str
    user: str
    partition: str
    amount: float
    at: float
