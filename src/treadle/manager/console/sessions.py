"""Browsers that are logged in.

Browsers send a host's cookies to all its ports, where jobs serve pages of their own. So a session has two secrets. The
key lives in the console's local storage, which no other port can read, and begins the path of each request. The cookie
is set for that path alone: whoever lacks the key cannot make a browser send it.
"""

import hmac
import secrets
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Final, NamedTuple, TypeAlias

from treadle.manager.console.slow import SlowAnswers
from treadle.manager.identity import Identity, hash_secret
from treadle.model.activity import LINK_SECONDS
from treadle.model.api import Unauthorized

IDLE_SECONDS: Final = 12 * 3600
MOST_FOR_A_USER: Final = 20  # Of links, and of sessions. A further one ends the oldest.
_PAGE_SHARE: Final = 0.03  # Of the manager's time, for all open consoles together.
_CREDIT: Final = 20.0  # Seconds for which that share is saved up, so that a few quick clicks slow nobody.
_MOST_CHARGED: Final = 0.3  # A page that took longer has met a hiccup, such as its template's first compilation.
_LEAST_PAUSE: Final = 2.0
_LONGEST_PAUSE: Final = 60.0

Proof: TypeAlias = Callable[[], Awaitable[Identity]]
"""Identifies the caller who asked for the link anew, so that a session ends with the token that it came from."""


@dataclass
class _Entry:
    user: str
    proof: Proof
    expires: float
    cookie: str = ""


class Session(NamedTuple):
    key: str
    cookie: str


class Sessions:
    def __init__(self) -> None:
        self._links: dict[str, _Entry] = {}  # Both by their secret's hash.
        self._sessions: dict[str, _Entry] = {}
        self._paid_until = 0.0
        self.slow = SlowAnswers()

    def new_link(self, user: str, proof: Proof) -> str:
        return _add(self._links, _Entry(user, proof, time.time() + LINK_SECONDS))

    def log_in(self, code: str) -> Session:
        link = self._links.pop(hash_secret(code), None)
        if link is None or link.expires < time.time():
            raise Unauthorized("That link has been used, or has expired.")
        entry = _Entry(link.user, link.proof, time.time() + IDLE_SECONDS, secrets.token_urlsafe(32))
        return Session(_add(self._sessions, entry), entry.cookie)

    def proof(self, key: str, cookies: list[str]) -> Proof:
        """Any of the cookies may be ours: a page on another port can set one of the same name."""
        entry, now = self._sessions.get(hash_secret(key)), time.time()
        if not entry or entry.expires < now or not any(hmac.compare_digest(entry.cookie, each) for each in cookies):
            raise Unauthorized("This browser is not logged in, or its session has ended.")
        entry.expires = now + IDLE_SECONDS
        return entry.proof

    def log_out(self, key: str) -> None:
        self._sessions.pop(hash_secret(key), None)

    def pause_after(self, seconds_spent: float) -> float:
        """How long that console must wait before it asks again. The dearer the pages, and the more, the longer."""
        now, cost = time.monotonic(), min(seconds_spent, _MOST_CHARGED) / _PAGE_SHARE
        self._paid_until = min(max(self._paid_until, now - _CREDIT) + cost, now + _LONGEST_PAUSE)
        return max(self._paid_until - now, _LEAST_PAUSE)


def _add(entries: dict[str, _Entry], new: _Entry) -> str:
    now = time.time()
    own = [name for name, entry in entries.items() if entry.user == new.user]
    for name in {*own[: 1 - MOST_FOR_A_USER], *(name for name, entry in entries.items() if entry.expires < now)}:
        del entries[name]
    secret = secrets.token_urlsafe(32)
    entries[hash_secret(secret)] = new
    return secret
