"""What a task needs beyond its command: staged files, and all that a YARN application gives a container."""

from collections.abc import Sequence
from typing import Final

from msgspec import Struct

from treadle.model.errors import Invalid

# In a job's folder on a node. Its containers write them, and the agent reads them for the shuffle.
LOCAL_FOLDER: Final = "local"
SHUFFLE_KEY_FILE: Final = "shuffle-key"

UPLOAD_TIME: Final = 946_684_800
"""When an upload seems to have last changed, wherever it lies: only its content counts."""


class StagedFile(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """A file or folder that is copied to the node, and linked from the task's folder."""

    name: str  # Of the link. It may hold slashes.
    source: str = ""  # A path,
    file_system: str = ""  # on such as hdfs://HOST:PORT, or else one that every node has mounted.
    modified_ms: int = 0  # The task fails if the source has changed since.
    digest: str = ""  # Of an upload, which comes from the manager. Then `source` is only the name that it had.
    unpack: bool = False  # If the source's suffix is an archive's.
    pattern: str | None = None  # Of a jar, unpack only the entries that match, and keep the jar beside them.
    job_only: bool = False  # The copy goes with the job, instead of staying in the cache.


class Container(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """Gives a task a folder of its own, and has a shell expand its variables, as YARN does."""

    files: tuple[StagedFile, ...] = ()
    credentials: bytes = b""  # For the file that HADOOP_TOKEN_FILE_LOCATION names.
    context: bytes = b""  # A master's launch context as submitted, for a NodeManager. No agent gets it.
    shuffle_key: bytes = b""  # Whoever signs with it may fetch the job's map output.


class Place(Struct, frozen=True):
    """Where on its node a job's containers work."""

    job_folder: str
    cache_folder: str
    cache_bytes: int
    variables: dict[str, str]  # These go before the job's,
    defaults: dict[str, str]  # and these after.
    hdfs_settings: dict[str, str] = {}
    left_folder: str = ""


def check_names(files: Sequence[StagedFile]) -> None:
    paths = sorted(file.name.split("/") for file in files)
    for place, path in enumerate(paths):
        check_link_name("/".join(path))
        if place + 1 < len(paths) and paths[place + 1][: len(path)] == path:
            raise Invalid(f"Two files would be called {'/'.join(path)[:200]!r}. Rename one, as in PATH#NAME.")


def check_link_name(name: str) -> None:
    if "\0" in name or {"", ".", ".."} & set(name.split("/")):
        raise Invalid(f"The name {name[:200]!r} must be a path within the task's folder, without '..'.")
