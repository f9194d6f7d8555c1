"""How the node is: whether it should get work, and who holds its GPUs."""

import asyncio
from collections.abc import Callable
from typing import Final

from treadle.agent.cgroups import Hierarchy
from treadle.agent.gpus import Gpus
from treadle.agent.system import SYSTEM
from treadle.model.link import Report
from treadle.model.nodes import Condition
from treadle.model.units import format_size

_LOOK_EVERY: Final = 2.0
_RECOVERY: Final = 1.25  # So that a node at the edge does not open and close at each look.

Check = Callable[[], str | None]
"""Says why the node should get no work, to follow "it is". It runs in a thread, and may block."""


class MemoryPressure:
    def __init__(self, least: int) -> None:
        self._least = least
        self._problem: str | None = None

    def __call__(self) -> str | None:
        available = SYSTEM.available_memory()
        if available >= self._least * (_RECOVERY if self._problem else 1):
            self._problem = None
        elif self._problem is None:  # The words stay, since each change is stored.
            self._problem = (
                f"under memory pressure ({format_size(available)} was available, and starts resume at "
                f"{format_size(self._least * _RECOVERY)})"
            )
        return self._problem


class Monitor:
    def __init__(self, cgroups: Hierarchy | None, checks: list[Check], gpus: Gpus | None) -> None:
        self._containment = f"cgroups v{cgroups.version}" if cgroups else "no cgroups: resident memory is watched"
        self._checks = checks
        self._gpus = gpus
        self.report = self._look()

    def _look(self) -> Report:
        problems = [problem for check in self._checks if (problem := check())]
        readings = self._gpus.read() if self._gpus else []
        withheld = tuple(place for place, reading in enumerate(readings) if reading.foreign)
        unfit = " and ".join(problems) or None
        return Report(Condition(unfit=unfit, withheld=withheld, containment=self._containment), readings)

    async def watch(self, on_change: Callable[[Report], None]) -> None:
        while self._checks or self._gpus:
            await asyncio.sleep(_LOOK_EVERY)
            if (report := await asyncio.to_thread(self._look)) != self.report:
                self.report = report
                on_change(report)
