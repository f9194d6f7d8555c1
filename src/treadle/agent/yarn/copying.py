"""Copies or unpacks one staged file. Nothing is written outside the folder given, or beyond the size allowed."""

import encodings.cp437  # noqa: F401  # zipfile would import it too late; see `become`.
import gzip  # noqa: F401  # So would tarfile.
import os
import re
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import IO, Final, NamedTuple

from hdfs_native import FileStatus

from treadle.agent.yarn.download import download
from treadle.agent.yarn.hdfs import Hdfs
from treadle.model.containers import UPLOAD_TIME, StagedFile
from treadle.model.errors import Refused
from treadle.model.units import format_size

_ENTRY_BYTES: Final = 4096  # What even an empty file or a folder takes.
_BLOCK_BYTES: Final = 1024 * 1024
_ZIPS: Final = (".jar", ".zip")
_TARS: Final = (".tar", ".tar.gz", ".tgz")
_CHANGED: Final = "It has changed since the job named it. Leave it alone while the job runs, and submit again."
_DAMAGE: Final = (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, RuntimeError, ValueError, KeyError)


class Sources(NamedTuple):
    hdfs: Hdfs
    run_token: str = ""  # For the manager's uploads.


def copy(staged: StagedFile, target: Path, bytes_most: int, sources: Sources) -> int:
    """`target` does not exist yet, and its folder is for it alone. Returns how much room the copy takes."""
    tree, hdfs, packed = _Tree(target, bytes_most), sources.hdfs, target.parent / ".packed" / target.name
    if staged.digest:
        (_Tree(packed, bytes_most) if staged.unpack else tree).write(download(sources.run_token, staged.digest))
        if staged.unpack:
            _copy_local(staged, packed, tree)
            shutil.rmtree(packed.parent)
            for folder, _, _ in os.walk(target):  # Or what one task writes there, later tasks would find.
                os.chmod(folder, 0o500)
        os.utime(target, (UPLOAD_TIME, UPLOAD_TIME))
        return tree.size
    if not staged.file_system:
        _unchanged(staged)
        _copy_local(staged, Path(staged.source), tree)
        _unchanged(staged)
        return tree.size
    if not staged.file_system.startswith(("hdfs:", "viewfs:")):
        raise Refused("Treadle's nodes fetch only from file:, hdfs: and viewfs:. Stage it on one of those.")
    found = _unchanged_on_hdfs(staged, hdfs)
    if found.isdir or not (staged.unpack and target.name.lower().endswith(_ZIPS + _TARS)):
        tree.download(hdfs, staged.file_system, found)
    else:
        _Tree(packed, bytes_most).download(hdfs, staged.file_system, found)
        _copy_local(staged, packed, tree)
        shutil.rmtree(packed.parent)
    _unchanged_on_hdfs(staged, hdfs)
    return tree.size


def _copy_local(staged: StagedFile, source: Path, tree: "_Tree") -> None:
    name = source.name.lower()
    try:
        if source.is_dir():
            tree.copy_folder(source)
        elif staged.unpack and name.endswith(".jar") and staged.pattern is not None:
            tree.unzip(source, re.compile(staged.pattern))
            tree.copy_file(source, source.name)
        elif staged.unpack and name.endswith(_ZIPS):
            tree.unzip(source, None)
        elif staged.unpack and name.endswith(_TARS):
            tree.untar(source)
        else:
            tree.copy_file(source, "")
    except re.error as error:
        raise Refused(f"Its pattern is not a regular expression: {error}.") from None
    except _DAMAGE as error:
        raise Refused(f"It is not a sound archive ({error}). Make it anew.") from None


def _unchanged(staged: StagedFile) -> None:
    found = os.stat(staged.source)
    modified_ms = found.st_mtime_ns // 10**6
    if staged.modified_ms not in (modified_ms, modified_ms // 1000 * 1000):  # Java 8 sees only whole seconds.
        raise Refused(_CHANGED)
    if not (stat.S_ISREG(found.st_mode) or stat.S_ISDIR(found.st_mode)):
        raise Refused("It is neither a plain file nor a folder.")


def _unchanged_on_hdfs(staged: StagedFile, hdfs: Hdfs) -> FileStatus:
    found = hdfs.status(staged.file_system, staged.source)
    if found.modification_time != staged.modified_ms:
        raise Refused(_CHANGED)
    return found


class _Tree:
    """Files become read-only and executable, as in YARN."""

    def __init__(self, root: Path, bytes_most: int) -> None:
        self.size = 0
        self._root = root
        self._bytes_most = bytes_most

    def copy_file(self, source: Path, name: str) -> None:
        path = self._make_room(name, source.stat().st_size)
        shutil.copyfile(source, path)
        path.chmod(0o500)

    def copy_folder(self, source: Path, name: str = "") -> None:
        self._add_folder(name)
        for child in source.iterdir():
            if child.is_dir():
                self.copy_folder(child, os.path.join(name, child.name))
            elif child.is_file():
                self.copy_file(child, os.path.join(name, child.name))

    def download(self, hdfs: Hdfs, file_system: str, source: FileStatus, name: str = "") -> None:
        if source.isdir:
            self._add_folder(name)
            for child in hdfs.children(file_system, source.path):
                self.download(hdfs, file_system, child, os.path.join(name, os.path.basename(child.path)))
            return
        path = self._make_room(name, source.length)
        with open(path, "xb") as file:
            file.writelines(hdfs.read(file_system, source.path))
        path.chmod(0o500)

    def write(self, blocks: Iterable[bytes]) -> None:
        path = self._make_room("", 0)
        with open(path, "xb") as file:
            for block in blocks:
                self._count(len(block))
                file.write(block)
        path.chmod(0o500)

    def unzip(self, source: Path, pattern: re.Pattern[str] | None) -> None:
        self._add_folder("")
        with zipfile.ZipFile(source) as archive:
            for entry in archive.infolist():
                if pattern and not pattern.fullmatch(entry.filename):
                    continue
                if entry.is_dir():
                    self._add_folder(entry.filename)
                else:
                    with archive.open(entry) as content:
                        self._add_file(entry.filename, content, entry.file_size)

    def untar(self, source: Path) -> None:
        """Symbolic links come last, so that no entry is written through one.

        They may point anywhere, as a packed Python environment's do. That shows the user only what they can read.
        """
        self._add_folder("")
        links: dict[Path, str] = {}
        with tarfile.open(source) as archive:
            for entry in archive:
                if entry.isdir():
                    self._add_folder(entry.name)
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

    def _add_folder(self, name: str) -> None:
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
                f"It takes more than the {format_size(self._bytes_most)} that this node's cache holds. "
                "Make it smaller, or have an operator raise the agent's --cache-size."
            )
