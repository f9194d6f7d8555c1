"""treadle.toml -> Settings."""

from typing import Any

from msgspec import structs

from treadle.config.keys import SETTINGS
from treadle.config.kinds import Reading
from treadle.config.slips import find_slips
from treadle.config.validate import find_problems, holds_queues, path_problem, require_few_queues
from treadle.model.settings import DEFAULT_QUEUE, ROOT, QueueSettings, Settings


def settings_from(document: dict[str, Any], source: str = "The configuration") -> Settings:
    """Raises Invalid with every error."""
    reading = Reading()
    settings = read_settings(document, reading)
    reading.raise_any(source)
    return settings


def read_settings(document: dict[str, Any], reading: Reading) -> Settings:
    """Leaves out what it cannot read, and checks the rest. The result is valid only if `reading` has no problems."""
    if isinstance(rows := document.get("queue"), list):
        require_few_queues(len(rows))
    settings: Settings = SETTINGS.read(document, "", reading)
    settings = structs.replace(settings, queues=_whole_tree(settings.queues))
    find_problems(settings, reading)
    find_slips(settings, reading)
    return settings


def _whole_tree(stated: tuple[QueueSettings, ...]) -> tuple[QueueSettings, ...]:
    """Adds the implied queues, and puts each parent before its children. Repeats go last, for the checks to name."""
    tree = {ROOT: QueueSettings(name=ROOT)}
    seen: set[str] = set()
    repeats = []
    for queue in stated:
        if queue.name in seen:
            repeats.append(queue)
            continue
        seen.add(queue.name)
        if not path_problem(queue.name):
            _add_ancestors(queue.name, tree)
        tree[queue.name] = queue
        require_few_queues(len(tree))
    if len(tree) == 1 and not holds_queues(tree[ROOT]):
        tree[DEFAULT_QUEUE] = QueueSettings(name=DEFAULT_QUEUE)
    return (*tree.values(), *repeats)


def _add_ancestors(path: str, tree: dict[str, QueueSettings]) -> None:
    parent = path.rpartition(".")[0]
    if parent and parent not in tree:
        _add_ancestors(parent, tree)
        tree[parent] = QueueSettings(name=parent)
