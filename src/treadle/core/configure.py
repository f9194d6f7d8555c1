"""Switches a live cluster to new settings, keeping all its work."""

from msgspec import structs

from treadle.core import booked_queues, nodes, past_use, queue_tree, replanning
from treadle.core.booked_settings import require_room_for_reservations
from treadle.core.demand import drop_claim, line_up_again, reshape
from treadle.core.diary import standing_of
from treadle.core.entities import Job
from treadle.core.queues import Origin, Queue
from treadle.core.seating import lifted
from treadle.core.state import State
from treadle.model.errors import Refused
from treadle.model.settings import Settings, with_default_children


def configure(state: State, settings: Settings) -> None:
    _check_jobs_keep_their_queues(state, settings)
    if state.diary.bookings:
        paper = State(settings, state.now, 1, state.default_memory)
        _shape_tree(paper, settings)
        require_room_for_reservations(state, paper)
    old, uses = state.settings, past_use.facts(state)
    state.settings, state.scheduler = settings, settings.scheduler
    state.excluded_nodes = frozenset(settings.excluded_nodes)
    state.allowed_nodes = None if settings.allowed_nodes is None else frozenset(settings.allowed_nodes)
    if settings.scheduler.enforced != state.lanes.enforced:
        with lifted(state, list(state.jobs.values())):
            state.lanes.enforced = settings.scheduler.enforced
            _refit_nodes(state)
    elif (settings.allowed_nodes, settings.excluded_nodes) != (old.allowed_nodes, old.excluded_nodes):
        _refit_nodes(state)
    if settings.scheduler.half_life != old.scheduler.half_life:
        # The store's facts are brought up to now, or a restart would fade all their past by the new half-life.
        uses = uses if settings.scheduler.half_life else [structs.replace(use, amount=0.0) for use in uses]
        state.effects.past_use += uses
        past_use.load(state, uses)
    moving = _jobs_that_move(state, settings)
    with lifted(state, list(moving)):
        _shape_tree(state, settings)
        for job, path in moving.items():
            job.queue, state.effects.jobs[job.id] = state.queues[path], job
    _arrange_lending(state, settings)
    for pool in state.pool_order:
        for claim in list(pool.ordinary):
            drop_claim(state, claim)  # The order and the limits that it was made under may no longer hold.
        pool.stale[pool.root] = None
        pool.reconsider(pool.shapes.all)
        pool.review_at = 0.0
    _follow_reservations(state, repack=settings.scheduler.enforced != old.scheduler.enforced)


def _follow_reservations(state: State, repack: bool) -> None:
    diary = state.diary
    was_in_use, diary.in_use = diary.in_use, any(own.reservable for own in state.settings.queues)
    if repack:
        replanning.write_anew(state)
    for booking in list(diary.bookings.values()):
        booked_queues.follow(state, booking)
    for job in state.jobs.values() if was_in_use or diary.in_use else ():
        standing = standing_of(state, job) if diary.in_use else 0
        for ask in job.all_asks():
            if ask.shape.form.where.standing != standing or ask.deadline is not None:
                reshape(state, ask)
    diary.doubted.update(diary.calendars)
    diary.nodes_changed = diary.in_use


def _jobs_that_move(state: State, settings: Settings) -> dict[Job, str]:
    """Into the default child of a queue that becomes reservable, and out of it when it no longer is."""
    parents = {own.name.rpartition(".")[0] for own in settings.queues}
    moving: dict[Job, str] = {}
    for own in with_default_children(settings.queues):
        queue = state.queues.get(own.name)
        if queue is not None and own.reservable:
            moving |= dict.fromkeys(queue.jobs.values(), f"{own.name}.{own.default_child}")
        elif (
            queue is not None and queue.settings.reservable and not (own.name in parents or own.parent or own.template)
        ):
            moving |= {job: own.name for child in queue.children.values() for job in child.jobs.values()}
    return moving


def _check_jobs_keep_their_queues(state: State, settings: Settings) -> None:
    parents = {own.name.rpartition(".")[0] for own in settings.queues}
    problems = []
    for own in settings.queues:
        queue = state.queues.get(own.name)
        if queue is None or not queue.tally.jobs or (queue.settings.reservable and not queue.jobs):
            continue
        holds_queues = own.name in parents or own.parent or own.template is not None or queue.parent is None
        if queue.jobs and holds_queues and not own.reservable:
            problems.append(
                f"Queue {own.name} has {len(queue.jobs)} jobs, so it cannot be given queues beneath it yet."
            )
        elif queue.children and not holds_queues:
            problems.append(
                f"The queues beneath {own.name} have {queue.tally.jobs} jobs, so it cannot take jobs itself yet."
            )
    if problems:
        raise Refused(
            "\n".join([*problems, "Set stopped = true there, and let the jobs end or move them; then apply this."])
        )


def _refit_nodes(state: State) -> None:
    for node in state.nodes.values():
        with nodes.changing(state, node):
            pass


def _shape_tree(state: State, settings: Settings) -> None:
    configured = {own.name: own for own in with_default_children(settings.queues)}
    # These go first, since a queue that loses its last child becomes a leaf.
    for queue in reversed(list(state.root.walk())):
        if queue.path not in configured and queue.path in state.queues and not (queue.tally.jobs or queue.booking):
            queue_tree.remove(state, queue)
    for own in configured.values():
        if own.name not in state.queues:
            queue_tree.attach(state, Queue(own.name, state.queues[own.name.rpartition(".")[0]], state.next_serial()))
    for queue in state.root.walk():
        before = (queue.order, queue.aging, queue.lines_up_users, queue.merges_users)
        template = queue_tree.template_for(queue.parent, bool(queue.children)) if queue.parent else None
        if queue.booking is not None:
            queue_tree.configure_booked(state, queue, queue.booking)
        elif queue.path in configured:
            queue.configure(configured[queue.path], Origin.CONFIGURED, settings.scheduler)
            queue.deadline = None
        elif template is not None:
            queue.configure(structs.replace(template, name=queue.path), Origin.ON_DEMAND, settings.scheduler)
        else:
            # With no guarantee left, all that it runs would count as borrowed and be taken.
            kept = structs.replace(queue.settings, preemptible=False, template=None, reservable=False)
            queue.configure(kept, Origin.DRAINING, settings.scheduler)
        if queue.jobs and before != (queue.order, queue.aging, queue.lines_up_users, queue.merges_users):
            line_up_again([stake for job in queue.jobs.values() for stake in job.stakes.values()])
    state.guarantees_stated = any(
        own.guarantee or any(share.guarantee for share in own.partitions.values()) for own in settings.queues
    )


def _arrange_lending(state: State, settings: Settings) -> None:
    default = state.default_pool
    default.lenders = [
        state.pool(each.name) for each in settings.partitions if not each.exclusive and each.name != default.name
    ]
    for pool in state.pool_order:
        pool.borrower = default if pool in default.lenders else None
