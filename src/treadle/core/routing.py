"""The chain of placement rules that picks a job's queue."""

import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from functools import partial
from typing import TypeAlias

from msgspec import structs

from treadle.core.access import may_submit
from treadle.core.booked_access import live_booking, queue_of
from treadle.core.queue_tree import draft, lookup, unknown, whole_path
from treadle.core.queues import Origin, Queue
from treadle.core.state import State
from treadle.model.errors import Refused, TreadleError, listed
from treadle.model.events import Caller
from treadle.model.jobs import JobRecord, JobSpec
from treadle.model.settings import DEFAULT_QUEUE, ROOT, Listed, Otherwise, PlacementRule

_Found: TypeAlias = Queue | Callable[[], TreadleError]
"""A refusal is worded only when it is raised, since that looks at every queue."""


def choose_queue(state: State, caller: Caller, spec: JobSpec) -> Queue:
    """The queue may be a draft, which does not exist until it is attached."""
    if spec.reservation is None:
        return placed_queue(state, caller, spec)
    queue = queue_of(state, caller, spec.reservation)
    if spec.queue and spec.queue != "default" and lookup(state, spec.queue) not in queue.lineage:
        raise Refused(f"Reservation {spec.reservation} is in queue {queue.lineage[1].path}. Leave out --queue.")
    return queue


def queue_for_retry(state: State, owner: Caller, old: JobRecord, spec: JobSpec) -> Queue:
    """Once its reservation is over, a job goes where the reservation's jobs went."""
    if spec.reservation != old.spec.reservation:
        return choose_queue(state, owner, spec)
    if spec.queue != old.spec.queue:
        return placed_queue(state, owner, spec)
    if spec.reservation is None:
        return named_queue(state, old.queue)
    if live_booking(state, owner, spec.reservation):
        return queue_of(state, owner, spec.reservation)
    return named_queue(state, re.sub(r"\.reservation-\d+$", "", old.queue))


def placed_queue(state: State, caller: Caller, spec: JobSpec) -> Queue:
    return _or_refuse(_place(state, caller, spec))


def named_queue(state: State, name: str) -> Queue:
    return _or_refuse(_named(state, name))


def destination(state: State, caller: Caller, spec: JobSpec) -> Queue | None:
    """What `choose_queue` would give, or None for a refusal."""
    try:
        found = _place(state, caller, spec) if spec.reservation is None else choose_queue(state, caller, spec)
    except TreadleError:
        return None
    return found if isinstance(found, Queue) else None


def _or_refuse(found: _Found) -> Queue:
    if isinstance(found, Queue):
        return found
    raise found()


def _place(state: State, caller: Caller, spec: JobSpec) -> _Found:
    if spec.queue == "default" and state.scheduler.default_is_unnamed:
        spec = structs.replace(spec, queue=None)
    for number, rule in enumerate(state.settings.placement, start=1):
        if not _matches(rule, caller, spec):
            continue
        path = rule.queue and _path(state, rule.queue, caller, spec)
        if rule.only_if_listed and not (path and _is_listed(state, path, rule.only_if_listed)):
            continue
        if path and (queue := _taking_jobs(state, path, rule.create)) is not None:
            return queue
        if rule.queue is None or rule.otherwise is Otherwise.REJECT:
            what = f"sends it to {path or rule.queue}, where no queue takes jobs" if rule.queue else "rejects it"
            return partial(_with_choices, state, caller, f"Placement rule {number} matches this job and {what}.")
        if rule.otherwise is Otherwise.DEFAULT:
            return _default(state, caller)
    return _named(state, spec.queue) if spec.queue else _default(state, caller)


def _named(state: State, name: str) -> _Found:
    queue = lookup(state, name) or draft(state, whole_path(name))
    if queue is None:
        return partial(unknown, state, name)
    if queue.booking is not None:
        raise Refused(f"Queue {queue.path} is a reservation's. Use --reservation {queue.booking.record.id}.")
    queue = _or_default_child(queue)
    return queue if queue.is_leaf else partial(_holds_queues, queue)


