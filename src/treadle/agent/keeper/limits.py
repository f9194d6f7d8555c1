"""Holds each run to its size, and measures what it uses: by a cgroup where there is one, and else by watching."""

import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from math import inf
from signal import SIGKILL
from typing import Final

from treadle.agent.cgroups import KeeperGroup, Slot
from treadle.agent.system import SYSTEM, Ended, Process
from treadle.model.link import Exited, Resize, Start
from treadle.model.units import format_size

GUEST_NICENESS: Final = 5
GUEST_WEIGHT: Final = 1 / 3  # What that niceness comes to.

_LOOK_EVERY: Final = 1.0
_GUARD_EVERY: Final = 0.2  # While only a look can find a run beyond its limit.
_TOO_SHORT_TO_FLOOD: Final = 0.02  # Seconds of CPU. Thousands of threads take longer to start.
_REST_PER_LOOK: Final = 50  # Looks take at most 2% of a CPU.


class _Meter:
    __slots__ = ("cpu_seconds", "cpus", "lowered", "memory", "over", "peak", "seen", "slot")

    def __init__(self, cpus: float, memory: int, slot: Slot | None) -> None:
        self.cpus = cpus
        self.memory = memory
        self.slot = slot
        self.peak = 0
        self.cpu_seconds = 0.0
        self.over: tuple[int, int] | None = None  # Its use and its limit, when it was found beyond that.
        self.seen = 0  # By how many looks.
        self.lowered = False


