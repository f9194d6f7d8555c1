"""What a manager and an agent say to each other. One WebSocket frame holds a list of messages, in MessagePack.

The agent opens with Hello, and the manager answers Welcome or Rejected. Either end may die at any point, so every
order about a run can be repeated without harm, and all that is open is settled again after each Hello.
"""

from enum import IntEnum
from typing import Final, TypeAlias

from msgspec import Struct, msgpack

from treadle.model.containers import Place
from treadle.model.jobs import Launch, RunRecord, Window
from treadle.model.nodes import Condition, GpuReading, NodeSpec

PROTOCOL: Final = 1

HEARTBEAT: Final = 15.0
"""An agent sends an empty frame this often. The manager hangs up after two such spans of silence."""

OUTPUT_WINDOW_BYTES: Final = 512 * 1024
"""How much output a channel may carry before its reader returns credit."""

INPUT_BYTES_MOST: Final = 256 * 1024
"""Of one Input. The next is sent only after InputTaken."""


class Stream(IntEnum):
    """A terminal's output travels as STDOUT."""

    STDOUT = 1
    STDERR = 2


class Message(Struct, tag=True, array_like=True, gc=False):
    """Fields travel by position: add new ones last, with defaults."""


# From the agent.


class Exited(Message):
    """The run's whole tree is gone. The agent keeps this until Forget."""

    run: int
    exit_code: int | None  # 128+N for signal N; None if the run was lost.
    message: str | None = None
    launched: bool = True
    peak_memory: int | None = None
    cpu_seconds: float | None = None
    out_of_memory: bool = False
    node_at_fault: bool = False  # Not launched, and no other command would have been.
    silent: bool = False  # It is known to have left no output, so none need be collected.
    stopped: bool = False  # A Stop reached it before its command had ended.


class Hello(Message):
    protocol: int
    cluster: str  # The one that the work folder belongs to; empty for a new folder.
    folder: str  # Tells an agent that comes back from another that wants the same name.
    spec: NodeSpec
    manager_host: str  # Where this node reaches the manager's machine.
    running: list[int]
    exited: list[Exited]
    jobs: list[int] = []  # Those that have a folder there. Each gets its Undefine when it has ended.


class Report(Message):
    """How the node is. It replaces the last, and the condition in the Hello."""

    condition: Condition
    gpus: list[GpuReading]  # In the order of `gpu_ids`.


class Listening(Message):
    """A run whose Launch has `port` has started. Repeated after each Hello."""

    run: int
    port: int


class PortFound(Message):
    run: int
    port: int


class Output(Message):
    channel: int
    run: int
    stream: Stream
    offset: int
    data: bytes
    cut: int = 0  # This many bytes before `offset` are gone.


class OutputEnd(Message):
    """Nothing more comes for this Read."""

    channel: int
    run: int
    error: str | None = None


class LogWanted(Struct, array_like=True, gc=False):
    run: int
    job: int
    user: str
    offsets: dict[Stream, int]  # How far the store has each stream.


class LogPart(Struct, array_like=True, gc=False):
    run: int
    pieces: list[tuple[Stream, int, bytes]]  # Each with its offset.
    offsets: dict[Stream, int]  # As they are with these pieces.
    done: bool
    error: str | None = None  # Why there will never be more.


class Collected(Message):
    number: int  # Of the Collect.
    parts: list[LogPart]
    seen: int  # It had room to look at this many of the runs.


class OldJobs(Message):
    """The node would like to delete what it has of these jobs' output."""

    jobs: list[int]


class InputTaken(Message):
    run: int
    open: bool  # False: the task reads no more.


class GrantCall(Message):
    """What a YARN master has asked of this node, about one of its grants here. It can be repeated without harm."""

    job: int  # The caller's, as is the attempt.
    attempt: int
    run: int
    launch: Launch | None = None  # Start it,
    stop: bool = False  # or end it, or else only look.
    number: int = 0


