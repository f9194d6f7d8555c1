"""What the core cannot know about a caller: the scope of its token, and who may read a job's private parts."""

from treadle.core import access
from treadle.core.cluster import Cluster
from treadle.manager.identity import Identity, Kind
from treadle.model.errors import Forbidden
from treadle.model.views import JobInfo


def is_admin(core: Cluster, who: Identity) -> bool:
    return who.kind is Kind.USER and access.is_admin(core, who.caller)


def require_login(who: Identity, action: str) -> None:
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
    if who.caller.user == job.user:
        return
    if who.kind is not Kind.USER or not access.may_manage(core, who.caller, job.user, job.queue):
        raise Forbidden(
            f"{who.caller.user} may not {action} job {job.id}. "
            f"That is for its owner, {job.user}, and the administrators of {job.queue}."
        )
