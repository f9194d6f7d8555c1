"""The parameters and options that routes share."""

from typing import Annotated, Any, Final, TypeAlias

from litestar import Request
from litestar.openapi import ResponseSpec
from litestar.params import Parameter, ParameterKwarg

from treadle.manager.http.call import STREAM_TYPE
from treadle.model.api import MOST_PAGE, Frame
from treadle.model.errors import Invalid, did_you_mean

MOST_ID: Final = (1 << 53) - 1

JobName: TypeAlias = Annotated[str, Parameter(description="An id, `last`, or a unique name; percent-encoded.")]
NodeName: TypeAlias = Annotated[str, Parameter(description="The node's name, percent-encoded.")]
RunId: TypeAlias = Annotated[int, Parameter(ge=1, le=MOST_ID, description="The id of a grant or a run.")]
Limit: TypeAlias = Annotated[int, Parameter(ge=1, le=MOST_PAGE, description="The most rows on a page.")]
PageMark: TypeAlias = Annotated[int | None, Parameter(ge=0, le=MOST_ID, description="The last page's `next`.")]
TaskIndex: TypeAlias = Annotated[int | None, Parameter(ge=-1, le=MOST_ID, description="One task; -1 is the master.")]

STREAMS: Final[dict[str, Any]] = {
    "media_type": STREAM_TYPE,
    "responses": {
        200: ResponseSpec(
            Frame,
            media_type=STREAM_TYPE,
            description="One frame to a line, up to `end` or `failure`.",
            generate_examples=False,
        )
    },
}


async def refuse_unknown_parameters(request: Request[Any, Any, Any]) -> None:
    """A misspelt filter would otherwise match everything."""
    if not request.scope["query_string"]:
        return
    known = {
        (isinstance(field.kwarg_definition, ParameterKwarg) and field.kwarg_definition.query) or name
        for name, field in request.route_handler.parsed_fn_signature.parameters.items()
    } - {"request", "data", *request.path_params}
    for name in request.query_params:
        if name not in known:
            raise Invalid(f"This route has no parameter {name[:100]!r}.{did_you_mean(name[:100], known)}")
