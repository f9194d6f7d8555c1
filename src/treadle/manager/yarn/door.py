"""The ports of YARN's protocols. What serves them is imported when it is first needed, and so slows no start."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Final

from treadle.core.entities import Job, Run
from treadle.manager.listen import BACKLOG, TcpListener, is_here, listen_tcp
from treadle.model.errors import Refused
from treadle.model.jobs import MASTER_TASK, JobRecord, Launch
from treadle.model.settings import HadoopSettings

if TYPE_CHECKING:
    from treadle.manager.manager import Manager
    from treadle.manager.yarn.front import Front

_PORTS: Final = ("client_port", "master_port", "proxy_port", "tracker_port", "admin_port")
log = logging.getLogger("treadle.manager")


def is_application(job: Job | JobRecord) -> bool:
    return job.spec.master is not None and job.spec.master.must_finish


class Door:
    client: TcpListener
    master: TcpListener
    proxy: TcpListener
    tracker: TcpListener
    admin: TcpListener

    def __init__(self, manager: "Manager") -> None:
        self._manager = manager
        self.on_rebuild: Callable[[], None] = lambda: None

    @cached_property
    def front(self) -> "Front":
        from treadle.manager.yarn.front import Front

        return Front(self._manager)

    def resume(self) -> None:
        """Before the first commit, in which an application may end."""
        if any(map(is_application, self._manager.core.jobs.values())):
            self.front.lifetimes.watch_all()

    def launch_of(self, run: Run) -> Launch:
        launch = self._manager.launches.of(run)
        if run.task == MASTER_TASK and launch.container is not None:
            return self.front.master_launch(run, launch)
        return launch

    def listen(self, closer: ExitStack) -> None:
        """Clients' files and running masters hold the ports, so those that are not named stay as they were."""
        manager = self._manager
        settings, listeners = manager.core.settings.hadoop, []
        if manager.options.local and not is_here(settings.listen):
            # A production folder may be tried on any machine.
            log.warning("%s is not this machine, so YARN's ports are free ones on loopback.", settings.listen)
            settings = HadoopSettings()
        host = f"[{settings.listen}]" if ":" in settings.listen else settings.listen
        if manager.term.others and not is_here(settings.listen):  # It names another of the managers.
            host = manager.url.partition("//")[2].rpartition(":")[0]
        for name in _PORTS:
            port, last = getattr(settings, name), int(manager.store.fact(name) or 0)
            try:
                listener = listen_tcp(f"{host}:{port}" if port else host, last)
            except Refused as error:
                cause = str(error).removesuffix(" Give another address with --listen.")
                raise Refused(
                    f"{cause} Change `listen` or `{name}` under [hadoop], or the address in yarn-site.xml."
                ) from None
            closer.enter_context(listener.sock)
            listeners.append(listener)
        self.client, self.master, self.proxy, self.tracker, self.admin = listeners
        if self.client.tls:
            log.warning("Hadoop's RPC is not encrypted, and listens on %s. Keep it to a trusted network.", host)
        manager.commits.post(lambda: self._store_ports(listeners))

    def _store_ports(self, listeners: list[TcpListener]) -> None:
        store = self._manager.store
        for name, listener in zip(_PORTS, listeners, strict=True):
            if store.fact(name) != (port := b"%d" % listener.port):
                store.put_fact(name, port)

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()
        connections: dict[TcpListener, Callable[[], asyncio.Protocol]] = {
            self.client: lambda: self.front.client_connection(),
            self.master: lambda: self.front.master_connection(),
            self.proxy: lambda: self.front.proxy_connection(),
            self.tracker: lambda: self.front.tracker_connection(),
            self.admin: lambda: self.front.admin_connection(),
        }
        servers = [
            await loop.create_server(connection, sock=listener.sock.dup(), backlog=BACKLOG)
            for listener, connection in connections.items()
        ]
        rolling = asyncio.create_task(self._manager.keyring.keep_rolling())
        try:
            yield
        finally:
            rolling.cancel()
            for server in servers:
                server.close()
