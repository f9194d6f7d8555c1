"""Routes for the files that travel with jobs."""

from typing import Annotated, Final, TypeAlias

from litestar import get, put
from litestar.params import PathParameter, QueryParameter
from litestar.response import Stream

from treadle.manager import uploads
from treadle.manager.http.call import Call
from treadle.manager.http.parameters import MOST_ID
from treadle.model.uploads import DIGEST_PATTERN, Upload

_BYTES: Final = "application/octet-stream"
Digest: TypeAlias = Annotated[str, PathParameter(pattern=DIGEST_PATTERN, description="The content's SHA-256, in hex.")]
Offset: TypeAlias = Annotated[int, QueryParameter(ge=0, le=MOST_ID, description="Where in the file the bytes begin.")]


@put("/files/{digest:str}", request_max_body_size=None)
async def upload_file(
    request: Call,
    digest: Digest,
    size: Annotated[int, QueryParameter(ge=0, le=MOST_ID, description="Of the whole file.")],
    offset: Offset = 0,
) -> Upload:
    """Stores a file of the caller's, for `launch.files`. The body is its bytes: all, some, or none to only ask."""
    return await uploads.receive(request.manager, request.who.caller.user, digest, size, offset, request.stream())


@get("/files/{digest:str}", media_type=_BYTES)
async def fetch_file(request: Call, digest: Digest, offset: Offset = 0) -> Stream:
    """A file's bytes. For a task whose job names it."""
    upload = uploads.for_task(request.manager, request.who, digest)
    return Stream(uploads.content(request.manager, request.who.caller.user, upload, offset), media_type=_BYTES)


ROUTES: Final = (upload_file, fetch_file)
