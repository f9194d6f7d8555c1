"""Checks a question about usage, and has it answered away from the loop."""

from treadle.manager import jobs
from treadle.manager.manager import Manager
from treadle.manager.questions import Question
from treadle.model.errors import Invalid
from treadle.model.moments import format_local
from treadle.model.usage import USUAL_PERIOD, Grouping, UsageQuery


async def usage_json(
    manager: Manager,
    *,
    by: Grouping = "user",
    since: float | None = None,
    until: float | None = None,
    user: str | None = None,
    queue: str | None = None,
    limit: int | None = None,
) -> bytes:
    """A `Usage`."""
    now = manager.commits.clock()
    until = now if until is None else min(until, now)
    since = until - USUAL_PERIOD if since is None else since
    if not since < until:
        raise Invalid(
            f"The period would run from {format_local(since)} to {format_local(until)}. "
            "Give a start that is past, and before its end."
        )
    path = jobs.queue_path(manager, queue) if queue else None
    query = UsageQuery(since=since, until=until, by=by, user=user or None, queue=path, limit=limit)
    return await manager.forecaster.report(Question(now, usage=query))
