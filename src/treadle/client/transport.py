"""Requests and streams over kept connections, carried through a restart of the manager."""

import os
import time
from _thread import allocate_lock
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING, Final, TypeVar
from urllib.parse import quote, urlencode

import msgspec

from treadle.client.connection import Connection
from treadle.client.endpoint import Endpoint
from treadle.model.api import KEEP_ALIVE, End, ErrorBody, Failure, Frame, Pulse, TooMany, Unauthorized, Unavailable
from treadle.model.errors import Invalid, TreadleError
from treadle.model.tokens import urls_in

if TYPE_CHECKING:
    from treadle.model.api import RunPage
    from treadle.model.past import PastPage
    from treadle.model.tasks import TaskPage

T = TypeVar("T")
Page = TypeVar("Page", bound="PastPage | RunPage | TaskPage")

ANSWER_TIMEOUT: Final = 120.0
CALL_PATIENCE: Final = 30.0
"""For this long, a request is sent again to a manager that was there before."""
WAIT_PATIENCE: Final = 600.0
"""The same for waits, follows, and all that a task asks."""


class Unreachable(TreadleError):
    """No manager answers."""


class Interrupted(BaseException):
    """Like KeyboardInterrupt, but for a thread that works for an asyncio task that was cancelled."""


class Interrupt:
    """Lets another thread break off the requests that are made while this is in `INTERRUPT`."""

    def __init__(self) -> None:
        self._wanted = False
        self._connection: Connection | None = None
        self._lock = allocate_lock()

    def fire(self) -> None:
        with self._lock:
            self._wanted = True
            if self._connection:
                self._connection.break_off()

    def check(self) -> None:
        if self._wanted:
            raise Interrupted

    def follow(self, connection: Connection | None) -> None:
        with self._lock:
            self._connection = connection


INTERRUPT: Final[ContextVar[Interrupt | None]] = ContextVar("interrupt", default=None)


def route(*parts: object, **query: object) -> str:
    """A path, with the parts of the query that are neither None nor False."""
    given = {name: "true" if value is True else value for name, value in query.items() if value is not False}
    text = urlencode({name: value for name, value in given.items() if value is not None}, doseq=True, errors="replace")
    return "".join("/" + quote(str(part), safe="", errors="replace") for part in parts) + (text and "?" + text)


