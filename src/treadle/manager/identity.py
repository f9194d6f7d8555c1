"""Who is calling: the kernel says so on the Unix socket, and a token does everywhere."""

import asyncio
import grp
import hashlib
import hmac
import math
import os
import pwd
import secrets
import time
from collections.abc import Callable, Container
from contextlib import suppress
from enum import Enum, auto
from typing import Final, NamedTuple

from treadle.core.entities import Job, Run
from treadle.manager.commit import CommitLoop
from treadle.model.api import TokenInfo, Unauthorized
from treadle.model.errors import Invalid
from treadle.model.events import Caller
from treadle.model.jobs import MASTER_TASK
from treadle.model.peers import Peer, user_name
from treadle.model.settings import People
from treadle.model.tokens import OWN_SECRET_MARK, TOKEN_PREFIX, parse_token

_ACCOUNT_CACHE_SECONDS: Final = 60.0
_REVIEW_SECONDS: Final = 15.0
_ANSWER_SECONDS: Final = 0.05
_WARNED_SHARE: Final = 0.1  # Of a token's life.


class Kind(Enum):
    USER = auto()
    TASK = auto()  # A run, as its user, but never as an administrator.
    MASTER = auto()  # An unmanaged master. It has no more than its own job.
    AGENT = auto()
    VOUCHED = auto()  # A user on a node, by its agent's word. They have their own jobs and reservations, and no more.


class Identity(NamedTuple):
    kind: Kind
    caller: Caller
    may_be_agent: bool = False
    token_id: str | None = None
    expires: float | None = None
    warn_from: float | None = None  # That it expires.
    job: int | None = None  # Of a task or a master.
    run: int | None = None
    attempt: tuple[int, int] | None = None  # Round and attempt, where the caller is a master, managed or not.
    secret_hash: str | None = None  # Of a stored token.
    node: str | None = None  # Of an agent that has joined, or that vouches for the caller.
    offered_hash: str | None = None  # Of the secret that an agent wants for its node.
    vouches_for: People | None = None
    confined: bool = False  # An administrator's task on a node that is not trusted with their account.

    def proof(self) -> str:
        if self.job is not None:
            return f"{self.kind.name.lower()} of job {self.job}"
        if self.node is not None:
            return f"node {self.node}"
        return f"token {self.token_id}" if self.token_id else "account"

    def account(self) -> str:
        """Whose limits a request counts against. A node must not use up those that a user has elsewhere."""
        if self.kind is Kind.AGENT:
            return f"the agent with {self.proof()}"
        return f"user {self.caller.user}" + (f" on {self.node}" if self.node else "")


def current_attempt(job: Job) -> tuple[int, int]:
    """Round and attempt. A job that has yet to begin counts as in its first, whose token may be fetched early."""
    return job.round, job.attempt or 1


