"""A manager that waits for the lease. Its TCP ports refuse connections, which tells every kind of client to move on."""

import asyncio
import logging
import signal
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Final

from msgspec import json

from treadle.manager import probes
from treadle.manager.listen import TcpListener, listen_tcp, listen_unix
from treadle.manager.term import LeasedTerm, clock
from treadle.model.api import ERRORS, Unavailable, error_body
from treadle.model.errors import Refused
from treadle.model.home import Home
from treadle.store import place
from treadle.store.database import StoreError, StoreLost
from treadle.store.facts import read_fact
from treadle.store.lease import Lease

_POLL_SECONDS: Final = 0.1
_ANNOUNCE_SECONDS: Final = 1.0
_REQUEST_SECONDS: Final = 5.0

log = logging.getLogger("treadle.manager")


def prepare(lease: Lease, home: Home, location: str, listen: str | None) -> TcpListener:
    """This manager's address, with its socket closed. A store that the home has never used must answer at once."""
    port = place.recall(home, "port")
    if port is None or place.recall(home, "location") != location:
        # The tokens of a store that came from SQLite name the port that it had.
        copied = read_fact(lease.database, "port")
        port = port or (copied.decode() if copied and not lease.managers() else None)
        if home.store.exists() and place.recall(home, "location") is None and not copied:
            raise Refused(
                f"{home.path} has a cluster of its own. Move it with `treadle store copy`, or set TREADLE_HOME to "
                "another folder."
            )
        place.remember(home, "location", location)
    tcp = listen_tcp(listen, int(port or 0))
    tcp.sock.close()
    place.remember(home, "port", str(tcp.port))
    return tcp


async def stand_by(lease: Lease, home: Home, url: str, on_waiting: Callable[[], None]) -> LeasedTerm | None:
    """None if a signal stops it first."""
    stopped = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stopped.set)
    said, announce_at = "", 0.0
    with listen_unix(home) as unix:
        async with await asyncio.start_unix_server(partial(_point_to_leader, lease), sock=unix.dup()):
            while not stopped.is_set():
                try:
                    if clock() > announce_at:
                        await asyncio.to_thread(lease.announce, url)
                        announce_at = clock() + _ANNOUNCE_SECONDS
                    if term := await asyncio.to_thread(_try_to_lead, lease, url):
                        return term
                    news = f"Standing by. The leader is {lease.leader or 'changing'}."
                except (StoreLost, StoreError) as error:
                    lease.disconnect()
                    news = f"Waiting for the store. {error}"
                if news != said:
                    log.info("%s", said := news)
                    on_waiting()
                await asyncio.sleep(_POLL_SECONDS)
    return None


def _try_to_lead(lease: Lease, url: str) -> LeasedTerm | None:
    asked = clock()
    epoch = lease.take(url)
    return None if epoch is None else LeasedTerm(lease, url, epoch, asked)


async def _point_to_leader(lease: Lease, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """The kernel vouches for a caller on this machine alone, so the request cannot be passed on."""
    problem = error_body(
        Refused(f"This manager is a standby. The leader is {lease.leader}: run this there, or use `treadle login`.")
        if lease.leader
        else Unavailable("This manager is waiting for its store. See its log.")
    )
    refusal = ERRORS[problem.kind][1], json.encode(problem).decode(), "application/json"
    with suppress(OSError, asyncio.CancelledError):  # At a takeover. Python 3.11 would log that as an error.
        async with asyncio.timeout(_REQUEST_SECONDS):
            path = probes.probe_in(await reader.read(1 << 16))
            writer.write(probes.whole_answer(*probes.verdict(path, None)) if path else probes.whole_answer(*refusal))
            writer.write_eof()
            while await reader.read(1 << 16):  # Closing with bytes unread would reset the connection.
                pass
    writer.close()
