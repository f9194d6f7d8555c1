"""Accounting: what was asked for and what was used, over a period."""

from typing import Final, Literal, TypeAlias

from msgspec import Struct

Grouping: TypeAlias = Literal["user", "queue", "job"]

USUAL_PERIOD: Final = 30 * 86400.0
MOST_USAGE_ROWS: Final = 100_000


class UsageQuery(Struct, frozen=True, kw_only=True):
    since: float
    until: float
    by: Grouping = "user"
    user: str | None = None
    queue: str | None = None  # A whole path. It covers the queues beneath.
    limit: int | None = None


class UsageRow(Struct, kw_only=True, gc=False):
    """Hours of one CPU, one GiB or one GPU. A run is measured when it ends, and not on every kind of node."""

    user: str | None = None
    queue: str | None = None
    job: int | None = None
    name: str | None = None
    cpu_hours: float
    memory_gib_hours: float
    gpu_hours: float
    cpu_hours_used: float | None
    memory_gib_hours_used: float | None  # With each run at its peak.
    cpu_used_percent: float | None  # Of what the measured runs asked for; likewise the next.
    memory_used_percent: float | None


class Usage(Struct, kw_only=True):
    since: float
    until: float
    by: Grouping
    rows: list[UsageRow]  # The most CPU hours first.
    more: int  # Rows beyond the limit. They count in the total.
    total: UsageRow
    notes: list[str]
