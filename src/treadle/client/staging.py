"""The files and archives that a task starts beside: where they are now, and what they are called there."""

import os
from collections.abc import Mapping
from urllib.parse import urlsplit

from treadle.model.containers import StagedFile, check_names
from treadle.model.errors import Invalid
from treadle.model.uploads import ARCHIVE_ENDINGS


def staged_files(options: Mapping[str, object]) -> tuple[StagedFile, ...]:
    """Of the options `files` and `archives`."""
    found = []
    for option in ("files", "archives"):
        given = options.get(option) or ()
        for path in given if isinstance(given, list | tuple) else [given]:
            if not isinstance(path, str | os.PathLike):
                raise Invalid(f'{option} must be a list of paths, such as ["data.zip#data"], not {given!r}.')
            found.append(_staged(os.fspath(path), unpack=option == "archives"))
    files = tuple(dict.fromkeys(found))
    check_names(files)
    return files


def whole_path(given: str | os.PathLike[str]) -> str:
    """Links keep their names, but `link/..` is the folder above the link's target, as for every other program."""
    before, up, rest = os.path.expanduser(given).rpartition("/..")
    if up and rest[:1] in ("", "/"):
        return os.path.normpath(os.path.join(os.path.realpath(before + up), rest.lstrip("/")))
    return os.path.abspath(before + up + rest)


def _staged(given: str, *, unpack: bool) -> StagedFile:
    """From `SOURCE` or `SOURCE#NAME`. A node that reads the source itself must be told its time."""
    source, name = given, ""
    if "#" in given and not os.path.exists(given):
        source, _, name = given.rpartition("#")
    if unpack and not source.lower().endswith(ARCHIVE_ENDINGS):
        raise Invalid(f"The archive {source} must be a .zip, .jar, .tar, .tar.gz or .tgz file. Send others as files.")
    if source.startswith("hdfs:"):
        url = urlsplit(source)
        file_system, path = f"hdfs://{url.netloc}", url.path.rstrip("/")
        modified_ms = _time_on_hdfs(file_system if url.netloc else None, path)
    else:
        file_system, path = "", whole_path(source.removeprefix("file://"))
        is_there = source and (os.path.isfile(path) or (os.path.isdir(path) and not unpack))
        modified_ms = os.stat(path).st_mtime_ns // 10**6 if is_there else None
    if modified_ms is None:
        what = "archive" if unpack else "plain file or folder"
        raise Invalid(f"There is no {what} {source!r}. Give a path on this machine, or an hdfs: address.")
    name = name or os.path.basename(path)
    return StagedFile(name=name, source=path, file_system=file_system, modified_ms=modified_ms, unpack=unpack)


def _time_on_hdfs(file_system: str | None, path: str) -> int | None:
    from hdfs_native import Client

    try:
        return Client(file_system).get_file_info(path).modification_time
    except FileNotFoundError:
        return None
    except (OSError, RuntimeError) as error:
        said = str(error).replace("\\n", "\n").partition("\n")[0]  # A Java stack trace follows.
        raise Invalid(f"Cannot find {path} on HDFS: {said}. Check the address, and HADOOP_CONF_DIR.") from None
