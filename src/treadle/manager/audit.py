"""Enters each change in the audit log, in the change's own transaction.

A front door opens a `Deed` around a request. The commit loop enters the changes that are asked for while it is open, so
a new route is covered without a line of its own.
"""

import re
from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Final, TypeVar

from msgspec import json

from treadle.model import events

if TYPE_CHECKING:
    from treadle.manager.commit import CommitLoop
    from treadle.manager.identity import Identity

T = TypeVar("T")

_MOST_REQUEST: Final = 200
_MOST_CHANGES: Final = 500
_current: Final[ContextVar["Deed | None"]] = ContextVar("deed", default=None)
_details: Final[list[str]] = []  # Of the act that runs now. Acts never overlap.


class Deed:
    __slots__ = ("_open", "_origin", "_request", "_who")

    def __init__(self, who: "Identity", origin: str, request: str) -> None:
        self._who, self._origin, self._request = who, origin, request
        self._open = False

    def __enter__(self) -> None:
        self._open = True
        _current.set(self)

    def __exit__(self, *_: object) -> None:
        self._open = False  # Timers and tasks that the request began keep its context, but no longer act for it.

    def _perform(self, commits: "CommitLoop", act: Callable[[], T]) -> T:
        applied: list[events.Event] = []
        _details.clear()
        commits.core.witness = applied
        try:
            result = act()
        finally:
            commits.core.witness = None
        changes = "; ".join([*map(_describe, applied[:_MOST_CHANGES]), *_details])
        who, request = self._who, _plain(self._request, _MOST_REQUEST)
        commits.store.audit.add(
            commits.now, who.caller.user, who.proof(), self._origin, request, _plain(changes, _MOST_CHANGES)
        )
        return result


def audited(commits: "CommitLoop", act: Callable[[], T]) -> Callable[[], T]:
    """An act that is refused has changed nothing, and leaves no entry."""
    deed = _current.get()
    if deed is None or not deed._open:
        return act
    return lambda: deed._perform(commits, act)


def mention(change: str) -> None:
    """For an act whose change is no event of the core."""
    _details.append(change)


def _describe(event: events.Event) -> str:
    verb = re.sub("(?<=.)(?=[A-Z])", " ", type(event).__name__).lower()
    match event:
        case events.Update():
            return f"update job {event.job} to {json.encode(event.spec).decode()}"
        case events.Submit() | events.JobEvent():
            return f"{verb} job {event.job}"
        case events.Retry():
            return f"retry job {event.record.id}"
        case events.ChangeNode():
            return f"{verb} {event.node} to {json.encode(event.changes).decode()}"
        case events.RemoveNode():
            return f"{verb} {event.node}"
        case events.Reserve():
            return f"create reservation {event.reservation}"
        case events.UpdateReservation() | events.DeleteReservation():
            return f"{verb} {event.reservation}"
        case events.Configure():
            return f"apply settings, with admins {list(event.settings.admins)}"
    return verb


def _plain(text: str, most: int) -> str:
    text = text[:most]
    return text if text.isprintable() else repr(text)[1:-1][:most]
