"""The readers state every value on every queue. This leaves to inheritance what it can, so that the TOML is short."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, Final

from msgspec import structs

from treadle.config.validate import holds_queues
from treadle.model.settings import INHERITED, QueueSettings, inherit

_TEMPLATES: Final = ("template", "parent_template")


def tidied(queues: list[QueueSettings]) -> tuple[QueueSettings, ...]:
    root, *others = queues
    parents = {queue.name.rpartition(".")[0] for queue in others}
    leaves = [leaf for queue in queues for leaf in _leaves(queue, queue.name in parents or queue is root)]
    root = structs.replace(root, **{name: _usual(leaves, name) for name in INHERITED if getattr(root, name) is None})
    effective = {root.name: root}
    result = [_without_repeats(root, None)]
    for queue in others:
        parent = effective[queue.name.rpartition(".")[0]]
        effective[queue.name] = inherit(queue, parent)
        result.append(_without_repeats(queue, parent))
    return tuple(result)


def _leaves(queue: QueueSettings, has_children: bool) -> Iterator[QueueSettings]:
    if not (has_children or holds_queues(queue)) or not queue.name:
        yield queue
    if queue.template is not None:
        yield from _leaves(queue.template, False)


def _usual(leaves: list[QueueSettings], name: str) -> Any:
    """The commonest value. A leaf that has none could not undo it."""
    found = [getattr(leaf, name) for leaf in leaves]
    if not found or None in found:
        return None
    spelled = {identity: repr(value) for identity, value in {id(value): value for value in found}.items()}
    spellings = [spelled[id(value)] for value in found]  # Many leaves may share one large value.
    spelling, count = Counter(spellings).most_common(1)[0]
    return found[spellings.index(spelling)] if count > 1 else None


def _without_repeats(queue: QueueSettings, parent: QueueSettings | None) -> QueueSettings:
    effective = inherit(queue, parent) if parent else queue
    pairs = ((name, getattr(queue, name), getattr(parent, name, None)) for name in INHERITED)
    changes: dict[str, Any] = {name: None for name, own, above in pairs if own is above or own == above}
    for name in _TEMPLATES:
        if (template := getattr(queue, name)) is not None:
            # A template that makes several levels has no one parent to compare with.
            changes[name] = _without_repeats(template, effective) if template.template is None else template
    return structs.replace(queue, **changes)
