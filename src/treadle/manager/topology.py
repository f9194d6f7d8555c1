"""Finds the rack of a node whose agent names none."""

import asyncio
import logging
import os
import signal
from asyncio.subprocess import DEVNULL, PIPE
from contextlib import suppress
from typing import Final

from treadle.model.nodes import DEFAULT_RACK, NodeSpec
from treadle.model.settings import TopologySettings

_SCRIPT_SECONDS: Final = 5.0
_MOST_SCRIPTS_AT_ONCE: Final = 8
_MOST_RACK_BYTES: Final = 200

log = logging.getLogger("treadle.manager")


class Topology:
    def __init__(self) -> None:
        self._scripts = asyncio.Semaphore(_MOST_SCRIPTS_AT_ONCE)

    async def rack_of(self, node: NodeSpec, settings: TopologySettings) -> str:
        if node.rack != DEFAULT_RACK:
            return node.rack
        if rack := settings.racks.get(node.name) or settings.racks.get(node.host):
            return rack
        if settings.script is None or node.name.startswith("-"):
            return DEFAULT_RACK
        try:
            async with self._scripts:
                return await _run_script(settings.script, node.name)
        except (OSError, ValueError) as error:
            problem = f"it took over {_SCRIPT_SECONDS:.0f}s" if isinstance(error, TimeoutError) else error
            log.warning("The topology script %s gave no rack for %r: %s.", settings.script, node.name, problem)
            return DEFAULT_RACK


async def _run_script(script: str, node: str) -> str:
    process = await asyncio.create_subprocess_exec(script, node, stdin=DEVNULL, stdout=PIPE, start_new_session=True)
    try:
        async with asyncio.timeout(_SCRIPT_SECONDS):
            output, _ = await process.communicate()
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    words = output.split()
    if process.returncode or len(words) != 1 or len(words[0]) > _MOST_RACK_BYTES:
        raise ValueError(f"it exited with {process.returncode} and printed {output[:_MOST_RACK_BYTES]!r}")
    return words[0].decode()
