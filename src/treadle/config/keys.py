"""Every key of treadle.toml and its kind. The reader, the range checks and the writer all follow these tables."""

from typing import Any, Final

from msgspec import Struct

from treadle.config.kinds import ByName, Choice, Flag, Kind, ListOf, Name, Number, Reading, Rows, Section, Table, Text
from treadle.config.problems import Problems
from treadle.config.quantities import Age, Amounts, Duration, Percentage, Portions, Size
from treadle.model.errors import Invalid
from treadle.model.settings import (
    MOST_QUEUE_DEPTH,
    ROOT,
    AboveLimit,
    AtEnd,
    BelowGuarantee,
    HadoopSettings,
    HistorySettings,
    LimitSettings,
    Listed,
    Measure,
    Order,
    Otherwise,
    PartitionSettings,
    PartitionShare,
    PlacementRule,
    PriorityRule,
    ProxyUser,
    QueueSettings,
    ReservationSettings,
    SchedulerSettings,
    Settings,
    TopologySettings,
    WhenFull,
)

FLAG: Final = Flag()
TEXT: Final = Text()
NAMES: Final = ListOf(Name())
COUNT: Final = Number(whole=True)
_AT_LEAST_ONE: Final = Number(whole=True, least=1)
PRIORITY: Final = Number(-(2**31), 2**31 - 1, whole=True)
WEIGHT: Final = Number()
AMOUNTS: Final = Amounts()
LIMIT: Final = Portions()
MASTER_LIMIT: Final = Portions(masters=True)
SCENARIO_KEYS: Final = ("until", "node", "job", "event", "reservation")


def full_path(name: str) -> str:
    return name if name == ROOT or name.startswith(ROOT + ".") else f"{ROOT}.{name}"


def short_path(path: str) -> str:
    short = path.removeprefix(ROOT + ".")
    return short if full_path(short) == path else path


class QueueName(Text):
    def read(self, value: Any, key: str, reading: Reading) -> str:
        return full_path(super().read(value, key, reading))

    def write(self, value: str) -> str:
        return short_path(value)


class Template(Table):
    """A queue without a name."""

    def __init__(self) -> None:
        super().__init__(QueueSettings, {}, required=("name",))
        self.required = ()

    def read(self, value: Any, key: str, reading: Reading) -> QueueSettings:
        self._require_shallow(key)
        return QueueSettings(name="", **self.read_fields(value, key, reading))

    def stated(self, value: Struct) -> list[tuple[str, Any]]:
        return [(name, item) for name, item in super().stated(value) if name != "name"]

    def check(self, value: Any, key: str, problems: Problems) -> None:
        self._require_shallow(key)
        if value.name:
            problems.add(f"{key}.name", "A template has no name. Leave it empty.")
        super().check(value, key, problems)

    def _require_shallow(self, key: str) -> None:
        if key.rpartition("]")[2].count("template") > MOST_QUEUE_DEPTH:
            raise Invalid(f"Templates nest more than {MOST_QUEUE_DEPTH} deep. Use fewer levels.")


class Placement(Table):
    """A rule with no queue rejects. The file must say so, or a forgotten line would turn jobs away."""

    def read(self, value: Any, key: str, reading: Reading) -> PlacementRule:
        fields = self.read_fields(value, key, reading)
        rejects = fields.pop("reject", False)
        if rejects and "queue" in value:
            reading.add(key, "This rule both names a queue and rejects. Keep one of `queue` and `reject`.")
        elif not rejects and "queue" not in value:
            reading.add(key, 'This rule names no queue. Add queue = "NAME", or reject = true.')
        for name in ("users", "groups", "job_names", "named_queues"):
            if fields.get(name) == ():
                reading.add(f"{key}.{name}", "An empty list would match every job. Take out the key, or the rule.")
        if any(user.startswith("@") for user in fields.get("users", ())):
            reading.add(f"{key}.users", 'No user has such a name. Write groups = ["NAME"], without the @.')
        if any(group.startswith("@") for group in fields.get("groups", ())):
            reading.add(f"{key}.groups", "No group has such a name. Write it without the @.")
        return PlacementRule(**fields)

    def write(self, value: Struct) -> Section:
        written = super().write(value)
        return written if "queue" in written else Section(written, reject=True)


