"""A cluster's settings, validated. Every format is read into these; docs/configuration.md has the keys."""

from enum import StrEnum
from typing import Final, TypeAlias

from msgspec import Struct, structs

from treadle.model.resources import Resources

ROOT: Final = "root"
DEFAULT_QUEUE: Final = "root.default"
EVERY_RESOURCE: Final = "*"
EVERYONE: Final = "*"
MOST_QUEUES: Final = 100_000
MOST_QUEUE_DEPTH: Final = 32
QUEUE_NAME_PART: Final = r"[^\s.{}\x00-\x1f\x7f-\x9f]{1,200}"


class Basis(StrEnum):
    ABSOLUTE = "absolute"  # An amount, as in `Resources`.
    PARENT = "parent"  # A fraction (0 to 1) of the parent's guarantee, or for a limit of the parent's limit.
    CLUSTER = "cluster"  # A fraction of the whole partition.
    REST = "rest"  # Guarantees only: a fraction of what the siblings' absolute guarantees leave.
    SHARES = "shares"  # Guarantees only: what all other kinds leave is divided in proportion to these.
    GUARANTEE = "guarantee"  # This and the next two limit only masters: a fraction of the queue's guarantee,
    FAIR_SHARE = "fair share"  # of its fair share at the moment,
    FREE = "free"  # and of what is free in the partition, up to the queue's own limit.


class Part(Struct, frozen=True):
    basis: Basis
    value: float


Portion: TypeAlias = dict[str, Part]
"""By resource name; EVERY_RESOURCE stands for those not named. One left out is not guaranteed, or not limited."""


def part_of(portion: Portion | None, resource: str) -> Part | None:
    return portion.get(resource) or portion.get(EVERY_RESOURCE) if portion else None


People: TypeAlias = tuple[str, ...]
"""User names, `@group` names, or EVERYONE."""


class Order(StrEnum):
    FAIR = "fair"
    FAIR_JOBS = "fair-jobs"
    FIFO = "fifo"
    SHORTEST = "shortest"


class Measure(StrEnum):
    DOMINANT = "dominant"
    MEMORY = "memory"


class WhenFull(StrEnum):
    REFUSE = "refuse"
    DROP_LOWEST = "drop-lowest"