class Limits:
    def __init__(self, node: str, group: KeeperGroup | None, guest: bool) -> None:
        self.look_at = inf
        self._node = node
        self._group = group
        self._guest = guest
        self._meters: dict[int, _Meter] = {}
        self._rested_at = 0.0
        self._cpus_weighed = 1.0

    def add(self, start: Start) -> None:
        slot = None
        if self._group:
            with suppress(OSError):  # The kernel may have no more. The run is watched instead.
                slot = self._group.take(start.cpus, start.memory)
        self._meters[start.run] = meter = _Meter(start.cpus, start.memory, slot)
        self._plan_look(_GUARD_EVERY if meter.memory and not slot else _LOOK_EVERY)

    def _plan_look(self, delay: float) -> None:
        self.look_at = min(self.look_at, max(self._rested_at, time.monotonic() + delay))

    def entered(self, run: int) -> AbstractContextManager[None]:
        slot = self._meters[run].slot
        return slot.entered() if slot else nullcontext()

    def resize(self, order: Resize) -> None:
        meter = self._meters.get(order.run)
        if meter and (meter.cpus, meter.memory) != (order.cpus, order.memory):
            meter.cpus, meter.memory = order.cpus, order.memory
            if meter.slot:
                with suppress(OSError):  # The look kills it, or tries again.
                    meter.slot.resize(meter.cpus, meter.memory)
            self._plan_look(0)

    def pids(self, run: int) -> list[int]:
        """Those in the run's cgroup."""
        with suppress(OSError):
            if (meter := self._meters.get(run)) and meter.slot:
                return meter.slot.pids()
        return []

    def count(self, run: int, process: Ended) -> None:
        if meter := self._meters.get(run):
            meter.cpu_seconds += process.cpu_seconds
            meter.peak = max(meter.peak, process.peak_memory)

    def look(self, find_members: Callable[[], Mapping[int, list[Process]]]) -> list[int]:
        """Does what is due, and returns the runs to kill."""
        if self.look_at == inf or (now := time.monotonic()) < self.look_at:
            return []
        began, doomed = time.thread_time(), []
        members = find_members() if any(meter.slot is None for meter in self._meters.values()) else {}
        for run, meter in self._meters.items():
            meter.seen += 1
            with suppress(OSError):
                if self._look_in(meter, meter.slot) if meter.slot else self._watch(meter, members.get(run, [])):
                    doomed.append(run)
        cpus = max(sum(meter.cpus for meter in self._meters.values()), 1)
        if self._group and cpus != self._cpus_weighed:  # Or each account would weigh the same, whatever it holds.
            self._cpus_weighed = cpus
            with suppress(OSError):
                self._group.weigh(".", cpus)
        self._rested_at, self.look_at = now + (time.thread_time() - began) * _REST_PER_LOOK, inf
        if self._meters:
            guarded = any(meter.memory and not meter.slot for meter in self._meters.values())
            self._plan_look(_GUARD_EVERY if guarded else _LOOK_EVERY)
        return doomed

    def _look_in(self, meter: _Meter, slot: Slot) -> bool:
        # A task that has lost a worker may wait for it for ever, so the rest goes too.
        if _judge(meter, slot.resident()) or (meter.memory and slot.lost_a_process()):
            return True
        slot.resize(meter.cpus, meter.memory)
        return False

    def _watch(self, meter: _Meter, processes: list[Process]) -> bool:
        if self._guest and processes and not meter.lowered:
            meter.lowered = SYSTEM.lower_session(processes[0].pid, GUEST_NICENESS)
        used = sum(sizes := [SYSTEM.resident(process.pid) for process in processes])
        if len(processes) > 1 and (used > meter.peak or used > meter.memory > 0):
            shares = _sum_of_shares(processes)
            if shares > meter.memory > 0:  # Shares shift while processes come and go, so one sum is no proof.
                shares = min(shares, _sum_of_shares(processes))
            used = max(shares, *sizes)  # Where shares cannot be read, as on a Mac, the largest process still counts.
        return _judge(meter, used)

    def close(self, result: Exited) -> None:
        """Its tree is gone. Adds its use to the result, and the cause if a limit ended it."""
        if (meter := self._meters.pop(result.run, None)) is None:
            return
        if self._group and meter.slot:
            clean = False
            with suppress(OSError):
                if meter.slot.lost_a_process():
                    self._explain_loss(meter, meter.slot, result)
                elif result.exit_code and not result.message and meter.slot.was_refused_a_process():
                    result.message = self._explain_refusal(meter.slot)
                elif result.exit_code == 0 and meter.seen < 2:  # A refusal would be laid at the next task's door.
                    clean = meter.cpu_seconds < _TOO_SHORT_TO_FLOOD or not meter.slot.was_refused_a_process()
            self._group.give_back(meter.slot, reuse=clean)
        if meter.over and result.exit_code is not None:
            used, limit = map(format_size, meter.over)
            result.exit_code, result.out_of_memory = 128 + SIGKILL, True
            result.message = (
                f"It was killed for its memory: it used {used}{' and wanted more' * (used == limit)}, "
                f"and its limit is {limit}. Ask for more with --memory."
            )
        if result.launched:
            result.peak_memory, result.cpu_seconds = meter.peak, round(meter.cpu_seconds, 3)
        if not self._meters:
            self.look_at = inf

    def _explain_refusal(self, slot: Slot) -> str:
        own = f"limit of {slot.processes_most} processes and threads"
        if slot.met_process_limit():
            return f"It reached its {own}."
        return f"It was refused a process or thread: by a limit on all of {self._node}'s agent, or else by its {own}."

    def _explain_loss(self, meter: _Meter, slot: Slot, result: Exited) -> None:
        if slot.met_memory_limit():
            meter.peak = max(meter.peak, slot.memory)
            meter.over = meter.over or (meter.peak, slot.memory)
        elif result.exit_code:
            result.message = (
                f"The kernel killed one of its processes, since {self._node} or its agent's cgroup ran out of memory. "
                f"It used {format_size(meter.peak)}. Give each job on that node its true --memory."
            )


def _sum_of_shares(processes: list[Process]) -> int:
    """Forks share most of their memory."""
    return sum(SYSTEM.resident_share(process.pid) for process in processes if not SYSTEM.borrows_memory(process))


def _judge(meter: _Meter, used: int) -> bool:
    meter.peak = max(meter.peak, used)
    if used > meter.memory > 0:
        meter.over = meter.over or (used, meter.memory)
    return meter.over is not None
