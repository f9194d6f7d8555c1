"""Stands before every route: no request passes until it is known who sent it."""

import re
import time
from contextlib import nullcontext
from copy import copy
from functools import partial
from typing import Any, Final, cast
from urllib.parse import urlsplit

from litestar.enums import ScopeType
from litestar.response.base import ASGIResponse
from litestar.types import ASGIApp, Receive, Scope, Send

from treadle.manager import confinement
from treadle.manager.audit import Deed
from treadle.manager.http import browsers
from treadle.manager.http.agents import serve_agent_socket
from treadle.manager.http.call import error_response
from treadle.manager.identity import Identity, Kind, Session
from treadle.manager.manager import Manager
from treadle.manager.vouching import Vouching
from treadle.model.api import AGENT_PATH, PREFIX, VOUCH_PATH, Unavailable
from treadle.model.errors import Forbidden, TreadleError
from treadle.model.hosts import is_loopback
from treadle.model.tokens import EXPIRY_HEADER, MANAGERS_HEADER

_YARN_PATH: Final = re.compile(r"/ws/v1/cluster(/.*)?|/cluster/?")  # Clients try the second, to find the manager.
# These change only a job's own runs, or nothing.
_UNAUDITED: Final = re.compile(rf"{PREFIX}/(wait|master/.*|jobs/[^/]*/attach)")
_OPEN_TO_CONFINED: Final = re.compile(rf"{PREFIX}/(wait|dry-run|jobs/[^/]*/kill)")  # Beside reads.
_HOST: Final = re.compile(r"(?:\[([0-9A-Fa-f:.]+)\]|([\w.-]+))(?::\d{1,5})?", re.ASCII)


class Gate:
    def __init__(self, manager: Manager, routes: ASGIApp) -> None:
        self._manager = manager
        self._routes = routes
        self._own_host = urlsplit(manager.url).hostname
        self._vouching = Vouching(manager)
        self.limits = manager.limits
        self.open_requests = 0
        self.last_request = time.monotonic()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_socket = scope["type"] == ScopeType.WEBSOCKET
        headers = {name.lower(): value.decode("latin-1") for name, value in scope["headers"]}
        peer, line = scope["state"].get("peer"), scope["state"]["line"]
        try:
            if peer is None:
                self._check_host_and_origin(scope["scheme"] in ("https", "wss"), headers)
            if opened := browsers.open_answer(self._manager, scope, headers):
                await opened(scope, receive, send)
                return
            self._manager.commits.require_sound()
            if scope["path"].startswith(browsers.SESSION_PATH):
                proof = browsers.enter_session(self._manager, scope, headers)
            elif b"authorization" not in headers and (relay := scope["state"]["relay"]).vouch:
                proof = partial(self._vouching.identify, copy(relay))
            else:
                proof = partial(self._manager.identities.identify, headers.get(b"authorization"), peer)
            who, scope["state"]["proof"] = await proof(), proof
            _check_scope(who, scope["path"], is_socket)
            if who.run is not None:
                who = self._confined(who, cast(Any, scope)["method"], scope["raw_path"].decode())
            if not is_socket:
                line.admit(who.account(), exempt=who.caller.operator)
        except TreadleError as error:
            if is_socket and isinstance(error, Unavailable):
                line.hang_up()  # An agent takes a 403 as final, and exits.
            elif is_socket:
                await cast(Any, send)({"type": "websocket.close"})  # Before the handshake's end, this is a 403.
            else:
                answer = error_response(error)
                refusal = ASGIResponse(
                    body=answer.content, status_code=answer.status_code, headers=dict(answer.headers)
                )
                await refusal(scope, receive, send)
            return
        if is_socket:
            uid, host = scope["state"]["uid"], headers.get(b"host", "")
            await serve_agent_socket(self._manager, who, peer, uid, host, line.origin, scope["state"]["agent_socket"])
            return
        method, path = cast(Any, scope)["method"], scope["raw_path"].decode()
        audited = method != "GET" and not _UNAUDITED.fullmatch(path)
        session = Session(self._manager.identities, who, line.hang_up) if who.token_id or who.job else None
        if who.kind is Kind.USER and who.secret_hash and (news := self._news_for(who)):
            send = partial(_send_with_headers, send, news)
        try:
            with Deed(who, line.origin, f"{method} {path.removeprefix(PREFIX)}") if audited else nullcontext():
                await self._route(who, scope, receive, send)
        finally:
            if session:
                session.close()

    def _news_for(self, who: Identity) -> list[tuple[bytes, bytes]]:
        news, term = [], self._manager.term
        if who.warn_from is not None and who.expires and (now := time.time()) >= who.warn_from:
            news.append((EXPIRY_HEADER, b"%d" % (who.expires - now)))
        if term.others:
            news.append((MANAGERS_HEADER, term.urls(self._manager.url).encode()))
        return news

    def _confined(self, who: Identity, method: str, path: str) -> Identity:
        if path.startswith(f"{PREFIX}/master/"):  # These act on its own job, and check each start themselves.
            return who
        if not self._manager.confinement.binds(self._manager.core.runs[cast(int, who.run)]):
            return who
        if method != "GET" and not _OPEN_TO_CONFINED.fullmatch(path):
            raise confinement.refusal(who.caller.user, "submit or change jobs")
        return who._replace(confined=True)

    async def _route(self, who: Identity, scope: Scope, receive: Receive, send: Send) -> None:
        if _YARN_PATH.fullmatch(scope["path"]):
            from treadle.manager.yarn.rest import serve

            await serve(self._manager.door.front, who, scope, receive, send)
            return
        scope["auth"], scope["state"]["manager"] = who, self._manager
        scope["path"] = scope["raw_path"].decode()  # A name may hold a slash, so routes decode their own parts.
        if scope["path"] == "/metrics":
            scope["path"] = f"{PREFIX}/metrics"
        self.open_requests += 1
        try:
            await self._routes(scope, receive, send)
        finally:
            self.open_requests -= 1
            self.last_request = time.monotonic()

    def _check_host_and_origin(self, tls: bool, headers: dict[bytes, str]) -> None:
        """A web page can make a browser call us, under the page's own name if it points that at our address."""
        host = headers.get(b"host", "")
        match = _HOST.fullmatch(host)
        # With TLS any name will do: a browser would not take our certificate for the page's.
        if not match or not (tls or self._is_own(match[1] or match[2])):
            raise Forbidden(f"This manager does not answer to the host {host[:200]!r}. Use {self._manager.url}.")
        origin = headers.get(b"origin")
        if origin is not None and origin.lower() != f"{'https' if tls else 'http'}://{host}".lower():
            raise Forbidden(f"Pages from {origin[:200]!r} may not call this manager.")

    def _is_own(self, name: str) -> bool:
        return name.lower() == self._own_host or is_loopback(name.lower())


async def _send_with_headers(send: Send, headers: list[tuple[bytes, bytes]], message: Any) -> None:
    if message["type"] == "http.response.start":
        message = message | {"headers": [*message.get("headers", ()), *headers]}
    await send(message)


def _check_scope(who: Identity, path: str, is_socket: bool) -> None:
    if is_socket:
        if path != AGENT_PATH or not who.may_be_agent:
            raise Forbidden("Only agents may connect here.")
    elif who.kind is Kind.AGENT and path != VOUCH_PATH:
        raise Forbidden("This token is for agents only. Make a user's with `treadle token create --user NAME`.")
    elif who.kind is Kind.MASTER and not path.startswith(f"{PREFIX}/master/"):
        raise Forbidden(f"A master's token is good for the routes under {PREFIX}/master only.")
