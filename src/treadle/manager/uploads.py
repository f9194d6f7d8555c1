"""Takes users' files into the store, and gives them to their jobs' tasks."""

import asyncio
import hashlib
from collections.abc import AsyncIterator
from functools import partial
from typing import Final

from treadle.manager.identity import Identity, Kind
from treadle.manager.manager import Manager
from treadle.model.api import TooLarge, Unavailable
from treadle.model.errors import Forbidden, Invalid, NotFound, Refused
from treadle.model.units import format_size
from treadle.model.uploads import PIECE_BYTES, Upload

_AWAITS_ITS_JOB: Final = 600.0  # For this long after its last use, a file is not given up for another.


async def receive(
    manager: Manager, owner: str, digest: str, size: int, offset: int, body: AsyncIterator[bytes]
) -> Upload:
    """Keeps those of the body's pieces that follow on what is stored, so a repeat is harmless."""
    uploads = manager.store.uploads
    if offset % PIECE_BYTES and offset != size:
        raise Invalid(f"The offset must be a multiple of {PIECE_BYTES}. Go on from the last answer's `stored`.")
    while not await manager.bulk.change(partial(_begin, manager, owner, digest, size)):
        pass
    held = bytearray()
    async for data in body:
        held += data
        if offset + len(held) > size:
            raise Invalid(f"The body goes beyond the file's size, {size} bytes. Give the whole file's size.")
        while held and len(held) >= min(PIECE_BYTES, size - offset):
            piece = bytes(held[:PIECE_BYTES])
            del held[:PIECE_BYTES]
            await manager.bulk.change(partial(_append, manager, owner, digest, offset, piece))
            offset += len(piece)
    if (upload := uploads.find(owner, digest)) and upload.stored == size and not upload.whole:
        await _verify(manager, owner, upload)
    if (upload := uploads.find(owner, digest)) is None:
        raise Unavailable("The file expired while it was being sent. Send it again.")
    return upload


def _begin(manager: Manager, owner: str, digest: str, size: int) -> bool:
    """False: it has only made some room."""
    uploads, now, most = manager.store.uploads, manager.commits.now, manager.core.settings.history.max_uploads
    if known := uploads.find(owner, digest):
        if known.size == size:
            uploads.touch(owner, digest, now)
            return True
        if known.whole:
            raise Invalid(f"The content with this digest has {known.size} bytes, not {size}.")
        uploads.drop_some(owner, digest)
        return False
    fix = "or have an operator raise max_uploads under [history]"
    if size > most:
        raise TooLarge(f"It has {format_size(size)}, and a user may store {format_size(most)}. Make it smaller, {fix}.")
    if uploads.taken_by(owner) + size > most:
        manager.commits.level_store()  # A job may have been submitted in this very cycle.
        if (unused := uploads.longest_unused(owner, before=now - _AWAITS_ITS_JOB)) is None:
            raise Refused(
                f"With it, the files of {owner}'s live jobs and of the last ten minutes would be over "
                f"{format_size(most)}. Wait for some jobs to end, {fix}."
            )
        uploads.drop_some(owner, unused)
        return False
    _require_room(manager, size)
    uploads.begin(owner, digest, size, now)
    return True


def _append(manager: Manager, owner: str, digest: str, start: int, piece: bytes) -> None:
    uploads = manager.store.uploads
    if (known := uploads.find(owner, digest)) and known.stored == start and start + len(piece) <= known.size:
        _require_room(manager, len(piece))
        uploads.append(owner, digest, start, piece, manager.commits.now)


def _require_room(manager: Manager, size: int) -> None:
    if not manager.bulk.has_room(size):
        raise Refused(
            "The manager's disk has no room for it. Have an operator free some, or keep less under [history]."
        )


async def _verify(manager: Manager, owner: str, upload: Upload) -> None:
    """From the store, since the pieces may have come in many requests and to several managers."""
    uploads, found = manager.store.uploads, hashlib.sha256()
    for start in range(0, upload.size, PIECE_BYTES):
        found.update(uploads.read(owner, upload.digest, start))
        await asyncio.sleep(0)
    if found.hexdigest() == upload.digest:
        await manager.commits.change(partial(uploads.mark_whole, owner, upload.digest))
        return
    while await manager.bulk.change(partial(uploads.drop_some, owner, upload.digest)):
        pass
    raise Invalid("What arrived does not match its SHA-256 digest. Leave the file alone while it is sent.")


def for_task(manager: Manager, who: Identity, digest: str) -> Upload:
    """A task's token is all that a node has, so a node gets no more than its own runs need."""
    if who.kind is not Kind.TASK or who.job is None:
        raise Forbidden("Only a task may fetch a file, with its TREADLE_RUN_TOKEN.")
    uploads = manager.store.uploads
    upload = uploads.find(who.caller.user, digest) if uploads.is_attached(who.job, digest) else None
    if upload is None or not upload.whole:
        raise NotFound(f"Job {who.job} has no such file on the manager. Submit it anew.")
    return upload


async def content(manager: Manager, owner: str, upload: Upload, offset: int) -> AsyncIterator[bytes]:
    while data := manager.store.uploads.read(owner, upload.digest, offset):
        offset += len(data)
        yield data
        await asyncio.sleep(0)
