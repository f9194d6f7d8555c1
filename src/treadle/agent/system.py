"""Every call that only Linux has, apart from cgroups.py, and a portable stand-in for each.

TREADLE_PORTABLE=1 picks the stand-in on Linux too, so that it can be tested there.
"""

import ctypes
import mmap
import os
import re
import resource
import signal
import sys
from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import Final, NamedTuple

from treadle.agent.cgroups import own_values

_MARK_VARIABLE: Final = "TREADLE_MARK"
_PR_SET_CHILD_SUBREAPER: Final = 36
_RLIMIT_LOCKS: Final = 10
_WNOTHREAD: Final = 0x20000000
_LISTINGS_MOST: Final = 8
_CHILD_SIGNAL: Final = (signal.SIGCHLD,)


class Process(NamedTuple):
    pid: int
    parent: int
    group: int
    session: int
    mark: int | None  # A number that it inherited from the task that it belongs to.


class Ended(NamedTuple):
    """A child that has been reaped. Its use includes that of the children that it waited for."""

    pid: int
    exit_code: int
    cpu_seconds: float
    peak_memory: int  # Of the largest one.
    mark: int | None


def _ended(pid: int, status: int, usage: resource.struct_rusage, mark: int | None = None) -> Ended:
    code, unit = os.waitstatus_to_exitcode(status), 1 if sys.platform == "darwin" else 1024
    return Ended(pid, code if code >= 0 else 128 - code, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit, mark)


class Portable:
    """Marks travel in the environment, and every task's end costs a look at all processes."""

    def boot_id(self) -> str:
        # The boot time moves when the clock is set, which would lose every run. Keepers' journals notice a reboot.
        return ""

    def cpus(self) -> float:
        return os.cpu_count() or 1

    def memory(self) -> int:
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")

    def available_memory(self) -> int:
        import psutil

        return psutil.virtual_memory().available

    def resident(self, pid: int) -> int:
        """Bytes of memory that a process holds, or 0 if that cannot be read."""
        import psutil

        with suppress(psutil.Error):
            return psutil.Process(pid).memory_info().rss
        return 0

    def resident_share(self, pid: int) -> int:
        """Slower, but pages that several processes hold are not counted twice."""
        import psutil

        with suppress(psutil.Error):
            return psutil.Process(pid).memory_full_info().uss
        return 0

    def borrows_memory(self, process: Process) -> bool:
        """Until its exec, a child of vfork or posix_spawn runs in its parent's memory, and reports all of that."""
        before, own, after = map(self._memory_sizes, (process.parent, process.pid, process.parent))
        return own is not None and own in (before, after)  # A fork differs at once, in its pages of files.

    def _memory_sizes(self, pid: int) -> object:
        import psutil

        with suppress(psutil.Error):
            return psutil.Process(pid).memory_info()
        return None

    def surroundings(self, pid: int) -> tuple[dict[bytes, bytes], bytes]:
        """A process's environment and folder."""
        import psutil

        try:
            env, folder = psutil.Process(pid).environ(), psutil.Process(pid).cwd()
        except psutil.Error as error:
            raise OSError(0, str(error)) from None
        return {os.fsencode(name): os.fsencode(value) for name, value in env.items()}, os.fsencode(folder)

    def lower_session(self, pid: int, niceness: int) -> bool:
        """Makes a niceness count against other sessions too. False: try again later."""
        return True

    def free_start(self, path: Path, size: int) -> None:
        """Gives back the room of a file's first bytes, which then read as zeros. Its writer notices nothing."""

    def leave_real_time(self) -> None:
        """Tasks would inherit such a policy. They could starve the machine, and a new CPU cgroup may refuse them."""

    def reap(self, known: Container[int]) -> Iterator[Ended]:
        """The children that have ended. Those that are not `known` come with their marks, if those can be read."""
        with suppress(ChildProcessError):
            while (child := os.wait4(-1, os.WNOHANG))[0]:
                yield _ended(*child)

    def adopt_orphans(self) -> None:
        """Makes this process the parent of each descendant that loses its own. Call it on the main thread."""
        self._pids()  # Loads psutil while the keeper can still read where it is installed.

    def may_have_orphans(self) -> bool:
        """False proves that the children that have ended left nothing behind."""
        return True

    def spawning(self, spawn_all: Callable[[], None]) -> None:
        """Children must be started within such a call."""
        spawn_all()

    def mark_next_child(self, mark: int, env: dict[bytes, bytes]) -> None:
        env[_MARK_VARIABLE.encode()] = b"%d" % mark

    def processes(self) -> list[Process]:
        """All that live. One that forks and exits during the look is made up for by looking again."""
        found: list[Process] = []
        seen: set[int] = set()
        for _ in range(_LISTINGS_MOST):
            fresh = self._pids() - seen
            if not fresh:
                break
            seen |= fresh
            found += filter(None, map(self.process, fresh))
        return found

    def _pids(self) -> set[int]:
        import psutil  # Keepers on Linux start sooner without it.

        return set(psutil.pids())

    def process(self, pid: int) -> Process | None:
        import psutil

        with suppress(psutil.Error, OSError):
            process, mark = psutil.Process(pid), ""
            with suppress(psutil.AccessDenied):
                mark = process.environ().get(_MARK_VARIABLE, "")
            if process.status() != psutil.STATUS_ZOMBIE:
                number = int(mark) if mark.isdecimal() and len(mark) < 20 else None
                return Process(pid, process.ppid(), os.getpgid(pid), os.getsid(pid), number)
        return None


