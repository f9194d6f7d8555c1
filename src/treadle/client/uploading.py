"""Sends a launch's files to the manager, but for those that it has already."""

import hashlib
import os
import tarfile
import tempfile
from io import BufferedIOBase
from typing import Final

from msgspec import Raw, structs

from treadle.client.transport import Transport, route
from treadle.model.api import TooLarge
from treadle.model.containers import UPLOAD_TIME, StagedFile
from treadle.model.errors import Invalid, Refused
from treadle.model.jobs import Launch
from treadle.model.uploads import PIECE_BYTES, Upload

_REQUEST_BYTES: Final = 16 * PIECE_BYTES


def with_uploads(transport: Transport, launch: Launch) -> Launch:
    files = (file if file.file_system or file.digest else _uploaded(transport, file) for file in launch.files)
    return structs.replace(launch, files=tuple(files))


def _uploaded(transport: Transport, file: StagedFile) -> StagedFile:
    source, unpack = os.path.basename(file.source), file.unpack
    try:
        if os.path.isdir(file.source):
            with tempfile.TemporaryFile() as packed:
                with tarfile.open(fileobj=packed, mode="w", dereference=True) as archive:
                    archive.add(file.source, ".", filter=_without_owner_and_time)
                digest, source, unpack = _send(transport, packed), f"{source}.tar", True
        else:
            with open(file.source, "rb") as content:
                digest = _send(transport, content)
    except OSError as error:
        raise Invalid(f"Cannot read {error.filename or file.source}: {error.strerror or error}.") from None
    except (Invalid, Refused, TooLarge) as refusal:
        raise type(refusal)(f"Cannot send {file.source}. {refusal}") from None
    return StagedFile(name=file.name, source=source, digest=digest, unpack=unpack)


def _without_owner_and_time(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
    if os.path.basename(entry.name) == "__pycache__":  # Python would take them for stale, by their sources' times.
        return None
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    entry.mtime = UPLOAD_TIME
    return entry


def _send(transport: Transport, content: BufferedIOBase) -> str:
    content.seek(0)
    digest, size = hashlib.file_digest(content, "sha256").hexdigest(), content.tell()
    offset, data = 0, b""
    while True:
        path = route("files", digest, size=size, offset=offset)
        upload = transport.call("PUT", path, Upload, Raw(data) if data else None, repeatable=True)
        if upload.whole:
            return digest
        content.seek(offset := upload.stored)
        if len(data := content.read(wanted := min(_REQUEST_BYTES, size - offset))) < wanted:
            raise Invalid("It has become shorter. Leave the file alone while it is sent.")
