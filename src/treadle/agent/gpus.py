"""What NVIDIA's driver says of the devices that this node offers, and which processes on them are not ours."""

from collections.abc import Callable, Container, Iterable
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
        self._seen: set[str] = set()

    def read(self) -> list[GpuReading]:
        return [self._read_one(each) for each in self._ids]

    def _read_one(self, uuid: str) -> GpuReading:
        import pynvml

        faults = (pynvml.NVML_ERROR_GPU_IS_LOST, pynvml.NVML_ERROR_RESET_REQUIRED)

        def ask(question: Callable[..., Any], *arguments: object) -> Any:
            try:
                return question(*arguments)
            except pynvml.NVMLError as error:
                if error.value in faults:
                    raise
                return None  # MIG slices, some models and old drivers do not answer each.

        try:
            if not self._started:
                pynvml.nvmlInit()
                self._started = True
            device = pynvml.nvmlDeviceGetHandleByUUID(uuid)
            self._seen.add(uuid)
            # The first version counts the driver's own reserve as used, unlike nvidia-smi.
            memory = ask(pynvml.nvmlDeviceGetMemoryInfo, device, pynvml.nvmlMemory_v2)
            memory = memory or ask(pynvml.nvmlDeviceGetMemoryInfo, device)
            rates = ask(pynvml.nvmlDeviceGetUtilizationRates, device)
            # Graphics processes do not count: a desktop has one on every device.
            # The call without a version would raise something that is no NVMLError on an old driver.
            processes = ask(pynvml.nvmlDeviceGetComputeRunningProcesses_v3, device) or []
            model = ask(pynvml.nvmlDeviceGetName, device)
        except pynvml.NVMLError as error:  # A broken device would fail each task at once, and so draw them all.
            if error.value == pynvml.NVML_ERROR_NOT_FOUND and uuid in self._seen:
                return GpuReading(foreign=("a fault (the driver no longer finds it)",))
            return GpuReading(foreign=(f"a fault ({error})",) if error.value in faults else ())
        return GpuReading(
            model=model or "",
            memory=None if memory is None else memory.total,
            memory_used=None if memory is None else memory.used,
            busy_percent=None if rates is None else rates.gpu,
            foreign=self.foreign(uuid, [process.pid for process in processes]),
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
