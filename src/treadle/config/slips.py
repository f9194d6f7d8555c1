"""Settings that have a meaning, and that Hadoop's files may hold, but that in a treadle.toml are surely mistakes."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Final

from treadle.config.keys import full_path
from treadle.config.problems import Problems
from treadle.config.quantities import refuse_misspelt, spell_amount, spell_percent
from treadle.config.validate import every_queue, holds_queues, nearest_listed, path_problem
from treadle.model.errors import Invalid, did_you_mean, listed
from treadle.model.settings import (
    EVERY_RESOURCE,
    ROOT,
    AboveLimit,
    Basis,
    Part,
    PartitionShare,
    Portion,
    QueueSettings,
    Settings,
    part_of,
)

_FRACTIONS: Final = (Basis.PARENT, Basis.CLUSTER, Basis.REST)
_ALL: Final = 1.001  # Three thirds may be written as 33.34% each.


def find_slips(settings: Settings, problems: Problems) -> None:
    for key, own, effective in every_queue(settings):
        for share_key, share in _shares(key, own):
            _check_share(share_key, share, problems)
            if settings.scheduler.guarantee_above_limit is AboveLimit.CUT:
                _check_within_limit(share_key, share, own, problems)
        _check_percentages(f"{key}.user_limit", own.user_limit, problems)
        _check_priority(key, own.default_priority, effective.max_priority, problems)
        for number, rule in enumerate(own.priority_rules or (), 1):
            _check_priority(f"{key}.priority_rules[{number}]", rule.default_priority, rule.max_priority, problems)
    for name in settings.scheduler.enforced or ():
        try:
            refuse_misspelt(name)
        except Invalid as error:
            problems.add(f"scheduler.enforced.{name}", error)
    _check_siblings(settings, problems)
    _check_targets(settings, problems)


def _shares(key: str, queue: QueueSettings) -> Iterator[tuple[str, QueueSettings | PartitionShare]]:
    yield key, queue
    for partition, share in queue.partitions.items():
        yield f"{key}.partitions.{partition}", share


def _check_share(key: str, share: QueueSettings | PartitionShare, problems: Problems) -> None:
    for name in ("guarantee", "limit", "master_limit", "user_master_limit"):
        _check_percentages(f"{key}.{name}", getattr(share, name), problems)


def _check_within_limit(
    key: str, share: QueueSettings | PartitionShare, queue: QueueSettings, problems: Problems
) -> None:
    if not share.guarantee or not share.limit:
        return
    # Lower down, the two are percentages of different things: the parent's guarantee, and the parent's limit.
    comparable = (Basis.ABSOLUTE, Basis.CLUSTER, *([Basis.PARENT] if queue.name.count(".") == 1 else []))
    for resource in share.guarantee | share.limit:
        least, most = part_of(share.guarantee, resource), part_of(share.limit, resource)
        if least and most and least.basis is most.basis and least.basis in comparable and least.value > most.value >= 0:
            problems.add(
                f"{key}.guarantee",
                f"{_spell(resource, least)} is above the limit, {_spell(resource, most)}. "
                "Lower the guarantee or raise the limit.",
            )


def _spell(resource: str, part: Part) -> str:
    amount = spell_amount(resource, part.value) if part.basis is Basis.ABSOLUTE else spell_percent(part.value)
    return str(amount) if resource == EVERY_RESOURCE else f"{resource} = {amount}"


def _check_percentages(key: str, portion: Portion | None, problems: Problems) -> None:
    for resource, part in (portion or {}).items():
        if part.value > 1 and part.basis in _FRACTIONS:
            problems.add(key, f"{_spell(resource, part)} is more than there is. Write at most 100%.")


def _check_priority(key: str, default: int | None, most: int | None, problems: Problems) -> None:
    if default is not None and most is not None and default > most:
        problems.add(
            f"{key}.default_priority",
            f"{default} is above max_priority, {most}. Lower the default or raise the largest.",
        )


def _check_siblings(settings: Settings, problems: Problems) -> None:
    families: dict[tuple[str, str], dict[str, Portion]] = defaultdict(dict)
    for queue in settings.queues:
        parent = queue.name.rpartition(".")[0]
        for key, share in _shares("", queue):
            if share.guarantee and parent:
                families[parent, key][queue.name] = share.guarantee
    for (parent, key), children in families.items():
        for (resource, basis), total in _fraction_totals(children).items():
            if total > _ALL and len(children) > 1:
                what = "" if resource == EVERY_RESOURCE else f" of {resource}"
                problems.add(
                    f"queue[{parent}.*]{key}.guarantee",
                    f"The guarantees{what} of {listed(children)} add up to {spell_percent(round(total, 5))} "
                    f'of the {basis}. Lower them to 100% in all, or write shares such as "2 shares".',
                )


def _fraction_totals(children: dict[str, Portion]) -> dict[tuple[str, Basis], float]:
    """A named resource's total starts from that of all resources, and each child that names it corrects that."""
    totals: dict[tuple[str, Basis], float] = defaultdict(float)
    for portion in children.values():
        general = portion.get(EVERY_RESOURCE)
        for resource, part in portion.items():
            totals[resource, part.basis] += part.value
            if general and resource != EVERY_RESOURCE:
                totals[resource, general.basis] -= general.value
    return {
        (resource, basis): total + (totals.get((EVERY_RESOURCE, basis), 0) if resource != EVERY_RESOURCE else 0)
        for (resource, basis), total in totals.items()
        if basis in _FRACTIONS
    }


def _check_targets(settings: Settings, problems: Problems) -> None:
    queues = {queue.name: queue for queue in settings.queues}
    parents = {name.rpartition(".")[0] for name in queues}
    last_names = {name.rpartition(".")[2] for name in queues}
    for number, rule in enumerate(settings.placement, 1):
        if not rule.queue or rule.queue.startswith("{"):
            continue
        key, path = f"placement[{number}].queue", full_path(rule.queue)
        fixed = path.partition("{")[0].rpartition(".")[0] if "{" in path else path
        if path_problem(fixed):
            continue
        if path in queues and (path in parents or holds_queues(queues[path])) and not queues[path].default_child:
            problems.add(key, f'{path} holds queues, not jobs. Name one beneath it, such as "{rule.queue}.{{user}}".')
        elif not (_may_exist(fixed, queues) or fixed.removeprefix(ROOT + ".") in last_names):
            nearest = did_you_mean(fixed, problems.searchable(queues))
            problems.add(key, f"There is no queue {fixed}. Add it, or give its parent a template.{nearest}")


def _may_exist(path: str, queues: dict[str, QueueSettings]) -> bool:
    ancestor = nearest_listed(path, queues)
    return ancestor == path or queues[ancestor].template is not None or queues[ancestor].parent_template is not None
