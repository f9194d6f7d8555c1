"""The part of the Python API that looks back and ahead."""

import time
from typing import TYPE_CHECKING

from treadle.client.transport import Transport, route

if TYPE_CHECKING:
    from treadle.model.periods import Edge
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
