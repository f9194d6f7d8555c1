"""Puts the routes together."""

import asyncio
from functools import cache
from typing import Any

from litestar import Litestar, Response, get
from litestar.openapi import OpenAPIConfig
from litestar.openapi.spec import Components, SecurityScheme

from treadle.manager.admin import treadle_version
from treadle.manager.http import (
    audit_routes,
    cluster_routes,
    file_routes,
    interactive_routes,
    job_routes,
    master_routes,
    monitor_routes,
    planning_routes,
    reservation_routes,
    task_routes,
    vouch_routes,
)
from treadle.manager.http.call import Call, error_response
from treadle.manager.http.openapi import completed
from treadle.manager.http.parameters import check_query
from treadle.model.api import MOST_REQUEST_BYTES, PREFIX


def make_app(config: OpenAPIConfig | None = None) -> Litestar:
    return Litestar(
        [
            *job_routes.ROUTES,
            *file_routes.ROUTES,
            *interactive_routes.ROUTES,
            *task_routes.ROUTES,
            *vouch_routes.ROUTES,
            *audit_routes.ROUTES,
            *master_routes.ROUTES,
            *monitor_routes.ROUTES,
            *planning_routes.ROUTES,
            *cluster_routes.ROUTES,
            *reservation_routes.ROUTES,
            openapi,
        ],
        path=PREFIX,
        request_class=Call,
        before_request=check_query,
        request_max_body_size=MOST_REQUEST_BYTES,
        exception_handlers={Exception: _on_error},
        openapi_config=config,
        logging_config=None,
    )


def _on_error(_: object, error: Exception) -> Response[bytes]:
    return error_response(error)


@get("/openapi.json")
async def openapi() -> dict[str, Any]:
    """This document."""
    return await asyncio.to_thread(openapi_document)  # The first one takes a third of a second.


@cache
def openapi_document() -> dict[str, Any]:
    """From an app of its own, so that starting a manager does not pay for it."""
    config = OpenAPIConfig(
        title="Treadle",
        version=treadle_version(),
        use_handler_docstrings=True,
        components=Components(security_schemes={"token": SecurityScheme(type="http", scheme="bearer")}),
        security=[{"token": []}],
        operation_id_creator=lambda handler, *_: handler.handler_name,
    )
    return completed(make_app(config).openapi_schema.to_schema())
