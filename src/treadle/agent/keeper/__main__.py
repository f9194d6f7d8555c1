"""The keeper's process: its account, its signals, and its connection to the agent."""

import gc
import os
import pwd
import signal
import socket
import sys
import time
from contextlib import suppress
from math import inf
from selectors import EVENT_READ, EVENT_WRITE, DefaultSelector
from typing import Final

from msgspec import json

from treadle.agent.cgroups import KeeperGroup
from treadle.agent.keeper.limits import GUEST_NICENESS, GUEST_WEIGHT
from treadle.agent.keeper.protocol import FrameReader, KeeperSetup, decode_to_keeper, frame
from treadle.agent.keeper.tasks import Tasks, staging_programs
from treadle.agent.system import SYSTEM
from treadle.model.heap import keep_freed_memory

_TERMINATE_GRACE: Final = 5.0
_SLEEP_MOST: Final = 3600.0
_RECEIVE_BYTES: Final = 64 * 1024


class Keeper:
    def __init__(self, setup: KeeperSetup, group: KeeperGroup | None, account_env: dict[str, str]) -> None:
        self._selector = DefaultSelector()
        self._tasks = Tasks(setup, self._selector, group, account_env)
        self._agent: socket.socket | None = None
        self._frames = FrameReader(decode_to_keeper)
        self._unsent = b""
        self._awaiting_room = False

        self._listener = socket.socket(fileno=setup.listener)
        self._listener.setblocking(False)
        self._selector.register(self._listener, EVENT_READ, self._accept)

        self._signals, wakeup = os.pipe()
        os.set_blocking(wakeup, False)
        signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
        for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        self._selector.register(self._signals, EVENT_READ, self._on_signals)

    def run(self) -> None:
        """Returns when no task lives, no agent needs it, and every result is in the journal."""
        tasks = self._tasks
        self._accept()  # The agent that starts a keeper has connected already.
        while tasks.live or (self._agent and not tasks.quitting) or not (tasks.save() or tasks.quitting):
            look_at = min(tasks.trees.next_look(), tasks.tend_at, tasks.limits.look_at)
            timeout = None if look_at == inf else min(look_at - time.monotonic(), _SLEEP_MOST)
            for key, _ in self._selector.select(timeout):
                key.data()
            tasks.settle()
            self._send()

    def _on_signals(self) -> None:
        if signal.SIGTERM in os.read(self._signals, 4096):
            self._tasks.quit(_TERMINATE_GRACE)
        self._tasks.reap()

    def _accept(self) -> None:
        with suppress(BlockingIOError):
            agent, _ = self._listener.accept()
            # What the last agent sent and was not read is dropped: the greeting must be the whole truth.
            self._hang_up()
            self._agent = agent
            agent.setblocking(False)
            self._selector.register(agent, EVENT_READ, self._receive)
            self._tasks.settle()
            self._unsent = frame([self._tasks.greet()])
            self._send()

    def _receive(self) -> None:
        if self._agent is None:
            return
        try:
            data = self._agent.recv(_RECEIVE_BYTES)
        except BlockingIOError:
            return
        except ConnectionError:
            data = b""
        if data:
            self._tasks.obey(self._frames.feed(data))
        else:
            self._hang_up()

    def _send(self) -> None:
        if self._agent is None:
            return
        try:
            while self._unsent or (news := self._tasks.take_news()):
                self._unsent = self._unsent or frame(news)
                self._unsent = self._unsent[self._agent.send(self._unsent) :]
        except BlockingIOError:
            pass
        except ConnectionError:
            self._hang_up()
            return
        if self._awaiting_room != bool(self._unsent):
            self._awaiting_room = bool(self._unsent)
            self._selector.modify(self._agent, EVENT_READ | (EVENT_WRITE if self._unsent else 0), self._receive)

    def _hang_up(self) -> None:
        if self._agent is not None:
            self._selector.unregister(self._agent)
            self._agent.close()
        self._agent, self._frames, self._unsent, self._awaiting_room = None, FrameReader(decode_to_keeper), b"", False


def become(uid: int) -> dict[str, str]:
    """Takes on the account for good, and returns the variables that describe it.

    All imports must come before this, since the account may be unable to read where Python is installed.
    """
    try:
        account = pwd.getpwuid(uid)
    except KeyError:  # A container's user may have no name, and a deleted user's results must still be collected.
        account = None
    if uid != os.geteuid():
        staging_programs()
        gid = account.pw_gid if account else uid
        os.setgroups(os.getgrouplist(account.pw_name, gid) if account else [])
        os.setgid(gid)
        os.setuid(uid)
    return {"HOME": account.pw_dir, "USER": account.pw_name, "LOGNAME": account.pw_name} if account else {"HOME": "/"}


def main() -> None:
    setup = json.decode(sys.argv[1], type=KeeperSetup)
    for file in (setup.listener, setup.logs, *setup.journals, *setup.held):
        os.set_inheritable(file, False)
    keep_freed_memory()
    SYSTEM.leave_real_time()  # Before any thread starts: on Linux each has its own policy and niceness.
    if setup.guest:
        os.nice(GUEST_NICENESS)
    group = None
    if setup.cgroups:
        try:
            group = KeeperGroup(setup.cgroups, setup.uid, GUEST_WEIGHT if setup.guest else 1)
        except OSError as error:
            print(f"Cannot make cgroups, so memory is watched instead: {error}", file=sys.stderr, flush=True)
    SYSTEM.adopt_orphans()
    os.chdir("/")
    keeper = Keeper(setup, group, become(setup.uid))
    gc.freeze()
    keeper.run()
    if group:
        group.close()
    os._exit(0)  # The agent's connection closes only now, so its end means that the keeper is gone.


if __name__ == "__main__":
    main()
