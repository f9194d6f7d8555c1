"""An agent's work folder. Only the agent's own user can change it, or read what it holds.

lock                       held by the agent for as long as it lives; holds its pid
identity.json              which cluster and node it is, and the ports that it has promised to gangs
keepers/UID.*              each keeper's socket, journals and own errors
scratch/                   see yarn/scratch.py
logs/UID/JOB/              see keeper/log_files.py. From UID down, these belong to the user
"""

import fcntl
import grp
import os
import pwd
import secrets
import socket
import stat
from contextlib import suppress
from pathlib import Path

from msgspec import DecodeError, Struct, field, json

from treadle.agent.log_store import LogStore
from treadle.model.errors import Refused
from treadle.model.home import socket_address, write_private


class FolderInUse(Refused):
    def __init__(self, path: Path, pid: int | None) -> None:
        super().__init__(
            f"Another agent{f' (process {pid})' if pid else ''} uses the work folder {path}. "
            "Stop it, or give this one its own --name and --work-dir."
        )
        self.pid = pid


class Identity(Struct):
    folder: str = field(default_factory=lambda: secrets.token_hex(8))
    mark_base: int = field(default_factory=lambda: secrets.randbits(62))
    cluster: str = ""
    node: str = ""
    renames: int = 0  # Under a new name it forgets the old name's runs, so it is a new instance.
    ports: dict[int, int] = {}  # By the first run of each recent gang.
    rpc_port: int = 0


def others_can_change(folder: os.stat_result) -> bool:
    writers = stat.S_IWOTH | stat.S_IWGRP
    with suppress(KeyError):  # Many systems give each user a group, and make new folders writable by it.
        if grp.getgrgid(folder.st_gid).gr_name == pwd.getpwuid(folder.st_uid).pw_name:
            writers = stat.S_IWOTH
    return folder.st_uid != os.geteuid() or bool(folder.st_mode & writers)


class WorkFolder:
    def __init__(self, path: Path) -> None:
        """Makes the folder if need be, and holds its lock from now on."""
        self.path = path
        path.mkdir(0o700, parents=True, exist_ok=True)
        if others_can_change(path.stat()):
            raise Refused(
                f"Other users can change the work folder {path}. Run chmod go-w on it, or name another with --work-dir."
            )
        self._lock = os.open(path / "lock", os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            holder = os.read(self._lock, 20).strip()
            os.close(self._lock)
            raise FolderInUse(path, int(holder) if holder.isdigit() else None) from None
        os.pwrite(self._lock, b"%-19d\n" % os.getpid(), 0)
        for name in ("keepers", "logs"):
            (path / name).mkdir(0o700, exist_ok=True)
        self.logs = LogStore(path / "logs")
        self.identity = self._load_identity()

    def close(self) -> None:
        os.ftruncate(self._lock, 0)
        os.close(self._lock)

    def _load_identity(self) -> Identity:
        try:
            return json.decode((self.path / "identity.json").read_bytes(), type=Identity)
        except FileNotFoundError:
            return Identity()
        except DecodeError as error:
            raise Refused(f"{self.path / 'identity.json'} is damaged ({error}). Use a new --work-dir.") from None

    def save_identity(self) -> None:
        write_private(self.path / "identity.json", json.encode(self.identity))

    def take_name(self, node: str) -> None:
        if self.identity.node != node:
            self.identity.node = node
            self.identity.renames += 1
            self.save_identity()

    def keeper_file(self, uid: int, kind: str) -> Path:
        return self.path / "keepers" / f"{uid}.{kind}"

    def journals(self, uid: int) -> tuple[Path, Path]:
        return self.keeper_file(uid, "journal-a"), self.keeper_file(uid, "journal-b")

    def accounts(self) -> set[int]:
        """Those whose keeper lives, or has left runs behind."""
        found = set()
        for path in (self.path / "keepers").glob("*.sock"):
            with suppress(ConnectionRefusedError), socket.socket(socket.AF_UNIX) as probe, socket_address(path) as name:
                probe.setblocking(False)
                with suppress(BlockingIOError):
                    probe.connect(name)
                found.add(int(path.stem))
        return found | {int(path.stem) for path in (self.path / "keepers").glob("*.journal-?") if path.stat().st_size}

    def open_logs(self, uid: int) -> int:
        """The account's own folder, for its keeper."""
        path = self.path / "logs" / str(uid)
        path.mkdir(0o700, exist_ok=True)
        folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        if uid != os.geteuid():
            os.fchown(folder, uid, -1)
        return folder
