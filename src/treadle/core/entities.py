"""The live things of a cluster: nodes, jobs, asks, runs and claims."""

from __future__ import annotations

import math
from collections import deque
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from treadle.core.lanes import Lanes
from treadle.core.line import Branch
from treadle.core.lives import RUN_RUNNING
from treadle.core.shapes import Shape
from treadle.core.space import Space
from treadle.core.timers import Timed
from treadle.model.jobs import AskSpec, JobRecord, JobSpec, JobState, Outcome, RunRecord, RunState
from treadle.model.nodes import NodeChanges, NodeRecord, NodeSpec, NodeState
from treadle.model.resources import MEMORY, Resources

if TYPE_CHECKING:
    from treadle.core.accounts import Account, Stake, Tier
    from treadle.core.diary import Calendar
    from treadle.core.pool import Pool
    from treadle.core.queues import Queue, Tally


class Node(Space):
    def __init__(self, lanes: Lanes, record: NodeRecord, pool: Pool, serial: int) -> None:
        super().__init__(lanes)
        self.name = record.spec.name
        self.serial = serial
        self.spec: NodeSpec = record.spec
        self.changes: NodeChanges = record.changes
        self.state: NodeState = record.state
        self.deadline = None
        self.silent_spans = 0
        self.given_up: dict[int, RunRecord] = {}  # While it is down: lost runs whose tasks were to run again.
        self.drain_deadline = record.drain_deadline  # It stays when it has passed.
        self.drain: Drain | None = None  # Keeps that deadline.
        # The spec with the operator's changes laid over it:
        self.pool = pool
        self.rack = ""
        self.attributes: dict[str, str] = {}
        self.resources: Resources = {}
        self.drained = False
        self.open = False  # Takes new tasks.
        self.runs: dict[int, Run] = {}
        self.tiers: dict[Tier, int] | None = None  # What `use_by_tier` gave, until its runs change.
        self.leaving = 0  # Use by runs that are stopping.
        self.masters = 0
        # Masters, resting and suspended runs, which end only if others get room; each with what was counted, and where.
        self.lasting: dict[Run, tuple[int, list[Account]]] = {}
        self.holds: list[Hold] = []  # One for an ordinary claim, or any number for promised ones.
        self.spare = 0  # With holds: the room that others may take without delaying them,
        self.window = 0.0  # and the time by which they must be gone to take more.
        self.calendar: Calendar | None = None  # While room is booked here.
        self.growing: dict[Ask, None] = {}

    def use_by_tier(self) -> dict[Tier, int]:
        if self.tiers is None:
            self.tiers = {}
            for run in self.runs.values():
                self.tiers[run.stake.tier] = self.tiers.get(run.stake.tier, 0) + run.held
        return self.tiers

    def is_promised(self) -> bool:
        return len(self.holds) > 0 and self.holds[0].claim.promised

    def claimed(self) -> int:
        return sum([hold.amount for hold in self.holds])

    def counts(self) -> bool:
        """Toward the size of its partition."""
        return self.state is not NodeState.DOWN and not self.drained

    def offered(self) -> int:
        """The room by which it is ranked. No task may backfill beside a promise, so there only the spare counts."""
        return self.spare if self.is_promised() else self.room

    def record(self) -> NodeRecord:
        return NodeRecord(spec=self.spec, changes=self.changes, state=self.state, drain_deadline=self.drain_deadline)


class Drain(Timed):
    def __init__(self, node: Node) -> None:
        self.node = node
        self.deadline = None


class Try(NamedTuple):
    """A task that is to run again."""

    task: int
    attempt: int
    failures: int


AskKey: TypeAlias = tuple[str, int, int, tuple[tuple[str, float], ...]]
"""Purpose, priority, request id or run id, size."""


