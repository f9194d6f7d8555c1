"""Whether a job is let in, and on what terms."""

import math
from typing import Final, NamedTuple

from msgspec import structs

from treadle.core.access import is_among, may_submit
from treadle.core.accounts import dominant_share, urgency_of
from treadle.core.entities import Job
from treadle.core.entitlements import refresh_queues
from treadle.core.feasible import check_size
from treadle.core.queues import Origin, Queue
from treadle.core.sizes import partition_of, task_size
from treadle.core.state import State
from treadle.model.errors import Forbidden, Invalid, NotFound, Refused, did_you_mean
from treadle.model.events import Caller
from treadle.model.jobs import JobSpec, JobState
from treadle.model.resources import Resources, check_resources
from treadle.model.settings import EVERYONE, WhenFull
from treadle.model.units import format_duration

MOST_TASKS: Final = 10**9
MOST_GANG_MEMBERS: Final = 100_000
MOST_PRIORITY: Final = 2**31
MOST_NAME_LENGTH: Final = 1000
MOST_LIST_LENGTH: Final = 100_000
LONGEST_SECONDS: Final = 100 * 365 * 86400


class Terms(NamedTuple):
    size: Resources
    priority: int
    time_limit: float | None


def require_between(name: str, value: float | None, least: float, most: float) -> None:
    if value is not None and not least <= value <= most:
        raise Invalid(f"{name} must be between {least:,} and {most:,}, not {value}.")


def check_spec(spec: JobSpec) -> None:
    require_between("tasks", spec.tasks, 1, MOST_GANG_MEMBERS if spec.gang else MOST_TASKS)
    require_between("max_parallel", spec.max_parallel, 1, MOST_TASKS)
    require_between("retries", spec.retries, 0, MOST_TASKS)
    require_between("priority", spec.priority, -MOST_PRIORITY, MOST_PRIORITY)
    require_between("time_limit, in seconds,", spec.time_limit, 0.001, LONGEST_SECONDS)
    for name in ("name", "queue", "partition", "reservation"):
        require_between(f"The length of the {name}", len(getattr(spec, name) or ""), 0, MOST_NAME_LENGTH)
    # PostgreSQL can index no more than 2,700 bytes.
    require_between("The name's length in bytes", len(spec.name.encode(errors="replace")), 0, 2 * MOST_NAME_LENGTH)
    for name in ("after", "after_any", "prefer", "only", "avoid", "require"):
        require_between(f"The number of entries in {name}", len(getattr(spec, name)), 0, MOST_LIST_LENGTH)
    check_resources(spec.size)
    if spec.reservation and spec.no_preempt:
        raise Invalid("A reservation protects its jobs until it ends, and no longer. Leave out no_preempt.")
    if spec.one_per_node and not spec.gang:
        raise Invalid("one_per_node places the tasks of a gang. Set gang too, or use nodes.")
    if spec.gang and (spec.max_parallel or spec.tasks) < spec.tasks:
        raise Invalid("All tasks of a gang run at once, so it cannot have max_parallel. Leave out one of the two.")
    if spec.master is not None:
        check_resources(spec.master.size)
        lease = None if spec.master.lease == math.inf else spec.master.lease
        require_between("The master's lease, in seconds,", lease, 0.001, LONGEST_SECONDS)
        if spec.gang or spec.max_parallel is not None:
            raise Invalid("A master asks for its own tasks. Leave out gang and max_parallel, and put them in its asks.")


def check_open(state: State, caller: Caller, queue: Queue) -> None:
    if not may_submit(state, caller, queue):
        raise Forbidden(
            f"User {caller.user} may not submit to queue {queue.path}. "
            "Use another queue, or have an operator add the user to its submitters."
        )
    rules = queue.settings.priority_rules or ()
    if queue.settings.priority_rules_required and not any(is_among(caller, rule.who) for rule in rules):
        raise Forbidden(
            f"User {caller.user} may not submit to queue {queue.path} at any priority. "
            "Use another queue, or have an operator add the user to its priority_rules."
        )
    for each in queue.lineage:
        if each.origin is Origin.DRAINING:
            raise Refused(f"Queue {each.path} is no longer configured, and takes no new jobs. Use another queue.")
        if each.settings.stopped:
            raise Refused(f"Queue {each.path} is stopped, and takes no new jobs. Use another queue.")


def terms_for(state: State, caller: Caller, queue: Queue, spec: JobSpec) -> Terms:
    if state.nodes:
        for name in spec.only:
            if not is_place(state, name):
                raise NotFound(no_such_place(state, name))
    partition = partition_of(queue, spec.partition)
    size = task_size(state, queue, partition, spec.size)
    if spec.master is not None and not spec.master.unmanaged:
        check_size(state, queue, spec, partition, task_size(state, queue, partition, spec.master.size), 1)
    if spec.master is None or spec.size:
        check_size(state, queue, spec, partition, size, spec.tasks if spec.gang else 1)
    if state.scheduler.trim_requests:
        spec = _trimmed(queue, spec)
    return Terms(size, _priority(caller, queue, spec), _time_limit(queue, spec))


def _trimmed(queue: Queue, spec: JobSpec) -> JobSpec:
    priority, highest = spec.priority, queue.settings.max_priority
    time_limit, longest = spec.time_limit, queue.settings.max_time_limit
    return structs.replace(
        spec,
        priority=priority if priority is None or highest is None else min(priority, highest),
        time_limit=time_limit if time_limit is None or longest is None else min(time_limit, longest),
    )


