"""Who is calling over Hadoop's RPC: the kernel's word on this machine, a listed gateway's, or a token's."""

import asyncio
import hashlib
import ipaddress
import secrets
import socket
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Final, NamedTuple

from msgspec import structs

from treadle.core.access import is_among
from treadle.hadoop import errors, rpc, tokens
from treadle.hadoop import messages as pb
from treadle.hadoop.errors import RpcError
from treadle.hadoop.frames import M
from treadle.hadoop.records import attempt_id
from treadle.manager import audit
from treadle.manager.identity import Identity, Kind
from treadle.manager.manager import Manager
from treadle.model.api import TokenInfo
from treadle.model.events import Caller
from treadle.model.settings import EVERYONE
from treadle.model.tcp_owners import peer_uid

RENEWAL_SECONDS: Final = 86400.0
LONGEST_TOKEN_SECONDS: Final = 7 * 86400.0  # The key ring keeps a key for this long after its last use.
_SWEEP_SECONDS: Final = 600.0
_GET_A_TOKEN: Final = 'Run `eval "$(treadle hadoop-env --token)"`, which gives Hadoop\'s clients a token.'


class Client(NamedTuple):
    who: Identity
    address: str
    token_identifier: bytes | None = None
    real_user: str = ""  # The proxy user, if one acts for it.


def address_of(connection: socket.socket) -> str:
    address = ipaddress.ip_address(connection.getpeername()[0])
    return str(getattr(address, "ipv4_mapped", None) or address)


async def is_listed(address: str, hosts: Iterable[str]) -> bool:
    """Each of the hosts is a name, an address or a network."""
    for host in hosts:
        try:
            if ipaddress.ip_address(address) in ipaddress.ip_network(host, strict=False):
                return True
        except ValueError:
            if address in await resolve(host):
                return True
    return False


async def resolve(host: str) -> list[str]:
    with suppress(OSError, UnicodeError):
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
        return [str(entry[4][0]) for entry in found]
    return []