def _holds_queues(queue: Queue) -> Refused:
    leaves = listed(each.path for each in queue.walk() if each.is_leaf)
    fix = f"Use one of: {leaves}." if leaves else f"Name a queue beneath it, such as {queue.path}.mine."
    return Refused(f"Queue {queue.path} holds other queues, not jobs. {fix}")


def _default(state: State, caller: Caller) -> _Found:
    queue = state.queues.get(DEFAULT_QUEUE)
    if queue is None or queue.origin is Origin.DRAINING:
        others = [each for each in state.queues_by_name.get("default", ()) if each.origin is not Origin.DRAINING]
        queue = others[0] if len(others) == 1 else None
    if queue is None or not (queue := _or_default_child(queue)).is_leaf:
        return partial(_with_choices, state, caller, "The job names no queue, and there is no queue 'default'.")
    return queue


def _with_choices(state: State, caller: Caller, problem: str) -> Refused:
    usable = listed(
        queue.path for queue in state.queues.values() if _takes_any_job(queue) and may_submit(state, caller, queue)
    )
    fix = f"Give one of these with --queue: {usable}." if usable else f"Ask an operator for a queue for {caller.user}."
    return Refused(f"{problem} {fix}")


def _matches(rule: PlacementRule, caller: Caller, spec: JobSpec) -> bool:
    if spec.queue and not (rule.override or rule.named_queues or "{queue}" in (rule.queue or "")):
        return False
    return (
        _any_fits(rule.users, [caller.user])
        and _any_fits(rule.groups, caller.groups)
        and _any_fits(rule.job_names, [spec.name])
        and _any_fits(rule.named_queues, [spec.queue or ""])
    )


def _any_fits(patterns: tuple[str, ...], values: Iterable[str]) -> bool:
    return not patterns or any(fnmatchcase(value, pattern) for value in values for pattern in patterns)


def _or_default_child(queue: Queue) -> Queue:
    return queue.children.get(f"{queue.path}.{queue.settings.default_child or ''}", queue)


def _is_listed(state: State, path: str, what: Listed) -> bool:
    queue = lookup(state, path if what is Listed.QUEUE else whole_path(path).rpartition(".")[0])
    return queue is not None and queue.origin is Origin.CONFIGURED and (what is Listed.QUEUE or not queue.is_leaf)


def _taking_jobs(state: State, path: str, create: bool) -> Queue | None:
    queue = lookup(state, path) or (draft(state, whole_path(path)) if create else None)
    queue = queue and _or_default_child(queue)
    return queue if queue is not None and _takes_any_job(queue) else None


def _takes_any_job(queue: Queue) -> bool:
    return queue.is_leaf and queue.origin not in (Origin.DRAINING, Origin.BOOKED)


def _path(state: State, pattern: str, caller: Caller, spec: JobSpec) -> str | None:
    values = {"user": caller.user, "group": "".join(caller.groups[:1]), "name": spec.name}
    if "{secondary_group}" in pattern:
        up_to_group = "".join(re.split(r"(\{secondary_group\}[^.]*)", pattern)[:2])
        for group in caller.groups[1:]:
            path = _fill(up_to_group, values | {"secondary_group": group}, spec)
            if path and lookup(state, path):
                values["secondary_group"] = group
                break
    path = _fill(pattern, values, spec)
    first, dot, rest = (path or "").partition(".")
    if dot and pattern.startswith("{") and whole_path(first) not in state.queues:
        # Like a whole name, the first part may be the unique last part of a deeper queue's.
        starts = list(state.queues_by_name.get(first, ()))
        return f"{starts[0].path}.{rest}" if len(starts) == 1 else path
    return path


def _fill(pattern: str, values: dict[str, str], spec: JobSpec) -> str | None:
    """None if a placeholder has no value for this job."""
    named = (spec.queue or "").removeprefix(ROOT + ".") if pattern.startswith(ROOT + ".{queue}") else spec.queue
    values = {key: value.strip().replace(".", "_dot_") for key, value in values.items()} | {"queue": named or ""}
    if not all(values.get(key) for key in re.findall(r"\{(\w+)\}", pattern)):
        return None
    return re.sub(r"\{(\w+)\}", lambda match: values[match[1]], pattern)
