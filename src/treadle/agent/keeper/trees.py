"""Finds all of a run's processes, signals them, and says when they are gone."""

import os
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from math import inf
from signal import SIGCONT, SIGKILL, SIGSTOP, SIGTERM
from typing import Final

from treadle.agent.system import SYSTEM, Process

LEFTOVER_PATIENCE: Final = 0.2
"""What a task leaves behind may first finish by itself, as the `tee` of `exec > >(tee log)` does."""
LEFTOVER_GRACE: Final = 1.0

_POLL_LEAST: Final = 0.005
_POLL_MOST: Final = 1.0
_REST_PER_LOOK: Final = 3  # Looks at all processes take at most a quarter of the keeper's time.


class Tree:
    """What is still to be done to one run's processes."""

    __slots__ = ("frozen", "group_first", "kill_at", "leader", "main_gone_at", "owes_term", "suspended", "term_at")

    def __init__(self, leader: int | None, group_first: bool) -> None:
        self.leader = leader  # The main process, whose id is also that of its session and its group.
        self.group_first = group_first  # Other groups get their SIGTERM only once the main one is gone.
        self.owes_term = False
        self.main_gone_at = inf
        self.term_at = inf
        self.kill_at = inf
        self.suspended = False
        self.frozen: frozenset[int] = frozenset()

    def stop(self, term_at: float, kill_at: float) -> None:
        if self.kill_at == inf:
            self.term_at = term_at
        self.kill_at = min(self.kill_at, kill_at)
        self.suspended = False

    def act(self, members: list[Process], now: float) -> float:
        """Sends the signals that are due, and returns when to look again."""
        if not any(member.session == self.leader for member in members) and self.main_gone_at <= now:
            self.leader = None  # The kernel may now give that id to a stranger.
        if now >= self.kill_at:
            self._signal(members, SIGKILL)
        elif now >= self.term_at:
            first = (self.group_first and self._main_group(members)) or members
            self._signal(first, SIGTERM)
            self._signal(members, SIGCONT)
            self.term_at, self.frozen, self.owes_term = inf, frozenset(), len(first) < len(members)
        elif self.owes_term and not self._main_group(members):
            self._signal(members, SIGTERM)
            self.owes_term = False
        elif self.suspended:
            if fresh := [member for member in members if member.pid not in self.frozen]:
                self._signal(fresh, SIGSTOP)
                self.frozen |= {member.pid for member in fresh}
                return now  # One of them may have forked meanwhile.
        elif self.frozen:
            self._signal(members, SIGCONT)
            self.frozen = frozenset()
        waited = now - min(self.main_gone_at, self.kill_at)
        poll_at = now + min(max(waited / 4, _POLL_LEAST), _POLL_MOST) if waited >= 0 else inf
        return poll_at if now >= self.kill_at else min(self.term_at, self.kill_at, poll_at)

    def _main_group(self, members: list[Process]) -> list[Process]:
        return [member for member in members if member.group == self.leader]

    def _signal(self, members: list[Process], number: int) -> None:
        # A signal to the group also reaches a child that is being forked. Each process gets it once.
        if self.leader is not None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.leader, number)
        for member in members:
            if member.group != self.leader:
                with suppress(ProcessLookupError, PermissionError):
                    os.kill(member.pid, number)


class Trees:
    def __init__(self, mark_base: int, pids_in_cgroup: Callable[[int], list[int]]) -> None:
        self.mark_base = mark_base
        self._pids_in_cgroup = pids_in_cgroup
        self._trees: dict[int, Tree] = {}
        self._due: dict[int, float] = {}
        self._rested_at = 0.0

    def __contains__(self, run: int) -> bool:
        return run in self._trees

    def add(self, run: int, leader: int | None, group_first: bool = False) -> None:
        self._trees[run] = Tree(leader, group_first)

    def remove(self, run: int) -> None:
        self._trees.pop(run, None)
        self._due.pop(run, None)

    def members(self) -> dict[int, list[Process]]:
        return self._find_members()[0]

    def stop(self, run: int, grace: float) -> None:
        if tree := self._trees.get(run):
            now = self._due[run] = time.monotonic()
            tree.stop(now, now + grace)

    def suspend(self, run: int, suspended: bool) -> None:
        tree = self._trees.get(run)
        if tree and tree.suspended != suspended and tree.kill_at == inf:
            tree.suspended = suspended
            self._due[run] = time.monotonic()

    def main_gone(self, run: int) -> None:
        tree = self._trees[run]
        now = self._due[run] = tree.main_gone_at = time.monotonic()
        if tree.kill_at == inf:
            tree.stop(now + LEFTOVER_PATIENCE, now + LEFTOVER_PATIENCE + LEFTOVER_GRACE)

    def orphan_gone(self) -> None:
        """It may have been the last of some tree."""
        self._due.update({run: 0.0 for run in self._due if self._trees[run].main_gone_at < inf})

    def next_look(self) -> float:
        return max(self._rested_at, min(self._due.values())) if self._due else inf

    def look(self) -> list[int]:
        """Does what is due, and returns the runs whose processes are all gone."""
        if not self._due or (now := time.monotonic()) < self.next_look():
            return []
        began = time.thread_time()
        members, strays = self._find_members()
        self._rested_at = now + (time.thread_time() - began) * (1 + _REST_PER_LOOK)
        for run in self._due if strays else ():
            inside = set(self._pids_in_cgroup(run))
            members[run] += [stray for stray in strays if stray.pid in inside]
            strays = [stray for stray in strays if stray.pid not in inside]
        # With no cgroup, an orphan that has shed its mark and its session may be any run's. It goes with the last.
        if any(tree.main_gone_at == inf for tree in self._trees.values()):
            strays = []
        gone = []
        for run in list(self._due):
            tree, processes = self._trees[run], members[run] + strays
            if not processes and tree.main_gone_at < inf:
                gone.append(run)
            elif (due := tree.act(processes, now)) < inf:
                self._due[run] = due
            else:
                del self._due[run]
        return gone

    def _find_members(self) -> tuple[dict[int, list[Process]], list[Process]]:
        """Each run's processes, parents first, and the keeper's descendants that belong to no run."""
        keeper = os.getpid()
        processes = {process.pid: process for process in SYSTEM.processes()}
        children = defaultdict(list)
        for process in processes.values():
            has_parent = process.parent in processes and process.parent != process.pid
            children[process.parent if has_parent else None].append(process)
        by_session = {tree.leader: run for run, tree in self._trees.items()}
        members: dict[int, list[Process]] = defaultdict(list)
        strays = []
        walk: list[tuple[Process, int | None, bool]] = [(process, None, False) for process in children[None]]
        for process, run, is_descendant in walk:
            if run is None and process.pid != keeper:
                marked = None if process.mark is None else process.mark - self.mark_base
                run = marked if marked in self._trees else by_session.get(process.session)
            if run is not None:
                members[run].append(process)
            elif is_descendant:
                strays.append(process)
            walk += [(child, run, is_descendant or process.pid == keeper) for child in children[process.pid]]
        return members, strays
