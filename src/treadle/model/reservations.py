"""Capacity that is booked ahead: what is asked for, the plan that is stored, and what users are shown."""

import math
from datetime import UTC, datetime
from enum import StrEnum
from typing import Final

from msgspec import Struct

from treadle.model.resources import Resources
from treadle.model.units import format_duration

MOST_OCCURRENCES: Final = 1000
_SIMULATED_BEFORE: Final = 1e9  # The simulator's clock starts at 0.


class StageOrder(StrEnum):
    ALL = "all"
    ANY = "any"  # The first that fits.
    IN_ORDER = "in-order"
    NO_GAP = "no-gap"


class ReservationState(StrEnum):
    BOOKED = "booked"
    ACTIVE = "active"
    DISPLACED = "displaced"  # The cluster has shrunk. It holds nothing unless the room comes back in time.
    ENDED = "ended"
    DELETED = "deleted"


class Stage(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """Room for `tasks` tasks of one size, each for `duration`."""

    size: Resources = {}
    tasks: int = 1
    gang: int | None = None  # How many must have their room at the same time. Default: all.
    duration: float | None = None  # Default: from the arrival to the deadline.


class ReservationSpec(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    name: str = ""
    queue: str | None = None  # Default: the only reservable one.
    partition: str | None = None
    arrival: float | None = None  # Default: now.
    deadline: float | None = None  # Default: whenever it fits.
    stages: tuple[Stage, ...] = ()
    order: StageOrder = StageOrder.ALL
    every: float | None = None
    times: int | None = None  # With `every`. Default: those of one year, up to MOST_OCCURRENCES.
    clock_shifts: dict[int, float] = {}  # By occurrence, from 0: seconds to add, where summer time has begun or ended.
    end_shifts: dict[int, float] | None = None  # The same for the deadline. Default: those of the arrival.
    zone: str | None = None  # Whose clocks those follow. Default: that of the machine that books or updates it.
    yarn: bool = False  # For YARN applications, which do not run on the same nodes as other jobs.
    users: tuple[str, ...] = ()  # Users and @groups who may run jobs in it, beside its owner.


class Slot(Struct, frozen=True, kw_only=True):
    """One bar on the time line: room for some tasks of a stage."""

    start: float
    end: float
    occurrence: int
    stage: int
    size: Resources  # Of each task: the stage's, with a job's defaults filled in.
    nodes: dict[str, int]  # How many tasks each node is sure to take.

    @property
    def tasks(self) -> int:
        return sum(self.nodes.values())


class ReservationRecord(Struct, frozen=True, kw_only=True):
    id: int
    user: str
    spec: ReservationSpec
    queue: str  # The reservable one.
    partition: str
    created: float
    slots: tuple[Slot, ...]  # By their start.
    key: str | None = None  # Of the request that made it.
    displaced: bool = False
    deleted: bool = False
    reason: str | None = None  # For either of those.
    settled: float = 0.0  # The jobs of the occurrences that had ended by then have left it.
    archived: bool = False  # It no longer counts toward a quota, and the core has forgotten it.


class ReservationInfo(Struct, kw_only=True):
    id: int
    name: str
    user: str
    queue: str
    partition: str
    state: ReservationState
    reason: str | None
    created: float
    start: float | None  # Of the occurrence that is under way or next; once all are over, of the last.
    end: float | None
    jobs: int
    slots: tuple[Slot, ...]
    spec: ReservationSpec


class ReservationRequest(Struct, frozen=True, forbid_unknown_fields=True):
    spec: ReservationSpec
    key: str | None = None  # A repeat with the same key books nothing more.


def occurrences(spec: ReservationSpec) -> int:
    if not spec.every:
        return 1
    return spec.times or min(math.ceil(365 * 86400 / spec.every), MOST_OCCURRENCES)


def spans(slots: tuple[Slot, ...]) -> list[tuple[float, float]]:
    """The start and end of each occurrence."""
    found: dict[int, tuple[float, float]] = {}
    for slot in slots:
        start, end = found.get(slot.occurrence, (slot.start, slot.end))
        found[slot.occurrence] = (start, max(end, slot.end))
    return list(found.values())


def reservation_info(record: ReservationRecord, now: float, jobs: int = 0) -> ReservationInfo:
    every = spans(record.slots)
    start, end = next((span for span in every if span[1] > now), every[-1] if every else (None, None))
    if record.deleted or record.displaced:
        state = ReservationState.DELETED if record.deleted else ReservationState.DISPLACED
    elif start is None or end is None or end <= now:
        state = ReservationState.ENDED
    else:
        state = ReservationState.ACTIVE if start <= now else ReservationState.BOOKED
    return ReservationInfo(
        id=record.id,
        name=record.spec.name,
        user=record.user,
        queue=record.queue,
        partition=record.partition,
        state=state,
        reason=record.reason,
        created=record.created,
        start=start,
        end=end,
        jobs=jobs,
        slots=record.slots,
        spec=record.spec,
    )


def format_moment(seconds: float) -> str:
    """For the core's messages. The commands rewrite it in the user's zone."""
    if seconds < _SIMULATED_BEFORE:
        return format_duration(seconds)
    return f"{datetime.fromtimestamp(-(-seconds // 1), UTC):%Y-%m-%d %H:%M:%S} UTC"
