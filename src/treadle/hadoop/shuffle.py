"""MapReduce's shuffle as bytes: a reducer's signed request, a map's index, and the parts of the reply."""

import hmac
import re
import struct
from base64 import b64encode
from typing import Final, NamedTuple
from urllib.parse import parse_qsl

from treadle.hadoop.credentials import sized, vint
from treadle.model.errors import Forbidden, Invalid

SERVICE: Final = "mapreduce_shuffle"
VERSION_HEADERS: Final = {"name": "mapreduce", "version": "1.0.0"}
INDEX_RECORD: Final = struct.Struct(">QQQ")
"""Of each reducer's part: its offset, its size unpacked, its size as stored."""

_JOB: Final = re.compile(r"job_[0-9]{1,19}_([0-9]{1,10})")
_REDUCER: Final = re.compile(r"[0-9]{1,9}")
_MAPS: Final = re.compile(r"\w{1,200}(,\w{1,200})*", re.ASCII)
_DIGESTS: Final = {28: "sha1", 44: "sha256", 88: "sha512"}  # By length in base64. A cluster's settings choose one.


class Fetch(NamedTuple):
    job: int
    reducer: int
    maps: list[str]  # Their attempts' ids, each of which is safe as a folder's name.
    signed: bytes
    signature: bytes

    def countersign(self, key: bytes | None) -> str:
        """The ReplyHash, by which the reducer knows that this node has the job's key too."""
        digest = _DIGESTS.get(len(self.signature))
        if not key or not digest or not hmac.compare_digest(self.signature, _sign(key, self.signed, digest)):
            raise Forbidden("The UrlHash is not signed with the key of a job that has map output on this node.")
        return _sign(key, self.signature, digest).decode()


def read_fetch(target: str, headers: dict[str, str], port: int) -> Fetch:
    """`target` is the path with its query, the headers' names are in lower case, and `port` is the one called."""
    if any(headers.get(name) != value for name, value in VERSION_HEADERS.items()):
        raise Invalid("This node speaks version 1.0.0 of MapReduce's shuffle. Send the headers `name` and `version`.")
    pairs = parse_qsl(target.partition("?")[2])
    job, reducer, maps = (",".join(value for key, value in pairs if key == name) for name in ("job", "reduce", "map"))
    if not (number := _JOB.fullmatch(job)) or not _REDUCER.fullmatch(reducer) or not _MAPS.fullmatch(maps):
        raise Invalid("Ask for /mapOutput?job=JOB_ID&reduce=NUMBER&map=ATTEMPT_ID,ATTEMPT_ID.")
    signed, signature = (text.encode("latin-1") for text in (f"{port}{target}", headers.get("urlhash", "")))
    return Fetch(int(number[1]), int(reducer), maps.split(","), signed, signature)


def part_header(map_attempt: str, stored_size: int, unpacked_size: int, reducer: int) -> bytes:
    return sized(map_attempt.encode()) + vint(stored_size) + vint(unpacked_size) + vint(reducer)


def _sign(key: bytes, message: bytes, digest: str) -> bytes:
    return b64encode(hmac.digest(key, message, digest))
