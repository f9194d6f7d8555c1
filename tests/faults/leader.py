"""The real manager and store, on a database that fails and in a process that dies."""

import sqlite3
from types import SimpleNamespace

from treadle.manager.main import ManagerOptions
from treadle.manager.manager import Manager
from treadle.manager.term import Term
from treadle.manager.wire import Wire
from treadle.store.database import StoreLost
from treadle.store.sqlite import Sqlite
from treadle.store.store import Store

DISK_FAULTS = ["failed write", "failed commit", "doubtful commit", "crash in a write", "crash before", "crash after"]


class Crash(BaseException):
    """Nothing in the product may catch it."""


class Disk(Sqlite):
    """It fences a deposed leader as PostgreSQL does. `fault` strikes the next transaction that writes."""

    fault = leader = None
    writes_until_fault = 0

    def make_durable(self):
        """A commit is what survives here, so syncs would only cost time."""
        self.execute("PRAGMA synchronous = OFF")
        self.execute("PRAGMA journal_mode = MEMORY")

    def begin(self):
        self._changes_before = self.total_changes
        super().begin()

    def execute(self, query, values=()):
        if self.fault and query.startswith(("INSERT", "UPDATE", "DELETE")):
            self.writes_until_fault -= 1
            if self.writes_until_fault < 0:
                self._strike("failed write", "crash in a write")
        return self._write(super().execute, query, values)

    def executemany(self, query, rows):
        return self._write(super().executemany, query, rows)

    def _write(self, method, *arguments):
        try:
            return method(*arguments)
        except sqlite3.IntegrityError:
            self._fence()  # A deposed leader may meet its successor's rows, in a transaction that could not commit.
            raise

    def commit(self):
        if self.leader is None or self.total_changes == self._changes_before:
            return super().commit()
        self._fence()
        self._strike("failed commit", "crash before")
        super().commit()
        return self._strike("doubtful commit", "crash after")

    def _fence(self):
        if self.leader.world.leaders[-1] is not self.leader:
            self.leader.world.seen["fenced commit"] += 1
            raise StoreLost("Another manager leads now.")

    def _strike(self, error, crash):
        if self.fault in (error, crash):
            fault, self.fault = self.fault, None
            self.leader.world.seen[fault] += 1
            if fault == error:
                raise sqlite3.OperationalError("disk I/O error")
            self.leader.die()
            raise Crash


class Leader:
    def __init__(self, world):
        self.world = world
        self.epoch = len(world.leaders) + 1
        self.alive = True
        store = Store(world.store.location)
        self.manager = Manager(ManagerOptions(world.folder), store, Term(self.epoch), "http://manager", "")
        self.manager.commits.stopped.add_done_callback(self._stopped)
        self.disk = store.database
        self.disk.leader = self
        self._served = {}

    def _stopped(self, stopped):
        if (error := stopped.exception()) and not isinstance(error, StoreLost):
            self.world.fail(error)
        self.die()

    def die(self):
        self.alive = False
        self.manager.commits.stop()
        for wire, pipe in self._served.items():
            if not wire.ended.done():
                pipe.close(abruptly=True)
                wire.end()

    def accept(self, to_agent):
        """Returns what takes the agent's frames."""
        wire = Wire(self.manager.links, SimpleNamespace(send_frame=to_agent.send, abort=to_agent.close))
        wire.ended.add_done_callback(lambda _: to_agent.close())
        self._served[wire] = to_agent
        return lambda frame: wire.end() if frame is None else wire.received(frame)
