"""Each queue's effective guarantee and limit under some settings, as the core computes them."""

from collections.abc import Iterator
from typing import Final

from msgspec import Struct, structs

from treadle.config.quantities import spell_percent
from treadle.core.cluster import Cluster
from treadle.core.views import queue_infos
from treadle.model.events import NodeJoined, Snapshot
from treadle.model.nodes import DEFAULT_PARTITION, NodeSpec
from treadle.model.resources import CPUS, GPUS, MEMORY, Resources, format_resources
from treadle.model.settings import EVERY_RESOURCE, Basis, Part, PartitionShare, Portion, QueueSettings, Settings
from treadle.model.units import MIB
from treadle.model.views import QueueInfo

_VAST_NODES: Final = 100
_VAST_NODE: Final = {MEMORY: 1 << 50, GPUS: 1000}
_VAST_UNITS: Final = 10**8
_WHOLE: Final = Part(Basis.PARENT, 1)


class Preview(Struct, kw_only=True):
    """A guarantee or limit is its amounts plus its fractions of the partition. Known machines leave no fractions."""

    name: str
    partition: str
    state: str
    leaf: bool
    order: str
    weight: float | None  # None: it depends on machines that are not known.
    guarantee: Resources
    guarantee_fraction: dict[str, float]
    limit: Resources
    limit_fraction: dict[str, float]

    @property
    def guarantee_text(self) -> str | None:
        return _text(self.guarantee, self.guarantee_fraction, unremarkable=0)

    @property
    def limit_text(self) -> str | None:
        return _text(self.limit, self.limit_fraction, unremarkable=1)


def preview(settings: Settings, machines: list[NodeSpec]) -> list[Preview]:
    if machines:
        infos = _joined(Cluster(Snapshot(settings=settings), 0.0), machines)
        return [_preview(info, info.weight, (info.guarantee, {}), (info.limit, {})) for info in infos]
    previews = _on_any_cluster(settings)
    # A limit in amounts would cut every guarantee of a vast cluster, which says nothing about a real one.
    uncut = structs.replace(settings, queues=tuple(map(_without_amount_limits, settings.queues)))
    if uncut != settings:
        for each, other in zip(previews, _on_any_cluster(uncut), strict=True):
            each.guarantee, each.guarantee_fraction = other.guarantee, other.guarantee_fraction
            each.weight = other.weight
    return previews


def _without_amount_limits(queue: QueueSettings) -> QueueSettings:
    def relative(limit: Portion | None) -> Portion | None:
        return limit and {name: _WHOLE if part.basis is Basis.ABSOLUTE else part for name, part in limit.items()}

    shares = {name: structs.replace(share, limit=relative(share.limit)) for name, share in queue.partitions.items()}
    return structs.replace(queue, limit=relative(queue.limit), partitions=shares)


def _on_any_cluster(settings: Settings) -> list[Preview]:
    """On a vast cluster, each amount is a fixed part plus a fraction of the whole. Doubling it tells the two apart."""
    core = Cluster(Snapshot(settings=settings), 0.0)
    single = _joined(core, list(_vast_cluster(settings, "a")))
    double = _joined(core, list(_vast_cluster(settings, "b")))
    total = single[0].guarantee  # Root's.
    return [
        _preview(
            one,
            round(one.weight, 4) if _weighs_alike(one, two) else None,
            _split(one.guarantee, two.guarantee, total),
            _split(one.limit, two.limit, total),
        )
        for one, two in zip(single, double, strict=True)
    ]


def _weighs_alike(single: QueueInfo, double: QueueInfo) -> bool:
    return abs(single.weight - double.weight) <= single.weight / 1000


def _joined(core: Cluster, machines: list[NodeSpec]) -> list[QueueInfo]:
    for machine in machines:
        core.apply(NodeJoined(0.0, machine))
    while core.schedule():
        pass
    return queue_infos(core)


def _vast_node(settings: Settings) -> Resources:
    shares: list[QueueSettings | PartitionShare] = [*settings.queues]
    shares += [share for queue in settings.queues for share in queue.partitions.values()]
    named = [name for share in shares for portion in (share.guarantee, share.limit) for name in portion or ()]
    names = [CPUS, MEMORY, *(settings.scheduler.enforced or ()), *named]
    return {name: _VAST_NODE.get(name, _VAST_UNITS) for name in names if name != EVERY_RESOURCE}


def _vast_cluster(settings: Settings, batch: str) -> Iterator[NodeSpec]:
    total = _vast_node(settings)
    partitions = [DEFAULT_PARTITION, *(partition.name for partition in settings.partitions)]
    partitions += [name for queue in settings.queues for name in (*queue.partitions, queue.default_partition) if name]
    for partition in dict.fromkeys(partitions):
        for number in range(_VAST_NODES):
            yield NodeSpec(name=f"{batch}{number}-{partition}", total=total, partition=partition)


def _split(single: Resources, double: Resources, total: Resources) -> tuple[Resources, dict[str, float]]:
    amounts: Resources = {}
    fractions = {}
    for name, whole in total.items():
        one, two = single.get(name, 0), double.get(name, 0)
        fractions[name] = round((two - one) / whole, 6)
        fixed = 2 * one - two
        # The core rounds down at each level of the tree, which leaves a trace of a fixed part where there is none.
        if one == two and one:
            amounts[name] = one
        elif abs(fixed) > (64 * MIB if name == MEMORY else 0.064):
            amounts[name] = fixed if name == MEMORY else round(fixed, 1)
    return amounts, fractions


def _preview(
    info: QueueInfo,
    weight: float | None,
    guarantee: tuple[Resources, dict[str, float]],
    limit: tuple[Resources, dict[str, float]],
) -> Preview:
    return Preview(
        name=info.name,
        partition=info.partition,
        state=info.state,
        leaf=info.leaf,
        order=info.order,
        weight=weight,
        guarantee=guarantee[0],
        guarantee_fraction=guarantee[1],
        limit=limit[0],
        limit_fraction=limit[1],
    )


def _text(amounts: Resources, fractions: dict[str, float], unremarkable: float) -> str | None:
    if not fractions:
        return format_resources(amounts) if unremarkable or any(amounts.values()) else None
    if not amounts and len(set(fractions.values())) == 1:
        [fraction] = set(fractions.values())
        return spell_percent(round(fraction, 4)) if fraction or unremarkable else None
    parts = []
    for name, fraction in fractions.items():
        amount = amounts.get(name, 0)
        fixed, share = format_resources({name: abs(amount)}), f"{spell_percent(round(fraction, 4))} of {name}"
        if amount and fraction:
            parts.append(f"{share} {'plus' if amount > 0 else 'less'} {fixed}")
        elif amount or fraction != unremarkable:
            parts.append(share if fraction else fixed)
    return ", ".join(parts)
