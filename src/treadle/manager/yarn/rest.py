"""`/ws/v1/cluster`: YARN's REST API, on the HTTP API's port and behind its gate. `rest_json` has the shapes."""

import re
from collections import Counter
from collections.abc import AsyncIterator, Callable
from functools import partial
from inspect import isawaitable
from typing import TYPE_CHECKING, Any, Final
from urllib.parse import parse_qs

import msgspec
from litestar.response.base import ASGIResponse
from litestar.types import Receive, Scope, Send

from treadle.hadoop import errors, ids
from treadle.hadoop import messages as pb
from treadle.hadoop.errors import RpcError
from treadle.hadoop.records import priority
from treadle.manager.identity import Identity
from treadle.manager.yarn import rest_json
from treadle.manager.yarn.applications import Found
from treadle.manager.yarn.rest_json import Json
from treadle.model.api import Unavailable
from treadle.model.errors import Forbidden, Invalid, NotFound, TreadleError

if TYPE_CHECKING:
    from treadle.manager.yarn.front import Front

_MOST_BODY_BYTES: Final = 64 << 10
_MISSING: Final = (errors.APPLICATION_NOT_FOUND, errors.ATTEMPT_NOT_FOUND, errors.CONTAINER_NOT_FOUND)
_EXCEPTIONS: Final = {400: "BadRequest", 403: "Forbidden", 404: "NotFound", 503: "WebApp"}


class _Change(msgspec.Struct):
    state: str | None = None
    diagnostics: str = ""
    queue: str | None = None
    priority: int | None = None


async def serve(front: "Front", who: Identity, scope: Scope, receive: Receive, send: Send) -> None:
    try:
        request = _Request(front, who, parse_qs(scope["query_string"].decode("latin-1")), receive)
        path = scope["path"].removeprefix("/ws/v1").split("/")[2:]
        body = await request.answer(str(scope.get("method")), [part for part in path if part] or ["info"])
        status = request.status
    except TreadleError as error:
        status = _status_of(error)
        name = f"{_EXCEPTIONS[status]}Exception"
        java_class = f"org.apache.hadoop.yarn.webapp.{name}"
        body = {"RemoteException": {"exception": name, "message": str(error), "javaClassName": java_class}}
    response = ASGIResponse(body=msgspec.json.encode(body), status_code=status, media_type="application/json")
    await response(scope, receive, send)


def _status_of(error: TreadleError) -> int:
    java_class = error.java_class if isinstance(error, RpcError) else None
    if isinstance(error, NotFound) or java_class in _MISSING:
        return 404
    if isinstance(error, Forbidden) or java_class == errors.ACCESS_DENIED:
        return 403
    return 503 if isinstance(error, Unavailable) else 400


