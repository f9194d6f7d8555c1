"""One seed: a small cluster, its users, two minutes of faults, and then calm."""

import asyncio
import logging
import random
import tempfile
from collections import Counter
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from unittest.mock import patch

from tests.faults.leader import DISK_FAULTS, Crash, Disk, Leader
from tests.faults.machine import Machine
from tests.faults.promises import Broken, Promises
from tests.faults.virtual import VirtualLoop
from treadle.config.load import load_settings
from treadle.core import invariants, views
from treadle.manager import collector, commit, jobs
from treadle.manager.identity import Identity, Kind
from treadle.model import events
from treadle.model.api import SubmitRequest, Unavailable
from treadle.model.errors import NotFound, Refused
from treadle.model.jobs import JobSpec, Launch
from treadle.model.nodes import NodeChanges
from treadle.store import backlog, opening
from treadle.store.store import Store

STORM = 120
CALM = 5000
SETTINGS = load_settings(Path(__file__).with_name("treadle.toml"))
OPERATOR = events.Caller("ops", operator=True)
FAULTS = [
    *["disk"] * 5,
    *["hang up"] * 3,
    *["partition", "agent"] * 2,
    "keeper",
    "reboot",
    "manager",
    "depose",
    "drain",
]


def play(seed):
    """Raises if a promise is broken. Otherwise it returns a count of what happened."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        runner = stack.enter_context(asyncio.Runner(loop_factory=VirtualLoop))
        for module in (commit, collector):
            stack.enter_context(patch.object(module, "time", runner.get_loop()))
        stack.enter_context(patch.object(opening, "Sqlite", Disk))
        stack.enter_context(patch.object(backlog, "RUNS_OF_A_JOB", 4))  # So that faults strike while jobs are filed.
        with closing(Store(folder / "store/db")) as store, store.transaction():
            store.put_settings(SETTINGS)
        reader = stack.enter_context(closing(Store(store.location, read_only=True)))
        world = World(seed, folder, runner.get_loop(), reader)
        stack.enter_context(patch.object(commit, "log", world.log))
        stack.enter_context(patch.object(logging.getLogger("treadle.events"), "disabled", True))
        stack.callback(world.close)
        try:
            runner.run(world.run())
        except Exception as error:
            error.add_note(f"Replay it with: python -m tests.faults {seed} {seed + 1}")
            raise
        return world.seen


class World:
    def __init__(self, seed, folder, loop, store):
        self.dice = random.Random(seed)
        self.folder = folder
        self.loop = loop
        self.store = store
        self.promises = Promises(store)
        self.seen = Counter()
        self.leaders = []
        self.machines = []
        self.log = logging.Logger("commits")
        self.log.addFilter(self._on_failed_commit)
        self._stormy = True
        self._errors = []
        loop.set_exception_handler(lambda _, news: self.fail(news.get("exception") or RuntimeError(news)))

    def near(self):
        return (0.001, 0.001, 0.3)

    def far(self):
        return (0.001, 0.01, 0.01, 0.1, 0.1, 0.5, 4) if self._stormy else (0.001,)

    def fail(self, error):
        if not isinstance(error, Crash):
            self._errors.append(error)

    def _on_failed_commit(self, record):
        """The commit loop survives a bug by rebuilding its core, which must not hide the bug."""
        if record.exc_info and "disk I/O" not in str(record.exc_info[1]):
            self.fail(record.exc_info[1])

    def spawn(self, work):
        task = self.loop.create_task(work)
        task.add_done_callback(lambda _: task.cancelled() or not task.exception() or self.fail(task.exception()))
        return task

    async def run(self):
        dice = self.dice
        self.leaders.append(Leader(self))
        self.machines = [Machine(self, f"n{number}") for number in range(dice.randint(2, 3))]
        users = [self.spawn(self._user(f"job{number}")) for number in range(dice.randint(4, 10))]
        # Some seeds leave faults out: each restart of the manager, for one, keeps silent nodes from expiring.
        faults = dice.choice([FAULTS, FAULTS, dice.sample(FAULTS, 3), ["partition", "agent", "hang up"]])
        users += [self.spawn(self._fault(dice.choice(faults))) for _ in range(dice.randint(4, 30))]
        began = self.loop.time()
        while self._stormy or not all(user.done() for user in users) or not self._is_idle():
            await asyncio.sleep(dice.uniform(1, 6) if self._stormy else 20)
            if self._errors:
                raise self._errors[0]
            self._stormy = self.loop.time() < began + STORM
            if not self.leaders[-1].alive:
                self.leaders.append(Leader(self))
            core = self.leaders[-1].manager.core
            if dice.random() < 0.2:
                invariants.check(core)
            if self.loop.time() > began + STORM + CALM:
                left = [views.job_info(core, job) for job in core.jobs], [each.keeper.journal for each in self.machines]
                raise Broken(f"all ends once the faults stop: {left}")
        self.promises.at_end(self.seen)

    def close(self):
        for leader in self.leaders:
            leader.manager.commits.stop()
            leader.disk.close()

    def _is_idle(self):
        leader = self.leaders[-1]
        return leader.alive and not leader.manager.core.jobs and not any(each.keeper.journal for each in self.machines)

    async def _ask(self, request):
        """As a client does: again and again, of any manager, and also when only the answer was lost."""
        while True:
            if leaders := [leader for leader in self.leaders if leader.alive]:
                leader = self.dice.choice(leaders)
                try:
                    async with asyncio.timeout(10):
                        answer = await request(leader.manager)
                    if leader.alive and self.dice.random() < 0.8:
                        return answer
                except (Unavailable, TimeoutError):
                    pass
                except (Refused, NotFound):
                    if leader is self.leaders[-1]:  # A real lease silences a deposed leader, whose view is old.
                        raise
            await asyncio.sleep(self.dice.choice([0.01, 1, 3]))

    async def _apply(self, event, *fields):
        def request(manager):
            return manager.commits.change(lambda: manager.core.apply(event(manager.commits.now, OPERATOR, *fields)))

        with suppress(Refused, NotFound):  # The job has ended, or an earlier try got through.
            await self._ask(request)

    async def _user(self, name):
        dice = self.dice
        gang = dice.random() < 0.25
        spec = self.promises.specs[name] = JobSpec(
            name=name,
            queue=dice.choice("ab"),
            size={"cpus": 1 if gang else dice.choice([1, 1, 2])},
            tasks=dice.choice([2, 3] if gang else [1, 1, 3, 7]),
            gang=gang,
            retries=dice.choice([0, 0, 1, 2]),
            time_limit=dice.choice([None, None, None, 30, 200]),
        )
        seconds = dice.choice(["0.1", "3", "20", "90"] if spec.tasks > 1 else ["0.1", "20", "250", "250"])
        launch = Launch(command=(name, seconds, dice.choice("000001")))
        request, who = SubmitRequest(spec, launch, key=name), Identity(Kind.USER, events.Caller(dice.choice("uv")))
        await asyncio.sleep(dice.uniform(0, STORM * 0.7))
        while True:
            with suppress(Refused):  # Too large for the nodes that have joined so far.
                job = (await self._ask(lambda manager: jobs.submit(manager, who, request))).id
                break
            await asyncio.sleep(5)
        self.promises.on_accepted(name, job)
        await asyncio.sleep(dice.choice([0, 0.1, 5, 30]))
        match dice.choice(["kill", "suspend", "repeat", None, None]):
            case "kill":
                self.promises.killed.add(name)
                await self._apply(events.Kill, job)
            case "suspend":
                await self._apply(events.Suspend, job)
                await asyncio.sleep(dice.choice([0, 1, 20]))
                await self._apply(events.Resume, job)
            case "repeat":
                self.promises.on_accepted(name, (await self._ask(lambda m: jobs.submit(m, who, request))).id)

    async def _fault(self, kind):
        dice = self.dice
        await asyncio.sleep(dice.uniform(0, STORM))
        leader, machine = self.leaders[-1], dice.choice(self.machines)
        self.seen[kind] += 1
        match kind:
            case "disk":
                leader.disk.fault, leader.disk.writes_until_fault = dice.choice(DISK_FAULTS), dice.randrange(6)
            case "hang up":
                for _ in range(dice.randint(1, 4)):
                    machine.hang_up()
                    await asyncio.sleep(dice.choice([0.05, 0.5, 3]))
            case "partition":
                for each in dice.choice([[machine], [machine], self.machines]):
                    each.partition(dice.choice([2, 20, 50, 130]))
            case "agent":
                machine.restart_agent(after=dice.choice([0, 0, 5, 70]))
            case "keeper":
                machine.restart_keeper()
            case "reboot":
                machine.reboot(after=dice.choice([1, 20, 70]))
            case "manager":
                leader.die()
            case "depose":  # It goes on for longer than its lease would let it, so that only the store stops it.
                self.leaders.append(Leader(self))
                self.loop.call_later(dice.choice([1, 20]), leader.die)
            case "drain":
                await self._apply(events.ChangeNode, machine.name, NodeChanges(drained=True), dice.choice([0, 5]))
                await asyncio.sleep(10)
                await self._apply(events.ChangeNode, machine.name, NodeChanges(drained=False))
