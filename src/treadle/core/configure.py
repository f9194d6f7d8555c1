"""Switches a live cluster to new settings, keeping all its work."""

from msgspec import structs

from treadle.core import booked_queues, nodes, past_use, queue_tree, replanning
from treadle.core.booked_settings import require_room_for_reservations
from treadle.core.demand import drop_claim, line_up_again, reshape
from treadle.core.diary import ALWAYS, standing_of
from treadle.core.entities import Job
from treadle.core.queues import Origin, Queue
from treadle.core.seating import lifted, resize_asks
from treadle.core.state import State
from treadle.model.errors import Refused
from treadle.model.settings import ROOT, QueueSettings, Settings, with_default_children


def configure(state: State, settings: Settings) -> None:
    """Only the jobs and amounts of the queues that change are looked at, unless the change is one for all."""
    _check_jobs_keep_their_queues(state, settings)
    if state.diary.bookings:
        paper = State(settings, state.now, 1, state.default_memory)
        _shape_tree(paper, _bearing_on_reservations(settings), anew=True)
        require_room_for_reservations(state, paper)
    old, for_all = state.settings, _terms_for_all(state)
    for_jobs = {queue: _terms_for_jobs(queue) for queue in state.queues.values() if queue.jobs}
    uses = past_use.facts(state) if settings.scheduler.half_life != old.scheduler.half_life else None
    state.settings, state.scheduler = settings, settings.scheduler
    state.excluded_nodes = frozenset(settings.excluded_nodes)
    state.allowed_nodes = None if settings.allowed_nodes is None else frozenset(settings.allowed_nodes)
    if settings.scheduler.enforced != state.lanes.enforced:
        with lifted(state, list(state.jobs.values())):
            state.lanes.enforced = settings.scheduler.enforced
            _refit_nodes(state)
    elif (settings.allowed_nodes, settings.excluded_nodes) != (old.allowed_nodes, old.excluded_nodes):
        _refit_nodes(state)
    if uses is not None:
        # The store's facts are brought up to now, or a restart would fade all their past by the new half-life.
        uses = uses if settings.scheduler.half_life else [structs.replace(use, amount=0.0) for use in uses]
        state.effects.past_use += uses
        past_use.load(state, uses)
    moving = _jobs_that_move(state, settings)
    with lifted(state, list(moving)):
        changed = _shape_tree(state, settings, anew=settings.scheduler != old.scheduler)
        for job, path in moving.items():
            job.queue, state.effects.jobs[job.id] = state.queues[path], job
    _arrange_lending(state, settings)
    state.diary.in_use = any(own.reservable for own in settings.queues)
    if everywhere := for_all != _terms_for_all(state):
        changed = dict.fromkeys(state.queues.values())
    for queue in [state.root] if everywhere else changed:
        if queue.parent not in changed:
            queue_tree.mark_stale(queue.parent or queue)
    for share in (share for queue in changed for share in queue.shares.values()):
        share.equipped_for = None
    for pool in state.pool_order:
        for claim in list(pool.ordinary):
            drop_claim(state, claim)  # The order and the limits that it was made under may no longer hold.
        pool.reconsider(pool.shapes.all)
        pool.review_at = 0.0
    _follow_reservations(state, changed, repack=settings.scheduler.enforced != old.scheduler.enforced)
    jobs = [job for queue in changed if for_jobs.get(queue) != _terms_for_jobs(queue) for job in queue.jobs.values()]
    _follow_terms(state, list(state.jobs.values()) if everywhere else jobs, anew=everywhere)


def _terms_for_all(state: State) -> object:
    return state.scheduler, state.settings.partitions, state.guarantees_stated, state.diary.in_use


def _terms_for_jobs(queue: Queue) -> object:
    """All that its jobs' standing and default memory follow from."""
    own, limits = queue.settings, [each.settings.limit for each in queue.lineage]
    return own.preemptible, own.task_default, own.task_min, own.task_max, own.user_limit, limits