def is_place(state: State, name: str) -> bool:
    return name in state.nodes or any(name in pool.racks for pool in state.pools.values())


def no_such_place(state: State, name: str) -> str:
    places = [*state.nodes, *(rack for pool in state.pools.values() for rack in pool.racks)]
    return f"There is no node or rack '{name}'." + (did_you_mean(name, places) or " `treadle nodes` lists them.")


def _priority(caller: Caller, queue: Queue, spec: JobSpec) -> int:
    settings = queue.settings
    default, most, setting = settings.default_priority or 0, settings.max_priority, "max_priority"
    for rule in settings.priority_rules or ():
        if is_among(caller, rule.who):
            most, setting = rule.max_priority, "priority_rules"
            default = default if rule.default_priority is None else rule.default_priority
            break
    if spec.priority is None:
        return default if most is None else min(default, most)
    if most is not None and spec.priority > most:
        raise Refused(
            f"Priority {spec.priority} is above {most}, the highest that queue {queue.path} allows {caller.user}. "
            f"Ask for less, or have an operator change {setting} on that queue."
        )
    return spec.priority


def _time_limit(queue: Queue, spec: JobSpec) -> float | None:
    most = queue.settings.max_time_limit or LONGEST_SECONDS + 1
    if spec.time_limit is None:
        default = min(queue.settings.default_time_limit or most, most)
        return default if default <= LONGEST_SECONDS else None
    if spec.time_limit > most:
        raise Refused(
            f"The time limit of {format_duration(spec.time_limit)} is above {format_duration(most)}, the most that "
            f"queue {queue.path} allows. Ask for less, or have an operator raise max_time_limit on that queue."
        )
    return spec.time_limit


def is_full(queue: Queue) -> bool:
    return any(_waiting_full(each) for each in queue.lineage)


def _waiting_full(queue: Queue) -> bool:
    most = queue.settings.max_waiting_jobs
    return most is not None and queue.tally.waiting >= most


def _jobs_of_user(state: State, user: str, queue: Queue) -> int:
    """With slots_by_arrival, those beyond a limit on running jobs are not counted."""
    own, everywhere = queue.user_tallies.get(user), state.scheduler.user_max_running_jobs
    bounds = [
        everywhere.get(user, everywhere.get(EVERYONE)),
        *(each.settings.max_running_jobs for each in queue.lineage),
    ]
    return min([own.jobs if own else 0, *(most for most in bounds if most and state.scheduler.slots_by_arrival)])


def _check_jobs_by_guarantee(state: State, user: str, queue: Queue) -> None:
    """A queue that is yet to be made, or a cluster with no nodes, has no guarantee to judge by."""
    if (in_cluster := queue.settings.max_jobs_by_guarantee) is None or queue.booking is not None:
        return
    refresh_queues(state)
    shares = [share for share in queue.shares.values() if share.pool.total]
    if not shares:
        return
    most = int(in_cluster * max(dominant_share(share.guarantee, share.inner_scale) for share in shares) + 1e-6)
    if queue.tally.jobs >= most:
        raise Refused(
            f"Queue {queue.path} may hold {most} jobs, its guarantee's part of max_jobs_by_guarantee. "
            "Submit again when one has ended."
        )
    fraction = queue.settings.user_share_of_jobs
    if fraction is not None and _jobs_of_user(state, user, queue) >= (most := int(most * fraction + 1e-6)):
        raise Refused(
            f"User {user} may have {most} jobs in {queue.path}, its user_share_of_jobs. "
            "Submit again when one has ended."
        )


def make_room(state: State, user: str, queue: Queue, priority: int, moving: Job | None = None) -> Job | None:
    """Refuses if the queue is full; or gives the waiting job that must go for this one."""
    new_to = [each for each in queue.lineage if moving is None or each not in moving.queue.lineage]
    for each in new_to:
        if (most := each.settings.max_jobs) is not None and each.tally.jobs >= most:
            raise Refused(f"Queue {each.path} has {most} jobs, its max_jobs. Submit again when one has ended.")
    if (most := queue.settings.user_max_jobs) is not None and _jobs_of_user(state, user, queue) >= most:
        raise Refused(
            f"User {user} has {most} jobs in {queue.path}, its user_max_jobs. Submit again when one has ended."
        )
    if moving is None and (own := state.user_tallies.get(user)) and own.jobs >= state.settings.limits.jobs:
        raise Refused(
            f"User {user} has {own.jobs} jobs that have not ended, the most that `jobs` under [limits] allows. "
            "Submit again when one has ended, or make them the tasks of one job, with --array or --each."
        )
    _check_jobs_by_guarantee(state, user, queue)
    if moving is not None and moving.state is not JobState.WAITING:
        return None
    full = [each for each in new_to if _waiting_full(each)]
    if not full:
        return None
    count = full[0].tally.waiting
    problem = f"Queue {full[0].path} has {count} waiting job{'s' * (count != 1)}, its max_waiting_jobs"
    if any(each.settings.when_full is not WhenFull.DROP_LOWEST for each in full):
        raise Refused(f"{problem}. Submit again when one has started.")
    aging = full[0].aging
    waiting = (job for each in full[0].walk() for job in each.jobs.values() if job.started is None and not job.held)
    lowest = max(waiting, key=lambda job: (urgency_of(job.priority, job.submitted, aging), job.id), default=None)
    if lowest is None or urgency_of(lowest.priority, lowest.submitted, aging) <= urgency_of(priority, state.now, aging):
        raise Refused(f"{problem}, and none has a lower priority. Submit again later, or with a higher priority.")
    return lowest
