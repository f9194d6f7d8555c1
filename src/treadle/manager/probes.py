"""/healthz and /readyz. They need no token, and tell nothing but the answer."""

import asyncio
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Final

from treadle.manager.listen import listen_tcp, parse_address
from treadle.model.errors import Invalid

if TYPE_CHECKING:
    from treadle.manager.manager import Manager

PATHS: Final = ("/healthz", "/readyz")
_PATIENCE: Final = 2.0
_MOST_AT_ONCE: Final = 32

_leading: "list[tuple[Manager, asyncio.AbstractEventLoop]]" = []  # At most one, for the thread of the probes' port.


def verdict(path: str, manager: "Manager | None") -> tuple[int, str]:
    """With no manager, for a standby. A full disk leaves it ready: its jobs can still be seen and killed."""
    if path == "/healthz":
        return 200, "alive\n"
    if manager is None:
        return 503, "not ready: it is starting, or a standby\n"
    if manager.commits.stopped.done() or not manager.term.check():
        return 503, "not ready: it is stopping\n"
    return (503, "not ready: its store fails\n") if manager.commits.monitor.failing else (200, "ready\n")


def probe_in(request: bytes) -> str | None:
    """The path, if these first bytes of an HTTP request ask for a probe."""
    words = request.split(None, 2)
    path = words[1].partition(b"?")[0].decode("latin-1") if len(words) > 1 else ""
    return path if path in PATHS else None


def whole_answer(status: int, text: str, kind: str = "text/plain") -> bytes:
    head = f"HTTP/1.1 {status} \r\nContent-Type: {kind}\r\nContent-Length: {len(text.encode())}\r\nConnection: close"
    return f"{head}\r\n\r\n{text}".encode()


@contextmanager
def leading(manager: "Manager") -> Iterator[None]:
    _leading.append((manager, asyncio.get_running_loop()))
    try:
        yield
    finally:
        _leading.clear()


@contextmanager
def own_port(address: str | None) -> Iterator[None]:
    """A standby's other ports refuse connections. This one has a thread, and so answers while jobs are loaded too."""
    if address is None:
        yield
        return
    if not parse_address(address)[1]:
        raise Invalid(f"--probes needs a port, as in :7421, and '{address}' has none.")
    with listen_tcp(address, 0).sock as listener:
        threading.Thread(target=asyncio.run, args=[_serve(listener.dup())], name="probes", daemon=True).start()
        yield


async def _serve(listener: socket.socket) -> None:
    room = asyncio.Semaphore(_MOST_AT_ONCE)

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            if not room.locked():
                async with room:
                    path = probe_in(await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), _PATIENCE))
                    writer.write(whole_answer(*(await _ask_leader(path) if path else (404, "\n".join(PATHS) + "\n"))))
        except (OSError, EOFError, asyncio.LimitOverrunError):
            pass
        writer.close()

    await (await asyncio.start_server(answer, sock=listener)).serve_forever()


async def _ask_leader(path: str) -> tuple[int, str]:
    async def ask(manager: "Manager") -> tuple[int, str]:
        return verdict(path, manager)

    for manager, loop in _leading[:] if path == "/readyz" else ():
        try:
            asked = asyncio.run_coroutine_threadsafe(ask(manager), loop)
            return await asyncio.wait_for(asyncio.wrap_future(asked), _PATIENCE)
        except (TimeoutError, RuntimeError):  # The latter: its loop has closed meanwhile.
            return 503, "not ready: it does not answer\n"
    return verdict(path, None)