class PartitionShare(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Overrides a queue's settings of the same names in one partition."""

    guarantee: Portion | None = None
    limit: Portion | None = None
    weight: float | None = None
    master_limit: Portion | None = None
    user_master_limit: Portion | None = None


class PriorityRule(Struct, frozen=True, kw_only=True, omit_defaults=True):
    who: People
    max_priority: int
    default_priority: int | None = None


class AtEnd(StrEnum):
    MOVE = "move"
    KILL = "kill"


class ReservationSettings(Struct, frozen=True, kw_only=True, omit_defaults=True):
    user_peak: float = 1.0  # The fraction of the queue that one user may have booked at an instant,
    user_average: float = 1.0  # and on average over any `window`.
    window: float = 86400.0
    at_end: AtEnd = AtEnd.MOVE
    show: bool = True  # In lists of queues.
    max_jobs: int | None = None  # This and the next hold for each reservation.
    max_running_jobs: int | None = None
    submitters: People | None = None  # Default: those of the queue; likewise the admins.
    admins: People | None = None
    viewers: People | None = None  # Who sees others' reservations. Default: everyone.


class QueueSettings(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """None means not stated. For the names in INHERITED, the parent's value then holds."""

    name: str  # The whole path, from `root`. In a template it is empty.

    guarantee: Portion | None = None
    limit: Portion | None = None
    weight: float | None = None
    sibling_priority: int = 0
    partitions: dict[str, PartitionShare] = {}
    max_running_jobs: int | None = None  # This and the next two count the jobs of all queues beneath too.
    max_waiting_jobs: int | None = None
    max_jobs: int | None = None
    stopped: bool = False  # Takes no new jobs, nor does any queue beneath.
    submitters: People | None = None  # Added to the ancestors' lists. With no list on the whole path: everyone.
    admins: People | None = None  # Added to the ancestors' lists. They may submit too.
    parent: bool = False  # Holds queues and never jobs, even while it has no children.
    template: "QueueSettings | None" = None  # Lets children be made on demand; its own template, grandchildren.
    parent_template: "QueueSettings | None" = None  # For a child made on demand to hold others. Default: `template`.
    template_depth: int = 1  # Levels that a template with no template of its own may make.
    max_children: int = 1000  # Made on demand.
    default_child: str | None = None  # Takes the jobs that are sent to this parent.
    reservable: bool = False  # It holds a queue for each reservation, and a default child for all other jobs.
    reservations: ReservationSettings | None = None

    measure: Measure | None = None  # Of the use of its children, users and jobs.
    order: Order | None = None
    aging: float | None = None  # Seconds of waiting that are worth one point of priority.
    when_full: WhenFull | None = None
    user_limit: Portion | None = None  # Here and in the masters' limits, PARENT means this queue's limit.
    user_least_share: float | None = None  # A fraction of the queue.
    user_guarantee_multiple: float | None = None
    user_weights: dict[str, float] | None = None
    user_max_running_jobs: int | None = None
    user_max_jobs: int | None = None
    max_jobs_by_guarantee: int | None = None  # A leaf may hold this many jobs times its guaranteed part of the cluster,
    user_share_of_jobs: float | None = None  # and one user this fraction of those.
    master_limit: Portion | None = None
    user_master_limit: Portion | None = None
    task_min: Resources | None = None  # Smaller tasks are rounded up.
    task_default: Resources | None = None
    task_max: Resources | None = None
    default_time_limit: float | None = None
    max_time_limit: float | None = None
    default_priority: int | None = None
    max_priority: int | None = None
    priority_rules: tuple[PriorityRule, ...] | None = None  # The first that names the user overrides the two above.
    priority_rules_required: bool | None = None  # A user whom none of them names may not submit.
    allowed_partitions: tuple[str, ...] | None = None  # Beside the default partition. Not stated, or "*": all.
    default_partition: str | None = None
    preemptible: bool | None = None  # False: other queues never take this one's tasks.
    preempt_by_priority: bool | None = None
    reclaim_after: float | None = None  # Seconds below its guarantee before it preempts. Default 0; may be infinite.
    fair_share_after: float | None = None  # The same for its fair share. Default: never.
    fair_share_threshold: float | None = None  # The fraction of its fair share that it preempts for. Default 0.5.


_FIELDS: Final = QueueSettings.__struct_fields__
INHERITED: Final = _FIELDS[_FIELDS.index("measure") :]


def inherit(own: QueueSettings, parent: QueueSettings) -> QueueSettings:
    """`own`, with what it leaves unstated taken from `parent`, which has already inherited."""
    taken = {
        name: value for name in INHERITED if (value := getattr(parent, name)) is not None and getattr(own, name) is None
    }
    return structs.replace(own, **taken) if taken else own


def with_default_children(queues: tuple[QueueSettings, ...]) -> tuple[QueueSettings, ...]:
    """A reservable queue that names no default child gets one, with all that is not booked as its guarantee."""
    whole = []
    for own in queues:
        if own.reservable and own.default_child is None:
            child, rest = f"{own.name.rpartition('.')[2]}-default", {EVERY_RESOURCE: Part(Basis.REST, 1.0)}
            whole += [
                structs.replace(own, default_child=child),
                QueueSettings(name=f"{own.name}.{child}", guarantee=rest),
            ]
        else:
            whole.append(own)
    return tuple(whole)


class Otherwise(StrEnum):
    NEXT = "next"
    REJECT = "reject"
    DEFAULT = "default"


class Listed(StrEnum):
    QUEUE = "queue"
    PARENT = "parent"


class PlacementRule(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One link of the chain that picks a job's queue. Each list holds shell patterns; an empty one matches all.

    `queue` may hold {queue} (the one that the job names), {user}, {group} (the primary one), {secondary_group} (the
    first other one that gives an existing queue) and {name} (the job's). A dot in a value is written `_dot_`.
    """

    users: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    job_names: tuple[str, ...] = ()
    named_queues: tuple[str, ...] = ()  # Matches the queue as the job names it; "" matches a job that names none.
    override: bool = False  # Also applies to a job that names a queue. Implied by `named_queues` and by {queue}.
    queue: str | None = None  # None rejects the job.
    create: bool = True  # Make the queue, where its parent has a template.
    only_if_listed: Listed | None = None  # It applies only if the settings list its queue, or that queue's parent.
    otherwise: Otherwise = Otherwise.NEXT  # When the rule matches, but its queue cannot take jobs.


class PartitionSettings(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    exclusive: bool = True  # False: jobs of the default partition may borrow its idle nodes.


class AboveLimit(StrEnum):
    """What becomes of a guarantee that is above the queue's limit."""

    CUT = "cut"
    KEPT = "kept"  # The limit holds, but all that follows from the guarantee follows from the whole of it.
    LIFTS = "lifts-limit"


class BelowGuarantee(StrEnum):
    """What must be below its guarantee for a queue to go first."""

    EVERY_RESOURCE = "every-resource"
    DOMINANT_RESOURCE = "dominant-resource"
    DOMINANT_SHARE = "dominant-share"  # Against the guarantee's dominant share, which may be of another resource.


class SchedulerSettings(Struct, frozen=True, kw_only=True, omit_defaults=True):
    preemption: bool = True
    preemption_report_only: bool = False
    least_run_time: float = 0.0  # A younger task is not preempted.
    grace: float = 30.0
    kill_grace: float = 5.0  # The same as `grace`, for `kill` and for the rest of a failed gang.
    locality_wait: float = 3.0
    spread: bool = False
    claim_share: float = 0.5  # Of a partition, for all claims but the oldest.
    half_life: float = 7 * 86400.0  # Of past use. With 0, it does not count.
    enforced: tuple[str, ...] | None = None  # The resources that are counted. Default: all.
    task_step: Resources = {}  # Sizes are rounded up to a multiple of this.
    scale_guarantees: bool = True  # Shrink children's guarantees until they fit in their parent's.
    guarantee_above_limit: AboveLimit = AboveLimit.CUT
    below_guarantee: BelowGuarantee = BelowGuarantee.EVERY_RESOURCE
    slots_by_arrival: bool = False  # Waiting jobs take the places under max_running_jobs in order of arrival.
    trim_requests: bool = False  # A priority or time limit above the queue's largest is lowered, not refused.
    default_is_unnamed: bool = False  # A job that names `default` is placed as if it named no queue.
    soft_user_limits: bool = False  # A user who is exactly at a least share or a multiple gets one more task.
    user_max_running_jobs: dict[str, int] = {}  # Over all queues, by user or for EVERYONE.
    grant_expiry: float = 600.0
    node_timeout: float = 600.0
    idle_queue_timeout: float = 300.0  # A queue made on demand goes after being empty for this long.


class TopologySettings(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Gives a rack to each node whose agent names none: the table first, then the script."""

    racks: dict[str, str] = {}  # Node name or address -> rack.
    script: str | None = None  # Gets a node's name as its argument, and prints the rack.


class ProxyUser(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Whom a service's account may act as over Hadoop's RPC, and from where."""

    users: People = ()
    hosts: tuple[str, ...] = ()


class HadoopSettings(Struct, frozen=True, kw_only=True, omit_defaults=True):
    listen: str = "127.0.0.1"  # This and the ports hold from the manager's next start.
    client_port: int = 0  # 0: the last one used, or a free one. Likewise the next four.
    master_port: int = 0
    proxy_port: int = 0
    tracker_port: int = 0
    admin_port: int = 0
    node_heartbeat: float = 1.0
    drain_deadline: float = 3600.0  # For a graceful refreshNodes that names none. May be infinite.
    max_attempts: int = 2
    master_timeout: float = 600.0
    proxy_users: dict[str, ProxyUser] = {}
    gateway_hosts: tuple[str, ...] = ()
    node_hosts: tuple[str, ...] = ()


class HistorySettings(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """An ended job is deleted when it is older than `keep`, or the oldest of too many."""

    keep: float = 400 * 86400.0
    max_jobs: int = 2_000_000
    max_runs: int = 10_000_000
    max_audit_entries: int = 2_000_000
    max_logs: int = 5 << 30  # Bytes for each user, as is the next.
    max_uploads: int = 10 << 30


class LimitSettings(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Each holds for one user."""

    jobs: int = 250_000  # That have not ended.
    requests_per_second: int = 2000
    connections: int = 10_000
    request_timeout: float = 30.0


class Settings(Struct, frozen=True, kw_only=True, omit_defaults=True):
    admins: People = ()
    scheduler: SchedulerSettings = SchedulerSettings()
    # Root comes first, and each parent before its children.
    queues: tuple[QueueSettings, ...] = (QueueSettings(name=ROOT), QueueSettings(name=DEFAULT_QUEUE))
    # When no rule decides, a job goes to the queue that it names, or else to `default`.
    placement: tuple[PlacementRule, ...] = ()
    partitions: tuple[PartitionSettings, ...] = ()
    topology: TopologySettings = TopologySettings()
    allowed_nodes: tuple[str, ...] | None = None  # If stated, all others are excluded.
    excluded_nodes: tuple[str, ...] = ()  # These get no work, as if drained.
    hadoop: HadoopSettings = HadoopSettings()
    history: HistorySettings = HistorySettings()
    limits: LimitSettings = LimitSettings()
