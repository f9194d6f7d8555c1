"""The agent's connections to its keepers. It finds each one, or starts it, and starts another when one dies."""

import asyncio
import logging
import os
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Final

from msgspec import json

from treadle.agent.cgroups import Hierarchy, sweep
from treadle.agent.folder import WorkFolder
from treadle.agent.keeper.journal import replay
from treadle.agent.keeper.protocol import FrameReader, Holding, KeeperSetup, decode_from_keeper, frame
from treadle.agent.link import AgentLink
from treadle.agent.options import AgentOptions
from treadle.agent.unkept import kill_marked
from treadle.model.home import open_private, socket_address

_TRIES: Final = 3
_GREETING_WAIT: Final = 3.0
_SWEEP_DELAYS: Final = (1.0, 5.0, 60.0)
_IDLE_CHECK: Final = 60.0

log = logging.getLogger(__name__)


def start_keeper(
    folder: WorkFolder,
    uid: int,
    cgroups: Hierarchy | None = None,
    guest: bool = False,
    log_bytes: int = AgentOptions().log_size,
    held: tuple[int, ...] = (),
) -> tuple[socket.socket, subprocess.Popen[bytes] | None]:
    """Connects to the account's keeper. If it has to be started first, its process is returned too."""
    path = folder.keeper_file(uid, "sock")
    with ExitStack() as closer, ExitStack() as on_error, socket_address(path) as address:
        connection = on_error.enter_context(socket.socket(socket.AF_UNIX))
        connection.setblocking(False)
        process = None
        try:
            connection.connect(address)
        except (FileNotFoundError, ConnectionRefusedError):
            path.unlink(missing_ok=True)
            listener = closer.enter_context(socket.socket(socket.AF_UNIX))
            listener.bind(address)
            listener.listen()
            connection.connect(address)
            first, second = (
                closer.enter_context(open(journal, "a+b", opener=open_private)).fileno()
                for journal in folder.journals(uid)
            )
            logs = folder.open_logs(uid)
            closer.callback(os.close, logs)
            identity = folder.identity
            setup = KeeperSetup(
                uid,
                identity.node,
                identity.mark_base,
                listener.fileno(),
                (first, second),
                logs,
                cgroups,
                guest,
                log_bytes,
                held,
            )
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "treadle.agent.keeper", json.encode(setup).decode()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=closer.enter_context(open(folder.keeper_file(uid, "log"), "ab", opener=open_private)),
                pass_fds=(setup.listener, first, second, logs, *held),
                start_new_session=True,
            )
        on_error.pop_all()
    return connection, process


class _Connection(asyncio.Protocol):
    transport: asyncio.Transport

    def __init__(self, uid: int, link: AgentLink, on_news: Callable[[], None]) -> None:
        self.greeted = False
        self.closed = asyncio.Event()
        self._uid = uid
        self._link = link
        self._on_news = on_news
        self._frames = FrameReader(decode_from_keeper)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = transport  # type: ignore[assignment]

    def data_received(self, data: bytes) -> None:
        for news in self._frames.feed(data):
            self.greeted = True
            self._link.from_keeper(self._uid, news)
        self._on_news()

    def connection_lost(self, error: Exception | None) -> None:
        self._link.keeper_gone(self._uid)
        self.closed.set()


class Keepers:
    def __init__(
        self,
        folder: WorkFolder,
        link: AgentLink,
        tasks: asyncio.TaskGroup,
        wake: Callable[[], None],
        cgroups: Hierarchy | None,
        options: AgentOptions,
        port_holder: socket.socket | None,
    ) -> None:
        self._held = (port_holder.fileno(),) if port_holder else ()
        self._cgroups = cgroups
        self._options = options
        self._folder = folder
        self._link = link
        self._tasks = tasks
        self._wake = wake
        self._tended: set[int] = set()
        self._connections: dict[int, _Connection] = {}
        self._changed = asyncio.Event()

    async def recover(self) -> None:
        """Learns of every run that earlier agents left."""
        accounts = self._folder.accounts()
        sweep(self._cgroups)
        if accounts:
            self._sweep_soon()
        self._link.keepers_wanted |= accounts
        self.flush()
        with suppress(TimeoutError):
            async with asyncio.timeout(_GREETING_WAIT):
                while not all(map(self._has_greeted, accounts & self._tended)):
                    self._changed.clear()
                    await self._changed.wait()
        for uid in accounts:
            if not self._has_greeted(uid):
                # One user's stuck keeper must not keep the node from everyone else.
                runs = replay(path.read_bytes() for path in self._folder.journals(uid) if path.exists())
                running = [run for run, exited in runs.items() if exited is None]
                self._link.adopt(uid, Holding(running, [exited for exited in runs.values() if exited]))
                if uid not in self._tended:
                    self._give_up(uid, "Its keeper died, and no other could be started.")

    def _give_up(self, uid: int, reason: str) -> None:
        kill_marked({self._folder.identity.mark_base + run for run in self._link.runs_of(uid)})
        self._link.keeper_failed(uid, reason)

    def _sweep_soon(self) -> None:
        """A dead keeper's cgroups are empty once the next one has killed its tasks."""
        for delay in _SWEEP_DELAYS:
            asyncio.get_running_loop().call_later(delay, sweep, self._cgroups)

    def _has_greeted(self, uid: int) -> bool:
        return uid in self._connections and self._connections[uid].greeted

    def flush(self) -> None:
        link = self._link
        while link.to_keepers:
            uid, orders = link.to_keepers.popitem()
            if orders and not (transport := self._connections[uid].transport).is_closing():
                transport.write(frame(orders))
        while link.keepers_wanted:
            if (uid := link.keepers_wanted.pop()) not in self._tended:
                self._tended.add(uid)
                self._tasks.create_task(self._tend(uid))

    def _on_news(self) -> None:
        self.flush()
        self._changed.set()
        self._wake()

    async def _tend(self, uid: int) -> None:
        failures = 0
        while failures < _TRIES:
            problem = f"it exits at once; see {self._folder.keeper_file(uid, 'log')}"
            try:
                greeted = await self._hold_connection(uid)
            except OSError as error:
                greeted, problem = False, str(error)
            if greeted and not self._link.runs_of(uid):
                break
            if greeted:
                log.warning("A keeper has died; see %s. Starting another.", self._folder.keeper_file(uid, "log"))
            failures = 0 if greeted else failures + 1
        else:
            reason = f"The agent of {self._folder.identity.node} cannot start a keeper for its tasks: {problem}."
            log.error("%s", reason)
            self._give_up(uid, reason)
        self._tended.remove(uid)
        self._on_news()

    async def _hold_connection(self, uid: int) -> bool:
        """Until it closes. Says whether the keeper ever answered."""
        loop = asyncio.get_running_loop()
        keeper, process = start_keeper(
            self._folder, uid, self._cgroups, self._options.guest, self._options.log_size, self._held
        )
        connection = self._connections[uid] = _Connection(uid, self._link, self._on_news)
        try:
            await loop.create_unix_connection(lambda: connection, sock=keeper)
            while not connection.closed.is_set():
                with suppress(TimeoutError):
                    async with asyncio.timeout(_IDLE_CHECK):
                        await connection.closed.wait()
                # An idle keeper goes, and the next one has the user's groups as they are by then.
                if uid != os.geteuid() and not self._link.runs_of(uid):
                    connection.transport.close()
        finally:
            del self._connections[uid]
            self._link.keeper_gone(uid)
        if process:
            loop.call_later(1, process.poll)
        self._sweep_soon()
        return connection.greeted
