"""The tree of queues, and the jobs counted in it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from enum import Enum, auto
from typing import TYPE_CHECKING

from treadle.core.timers import Timed
from treadle.model.settings import EVERYONE, Order, QueueSettings, SchedulerSettings, inherit

if TYPE_CHECKING:
    from treadle.core.accounts import Account, QueueShare
    from treadle.core.diary import Booking
    from treadle.core.entities import Job


class Origin(Enum):
    CONFIGURED = auto()
    ON_DEMAND = auto()
    BOOKED = auto()  # A reservation's.
    DRAINING = auto()  # No longer configured; it goes with its last job.


class Tally:
    """The jobs of a queue and those beneath it, of a user, or of a user in a queue."""

    __slots__ = ("held", "jobs", "parked", "running", "slots", "suspended", "waiting")

    def __init__(self) -> None:
        self.jobs = self.waiting = self.running = self.suspended = self.held = 0
        self.slots = 0  # What max_running_jobs bounds.
        self.parked: dict[Account, None] = {}  # Woken when a slot comes free.


class Queue(Timed):
    """Its deadline removes a queue that was made on demand and is idle."""

    def __init__(self, path: str, parent: Queue | None, serial: int) -> None:
        self.path = path
        self.parent = parent
        self.serial = serial
        self.lineage: list[Queue] = [self, *parent.lineage] if parent else [self]
        self.children: dict[str, Queue] = {}
        self.shares: dict[str, QueueShare] = {}  # By partition.
        self.jobs: dict[int, Job] = {}
        self.tally = Tally()
        self.user_tallies: dict[str, Tally] = {}
        self.deadline = None
        self.origin = Origin.CONFIGURED
        self.settings = QueueSettings(name=path)  # With what it inherits.
        self.configured_as: QueueSettings | None = None  # Without; only if the settings list it.
        self.booking: Booking | None = None
        self.sibling_priority = 0
        self.order = Order.FAIR
        self.aging: float | None = None
        self.lines_up_users = True
        self.merges_users = False
        self.slots_by_arrival = False

    def configure(self, own: QueueSettings, origin: Origin, scheduler: SchedulerSettings) -> None:
        self.origin = origin
        self.configured_as = own if origin is Origin.CONFIGURED else None
        settings = self.settings = inherit(own, self.parent.settings) if self.parent else own
        self.sibling_priority = settings.sibling_priority
        self.slots_by_arrival = scheduler.slots_by_arrival
        self.order = settings.order or Order.FAIR
        self.aging = None if settings.aging == math.inf else settings.aging
        user_limits = (
            settings.user_limit,
            settings.user_least_share,
            settings.user_guarantee_multiple,
            settings.user_max_running_jobs,
            settings.user_master_limit,
            scheduler.user_max_running_jobs or None,
        )
        limits_users = any(limit is not None for limit in user_limits)
        self.lines_up_users = self.order is Order.FAIR or limits_users
        self.merges_users = self.order is not Order.FAIR and limits_users and self.is_leaf

    @property
    def is_leaf(self) -> bool:
        settings = self.settings
        return not (self.children or settings.parent or settings.template or self.parent is None)

    @property
    def is_listed(self) -> bool:
        rules = self.parent.settings.reservations if self.booking and self.parent else None
        return rules is None or rules.show

    def listed_children(self) -> list[Queue]:
        return [child for child in self.children.values() if child.is_listed]

    def may_use(self, partition: str) -> bool:
        allowed = self.settings.allowed_partitions
        return allowed is None or partition in allowed or EVERYONE in allowed

    def walk(self) -> Iterator[Queue]:
        """Itself and all beneath, parents first."""
        yield self
        for child in list(self.children.values()):
            yield from child.walk()
