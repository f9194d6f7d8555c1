"""The keys that no reader asked for. A vendor's yarn-site.xml has some 150, so they are told by whose they are."""

import shlex
from difflib import get_close_matches
from typing import Final

from treadle.config.yarn.capacity_keys import PREFIX
from treadle.config.yarn.findings import Topic
from treadle.config.yarn.properties import Properties
from treadle.model.settings import ROOT

_MOST_NAMED: Final = 2
_MOST_STRAY_LETTERS: Final = 2
_NODE: Final = "yarn.nodemanager."
_FOR_NODE_MANAGERS: Final = "NodeManagers go on reading these. Treadle's agents do not."
_FOR_OTHERS: Final = "Hadoop's clients and its other daemons go on reading these."
_FOR_THE_OLD_MANAGER: Final = "These are for the inner workings of Hadoop's ResourceManager."
_FAMILIES: Final = {  # By the first prefix that fits.
    _NODE: _FOR_NODE_MANAGERS,
    "yarn.log-aggregation": _FOR_NODE_MANAGERS,
    "yarn.resourcemanager.connect.": _FOR_OTHERS,
    "yarn.resourcemanager.cluster-id": _FOR_OTHERS,
    "yarn.application.": _FOR_OTHERS,
    "yarn.client.": _FOR_OTHERS,
    "yarn.log.": _FOR_OTHERS,
    "yarn.service.": _FOR_OTHERS,
    "yarn.timeline-service.": _FOR_OTHERS,
    "hadoop.registry.": _FOR_OTHERS,
    "mapreduce.": _FOR_OTHERS,
    "yarn.resourcemanager.": _FOR_THE_OLD_MANAGER,
    "yarn.node-labels.fs-store.": _FOR_THE_OLD_MANAGER,
    "yarn.webapp.": _FOR_THE_OLD_MANAGER,
}
_AGENT_OPTIONS: Final = {
    "resource.cpu-vcores": ("--cpus", ""),
    "resource.memory-mb": ("--memory", "M"),
    "local-dirs": ("--scratch-dir", ""),
    "health-checker.script.path": ("--health-script", ""),
}


def mention_unread(keys: Properties) -> None:
    """core-site.xml is mostly for HDFS and the clients, so only its keys for YARN are named."""
    _mention_agent_options(keys)
    known = [key for key in keys.asked if not key.startswith((PREFIX + ROOT, "hadoop.proxyuser."))]
    families: dict[str, list[str]] = {prefix: [] for prefix in _FAMILIES}
    for key in list(keys.unread()):
        if keys.entries[key].path.name == "core-site.xml" and not key.startswith("yarn."):
            continue
        nearest = get_close_matches(key, keys.findings.searchable(known), n=1, cutoff=0.93)
        # A word more, as in zk-address, makes another key and no slip.
        if nearest and nearest[0] not in keys and len(key) - len(nearest[0]) <= _MOST_STRAY_LETTERS:
            keys.note(Topic.NO_EFFECT, key, f"Did you mean {nearest[0]}?")
        elif key.startswith("yarn.scheduler."):
            keys.note(Topic.NO_EFFECT, key, "It tunes Hadoop's scheduler, or one that is not the chosen one.")
        elif key.startswith("yarn.resourcemanager.monitor."):
            keys.findings.note(Topic.NO_EFFECT, key, "Treadle preempts just what an ask needs, and not in rounds.")
        elif prefix := next(filter(key.startswith, _FAMILIES), None):
            families[prefix].append(key)
        else:
            keys.findings.note(Topic.LEFT_TO_HADOOP, key, "Treadle does not read these.")
    for prefix, members in families.items():
        for subject in members if len(members) <= _MOST_NAMED else [f"{prefix}* ({len(members)} keys)"]:
            keys.findings.note(Topic.LEFT_TO_HADOOP, subject, _FAMILIES[prefix])


def _mention_agent_options(keys: Properties) -> None:
    """Without them an agent would offer its whole machine, on which a DataNode may run too."""
    words = []
    for name, (option, unit) in _AGENT_OPTIONS.items():
        value = keys.entries[_NODE + name].value.strip() if _NODE + name in keys else ""
        if value and not value.startswith("-") and "${" not in value:  # A size of -1 is found on the machine.
            words += [option, value.partition(",")[0].strip().removeprefix("file://") + unit]
    if words:
        text = f"An agent takes none of its keys. To make it like a NodeManager, start it with: {shlex.join(words)}"
        keys.findings.note(Topic.STOPS_A_MOVE, "yarn-site.xml", text)
