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
    return caller.operator or is_among(caller, state.settings.admins)


def require_admin(state: State, caller: Caller, action: str) -> None:
    if not is_admin(state, caller):
        raise Forbidden(f"Only an administrator may {action}, and {caller.user} is not in the `admins` setting.")


def administers(caller: Caller, queue: Queue) -> bool:
    return any(is_among(caller, each.settings.admins) for each in queue.lineage)


def may_submit(state: State, caller: Caller, queue: Queue) -> bool:
    lists = [each.settings.submitters for each in queue.lineage if each.settings.submitters is not None]
    listed = not lists or any(is_among(caller, people) for people in lists)
    return listed or administers(caller, queue) or is_admin(state, caller)


def may_manage(state: State, caller: Caller, owner: str, queue: str) -> bool:
    """Whether the caller may read or change a job. For a queue that is gone, its nearest ancestor decides."""
    if caller.user == owner or is_admin(state, caller):
        return True
    while queue and queue not in state.queues:
        queue = queue.rpartition(".")[0]
    return administers(caller, state.queues.get(queue, state.root))


def require_manager(state: State, caller: Caller, job: int, owner: str, queue: str) -> None:
    if not may_manage(state, caller, owner, queue):
        raise Forbidden(f"Job {job} belongs to {owner}. Only its owner or an administrator of {queue} may change it.")
