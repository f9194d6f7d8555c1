"""The bodies of the HTTP API. docs/http-api.md has the routes."""

import math
from typing import Annotated, Any, Final, Literal, TypeAlias

from msgspec import Meta, Struct, convert, to_builtins

from treadle.model.errors import Forbidden, Invalid, NotFound, Refused, TreadleError
from treadle.model.jobs import AskSpec, JobProgress, JobSpec, JobState, Launch, RunRecord, Window
from treadle.model.resources import Resources
from treadle.model.settings import Settings
from treadle.model.views import Estimate, JobInfo

PREFIX: Final = "/api/v1"
AGENT_PATH: Final = "/agent"
VOUCH_PATH: Final = f"{PREFIX}/vouch"

# A task gets these two, and can submit and wait as its own user with them while it lives. TREADLE_URL goes first.
RUN_URL_VARIABLE: Final = "TREADLE_RUN_URL"
RUN_TOKEN_VARIABLE: Final = "TREADLE_RUN_TOKEN"
STORE_VARIABLE: Final = "TREADLE_STORE"
SECRET_VARIABLES: Final = frozenset({"TREADLE_TOKEN", STORE_VARIABLE, RUN_TOKEN_VARIABLE, RUN_URL_VARIABLE})
"""The manager takes these out of every Launch."""

MOST_REQUEST_BYTES: Final = 4 << 20
MOST_SETTINGS_BYTES: Final = 64 << 20
MOST_SUBMIT_BYTES: Final = 64 << 20
MOST_INPUT_BYTES: Final = 256 << 10
MOST_PAGE: Final = 10_000
KEEP_ALIVE: Final = 15.0
"""Every stream sends a `Pulse` this often."""

Id: TypeAlias = Annotated[int, Meta(ge=0, lt=1 << 53)]
Seconds: TypeAlias = Annotated[float, Meta(ge=0, le=1e10)]
Stream: TypeAlias = Literal["stdout", "stderr"]


