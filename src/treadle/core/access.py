"""Who may do what."""

from treadle.core.queues import Queue
from treadle.core.state import State
from treadle.model.errors import Forbidden
from treadle.model.events import Caller
from treadle.model.settings import EVERYONE, People


def is_among(caller: Caller, people: People | None) -> bool:
    return any(
        entry[1:] in caller.groups if entry.startswith("@") else entry in (EVERYONE, caller.user)
        for entry in people or ()
    )


def is_admin(state: State, caller: Caller) -> bool:
    return caller.operator or (not caller.plain and is_among(caller, state.settings.admins))


def require_admin(state: State, caller: Caller, action: str) -> None:
    if not is_admin(state, caller):
        raise Forbidden(f"Only an administrator may {action}, and {caller.user} is not in the `admins` setting.")


def administers(caller: Caller, queue: Queue) -> bool:
    return not caller.plain and _among_admins(caller, queue)


def _among_admins(caller: Caller, queue: Queue) -> bool:
    return any(is_among(caller, each.settings.admins) for each in queue.lineage)


def may_submit(state: State, caller: Caller, queue: Queue) -> bool:
    lists = [each.settings.submitters for each in queue.lineage if each.settings.submitters is not None]
    listed = not lists or any(is_among(caller, people) for people in lists)
    return listed or _among_admins(caller, queue) or is_admin(state, caller)


def _nearest(state: State, queue: str) -> Queue:
    """For a queue that is gone, its nearest ancestor decides."""
    while queue and queue not in state.queues:
        queue = queue.rpartition(".")[0]
    return state.queues.get(queue, state.root)


def _named_admins(queue: Queue) -> People:
    return tuple(entry for each in queue.lineage for entry in each.settings.admins or () if entry != EVERYONE)


def may_manage(state: State, caller: Caller, owner: str, queue: str) -> bool:
    """Whether the caller may kill or move a job."""
    return caller.user == owner or is_admin(state, caller) or administers(caller, _nearest(state, queue))


def is_trusted(state: State, caller: Caller, owner: str, queue: str) -> bool:
    """Whether the caller may read a job or run code in it. `*` is not enough: YARN's stock files hold it."""
    if caller.user == owner or is_admin(state, caller):
        return True
    return not caller.plain and is_among(caller, _named_admins(_nearest(state, queue)))


def require_manager(state: State, caller: Caller, job: int, owner: str, queue: str) -> None:
    if not may_manage(state, caller, owner, queue):
        raise Forbidden(f"Job {job} belongs to {owner}. Only its owner or an administrator of {queue} may change it.")


def require_trusted(state: State, caller: Caller, job: int, owner: str, queue: str) -> None:
    if not is_trusted(state, caller, owner, queue):
        raise Forbidden(f"Job {job} belongs to {owner}. Only its owner or a named administrator of {queue} may run it.")


def require_mover(state: State, caller: Caller, job: int, owner: str, old: Queue, new: Queue) -> None:
    """One who may not read a job must not open it to themselves or to others by moving it."""
    if {*_named_admins(new)} - {*_named_admins(old)} and not is_trusted(state, caller, owner, old.path):
        raise Forbidden(
            f"The administrators of {new.path} could then read job {job}. "
            f"Only its owner, {owner}, or a named administrator of {old.path} may move it there."
        )
