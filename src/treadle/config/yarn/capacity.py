"""capacity-scheduler.xml -> Settings."""

import math
from typing import Final

from msgspec import structs

from treadle.config.yarn import values
from treadle.config.yarn.capacity_keys import FLEXIBLE, PREFIX, Index, mention_unread
from treadle.config.yarn.capacity_mappings import read_placement
from treadle.config.yarn.capacity_shares import LEGACY_MODE
from treadle.config.yarn.capacity_tree import CapacityTree
from treadle.config.yarn.findings import Topic
from treadle.config.yarn.site import Site
from treadle.config.yarn.tidy import tidied
from treadle.model.resources import MEMORY
from treadle.model.settings import EVERYONE, AboveLimit, BelowGuarantee, Measure, SchedulerSettings, Settings

_CALCULATOR: Final = PREFIX + "resource-calculator"
_MONITOR: Final = "yarn.resourcemanager.scheduler.monitor"
_PREEMPTION: Final = "yarn.resourcemanager.monitor.capacity.preemption"


def read_capacity(site: Site) -> Settings:
    keys, index = site.keys, Index(site.keys)
    tree = CapacityTree(site, index)
    scheduler = _scheduler(site, index)
    if not tree.queues:
        return Settings()
    root, *others = site.guard(tree.queues)
    root = structs.replace(
        root,
        measure=Measure.MEMORY if scheduler.enforced else None,
        task_min=site.task_min or None,
        max_priority=tree.highest_priority,
        max_jobs=keys.get(PREFIX + "maximum-applications", values.count, 10000),
    )
    placement = read_placement(keys, tree.queues, tree.managed)
    if root.allowed_partitions:
        text = (
            "Each is a partition, which an agent joins with --partition. Label stores are not read: all are exclusive."
        )
        site.findings.note(Topic.DIFFERS, "Node labels", text)
    mention_unread(keys, {queue.name for queue in tree.queues})
    return Settings(scheduler=scheduler, queues=tidied([root, *others]), placement=placement)


def _scheduler(site: Site, index: Index) -> SchedulerSettings:
    keys = site.keys
    calculators = values.one_of("DefaultResourceCalculator", "DominantResourceCalculator")
    dominant = keys.get(_CALCULATOR, lambda text: calculators(values.class_name(text)), "").startswith("Dominant")
    if not dominant:
        text = "CPUs are ignored, so nodes are over-committed with them. Set it to DominantResourceCalculator."
        keys.note(Topic.DEFAULT, _CALCULATOR, text)
    preemption = keys.flag(f"{_MONITOR}.enable") and "Preemption" in keys.text(f"{_MONITOR}.policies", "Preemption")
    if not preemption:
        text = "Preemption is off, so a queue gets back what it lent only as tasks end. Set it to true."
        keys.note(Topic.DEFAULT, f"{_MONITOR}.enable", text)
    limit_keys = {user: f"{PREFIX}user.{user}.max-parallel-apps" for user in index.limited_users}
    limit_keys[EVERYONE] = f"{PREFIX}user.max-parallel-apps"
    expiry = keys.get(f"{PREFIX}{FLEXIBLE}.queue-expiration-time", values.whole, 300)
    # Hadoop counts the nodes' heartbeats, at most one of each, so its wait is at most one interval.
    waits = keys.get(PREFIX + "node-locality-delay", values.whole, 40) > 0
    return structs.replace(
        site.scheduler(),
        enforced=None if dominant else (MEMORY,),
        task_step={name: size for name, size in site.task_min.items() if dominant or name == MEMORY},
        soft_user_limits=True,
        guarantee_above_limit=AboveLimit.KEPT if keys.flag(LEGACY_MODE, True) else AboveLimit.CUT,
        below_guarantee=BelowGuarantee.DOMINANT_SHARE if dominant else BelowGuarantee.EVERY_RESOURCE,
        locality_wait=site.heartbeat if waits else 0.0,
        preemption=preemption,
        preemption_report_only=keys.flag(f"{_PREEMPTION}.observe_only"),
        grace=site.seconds(f"{_PREEMPTION}.max_wait_before_kill", 15000),
        user_max_running_jobs={user: keys.get(key, values.count, 0) for user, key in limit_keys.items() if key in keys},
        idle_queue_timeout=float(expiry) if expiry >= 0 else math.inf,
    )