# From the manager.


class GrantReply(Message):
    """The run as it stands once the call's change is stored, or why the call was refused."""

    number: int
    run: RunRecord | None
    refusal: str | None = None


class Welcome(Message):
    cluster: str


class Rejected(Message):
    """Final: the agent shows the reason and exits."""

    reason: str


class NodeKeys(Message):
    """All the keys, by their ids, that may have signed a valid token for this node. It replaces the last."""

    keys: dict[int, bytes]  # As `KeyRing.for_node` gives them.


class Define(Message):
    """What the following Starts of this job execute, until the next Define."""

    job: int
    user: str
    tasks: int
    launch: Launch
    place: Place | None = None  # For a container, or a launch with files. The agent adds it, for its keeper.


class Undefine(Message):
    """From the manager: the job has ended."""

    job: int


class Start(Message):
    run: int
    job: int
    task: int
    attempt: int
    cpus: float
    gpus: str  # For CUDA_VISIBLE_DEVICES.
    env: dict[str, str] = {}  # Laid over the Launch's.
    memory: int = 0  # Bytes at which it is killed; 0 for no limit.
    port: int = 0  # The agent adds it, for its keeper.


class Resize(Message):
    run: int
    cpus: float
    memory: int  # As in Start.


class Signal(Message):
    """For the run's main process. It is not sent again if it is lost."""

    run: int
    number: int


class Visit(Message):
    """Starts a command inside a live run. To the agent it is a run too, with a negative id. It ends with its host."""

    run: int
    host: int
    launch: Launch  # Its `env` is laid over the host's.


class Expect(Message):
    """A Start or a Forget of this run will follow, so its streams are not at their end."""

    run: int


class Stop(Message):
    """SIGTERM once, and SIGKILL after the grace. A repeat can only bring the kill forward."""

    run: int
    grace: float


class Suspend(Message):
    run: int
    suspended: bool


class Forget(Message):
    """The ends of these runs are stored."""

    runs: list[int]


class FindPort(Message):
    """Asks for a free port, for the gang whose first member is this run. A repeat gets the same port."""

    run: int


class Read(Message):
    """Adds a run's output to a channel. A channel serves one reader, and opens with its first Read."""

    channel: int
    run: int
    job: int
    user: str
    offsets: dict[Stream, int]  # The streams that are wanted, and where each begins.
    tail: int | None  # Begin no earlier than this many lines before the end.
    follow: bool  # Go on until the run has ended.


class Collect(Message):
    """Asks for the output of runs that have ended, as far as one Collected holds it."""

    number: int
    runs: list[LogWanted]


class Discard(Message):
    """The store has the output of these runs."""

    runs: list[LogWanted]


class DiscardJobs(Message):
    """Those of the OldJobs that have ended, and of which the node has nothing to be collected."""

    jobs: list[int]


class Credit(Message):
    channel: int
    size: int


class CloseChannel(Message):
    channel: int


class Input(Message):
    run: int
    offset: int | None  # Bytes that the task already has are skipped. None: append.
    data: bytes
    eof: bool
    window: Window | None = None  # A new size for its terminal.


StreamNews: TypeAlias = Output | OutputEnd | InputTaken | Collected | OldJobs
FromAgent: TypeAlias = Hello | Report | Exited | Listening | PortFound | GrantCall | StreamNews
RunOrder: TypeAlias = Define | Undefine | Start | Visit | Expect | Stop | Suspend | Resize | Signal | Forget | Input
LogOrder: TypeAlias = Read | Credit | CloseChannel | Collect | Discard | DiscardJobs
FromManager: TypeAlias = Welcome | Rejected | NodeKeys | GrantReply | RunOrder | FindPort | LogOrder

encode_frame: Final = msgpack.Encoder().encode
decode_from_agent: Final = msgpack.Decoder(list[FromAgent]).decode
decode_from_manager: Final = msgpack.Decoder(list[FromManager]).decode
