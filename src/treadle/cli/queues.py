"""`treadle queues`."""

from collections import Counter
from collections.abc import Iterator
from typing import Final, Self

import click

from treadle.cli.output import fits_terminal, json_option, print_json, print_table
from treadle.cli.session import connected
from treadle.model.nodes import DEFAULT_PARTITION
from treadle.model.resources import Resources, format_resources
from treadle.model.text import as_configured
from treadle.model.units import format_number
from treadle.model.views import QueueInfo

_USUALLY: Final = {"PARTITION": DEFAULT_PARTITION, "STATE": "open", "HELD": 0, "SUSPENDED": 0, "LIMIT": None}
"""These columns are shown only where some queue differs."""


class _Amounts(dict[str, float]):
    @classmethod
    def of(cls, resources: Resources) -> Self | None:
        return cls({name: amount for name, amount in resources.items() if amount}) or None

    def __str__(self) -> str:
        return format_resources(self)


@click.command()
@json_option
def queues(as_json: bool) -> None:
    """Show the queue tree: guarantees, limits, use and jobs."""
    found = connected().queues()
    if as_json:
        print_json(found)
        return
    repeats = _only_default_children(found)
    whole = {queue.partition: queue.limit for queue in found if queue.name == "root"}
    rows = [_row(queue, whole[queue.partition]) for queue in found if queue.name not in repeats]
    headers = [name for name in rows[0] if name not in _USUALLY or any(row[name] != _USUALLY[name] for row in rows)]
    table = [[row[name] for name in headers] for row in rows]
    if not fits_terminal(headers, table):
        table = [line for cells in table for line in _stacked(headers, cells)]
    print_table(headers, table, fold=False)


def _stacked(headers: list[str], cells: list[object]) -> Iterator[list[object]]:
    """A line for each resource, so that its amounts stand side by side."""
    lists = {name: cell for name, cell in zip(headers, cells, strict=True) if isinstance(cell, _Amounts)}
    for number, kind in enumerate(dict.fromkeys(kind for each in lists.values() for kind in each) or [""]):
        yield [
            (format_resources({kind: lists[name][kind]}) if kind in lists[name] else None)
            if name in lists
            else (cell if number == 0 else "")
            for name, cell in zip(headers, cells, strict=True)
        ]


def _only_default_children(queues: list[QueueInfo]) -> set[str]:
    """While no reservation stands beside it, a reservable queue's child for ordinary jobs would repeat its row."""
    names = {queue.name for queue in queues}
    children = Counter(name.rpartition(".")[0] for name in names)
    return {name for name in names if (parent := as_configured(name)) != name and children[parent] == 1}


def _row(queue: QueueInfo, whole: Resources) -> dict[str, object]:
    return {
        "QUEUE": queue.name,
        "PARTITION": queue.partition,
        "STATE": queue.state,
        "WAITING": queue.waiting_jobs,
        "RUNNING": queue.running_jobs,
        "HELD": queue.held_jobs,
        "SUSPENDED": queue.suspended_jobs,
        "WEIGHT": format_number(queue.weight),
        "USED": _Amounts.of(queue.used),
        "GUARANTEE": _Amounts.of(queue.guarantee),
        "LIMIT": _Amounts(queue.limit) if queue.limit != whole else None,
    }
