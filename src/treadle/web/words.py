"""Numbers and names, as pages show them."""

from typing import Final

from treadle.model.resources import CPUS, GPUS, MEMORY
from treadle.model.text import as_configured
from treadle.model.units import format_duration, format_number, format_size

_NOUNS: Final = {CPUS: "CPUs", MEMORY: "Memory", GPUS: "GPUs"}
_WAITS: Final = {
    "after": "for other jobs",
    "claim": "for claimed room",
    "no_room": "for room",
    "no_nodes": "for a node",
    "no_suitable_node": "with no suitable node",
    "no_partition": "with no such partition",
    "preemption": "for preemption",
    "locality": "for a preferred node",
    "held": "held",
    "running_jobs": "at a limit on jobs",
    "queue_limit": "at a queue's limit",
    "reservation": "for a reservation",
    "unfit_node": "for an unfit node",
    **dict.fromkeys(["user_limit", "user_least_share", "user_guarantee_multiple"], "at a user's limit"),
}


def resource_name(resource: str) -> str:
    return _NOUNS.get(resource, resource)


def amount(value: float, resource: str = "") -> str:
    if resource == MEMORY and value:
        size = format_size(value)
        return format_number(float(size[:-1]), decimals=1) + size[-1]
    return f"{value:,.0f}" if value >= 100 else format_number(value, decimals=2)


def span(seconds: float) -> str:
    """To its two largest units."""
    step = 1 if seconds < 3600 else 60 if seconds < 86400 else 3600
    return format_duration(round(max(seconds, 0) / step) * step) if seconds >= 1 else "<1s"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def short_queue(path: str) -> str:
    return as_configured(path).removeprefix("root.")


def waiting_for(kind: str) -> str:
    """Follows a number of jobs."""
    return _WAITS.get(kind) or f"({kind.replace('_', ' ')})"