class Job(Timed):
    """Has the fields of its record. Its deadline is a master's lease, or the end of a back-off."""

    def __init__(self, record: JobRecord, queue: Queue) -> None:
        # What every grant and end reads comes first, and so shares lines of the processor's cache.
        self.id = record.id
        self.spec: JobSpec = record.spec
        self.queue = queue
        self.state: JobState = record.state
        self.runs: dict[int, Run] = {}
        self.main: Ask | None = None  # For its list of tasks, or for its master.
        self.asks: dict[AskKey, Ask] = {}  # All others.
        self.again: deque[Try] | None = None
        self.resting = 0
        self.has_slot = False
        self.held = record.held
        self.resuming = record.resuming
        self.ending = record.ending
        self.finished = record.finished
        self.waiting_for = record.waiting_for
        self.time_limit = record.time_limit
        self.round = record.round
        self.next_task = record.next_task
        self.succeeded = record.succeeded
        self.attempt = record.attempt
        self.failures = record.failures
        self.user = record.user
        self.groups = record.groups
        self.size = record.size
        self.priority = record.priority
        self.submitted = record.submitted
        self.started = record.started
        self.exit_code = record.exit_code
        self.reason = record.reason
        self.failed = record.failed
        self.avoid = record.avoid
        self.progress = record.progress
        self.deadline = None
        self.cooling: list[Try] = []  # These join `again` at the deadline.
        self.stakes: dict[str, Stake] = {}  # By partition.
        self.tallies: list[Tally] = []
        self.claims = 0
        self.seated = False  # It has its slot while it still waits; see slots.py.
        self.master_run: Run | None = None
        self.task_size = 0  # For a job with a master: the most that one of its tasks needs.

    def all_asks(self) -> list[Ask]:
        return [*self.asks.values()] if self.main is None else [self.main, *self.asks.values()]

    def record(self) -> JobRecord:
        return JobRecord(
            id=self.id,
            user=self.user,
            groups=self.groups,
            spec=self.spec,
            queue=self.queue.path,
            state=self.state,
            size=self.size,
            priority=self.priority,
            time_limit=self.time_limit,
            submitted=self.submitted,
            started=self.started,
            finished=self.finished,
            exit_code=self.exit_code,
            reason=self.reason,
            held=self.held,
            resuming=self.resuming,
            ending=self.ending,
            round=self.round,
            next_task=self.next_task,
            succeeded=self.succeeded,
            failed=self.failed,
            waiting_for=self.waiting_for,
            attempt=self.attempt,
            failures=self.failures,
            asks=tuple(ask.spec() for ask in self.asks.values() if ask.wanted and ask.grows is None),
            avoid=self.avoid,
            progress=self.progress,
        )


class Ask(Timed):
    """Wants `count` more grants, each of one task or of a whole gang. Its deadline ends a wait for locality."""

    shape: Shape

    def __init__(self, stake: Stake, size: Resources, priority: int, request_id: int, now: float) -> None:
        self.stake = stake
        self.job = stake.job
        self.size = size
        self.priority = priority
        self.request_id = request_id
        self.since = now
        self.deadline = None
        self.members = 1
        self.master = False
        self.grows: list[Run] | None = None  # Asks for more room beside these runs, not for new ones.
        self.grown: Resources | None = None  # The size that a resized run is to have.
        self.nodes: dict[str, int] = {}  # Preferred places, counted down as they are granted.
        self.racks: dict[str, int] = {}
        self.strict = False
        self.names_memory = True  # If not, its size follows the nodes' memory per CPU.
        self.wanted = 0  # What a master has asked for. `count` is the same unless the job is held.
        self.count = 0
        self.claims: list[Claim] = []  # Each stands for one of `count`.
        self.in_line = False
        self.verdict = ""  # What the last preemption trial for it found.

    def spec(self) -> AskSpec:
        return AskSpec(
            count=self.wanted * self.members,
            size={name: amount for name, amount in self.size.items() if self.names_memory or name != MEMORY},
            priority=self.priority,
            request_id=self.request_id,
            nodes=dict(self.nodes),
            racks=dict(self.racks),
            strict=self.strict,
            partition=self.stake.pool.name,
            gang=self.members > 1,
        )


