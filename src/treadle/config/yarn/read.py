"""A scheduler file or a configuration folder -> Settings, and notes for the operator."""

from pathlib import Path
from typing import Final

from msgspec import structs

from treadle.config.validate import find_problems
from treadle.config.yarn import values
from treadle.config.yarn.capacity import read_capacity
from treadle.config.yarn.capacity_keys import PREFIX
from treadle.config.yarn.fair import read_fair
from treadle.config.yarn.findings import Findings, Topic
from treadle.config.yarn.hosts import with_hosts
from treadle.config.yarn.markup import Element, parse_xml, read_xml, tag_of
from treadle.config.yarn.obstacles import find_obstacles
from treadle.config.yarn.properties import Properties
from treadle.config.yarn.site import Site
from treadle.config.yarn.unread import mention_unread
from treadle.model.errors import Invalid
from treadle.model.resources import MEMORY
from treadle.model.settings import DEFAULT_QUEUE, ROOT, Order, PlacementRule, QueueSettings, Settings

_SITE_FILES: Final = ("core-site.xml", "yarn-site.xml", "resource-types.xml")
_CAPACITY_FILE: Final = "capacity-scheduler.xml"
_FAIR_FILE: Final = "fair-scheduler.xml"
_SCHEDULER: Final = "yarn.resourcemanager.scheduler.class"
_ALLOCATIONS: Final = "yarn.scheduler.fair.allocation.file"


def read_hadoop(path: Path, data: bytes | None) -> tuple[Settings, tuple[str, ...]]:
    """`data` is a file's content; a folder has none. Raises Invalid with every error."""
    findings, alone = Findings(), data is not None
    keys = Properties(path.parent if alone else path, findings)
    allocations = _load_site(keys) if data is None else _load_file(keys, path, parse_xml(data, path))
    scheduler = "FairScheduler" if allocations else _scheduler(keys, alone)
    if scheduler == "CapacityScheduler" and not alone:
        _load(keys, _CAPACITY_FILE)
        if not (path / _CAPACITY_FILE).exists() and f"{PREFIX}root.queues" not in keys:
            findings.add(_CAPACITY_FILE, "It is missing, so there are no queues. Copy it to this folder.")
            findings.raise_any(str(path))
    site = Site(keys, alone=alone)
    find_obstacles(site)
    if scheduler == "FairScheduler":
        settings = read_fair(site, allocations or _allocations(keys))
    else:
        settings = _fifo(site) if scheduler == "FifoScheduler" else read_capacity(site)
    settings = with_hosts(structs.replace(settings, admins=site.admins()), keys)
    mention_unread(keys)
    if not findings.lines:
        find_problems(settings, findings)
    findings.raise_any(str(path))
    return settings, findings.notes()


def _load_file(keys: Properties, path: Path, root: Element) -> tuple[Path, Element] | None:
    """Gives back a Fair scheduler's allocations, which are not keys."""
    if tag_of(root) == "allocations":
        return path, root
    if root.find(".//{*}property") is None and tag_of(root) != "configuration":
        raise Invalid(
            f"{path} begins with <{tag_of(root)}>. Give a file that begins with <configuration> or <allocations>."
        )
    keys.load(path, root)
    return None


def _load_site(keys: Properties) -> tuple[Path, Element] | None:
    if not any((keys.folder / name).exists() for name in ("yarn-site.xml", _CAPACITY_FILE, _FAIR_FILE)):
        raise Invalid(
            f"{keys.folder} is a folder with no yarn-site.xml, {_CAPACITY_FILE} or {_FAIR_FILE}. "
            "Give Hadoop's configuration folder, or a file."
        )
    for name in _SITE_FILES:
        _load(keys, name)
    return None


def _load(keys: Properties, name: str) -> None:
    if (path := keys.folder / name).exists():
        keys.load(path, read_xml(path))


def _scheduler(keys: Properties, alone: bool) -> str:
    has_capacity, has_fair = (not alone and (keys.folder / name).exists() for name in (_CAPACITY_FILE, _FAIR_FILE))
    only_fair = has_fair and not has_capacity and f"{PREFIX}root.queues" not in keys
    known = values.one_of("CapacityScheduler", "FairScheduler", "FifoScheduler")
    default = "FairScheduler" if only_fair else "CapacityScheduler"
    scheduler = keys.get(_SCHEDULER, lambda text: known(values.class_name(text)), default)
    if only_fair and _SCHEDULER not in keys:
        keys.note(Topic.DIFFERS, _SCHEDULER, f"It is not set, but {_FAIR_FILE} is the only scheduler file here.")
    for name, present, owner in ((_CAPACITY_FILE, has_capacity, "Capacity"), (_FAIR_FILE, has_fair, "Fair")):
        if present and not scheduler.startswith(owner):
            keys.findings.note(Topic.NO_EFFECT, name, f"{_SCHEDULER} is {scheduler}.")
    return scheduler


def _allocations(keys: Properties) -> tuple[Path, Element] | None:
    name = keys.text(_ALLOCATIONS, _FAIR_FILE)
    if (path := keys.find_file(name)) is not None:
        return path, read_xml(path)
    if name == _FAIR_FILE:
        keys.findings.note(Topic.DEFAULT, name, "There is none, so every queue is made on demand, with equal weight.")
    else:
        keys.error(_ALLOCATIONS, f"{name} is missing, and only local files are read. Copy it to {keys.folder}.")
    return None


def _fifo(site: Site) -> Settings:
    site.findings.note(Topic.DEFAULT, "FifoScheduler", "Only memory is counted, so CPUs are over-committed.")
    root = QueueSettings(
        name=ROOT, order=Order.FIFO, max_priority=0, task_min=site.task_min, task_max=site.task_max or None
    )
    if not site.acls:
        [root] = site.guard([root])
    return Settings(
        scheduler=structs.replace(site.scheduler(), enforced=(MEMORY,), task_step=site.task_min, locality_wait=0.0),
        queues=(root, QueueSettings(name=DEFAULT_QUEUE)),
        placement=(PlacementRule(override=True, queue=DEFAULT_QUEUE),),
    )
