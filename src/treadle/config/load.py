"""A configuration's path -> Settings. This is where a format is told from its content."""

import os
from typing import NamedTuple

from treadle.config.files import read_toml
from treadle.config.read import settings_from
from treadle.model.settings import Settings


class Loaded(NamedTuple):
    settings: Settings
    notes: tuple[str, ...] = ()  # What the reader wants an operator to know, though it is no error.


def load(path: str | os.PathLike[str]) -> Loaded:
    """Raises Invalid with every error."""
    return Loaded(settings_from(read_toml(path), str(path)))


def load_settings(path: str | os.PathLike[str]) -> Settings:
    return load(path).settings
