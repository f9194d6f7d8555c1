"""Fills a folder from files and archives. Nothing is written outside it, or beyond the size allowed."""

import encodings.cp437  # noqa: F401  # zipfile would import it too late for an agent's child that has become a user.
import gzip  # noqa: F401  # So would tarfile.
import os
import re
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import IO, Final

from treadle.model.errors import Refused
from treadle.model.units import format_size

_ENTRY_BYTES: Final = 4096  # What even an empty file or a folder takes.
_BLOCK_BYTES: Final = 1024 * 1024
_DAMAGE: Final = (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, RuntimeError, ValueError, KeyError)


class Tree:
    """Files become read-only and executable, as in YARN."""

    def __init__(self, root: Path, bytes_most: float) -> None:
        self.size = 0
        self._root = root
        self._bytes_most = bytes_most

    def copy_file(self, source: Path, name: str) -> None:
        path = self._make_room(name, source.stat().st_size)
        shutil.copyfile(source, path)
        path.chmod(0o500)

    def copy_folder(self, source: Path, name: str = "") -> None:
        self.add_folder(name)
        for child in source.iterdir():
            if child.is_dir():
                self.copy_folder(child, os.path.join(name, child.name))
            elif child.is_file():
                self.copy_file(child, os.path.join(name, child.name))

    def write(self, blocks: Iterable[bytes]) -> None:
        path = self._make_room("", 0)
        with open(path, "xb") as file:
            for block in blocks:
                self._count(len(block))
                file.write(block)
        path.chmod(0o500)

    def write_sized(self, name: str, size: int, blocks: Iterable[bytes]) -> None:
        path = self._make_room(name, size)
        with open(path, "xb") as file:
            file.writelines(blocks)
        path.chmod(0o500)

    def unpack(self, source: Path, pattern: re.Pattern[str] | None = None) -> None:
        """`pattern` chooses among the entries of a zip."""
        try:
            if source.name.lower().endswith((".jar", ".zip")):
                self._unzip(source, pattern)
            else:
                self._untar(source)
        except _DAMAGE as error:
            raise Refused(f"It is not a sound archive ({error}). Make it anew.") from None

    def _unzip(self, source: Path, pattern: re.Pattern[str] | None) -> None:
        self.add_folder("")
        with zipfile.ZipFile(source) as archive:
            for entry in archive.infolist():
                if pattern and not pattern.fullmatch(entry.filename):
                    continue
                if entry.is_dir():
                    self.add_folder(entry.filename)
                else:
                    with archive.open(entry) as content:
                        self._add_file(entry.filename, content, entry.file_size)

    def _untar(self, source: Path) -> None:
        """Symbolic links come last, so that no entry is written through one.

        They may point anywhere, as a packed Python environment's do. That shows the user only what they can read.
        """
        self.add_folder("")
        links: dict[Path, str] = {}
        with tarfile.open(source) as archive:
            for entry in archive:
                if entry.isdir():
                    self.add_folder(entry.name)
                elif entry.issym():
                    links[self._make_room(entry.name, 0)] = entry.linkname
                elif entry.islnk():
                    os.link(self._within(entry.linkname), self._make_room(entry.name, 0))
                elif entry.isfile() and (content := archive.extractfile(entry)):
                    # Python trusts a packed .pyc only while its source keeps its time.
                    os.utime(self._add_file(entry.name, content, entry.size), (entry.mtime, entry.mtime))
        for path, destination in links.items():
            if path.exists():
                raise Refused(f"Its entry {str(path.relative_to(self._root))!r} is both a link and something else.")
            path.symlink_to(destination)

    def add_folder(self, name: str) -> None:
        self._count(0)
        self._within(name).mkdir(parents=True, exist_ok=True)

    def _add_file(self, name: str, content: IO[bytes], size: int) -> Path:
        path = self._make_room(name, size)
        with open(path, "xb") as file:
            shutil.copyfileobj(content, file, _BLOCK_BYTES)
        path.chmod(0o500)
        return path

    def _make_room(self, name: str, size: int) -> Path:
        self._count(size)
        path = self._within(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)  # Of two entries with one name, the later counts.
        return path

    def _within(self, name: str) -> Path:
        relative = PurePosixPath(name)
        if relative.is_absolute() or ".." in relative.parts:
            raise Refused(f"Its entry {name[:200]!r} would lie outside its folder. Pack it with relative names.")
        return self._root / relative

    def _count(self, size: int) -> None:
        self.size += max(size, _ENTRY_BYTES)
        if self.size > self._bytes_most:
            raise Refused(
                f"It takes more than the {format_size(int(self._bytes_most))} that this node's cache holds. "
                "Make it smaller, or have an operator raise the agent's --cache-size."
            )
