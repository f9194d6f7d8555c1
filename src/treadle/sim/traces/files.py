"""The text of a trace or a list of machines, plain or gzipped."""

import gzip
import io
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Final

from treadle.model.errors import Invalid
from treadle.model.units import format_size
from treadle.sim.entries import MOST_JOBS
from treadle.sim.traces.trace import Skip

MOST_BYTES: Final = 1 << 30
_GZIP: Final = b"\x1f\x8b"
_TOML: Final = re.compile(r"""\[\[?[\w."' -]+\]|(?!sep=.\s*$)[\w."'-]+\s*=""")


def read_data(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            _require_small(path, os.fstat(file.fileno()).st_size)
            data = (gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP) else file).read(MOST_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise Invalid(f"{path} is a gzip file that is damaged or cut short. Fetch it again.") from None
    except OSError as error:
        raise Invalid(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from None
    _require_small(path, len(data))
    return data


def _require_small(path: str, size: int) -> None:
    if size > MOST_BYTES:
        raise Invalid(f"{path} holds more than the limit of {format_size(MOST_BYTES)}. Replay a part of it.")


def as_text(data: bytes) -> str:
    if b"\0" in data[:4096]:
        raise Invalid("This is not UTF-8 text. Save a spreadsheet as CSV in UTF-8, and unpack any archive but gzip.")
    return data.decode("utf-8-sig", errors="backslashreplace")


def lines_of(text: str) -> list[str]:
    if max(text.count("\n"), text.count("\r")) > MOST_JOBS:
        raise Invalid(f"It has more than {MOST_JOBS:,} lines. Replay a part of it, or give sacct -X for no steps.")
    return io.StringIO(text, newline=None).readlines()


def is_toml(data: bytes) -> bool:
    """By its first line that is not a comment."""
    lines = (line.strip() for line in data[:100_000].decode("utf-8-sig", errors="replace").splitlines())
    first = next((line for line in lines if line and not line.startswith("#")), None)
    return first is None or bool(_TOML.match(first))


@contextmanager
def naming(path: str) -> Iterator[None]:
    """Readers do not know which file they read."""
    try:
        yield
    except Invalid as error:
        raise Invalid(f"{path}{',' if str(error).startswith('line ') else ':'} {error}") from None
    except Skip as skip:
        raise Invalid(f"{path} cannot be read, because {skip}. Is it the right file?") from None
