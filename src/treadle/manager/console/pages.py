"""Finds the page for an address, and renders it."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any, Final

from treadle.manager.console import cluster_pages, job_pages, node_pages, usage_page
from treadle.manager.console.query import Page, Query
from treadle.manager.identity import Identity
from treadle.manager.manager import Manager
from treadle.model.errors import NotFound
from treadle.web.render import compile_pages, render

# By the first part of the path, and the number of its parts.
PAGES: Final[dict[tuple[str, int], Callable[[Manager, Identity, Query], Awaitable[Page]]]] = {
    ("", 0): cluster_pages.overview,
    ("queues", 1): cluster_pages.queues,
    ("events", 1): cluster_pages.events,
    ("jobs", 1): job_pages.job_list,
    ("jobs", 2): job_pages.one_job,
    ("nodes", 1): node_pages.node_map,
    ("nodes", 2): node_pages.one_node,
    ("usage", 1): usage_page.usage,
}


async def page(manager: Manager, who: Identity, address: str) -> dict[str, Any]:
    query, began = Query(address), time.perf_counter()
    if (gather := PAGES.get(("".join(query.parts[:1]), len(query.parts)))) is None:
        raise NotFound("The console has no page at this address.")
    if not compile_pages.cache_info().currsize:
        await asyncio.to_thread(compile_pages)
        began = time.perf_counter()
    found = await gather(manager, who, query)
    await asyncio.sleep(0)  # Commits go on between the two halves of the work.
    html = render(found.template, query=query, now=manager.commits.clock(), **found.values)
    pause = manager.sessions.pause_after(time.perf_counter() - began)
    return {"title": found.title, "html": html, "user": who.caller.user, "pause": pause}