def _bearing_on_reservations(settings: Settings) -> Settings:
    """Without the queues beneath one that states its guarantee, unless they hold reservations."""
    if any(own.allowed_partitions is not None for own in settings.queues):
        return settings  # A guarantee may then count as not stated.
    reservable = [own.name.split(".") for own in settings.queues if own.reservable]
    above = {".".join(parts[: depth + 1]) for parts in reservable for depth in range(len(parts))}
    kept, open_ = [], {""}
    for own in settings.queues:
        if own.name.rpartition(".")[0] in open_:
            kept.append(own)
            if own.guarantee is None or own.name in above or own.name == ROOT:
                open_.add(own.name)
    return structs.replace(settings, queues=tuple(kept))


def _follow_reservations(state: State, changed: dict[Queue, None], repack: bool) -> None:
    diary = state.diary
    if repack:
        replanning.write_anew(state)
    for booking in list(diary.bookings.values()):
        if (queue := state.queues.get(booking.record.queue)) is None or queue in changed:
            booked_queues.follow(state, booking)
    diary.doubted.update(diary.calendars)
    diary.nodes_changed = diary.in_use
    diary.open_up(ALWAYS)


def _follow_terms(state: State, jobs: list[Job], anew: bool) -> None:
    for job in jobs:
        standing = standing_of(state, job) if state.diary.in_use else 0
        for ask in job.all_asks():
            if ask.shape.form.where.standing != standing or (anew and ask.deadline is not None):
                reshape(state, ask)
        if job.asks:
            resize_asks(state, job)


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


def _shape_tree(state: State, settings: Settings, anew: bool) -> dict[Queue, None]:
    """Returns the queues that have changed, and all beneath them."""
    configured = {own.name: own for own in with_default_children(settings.queues)}
    childless = {queue for queue in state.queues.values() if not queue.children}
    # These go first, since a queue that loses its last child becomes a leaf.
    for queue in reversed(list(state.queues.values())):
        if queue.path not in configured and queue.path in state.queues and not (queue.tally.jobs or queue.booking):
            queue_tree.remove(state, queue)
    for own in configured.values():
        if own.name not in state.queues:
            queue_tree.attach(state, Queue(own.name, state.queues[own.name.rpartition(".")[0]], state.next_serial()))
    changed: dict[Queue, None] = {}
    for queue in state.root.walk():
        given, reformed = configured.get(queue.path), (queue in childless) == bool(queue.children)
        if anew or reformed or queue.parent in changed or given is None or given != queue.configured_as:
            terms = (queue.settings, queue.origin)
            _configure_queue(state, queue, given)
            if reformed or queue.parent in changed or terms != (queue.settings, queue.origin):
                changed[queue] = None
    state.guarantees_stated = any(
        own.guarantee or any(share.guarantee for share in own.partitions.values()) for own in settings.queues
    )
    return changed


def _configure_queue(state: State, queue: Queue, own: QueueSettings | None) -> None:
    before = (queue.order, queue.aging, queue.lines_up_users, queue.merges_users)
    if queue.booking is not None:
        queue_tree.configure_booked(state, queue, queue.booking)
    elif own is not None:
        queue.configure(own, Origin.CONFIGURED, state.scheduler)
        queue.deadline = None
    elif queue.parent and (template := queue_tree.template_for(queue.parent, bool(queue.children))) is not None:
        queue.configure(structs.replace(template, name=queue.path), Origin.ON_DEMAND, state.scheduler)
    else:
        # With no guarantee left, all that it runs would count as borrowed and be taken.
        kept = structs.replace(queue.settings, preemptible=False, template=None, reservable=False)
        queue.configure(kept, Origin.DRAINING, state.scheduler)
    if queue.jobs and before != (queue.order, queue.aging, queue.lines_up_users, queue.merges_users):
        line_up_again([stake for job in queue.jobs.values() for stake in job.stakes.values()])


def _arrange_lending(state: State, settings: Settings) -> None:
    default = state.default_pool
    default.lenders = [
        state.pool(each.name) for each in settings.partitions if not each.exclusive and each.name != default.name
    ]
    for pool in state.pool_order:
        pool.borrower = default if pool in default.lenders else None