class Linux(Portable):
    """Marks travel as the soft RLIMIT_LOCKS, which no kernel since 2.4.24 enforces, and which outlasts setsid, exec and
    `env -i`.

    The kernel hands orphans to a subreaper's first thread. Children are started by a second thread, so one waitid
    that asks for the first thread's children alone tells whether any task has left something behind.
    """

    def __init__(self) -> None:
        self._own_limit = resource.getrlimit(_RLIMIT_LOCKS)
        self._calls: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._results: SimpleQueue[BaseException | None] = SimpleQueue()

    def boot_id(self) -> str:
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()

    def cpus(self) -> float:
        v2 = (text.split() for (text,) in own_values("", "cpu.max"))
        v1 = own_values("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        quotas = [round(int(quota) / int(period), 3) for quota, period in (*v2, *v1) if quota.isdigit()]
        return min([len(os.sched_getaffinity(0)), *quotas])

    def memory(self) -> int:
        limits = (*own_values("", "memory.max"), *own_values("memory", "memory.limit_in_bytes"))
        return min([super().memory(), *(int(limit) for (limit,) in limits if limit.isdigit())])

    def available_memory(self) -> int:
        v2 = own_values("", "memory.max", "memory.current", "memory.stat")
        v1 = own_values("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "memory.stat")
        rooms = [_kibibytes("/proc/meminfo", b"MemAvailable") or self.memory()]
        for limit, used, stat in (*v2, *v1):
            if limit.isdigit():  # Version 1 lists each count twice, and the second covers the cgroups beneath.
                cached = dict(re.findall(r"(?m)^(?:total_)?((?:in)?active_file) (\d+)$", stat))
                rooms.append(int(limit) - int(used) + sum(map(int, cached.values())))
        return max(min(rooms), 0)

    def resident(self, pid: int) -> int:
        return _kibibytes(f"/proc/{pid}/status", b"RssAnon|RssShmem")  # The kernel takes back files' pages.

    def resident_share(self, pid: int) -> int:
        return _kibibytes(f"/proc/{pid}/smaps_rollup", b"Pss_Anon|Pss_Shmem") or self.resident(pid)

    def _memory_sizes(self, pid: int) -> object:
        with suppress(OSError):
            return Path(f"/proc/{pid}/statm").read_bytes()
        return None

    def surroundings(self, pid: int) -> tuple[dict[bytes, bytes], bytes]:
        entries = (entry.partition(b"=") for entry in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0"))
        return {name: value for name, _, value in entries if name}, os.readlink(b"/proc/%d/cwd" % pid)

    def lower_session(self, pid: int, niceness: int) -> bool:
        try:
            Path(f"/proc/{pid}/autogroup").write_text(str(niceness))
        except OSError as error:
            return not isinstance(error, BlockingIOError)  # The kernel takes ten such changes a second.
        return True

    def free_start(self, path: Path, size: int) -> None:
        with suppress(OSError, ValueError), open(path, "r+b") as file, mmap.mmap(file.fileno(), size) as start:
            start.madvise(mmap.MADV_REMOVE)

    def leave_real_time(self) -> None:
        if os.sched_getscheduler(0) in (os.SCHED_FIFO, os.SCHED_RR):
            os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))

    def reap(self, known: Container[int]) -> Iterator[Ended]:
        with suppress(ChildProcessError):
            while child := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                mark = None
                if child.si_pid not in known:
                    with suppress(OSError):
                        mark = _read_mark(child.si_pid, os.getpid())
                yield _ended(*os.wait4(child.si_pid, 0), mark)

    def adopt_orphans(self) -> None:
        if ctypes.CDLL(None, use_errno=True).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0))):
            raise OSError(ctypes.get_errno(), "Cannot become a subreaper")
        Thread(target=self._serve_calls, daemon=True).start()

    def may_have_orphans(self) -> bool:
        try:
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT | _WNOTHREAD)
        except ChildProcessError:
            return False
        return True

    def spawning(self, spawn_all: Callable[[], None]) -> None:
        # Or each child that ends meanwhile would wake this thread, which takes the GIL from the other.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _CHILD_SIGNAL)
        self._calls.put(spawn_all)
        error = self._results.get()
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        resource.setrlimit(_RLIMIT_LOCKS, self._own_limit)
        if error:
            raise error

    def _serve_calls(self) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, _CHILD_SIGNAL)
        while True:
            try:
                self._calls.get()()
            except BaseException as error:
                self._results.put(error)
            else:
                self._results.put(None)

    def mark_next_child(self, mark: int, env: dict[bytes, bytes]) -> None:
        if self._own_limit[1] == resource.RLIM_INFINITY:
            resource.setrlimit(_RLIMIT_LOCKS, (mark, resource.RLIM_INFINITY))

    def _pids(self) -> set[int]:
        return {int(name) for name in os.listdir("/proc") if name.isdigit()}

    def process(self, pid: int) -> Process | None:
        try:
            with open(f"/proc/{pid}/stat", "rb", buffering=0) as file:
                state, parent, group, session, *rest = file.read(1024).rpartition(b")")[2].split(maxsplit=18)
            if state in b"ZX" and int(rest[13]) <= 1:  # A first thread that has exited reads as a zombie too.
                return None
            return Process(pid, int(parent), int(group), int(session), _read_mark(pid, int(parent)))
        except (OSError, ValueError):
            return None


def _kibibytes(path: str, names: bytes) -> int:
    """In bytes, the sum of these lines of a file in /proc."""
    with suppress(OSError), open(path, "rb", buffering=0) as file:
        return 1024 * sum(map(int, re.findall(rb"(?m)^(?:%b):\s+(\d+) kB" % names, file.readall())))
    return 0


def _read_mark(pid: int, parent: int) -> int | None:
    with suppress(PermissionError):
        return resource.prlimit(pid, _RLIMIT_LOCKS)[0]
    # The call is refused for an orphan that changed its ids, as ssh-agent does, and to root in most containers.
    if parent == os.getpid() or os.geteuid() == 0:
        with open(f"/proc/{pid}/limits", "rb") as file:
            soft = file.read().partition(b"Max file locks")[2].split()
        return int(soft[0]) if soft and soft[0].isdigit() else None
    return None


SYSTEM: Final = Linux() if sys.platform == "linux" and not os.environ.get("TREADLE_PORTABLE") else Portable()
