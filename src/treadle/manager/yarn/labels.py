"""The node labels that `yarn rmadmin` sets. As in YARN they are in no file, so they outlast every new configuration."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Final

from msgspec import Struct, json, structs

from treadle.core.entities import Node
from treadle.model.errors import Invalid, NotFound, Refused, did_you_mean
from treadle.model.events import Caller, ChangeNode, Configure
from treadle.model.nodes import DEFAULT_PARTITION, NodeChanges, NodeSpec
from treadle.model.settings import PartitionSettings, Settings
from treadle.store.store import Store

if TYPE_CHECKING:
    from treadle.manager.manager import Manager

_FACT: Final = "hadoop_labels"
_NAME: Final = re.compile(r"[0-9A-Za-z][\w.-]{0,199}", re.ASCII)


class _Stored(Struct):
    exclusive: dict[str, bool] = {}  # By label.
    places: dict[str, str] = {}  # The label of a host, or of HOST:PORT.


def _stored(store: Store) -> _Stored:
    return json.decode(store.fact(_FACT) or b"{}", type=_Stored)


def with_labels(settings: Settings, store: Store) -> Settings:
    """What the settings themselves say of a partition wins."""
    stated = {partition.name for partition in settings.partitions}
    labels = _stored(store).exclusive.items()
    added = [PartitionSettings(name=name, exclusive=exclusive) for name, exclusive in labels if name not in stated]
    return structs.replace(settings, partitions=(*settings.partitions, *added))


class Labels:
    """Changes belong inside a commit."""

    def __init__(self, manager: "Manager") -> None:
        self._manager = manager
        self._places: Mapping[str, str] | None = None  # After a restart, thousands of NodeManagers ask at once.

    def forget(self) -> None:
        """After a failed commit."""
        self._places = None

    def of(self, spec: NodeSpec) -> str | None:
        if self._places is None:
            self._places = _stored(self._manager.store).places
        return self._places.get(f"{spec.host}:{spec.rpc_port}", self._places.get(spec.host))

    def add(self, by: Caller, labels: Mapping[str, bool]) -> None:
        stored, partitions = _stored(self._manager.store), self._partitions()
        for name, exclusive in labels.items():
            if not _NAME.fullmatch(name) or name == DEFAULT_PARTITION:
                raise Invalid(f"{name[:200]!r} cannot be a label. Use letters, digits, - and _, and not 'default'.")
            if partitions.setdefault(name, exclusive) != exclusive:
                raise Refused(f"The label {name} exists, and its exclusivity cannot change. Remove it first.")
        self._configure(by, partitions)
        stored.exclusive |= labels
        self._put(stored)

    def remove(self, by: Caller, labels: list[str]) -> None:
        core, stored, partitions = self._manager.core, _stored(self._manager.store), self._partitions()
        for name in labels:
            self._require_known(name)
            for queue in core.settings.queues:
                if name in (*(queue.allowed_partitions or ()), queue.default_partition):
                    raise Refused(f"Queue {queue.name} uses the label {name}. Take it off that queue first.")
        self._configure(by, {name: exclusive for name, exclusive in partitions.items() if name not in labels})
        for node in [node for node in core.nodes.values() if node.pool.name in labels]:
            self._move(by, node, "")
        exclusive = {name: each for name, each in stored.exclusive.items() if name not in labels}
        self._put(_Stored(exclusive, {place: name for place, name in stored.places.items() if name not in labels}))

    def replace(self, by: Caller, places: Mapping[str, str], nodes: Mapping[str, list[Node]]) -> None:
        """Both are by host, or by HOST:PORT. The label "" is none."""
        stored = _stored(self._manager.store)
        for label in set(places.values()) - {""}:
            self._require_known(label)
        stored.places = {place: label for place, label in stored.places.items() if _host(place) not in places}
        for place, label in sorted(places.items()):  # A host comes before its ports.
            stored.places[place] = label
            for node in nodes[place]:
                self._move(by, node, label)
        self._put(stored)

    def _partitions(self) -> dict[str, bool]:
        return {partition.name: partition.exclusive for partition in self._manager.core.settings.partitions}

    def _require_known(self, label: str) -> None:
        known = {*self._partitions(), *(name for name, pool in self._manager.core.pools.items() if pool.nodes)}
        if label not in known - {DEFAULT_PARTITION}:
            hint = did_you_mean(label[:200], known) or " Add it with `yarn rmadmin -addToClusterNodeLabels`."
            raise NotFound(f"There is no label {label[:200]!r}.{hint}")

    def _move(self, by: Caller, node: Node, label: str) -> None:
        changes = NodeChanges(partition=label or DEFAULT_PARTITION)
        self._manager.core.apply(ChangeNode(self._manager.commits.now, by, node.name, changes))

    def _configure(self, by: Caller, exclusive: Mapping[str, bool]) -> None:
        manager = self._manager
        partitions = tuple(PartitionSettings(name=name, exclusive=each) for name, each in exclusive.items())
        settings = structs.replace(manager.core.settings, partitions=partitions)
        manager.core.apply(Configure(manager.commits.now, by, settings))
        manager.store.put_settings(settings)

    def _put(self, stored: _Stored) -> None:
        self._manager.store.put_fact(_FACT, json.encode(stored))
        self._places = stored.places


def _host(place: str) -> str:
    return place.rpartition(":")[0] or place
