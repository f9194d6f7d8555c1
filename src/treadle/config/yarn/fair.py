"""fair-scheduler.xml, and the Fair scheduler's keys in yarn-site.xml -> Settings."""

from pathlib import Path
from typing import Final

from msgspec import structs

from treadle.config.yarn import values
from treadle.config.yarn.fair_elements import Fields
from treadle.config.yarn.fair_placement import read_placement
from treadle.config.yarn.fair_tree import FairTree
from treadle.config.yarn.findings import Topic
from treadle.config.yarn.markup import Element, tag_of
from treadle.config.yarn.site import Site
from treadle.config.yarn.tidy import tidied
from treadle.model.errors import Invalid
from treadle.model.resources import CPUS, MEMORY
from treadle.model.settings import EVERYONE, AboveLimit, BelowGuarantee, SchedulerSettings, Settings
from treadle.model.units import MIB

_PREFIX: Final = "yarn.scheduler.fair."


def read_fair(site: Site, allocations: tuple[Path, Element] | None) -> Settings:
    path, root = allocations or (site.keys.folder, None)
    if root is not None and tag_of(root) != "allocations":
        raise Invalid(f"{path} begins with <{tag_of(root)}>. The Fair scheduler's file begins with <allocations>.")
    top = Fields(site, path, root)
    tree = FairTree(site, top)
    placement, depths = read_placement(site, top, tree.queues)
    scheduler = _scheduler(site, top)
    top.mention_unread()
    return Settings(scheduler=scheduler, queues=tidied(site.guard(tree.with_templates(depths))), placement=placement)


def _scheduler(site: Site, top: Fields) -> SchedulerSettings:
    keys = site.keys
    if not (preemption := keys.flag(_PREFIX + "preemption")):
        text = "Preemption is off, so a queue gets its share back only as tasks end. Set it to true, with a timeout."
        keys.note(Topic.DEFAULT, _PREFIX + "preemption", text)
    if keys.flag(_PREFIX + "sizebasedweight"):
        keys.note(Topic.NO_EFFECT, _PREFIX + "sizebasedweight", "Treadle does not favour large jobs.")
    if keys.flag(_PREFIX + "continuous-scheduling-enabled"):
        wait = site.seconds(_PREFIX + "locality-delay-node-ms", 0)
    else:
        wait = site.heartbeat * min(max(keys.get(_PREFIX + "locality.threshold.node", values.number, 0), 0), 1)
    return structs.replace(
        site.scheduler(),
        preemption=preemption,
        grace=site.seconds(_PREFIX + "waitTimeBeforeKill", 15000),
        locality_wait=wait,
        task_step=site.sizes("increment", {MEMORY: 1024 * MIB, CPUS: 1}),
        scale_guarantees=False,
        guarantee_above_limit=AboveLimit.LIFTS,
        below_guarantee=BelowGuarantee.DOMINANT_RESOURCE,
        user_max_running_jobs=_user_limits(site, top),
    )


def _user_limits(site: Site, top: Fields) -> dict[str, int]:
    limits = {}
    for element in top.all("user"):
        name = element.get("name", "").strip()
        if not name:
            top.note(Topic.NO_EFFECT, element, 'It names nobody. Write <user name="USER">.')
            continue
        user = Fields(site, top.path, element, f"user {name}")
        limits[name] = user.get("maxRunningApps", values.count, None)
        user.mention_unread()
    limits[EVERYONE] = top.get("userMaxAppsDefault", values.count, None)
    return {name: most for name, most in limits.items() if most is not None}
