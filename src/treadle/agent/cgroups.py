"""Linux's control groups, version 2 or else 1. All that is made lies beneath the agent's own cgroup:

treadle-agent/             in version 2, the agent itself: a cgroup that shares out memory may hold no process
treadle-NAMESPACE-PID/     one keeper's, which belongs to its account
    keeper/                in version 2, that keeper itself
    N/                     a slot: one task at a time

A child begins in its parent's cgroup, so the keeper steps into a slot, spawns, and steps out. In version 1 only the
spawning thread moves.
"""

import os
import re
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import count
from pathlib import Path
from typing import Final

from msgspec import Struct

from treadle.model.disks import unescape_mount

_CONTROLLERS: Final[tuple[str, ...]] = ("memory", "cpu", "pids")
_AGENT_LEAF: Final = "treadle-agent"
_PROCESSES_LEAST: Final = 4096
_PROCESSES_PER_CPU: Final = 256
_PF_EXITING: Final = 4
_IDLE_SLOTS_MOST: Final = 256
_LEFT_BYTES_MOST: Final = 8 << 20


class Hierarchy(Struct, frozen=True):
    version: int
    folders: dict[str, str]  # The agent's own cgroup, for each controller that it may use. Memory is always one.


def find_hierarchy(take: bool = True) -> Hierarchy | None:
    """None where this process may not make cgroups that limit memory. To `take` version 2, it may move to a child."""
    try:
        own = _own_folders()
        if "memory" in own:
            folders = {name: own[name] for name in _CONTROLLERS if name in own and os.access(own[name], os.W_OK)}
            return Hierarchy(1, folders) if "memory" in folders else None
        if "" not in own:
            return None
        return _take_unified(Path(own[""])) if take else Hierarchy(2, {"memory": own[""]})
    except OSError:
        return None


@cache
def _own_folders() -> dict[str, str]:
    """Where this process began, by controller. Version 2 has none in its name."""
    paths: dict[str, Path] = {}
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        paths |= dict.fromkeys(controllers.split(","), Path(path))
    folders = {}
    for line in Path("/proc/self/mountinfo").read_text(errors="replace").splitlines():
        before, _, after = line.partition(" - ")
        (root, mount), (kind, _, options) = map(unescape_mount, before.split(" ")[3:5]), after.split(" ")[:3]
        for name in {"cgroup": options.split(","), "cgroup2": [""]}.get(kind, ()):
            if name in paths and paths[name].is_relative_to(root):
                folders[name] = str(mount / paths[name].relative_to(root))
    return folders


def own_values(controller: str, *names: str) -> Iterator[list[str]]:
    """The named files' contents, in this process's cgroup and in each above it."""
    with suppress(OSError, KeyError):
        own = Path(_own_folders()[controller])
        for group in (own, *own.parents):
            with suppress(OSError):
                yield [(group / name).read_text().strip() for name in names]


def _take_unified(own: Path) -> Hierarchy | None:
    offered = [name for name in _CONTROLLERS if name in (own / "cgroup.controllers").read_text().split()]
    if "memory" not in offered:
        return None
    if (own / "cgroup.procs").read_text().split() == [str(os.getpid())]:
        (own / _AGENT_LEAF).mkdir(exist_ok=True)
        (own / _AGENT_LEAF / "cgroup.procs").write_text("0")
    # The kernel refuses this where others' processes share the cgroup, and those are not ours to move.
    (own / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in offered))
    return Hierarchy(2, dict.fromkeys(offered, str(own)))


def _prefix() -> str:
    return f"treadle-{os.stat('/proc/self/ns/pid').st_ino}-"


def sweep(hierarchy: Hierarchy | None, patience: float = 0.0) -> None:
    """Removes what dead keepers have left, of any agent in this cgroup. The kernel keeps one that holds a process."""
    give_up = time.monotonic() + patience
    for folder in set(hierarchy.folders.values()) if hierarchy else ():
        for group in Path(folder).glob(f"{_prefix()}*"):
            if not _lives(group.name.rpartition("-")[2]):
                while not _remove(str(group)) and time.monotonic() < give_up:
                    time.sleep(0.005)


def _lives(pid: str) -> bool:
    try:
        os.kill(int(pid), 0)
        flags = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[6]
        return not int(flags) & _PF_EXITING
    except (ProcessLookupError, FileNotFoundError, ValueError):
        return False
    except OSError:
        return True