class Run(Timed):
    """Has the fields of its record, but `job` and `node` are objects."""

    __slots__ = (
        "address",
        "again",
        "ask",
        "attempt",
        "cpu_seconds",
        "ended",
        "ends_at",
        "exit_code",
        "failures",
        "gpus",
        "held",
        "held_by",
        "id",
        "job",
        "key",
        "memory_is_limit",
        "message",
        "node",
        "out_of_memory",
        "outcome",
        "peak_memory",
        "priority",
        "request_id",
        "round",
        "size",
        "stake",
        "started",
        "state",
        "task",
        "time_left",
    )  # fmt: skip

    def __init__(self, run_id: int, stake: Stake, node: Node, size: Resources, held: int, now: float) -> None:
        self.id = run_id
        self.key: Any = run_id  # The same as an object, which compiled code would make anew for each dict.
        self.stake = stake
        self.job = stake.job
        self.node = node
        self.size = size
        self.held = held  # Packed. Less than its size while it rests or is suspended.
        self.held_by = 0  # Not the core's: the number of the connection whose agent has it and has not told its end.
        self.started = now
        self.round = stake.job.round
        self.task = self.failures = self.priority = self.request_id = 0
        self.attempt = 1
        self.gpus: tuple[int, ...] = ()
        self.state: RunState = RUN_RUNNING
        self.ask: Ask | None = None  # Until a master starts it: the ask that gets its count back otherwise.
        self.deadline = None
        self.ends_at = math.inf  # By its declared limit, or its grace.
        self.time_left: float | None = None
        self.ended: float | None = None
        self.outcome: Outcome | None = None
        self.exit_code: int | None = None
        self.message: str | None = None
        self.again = self.memory_is_limit = self.out_of_memory = False
        self.address: str | None = None
        self.peak_memory: int | None = None
        self.cpu_seconds: float | None = None

    @property
    def partition(self) -> str:
        return self.stake.pool.name

    def record(self) -> RunRecord:
        return RunRecord(
            id=self.id,
            job=self.job.id,
            task=self.task,
            attempt=self.attempt,
            round=self.round,
            node=self.node.name,
            partition=self.stake.pool.name,
            size=self.size,
            gpus=self.gpus,
            state=self.state,
            started=self.started,
            ended=self.ended,
            deadline=self.deadline,
            time_left=self.time_left,
            outcome=self.outcome,
            exit_code=self.exit_code,
            message=self.message,
            failures=self.failures,
            again=self.again,
            memory_is_limit=self.memory_is_limit,
            address=self.address,
            peak_memory=self.peak_memory,
            cpu_seconds=self.cpu_seconds,
            out_of_memory=self.out_of_memory,
            priority=self.priority,
            request_id=self.request_id,
        )


class Claim(Branch):
    """Room set aside for one grant of an ask. A promised claim waits for the victims of a preemption."""

    __slots__ = ("ask", "holds", "limited_by", "promised", "shape", "start", "worst")

    def __init__(self, ask: Ask, promised: bool) -> None:
        super().__init__()
        self.ask = ask
        self.shape = ask.shape
        self.offer = ask.shape.bit
        self.promised = promised
        self.holds: dict[Node, Hold] = {}
        self.start = math.inf  # By declared limits.
        self.worst: Hold | None = None  # The hold that it expects last.
        self.limited_by: Account | None = None  # It is parked until this account's limit has room.


class Hold:
    """A claim's part on one node."""

    __slots__ = ("amount", "claim", "count", "node", "outlook")

    def __init__(self, claim: Claim, node: Node, count: int) -> None:
        self.claim = claim
        self.node = node
        self.count = count
        self.amount = claim.shape.size * count
        self.outlook = (math.inf, 0.0)  # When its room is there; where that is unknown, how much of it is missing.
