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
from functools import partial
from ssl import SSLContext
from typing import TYPE_CHECKING

import uvloop

from treadle.config.load import Loaded, load
from treadle.manager import admin, probes
from treadle.manager.garbage import Garbage
from treadle.manager.housekeeping import keep_house
from treadle.manager.listen import TcpListener, hold_lock, keep_port, listen_tcp, listen_unix
from treadle.manager.main import ManagerOptions
from treadle.manager.manager import Manager
from treadle.manager.term import GuardedLoop, Term
from treadle.manager.tls import server_context
from treadle.model.cleaners import keep_for_good
from treadle.model.errors import Refused, TreadleError
from treadle.model.heap import keep_freed_memory, shun_huge_pages
from treadle.model.home import Home, announce
from treadle.model.logs import set_up_logging
from treadle.store import place
from treadle.store.database import StoreError, StoreLost
from treadle.store.lease import Lease
from treadle.store.opening import FAILURES
from treadle.store.space import Space
from treadle.store.store import Store

if TYPE_CHECKING:
    from treadle.manager.http.gate import Gate

log = logging.getLogger("treadle.manager")


def run(options: ManagerOptions, store_url: str | None) -> None:
    options = options._replace(home=options.home.absolute())
    starters = [] if options.ready_fd is None else [options.ready_fd]

    def tell_starter(url: str = "", error: str = "") -> None:
        with suppress(BrokenPipeError, IndexError):
            announce(starters.pop(), url=url, error=error)

    try:
        try:
            set_up_logging()
            keep_freed_memory()
            with probes.own_port(options.probes):
                _live(options, store_url, tell_starter)
        except OSError as error:
            raise Refused(
                f"The manager cannot work in {options.home}: {error}. Check that folder and its disk."
            ) from error
        except FAILURES as error:
            raise Refused(f"The manager's store fails: {error}. Check the database and its disk.") from error
    except TreadleError as error:
        tell_starter(error=str(error))
        raise


def _live(options: ManagerOptions, store_url: str | None, tell_starter: Callable[[str], None]) -> None:
    home = Home(options.home)
    loaded = load(options.config) if options.config else None
    _allow_many_connections()
    place.private_folder(home)
    Space(home.store).spend_if_full(None)
    with hold_lock(home):
        if isinstance(location := place.location_of(home, store_url), str):
            _take_turns(options, location, loaded, tell_starter)
            return
        with closing(Store(location)) as store:
            store.require_current()
            keep_for_good(location.parent.iterdir())  # Only now is SQLite's log among them.
            tcp = listen_tcp(options.listen, last_port=int(store.fact("port") or 0))
            with tcp.sock:
                if store.fact("port") != (port := b"%d" % tcp.port):
                    with store.transaction():
                        store.put_fact("port", port)
                uvloop.run(_lead(options, store, Term(store.epoch()), tcp, loaded, tell_starter))


def _take_turns(
    options: ManagerOptions, location: str, loaded: Loaded | None, tell_starter: Callable[[str], None]
) -> None:
    """Stands by and leads in turn. Each term has an event loop of its own, so nothing of the last one lives on."""
    from treadle.manager.http import app, server  # noqa: F401  # Now, or a takeover would wait for these imports.
    from treadle.manager.standby import prepare, stand_by

    home, lease, at_start = Home(options.home), Lease(location), True
    tcp = prepare(lease, home, location, options.listen)
    address = f"[{tcp.ip}]:{tcp.port}" if ":" in tcp.ip else f"{tcp.ip}:{tcp.port}"

    def waiting() -> None:
        nonlocal at_start
        at_start = at_start and lease.leader is None
        tell_starter(tcp.url)

    while True:
        with keep_port(tcp):
            if (term := uvloop.run(stand_by(lease, home, tcp.url, waiting))) is None:
                break
        log.info("Leading, in epoch %d.", term.epoch)
        try:
            with term.renewed(), closing(Store(location, session=lease.holder, epoch=term.epoch)) as store:
                # A standby's file may be months older than the cluster's settings.
                if loaded and not at_start and store.settings() is not None:
                    log.info("The store's settings stay. To load %s, run `treadle config apply`.", options.config)
                    loaded = None
                tcp = tcp._replace(sock=listen_tcp(address, 0).sock)
                with tcp.sock, asyncio.Runner(loop_factory=partial(GuardedLoop, term)) as runner:
                    runner.run(_lead(options, store, term, tcp, loaded, tell_starter))
            break
        except StoreLost as why:
            log.warning("No longer leading. %s", str(why).removesuffix(" Try again."))
        finally:
            with suppress(StoreLost, StoreError):  # Only now, when nothing more is served.
                lease.release(term.epoch)
            lease.disconnect()
        at_start = False
        gc.collect()
    with suppress(StoreLost, StoreError):
        lease.leave(tcp.url)


async def _lead(
    options: ManagerOptions,
    store: Store,
    term: Term,
    tcp: TcpListener,
    loaded: Loaded | None,
    tell_starter: Callable[[str], None],
) -> None:
    home = Home(options.home)
    with ExitStack() as stack:
        tls, fingerprint = server_context(store) if tcp.tls else (None, "")
        if tls:
            shun_huge_pages()
        gc.disable()  # It would walk the live jobs again and again while they are loaded, and find nothing.
        stack.callback(gc.enable)
        manager = Manager(options, store, term, tcp.url, fingerprint)
        stack.callback(manager.commits.stop)
        stack.callback(manager.forecaster.stop_worker)
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, manager.commits.stop)
        term.on_end, term.on_others_changed = manager.commits.stop, partial(_hang_up_on_agents, manager)
        term.watch(store.database)
        if loaded:
            await _apply(manager, loaded)
        manager.door.listen(stack)
        unix = stack.enter_context(listen_unix(home))
        tell_starter(tcp.url)
        log.info("Serving on %s and %s.", tcp.url, home.socket_url)
        stack.callback(asyncio.create_task(keep_house(manager.commits)).cancel)
        stack.enter_context(probes.leading(manager))
        await _serve(manager, unix, tcp.sock, tls)


async def _apply(manager: Manager, loaded: Loaded) -> None:
    for note in loaded.notes:
        log.warning("%s", note)
    if not await admin.apply_file_settings(manager, loaded.settings) and loaded.settings != manager.core.settings:
        log.info(
            "%s has not changed, so the settings that were applied since it was loaded stay.", manager.options.config
        )


def _hang_up_on_agents(manager: Manager) -> None:
    """They learn the managers' addresses when they connect."""
    for agent in manager.agents:
        agent.hang_up()


async def _serve(manager: Manager, unix: socket.socket, tcp: socket.socket, tls: SSLContext | None) -> None:
    # These take longer to import than all before. Meanwhile connections queue, and the starter gets its agent going.
    from treadle.manager.http.app import make_app
    from treadle.manager.http.gate import Gate
    from treadle.manager.http.server import serving

    gate = Gate(manager, make_app())
    async with serving(gate, unix, tcp, tls), manager.door.serving():
        manager.commits.after_cycle = Garbage(lambda: manager.core).tend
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
