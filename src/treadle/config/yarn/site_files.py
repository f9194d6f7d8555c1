"""Reads some of a Hadoop folder's files for their keys alone, as Hadoop's clients do."""

from pathlib import Path

from treadle.config.yarn.findings import Findings
from treadle.config.yarn.markup import read_xml
from treadle.config.yarn.properties import Properties


def read_site_files(folder: Path, *names: str) -> Properties:
    """One that is missing counts as empty."""
    keys = Properties(folder, Findings())
    for path in (folder / name for name in names):
        if path.is_file():
            keys.load(path, read_xml(path))
    return keys
