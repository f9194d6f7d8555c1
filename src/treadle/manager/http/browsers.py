"""What the gate does for browsers and probes: the paths that need no caller, and a session's way into the API."""

import hmac
import re
from typing import Any, Final

from litestar.response.base import ASGIResponse
from litestar.types import Scope
from msgspec import json

from treadle.manager import probes
from treadle.manager.console.sessions import Proof
from treadle.manager.manager import Manager
from treadle.model.activity import CONSOLE_PATH
from treadle.model.api import PREFIX
from treadle.model.errors import Forbidden
from treadle.web.assets import asset, shell

SESSION_PATH: Final = "/ui-session/"
_LOGIN_PATH: Final = "/ui-login"
_ASSET_PATH: Final = "/ui-assets/"
_COOKIE: Final = "treadle_console"
_SAFE_HEADERS: Final = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "font-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}
# A stolen session must not be able to make a token or submit a job, so it has only what the pages use.
_SESSION_ROUTES: Final = re.compile(
    r"GET /console/page|GET /jobs/\d+/logs|POST /console/logout|PATCH /nodes/[^/]+"
    r"|POST /jobs/\d+/(kill|retry|update|hold|release|suspend|resume)"
)


def open_answer(manager: Manager, scope: Any, headers: dict[bytes, str]) -> ASGIResponse | None:
    """None unless the path is open to all. Those that are tell nothing about the cluster."""
    path, method = scope["path"], scope.get("method")
    if path == _LOGIN_PATH and method == "POST":
        session = manager.sessions.log_in(headers.get(b"x-treadle-link", ""))
        cookie = f"{_COOKIE}={session.cookie}; Path={SESSION_PATH}{session.key}/; HttpOnly; SameSite=Strict"
        cookie += "; Secure" if scope["scheme"] == "https" else ""
        return _answer(json.encode({"key": session.key}), "application/json", {"set-cookie": cookie})
    if method not in ("GET", "HEAD") or path.startswith(PREFIX):
        return None
    if path in probes.PATHS:
        status, text = probes.verdict(path, manager)
        return _answer(text.encode(), "text/plain", status=status)
    if path in ("/", CONSOLE_PATH):
        return _answer(b"", "text/plain", {"location": f"{CONSOLE_PATH}/"}, status=302)
    if path.startswith(f"{CONSOLE_PATH}/"):
        return _answer(shell(), "text/html")
    if path.startswith(_ASSET_PATH):
        return _answer(*asset(path.rpartition("/")[2]), {"cache-control": "max-age=31536000, immutable"})
    return None


def _answer(body: bytes, media_type: str, headers: dict[str, str] | None = None, status: int = 200) -> ASGIResponse:
    return ASGIResponse(body=body, media_type=media_type, headers=_SAFE_HEADERS | (headers or {}), status_code=status)


def enter_session(manager: Manager, scope: Scope, headers: dict[bytes, str]) -> Proof:
    """Turns the request into one for the API's own route, so that the console has no powers of its own."""
    key, _, route = scope["raw_path"].decode("latin-1").removeprefix(SESSION_PATH).partition("/")
    proof = manager.sessions.proof(key, re.findall(rf"\b{_COOKIE}=([\w-]+)", headers.get(b"cookie", ""), re.ASCII))
    if not hmac.compare_digest(headers.get(b"x-treadle-key", "").encode(), key.encode()):
        raise Forbidden("This request did not come from the console's own page. Reload it.")
    if not _SESSION_ROUTES.fullmatch(f"{scope.get('method')} /{route}"):
        raise Forbidden("The console's session is not good for this route. Use a token.")
    scope["state"]["session"] = key
    scope["path"], scope["raw_path"] = f"{PREFIX}/{route}", f"{PREFIX}/{route}".encode("latin-1")
    return proof
