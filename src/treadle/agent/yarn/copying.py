"""Copies or unpacks one staged file. Nothing is written outside the folder given, or beyond the size allowed."""

import os
import re
import shutil
import stat
from pathlib import Path
from typing import Final, NamedTuple

from hdfs_native import FileStatus

from treadle.agent.yarn.download import download
from treadle.agent.yarn.hdfs import Hdfs
from treadle.model.containers import UPLOAD_TIME, StagedFile
from treadle.model.errors import Refused
from treadle.model.trees import Tree
from treadle.model.uploads import ARCHIVE_ENDINGS

_CHANGED: Final = "It has changed since the job named it. Leave it alone while the job runs, and submit again."


class Sources(NamedTuple):
    hdfs: Hdfs
    run_token: str = ""  # For the manager's uploads.


def copy(staged: StagedFile, target: Path, bytes_most: int, sources: Sources) -> int:
    """`target` does not exist yet, and its folder is for it alone. Returns how much room the copy takes."""
    tree, hdfs, packed = Tree(target, bytes_most), sources.hdfs, target.parent / ".packed" / target.name
    if staged.digest:
        (Tree(packed, bytes_most) if staged.unpack else tree).write(download(sources.run_token, staged.digest))
        if staged.unpack:
            _copy_local(staged, packed, tree)
            shutil.rmtree(packed.parent)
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
    if found.isdir or not (staged.unpack and target.name.lower().endswith(ARCHIVE_ENDINGS)):
        _download(tree, hdfs, staged.file_system, found)
    else:
        _download(Tree(packed, bytes_most), hdfs, staged.file_system, found)
        _copy_local(staged, packed, tree)
        shutil.rmtree(packed.parent)
    _unchanged_on_hdfs(staged, hdfs)
    return tree.size


def _copy_local(staged: StagedFile, source: Path, tree: Tree) -> None:
    name = source.name.lower()
    try:
        if source.is_dir():
            tree.copy_folder(source)
        elif staged.unpack and name.endswith(".jar") and staged.pattern is not None:
            tree.unpack(source, re.compile(staged.pattern))
            tree.copy_file(source, source.name)
        elif staged.unpack and name.endswith(ARCHIVE_ENDINGS):
            tree.unpack(source)
        else:
            tree.copy_file(source, "")
    except re.error as error:
        raise Refused(f"Its pattern is not a regular expression: {error}.") from None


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


def _download(tree: Tree, hdfs: Hdfs, file_system: str, source: FileStatus, name: str = "") -> None:
    if source.isdir:
        tree.add_folder(name)
        for child in hdfs.children(file_system, source.path):
            _download(tree, hdfs, file_system, child, os.path.join(name, os.path.basename(child.path)))
    else:
        tree.write_sized(name, source.length, hdfs.read(file_system, source.path))
