"""Routes for those who watch the cluster: events, the overview, metrics and the console."""

import time
from typing import Annotated, Any, Final

from litestar import Response, get, post
from litestar.params import FromQuery, QueryParameter

from treadle.manager import jobs, overview
from treadle.manager.http.call import Call
from treadle.manager.http.parameters import MOST_ID, Limit, OfQueue, OfUser, PageMark
from treadle.manager.identity import Kind
from treadle.manager.journal import EventFilter, check_kind
from treadle.model.activity import CONSOLE_PATH, LINK_SECONDS, ConsoleLink, EventPage, Overview
from treadle.model.errors import Forbidden


@get("/events")
async def events(
    request: Call,
    job: Annotated[int | None, QueryParameter(ge=1, le=MOST_ID)] = None,
    user: OfUser = None,
    queue: OfQueue = None,
    node: FromQuery[str | None] = None,
    kind: Annotated[str | None, QueryParameter(description="Such as `job.failed`, or `node` for all of those.")] = None,
    warnings: Annotated[bool, QueryParameter(description="Only what went wrong.")] = False,
    after: PageMark = None,
    limit: Limit = 100,
    wait: Annotated[float, QueryParameter(ge=0, le=3600, description="Seconds to wait, if there is none yet.")] = 0,
) -> EventPage:
    """The latest events, or with `after` the next ones."""
    check_kind(kind)
    wanted = EventFilter(job, user, queue and jobs.queue_path(request.manager, queue), node, kind, warnings)
    return await request.while_connected(request.manager.commits.monitor.journal.wait(wanted, after, limit, wait))


@get("/overview")
async def cluster_overview(request: Call) -> Overview:
    """Use, waiting work by its reason, sick nodes and the busiest queues."""
    return await overview.overview(request.manager)


@get("/metrics", media_type="text/plain")
async def metrics(request: Call) -> Response[bytes]:
    """In Prometheus's text format. It is also at /metrics, without the prefix."""
    from treadle.manager.metrics import exposition

    return Response(await exposition(request.manager), media_type="text/plain; version=0.0.4")


@post("/console/link", status_code=200)
async def console_link(request: Call) -> ConsoleLink:
    """A link that logs a browser in to the console as the caller, once."""
    if request.who.kind not in (Kind.USER, Kind.VOUCHED):
        raise Forbidden("A task's token may not open the console. Give a user's token in TREADLE_TOKEN.")
    code = request.manager.sessions.new_link(request.who.caller.user, request.scope["state"]["proof"])
    return ConsoleLink(f"{request.manager.url}{CONSOLE_PATH}/#login={code}", time.time() + LINK_SECONDS)


@get("/console/page", include_in_schema=False, response_headers={"cache-control": "no-store"})
async def console_page(request: Call, address: Annotated[str, QueryParameter(max_length=4000)] = "/") -> dict[str, Any]:
    from treadle.manager.console.pages import page

    return await page(request.manager, request.who, address)


@post("/console/logout", status_code=200, include_in_schema=False)
async def console_logout(request: Call) -> None:
    request.manager.sessions.log_out(request.scope["state"].get("session", ""))


ROUTES: Final = (events, cluster_overview, metrics, console_link, console_page, console_logout)
