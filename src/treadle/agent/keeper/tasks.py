"""A keeper's runs, from the order to start each until its result may be forgotten."""

import os
import resource
import sys
import time
from contextlib import suppress
from functools import partial
from math import inf
from selectors import BaseSelector
from typing import Final

from treadle.agent.cgroups import KeeperGroup
from treadle.agent.keeper.journal import Journal
from treadle.agent.keeper.limits import Limits
from treadle.agent.keeper.log_files import RunLog
from treadle.agent.keeper.pipes import StandardFiles
from treadle.agent.keeper.program import CannotStart, Program, Sidecar
from treadle.agent.keeper.protocol import (
    EXIT_CANNOT_RUN,
    TASK_NOT_RUNNING,
    FromKeeper,
    Holding,
    KeeperSetup,
    Quit,
    ToKeeper,
    Watch,
    Wrote,
)
from treadle.agent.keeper.trees import Trees
from treadle.agent.system import SYSTEM, Process
from treadle.model.link import (
    Define,
    Exited,
    Forget,
    Input,
    InputTaken,
    Listening,
    Resize,
    Signal,
    Start,
    Stop,
    Stream,
    Suspend,
    Undefine,
    Visit,
)
from treadle.model.log_reading import CUT_SHORT

_FILES_PER_TASK: Final = 5
_FILES_SPARE: Final = 64
_TEND_EVERY: Final = 0.2


def staging_programs() -> tuple[type[Program], type[Program]]:
    """For a container, and for a task with files. A keeper that runs neither starts sooner without them."""
    from treadle.agent.yarn.program import ContainerProgram
    from treadle.agent.yarn.with_files import ProgramWithFiles

    return ContainerProgram, ProgramWithFiles


class Task:
    __slots__ = ("files", "log", "pid", "program", "result", "start", "stopped", "visits", "watched")

    def __init__(self, start: Start | None = None, program: Program | None = None) -> None:
        """A visit has its host's Start. A run that an earlier keeper started has none."""
        self.start = start
        self.program = program
        self.pid: int | None = None
        self.visits: tuple[int, ...] = ()
        self.files = StandardFiles()
        self.log: RunLog | None = None
        self.watched = self.stopped = False
        self.result: Exited | None = None  # Reported only when the whole tree is gone.