class Transport:
    """Safe to share between threads.

    `revive` starts what is missing of a local cluster, and says whether a manager is to be expected. It gets True
    when earlier work goes on, and must then not undo a `treadle down`.
    """

    def __init__(self, endpoint: Endpoint, revive: Callable[[bool], bool] | None = None) -> None:
        self.endpoint = endpoint
        self.on_outage: Callable[[str], None] | None = None
        self.ongoing = False  # Each call goes on with earlier work, as those of a program that only watches do.
        self.answer_headers: dict[bytes, bytes] = {}  # The latest of each name.
        self._revive = revive
        self._idle: list[Connection] = []
        self._pid = os.getpid()
        # Then one that does not answer is likely to be restarting, and the address is not to blame.
        self.expects_manager = endpoint.in_task or len(urls_in(endpoint.url)) > 1

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def call(
        self,
        method: str,
        path: str,
        answer: type[T],
        body: object = None,
        *,
        repeatable: bool = False,
        ongoing: bool = False,
        timeout: float | None = ANSWER_TIMEOUT,
    ) -> T:
        """Only a GET or a `repeatable` request is sent again when its answer is lost."""
        data, ongoing = _encode(body), ongoing or self.ongoing
        outage = _Outage(self, WAIT_PATIENCE if ongoing or self.endpoint.in_task else CALL_PATIENCE)
        while True:
            connection = None
            try:
                connection = self._take(ongoing or outage.begun)
                self._request(connection, method, path, data, timeout)
                return self._decode(b"".join(connection.body()), answer)
            except Unavailable as problem:
                outage.endure(problem)
            except OSError as problem:
                if connection and not (repeatable or method == "GET"):
                    raise Unreachable(
                        f"The manager at {self.endpoint.url} did not answer: {_cause(problem)}. "
                        "The request may have taken effect, so look before you repeat it."
                    ) from None
                outage.endure(problem)
            finally:
                if connection:
                    self._give_back(connection)

    def pages(self, path: Callable[[int | None], str], page: type[Page], *, ongoing: bool = False) -> Iterator[Page]:
        """`path` gets the `next` of the page before."""
        mark = None
        while True:
            yield (found := self.call("GET", path(mark), page, ongoing=ongoing))
            if (mark := found.next) is None:
                return

    def stream(
        self, method: str, ask: Callable[[], tuple[str, object]], deadline: float | None = None
    ) -> Iterator[Frame]:
        """Frames, up to and including `End`. Each time that it is cut, `ask` gives the path and body to go on with.

        An outage that lasts beyond `deadline`, on the monotonic clock, raises TimeoutError.
        """
        outage = _Outage(self, WAIT_PATIENCE)
        while True:
            connection = None
            try:
                connection = self._take(outage.begun)
                path, body = ask()
                self._request(connection, method, path, _encode(body), timeout=4 * KEEP_ALIVE)
                end = None
                for frame in _frames(connection.body()):
                    if isinstance(frame, Failure):
                        raise frame.error.exception()
                    outage.end()
                    if isinstance(frame, End):
                        end = frame  # Read on first, so that the connection can be kept.
                    elif not isinstance(frame, Pulse):
                        yield frame
                    elif self._revive:
                        self._revive(True)  # The silence may be that of a dead agent.
                if end:
                    break
                raise ConnectionResetError("the connection was closed")
            except (OSError, Unavailable) as problem:
                outage.endure(problem)
                if deadline is not None and time.monotonic() > deadline:
                    raise TimeoutError(f"The manager at {self.endpoint.url} is away.") from None
            finally:
                if connection:
                    self._give_back(connection)
        yield end

    def _take(self, ongoing: bool) -> Connection:
        if self._pid != os.getpid():  # After a fork, the kept connections are the parent's.
            self._pid = os.getpid()
            self.close()
        while True:
            try:
                connection = self._idle.pop()
            except IndexError:
                break
            if connection.reusable():
                return connection
            connection.close()
        if self._revive and self._revive(ongoing):
            self.expects_manager = True
        return Connection(self.endpoint)

    def _give_back(self, connection: Connection) -> None:
        if interrupt := INTERRUPT.get():
            interrupt.follow(None)
        if connection.reusable():
            self._idle.append(connection)
        else:
            connection.close()

    def _request(self, connection: Connection, method: str, path: str, data: bytes, timeout: float | None) -> None:
        if self.endpoint.token is None and self.endpoint.url.startswith("http"):
            raise Unauthorized(
                f"{self.endpoint.url}, from {self.endpoint.source}, needs a token. "
                "Run `treadle login`, or set TREADLE_TOKEN."
            )
        if interrupt := INTERRUPT.get():
            interrupt.follow(connection)
            interrupt.check()
        status = connection.request(method, path, data, timeout)
        self.expects_manager, self.answer_headers = True, connection.answer_headers
        if status != 200:
            raise self._decode(b"".join(connection.body()), ErrorBody).exception()

    def _decode(self, data: bytes, answer: type[T]) -> T:
        try:
            return msgspec.json.decode(data, type=answer)
        except msgspec.DecodeError as problem:
            raise TreadleError(
                f"The answer from {self.endpoint.url} makes no sense ({problem}). "
                "Check that this is a Treadle manager's address, and that both sides have the same version."
            ) from None


class _Outage:
    """Paces the tries while the manager is away, and says when to give up."""

    def __init__(self, transport: Transport, patience: float) -> None:
        self.begun = False
        self._transport = transport
        self._patience = patience
        self._since: float | None = None
        self._told = False

    def end(self) -> None:
        self._since, self._told = None, False

    def endure(self, problem: OSError | Unavailable) -> None:
        if interrupt := INTERRUPT.get():
            interrupt.check()
        self.begun = True
        self._since = self._since or time.monotonic()
        lasted = time.monotonic() - self._since
        endpoint = self._transport.endpoint
        if isinstance(problem, Unavailable):
            if lasted > (WAIT_PATIENCE if isinstance(problem, TooMany) else self._patience):
                raise problem
        elif lasted > self._patience or not self._transport.expects_manager:
            if endpoint.home:
                fix = "Start a local cluster with `treadle up`, or a shared one with `treadle manager`."
            else:
                fix = f"Check that it runs; the address is from {endpoint.source}."
            raise Unreachable(f"No manager answers at {endpoint.url}: {_cause(problem)}. {fix}") from None
        if lasted > 2 and not self._told and self._transport.on_outage:
            self._told = True
            away = f"The manager at {endpoint.url} is away. Tasks run on; trying again."
            self._transport.on_outage(f"{problem} Trying again." if isinstance(problem, TooMany) else away)
        time.sleep(min(0.02 + lasted / 4, 2.0))


def _cause(problem: OSError) -> str:
    return (problem.strerror or str(problem)).rstrip(".")


def _encode(body: object) -> bytes:
    try:
        return b"" if body is None else msgspec.json.encode(body)
    except UnicodeEncodeError as problem:
        raise Invalid(f"{problem.object!r} is not UTF-8 text. Type it again.") from None


def _frames(pieces: Iterator[bytes]) -> Iterator[Frame]:
    partial: list[bytes] = []
    for piece in pieces:
        lines, newline, rest = piece.rpartition(b"\n")
        if newline:
            yield from _frame_decoder().decode_lines(b"".join([*partial, lines]))
            partial.clear()
        partial.append(rest)


@cache
def _frame_decoder() -> msgspec.json.Decoder[Frame]:
    return msgspec.json.Decoder(Frame)
