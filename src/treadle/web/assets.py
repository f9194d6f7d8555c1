"""The files that browsers fetch. They are the same for everyone."""

from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Final

from treadle.model.errors import NotFound

FOLDER: Final = Path(__file__).parent / "static"
_TYPES: Final = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml", ".woff2": "font/woff2"}


@cache
def _assets() -> dict[str, tuple[bytes, str]]:
    paths = sorted(path for path in FOLDER.rglob("*") if path.suffix in _TYPES)
    return {path.name: (path.read_bytes(), _TYPES[path.suffix]) for path in paths}


def asset(name: str) -> tuple[bytes, str]:
    """Its bytes and its media type."""
    if name not in _assets():
        raise NotFound("The console has no such file. Reload the page.")
    return _assets()[name]


@cache
def shell() -> bytes:
    """The frame of every page. Its assets' addresses change with their contents, so browsers may keep them."""
    stamp = sha256(b"".join(data for data, _ in _assets().values())).hexdigest()[:12]
    return (FOLDER / "shell.html").read_bytes().replace(b"STAMP", stamp.encode())