def hash_secret(secret: str) -> str:
    """Secrets are 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode()).hexdigest()


def new_secret() -> str:
    return secrets.token_hex(32)


def _group_names(user: str) -> tuple[str, ...]:
    try:
        primary = pwd.getpwnam(user).pw_gid
    except KeyError:
        return ()
    names = []
    for gid in dict.fromkeys([primary, *os.getgrouplist(user, primary)]):
        with suppress(KeyError):
            names.append(grp.getgrgid(gid).gr_name)
    return tuple(names)


class Identities:
    def __init__(self, commits: CommitLoop, key: bytes) -> None:
        self._commits = commits
        self._key = key
        self.own_user = user_name(os.geteuid())
        self.operators = frozenset({self.own_user, user_name(0)})
        self._accounts: dict[int | str, tuple[Caller, float]] = {}
        self.sessions: set[Session] = set()

    def run_secret(self, run: Run) -> str:
        return self._signed(f"run.{run.id}")

    def master_secret(self, job: Job) -> str:
        return self._signed("master.{}.{}.{}".format(job.id, *current_attempt(job)))

    def page_key(self, job: int) -> str:
        """Opens a master's own pages, and is no token."""
        return hmac.digest(self._key, b"page of %d" % job, "sha256").hex()[:32]

    async def identify(self, authorization: str | None, peer: Peer | None) -> Identity:
        """A token goes before the kernel's word, so that a task's scope holds on the Unix socket too."""
        if authorization is None:
            if peer is None:
                raise Unauthorized(
                    "This needs a token. On the manager's machine run `treadle token create --user NAME`, "
                    "and give its output to `treadle login` or in TREADLE_TOKEN."
                )
            return Identity(Kind.USER, await self.account(peer.uid), may_be_agent=peer.uid in (0, os.geteuid()))
        secret = _bearer_secret(authorization)
        if "." in secret:
            return self._scoped(secret)
        secret, _, own = secret.partition(OWN_SECRET_MARK)
        offered, secret_hash = hash_secret(own) if own else None, hash_secret(secret)
        if offered:
            with suppress(Unauthorized):
                if (token := self._stored(offered)).node is not None:
                    return self.of_agent(token, offered)
        if (token := self._stored(secret_hash)).user is None:
            return self.of_agent(token, secret_hash)._replace(offered_hash=offered)
        caller = await self.account(token.user)
        warn_from = token.expires and token.expires - (token.expires - token.created) * _WARNED_SHARE
        return Identity(
            Kind.USER, caller, token_id=token.id, expires=token.expires, warn_from=warn_from, secret_hash=secret_hash
        )

    def of_agent(self, token: TokenInfo, secret_hash: str) -> Identity:
        return Identity(
            Kind.AGENT,
            Caller(""),
            may_be_agent=True,
            token_id=token.id,
            expires=token.expires,
            secret_hash=secret_hash,
            node=token.node,
            vouches_for=token.users,
        )

    def time_left(self, who: Identity) -> float:
        """Until the caller's token ends, as far as is known."""
        core = self._commits.core
        if who.secret_hash is not None:
            token = self._commits.store.tokens.with_hash(who.secret_hash)
            return 0.0 if token is None else (token.expires or math.inf) - time.time()
        over = who.run not in core.runs if who.run is not None else who.job is not None and who.job not in core.jobs
        return 0.0 if over else math.inf

    def review_sessions(self, tokens: Container[str | None]) -> None:
        """Call it after ending a token. The request that did so may hold it too, and first gets its answer."""
        for session in self.sessions:
            if session.who.token_id in tokens:
                session.review_in(_ANSWER_SECONDS)

    def _stored(self, secret_hash: str) -> TokenInfo:
        token = self._commits.store.tokens.with_hash(secret_hash)
        if token is None:
            raise _unknown_token()
        if token.expires is not None and token.expires <= time.time():
            raise Unauthorized("This token has expired. Get a new one with `treadle token create`.")
        return token

    def _signed(self, claim: str) -> str:
        # Keyed BLAKE2 is a MAC by design (RFC 7693), and each start pays a quarter of what HMAC would cost.
        return f"{claim}.{hashlib.blake2s(claim.encode(), key=self._key).hexdigest()}"

    def _scoped(self, secret: str) -> Identity:
        claim = secret.rpartition(".")[0]
        if not hmac.compare_digest(self._signed(claim).encode(), secret.encode()):
            raise _unknown_token()
        kind, *numbers = claim.split(".")
        core = self._commits.core
        if kind == "run":
            if (run := core.runs.get(int(numbers[0]))) is None:
                raise Unauthorized("This token belongs to a task that has ended. Unset TREADLE_RUN_TOKEN.")
            attempt = (run.round, run.attempt) if run.task == MASTER_TASK else None
            return Identity(Kind.TASK, _owner(run.job), job=run.job.id, run=run.id, attempt=attempt)
        job_id, *attempt_numbers = map(int, numbers)
        if (job := core.jobs.get(job_id)) is None or current_attempt(job) != tuple(attempt_numbers):
            raise Unauthorized(f"This token belongs to an attempt of job {job_id} that is over.")
        return Identity(Kind.MASTER, _owner(job), job=job.id, attempt=current_attempt(job))

    async def account(self, uid_or_name: int | str) -> Caller:
        caller, expires = self._accounts.get(uid_or_name, (None, 0.0))
        if caller is None or expires < time.monotonic():
            caller = await asyncio.to_thread(self._look_up, uid_or_name)  # A directory server may be slow.
            self._accounts[uid_or_name] = caller, time.monotonic() + _ACCOUNT_CACHE_SECONDS
        return caller

    def _look_up(self, uid_or_name: int | str) -> Caller:
        user = user_name(uid_or_name) if isinstance(uid_or_name, int) else uid_or_name
        return Caller(user, _group_names(user), operator=user in self.operators)


class Session:
    """A request or a link, which is cut when its token ends."""

    def __init__(self, identities: Identities, who: Identity, hang_up: Callable[[], object]) -> None:
        self.who = who
        self._identities = identities
        self._hang_up = hang_up
        self._timer = asyncio.get_running_loop().call_later(
            self._span((who.expires or math.inf) - time.time()), self._review
        )
        identities.sessions.add(self)

    def close(self) -> None:
        self._timer.cancel()
        self._identities.sessions.discard(self)

    def review_in(self, seconds: float) -> None:
        self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(seconds, self._review)

    def _span(self, left: float) -> float:
        """Nothing announces a task's end here, so its token is looked at again and again."""
        return max(min(left, 3600.0 if self.who.job is None else _REVIEW_SECONDS), 0.0)

    def _review(self) -> None:
        if (left := self._identities.time_left(self.who)) > 0:
            self.review_in(self._span(left))
        else:
            self._hang_up()


def _owner(job: Job) -> Caller:
    return Caller(job.user, job.groups, plain=True)


def _bearer_secret(authorization: str) -> str:
    scheme, _, credential = authorization.strip().partition(" ")
    if scheme.lower() != "bearer":
        raise Unauthorized("Write the header as `Authorization: Bearer TOKEN`.")
    credential = credential.strip()
    try:
        return parse_token(credential).secret if credential.startswith(TOKEN_PREFIX) else credential
    except Invalid as error:
        raise Unauthorized(str(error)) from None


def _unknown_token() -> Unauthorized:
    return Unauthorized(
        "This cluster does not know that token: it has expired, was revoked, or is another cluster's. "
        "Get a new one with `treadle token create`."
    )
