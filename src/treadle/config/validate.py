"""The checks of meaning that hold for settings from any source. They accept all that Hadoop's files can mean."""

import re
from collections import Counter
from collections.abc import Container, Iterator
from typing import Final

from treadle.config.keys import SETTINGS
from treadle.config.problems import Problems
from treadle.config.quantities import Duration
from treadle.model.errors import Invalid, did_you_mean
from treadle.model.resources import check_resources, format_amount
from treadle.model.settings import (
    MOST_QUEUE_DEPTH,
    MOST_QUEUES,
    QUEUE_NAME_PART,
    ROOT,
    QueueSettings,
    Settings,
    inherit,
)

PLACEHOLDERS: Final = ("queue", "user", "group", "secondary_group", "name")
_PLACEHOLDER: Final = re.compile(r"\{([^{}]*)\}")
_PATH: Final = re.compile(rf"{QUEUE_NAME_PART}(?:\.{QUEUE_NAME_PART})*")
_NAMING: Final = "Join names of 1 to 200 characters with dots, and use no spaces or braces."


def validate(settings: Settings) -> None:
    """Raises Invalid with every error."""
    problems = Problems()
    find_problems(settings, problems)
    problems.raise_any("The configuration")


def find_problems(settings: Settings, problems: Problems) -> None:
    require_few_queues(len(settings.queues))
    SETTINGS.check(settings, "", problems)
    _check_tree(settings.queues, problems)
    for key, own, effective in every_queue(settings):
        _check_bounds(key, own, effective, problems)
        if own.reservations and not own.reservable:
            problems.add(f"{key}.reservations", "This queue is not reservable. Add reservable = true.")
        if own.reservable and not own.name:
            problems.add(f"{key}.reservable", "A queue that is made on demand cannot be reservable. List it by name.")
    for number, rule in enumerate(settings.placement, 1):
        if rule.queue:
            _check_target(f"placement[{number}].queue", rule.queue, problems)
    for name, count in Counter(partition.name for partition in settings.partitions).items():
        if count > 1:
            problems.add(f"partition[{name}]", f"This partition is listed {count} times. Keep one entry.")
    if (enforced := settings.scheduler.enforced) is not None:
        if not enforced:
            problems.add("scheduler.enforced", "This would count nothing. Name a resource, or leave the key out.")
        try:
            check_resources(dict.fromkeys(enforced, 0))
        except Invalid as error:
            problems.add("scheduler.enforced", error)


def require_few_queues(count: int) -> None:
    if count > MOST_QUEUES:
        raise Invalid(f"There are more than {MOST_QUEUES:,} queues. Make them on demand, with a [queue.template].")


def every_queue(settings: Settings) -> Iterator[tuple[str, QueueSettings, QueueSettings]]:
    """The key of each queue and template, what it states, and what holds for it after inheritance."""
    effective: dict[str, QueueSettings] = {}
    for queue in settings.queues:
        parent = effective.get(queue.name.rpartition(".")[0])
        effective[queue.name] = inherit(queue, parent) if parent else queue
        yield from _with_templates(f"queue[{queue.name}]", queue, effective[queue.name], 0)


def _with_templates(
    key: str, own: QueueSettings, effective: QueueSettings, depth: int
) -> Iterator[tuple[str, QueueSettings, QueueSettings]]:
    yield key, own, effective
    for name, template in (("template", own.template), ("parent_template", own.parent_template)):
        if template is not None and depth < MOST_QUEUE_DEPTH:
            yield from _with_templates(f"{key}.{name}", template, inherit(template, effective), depth + 1)


def _check_tree(queues: tuple[QueueSettings, ...], problems: Problems) -> None:
    if not queues or queues[0].name != ROOT:
        problems.add("queue", "The first queue is not root. List root first, and each parent before its children.")
    elif len(queues) == 1 and not holds_queues(queues[0]):
        problems.add("queue", "There is only root, which takes no jobs. Add a queue, or give root a template.")
    seen: set[str] = set()
    for queue in queues:
        key, parent = f"queue[{queue.name[:200]}]", queue.name.rpartition(".")[0]
        if queue.name in seen:
            problems.add(key, "This queue is listed twice. Merge the two entries, or rename one.")
        elif problem := path_problem(queue.name):
            problems.add(f"{key}.name", problem)
        elif queue.name != ROOT and parent not in seen:
            problems.add(key, "Its parent is not listed before it. Give whole paths from root, parents first.")
        seen.add(queue.name)
    reservable = {queue.name: queue for queue in queues if queue.reservable}
    for queue in queues:
        above, _, name = queue.name.rpartition(".")
        other_child = above in reservable and (name != reservable[above].default_child or holds_queues(queue))
        if other_child or (queue.reservable and (holds_queues(queue) or queue.name == ROOT or above in reservable)):
            problem = "A reservable queue holds only its reservations and its default_child. Make a leaf reservable."
            problems.add(f"queue[{(above if other_child else queue.name)[:200]}].reservable", problem)
        if queue.default_child and f"{queue.name}.{queue.default_child}" not in seen:
            problem = f"There is no queue {queue.name}.{queue.default_child}. Add it, or name another child."
            problems.add(f"queue[{queue.name[:200]}].default_child", problem)


def holds_queues(queue: QueueSettings) -> bool:
    return queue.parent or queue.template is not None or queue.parent_template is not None


def nearest_listed(path: str, queues: Container[str]) -> str:
    """The queue itself, or else its closest ancestor among them; empty if there is none."""
    while path and path not in queues:
        path = path.rpartition(".")[0]
    return path


def path_problem(path: str) -> str | None:
    if path.count(".") > MOST_QUEUE_DEPTH:
        return f"This queue is more than {MOST_QUEUE_DEPTH} levels deep. Use fewer levels."
    return None if _PATH.fullmatch(path) else f"{path[:200]!r} is not a queue's name. {_NAMING}"


def _check_bounds(key: str, own: QueueSettings, effective: QueueSettings, problems: Problems) -> None:
    default, most = own.default_time_limit, effective.max_time_limit
    if default is not None and most is not None and 0 < most < default:
        spell = Duration(never=True).mention
        problems.add(
            f"{key}.default_time_limit",
            f"{spell(default)} is above max_time_limit, {spell(most)}. Lower the default or raise the largest.",
        )
    for name, size in (("task_min", own.task_min), ("task_default", own.task_default)):
        for resource, amount in (size or {}).items():
            largest = (effective.task_max or {}).get(resource, amount)
            if 0 <= largest < amount < float("inf"):
                problems.add(
                    f"{key}.{name}.{resource}",
                    f"{format_amount(resource, amount)} is above task_max, {format_amount(resource, largest)}. "
                    f"Lower {name} or raise task_max.",
                )


def _check_target(key: str, target: str, problems: Problems) -> None:
    for name in _PLACEHOLDER.findall(target):
        if name not in PLACEHOLDERS:
            known = ", ".join(f"{{{known}}}" for known in PLACEHOLDERS)
            problems.add(key, f"{{{name}}} is not one of {known}.{did_you_mean(name, PLACEHOLDERS)}")
    if path_problem(_PLACEHOLDER.sub("x", target)):
        problems.add(key, f'{target[:200]!r} cannot give a queue\'s name. Write it like "users.{{user}}".')
