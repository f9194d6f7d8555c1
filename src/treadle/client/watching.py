"""The part of the Python API that watches the cluster."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Final

from treadle.client.transport import Transport, route
from treadle.model.api import KEEP_ALIVE, MOST_PAGE

if TYPE_CHECKING:
    from treadle.model.activity import ClusterEvent, ConsoleLink, Overview

_EVENTS_AT_ONCE: Final = 1000


class Watching:
    """Only those who use these methods pay for their imports."""

    transport: Transport

    def overview(self) -> "Overview":
        from treadle.model.activity import Overview

        return self.transport.call("GET", "/overview", Overview)

    def console_link(self) -> "ConsoleLink":
        """It logs a browser in as the caller, once."""
        from treadle.model.activity import ConsoleLink

        return self.transport.call("POST", "/console/link", ConsoleLink, repeatable=True)

    def events(
        self,
        *,
        job: int | None = None,
        user: str | None = None,
        queue: str | None = None,
        node: str | None = None,
        kind: str | None = None,
        warnings: bool = False,
        last: int = 100,
        follow: bool = False,
        on_gap: Callable[[], None] | None = None,
    ) -> "Iterator[ClusterEvent]":
        """The `last` that match, the oldest first; with `follow`, then all that come after this call.

        `on_gap` is called where some may be missing, since the manager restarted or the reader fell behind.
        """
        from treadle.model.activity import EventPage

        query = {"job": job, "user": user, "queue": queue, "node": node, "kind": kind, "warnings": warnings}
        first = self.transport.call("GET", route("events", **query, limit=min(last or 1, MOST_PAGE)), EventPage)

        def all_of_them() -> "Iterator[ClusterEvent]":
            page = first
            yield from page.events if last else ()
            while follow:
                path = route("events", **query, after=page.next, limit=_EVENTS_AT_ONCE, wait=KEEP_ALIVE)
                page = self.transport.call("GET", path, EventPage, ongoing=True)
                if page.missed and on_gap:
                    on_gap()
                yield from page.events

        return all_of_them()
