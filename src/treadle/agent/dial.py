"""Opens the WebSocket to the manager that leads."""

import asyncio
import logging
import random
import ssl
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path
from typing import Any, Final
from urllib.parse import urlsplit

from msgspec import DecodeError, Struct, json
from websockets.asyncio.client import ClientConnection, connect, unix_connect
from websockets.exceptions import InvalidStatus, WebSocketException

from treadle.agent.options import AgentOptions
from treadle.model.api import AGENT_PATH
from treadle.model.errors import Forbidden, Invalid
from treadle.model.home import connect_unix, write_private
from treadle.model.leader import LEADER_HEADER, Leader
from treadle.model.tokens import Token, parse_token, urls_in

_SETTINGS: Final[dict[str, Any]] = {
    "compression": None,
    "max_size": None,
    "proxy": None,
    "ping_interval": 20,
    "ping_timeout": 20,
    "close_timeout": 1,
}
_ASK_AGAIN_SECONDS: Final = 0.4
_SEARCH_SECONDS: Final = 10.0
_PASSING: Final = (OSError, WebSocketException, DecodeError)

log = logging.getLogger(__name__)


class _Known(Struct):
    epochs: dict[str, int] = {}  # The highest of each cluster.
    urls: dict[str, str] = {}  # All the managers, by the addresses in the token that led to them.


class Dialer:
    def __init__(self, options: AgentOptions) -> None:
        if (options.join is None) == (options.socket is None):
            raise Invalid("An agent needs --join with a token. Make one with `treadle token create --agent`.")
        self._socket = options.socket
        self._token = None if options.join is None else parse_token(options.join)
        self.address = self._given = self._token.url if self._token else str(options.socket)
        self._checked = _checked_with(self._token) if self._token else None
        self._known = _Known()
        self._file: Path | None = None
        self._watch: asyncio.Task[None] | None = None

    def keep_notes_in(self, folder: Path) -> None:
        self._file = folder / "managers.json"
        with suppress(FileNotFoundError, DecodeError):
            self._known = json.decode(self._file.read_bytes(), type=_Known)

    async def dial(self) -> ClientConnection:
        """Raises TreadleError where trying again would not help."""
        if self._watch:
            self._watch.cancel()
        if len(urls := self._urls()) == 1:
            self.address, connection = await self._try(urls[0], above=0)
        else:
            self.address, connection = await self._search(urls, above=0)
        leader = _leader_at(connection)
        self._note(leader)
        if others := [url for url in self._urls() if url != self.address]:
            self._watch = asyncio.create_task(self._leave_for_successor(connection, leader, others))
        return connection

    def _urls(self) -> list[str]:
        if self._token is None:
            return [self._given]
        return list(dict.fromkeys(urls_in(self._given) + urls_in(self._known.urls.get(self._given, ""))))

    def _note(self, leader: Leader) -> None:
        known = _Known(self._known.epochs | {leader.cluster: leader.epoch}, {self._given: leader.urls})
        if known != self._known:
            self._known = known
            if self._file:
                with suppress(OSError):  # On a full disk it is still known for as long as the agent lives.
                    write_private(self._file, json.encode(known))

    async def _leave_for_successor(self, connection: ClientConnection, leader: Leader, others: list[str]) -> None:
        """A manager that is frozen, or whose machine is gone, does not hang up."""
        while True:
            with suppress(*_PASSING):
                try:
                    url, other = await self._search(others, above=leader.epoch + 1)
                except Forbidden:
                    await asyncio.sleep(_SEARCH_SECONDS)
                    continue
                successor = _leader_at(other)
                other.transport.abort()
                if successor.cluster == leader.cluster:
                    log.info("%s leads now.", url)
                    self._note(successor)
                    connection.transport.abort()
                    return
                await asyncio.sleep(_SEARCH_SECONDS)

    async def _search(self, urls: list[str], above: int) -> tuple[str, ClientConnection]:
        """Asks all at once, and again and again, since any of them may never answer."""
        problems: dict[str, Exception] = {}

        async def keep_trying(url: str) -> tuple[str, ClientConnection]:
            while True:
                try:
                    return await self._try(url, above)
                except (*_PASSING, Forbidden) as problem:
                    problems[url] = problem
                await asyncio.sleep(_ASK_AGAIN_SECONDS * random.uniform(0.5, 1.5))

        tries = [asyncio.create_task(keep_trying(url)) for url in urls]
        try:
            done, _ = await asyncio.wait(tries, timeout=_SEARCH_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for each in tries:
                each.cancel()
        if not done:
            # An address may have passed to a stranger, so only a refusal from one that the token names is final.
            for url in urls_in(self._given):
                if isinstance(problem := problems.get(url), Forbidden):
                    raise problem
            raise ConnectionError("; ".join(f"{url}: {problems.get(url, 'no answer')}" for url in urls))
        first, *rest = (each.result() for each in done)
        for _, connection in rest:
            connection.transport.abort()
        return first

    async def _try(self, url: str, above: int) -> tuple[str, ClientConnection]:
        try:
            connection = await self._connect(url)
        except InvalidStatus as error:
            if error.response.status_code not in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
                raise
            what = (
                "this token, which may have expired, be revoked or not be an agent's"
                if self._token
                else "an agent of this user"
            )
            raise Forbidden(
                f"The manager at {url} refused {what}. "
                "Have an operator run `treadle token create --agent`, and give that to --join."
            ) from None
        except ssl.SSLCertVerificationError as error:
            raise Forbidden(f"Cannot trust {url}. {error.strerror}") from None
        leader = _leader_at(connection)
        if leader.epoch < (least := max(above, self._known.epochs.get(leader.cluster, 0))):
            connection.transport.abort()
            raise ConnectionError(
                f"its epoch is {leader.epoch} and this agent has seen {least}, so it was deposed, or its store is an "
                "old copy that did not come from `treadle store restore`"
            )
        return url, connection

    def _connect(self, url: str) -> connect:
        if self._token is None:
            assert self._socket is not None
            return unix_connect(uri=f"ws://localhost{AGENT_PATH}", sock=connect_unix(self._socket), **_SETTINGS)
        tls = self._token.tls_for(url)
        return connect(
            f"{'wss' if tls else 'ws'}://{urlsplit(url).netloc}{AGENT_PATH}",
            ssl=tls,
            create_connection=self._checked,
            additional_headers={"Authorization": self._token.authorization()},
            **_SETTINGS,
        )


def _checked_with(token: Token) -> type[ClientConnection]:
    class Checked(ClientConnection):
        async def handshake(self, *args: Any, **kwargs: Any) -> None:
            token.check_server(self.transport.get_extra_info("socket"))
            await super().handshake(*args, **kwargs)

    return Checked


def _leader_at(connection: ClientConnection) -> Leader:
    assert connection.response is not None
    return json.decode(connection.response.headers.get(LEADER_HEADER, "{}"), type=Leader)


def hosts_of(connection: ClientConnection) -> tuple[str, str]:
    """The address of this end, and of the manager's."""
    if isinstance(connection.local_address, tuple) and isinstance(connection.remote_address, tuple):
        return connection.local_address[0], connection.remote_address[0]
    return "127.0.0.1", "127.0.0.1"
