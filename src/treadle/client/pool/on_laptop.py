"""Workers as child processes. Every ask is granted, and no resource is counted."""

import math
import os
import signal
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import count, islice
from pathlib import Path
from typing import IO, Final

from treadle.client.launch import make_launch
from treadle.client.pool.backend import ERROR_BYTES, Cause, Ended, Granted, Killed, News, Order, Ring, Started
from treadle.client.pool.routes import LOOPBACK
from treadle.client.watchdog import Watchdog
from treadle.model.containers import StagedFile
from treadle.model.errors import Invalid, Refused
from treadle.model.escapes import unescape_bytes
from treadle.model.jobs import JobProgress
from treadle.model.trees import Tree

GRACE: Final = 10.0


def hosts() -> list[str]:
    return []


class Backend:
    def __init__(self, order: Order, ring: Ring) -> None:
        launch = make_launch(order.command, order.surroundings)
        self.id = f"local-{os.getpid()}"
        self._command = [unescape_bytes(word) for word in launch.command]
        self._env = {unescape_bytes(name): unescape_bytes(value) for name, value in launch.env.items()}
        self._unpacked = _unpack(order.archives) if order.archives else None
        self._env["PWD"] = self._unpacked.name if self._unpacked else self._env["PWD"]
        self._deadline = time.monotonic() + (order.job.time_limit or math.inf)
        self._ring = ring
        self._grants = count()
        self._changed = threading.Condition()
        self._news: list[News] = []
        self._children: dict[int, subprocess.Popen[bytes]] = {}
        self._stopping: set[int] = set()  # A second SIGTERM would break into their clean-up.
        self._ports: dict[int, int] = {}
        self._watchdog = Watchdog(["/bin/sh", "-c", 'kill -s KILL -- "$@"', "kill"])

    @property
    def pause(self) -> float:
        return min(self._deadline - time.monotonic(), 60.0)

    def exchange(self, wanted: int, release: Sequence[int], progress: JobProgress | None) -> list[News]:
        if time.monotonic() >= self._deadline:
            raise Killed("The pool has reached its time limit.")
        for grant in release:
            self._stop(grant)
        with self._changed:
            news, self._news = self._news, []
        return [*news, *(Granted(grant, "localhost") for grant in islice(self._grants, wanted))]

    def start(self, grant: int, variables: Mapping[str, str]) -> None:
        port = self._free_port()
        try:
            child = subprocess.Popen(
                self._command,
                stdin=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                cwd=self._env["PWD"],
                env={
                    "PYTHONUNBUFFERED": "1",
                    **self._env,
                    **variables,
                    "TREADLE_HOST": LOOPBACK,
                    "TREADLE_PORT": str(port),
                },
                start_new_session=True,
            )
        except OSError as error:
            self._tell(
                Ended(grant, Cause.NOT_STARTED, 127 if isinstance(error, FileNotFoundError) else 126, f"{error}")
            )
            return
        with self._changed:
            self._children[grant], self._ports[grant] = child, port
            self._tell(Started(grant, (LOOPBACK, port)))
            self._guard()
        threading.Thread(target=self._follow, args=(grant, child), daemon=True).start()

    def why(self) -> str:
        return ""

    def finish(self, failure: str | None) -> None:
        with self._changed:
            for grant in self._children:
                self._stop(grant)
            self._changed.wait_for(lambda: not self._children)
        self._watchdog.dismiss()
        if self._unpacked:
            self._unpacked.cleanup()

    def _free_port(self) -> int:
        while True:
            with socket.create_server((LOOPBACK, 0)) as probe, self._changed:
                if (port := int(probe.getsockname()[1])) not in self._ports.values():  # Its worker may not be up yet.
                    return port

    def _follow(self, grant: int, child: "subprocess.Popen[bytes]") -> None:
        tail = bytearray()
        copier = threading.Thread(target=_copy_errors, args=(child.stderr, tail), daemon=True)
        copier.start()
        status = child.wait()
        self._signal(grant, signal.SIGKILL)  # What it left behind.
        copier.join(1)  # A process that left the group may hold the pipe for ever.
        with self._changed:
            del self._children[grant], self._ports[grant]
            self._stopping.discard(grant)
            self._guard()
            detail = tail.decode(errors="replace")
            self._tell(Ended(grant, Cause.EXITED, status if status >= 0 else 128 - status, detail))

    def _stop(self, grant: int) -> None:
        with self._changed:
            if grant not in self._stopping and self._signal(grant, signal.SIGTERM):
                self._stopping.add(grant)
                killer = threading.Timer(GRACE, self._signal, (grant, signal.SIGKILL))
                killer.daemon = True
                killer.start()

    def _signal(self, grant: int, number: int) -> bool:
        with self._changed, suppress(ProcessLookupError):
            if child := self._children.get(grant):
                os.killpg(child.pid, number)
                return True
        return False

    def _guard(self) -> None:
        self._watchdog.watch(-child.pid for child in self._children.values())

    def _tell(self, news: News) -> None:
        with self._changed:
            self._news.append(news)
            self._changed.notify_all()
        self._ring()


def _copy_errors(pipe: IO[bytes], tail: bytearray) -> None:
    with pipe:
        while data := os.read(pipe.fileno(), 1 << 16):
            tail[:] = (tail + data)[-ERROR_BYTES:]
            with suppress(OSError):
                os.write(2, data)


def _unpack(archives: Sequence[StagedFile]) -> "tempfile.TemporaryDirectory[str]":
    if any(archive.file_system for archive in archives):
        raise Invalid("The back end `local` reads no archive from HDFS. Give a path on this machine.")
    folder = tempfile.TemporaryDirectory(prefix="treadle-pool-")
    for archive in archives:
        try:
            Tree(Path(folder.name, archive.name), math.inf).unpack(Path(archive.source))
        except (OSError, Refused) as error:
            folder.cleanup()
            raise Invalid(f"Cannot unpack {archive.source} on this machine: {error}") from None
    return folder
