"""Opens the WebSocket to the manager."""

import ssl
from http import HTTPStatus
from typing import Any, Final

from websockets.asyncio.client import ClientConnection, connect, unix_connect
from websockets.exceptions import InvalidStatus

from treadle.agent.options import AgentOptions
from treadle.model.api import AGENT_PATH
from treadle.model.errors import Forbidden, Invalid
from treadle.model.home import connect_unix
from treadle.model.tokens import parse_token, pinned_context

_SETTINGS: Final[dict[str, Any]] = {
    "compression": None,
    "max_size": None,
    "proxy": None,
    "ping_interval": 20,
    "ping_timeout": 20,
    "close_timeout": 1,
}


class Dialer:
    def __init__(self, options: AgentOptions) -> None:
        if (options.join is None) == (options.socket is None):
            raise Invalid("An agent needs --join with a token. Make one with `treadle token create --agent`.")
        self._socket = options.socket
        self._token = None if options.join is None else parse_token(options.join)
        self.address = self._token.url if self._token else str(options.socket)

    async def dial(self) -> ClientConnection:
        """Raises TreadleError where trying again would not help."""
        try:
            return await self._connect()
        except InvalidStatus as error:
            if error.response.status_code not in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
                raise
            what = "this token, which may be revoked or not an agent's" if self._token else "an agent of this user"
            raise Forbidden(
                f"The manager at {self.address} refused {what}. "
                "Have an operator run `treadle token create --agent`, and give that to --join."
            ) from None
        except ssl.SSLCertVerificationError as error:
            raise Forbidden(f"Cannot trust {self.address}. {error.strerror}") from None

    def _connect(self) -> connect:
        if self._token is None:
            assert self._socket is not None
            return unix_connect(uri=f"ws://localhost{AGENT_PATH}", sock=connect_unix(self._socket), **_SETTINGS)
        token = self._token
        return connect(
            "ws" + token.url.removeprefix("http") + AGENT_PATH,
            ssl=pinned_context(token.fingerprint) if token.url.startswith("https") else None,
            additional_headers={"Authorization": token.authorization()},
            **_SETTINGS,
        )


def hosts_of(connection: ClientConnection) -> tuple[str, str]:
    """The address of this end, and of the manager's."""
    if isinstance(connection.local_address, tuple) and isinstance(connection.remote_address, tuple):
        return connection.local_address[0], connection.remote_address[0]
    return "127.0.0.1", "127.0.0.1"
