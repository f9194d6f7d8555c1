"""How the node is: whether it should get work, and who holds its GPUs."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import Final

from msgspec.structs import replace

from treadle.agent.cgroups import Hierarchy
from treadle.agent.gpus import Gpus
from treadle.agent.health import DiskSpace, HealthScript, MemoryPressure
from treadle.agent.options import AgentOptions
from treadle.agent.system import SYSTEM
from treadle.model.link import Report
from treadle.model.nodes import Condition

_LOOK_EVERY: Final = 2.0
_HUNG_AFTER: Final = 60.0
_HUNG: Final = "getting no answer from its disks or its GPU driver"
_GUEST_FREE_PART: Final = 20

Check = Callable[[], str | None]
"""Says why the node should get no work, to follow "it is". It runs in a thread, and may block."""


def checks_for(options: AgentOptions, work_folder: Path) -> list[Check]:
    memory = options.min_free_memory
    if memory is None and options.guest:
        memory = SYSTEM.memory() // _GUEST_FREE_PART
    checks: list[Check] = [MemoryPressure(memory)] if memory else []
    if options.min_free_disk:
        checks += [DiskSpace(folder, options.min_free_disk) for folder in (work_folder, options.scratch_dir) if folder]
    if options.health_script:
        checks.append(HealthScript(options.health_script, options.health_interval))
    return checks


class Monitor:
    def __init__(self, cgroups: Hierarchy | None, checks: list[Check], gpus: Gpus | None) -> None:
        self._containment = f"cgroups v{cgroups.version}" if cgroups else "no cgroups: resident memory is watched"
        self._checks = checks
        self._gpus = gpus
        self._hurry = asyncio.Event()
        self.report = self._look()

    def look_soon(self) -> None:
        self._hurry.set()

    def _look(self) -> Report:
        problems = [problem for check in self._checks if (problem := check())]
        readings = self._gpus.read() if self._gpus else []
        withheld = tuple(place for place, reading in enumerate(readings) if reading.foreign)
        unfit = " and ".join(problems) or None
        return Report(Condition(unfit=unfit, withheld=withheld, containment=self._containment), readings)

    async def watch(self, on_change: Callable[[Report], None]) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_LOOK_EVERY):  # Python 3.11's wait_for can swallow a cancellation.
                    await self._hurry.wait()
            self._hurry.clear()
            # Not in the loop's pool, for which an exit waits: a disk or a driver may never answer.
            looked: Future[Report] = Future()
            Thread(target=self._look_into, args=(looked,), daemon=True).start()
            answer = asyncio.wrap_future(looked)
            try:
                if not (await asyncio.wait([answer], timeout=_HUNG_AFTER))[0]:
                    self._tell(replace(self.report, condition=replace(self.report.condition, unfit=_HUNG)), on_change)
                self._tell(await answer, on_change)
            finally:
                answer.cancel()

    def _look_into(self, looked: Future[Report]) -> None:
        if looked.set_running_or_notify_cancel():
            try:
                looked.set_result(self._look())
            except Exception as error:
                looked.set_exception(error)

    def _tell(self, report: Report, on_change: Callable[[Report], None]) -> None:
        if report != self.report:
            self.report = report
            on_change(report)