_SHARE_KEYS: Final[dict[str, Kind]] = {
    "guarantee": Portions(guarantee=True),
    "limit": LIMIT,
    "weight": WEIGHT,
    "master_limit": MASTER_LIMIT,
    "user_master_limit": MASTER_LIMIT,
}
PARTITION_SHARE: Final = Table(PartitionShare, _SHARE_KEYS)
PRIORITY_RULE: Final = Table(
    PriorityRule,
    {"who": NAMES, "max_priority": PRIORITY, "default_priority": PRIORITY},
    required=("who", "max_priority"),
)
TEMPLATE: Final = Template()
TEMPLATE.kinds.update(
    _SHARE_KEYS,
    sibling_priority=PRIORITY,
    partitions=ByName(PARTITION_SHARE, '{ gpu = { guarantee = "50%" } }'),
    max_running_jobs=COUNT,
    max_waiting_jobs=COUNT,
    max_jobs=COUNT,
    stopped=FLAG,
    submitters=NAMES,
    admins=NAMES,
    parent=FLAG,
    template=TEMPLATE,
    parent_template=TEMPLATE,
    template_depth=Number(1, MOST_QUEUE_DEPTH, whole=True),
    max_children=COUNT,
    default_child=TEXT,
    measure=Choice(Measure),
    order=Choice(Order),
    aging=Duration(never=True, zero=False),
    when_full=Choice(WhenFull),
    user_limit=LIMIT,
    user_least_share=Percentage(),
    user_guarantee_multiple=Number(endless="unlimited"),
    user_weights=ByName(WEIGHT, "{ USER = 2 }"),
    user_max_running_jobs=COUNT,
    user_max_jobs=COUNT,
    max_jobs_by_guarantee=COUNT,
    user_share_of_jobs=Percentage(),
    task_min=AMOUNTS,
    task_default=AMOUNTS,
    task_max=AMOUNTS,
    default_time_limit=Duration(never=True, zero=False),
    max_time_limit=Duration(never=True, zero=False),
    default_priority=PRIORITY,
    max_priority=PRIORITY,
    priority_rules=Rows(PRIORITY_RULE),
    priority_rules_required=FLAG,
    allowed_partitions=NAMES,
    default_partition=TEXT,
    preemptible=FLAG,
    preempt_by_priority=FLAG,
    reclaim_after=Duration(never=True),
    fair_share_after=Duration(never=True),
    fair_share_threshold=Percentage(),
)
RESERVATIONS: Final = Table(
    ReservationSettings,
    {
        "user_peak": Percentage(),
        "user_average": Percentage(),
        "window": Duration(zero=False),
        "at_end": Choice(AtEnd),
        "show": FLAG,
        "max_jobs": COUNT,
        "max_running_jobs": COUNT,
        "submitters": NAMES,
        "admins": NAMES,
        "viewers": NAMES,
    },
)
TEMPLATE.kinds.update(reservable=FLAG, reservations=RESERVATIONS)
QUEUE: Final = Table(QueueSettings, {"name": QueueName(), **TEMPLATE.kinds}, required=("name",))
PLACEMENT: Final = Placement(
    PlacementRule,
    {
        "users": NAMES,
        "groups": NAMES,
        "job_names": ListOf(TEXT),
        "named_queues": ListOf(Text(may_be_empty=True)),
        "override": FLAG,
        "queue": TEXT,
        "reject": FLAG,
        "create": FLAG,
        "only_if_listed": Choice(Listed),
        "otherwise": Choice(Otherwise),
    },
)
PARTITION: Final = Table(PartitionSettings, {"name": TEXT, "exclusive": FLAG}, required=("name",))
SCHEDULER: Final = Table(
    SchedulerSettings,
    {
        "preemption": FLAG,
        "preemption_report_only": FLAG,
        "least_run_time": Duration(),
        "grace": Duration(),
        "kill_grace": Duration(),
        "locality_wait": Duration(),
        "spread": FLAG,
        "claim_share": Percentage(),
        "half_life": Duration(),
        "enforced": NAMES,
        "task_step": AMOUNTS,
        "scale_guarantees": FLAG,
        "guarantee_above_limit": Choice(AboveLimit),
        "below_guarantee": Choice(BelowGuarantee),
        "slots_by_arrival": FLAG,
        "trim_requests": FLAG,
        "default_is_unnamed": FLAG,
        "soft_user_limits": FLAG,
        "user_max_running_jobs": ByName(COUNT, '{ USER = 5, "*" = 20 }'),
        "grant_expiry": Duration(zero=False),
        "node_timeout": Duration(zero=False),
        "idle_queue_timeout": Duration(never=True),
    },
)
TOPOLOGY: Final = Table(TopologySettings, {"racks": ByName(TEXT, '{ n1 = "rack-a" }'), "script": TEXT})
PORT: Final = Number(0, 65535, whole=True)
PROXY_USER: Final = Table(ProxyUser, {"users": NAMES, "hosts": NAMES})
HADOOP: Final = Table(
    HadoopSettings,
    {
        "listen": TEXT,
        "client_port": PORT,
        "master_port": PORT,
        "proxy_port": PORT,
        "tracker_port": PORT,
        "admin_port": PORT,
        "node_heartbeat": Duration(zero=False),
        "drain_deadline": Duration(never=True),
        "max_attempts": Number(1, 10**9, whole=True),
        "master_timeout": Duration(zero=False),
        "proxy_users": ByName(PROXY_USER, '{ hive = { users = ["@analysts"], hosts = ["gateway1"] } }'),
        "gateway_hosts": NAMES,
        "node_hosts": NAMES,
    },
)
HISTORY: Final = Table(
    HistorySettings,
    {"keep": Age(never=True, zero=False)}
    | dict.fromkeys(("max_jobs", "max_runs", "max_audit_entries"), _AT_LEAST_ONE)  # 0 would be meant as no limit.
    | {"max_logs": Size(), "max_uploads": Size()},
)
LIMITS: Final = Table(
    LimitSettings,
    dict.fromkeys(("jobs", "requests_per_second", "connections"), _AT_LEAST_ONE)
    | {"request_timeout": Duration(zero=False)},
)
SETTINGS: Final = Table(
    Settings,
    {
        "admins": NAMES,
        "allowed_nodes": NAMES,
        "excluded_nodes": NAMES,
        "scheduler": SCHEDULER,
        "topology": TOPOLOGY,
        "hadoop": HADOOP,
        "history": HISTORY,
        "limits": LIMITS,
        "partition": Rows(PARTITION),
        "queue": Rows(QUEUE, label=full_path),
        "placement": Rows(PLACEMENT),
    },
    spelled={"queues": "queue", "partitions": "partition"},
)

_HOMES: Final = {
    "[scheduler]": SCHEDULER,
    "[[queue]]": QUEUE,
    "[topology]": TOPOLOGY,
    "[hadoop]": HADOOP,
    "[history]": HISTORY,
    "[limits]": LIMITS,
}


def _home_of(name: str) -> str:
    if name in SCENARIO_KEYS:
        return " It belongs at the top level of a scenario, for `treadle simulate`."
    if name in ("admins", "allowed_nodes", "excluded_nodes"):
        return " It belongs at the top of the file, above the first [section]."
    return next((f" It belongs under {header}." for header, table in _HOMES.items() if name in table.kinds), "")


for _table in (SETTINGS, *_HOMES.values()):
    _table.misplaced = lambda name: "" if name == "partitions" else _home_of(name)
