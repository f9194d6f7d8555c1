"""Routes that look back and ahead, and change nothing."""

from typing import Annotated, Any, Final, TypeAlias

from litestar import Response, get, post
from litestar.params import FromQuery, JSONBody, QueryParameter

from treadle.config.plans import ConfigPlan
from treadle.manager import accounting, admin
from treadle.manager.http.call import Call
from treadle.manager.http.cluster_routes import only_admins, settings_in
from treadle.manager.http.parameters import OfQueue, OfUser, PageMark
from treadle.manager.questions import Question
from treadle.manager.yarn.labels import with_labels
from treadle.model.api import MOST_SETTINGS_BYTES, settings_to_json
from treadle.model.past import PastPage
from treadle.model.usage import MOST_USAGE_ROWS, Grouping, Usage

Moment: TypeAlias = Annotated[float | None, QueryParameter(ge=0, le=1e11, description="Seconds since the epoch.")]


@get("/usage")
async def usage(
    request: Call,
    by: FromQuery[Grouping] = "user",
    since: Moment = None,
    until: Moment = None,
    user: OfUser = None,
    queue: OfQueue = None,
    limit: Annotated[int | None, QueryParameter(ge=1, le=MOST_USAGE_ROWS, description="Only the largest.")] = None,
) -> Response[Usage]:
    """CPU, memory and GPU hours, asked beside used. By default, of the 30 days up to `until` or now."""
    work = accounting.usage_json(request.manager, by=by, since=since, until=until, user=user, queue=queue, limit=limit)
    return _encoded(await work)


@get("/history")
async def history(request: Call, since: Moment = None, before: PageMark = None) -> Response[PastPage]:
    """The jobs submitted since then, with their runs, as a replay needs them."""
    question = Question(request.manager.commits.clock(), history=(since or 0.0, before))
    return _encoded(await request.manager.forecaster.report(question))


@post("/config/plan", status_code=200, guards=[only_admins], request_max_body_size=MOST_SETTINGS_BYTES)
async def plan_config(request: Call, data: JSONBody[dict[str, Any]]) -> Response[ConfigPlan]:
    """What these settings would change, and whom they would preempt, start or delay. For administrators."""
    manager, settings = request.manager, settings_in(data)
    await admin.check_settings(manager, request.who, settings)
    question = Question(manager.commits.clock(), settings=settings_to_json(with_labels(settings, manager.store)))
    return _encoded(await manager.forecaster.report(question))


def _encoded(report: bytes) -> Response[Any]:
    return Response(report, media_type="application/json")


ROUTES: Final = (usage, history, plan_config)
