"""A manager's life, from taking the lock to letting it go."""

import asyncio
import gc
import logging
import os
import resource
import signal
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from ssl import SSLContext
from typing import TYPE_CHECKING

import uvloop

from treadle.config.load import load
from treadle.manager import admin
from treadle.manager.listen import hold_lock, listen_tcp, listen_unix
from treadle.manager.main import ManagerOptions
from treadle.manager.manager import Manager
from treadle.manager.tls import server_context
from treadle.model.errors import Refused, TreadleError
from treadle.model.home import Home, announce
from treadle.store.opening import FAILURES
from treadle.store.store import Store

if TYPE_CHECKING:
    from treadle.manager.http.gate import Gate

log = logging.getLogger("treadle.manager")


def run(options: ManagerOptions) -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    options = options._replace(home=options.home.absolute())
    starters = [] if options.ready_fd is None else [options.ready_fd]

    def tell_starter(url: str = "", error: str = "") -> None:
        with suppress(BrokenPipeError, IndexError):
            announce(starters.pop(), url=url, error=error)

    try:
        try:
            uvloop.run(_live(options, tell_starter))
        except (OSError, *FAILURES) as error:
            raise Refused(
                f"The manager cannot work in {options.home}: {error}. Check that folder and its disk."
            ) from error
    except TreadleError as error:
        tell_starter(error=str(error))
        raise


async def _live(options: ManagerOptions, tell_starter: Callable[[str], None]) -> None:
    home = Home(options.home)
    loaded = load(options.config) if options.config else None
    _allow_many_connections()
    home.create()
    with ExitStack() as stack:
        stack.enter_context(hold_lock(home))
        store = stack.enter_context(closing(Store(home.store)))
        tcp = listen_tcp(options.listen, last_port=int(store.fact("port") or 0))
        stack.enter_context(tcp.sock)
        tls, fingerprint = server_context(store, home.store.parent) if tcp.tls else (None, "")
        manager = Manager(options, store, tcp.url, fingerprint)
        stack.callback(manager.commits.stop)
        stack.callback(manager.forecaster.stop_worker)
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, manager.commits.stop)
        await manager.commits.change(lambda: store.put_fact("port", b"%d" % tcp.port))
        if loaded:
            for note in loaded.notes:
                log.warning("%s", note)
            if (
                not await admin.apply_file_settings(manager, loaded.settings)
                and loaded.settings != manager.core.settings
            ):
                log.info(
                    "%s has not changed, so the settings that were applied since it was loaded stay.", options.config
                )
        manager.door.listen(stack)
        unix = stack.enter_context(listen_unix(home))
        tell_starter(tcp.url)
        log.info("Serving on %s and %s.", tcp.url, home.socket_url)
        await _serve(manager, unix, tcp.sock, tls)


async def _serve(manager: Manager, unix: socket.socket, tcp: socket.socket, tls: SSLContext | None) -> None:
    # These take longer to import than all before. Meanwhile connections queue, and the starter gets its agent going.
    from treadle.manager.http.app import make_app
    from treadle.manager.http.gate import Gate
    from treadle.manager.http.server import serving

    gate = Gate(manager, make_app())
    async with serving(gate, unix, tcp, tls), manager.door.serving():
        gc.freeze()  # What lives now lives on, so collections need not look at it again.
        gc.set_threshold(20_000, 20, 100)
        if manager.options.idle_stop is not None:
            await _until_idle(manager, gate, manager.options.idle_stop)
        await manager.commits.stopped
        log.info("Stopping.")
        if manager.stop_local_agents:
            for pid in {agent.peer.pid for agent in manager.agents if agent.peer and agent.peer.pid > 0}:
                with suppress(OSError):
                    os.kill(pid, signal.SIGTERM)


async def _until_idle(manager: Manager, gate: "Gate", seconds: float) -> None:
    stopped = manager.commits.stopped
    while not stopped.done():
        busy = manager.core.jobs or gate.open_requests
        left = seconds if busy else max(gate.last_request, manager.commits.last_job_change) + seconds - time.monotonic()
        if left <= 0:
            log.info("Idle for %.0fs.", seconds)
            manager.shut_down()
        await asyncio.wait([stopped], timeout=max(left, 0))


def _allow_many_connections() -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):  # macOS reports a limit that it then refuses.
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
