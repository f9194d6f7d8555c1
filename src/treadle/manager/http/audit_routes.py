"""The route that reads the audit log."""

from typing import Annotated, Final

from litestar import get
from litestar.params import QueryParameter

from treadle.manager.http.call import Call
from treadle.manager.http.parameters import Limit, OfUser, PageMark
from treadle.manager.permissions import require_admin
from treadle.manager.tokens import check_user_name
from treadle.model.audit import AuditPage


@get("/audit")
async def audit(
    request: Call,
    user: OfUser = None,
    since: Annotated[float, QueryParameter(ge=0, le=1e11, description="Only changes from this time on.")] = 0.0,
    limit: Limit = 100,
    before: PageMark = None,
) -> AuditPage:
    """Who changed what, the newest first. For administrators."""
    require_admin(request.manager.core, request.who, "read the audit log")
    if user is not None:
        check_user_name(user)
    return request.manager.store.audit.page(user=user, since=since, before=before, limit=limit)


ROUTES: Final = (audit,)