def settings_to_json(settings: Settings) -> Any:
    """The body of /config. JSON has no infinity, which some settings may be, so it is written "inf"."""

    def spell(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: spell(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [spell(item) for item in value]
        return "inf" if value == math.inf else value

    return spell(to_builtins(settings))


def settings_from_json(body: Any) -> Settings:
    return convert(body, Settings, strict=False)


class Unauthorized(Forbidden):
    """The caller did not prove who it is."""


class TooLarge(Invalid):
    """The request is past a stated limit."""


class Unavailable(TreadleError):
    """The manager cannot do this now. The same request may be sent again."""


class TooMany(Unavailable):
    """The caller is past its limit on requests or connections. Nothing was done."""


ERRORS: Final[dict[str, tuple[type[TreadleError], int]]] = {
    "unauthorized": (Unauthorized, 401),
    "too_large": (TooLarge, 413),
    "invalid": (Invalid, 400),
    "forbidden": (Forbidden, 403),
    "not_found": (NotFound, 404),
    "refused": (Refused, 409),
    "too_many": (TooMany, 429),
    "unavailable": (Unavailable, 503),
    "failed": (TreadleError, 500),
}
"""Each kind of error, with its exception and its HTTP status; the narrower ones first."""


class ErrorBody(Struct, frozen=True):
    """The body of every answer with a status of 400 or more."""

    kind: str
    message: str

    def exception(self) -> TreadleError:
        return ERRORS.get(self.kind, ERRORS["failed"])[0](self.message)


def error_body(error: TreadleError) -> ErrorBody:
    return ErrorBody(next(kind for kind, (cls, _) in ERRORS.items() if isinstance(error, cls)), str(error))


class _Request(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


# The cluster


class SetAside(Struct, frozen=True):
    """A stored job that could not be loaded."""

    job: int
    reason: str


class Status(Struct, frozen=True, kw_only=True):
    cluster_id: str
    version: str
    url: str  # On TCP.
    socket: str  # The Unix socket's path.
    started: float
    local: bool  # Started by `up`, or on demand.
    manager_pid: int
    agent_pid: int | None  # Of the first agent on the Unix socket.
    user: str  # The caller.
    admin: bool
    nodes: int
    nodes_up: int
    total: Resources  # Of the nodes that are up; likewise `used`.
    used: Resources
    waiting_jobs: int
    running_jobs: int
    suspended_jobs: int
    set_aside: list[SetAside]
    store: str | None  # Without its password, and only for administrators.
    store_problem: str | None
    expiry_paused: str | None  # Why no silent node is given up for now.
    epoch: int  # It rises with each new leader.
    standbys: list[str]  # The other managers that run now, by URL.
    silent_standbys: list[str]  # Those that do not, but did in the last seven days.


class ShutdownRequest(_Request, frozen=True):
    kill_jobs: bool = False  # First kill every job, and wait until its tasks are gone. Otherwise tasks run on.


class ShutdownReply(Struct, frozen=True):
    killed: list[int]
    left: list[int]  # Jobs that had not ended.


class TokenRequest(_Request, frozen=True):
    kind: Literal["user", "agent"] = "user"
    user: str | None = None  # Default: the caller. Only administrators name others, or make agent tokens.
    expires_in: Seconds | None = None  # Default: 90 days, or for agents to join, one day.
    users: Annotated[tuple[str, ...], Meta(max_length=10_000)] | None = None  # For whom its agents may vouch.


class VouchRequest(_Request, frozen=True):
    user: str


class TokenInfo(Struct, frozen=True, kw_only=True):
    id: str
    kind: Literal["user", "agent", "hadoop"]
    user: str | None
    created_by: str
    created: float
    expires: float | None
    users: tuple[str, ...] | None = None
    node: str | None = None  # Of a node's own token,
    joined_with: str | None = None  # and the id of the one that the node joined with.


class NewToken(Struct, frozen=True):
    token: str  # Shown this once; the manager keeps only a hash.
    info: TokenInfo


# Jobs


class SubmitRequest(_Request, frozen=True):
    spec: JobSpec
    launch: Launch | None = None  # None only for an unmanaged master or a dry run. See `escape_bytes`.
    key: Annotated[str, Meta(min_length=1, max_length=200)] | None = None  # A repeat gives the first job again.
    values: list[str] = []  # One for each task, to fill `{}` in the command.
    hold: bool = False


class JobChange(_Request, frozen=True):
    spec: dict[str, Any] = {}  # The fields of JobSpec that change. `size` is laid over the old size.


class KillRequest(_Request, frozen=True):
    grace: Seconds | None = None


class JobPage(Struct, frozen=True):
    jobs: list[JobInfo]  # The newest first.
    next: int | None  # Give it as `before` for the next page.


class RunPage(Struct, frozen=True):
    runs: list[RunRecord]  # By id.
    next: int | None  # Give it as `after` for the next page.


class Why(Struct, frozen=True):
    job: JobInfo  # Its `waiting_on` is the cause.
    estimate: Estimate | None  # None if nothing waits, or none was asked for.


class Input(_Request, frozen=True):
    """For the master, or else for task 0."""

    data: Annotated[bytes, Meta(max_length=MOST_INPUT_BYTES)] = b""
    eof: bool = False
    offset: Id | None = None  # The place of `data` in the whole input. With it, a repeat is harmless.
    window: Window | None = None  # A new size for its terminal.


class InputReply(Struct, frozen=True):
    open: bool  # False: the task has ended or closed its input, so send no more.


class ExecRequest(_Request, frozen=True):
    command: tuple[str, ...]
    task: Id | None = None  # Default: the master, or else the first that runs.
    env: dict[str, str] = {}  # Laid over the task's.
    stdin: bool = False
    pty: Window | None = None


class WaitRequest(_Request, frozen=True):
    jobs: Annotated[list[Id | str], Meta(min_length=1, max_length=100_000)]
    timeout: Seconds | None = None
    progress: bool = False


# Streams are JSON, one frame to a line. One that stops without `End` or `Failure` was cut.


class Pulse(Struct, frozen=True, tag="pulse"):
    """Nothing has happened."""


class Progress(Struct, frozen=True, tag="progress"):
    jobs: list[JobInfo]


class Output(Struct, frozen=True, tag="output", kw_only=True):
    run: int
    task: int
    attempt: int
    stream: Stream
    offset: int  # Of `data` in that run's stream, so that a client that asks again can drop what it has.
    data: bytes
    cut: int = 0  # This many bytes of the stream are gone here, and `data` is a line that says so.


class Missing(Struct, frozen=True, tag="missing", kw_only=True):
    """The output of this run cannot be read."""

    run: int
    task: int
    message: str


class Visiting(Struct, frozen=True, tag="visiting"):
    """A command inside a task. It comes first, and again at the command's end."""

    id: str
    exit_code: int | None = None
    message: str | None = None


class End(Struct, frozen=True, tag="end"):
    jobs: list[JobInfo]  # As they stand, in the order asked. After a timeout, some have not ended.


class Failure(Struct, frozen=True, tag="failure"):
    error: ErrorBody


Frame: TypeAlias = Pulse | Progress | Output | Missing | Visiting | End | Failure


# Masters


class Cursor(_Request, frozen=True):
    """How far a master has read. Send back the one from the last answer that was acted on."""

    run: Id = 0
    change: Id = 0


class MasterPoll(_Request, frozen=True):
    cursor: Cursor = Cursor()
    asks: tuple[AskSpec, ...] = ()  # Counts are what is still wanted, beyond the grants up to `cursor`.
    release: tuple[Id, ...] = ()
    avoid: tuple[str, ...] | None = None
    wait: Seconds = 0.0  # For news, if there is none yet; at most half of the lease.
    progress: JobProgress | None = None


class MasterNews(Struct, frozen=True, kw_only=True):
    """The runs of this attempt that changed since the cursor, each as it stands now."""

    cursor: Cursor
    job: int
    attempt: int
    granted: list[RunRecord]  # New to the master, and waiting to be started.
    stopping: list[RunRecord]  # With the outcome `preempted`, this is the notice; the kill comes at `deadline`.
    ended: list[RunRecord]
    changed: list[RunRecord]  # Started, resized, suspended or resumed.


class MasterToken(Struct, frozen=True):
    token: str
    attempt: int


class ResizeRequest(_Request, frozen=True):
    size: Resources


class FinishRequest(_Request, frozen=True):
    state: JobState = JobState.SUCCEEDED
    message: Annotated[str, Meta(max_length=10_000)] | None = None
