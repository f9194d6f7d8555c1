"""A configuration's path -> Settings. This is where a format is told from its content."""

import os
from pathlib import Path
from typing import Final, NamedTuple

from treadle.config.files import parse_toml, read_bytes
from treadle.config.read import settings_from
from treadle.model.settings import Settings

_BEFORE_MARKUP: Final = b"\xef\xbb\xbf\xfe\xff\0 \t\r\n"  # Byte-order marks, UTF-16's zeros, and space.


class Loaded(NamedTuple):
    settings: Settings
    notes: tuple[str, ...] = ()  # What the reader wants an operator to know, though it is no error.


def load(path: str | os.PathLike[str]) -> Loaded:
    """Raises Invalid with every error."""
    data = None if os.path.isdir(path) else read_bytes(path)
    if data is None or _is_xml(data, Path(path)):
        from treadle.config.yarn.read import read_hadoop  # Only Hadoop's files pay for lxml.

        return Loaded(*read_hadoop(Path(path), data))
    return Loaded(settings_from(parse_toml(data, str(path)), str(path)))


def _is_xml(data: bytes, path: Path) -> bool:
    """An empty file is valid TOML, but an empty .xml is a failed copy, which must not wipe out the queues."""
    content = data.lstrip(_BEFORE_MARKUP)
    return content.startswith(b"<") or (not content and path.suffix.lower() == ".xml")


def load_settings(path: str | os.PathLike[str]) -> Settings:
    return load(path).settings
