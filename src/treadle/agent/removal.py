"""Deletes folders that tasks have written to."""

import os
import shutil
from contextlib import suppress
from pathlib import Path


def remove_tree(path: Path) -> None:
    """As much of it as can be. Follows no link, whatever its owner does meanwhile."""
    with suppress(RecursionError):
        shutil.rmtree(path, ignore_errors=True)
        if os.geteuid() != 0 and path.exists():  # Some of its folders are read-only, which root does not mind.
            _open_up(path)
            shutil.rmtree(path, ignore_errors=True)


def _open_up(folder: Path) -> None:
    with suppress(OSError):
        if not folder.is_symlink() and folder.is_dir():
            folder.chmod(0o700)
            for child in folder.iterdir():
                _open_up(child)
