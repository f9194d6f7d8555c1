"""The file that HADOOP_TOKEN_FILE_LOCATION names, which is also the `tokens` field of a launch context."""

from collections.abc import Collection
from typing import Final, NamedTuple

from treadle.hadoop import messages as pb
from treadle.hadoop.errors import Malformed
from treadle.hadoop.frames import delimited, parse
from treadle.model.errors import Invalid

_MAGIC: Final = b"HDTS"
_WRITABLE, _PROTOBUF = b"\0", b"\1"
MOST_ENTRIES: Final = 10_000


class Credentials(NamedTuple):
    """Both by alias."""

    tokens: dict[bytes, pb.Token]
    secrets: dict[bytes, bytes]

    def without(self, kinds: Collection[str]) -> "Credentials":
        return self._replace(tokens={alias: token for alias, token in self.tokens.items() if token.kind not in kinds})

    def with_token(self, token: pb.Token) -> "Credentials":
        return self._replace(tokens=self.tokens | {(token.service or token.kind).encode(): token})

    def encode(self) -> bytes:
        """In the Writable format, which every release of Hadoop reads."""
        parts = [_MAGIC, _WRITABLE, vint(len(self.tokens))]
        for alias, token in self.tokens.items():
            parts += map(sized, (alias, token.identifier, token.password, token.kind.encode(), token.service.encode()))
        parts.append(vint(len(self.secrets)))
        for alias, secret in self.secrets.items():
            parts += map(sized, (alias, secret))
        return b"".join(parts)


def decode_credentials(data: bytes) -> Credentials:
    """No bytes are no credentials. What follows the last entry is ignored: Spark pads with zeros."""
    if not data:
        return Credentials({}, {})
    try:
        if data.startswith(_MAGIC + _WRITABLE):
            return _Reader(data, at=5).credentials()
        if data.startswith(_MAGIC + _PROTOBUF):
            stored = parse(pb.Credentials, delimited(data, 5)[0])
            if max(len(stored.tokens), len(stored.secrets)) <= MOST_ENTRIES:
                return Credentials(
                    {entry.alias.encode(): entry.token for entry in stored.tokens},
                    {entry.alias.encode(): entry.secret for entry in stored.secrets},
                )
    except (Malformed, UnicodeDecodeError):
        pass
    raise Invalid(
        f"The credentials are damaged, or hold over {MOST_ENTRIES} entries. "
        "Write them with Hadoop's Credentials.writeTokenStorageToStream."
    )


def decode_token(data: bytes) -> pb.Token:
    try:
        return _Reader(data, at=0).token()
    except (Malformed, UnicodeDecodeError):
        raise Invalid("A token in the service data is damaged. Write it with Hadoop's Token.write.") from None


def vint(number: int) -> bytes:
    """Hadoop's own, not protobuf's: above 127, a marker says how many big-endian bytes follow."""
    if number < 0x80:
        return bytes([number])
    size = (number.bit_length() + 7) // 8
    return bytes([0x90 - size]) + number.to_bytes(size)


def sized(data: bytes) -> bytes:
    return vint(len(data)) + data


class _Reader:
    def __init__(self, data: bytes, at: int) -> None:
        self._data = data
        self._at = at

    def credentials(self) -> Credentials:
        tokens = {self._sized(): self.token() for _ in range(self._vint(MOST_ENTRIES))}
        return Credentials(tokens, {self._sized(): self._sized() for _ in range(self._vint(MOST_ENTRIES))})

    def token(self) -> pb.Token:
        identifier, password, kind, service = (self._sized() for _ in range(4))
        return pb.Token(identifier=identifier, password=password, kind=kind.decode(), service=service.decode())

    def _sized(self) -> bytes:
        return self._take(self._vint(len(self._data)))

    def _vint(self, most: int) -> int:
        number = self._take(1)[0]
        if number >= 0x80:
            if not 0x8C <= number <= 0x8F:
                raise Malformed("A count is negative, or too long.")
            number = int.from_bytes(self._take(0x90 - number))
        if number > most:
            raise Malformed("A count is too high.")
        return number

    def _take(self, size: int) -> bytes:
        start, self._at = self._at, self._at + size
        if self._at > len(self._data):
            raise Malformed("The credentials are cut short.")
        return self._data[start : self._at]
