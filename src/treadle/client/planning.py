"""The part of the Python API that looks back and ahead."""

import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from treadle.client.transport import Transport, route
from treadle.model.api import settings_to_json

if TYPE_CHECKING:
    from treadle.config.plans import ConfigPlan
    from treadle.model.past import PastJob
    from treadle.model.periods import Edge
    from treadle.model.settings import Settings
    from treadle.model.usage import Grouping, Usage


class Planning:
    """Only those who use these methods pay for their imports."""

    transport: Transport

    def usage(
        self,
        by: "Grouping" = "user",
        *,
        since: "Edge | None" = None,
        until: "Edge | None" = None,
        user: str | None = None,
        queue: str | None = None,
        limit: int | None = None,
    ) -> "Usage":
        """An edge is as in `treadle usage`, a date, a datetime, a timedelta before now, or seconds since the epoch."""
        from treadle.model.periods import past_moment
        from treadle.model.usage import Usage

        now = time.time()
        start, end = (None if edge is None else max(past_moment(edge, now), 0) for edge in (since, until))
        path = route("usage", by=by, since=start, until=end, user=user, queue=queue, limit=limit)
        return self.transport.call("GET", path, Usage)

    def history(self, since: "Edge") -> "Iterator[PastJob]":
        """The jobs submitted since then, with their runs; the newest first."""
        from treadle.model.past import PastPage
        from treadle.model.periods import past_moment

        start = max(past_moment(since, time.time()), 0)
        for page in self.transport.pages(lambda mark: route("history", since=start, before=mark), PastPage):
            yield from page.jobs

    def plan_config(self, settings: "Settings | str | os.PathLike[str]") -> "ConfigPlan":
        """What `apply_config` would do. This changes nothing."""
        from treadle.config.plans import ConfigPlan

        return self.transport.call("POST", "/config/plan", ConfigPlan, settings_body(settings), repeatable=True)


def settings_body(settings: "Settings | str | os.PathLike[str]") -> object:
    if isinstance(settings, str | os.PathLike):
        from treadle.config.load import load_settings

        settings = load_settings(Path(settings))
    return settings_to_json(settings)