class Logins:
    def __init__(self, manager: Manager) -> None:
        self._manager = manager
        self._next_sweep = 0.0

    def signer(self, kind: tokens.Kind[M]) -> tokens.Signer[M]:
        return tokens.Signer(kind, self._manager.keyring.ring.keys)

    def master_token(self, job: int, attempt: int) -> pb.Token:
        keyring = self._manager.keyring
        named = pb.AMRMTokenIdentifier(
            app_attempt_id=attempt_id(keyring.stamp, job, attempt), key_id=keyring.ring.current
        )
        return self.signer(tokens.MASTER).issue(named)

    async def log_in(self, login: rpc.Login, connection: socket.socket) -> Client:
        try:
            address = address_of(connection)
        except OSError:
            raise RpcError(errors.ACCESS_DENIED, "The connection was closed before its login.") from None
        account = self._manager.identities.account
        if login.token_identifier is not None:
            token = self.stored(login.token_identifier)
            if login.user not in ("", token.user):
                raise RpcError(errors.ACCESS_DENIED, f"This token is {token.user}'s, and acts for nobody else.")
            caller = await account(token.user or "")
            if token.created_by != token.user:  # A proxy user's, which gives no more than its login did.
                caller = structs.replace(caller, operator=False)
            who = Identity(Kind.USER, caller, token_id=token.id, expires=token.expires)
            return Client(who, address, login.token_identifier)
        claimed, proven = login.real_user or login.user, await self.local_user(connection, address)
        if not all(0 < len(name) <= 256 and name.isprintable() for name in (claimed, login.user)):
            raise RpcError(errors.ACCESS_DENIED, "The login names no valid user.")
        settings = self._manager.core.settings.hadoop
        if (proven is None or proven.user != claimed) and not await is_listed(address, settings.gateway_hosts):
            problem = (
                f"You claim to be {claimed}, but this machine knows you as {proven.user}. Unset HADOOP_USER_NAME."
                if proven
                else f"A SIMPLE login from {address} is not believed: it is not in `gateway_hosts`, which is "
                f"treadle.gateway-hosts in yarn-site.xml. {_GET_A_TOKEN}"
            )
            raise RpcError(errors.ACCESS_DENIED, problem)
        caller = await account(login.user)
        if login.user == claimed:
            return Client(Identity(Kind.USER, caller), address)
        await self._check_proxy(claimed, caller, address)
        return Client(Identity(Kind.USER, structs.replace(caller, operator=False)), address, real_user=claimed)

    async def local_user(self, connection: socket.socket, address: str) -> Caller | None:
        try:
            here = (
                ipaddress.ip_address(address).is_loopback or connection.getpeername()[0] == connection.getsockname()[0]
            )
        except OSError:
            return None
        uid = peer_uid(connection) if here else None
        return None if uid is None else await self._manager.identities.account(uid)

    async def _check_proxy(self, proxy: str, caller: Caller, address: str) -> None:
        rule = self._manager.core.settings.hadoop.proxy_users.get(proxy)
        if rule is None or not is_among(caller, rule.users):
            problem = f"{proxy} may not act as {caller.user}."
        elif EVERYONE not in rule.hosts and not await is_listed(address, rule.hosts):
            problem = f"{proxy} may not act as another user from {address}."
        else:
            return
        raise RpcError(errors.NOT_AUTHORIZED, f"{problem} See `proxy_users` under [hadoop], or hadoop.proxyuser.*.")

    # Delegation tokens stand among the others, so `treadle token list` and `revoke` know them.

    def stored(self, identifier: bytes) -> TokenInfo:
        token = self._manager.store.tokens.with_hash(_key(identifier))
        if token is None or (token.expires or 0) <= time.time():
            raise RpcError(errors.INVALID_TOKEN, f"This token has expired, or was cancelled. {_GET_A_TOKEN}")
        return token

    async def issue(
        self, who: Identity, renewer: str, seconds: float, real_user: str = ""
    ) -> tuple[pb.Token, TokenInfo]:
        """A token that is made with one that expires does not outlast it."""
        store, user, now = self._manager.store, who.caller.user, time.time()
        latest = min(now + LONGEST_TOKEN_SECONDS, who.expires or now + LONGEST_TOKEN_SECONDS)
        identifier = pb.YARNDelegationTokenIdentifier(
            owner=user,
            renewer=renewer,
            real_user=real_user,
            issue_date=int(now * 1000),
            max_date=int(latest * 1000),
            sequence_number=secrets.randbits(31),
            master_key_id=self._manager.keyring.ring.current,
        )
        token = self.signer(tokens.DELEGATION).issue(identifier)
        expires = min(now + seconds, latest)
        info = TokenInfo(
            id=secrets.token_hex(6),
            kind="hadoop",
            user=user,
            created_by=real_user or user,
            created=now,
            expires=expires,
        )

        def add() -> None:
            if now >= self._next_sweep:  # It reads every token.
                self._next_sweep = now + _SWEEP_SECONDS
                store.tokens.delete_expired_of_hadoop(now)
            store.tokens.add(_key(token.identifier), info)
            audit.mention(f"create token {info.id} for {user}")

        await self._manager.commits.change(add)
        return token, info

    async def renew(self, caller: Caller, token: pb.Token) -> float:
        identifier, store = self.signer(tokens.DELEGATION).verify(token), self._manager.store
        if caller.user != identifier.renewer:
            raise RpcError(
                errors.ACCESS_DENIED, f"Only the renewer that this token names may renew it, not {caller.user}."
            )
        expires = min(time.time() + RENEWAL_SECONDS, identifier.max_date / 1000)

        def extend() -> None:
            store.tokens.update(structs.replace(self.stored(token.identifier), expires=expires))

        await self._manager.commits.change(extend)
        return expires

    async def cancel(self, caller: Caller, token: pb.Token) -> None:
        identifier = self.signer(tokens.DELEGATION).verify(token)
        if caller.user not in (identifier.owner, identifier.renewer):
            raise RpcError(errors.ACCESS_DENIED, f"Only its owner or renewer may cancel this token, not {caller.user}.")
        await self._manager.commits.change(lambda: self._manager.store.tokens.delete(self.stored(token.identifier).id))


class ClientLogins:
    """How users log in to a port."""

    def __init__(self, logins: Logins) -> None:
        self._logins = logins

    def password_of(self, identifier: bytes) -> bytes:
        password = self._logins.signer(tokens.DELEGATION).password_of(identifier)
        self._logins.stored(identifier)
        return password

    async def log_in(self, login: rpc.Login, connection: socket.socket) -> Client:
        return await self._logins.log_in(login, connection)

    def require_current(self, client: Client) -> None:
        """A connection may outlive its token."""
        if client.token_identifier is not None:
            self._logins.stored(client.token_identifier)


def _key(identifier: bytes) -> str:
    """An identifier travels in the clear, so this must never equal the hash of a secret for the HTTP API."""
    return "hadoop:" + hashlib.sha256(identifier).hexdigest()
