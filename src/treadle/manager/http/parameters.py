"""The parameters and options that routes share."""

from typing import Annotated, Any, Final, TypeAlias

from litestar.openapi import ResponseSpec
from litestar.params import Parameter

from treadle.manager.http.call import STREAM_TYPE
from treadle.model.api import MOST_PAGE, Frame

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