def _remove(path: str, folder: int | None = None) -> bool:
    """With the cgroups beneath it, which a task may have made."""
    with suppress(OSError):
        os.rmdir(path, dir_fd=folder)
        return True
    try:
        for inner, children, _, _ in os.fwalk(path, topdown=False, dir_fd=folder):
            for child in children:
                os.rmdir(f"{inner}/{child}", dir_fd=folder)
        os.rmdir(path, dir_fd=folder)
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return True


def _write(folder: int, path: str, value: object) -> None:
    file = os.open(path, os.O_WRONLY, dir_fd=folder)
    try:
        os.write(file, str(value).encode())
    finally:
        os.close(file)


def _read(folder: int, path: str) -> bytes:
    with open(os.open(path, os.O_RDONLY, dir_fd=folder), "rb", buffering=0) as file:
        return file.readall()


def _counter(text: bytes, name: bytes) -> int:
    found = re.search(rb"^%b (\d+)$" % name, text, re.MULTILINE)
    return int(found[1]) if found else 0


class KeeperGroup:
    """Make it before the keeper takes on its account. `weight` is that of one CPU, against an ordinary process."""

    def __init__(self, hierarchy: Hierarchy, uid: int, weight: float) -> None:
        self.unified = hierarchy.version == 2
        self.join_file = "cgroup.procs" if self.unified else "tasks"
        self._weight = weight
        self._weight_file = "cpu.weight" if self.unified else "cpu.shares"
        self._home = "keeper/cgroup.procs" if self.unified else "tasks"
        self._paths = {folder: f"{folder}/{_prefix()}{os.getpid()}" for folder in hierarchy.folders.values()}
        self._numbers = count(1)
        self._idle: dict[tuple[float, int], list[Slot]] = defaultdict(list)
        self._idle_count = 0
        self._busy: list[Slot] = []  # Given up, but not yet empty.
        opened = {}
        for folder, path in self._paths.items():
            _remove(path)  # A dead keeper may have had this pid.
            os.mkdir(path)
            opened[folder] = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
        self.folders = list(opened.values())
        self.of = {name: opened[folder] for name, folder in hierarchy.folders.items()}
        if self.unified:
            os.mkdir("keeper", dir_fd=self.of["memory"])
            _write(self.of["memory"], "cgroup.subtree_control", " ".join(f"+{name}" for name in self.of))
            self.step_out()
        for file in self.folders if uid != os.geteuid() else ():
            for name in (".", self.join_file, self._home, *[self._weight_file] * (file == self.of.get("cpu"))):
                os.chown(name, uid, -1, dir_fd=file)
        self.weigh(".", 1)

    def step_out(self) -> None:
        for folder in self.folders:
            _write(folder, self._home, 0)

    def weigh(self, name: str, cpus: float) -> None:
        if "cpu" in self.of:
            unit, least, most = (100, 1, 10_000) if self.unified else (1024, 2, 262_144)
            weight = min(max(round(cpus * self._weight * unit), least), most)
            _write(self.of["cpu"], f"{name}/{self._weight_file}", weight)

    def take(self, cpus: float, memory: int) -> "Slot":
        if idle := self._idle.get((cpus, memory)):
            self._idle_count -= 1
            return idle.pop()
        slot = Slot(self, str(next(self._numbers)))
        try:
            for folder in self.folders:
                os.mkdir(slot.name, dir_fd=folder)
            slot.resize(cpus, memory)
        except OSError:
            self.give_back(slot, reuse=False)
            raise
        return slot

    def give_back(self, slot: "Slot", *, reuse: bool) -> None:
        """Using a slot again costs a fraction of making one. What is still charged to it would count for the next."""
        with suppress(OSError):
            left_most = min(_LEFT_BYTES_MOST, slot.memory // 16 or _LEFT_BYTES_MOST)
            if reuse and slot.charged() <= left_most:
                if self._idle_count >= _IDLE_SLOTS_MOST:
                    self._drop_idle()
                self._idle[slot.cpus, slot.memory].append(slot)
                self._idle_count += 1
                return
        self._busy.append(slot)
        self._remove_busy()

    def _drop_idle(self) -> None:
        self._busy += [slot for slots in self._idle.values() for slot in slots]
        self._idle.clear()
        self._idle_count = 0
        self._remove_busy()

    def _remove_busy(self) -> None:
        for slot in self._busy:
            slot.close()
        self._busy = [slot for slot in self._busy if sum(not _remove(slot.name, folder) for folder in self.folders)]

    def close(self) -> None:
        """Another account's keeper cannot remove its own cgroup. The agent's `sweep` does."""
        self._drop_idle()
        for folder, path in self._paths.items():
            leaf = Path(folder, _AGENT_LEAF)
            with suppress(OSError):
                Path(leaf if self.unified and leaf.exists() else folder, "cgroup.procs").write_text("0")
            _remove(path)


class Slot:
    __slots__ = ("_group", "_oom_events", "cpus", "memory", "name")

    def __init__(self, group: KeeperGroup, name: str) -> None:
        self._group = group
        self.name = name
        self.cpus = 0.0
        self.memory = 0  # 0: no limit.
        self._oom_events: int | None = None

    def _get(self, file: str, controller: str = "memory") -> bytes:
        return _read(self._group.of[controller], f"{self.name}/{file}")

    def _set(self, file: str, value: object, controller: str = "memory") -> None:
        _write(self._group.of[controller], f"{self.name}/{file}", value)

    @property
    def processes_most(self) -> int:
        return _PROCESSES_LEAST + int(_PROCESSES_PER_CPU * self.cpus)

    def resize(self, cpus: float, memory: int) -> None:
        """Version 1 refuses a limit below what is in use."""
        if cpus != self.cpus:
            self.cpus = cpus
            self._group.weigh(self.name, cpus)
            if "pids" in self._group.of:
                self._set("pids.max", self.processes_most, "pids")
        if memory == self.memory:
            return
        # Without the second setting, a task at its limit would swap instead.
        if self._group.unified:
            self._set("memory.max", memory or "max")
            with suppress(FileNotFoundError):
                self._set("memory.swap.max", 0 if memory else "max")
        else:
            self._set("memory.limit_in_bytes", memory or -1)
            self._set("memory.swappiness", 0)
            if self._oom_events is None:
                with suppress(OSError):  # A real-time kernel refuses.
                    self._listen_for_oom()
        self.memory = memory

    def _listen_for_oom(self) -> None:
        """Version 1 counts kills whatever their cause. Only this event tells a cgroup's limit from the machine's."""
        control = os.open(f"{self.name}/memory.oom_control", os.O_RDONLY, dir_fd=self._group.of["memory"])
        try:
            self._oom_events = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
            self._set("cgroup.event_control", f"{self._oom_events} {control}")
        except OSError:
            self.close()
            raise
        finally:
            os.close(control)

    def close(self) -> None:
        if self._oom_events is not None:
            os.close(self._oom_events)
            self._oom_events = None

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Children that this thread starts inside the block begin in the slot."""
        group = self._group
        lifted = group.unified and self.memory  # The whole keeper moves, and the kernel must not pick it to kill.
        try:
            if lifted:
                self._set("memory.max", "max")
            for folder in group.folders:
                _write(folder, f"{self.name}/{group.join_file}", 0)
            yield
        finally:
            group.step_out()
            if lifted:
                self._set("memory.max", self.memory)

    def pids(self) -> list[int]:
        return [int(pid) for pid in self._get("cgroup.procs").split()]

    def charged(self) -> int:
        return int(self._get("memory.current" if self._group.unified else "memory.usage_in_bytes"))

    def resident(self) -> int:
        """Without files' cached pages, which the kernel takes back."""
        text = self._get("memory.stat")
        names = (b"anon", b"shmem") if self._group.unified else (b"total_rss", b"total_shmem")
        return sum(_counter(text, name) for name in names)

    def lost_a_process(self) -> bool:
        """To a want of memory: the slot's, or the machine's."""
        return _counter(self._get("memory.events" if self._group.unified else "memory.oom_control"), b"oom_kill") > 0

    def met_memory_limit(self) -> bool:
        if self._group.unified:
            return _counter(self._get("memory.events"), b"oom") > 0
        if self._oom_events is not None:
            try:
                os.eventfd_read(self._oom_events)
            except BlockingIOError:
                return False
        # The event comes also for the limit of a cgroup above. The peak alone may be of files' cached pages.
        return 0 < self.memory * 0.9 <= int(self._get("memory.max_usage_in_bytes"))

    def was_refused_a_process(self) -> bool:
        """For its own limit or, in version 1 and older kernels, for that of a cgroup above."""
        return "pids" in self._group.of and _counter(self._get("pids.events", "pids"), b"max") > 0

    def met_process_limit(self) -> bool:
        """False also where the kernel, before 6.1, cannot say."""
        with suppress(FileNotFoundError):
            return int(self._get("pids.peak", "pids")) >= self.processes_most
        return False
