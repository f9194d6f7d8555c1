"""The archives that a pool's workers start beside. Nodes fetch them from where they are."""

import os
from urllib.parse import urlsplit

from treadle.model.containers import StagedFile, check_link_name
from treadle.model.errors import Invalid


def staged(archive: str | os.PathLike[str]) -> StagedFile:
    """From `SOURCE` or `SOURCE#NAME`. A node fetches only a file whose time it has been told."""
    source, _, name = os.fspath(archive).partition("#")
    check_link_name(name := name or os.path.basename(source))
    if not source.endswith((".zip", ".tar", ".tar.gz", ".tgz")):
        raise Invalid(f"The archive {source} must be a .zip, .tar, .tar.gz or .tgz file.")
    if source.startswith("hdfs:"):
        url = urlsplit(source)
        file_system, path = f"hdfs://{url.netloc}", url.path
        modified_ms = _time_on_hdfs(file_system if url.netloc else None, path)
    else:
        file_system, path = "", os.path.abspath(os.path.expanduser(source.removeprefix("file://")))
        modified_ms = os.stat(path).st_mtime_ns // 10**6 if os.path.isfile(path) else None
    if modified_ms is None:
        raise Invalid(f"There is no archive {source}. Give a path that every node can read too, or an hdfs: address.")
    return StagedFile(name=name, source=path, file_system=file_system, modified_ms=modified_ms, unpack=True)


def _time_on_hdfs(file_system: str | None, path: str) -> int | None:
    from hdfs_native import Client

    try:
        return Client(file_system).get_file_info(path).modification_time
    except FileNotFoundError:
        return None
    except (OSError, RuntimeError) as error:
        said = str(error).replace("\\n", "\n").partition("\n")[0]  # A Java stack trace follows.
        raise Invalid(f"Cannot find {path} on HDFS: {said}. Check the address, and HADOOP_CONF_DIR.") from None
