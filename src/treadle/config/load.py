"""A configuration's path -> Settings. This is where a format is told from its content."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Final, NamedTuple

from treadle.config.files import parse_toml, read_bytes
from treadle.config.read import settings_from
from treadle.config.yarn.findings import bears_on_sharing
from treadle.model.errors import Invalid
from treadle.model.settings import Settings

_BEFORE_MARKUP: Final = b"\xef\xbb\xbf\xfe\xff\0 \t\r\n"  # Byte-order marks, UTF-16's zeros, and space.


class Loaded(NamedTuple):
    settings: Settings
    notes: tuple[str, ...] = ()  # What the reader wants an operator to know, though it is no error.


def load(path: str | os.PathLike[str]) -> Loaded:
    """Raises Invalid with every error."""
    data = None if os.path.isdir(path) else read_bytes(path)
    content = (data or b"").lstrip(_BEFORE_MARKUP)
    if data is not None and not content:  # It is valid TOML, but to apply it would wipe out every queue and ACL.
        raise Invalid(f"{path} is empty. Was it copied whole? For the default settings, put a comment in it.")
    if data is None or content.startswith(b"<"):
        from treadle.config.yarn.read import read_hadoop  # Only Hadoop's files pay for lxml.

        return Loaded(*read_hadoop(Path(path), data))
    return Loaded(settings_from(parse_toml(data, str(path)), str(path)))


def notes_on_sharing(loaded: Iterable[Loaded]) -> list[str]:
    """For a simulation or a change of queues, which moves no cluster. Each note stands once."""
    notes = list(dict.fromkeys(note for each in loaded for note in each.notes))
    kept = list(filter(bears_on_sharing, notes))
    return kept if kept == notes else [*kept, "`treadle config check` has further notes, on moving a cluster."]


def load_settings(path: str | os.PathLike[str]) -> Settings:
    return load(path).settings
