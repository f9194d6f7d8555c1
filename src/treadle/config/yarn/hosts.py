"""The files that say which nodes may work, and in which racks they stand."""

import os
from pathlib import Path
from typing import Final

from msgspec import structs

from treadle.config.files import read_bytes
from treadle.config.yarn import values
from treadle.config.yarn.addresses import with_addresses
from treadle.config.yarn.findings import Topic
from treadle.config.yarn.markup import read_xml
from treadle.config.yarn.masters import hadoop_settings
from treadle.config.yarn.properties import Properties
from treadle.model.errors import Invalid
from treadle.model.settings import Settings, TopologySettings

_INCLUDE: Final = "yarn.resourcemanager.nodes.include-path"
_EXCLUDE: Final = "yarn.resourcemanager.nodes.exclude-path"
_SCRIPT: Final = "net.topology.script.file.name"
_MAPPING: Final = "net.topology.node.switch.mapping.impl"


def with_hosts(settings: Settings, keys: Properties) -> Settings:
    included = _hosts(_named_file(keys, _INCLUDE))
    return structs.replace(
        settings,
        allowed_nodes=included or None,
        excluded_nodes=_hosts(_named_file(keys, _EXCLUDE)),
        hadoop=with_addresses(hadoop_settings(keys, included), keys),
        topology=_topology(keys),
    )


def _named_file(keys: Properties, key: str) -> Path | None:
    name = keys.text(key)
    found = keys.find_file(name) if name else None
    if name and found is None:
        fix = f"Copy it to {keys.folder}, or remove this key."
        if key == _INCLUDE:
            keys.error(key, f"{name} says which nodes may work, and it is missing. {fix}")
        elif key == _EXCLUDE:  # Vendors name one that does not exist yet, and Hadoop starts without it.
            keys.note(Topic.STOPS_A_MOVE, key, f"{name} is missing, so no node is kept out. {fix}")
        else:
            keys.note(Topic.NO_EFFECT, key, f"{name} is missing. {fix}")
    return found


def _hosts(path: Path | None) -> tuple[str, ...]:
    if path is None:
        return ()
    if path.suffix.lower() == ".xml":
        return values.names(",".join(name.text or "" for name in read_xml(path).iterfind(".//host/name")))
    return tuple(dict.fromkeys(word for row in _rows(path) for word in row))


def _rows(path: Path) -> list[list[str]]:
    try:
        return [line.partition("#")[0].split() for line in read_bytes(path).decode("utf-8-sig").splitlines()]
    except UnicodeDecodeError:
        raise Invalid(f"{path} is not UTF-8 text. Save the file as UTF-8.") from None


def _topology(keys: Properties) -> TopologySettings:
    mapping = values.class_name(keys.text(_MAPPING, "ScriptBasedMapping"))
    if mapping.startswith("ScriptBasedMapping"):
        script = _named_file(keys, _SCRIPT)
        if script and not os.access(script, os.X_OK):
            keys.note(Topic.NO_EFFECT, _SCRIPT, f"{script} is not executable, so it gives no racks. Use chmod +x.")
        return TopologySettings(script=str(script) if script else None)
    if mapping != "TableMapping":
        keys.note(Topic.NO_EFFECT, _MAPPING, "Treadle runs no Java classes. Use a script or a table for racks.")
    elif table := _named_file(keys, "net.topology.table.file.name"):
        rows = _rows(table)
        for line, row in enumerate(rows, 1):
            if row and len(row) != 2:
                keys.findings.note(Topic.NO_EFFECT, f"{table.name}, line {line}", "Write a host, then its rack.")
        return TopologySettings(racks={row[0]: row[1] for row in rows if len(row) == 2})
    return TopologySettings()
