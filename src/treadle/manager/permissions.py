"""What the core cannot know about a caller: the scope of its token, and who may read a job's private parts."""

from typing import Final

from treadle.core import access
from treadle.core.cluster import Cluster
from treadle.manager.confinement import refusal
from treadle.manager.identity import Identity, Kind
from treadle.model.errors import Forbidden
from treadle.model.views import JobInfo

_OPEN_TO_WILDCARD: Final = ("kill", "move")  # All that `*` among a queue's admins may do to a job.


def is_admin(core: Cluster, who: Identity) -> bool:
    return who.kind is Kind.USER and access.is_admin(core, who.caller)


def require_login(who: Identity, action: str) -> None:
    if who.kind is Kind.VOUCHED:
        raise Forbidden(
            f"A node's agent vouches for you here, which is not enough to {action}. Do it on the manager's machine."
        )
    if who.kind is not Kind.USER:
        raise Forbidden(f"A task's token may not {action}. Give a user's token in TREADLE_TOKEN.")


def require_admin(core: Cluster, who: Identity, action: str) -> None:
    require_login(who, action)
    if not is_admin(core, who):
        raise Forbidden(
            f"Only an administrator may {action}, and {who.caller.user} is none. See `admins` in the settings."
        )


def require_operator(who: Identity, action: str) -> None:
    """For what would let an administrator run code as the manager's own user."""
    if not who.caller.operator:
        raise Forbidden(f"Only the user who runs the manager may {action}.")


def require_manage(core: Cluster, who: Identity, job: JobInfo, action: str) -> None:
    if who.confined and job.id != who.job:
        raise refusal(who.caller.user, f"{action} another job")
    if who.caller.user == job.user:
        return
    open_to_all = action in _OPEN_TO_WILDCARD
    allowed = access.may_manage if open_to_all else access.is_trusted
    if who.kind is not Kind.USER or not allowed(core, who.caller, job.user, job.queue):
        raise Forbidden(
            f"{who.caller.user} may not {action} job {job.id}. That is for its owner, {job.user}, and the "
            f"administrators of {job.queue}{'' if open_to_all else ' who are named by user or group'}."
        )
