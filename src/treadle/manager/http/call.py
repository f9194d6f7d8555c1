"""What every route has: its manager, its caller, and the shapes of errors and streams."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Awaitable, Sequence
from contextlib import aclosing
from typing import Any, Final, TypeVar, cast
from urllib.parse import unquote

import msgspec
from litestar import Request, Response
from litestar.exceptions import HTTPException, MethodNotAllowedException, ValidationException
from litestar.response.base import ASGIResponse
from litestar.types import Receive, Send

from treadle.manager import jobs
from treadle.manager.identity import Identity
from treadle.manager.manager import Manager
from treadle.manager.permissions import require_manage
from treadle.manager.privacy import shown_job
from treadle.model.api import (
    ERRORS,
    KEEP_ALIVE,
    PREFIX,
    End,
    ErrorBody,
    Failure,
    Frame,
    Pulse,
    TooLarge,
    Unavailable,
    error_body,
)
from treadle.model.errors import Invalid, NotFound, TreadleError
from treadle.model.views import JobInfo

T = TypeVar("T")

STREAM_TYPE: Final = "application/x-ndjson"
_encoder: Final = msgspec.json.Encoder()
log = logging.getLogger("treadle.manager")


class Call(Request[Any, Any, Any]):
    """The gate has put both of these into the scope."""

    @property
    def manager(self) -> Manager:
        return cast(Manager, self.scope["state"]["manager"])

    @property
    def who(self) -> Identity:
        return cast(Identity, self.scope["auth"])

    def job(self, reference: str, private_action: str | None = None) -> JobInfo:
        """The one that the path names, as the caller may see it."""
        info = jobs.find(self.manager, self.who, unquote(reference))
        if private_action:
            require_manage(self.manager.core, self.who, info, private_action)
        return shown_job(self.manager.core, self.who, info)

    def owner(self, mine: bool, user: str | None) -> str | None:
        """The user whom these two filters of a list name."""
        if mine and user not in (None, self.who.caller.user):
            raise Invalid("`mine` and `user` name different users. Give one of them.")
        return self.who.caller.user if mine else user

    async def while_connected(self, work: Awaitable[T]) -> T:
        """Gives up a long wait when the client goes. The body must have been read."""
        working, gone = asyncio.ensure_future(work), asyncio.create_task(_until_gone(self.receive))
        try:
            await asyncio.wait([working, gone], return_when="FIRST_COMPLETED")
            if not working.done():
                raise Unavailable("The client went away.")
            return working.result()
        finally:
            working.cancel()
            gone.cancel()


def error_response(error: Exception) -> Response[bytes]:
    body = explain(error)
    headers = {"unauthorized": {"www-authenticate": "Bearer"}, "too_many": {"retry-after": "1"}}.get(body.kind)
    status = ERRORS[body.kind][1]
    if isinstance(error, MethodNotAllowedException):
        status, headers = error.status_code, error.headers
    return Response(_encoder.encode(body), status_code=status, headers=headers, media_type="application/json")


def explain(error: Exception) -> ErrorBody:
    body = error_body(_for_users(error))
    return ErrorBody(body.kind, body.message.encode(errors="backslashreplace").decode())


def _for_users(error: Exception) -> TreadleError:
    match error:
        case TreadleError():
            return error
        case ValidationException(extra=list(problems)):
            return Invalid(f"The request is not valid. {'; '.join(map(_problem, problems))[:2000]}.")
        case HTTPException(status_code=404 | 405):
            return NotFound(f"There is no such route, or not for this method. {PREFIX}/openapi.json lists them.")
        case HTTPException(status_code=413):
            return TooLarge("The request is too large. The limit is 4 MiB, and for settings and a job's values 64 MiB.")
        case HTTPException() if error.status_code < 500 or error.detail == "client disconnected prematurely":
            return Invalid(f"The request is not valid: {error.detail[:2000]}.")
        case UnicodeDecodeError():
            return Invalid("The request is not valid: it is not UTF-8.")
        case RecursionError():
            return Invalid("The request is not valid: it is nested too deeply.")
    log.error("A request failed.", exc_info=error)
    return TreadleError("The manager failed on this request, which is a fault in Treadle. Its log has the cause.")


def _problem(found: dict[str, str]) -> str:
    """Litestar calls the body `data`, and gives that word as the whole message when there is none."""
    key = found.get("key", "data")
    if found["message"] == "'data'":
        return "It needs a JSON body"
    return f"{'The body' if key == 'data' else key}: {found['message']}"


class FrameStream(ASGIResponse):
    """Sends frames as they come and as the client reads them. The source is closed as soon as the client goes."""

    _should_set_content_length = False

    def __init__(self, source: AsyncGenerator[Sequence[Frame], None]) -> None:
        super().__init__(media_type=STREAM_TYPE)
        self._source = source

    async def send_body(self, send: Send, receive: Receive) -> None:
        pump, gone = asyncio.create_task(self._pump(send)), asyncio.create_task(_until_gone(receive))
        try:
            while not (await asyncio.wait([pump, gone], timeout=KEEP_ALIVE, return_when="FIRST_COMPLETED"))[0]:
                await _send_frames(send, [Pulse()])
            await _send_frames(send, pump.result() if pump.done() else (), more=False)
        finally:
            pump.cancel()
            gone.cancel()

    async def _pump(self, send: Send) -> Sequence[Frame]:
        """Gives the closing frames. They go in one write with the body's end, so that the client wakes once."""
        closing: Sequence[Frame] = ()
        try:
            async with aclosing(self._source):
                async for frames in self._source:
                    if frames and isinstance(frames[-1], End):
                        closing = frames
                    elif frames:
                        await _send_frames(send, frames)
        except Exception as error:
            return [Failure(explain(error))]
        return closing


async def _send_frames(send: Send, frames: Sequence[Frame], more: bool = True) -> None:
    await send({"type": "http.response.body", "body": _encoder.encode_lines(frames), "more_body": more})


async def _until_gone(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