class _Request:
    def __init__(self, front: "Front", who: Identity, query: dict[str, list[str]], receive: Receive) -> None:
        self.status = 200
        self._receive = receive
        self._front = front
        self._manager = front.manager
        self._book = front.nodes
        self._reports = front.reports
        self._who = who
        self._query = query

    async def answer(self, method: str, path: list[str]) -> Any:
        for route, handler in ROUTES.items():
            verb, *parts = route.replace(" ", "").split("/")
            if verb == method and len(parts) == len(path):
                pairs = list(zip(parts, path, strict=True))
                if all(part == given or part.isupper() for part, given in pairs):
                    body = handler(self, *(given for part, given in pairs if part.isupper()))
                    return await body if isawaitable(body) else body
        if method != "GET":
            raise NotFound("Of YARN's REST API, Treadle changes only an application's state, queue and priority.")
        raise NotFound(f"There is no such route: {'/'.join(path)[:200]}.")

    def info(self) -> Json:
        return {"clusterInfo": rest_json.info(self._manager)}

    def metrics(self) -> Json:
        ended = self._front.applications.ended_by_state()
        return {"clusterMetrics": rest_json.metrics(self._manager.core, self._book, ended)}

    def scheduler(self) -> Json:
        return {"scheduler": {"schedulerInfo": rest_json.scheduler(self._manager.core, self._book)}}

    def nodes(self) -> Json:
        reports = self._book.reports(self._choices("states", pb.NodeState.items(), "NS_"))
        return _listing("nodes", "node", list(map(rest_json.node, reports)))

    def node(self, name: str) -> Json:
        if not (named := self._book.named(name)):
            raise NotFound(f"There is no such node: {name[:200]}.")
        return {"node": rest_json.node(self._book.report(self._manager.core.nodes[named[0]]))}

    async def applications(self) -> Json:
        return _listing("apps", "app", [self._application(found) async for found in self._applications()])

    def application(self, text: str) -> Json:
        return {"app": self._application(self._find(text))}

    def field(self, text: str, *, what: str) -> Json:
        job = (found := self._find(text)).job
        state = pb.YarnApplicationState.Name(self._reports.states(found)[0])
        return {what: {"state": state, "queue": job.queue, "priority": priority(job.priority).priority}[what]}

    def attempts(self, text: str) -> Json:
        attempts = self._reports.attempts(self._who, found := self._find(text))
        return {
            "appAttempts": {"appAttempt": [rest_json.attempt(each, self._master(found, each)) for each in attempts]}
        }

    def containers(self, text: str, attempt: str) -> Json:
        reports = self._reports.containers(self._who, self._find(text), _last_number(attempt))
        return {"container": list(map(rest_json.container, reports))}

    def container(self, text: str, attempt: str, run: str) -> Json:
        found = self._find(text)
        return rest_json.container(self._reports.container(self._who, found, _last_number(attempt), _last_number(run)))

    async def change(self, text: str, *, what: str) -> Json:
        change = await _change_in(self._receive)
        found, applications = self._find(text), self._front.applications
        if (value := getattr(change, what)) is None or (what == "state" and value != "KILLED"):
            raise Invalid(f"The body must give `{what}`." + " Only KILLED can be set." * (what == "state"))
        if what == "state":
            await applications.kill(self._who, found, change.diagnostics)
            self.status = 200 if self._find(text).ended else 202
        else:
            await applications.update(self._who, found, **{what: value})
        return self.field(text, what=what)

    def _find(self, text: str) -> Found:
        if (named := ids.parse_application(text)) is None:
            raise Invalid(f"{text[:100]!r} is not an application's id, such as application_1700000000000_0001.")
        return self._front.applications.find(*named)

    def _application(self, found: Found) -> dict[str, Any]:
        master = self._master(found, self._reports.attempt(self._who, found, self._reports.attempt_number(found)))
        return rest_json.application(self._reports.application(self._who, found), master)

    def _master(self, found: Found, attempt: pb.ApplicationAttemptReport) -> pb.ContainerReport | None:
        number, run = attempt.application_attempt_id.attempt_id, attempt.am_container_id.id
        return self._reports.container(self._who, found, number, run) if run else None

    async def _applications(self) -> AsyncIterator[Found]:
        states = pb.YarnApplicationState.items()
        wanted = pb.GetApplicationsRequest(
            application_states=[*self._choices("states", states), *self._choices("state", states)],
            application_types=self._words("applicationTypes"),
            application_tags=self._words("applicationTags"),
            users=self._words("user"),
            queues=self._words("queue"),
            name=self._query.get("name", [None])[0],
            start_begin=self._number("startedTimeBegin"),
            start_end=self._number("startedTimeEnd"),
            finish_begin=self._number("finishedTimeBegin"),
            finish_end=self._number("finishedTimeEnd"),
        )
        final = self._choices("finalStatus", pb.FinalApplicationStatus.items(), "APP_")
        left = self._number("limit")
        async for found in self._reports.matching(self._who, wanted):
            if left == 0:
                return
            if not final or self._reports.states(found)[1] in final:
                left = left and left - 1
                yield found

    async def statistics(self) -> Json:
        states = self._choices("states", pb.YarnApplicationState.items()) or pb.YarnApplicationState.values()
        types = [word.lower() for word in self._words("applicationTypes")]
        counts: Counter[tuple[int, str]] = Counter()
        async for found in self._applications():
            counts[self._reports.states(found)[0], found.application.type.lower() if types else "*"] += 1
        items = [
            {"state": pb.YarnApplicationState.Name(state), "type": kind, "count": counts[state, kind]}
            for state in states
            for kind in types or ["*"]
        ]
        return {"appStatInfo": {"statItem": items}}

    def _words(self, name: str) -> list[str]:
        return [word for text in self._query.get(name, ()) for part in text.split(",") if (word := part.strip())]

    def _choices(self, name: str, options: list[tuple[str, int]], prefix: str = "") -> list[Any]:
        numbers = {option.removeprefix(prefix): number for option, number in options}
        if unknown := [word for word in self._words(name) if word.upper() not in numbers]:
            raise Invalid(f"{name} cannot be {unknown[0][:100]!r}. Give one of {', '.join(numbers)}.")
        return [numbers[word.upper()] for word in self._words(name)]

    def _number(self, name: str) -> int | None:
        words = self._words(name)
        if words and not re.fullmatch(r"\d{1,19}", words[0], re.ASCII):
            raise Invalid(f"{name} must be a whole number that is not negative, not {words[0][:100]!r}.")
        return min(int(words[0]), 2**63 - 1) if words else None


_FIELDS: Final = ("state", "queue", "priority")
ROUTES: Final[dict[str, Callable[..., Any]]] = {
    "GET /info": _Request.info,
    "GET /metrics": _Request.metrics,
    "GET /scheduler": _Request.scheduler,
    "GET /nodes": _Request.nodes,
    "GET /nodes/NODE": _Request.node,
    "GET /appstatistics": _Request.statistics,
    "GET /apps": _Request.applications,
    "GET /apps/APP": _Request.application,
    "GET /apps/APP/appattempts": _Request.attempts,
    "GET /apps/APP/appattempts/ATTEMPT/containers": _Request.containers,
    "GET /apps/APP/appattempts/ATTEMPT/containers/CONTAINER": _Request.container,
    **{f"GET /apps/APP/{what}": partial(_Request.field, what=what) for what in _FIELDS},
    **{f"PUT /apps/APP/{what}": partial(_Request.change, what=what) for what in _FIELDS},
}
"""A handler gets the parts of the path that stand here in capitals."""


def _listing(plural: str, singular: str, entries: list[Any]) -> dict[str, Any]:
    return {plural: {singular: entries} if entries else {}}


def _last_number(text: str) -> int:
    if not (match := re.fullmatch(r"(?:\w*_)?(\d{1,12})", text, re.ASCII)):
        raise Invalid(f"{text[:100]!r} is not the id of an attempt or a container.")
    return int(match[1])


async def _change_in(receive: Receive) -> _Change:
    body, more = b"", True
    while more:
        piece: dict[str, Any] = dict(await receive())
        body, more = body + piece.get("body", b""), piece.get("more_body", False)
        if len(body) > _MOST_BODY_BYTES:
            raise Invalid("The body is over 64 KiB.")
    try:
        return msgspec.json.decode(body, type=_Change, strict=False)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Invalid(f'The body must be JSON such as {{"state": "KILLED"}}: {error}.') from None
