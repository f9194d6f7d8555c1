"""The facts on the page of usage."""

from typing import Final, cast

from msgspec import json

from treadle.manager.accounting import usage_json
from treadle.manager.console.query import Page, Query
from treadle.manager.identity import Identity
from treadle.manager.manager import Manager
from treadle.model.errors import TreadleError
from treadle.model.usage import Grouping, Usage

_DAYS: Final = {"24h": 1, "7d": 7, "30d": 30, "90d": 90}
_GROUPINGS: Final = {"user": "By user", "queue": "By queue", "job": "By job"}
_MOST_ROWS: Final = 50


async def usage(manager: Manager, who: Identity, query: Query) -> Page:
    by, period = cast(Grouping, query.choice("by", _GROUPINGS, "user")), query.choice("range", _DAYS, "30d")
    user, queue = query.text("user"), query.text("queue")

    async def add_up() -> Usage:
        since = manager.commits.clock() - _DAYS[period] * 86400
        found = await usage_json(manager, by=by, since=since, user=user, queue=queue, limit=_MOST_ROWS)
        return json.decode(found, type=Usage)

    answer = await manager.sessions.slow.last(("usage", by, period, user, queue), add_up)
    values = {
        "usage": answer if isinstance(answer, Usage) else None,
        "problem": str(answer) if isinstance(answer, TreadleError) else None,
        "by": by,
        "groupings": _GROUPINGS.items(),
        "period": period,
        "periods": [(name, name) for name in _DAYS],
    }
    return Page("Usage", "usage", values)
