"""What the cluster is doing, for those who watch it."""

from typing import Final, Literal, TypeAlias

from msgspec import Struct

from treadle.model.resources import Resources
from treadle.model.views import QueueInfo

CONSOLE_PATH: Final = "/ui"
LINK_SECONDS: Final = 300

Level: TypeAlias = Literal["info", "warning"]


class ClusterEvent(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    id: int  # It rises, also across restarts.
    at: float
    kind: str  # Such as job.started or node.down; docs/monitoring.md lists them.
    level: Level
    text: str
    job: int | None = None
    user: str | None = None
    queue: str | None = None
    node: str | None = None


class EventPage(Struct, frozen=True):
    events: list[ClusterEvent]  # The oldest first.
    next: int  # Give it as `after` to go on.
    missed: bool  # Some that came after `after` may be gone: the manager restarted, or the reader fell behind.


class SickNode(Struct, frozen=True):
    name: str
    state: str  # away, down or unfit.
    text: str


class Overview(Struct, frozen=True, kw_only=True):
    """The cluster at a glance. Its size does not grow with the number of jobs or nodes."""

    at: float
    total: Resources  # Of the nodes that are neither down nor drained.
    used: Resources
    running_jobs: int
    waiting_jobs: int
    suspended_jobs: int
    running_tasks: int
    nodes: dict[str, int]  # By state, where one that is up and takes no tasks is `unfit`.
    sick: list[SickNode]  # The first few.
    waits: dict[str, int]  # Waiting jobs by their refusal's kind, the commonest first.
    waits_sampled: bool  # Those counts are scaled up from a sample.
    queues: list[QueueInfo]  # The leaves that use or await most.
    problems: list[str]  # Of the manager itself.


class ConsoleLink(Struct, frozen=True):
    url: str  # It logs a browser in as the caller, once.
    expires: float
