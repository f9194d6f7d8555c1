"""Waits for a socket without reading or writing it, which asyncio's own calls cannot."""

import asyncio
import socket
from collections.abc import Callable


async def readable(connection: socket.socket, patience: float | None) -> None:
    loop = asyncio.get_running_loop()
    await _until(loop.add_reader, loop.remove_reader, connection.fileno(), patience)


async def writable(connection: socket.socket, patience: float | None) -> None:
    loop = asyncio.get_running_loop()
    await _until(loop.add_writer, loop.remove_writer, connection.fileno(), patience)


async def _until(
    watch: Callable[[int, Callable[[], None]], None], unwatch: Callable[[int], bool], file: int, patience: float | None
) -> None:
    ready = asyncio.Event()
    watch(file, ready.set)
    try:
        async with asyncio.timeout(patience):
            await ready.wait()
    finally:
        unwatch(file)
