"""All that the core knows. The other modules are functions over it."""

from __future__ import annotations

from typing import Any

from treadle.core.accounts import QueueShare, UserShare
from treadle.core.diary import Diary
from treadle.core.effects import Effects
from treadle.core.entities import Job, Node, Run
from treadle.core.lanes import Lanes
from treadle.core.pool import Pool
from treadle.core.queues import Queue, Tally
from treadle.core.timers import Timers
from treadle.model.jobs import Note
from treadle.model.nodes import DEFAULT_PARTITION
from treadle.model.settings import ROOT, Settings


class State:
    def __init__(self, settings: Settings, now: float, next_run: int, default_memory: bool) -> None:
        self.settings = settings
        self.scheduler = settings.scheduler
        self.now = now
        self.next_run = next_run
        self.serial = 0
        self.lanes = Lanes(settings.scheduler.enforced)
        self.timers = Timers()
        self.effects = Effects()
        self.jobs: dict[int, Job] = {}
        self.runs: dict[int, Run] = {}
        self.nodes: dict[str, Node] = {}
        self.nodes_expected = self.nodes_silent = 0  # These and the next are for silence.py.
        self.nodes_spared: dict[Node, None] = {}
        self.root = Queue(ROOT, None, 0)
        self.queues: dict[str, Queue] = {ROOT: self.root}
        self.queues_by_name: dict[str, dict[Queue, None]] = {}  # By the last part of the path.
        self.pools: dict[str, Pool] = {}
        self.pool_order: list[Pool] = []  # The default partition comes last, since it may borrow from the others.
        self.user_tallies: dict[str, Tally] = {}
        self.dependents: dict[int, dict[Job, None]] = {}
        self.past: dict[tuple[str, str, str], float] = {}  # By queue, user and partition. A live account knows better.
        self.used_lately: dict[UserShare, None] = {}
        self.held_otherwise: dict[Run, float] = {}  # See past_use.py. A restart forgets it.
        self.accounts_named = {"root"}  # The users whom some node treats specially.
        self.default_memory = default_memory
        self.memory_per_cpu: dict[str, float] = {}  # By partition, in bytes.
        self.ratios_changed = False
        self.lanes_divided = 0  # How many resource types the limits were worked out for.
        self.turns_behind = 0  # Calls of `schedule` in a row that went to queues' amounts.
        self.excluded_nodes = frozenset(settings.excluded_nodes)
        self.allowed_nodes = None if settings.allowed_nodes is None else frozenset(settings.allowed_nodes)
        self.to_seat: dict[Job, None] = {}  # This and the next two are for slots.py.
        self.slot_lines: dict[Tally, tuple[int, list[int]]] = {}  # The limit, and a heap of job ids.
        self.seated_under = settings
        self.diary = Diary(self.lanes)
        self.guarantees_stated = False
        self.explained: dict[Any, Any] = {}  # What `why` has counted since the last change.
        self.default_pool = self.pool(DEFAULT_PARTITION)

    def next_serial(self) -> int:
        self.serial += 1
        return self.serial

    def pool(self, name: str) -> Pool:
        pool = self.pools.get(name)
        if pool is None:
            pool = self.pools[name] = Pool(name, self.lanes)
            self.pool_order.insert(0, pool)
            for queue in self.root.walk():
                queue.shares[name] = QueueShare(pool, queue, queue.parent.shares[name] if queue.parent else None)
            pool.root = self.root.shares[name]
            pool.stale[pool.root] = None
        return pool

    def note(self, job: Job, text: str) -> None:
        self.effects.notes.append(Note(job.id, self.now, text))
