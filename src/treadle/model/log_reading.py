"""Reads a run's output in steps, from a node's files or from the store. Either may have lost its middle."""

from collections.abc import Callable, Generator, Iterator
from enum import Enum
from typing import Final, NamedTuple, TypeAlias

from treadle.model.link import Output, Read, Stream

BLOCK_BYTES: Final = 128 << 10
KEPT_AT_EACH_END: Final = 8 << 20
"""Of each stream, in the store; and on a node whose disk is short."""
COLLECTED_WHOLE: Final = 2 * KEPT_AT_EACH_END + BLOCK_BYTES

CUT_SHORT: Final = "Its output is cut short"
"""Begins the message of a run whose node could not write its log."""


class Found(NamedTuple):
    start: int  # Beyond the offset that was asked for, if what lay there is gone.
    data: bytes  # It may be less than was asked for, and is empty only at the end.
    length: int  # Of the whole stream, with what is gone.


Look: TypeAlias = Callable[[Stream, int, int], Found]
"""Takes an offset, and the most bytes that are wanted."""


class Pause(Enum):
    SEARCHING = "It read a block that is not to be sent."
    CAUGHT_UP = "It has sent all that there is for now."


def outputs(read: Read, look: Look, is_live: Callable[[], bool]) -> Iterator[Output | Pause]:
    offsets, ends = dict(read.offsets), {}
    if read.tail is not None or not read.follow:
        ends = {stream: look(stream, 0, 0).length for stream in offsets}
    if read.tail is not None:
        for stream, end in ends.items():
            offsets[stream] = max(offsets[stream], (yield from _find_tail(look, stream, end, read.tail)))
        for stream, offset in offsets.items():  # So that the reader can go on from here over a new connection.
            yield Output(read.channel, read.run, stream, offset, b"")
    while True:
        last_pass = not (read.follow and is_live())
        moved = False
        for stream, offset in offsets.items():
            if (size := BLOCK_BYTES if read.follow else min(BLOCK_BYTES, ends[stream] - offset)) > 0:
                start, data, _ = look(stream, offset, size)
                if data or start > offset:
                    offsets[stream], moved = start + len(data), True
                    yield Output(read.channel, read.run, stream, start, data, start - offset)
        if not moved:
            if last_pass:
                return
            yield Pause.CAUGHT_UP


def _find_tail(look: Look, stream: Stream, end: int, lines: int) -> Generator[Pause, None, int]:
    """Where the last lines begin. The last one need not have its line end."""
    if lines == 0:
        return end
    end -= 1
    while end > 0:
        first = max(0, end - BLOCK_BYTES)
        start, block = _unbroken_end(look, stream, first, end)
        if (count := block.count(b"\n")) >= lines:
            return start + len(block.rsplit(b"\n", lines)[0]) + 1
        if start > first:
            return first  # Within a cut, so the reader learns why there are no more lines.
        lines, end = lines - count, start
        yield Pause.SEARCHING
    return 0


def _unbroken_end(look: Look, stream: Stream, start: int, end: int) -> tuple[int, bytes]:
    """As much before `end` as has no cut in it, and where that begins."""
    block = b""
    while (offset := start + len(block)) < end:
        found = look(stream, offset, end - offset)
        if not found.data or found.start >= end:
            return end, b""
        if found.start > offset:
            start, block = found.start, b""
        block += found.data[: end - found.start]
    return start, block
