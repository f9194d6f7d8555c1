"""What a Hadoop cluster may rely on that Treadle does not have. Where that guards access, it is an error."""

from typing import Final

from treadle.config.yarn import values
from treadle.config.yarn.findings import Topic
from treadle.config.yarn.markup import read_xml
from treadle.config.yarn.properties import Properties
from treadle.config.yarn.site import Site
from treadle.model.settings import EVERYONE

# A key, the values that are no obstacle, and what to say of any other.
_OBSTACLES: Final = (
    (
        "hadoop.security.authentication",
        ("simple",),
        "Treadle has no Kerberos. It knows users by its own tokens, and renews no delegation tokens for their jobs.",
    ),
    (
        "yarn.nodemanager.aux-services",
        ("mapreduce_shuffle",),
        "Of the auxiliary services, Treadle's agents have only MapReduce's shuffle, and not Spark's. "
        "Before a node gets an agent, set spark.shuffle.service.enabled to false for all jobs.",
    ),
    ("yarn.nodemanager.aux-services.manifest.enabled", ("false",), "Treadle's agents read no such manifest."),
    ("yarn.federation.enabled", ("false",), "Treadle manages one cluster, and has no federation."),
    (
        "yarn.nodemanager.runtime.linux.allowed-runtimes",
        ("default",),
        "Agents run tasks as plain processes. Keep NodeManagers for jobs that need an image.",
    ),
    (
        "yarn.scheduler.configuration.store.class",
        ("file",),
        "The live queues are in that store, so the file may be stale. Save /ws/v1/cluster/scheduler-conf over it.",
    ),
    (
        "hadoop.security.group.mapping",
        ("jnibasedunixgroupsmappingwithfallback", "jnibasedunixgroupsmapping", "shellbasedunixgroupsmapping"),
        "Treadle takes users' groups from the manager's operating system. See that it has the same ones.",
    ),
    (
        "hadoop.user.group.static.mapping.overrides",
        ("who=;",),  # The default, dr.who=;, after its last dot.
        "Treadle takes users' groups from the manager's operating system. See that it has the same ones.",
    ),
    (
        "yarn.nodemanager.container-executor.class",
        ("defaultcontainerexecutor",),
        "container-executor.cfg is not read, so its banned.users and min.user.id do not hold. Use the queues' ACLs.",
    ),
    (
        "yarn.resourcemanager.placement-constraints.handler",
        ("disabled",),
        "Masters that use placement constraints are refused. Spark and MapReduce use none.",
    ),
    (
        "yarn.resourcemanager.opportunistic-container-allocation.enabled",
        ("false",),
        "Treadle has no opportunistic containers.",
    ),
    (
        "yarn.webapp.filter-entity-list-by-user",
        ("false",),
        "Treadle lists every job to all users, though not its command or output.",
    ),
    (
        "yarn.resourcemanager.ha.enabled",
        ("false",),
        "A standby needs PostgreSQL in place of ZooKeeper. Start both managers with the same --store.",
    ),
    (
        "yarn.timeline-service.enabled",
        ("false",),
        "Treadle publishes nothing to a timeline server, and keeps ended applications itself: see `treadle ls --all`.",
    ),
)
_SERVICE_ACLS: Final = ("applicationclient", "applicationmaster", "resourcetracker", "resourcemanager-administration")


def find_obstacles(site: Site) -> None:
    keys = site.keys
    for key, harmless, text in _OBSTACLES:
        if (value := values.class_name(keys.text(key)).lower()) and value not in harmless:
            keys.note(Topic.STOPS_A_MOVE, key, text)
    provider = "yarn.authorization-provider"
    if values.class_name(keys.text(provider)) not in ("", "ConfiguredYarnAuthorizer") and site.acls:
        keys.error(provider, "Treadle cannot ask it who may use a queue. Write its rules as ACLs, and remove this key.")
    if keys.guard_is_on("hadoop.security.authorization") and (path := keys.find_file("hadoop-policy.xml")):
        policy = Properties(keys.folder, keys.findings)
        policy.load(path, read_xml(path))
        _refuse_service_acls(policy)


def _refuse_service_acls(policy: Properties) -> None:
    fix = "Treadle has no ACLs on protocols. Put these people in root's ACLs or yarn.admin.acl, and remove this key."
    for service in _SERVICE_ACLS:
        stem = f"security.{service}.protocol"
        for suffix in ("acl", "hosts"):
            key = _first(policy, f"{stem}.{suffix}", f"security.service.authorization.default.{suffix}")
            if policy.get(key, values.people, (EVERYONE,)) != (EVERYONE,):
                policy.error(key, fix)
            key = _first(policy, f"{stem}.{suffix}.blocked", f"security.service.authorization.default.{suffix}.blocked")
            if policy.text(key):
                policy.error(key, fix)


def _first(policy: Properties, key: str, fallback: str) -> str:
    return key if key in policy else fallback
