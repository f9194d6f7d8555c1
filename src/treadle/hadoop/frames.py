"""Frames: a 4-byte length, then protobuf messages, each behind its own varint length."""

from typing import Final, TypeVar

from google.protobuf.message import DecodeError, Message

from treadle.hadoop.errors import Malformed

M = TypeVar("M", bound=Message)

_MOST_PARTS: Final = 3


def varint(number: int) -> bytes:
    if number < 0x80:
        return number.to_bytes()
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


def delimited(data: bytes, at: int) -> tuple[bytes, int]:
    """The varint-prefixed bytes at that offset, and the offset after them."""
    if at < len(data) and (size := data[at]) < 0x80 and (end := at + 1 + size) <= len(data):
        return data[at + 1 : end], end
    size = 0
    for place, byte in enumerate(data[at : at + 5]):
        size |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            start = at + place + 1
            if start + size <= len(data):
                return data[start : start + size], start + size
            break
    raise Malformed("A message is cut short.")


def pack(*parts: Message | bytes) -> bytes:
    body = b""
    for part in parts:
        data = part if isinstance(part, bytes) else part.SerializeToString()
        body += varint(len(data)) + data
    return len(body).to_bytes(4) + body


def parse(kind: type[M], data: bytes) -> M:
    try:
        return kind.FromString(data)
    except DecodeError:
        raise Malformed(f"These bytes are not a valid {kind.__name__}.") from None


class FrameReader:
    def __init__(self, most_bytes: int) -> None:
        self.most_bytes = most_bytes
        self._buffer = bytearray()

    def receive(self, data: bytes) -> None:
        self._buffer += data

    def has_unread(self) -> bool:
        return bool(self._buffer)

    def take(self, size: int) -> bytes | None:
        if len(self._buffer) < size:
            return None
        taken = bytes(self._buffer[:size])
        del self._buffer[:size]
        return taken

    def next_frame(self) -> list[bytes] | None:
        """Its messages, at least one. A frame that is too long is refused by its length alone."""
        if len(self._buffer) < 4:
            return None
        size = int.from_bytes(self._buffer[:4])
        if not 0 < size <= self.most_bytes:
            raise Malformed(f"A frame must hold 1 to {self.most_bytes} bytes here, not {size}.")
        if (frame := self.take(4 + size)) is None:
            return None
        parts: list[bytes] = []
        at = 4
        while at < len(frame):
            if len(parts) == _MOST_PARTS:
                raise Malformed(f"A frame holds at most {_MOST_PARTS} messages.")
            part, at = delimited(frame, at)
            parts.append(part)
        return parts
