"""Finding, making and removing queues."""

import re

from msgspec import structs

from treadle.core.accounts import QueueShare
from treadle.core.diary import Booking
from treadle.core.entitlements import stated
from treadle.core.queues import Origin, Queue
from treadle.core.state import State
from treadle.model.errors import NotFound, did_you_mean, listed
from treadle.model.settings import (
    MOST_QUEUE_DEPTH,
    MOST_QUEUES,
    QUEUE_NAME_PART,
    ROOT,
    Basis,
    Part,
    PartitionShare,
    QueueSettings,
    ReservationSettings,
)


def whole_path(name: str) -> str:
    return name if name == ROOT or name.startswith(ROOT + ".") else f"{ROOT}.{name}"


def lookup(state: State, name: str) -> Queue | None:
    """By its path, with or without `root.`, or by its last part if no other queue has it."""
    if (queue := state.queues.get(whole_path(name))) is not None:
        return queue
    matches = list(state.queues_by_name.get(name, ()))
    if len(matches) > 1:
        matches = [match for match in matches if match.is_leaf] or matches
    if len(matches) > 1:
        raise NotFound(f"The queue name '{name}' is ambiguous. Use one of: {listed(each.path for each in matches)}.")
    return matches[0] if matches else None


def unknown(state: State, name: str) -> NotFound:
    leaves = [
        queue.path.removeprefix(ROOT + ".") for queue in state.queues.values() if queue.is_leaf and not queue.booking
    ]
    nearest = did_you_mean(name.removeprefix(ROOT + "."), [*leaves, *state.queues_by_name])
    return NotFound(f"There is no queue '{name}'." + (nearest or f" The queues are: {listed(leaves)}."))


def template_for(parent: Queue, holds_queues: bool) -> QueueSettings | None:
    template = parent.settings.template
    if template is None or not holds_queues:
        return template and structs.replace(template, template=None, parent_template=None)
    own, depth = parent.settings.parent_template or template, parent.settings.template_depth
    if template.template is not None:
        return structs.replace(own, template=template.template, parent_template=template.parent_template, parent=True)
    return structs.replace(own, template=template, template_depth=depth - 1) if depth > 1 else None


def draft(state: State, path: str, holds_queues: bool = False) -> Queue | None:
    """The queue that would be made on demand at this path. Nothing changes until it is attached."""
    above, _, name = path.rpartition(".")
    if (
        path.count(".") > MOST_QUEUE_DEPTH
        or len(state.queues) >= MOST_QUEUES
        or not re.fullmatch(QUEUE_NAME_PART, name)
    ):
        return None
    parent = state.queues.get(above) or draft(state, above, holds_queues=True)
    template = template_for(parent, holds_queues) if parent else None
    if parent is None or template is None:
        return None
    most = parent.settings.max_children
    if (
        len(parent.children) >= most
        and sum(each.origin is Origin.ON_DEMAND for each in parent.children.values()) >= most
    ):
        return None
    queue = Queue(path, parent, state.next_serial())
    queue.configure(structs.replace(template, name=path), Origin.ON_DEMAND, state.scheduler)
    return queue


def booked_queue(state: State, booking: Booking) -> Queue:
    """A draft, unless it exists."""
    queue = state.queues.get(booking.path)
    if queue is None:
        queue = Queue(booking.path, state.queues[booking.record.queue], state.next_serial())
        configure_booked(state, queue, booking)
    return queue


def configure_booked(state: State, queue: Queue, booking: Booking) -> None:
    rules = queue.lineage[1].settings.reservations or ReservationSettings()
    amounts, partition = state.lanes.unpack(booking.guarantee), booking.record.partition
    guarantee = {name: Part(Basis.ABSOLUTE, amount) for name, amount in amounts.items()}
    own = QueueSettings(
        name=queue.path,
        partitions={partition: PartitionShare(guarantee=guarantee)},
        max_jobs=rules.max_jobs,
        max_running_jobs=rules.max_running_jobs,
        default_partition=partition,
    )
    queue.booking = booking
    queue.configure(own, Origin.BOOKED, state.scheduler)


def mark_stale(queue: Queue) -> None:
    """After a change to its children, or to what is booked there."""
    for share in queue.shares.values():
        share.pool.stale[_first_with_guarantee(share)] = None


def _first_with_guarantee(share: QueueShare) -> QueueShare:
    """Ancestors that state no guarantee have their children's, so a child with one changes them too."""
    while share.above and stated(share.queue, share.pool.name).guarantee is None:
        share = share.above
    return share


def attach(state: State, queue: Queue) -> None:
    parent = queue.parent
    if queue.path in state.queues or parent is None:
        return
    attach(state, parent)
    state.queues[queue.path] = parent.children[queue.path] = queue
    state.queues_by_name.setdefault(queue.path.rpartition(".")[2], {})[queue] = None
    for name, above in parent.shares.items():
        queue.shares[name] = QueueShare(above.pool, queue, above)
        _mark_stale(above, queue)


def _mark_stale(above: QueueShare, child: Queue) -> None:
    above.pool.stale[_first_with_guarantee(above) if stated(child, above.pool.name).guarantee else above] = None


def remove(state: State, queue: Queue) -> None:
    """For a queue with no jobs and no children."""
    parent, name = queue.parent, queue.path.rpartition(".")[2]
    assert parent is not None
    del state.queues[queue.path], parent.children[queue.path], state.queues_by_name[name][queue]
    if not state.queues_by_name[name]:
        del state.queues_by_name[name]
    queue.deadline = None
    for above in parent.shares.values():
        _mark_stale(above, queue)
    for share in queue.shares.values():  # With no cycle left, the collector is not needed.
        share.path, share.gates, share.crowd = [], (), None
    queue.shares, queue.lineage = {}, []
    queue.tally.parked.clear()
    retire_if_idle(state, parent)


def retire_if_idle(state: State, queue: Queue) -> None:
    if queue.jobs or queue.children or queue.origin is Origin.CONFIGURED:
        return
    if queue.booking is not None:
        if not (queue.booking.open or queue.booking.seats) and state.queues.get(queue.path) is queue:
            remove(state, queue)
    elif queue.origin is Origin.DRAINING:
        remove(state, queue)
    elif queue.deadline is None:
        state.timers.set(queue, state.now + state.scheduler.idle_queue_timeout)


def revive(state: State, path: str) -> Queue:
    """The queue of a stored job, whatever the settings say now."""
    queue = state.queues.get(path) or draft(state, path)
    if queue is None and (number := path.rpartition(".reservation-")[2]).isdecimal():
        booking = state.diary.bookings.get(int(number))
        queue = booked_queue(state, booking) if booking and booking.path == path else None
    if queue is None:
        queue = Queue(path, revive(state, path.rpartition(".")[0]), state.next_serial())
        queue.configure(QueueSettings(name=path), Origin.DRAINING, state.scheduler)
    attach(state, queue)
    return queue
