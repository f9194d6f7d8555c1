"""What an agent and a keeper say to each other: the link's orders, and a few more. A frame is a length and a list."""

import struct
from collections.abc import Callable, Sequence
from typing import Final, Generic, TypeAlias, TypeVar

from msgspec import Struct, msgpack

from treadle.agent.cgroups import Hierarchy
from treadle.model.link import (
    Define,
    Exited,
    Forget,
    Input,
    InputTaken,
    Listening,
    Message,
    Resize,
    Signal,
    Start,
    Stop,
    Suspend,
    Undefine,
    Visit,
    encode_frame,
)

EXIT_CANNOT_RUN: Final = 126
TASK_NOT_RUNNING: Final = "The task has not started yet, or has just ended."
_LENGTH: Final = struct.Struct("!I")
M = TypeVar("M")


class KeeperSetup(Struct):
    """A keeper's one argument, in JSON. The agent opens its files, so the user needs no way into the work folder."""

    uid: int
    node: str
    mark_base: int  # A task's processes are marked with this plus the run's id.
    listener: int
    journals: tuple[int, int]
    logs: int
    cgroups: Hierarchy | None
    guest: bool
    log_bytes: int
    held: tuple[int, ...]  # Descriptors that it only keeps open.


class Holding(Message):
    """A keeper's first words on each connection."""

    running: list[int]
    exited: list[Exited]


class Wrote(Message):
    """These watched runs may have new output."""

    runs: list[int]


class Watch(Message):
    run: int
    watched: bool


class Quit(Message):
    """Stop every task, and exit."""

    grace: float


ToKeeper: TypeAlias = (
    Define | Undefine | Start | Visit | Stop | Suspend | Resize | Signal | Forget | Input | Watch | Quit
)
FromKeeper: TypeAlias = Holding | Exited | Listening | InputTaken | Wrote

decode_to_keeper: Final = msgpack.Decoder(list[ToKeeper]).decode
decode_from_keeper: Final = msgpack.Decoder(list[FromKeeper]).decode


def frame(messages: Sequence[Message]) -> bytes:
    body = encode_frame(messages)
    return _LENGTH.pack(len(body)) + body


class FrameReader(Generic[M]):
    def __init__(self, decode: Callable[[bytearray], list[M]]) -> None:
        self._decode = decode
        self._buffer = bytearray()

    def feed(self, data: bytes) -> list[M]:
        buffer = self._buffer
        buffer += data
        messages: list[M] = []
        while len(buffer) >= _LENGTH.size and len(buffer) >= (end := _LENGTH.size + _LENGTH.unpack_from(buffer)[0]):
            messages += self._decode(buffer[_LENGTH.size : end])
            del buffer[:end]
        return messages
