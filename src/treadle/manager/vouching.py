"""Callers on a node, for whom its agent vouches. Nobody who has power over others can be vouched for."""

import asyncio
import os
import pwd
from typing import Final

from treadle.core.access import is_among
from treadle.manager.identity import Identity, Kind
from treadle.manager.manager import Manager
from treadle.model.errors import Forbidden

_LEAST_UID: Final = 1000  # Those below belong to services: UID_MIN in login.defs(5).


class Relay:
    """One connection to the manager. Once an agent has named a user on it, requests with no token are that user's."""

    vouch: tuple[str, str] | None = None  # The agent's Authorization header, and the user.
    uid: int | None = None  # The user's, on the manager's machine.

    async def begin(self, authorization: str, user: str) -> None:
        self.vouch, self.uid = (authorization, user), await asyncio.to_thread(_uid_of, user)


def _uid_of(user: str) -> int | None:
    try:
        return pwd.getpwnam(user).pw_uid
    except KeyError:
        return None


class Vouching:
    def __init__(self, manager: Manager) -> None:
        self._manager = manager

    async def identify(self, relay: Relay) -> Identity:
        """Judged at every request, so a revoked token or a new administrator counts at once."""
        assert relay.vouch is not None
        (authorization, user), identities = relay.vouch, self._manager.identities
        agent = await identities.identify(authorization, None)
        caller = await identities.account(user)
        # Dropping their powers would not do: their jobs run under their accounts, and could take them up again.
        if self._manager.confinement.has_powers(caller):
            raise _refusal(user, "an administrator")
        if relay.uid is not None and (relay.uid < _LEAST_UID or relay.uid == os.geteuid()):
            raise _refusal(user, "a system account")
        if agent.node is None:
            raise Forbidden("This node's agent has yet to join, and cannot vouch for anyone. Try again when it has.")
        # A name that is unknown here may be a service's on another node.
        if not (relay.uid is not None if agent.vouches_for is None else is_among(caller, agent.vouches_for)):
            missing = "has no account on the manager's machine" if agent.vouches_for is None else "is not listed"
            raise Forbidden(
                f"{user} {missing}, so {agent.node} cannot vouch for them. Use `treadle login`, or have the node "
                "join with a token from `treadle token create --agent --users`."
            )
        return Identity(
            Kind.VOUCHED,
            caller,
            token_id=agent.token_id,
            expires=agent.expires,
            secret_hash=agent.secret_hash,
            node=agent.node,
        )


def _refusal(user: str, what: str) -> Forbidden:
    return Forbidden(
        f"{user} is {what}, and a node's agent cannot vouch for one. Work on the manager's machine, or run "
        "`treadle token create` there and `treadle login` here."
    )