class Tasks:
    def __init__(
        self, setup: KeeperSetup, selector: BaseSelector, group: KeeperGroup | None, account_env: dict[str, str]
    ) -> None:
        self.live: dict[int, Task] = {}
        self.limits = Limits(setup.node, group, setup.guest)
        self.trees = Trees(setup.mark_base, self.limits.pids)
        self.quitting = False
        self.tend_at = inf
        self._sidecars: dict[int, Sidecar] = {}
        self._setup = setup
        self._selector = selector
        self._account_env = account_env
        self._files_most = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self._programs: dict[int, Program] = {}
        self._run_of_pid: dict[int, int] = {}
        self._starts: list[tuple[int, Start, Program]] = []
        self._ended: list[Exited] = []
        self._news: list[FromKeeper] = []
        self._wrote: set[int] = set()
        self._journal = Journal(setup.journals)
        self._runs = self._journal.read()
        for run in [run for run, exited in self._runs.items() if exited is None]:
            self.live[run] = Task()
            self.trees.add(run, leader=None)
            self._lose(run, f"Its keeper process on {setup.node} died, or that machine restarted.", grace=0.0)
            self.trees.main_gone(run)

    def greet(self) -> Holding:
        """Begins anew with an agent that has just connected."""
        self._programs.clear()
        self._news = [
            Listening(run, task.start.port)
            for run, task in self.live.items()
            if run > 0 and task.start and task.start.port
        ]
        return Holding(list(self.live), [exited for exited in self._runs.values() if exited])

    def obey(self, orders: list[ToKeeper]) -> None:
        defined = []
        for order in orders:
            match order:
                case Start():
                    if order.run not in self._runs and not self.quitting:
                        self._runs[order.run] = None
                        self._starts.append((order.run, order, self._programs[order.job]))
                case Visit():
                    self._start_all()
                    self._visit(order)
                case Forget():
                    for run in order.runs:
                        if self._runs.get(run):
                            del self._runs[run]
                case Define():
                    kind = staging_programs()[bool(order.launch.files)] if order.place else Program
                    self._programs[order.job] = kind(order, self._setup.node, self._account_env)
                    defined.append(order.job)
                case Undefine():
                    self._programs.pop(order.job, None)
                case Quit():
                    self._start_all()
                    self.quit(order.grace)
                case _:
                    self._start_all()
                    self._direct(order)
        self._start_all()
        for job in defined:  # The folder tells a task that printed nothing from one whose output is gone.
            with suppress(OSError):  # No output is read before the next turn, so the tasks need not wait for this.
                os.mkdir(str(job), 0o700, dir_fd=self._setup.logs)

    def _visit(self, order: Visit) -> None:
        host = self.live.get(order.host)
        try:
            if not (host and host.start and host.program and host.pid and not host.result):
                raise CannotStart(TASK_NOT_RUNNING)
            self._starts.append((order.run, host.start, host.program.visitor(host.start, host.pid, order.launch)))
            self._runs[order.run] = None
        except CannotStart as refusal:
            self._ended.append(Exited(order.run, None, refusal.message, launched=False))

    def _direct(self, order: Stop | Suspend | Resize | Signal | Input | Watch) -> None:
        task = self.live.get(order.run)
        match order:
            case Input():
                if task and task.files.input:
                    task.files.input.feed(order)
                else:
                    self._input_taken(order.run, False)
            case Stop() if task:
                task.stopped = True
                self.trees.stop(order.run, order.grace)
            case Suspend() if task:
                for run in (order.run, *task.visits):
                    self.trees.suspend(run, order.suspended)
            case Resize():
                self.limits.resize(order)
            case Signal() if task and task.pid:
                with suppress(OSError):
                    os.kill(task.pid, order.number)
            case Watch() if task:
                task.watched = order.watched
                self._note_output(order.run)  # It may have written since the agent last looked.

    def quit(self, grace: float) -> None:
        self.quitting = True
        for run in self.live:
            self._lose(run, f"The node {self._setup.node} was shut down.", grace)

    def _lose(self, run: int, message: str, grace: float) -> None:
        task = self.live[run]
        task.result = task.result or Exited(run, None, message)
        self.trees.stop(run, grace)

    def _start_all(self) -> None:
        if not self._starts:
            return
        try:
            # Record before spawning. Otherwise the next keeper would take a run that has begun for a new one.
            self._journal.append([run for run, _, _ in self._starts])
        except OSError as error:
            message = f"Cannot write to the agent's work folder on {self._setup.node}: {error.strerror}."
            self._ended += [
                Exited(run, EXIT_CANNOT_RUN, message, launched=False, node_at_fault=True) for run, _, _ in self._starts
            ]
        else:
            self._allow_files((len(self.live) + len(self._starts)) * _FILES_PER_TASK + _FILES_SPARE)
            SYSTEM.spawning(self._spawn_all)
        self._starts.clear()

    def _allow_files(self, count: int) -> None:
        # Tasks inherit this limit, and programs that use select() break above 1024, so it rises only when it must.
        if 0 <= self._files_most < count:
            hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
            self._files_most = 2 * count if hard == resource.RLIM_INFINITY else min(2 * count, hard)
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (self._files_most, hard))

    def _spawn_all(self) -> None:
        for run, start, program in self._starts:
            task = self.live[run] = Task(start, program)
            if run == start.run:
                self.limits.add(start)
            else:
                self.live[start.run].visits += (run,)
            try:
                task.pid = self._spawn(run, task, start, program)
            except CannotStart as refusal:
                task.result = Exited(
                    run, refusal.exit_code, refusal.message, launched=False, node_at_fault=refusal.node_at_fault
                )
                self._finish(run)
            else:
                self._run_of_pid[task.pid] = run
                self.trees.add(run, task.pid, program.stops_group_first)
                if start.port and run == start.run:
                    self._news.append(Listening(run, start.port))
        os.chdir("/")

    def _spawn(self, run: int, task: Task, start: Start, program: Program) -> int:
        task.log = RunLog(self._setup.logs, start.job, run, self._setup.log_bytes)
        write_log = partial(self._write_log, run, task.log)
        fed = program.has_input and (start.task <= 0 or run != start.run)
        taken = partial(self._input_taken, run) if fed else None
        try:
            theirs = task.files.open(self._selector, program.window, write_log, taken)
            if sidecar := program.sidecar(run, write_log, self._setup.log_bytes):
                self._sidecars[run], self.tend_at = sidecar, 0.0
            with self.limits.entered(start.run):
                return program.spawn(start, self.trees.mark_base + run, theirs)
        except OSError as error:
            raise CannotStart(
                f"Cannot make a task's pipes or cgroup on {self._setup.node}: {error.strerror}.", node_at_fault=True
            ) from None
        except CannotStart:
            raise
        except Exception as error:  # The account's other tasks must not be lost with their keeper.
            sys.excepthook(type(error), error, error.__traceback__)
            raise CannotStart(
                f"Treadle failed to start it on {self._setup.node}, with {type(error).__name__}. "
                f"See keepers/{self._setup.uid}.log in that agent's work folder."
            ) from None
        finally:
            task.files.close_theirs()

    def _write_log(self, run: int, log: RunLog, stream: Stream, data: bytes) -> None:
        self._note_output(run)
        log.write(stream, data)

    def _note_output(self, run: int) -> None:
        if self.live[run].watched:
            self._wrote.add(run)

    def _input_taken(self, run: int, is_open: bool) -> None:
        self._news.append(InputTaken(run, is_open))

    def reap(self) -> None:
        mains = []
        for child in SYSTEM.reap(self._run_of_pid):
            if (run := self._run_of_pid.pop(child.pid, None)) is None:
                self.trees.orphan_gone()
                if child.mark is not None:
                    self.limits.count(child.mark - self.trees.mark_base, child)
                continue
            task = self.live[run]
            task.result, task.pid = task.result or Exited(run, child.exit_code, stopped=task.stopped), None
            self.limits.count(run, child)
            mains.append(run)
        if mains:
            settle = self.trees.main_gone if SYSTEM.may_have_orphans() else self._finish
            for run in mains:
                settle(run)

    def _finish(self, run: int) -> None:
        task = self.live[run]
        assert task.result is not None
        self.trees.remove(run)
        if task.visits:  # The last of them finishes it.
            for visit in task.visits:
                self._lose(visit, "The task that it ran in has ended.", grace=0.0)
            return
        self.limits.close(task.result)
        if (error := task.files.finish()) and not task.result.message:
            task.result.message = f"{CUT_SHORT}: {self._setup.node} could not write it: {error}."
        if sidecar := self._sidecars.pop(run, None):
            sidecar.close(task.result)
        if task.log:
            task.result.silent = task.log.is_empty
            task.log.close()
        del self.live[run]
        self._ended.append(task.result)
        if task.start and (host := task.start.run) != run:
            self.live[host].visits = tuple(visit for visit in self.live[host].visits if visit != run)
            if host not in self.trees:
                self._finish(host)

    def _members_with_visits(self) -> dict[int, list[Process]]:
        members = self.trees.members()
        return {
            run: [process for each in (run, *task.visits) for process in members[each]]
            for run, task in self.live.items()
        }

    def settle(self) -> None:
        """Ends a turn of the keeper's loop: signals what is due, and records what has ended."""
        for run in self.limits.look(self._members_with_visits):
            self.trees.stop(run, 0.0)
        if gone := self.trees.look():
            self.reap()  # So that the last orphans' use is counted.
            for run in gone:
                self._finish(run)
        if self.tend_at < inf and self.tend_at <= time.monotonic():
            busy = sum(sidecar.tend() for sidecar in self._sidecars.values())
            self.tend_at = time.monotonic() + (0 if busy else _TEND_EVERY) if self._sidecars else inf
        if self._ended:
            self._runs.update({exited.run: exited for exited in self._ended})
            self._news += self._ended
            with suppress(OSError):  # On a full disk the agent still hears of it, and `save` tries again.
                self._journal.append(self._ended)
            self._ended = []
            if self._journal.overgrown:
                self.save()

    def save(self) -> bool:
        try:
            self._journal.rewrite(self._runs)
        except OSError:
            return False
        return True

    def take_news(self) -> list[FromKeeper]:
        if self._wrote:
            self._news.append(Wrote(list(self._wrote)))
            self._wrote.clear()
        news, self._news = self._news, []
        return news
