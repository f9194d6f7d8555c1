"""All that can happen to a cluster. Every front door translates into these, and the core checks who may do what."""

from msgspec import Struct

from treadle.model.jobs import AskSpec, JobProgress, JobRecord, JobSpec, JobState, PastUse, RunRecord
from treadle.model.nodes import NodeChanges, NodeRecord, NodeSpec
from treadle.model.reservations import ReservationRecord, ReservationSpec
from treadle.model.resources import Resources
from treadle.model.settings import Settings


class Caller(Struct, frozen=True):
    user: str
    groups: tuple[str, ...] = ()  # The primary group first.
    operator: bool = False  # Runs the manager. The settings name further administrators.
    plain: bool = False  # A task, which has none of the powers that its user has as an administrator.


class Event(Struct, frozen=True):
    at: float


class Tick(Event, frozen=True):
    """Only time has passed."""


class Slept(Event, frozen=True):
    """The clock is about to jump by this much, in which nothing ran. `at` is the last time before that."""

    seconds: float


class Submit(Event, frozen=True):
    by: Caller
    job: int  # The new job's id, higher than any before.
    spec: JobSpec
    ended: dict[int, JobState] = {}  # Of the jobs that it waits for, those that the core no longer holds.


class Retry(Event, frozen=True):
    """Reopens an ended job under the same id, for the tasks that did not succeed."""

    by: Caller
    record: JobRecord
    last_runs: list[RunRecord]  # The last run of each task, where that did not succeed.
    spec: JobSpec
    ended: dict[int, JobState] = {}


class JobEvent(Event, frozen=True):
    by: Caller
    job: int


class Update(JobEvent, frozen=True):
    spec: JobSpec  # The whole spec, as it should be from now on.
    ended: dict[int, JobState] = {}


class Kill(JobEvent, frozen=True):
    grace: float | None = None
    reason: str | None = None  # Default: who killed it.


class FailAttempt(JobEvent, frozen=True):
    """Stops a master as failed, so that the next attempt, if any is left, takes over. Ignored once it is over."""

    attempt: int


class Hold(JobEvent, frozen=True):
    pass


class Release(JobEvent, frozen=True):
    pass


class Suspend(JobEvent, frozen=True):
    pass


class Resume(JobEvent, frozen=True):
    pass


class Rest(JobEvent, frozen=True):
    """A task begins to wait for other jobs, and lends its CPUs. When all its tasks do, the job gives up its slot."""

    run: int


class Wake(JobEvent, frozen=True):
    """That wait is over. The run is `running` again once it has its room and its slot back."""

    run: int


class MasterEvent(JobEvent, frozen=True):
    """Each of these renews the lease. One from an attempt that is over is refused."""

    attempt: int


class SetAsks(MasterEvent, frozen=True):
    asks: tuple[AskSpec, ...] = ()
    release: tuple[int, ...] = ()  # Runs to give back, started or not.
    avoid: tuple[str, ...] | None = None
    reason: str = "Its master gave it back."  # The message of the runs in `release`.
    progress: JobProgress | None = None


class StartGrant(MasterEvent, frozen=True):
    run: int


class ResizeRun(MasterEvent, frozen=True):
    """What shrinks does so at once; what grows waits for room on the run's node."""

    run: int
    size: Resources


class FinishJob(MasterEvent, frozen=True):
    state: JobState
    message: str | None = None


class RunExited(Event, frozen=True):
    """The run's whole process tree is gone. Ignored if the core no longer holds the run."""

    run: int
    exit_code: int | None  # 128+N for signal N; None if its fate is unknown, which makes it lost.
    message: str | None = None
    launched: bool = True  # False: the command could not be started.
    peak_memory: int | None = None
    cpu_seconds: float | None = None
    out_of_memory: bool = False
    by_itself: bool = False  # It is known that no order to stop had reached it.


class RunListens(Event, frozen=True):
    """A run has started with a port of its own. Ignored if the core no longer holds the run."""

    run: int
    port: int


class NodeJoined(Event, frozen=True):
    """An agent connected, or its condition changed. If its `instance` is a new one, the node's runs are lost."""

    spec: NodeSpec
    runs: tuple[int, ...] = ()  # All that its agent holds, ended or not. Lost ones among them may be adopted.


class NodeAway(Event, frozen=True):
    node: str


class NodeLost(Event, frozen=True):
    node: str


class ChangeNode(Event, frozen=True):
    by: Caller
    node: str
    changes: NodeChanges  # Laid over the earlier changes.
    drain_within: float | None = None  # If the node is drained now: seconds until its tasks are stopped.


class RemoveNode(Event, frozen=True):
    """Refused while the node's agent is connected and it has runs."""

    by: Caller
    node: str


class Configure(Event, frozen=True):
    by: Caller
    settings: Settings


class Reserve(Event, frozen=True):
    by: Caller
    reservation: int  # The new one's id.
    spec: ReservationSpec
    key: str | None = None


class UpdateReservation(Event, frozen=True):
    by: Caller
    reservation: str  # Its id or name.
    spec: ReservationSpec  # The whole spec, as it should be from now on.


class DeleteReservation(Event, frozen=True):
    by: Caller
    reservation: str


class Snapshot(Struct, kw_only=True):
    """The stored facts from which a core is rebuilt."""

    settings: Settings
    nodes: list[NodeRecord] = []
    jobs: list[JobRecord] = []  # Those that have not ended, by id.
    runs: list[RunRecord] = []  # For those jobs, the last run of each task, unless it ended in success; by id.
    past_use: list[PastUse] = []
    reservations: list[ReservationRecord] = []  # Those that are not archived, oldest first.
    next_run: int = 1
