"""The parameters and options that routes share."""

from enum import EnumType
from typing import Annotated, Any, Final, TypeAlias, get_args

from litestar import Request
from litestar.openapi import ResponseSpec
from litestar.params import PathParameter, QueryParameter

from treadle.manager.http.call import STREAM_TYPE
from treadle.model.api import MOST_PAGE, Frame
from treadle.model.errors import Invalid, did_you_mean
from treadle.model.resources import MEMORY

MOST_ID: Final = (1 << 53) - 1

JobName: TypeAlias = Annotated[str, PathParameter(description="An id, `last`, or a unique name; percent-encoded.")]
NodeName: TypeAlias = Annotated[str, PathParameter(description="The node's name, percent-encoded.")]
RunId: TypeAlias = Annotated[int, PathParameter(ge=1, le=MOST_ID, description="The id of a grant or a run.")]
Limit: TypeAlias = Annotated[int, QueryParameter(ge=1, le=MOST_PAGE, description="The most rows on a page.")]
PageMark: TypeAlias = Annotated[int | None, QueryParameter(ge=0, le=MOST_ID, description="The last page's `next`.")]
TaskIndex: TypeAlias = Annotated[int | None, QueryParameter(ge=-1, le=MOST_ID, description="-1 is the master.")]
Mine: TypeAlias = Annotated[bool, QueryParameter(description="Only the caller's.")]
OfUser: TypeAlias = Annotated[str | None, QueryParameter(description="Only this user's.")]
OfQueue: TypeAlias = Annotated[str | None, QueryParameter(description="Only of this queue, and those beneath it.")]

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


def check_memory(*sizes: object) -> None:
    """A caller who means megabytes would get one of them, and a task that is killed as it starts."""
    for size in sizes:
        if isinstance(size, dict) and isinstance(memory := size.get(MEMORY), int | float) and 0 < memory < 1 << 20:
            raise Invalid(f"Memory is in bytes, and {memory:g} is less than 1M. For 512M, give {512 << 20}.")


async def check_query(request: Request[Any, Any, Any]) -> None:
    """Litestar would pass over a misspelt filter, and over all but one value of a repeated one."""
    if not request.scope["query_string"]:
        return
    known = {
        field.kwarg_definition.name or name: field
        for name, field in request.route_handler.parsed_fn_signature.parameters.items()
        if isinstance(field.kwarg_definition, QueryParameter)
    }
    for name, values in request.query_params.dict().items():
        if name not in known:
            raise Invalid(f"This route has no parameter {name[:100]!r}.{did_you_mean(name[:100], known)}")
        if len(values) > 1 and not any(kind.is_non_string_sequence for kind in known[name].inner_types):
            raise Invalid(f"The parameter {name} is given {len(values)} times, and takes one value.")
        choices = _choices(known[name].annotation)
        for value in values if choices else ():
            if value not in choices:
                raise Invalid(f"The parameter {name} cannot be {value[:100]!r}. Give one of: {', '.join(choices)}.")


def _choices(kind: object) -> list[str]:
    """The words of the enumerations and literals in a type. Litestar's own refusal names none of them."""
    if isinstance(kind, EnumType):
        return [*map(str, kind)]
    return [kind] if isinstance(kind, str) else [word for inner in get_args(kind) for word in _choices(inner)]
