"""Routes that look back and ahead, and change nothing."""

from typing import Annotated, Any, Final, TypeAlias

from litestar import Response, get
from litestar.params import Parameter

from treadle.manager import accounting
from treadle.manager.http.call import Call
from treadle.model.usage import MOST_USAGE_ROWS, Grouping, Usage

Moment: TypeAlias = Annotated[float | None, Parameter(ge=0, le=1e11, description="Seconds since the epoch.")]


@get("/usage")
async def usage(
    request: Call,
    by: Grouping = "user",
    since: Moment = None,
    until: Moment = None,
    user: str | None = None,
    queue: Annotated[str | None, Parameter(description="Covers the queues beneath it.")] = None,
    limit: Annotated[int | None, Parameter(ge=1, le=MOST_USAGE_ROWS, description="Only the largest.")] = None,
) -> Response[Usage]:
    """CPU, memory and GPU hours, asked beside used. By default, of the 30 days up to `until` or now."""
    work = accounting.usage_json(request.manager, by=by, since=since, until=until, user=user, queue=queue, limit=limit)
    return _encoded(await work)


def _encoded(report: bytes) -> Response[Any]:
    return Response(report, media_type="application/json")


ROUTES: Final = (usage,)
