"""What lies in TREADLE_HOME, and how to reach the manager that owns it."""

import fcntl
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Final, NamedTuple

from treadle.model.errors import Refused

UNIX_SCHEME: Final = "unix://"
"""A URL of this scheme is followed by the socket's absolute path, as it stands."""

_MOST_SOCKET_PATH_BYTES: Final = 103  # Linux allows 107, macOS 103.
_SERVING: Final = "serving "


class Home(NamedTuple):
    path: Path

    @property
    def lock(self) -> Path:
        """The manager holds an exclusive flock on it for as long as it lives."""
        return self.path / "manager.lock"

    @property
    def socket(self) -> Path:
        """Open to every user: the kernel says who calls."""
        return self.path / "manager.sock"

    @property
    def socket_url(self) -> str:
        return f"{UNIX_SCHEME}{self.socket}"

    @property
    def store(self) -> Path:
        """In a folder that only the manager's user can enter."""
        return self.path / "store" / "treadle.db"

    @property
    def manager_log(self) -> Path:
        return self.path / "manager.log"

    @property
    def agent_log(self) -> Path:
        return self.path / "agent.log"

    @property
    def agent_dir(self) -> Path:
        """The work folder of a local cluster's agent."""
        return self.path / "agent"

    def node_name(self) -> str:
        """Of a local cluster: the host's at the first start. Output is found by it, and laptops change their names."""
        with open(self.path / "node-name", "a+", opener=open_private) as file:
            file.seek(0)
            if not (name := file.read().strip()):
                file.write(name := socket.gethostname())
        return name

    def create(self) -> None:
        """Others may pass through a new home to the socket, but not list it. An old one keeps its mode."""
        try:
            self.path.mkdir(0o700, parents=True)
        except FileExistsError:
            return
        self.path.chmod(0o711)

    @contextmanager
    def starting(self) -> Iterator[None]:
        """Lets one starter at a time look for a manager and start one."""
        self.create()
        with open(self.path / "start.lock", "a", opener=open_private) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def wait_until_stopped(self) -> None:
        """Returns when no manager lives here."""
        with open(self.lock, "a", opener=open_private) as lock:
            fcntl.flock(lock, fcntl.LOCK_SH)


def find_home(path: str | os.PathLike[str] | None = None) -> Home:
    chosen = path or os.environ.get("TREADLE_HOME")
    if not chosen:
        from platformdirs import user_state_dir

        from treadle.model.disks import network_file_system

        chosen = user_state_dir("treadle")
        if network_file_system(chosen):
            return _home_on_this_machine()
    return Home(Path(chosen).expanduser().absolute())


def _home_on_this_machine() -> Home:
    """For a user whose own folder is on NFS, which can hold neither the store nor one machine's sockets."""
    home = Home(Path(f"/var/tmp/treadle-{os.geteuid()}"))
    home.create()
    if home.path.lstat().st_uid != os.geteuid():
        raise Refused(f"{home.path} is another user's. Set TREADLE_HOME to a folder of yours on a local disk.")
    return home


def open_private(path: str, flags: int) -> int:
    """An `opener` for files that are nobody else's business."""
    return os.open(path, flags, 0o600)


def write_private(path: Path, content: bytes) -> None:
    """It is on disk on return, and a crash leaves the old content or the new."""
    with open(draft := path.with_suffix(".new"), "wb", opener=open_private) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    move_durably(draft, path)


def move_durably(source: Path, target: Path) -> None:
    source.replace(target)
    folder = os.open(target.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


@contextmanager
def socket_address(path: str | os.PathLike[str]) -> Iterator[str]:
    """A name for the Unix socket at `path` that is short enough for `bind` and `connect`."""
    if len(os.fsencode(path)) <= _MOST_SOCKET_PATH_BYTES or not hasattr(os, "O_PATH"):
        yield os.fspath(path)
        return
    folder = os.open(Path(path).parent, os.O_PATH | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{folder}/{Path(path).name}"
    finally:
        os.close(folder)


def connect_unix(path: str | os.PathLike[str]) -> socket.socket:
    """Raises FileNotFoundError or ConnectionRefusedError when nothing listens there."""
    connection = socket.socket(socket.AF_UNIX)
    try:
        with socket_address(path) as address:
            connection.connect(address)
    except OSError:
        connection.close()
        raise
    return connection


def announce(ready_fd: int, *, url: str = "", error: str = "") -> None:
    """The manager's end of the starter's pipe."""
    with open(ready_fd, "w", errors="backslashreplace") as pipe:
        pipe.write(error or _SERVING + url)


def await_announcement(ready_fd: int, home: Home) -> str:
    """The starter's end, once it has closed its copy of the other: the manager's TCP URL, or its error.

    From now on the sockets take connections. The first answers come a moment later, so start the agent at once.
    """
    with open(ready_fd) as pipe:
        said = pipe.read()
    if not said.startswith(_SERVING):
        raise Refused(said or f"The manager stopped while starting. See {home.manager_log}.")
    return said.removeprefix(_SERVING)
