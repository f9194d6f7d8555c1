"""What NVIDIA's driver says of the devices that this node offers, and which processes on them are not ours."""

from collections.abc import Callable, Container, Iterable
from contextlib import suppress
from typing import Any

from treadle.agent.system import SYSTEM
from treadle.model.nodes import GpuReading


class Gpus:
    def __init__(
        self, ids: Iterable[str], is_our_mark: Callable[[int], bool], granted: Callable[[], Container[str]]
    ) -> None:
        """`granted` gives the devices that our tasks have now."""
        self._ids = list(ids)
        self._is_our_mark = is_our_mark
        self._granted = granted
        self._started = False

    def read(self) -> list[GpuReading]:
        return [self._read_one(each) for each in self._ids]

    def _read_one(self, uuid: str) -> GpuReading:
        import pynvml

        def ask(question: Callable[..., Any], *arguments: object) -> Any:
            with suppress(pynvml.NVMLError):  # MIG slices and some models do not answer each.
                return question(*arguments)
            return None

        if not self._started:
            ask(pynvml.nvmlInit)
            self._started = True
        if (device := ask(pynvml.nvmlDeviceGetHandleByUUID, uuid)) is None:
            return GpuReading()
        memory, rates = ask(pynvml.nvmlDeviceGetMemoryInfo, device), ask(pynvml.nvmlDeviceGetUtilizationRates, device)
        # Graphics processes do not count: a desktop has one on every device.
        pids = [process.pid for process in ask(pynvml.nvmlDeviceGetComputeRunningProcesses, device) or ()]
        return GpuReading(
            model=ask(pynvml.nvmlDeviceGetName, device) or "",
            memory=None if memory is None else memory.total,
            memory_used=None if memory is None else memory.used,
            busy_percent=None if rates is None else rates.gpu,
            foreign=self.foreign(uuid, pids),
        )

    def foreign(self, uuid: str, pids: list[int]) -> tuple[str, ...]:
        import psutil

        found = []
        for pid in sorted(set(pids)):
            process = SYSTEM.process(pid)
            if process and process.mark is not None and self._is_our_mark(process.mark):
                continue
            try:
                found.append(f"{psutil.Process(pid).username()} (process {pid})")
            except psutil.Error:  # In a container, the driver gives the host's ids, also for our own tasks.
                if uuid not in self._granted():
                    found.append(f"process {pid}, outside the agent's view")
        return tuple(found)
