"""A node: the agent's real link, between a model of its socket loop and a model of its keeper."""

import asyncio
from dataclasses import dataclass

from tests.faults.virtual import Pipe
from treadle.agent.keeper.protocol import Holding
from treadle.agent.link import AgentLink
from treadle.model import link as said
from treadle.model.nodes import NodeSpec

CPUS = 3
ACCOUNT = 1000
PING_TIMEOUT = 40
KEEPER_DIED = "Its keeper died."


@dataclass
class Process:
    run: int
    job: int
    name: str  # The job's, which is never given out twice.
    task: int
    cpus: float
    status: int
    alive: bool = True
    paused: bool = False
    overdue: bool = False
    doomed: bool = False  # It has had SIGKILL.
    stopped: bool = False


class Keeper:
    def __init__(self, world):
        self.world = world
        self.journal = {}
        self.processes = {}
        self.orders = self._news = None

    def connect(self, hear):
        world, launches = self.world, {}
        if self.orders:
            self.orders.close(abruptly=True)
        orders = self.orders = Pipe(
            world.dice, lambda batch: batch and self.orders is orders and self._obey(batch, launches), world.near
        )
        news = self._news = Pipe(world.dice, lambda item: item and self._news is news and hear(item), world.near)
        return Holding(list(self.processes), [exited for exited in self.journal.values() if exited])

    def die(self):
        """The next one kills its tasks."""
        self.orders = self._news = None
        for process in list(self.processes.values()):
            self._end(process, None)

    def _obey(self, batch, launches):
        later = self.world.loop.call_later
        for order in batch:
            process = self.processes.get(getattr(order, "run", None))
            match order:
                case said.Define():
                    launches[order.job] = order.launch
                case said.Undefine():
                    launches.pop(order.job, None)
                case said.Start() if order.run not in self.journal:
                    name, seconds, status = launches[order.job].command
                    process = Process(order.run, order.job, name, order.task, order.cpus, int(status))
                    self.world.promises.on_start(process)
                    self.journal[order.run], self.processes[order.run] = None, process
                    later(float(seconds) * self.world.dice.uniform(0.5, 1), self._finish, process)
                case said.Stop() if process:
                    process.doomed, process.stopped = process.doomed or not order.grace, True
                    status = 143 if process.run % 2 else 0  # Some save their work, and exit with 0.
                    later(order.grace * self.world.dice.choice([0.1, 1]) + 0.01, self._end, process, status)
                case said.Suspend() if process:
                    process.paused = order.suspended
                    if process.overdue:
                        self._finish(process)
                case said.Forget():
                    self.journal = {run: end for run, end in self.journal.items() if not (end and run in order.runs)}
        self.world.promises.on_load(self.processes.values(), CPUS)

    def _finish(self, process):
        process.overdue = True
        if not process.paused:
            self._end(process, process.status)

    def _end(self, process, status):
        if process.alive:
            process.alive, process.status = False, status
            del self.processes[process.run]
            exited = self.journal[process.run] = said.Exited(
                process.run, status, KEEPER_DIED if status is None else None, stopped=process.stopped
            )
            if self._news:
                self._news.send(exited)


class Machine:
    def __init__(self, world, name):
        self.world = world
        self.name = name
        self.keeper = Keeper(world)
        self.cut_off_until = 0
        self._boots = self._epoch = 0
        self._link = self._up = self._inbox = self._agent = None
        self.restart_agent(after=0)

    def restart_agent(self, after):
        if self._agent:
            self._agent.cancel()
        self._close_socket()
        self._link = None
        self._agent = self.world.spawn(self._stay_connected(after))

    def restart_keeper(self):
        self.keeper.die()
        if self._link:
            self._link.keeper_gone(ACCOUNT)
            self._hear(self.keeper.connect(self._hear))

    def reboot(self, after):
        self._boots += 1
        self.keeper.die()
        if self.world.dice.random() < 0.5:  # It was never synced.
            self.keeper.journal.clear()
        self.restart_agent(after)

    def hang_up(self):
        if self._up:
            self._inbox.put_nowait(None)

    def partition(self, seconds):
        self.cut_off_until = max(self.cut_off_until, self.world.loop.time() + seconds)
        self.world.loop.call_later(min(PING_TIMEOUT, seconds), self._miss_pings, self._inbox, seconds >= PING_TIMEOUT)

    def _miss_pings(self, inbox, missed):
        if missed and inbox is self._inbox:
            self.hang_up()

    def _close_socket(self):
        if self._up:
            self._up.close(abruptly=True)
        self._up = self._inbox = None

    def _hear(self, news):
        if self._link:
            self._link.from_keeper(ACCOUNT, news)
            self._flush()

    def _flush(self):
        link = self._link
        if orders := link.to_keepers.pop(ACCOUNT, None):
            self.keeper.orders.send(orders)
        if link.to_manager:
            self._up.send(said.encode_frame(link.to_manager))
            link.to_manager.clear()

    async def _stay_connected(self, after):
        world = self.world
        await asyncio.sleep(after)
        self._link = AgentLink(lambda user: ACCOUNT, lambda run: None)
        self._hear(self.keeper.connect(self._hear))
        while True:
            await asyncio.sleep(max(self.cut_off_until - world.loop.time(), 0) + world.dice.choice([0.01, 0.3, 2]))
            leaders = [leader for leader in world.leaders if leader.alive and leader.epoch >= self._epoch]
            if leaders and self.cut_off_until <= world.loop.time():
                await self._converse(world.dice.choice(leaders))
                self._close_socket()
                self._link.disconnected()
                self._flush()

    async def _converse(self, leader):
        world, link = self.world, self._link
        self._epoch, self._inbox = leader.epoch, asyncio.Queue()
        way = world.far, lambda: self.cut_off_until
        self._up = Pipe(world.dice, leader.accept(Pipe(world.dice, self._inbox.put_nowait, *way)), *way)
        boot = str(self._boots)
        spec = NodeSpec(name=self.name, total={"cpus": CPUS}, instance=boot, boot=boot)
        link.to_manager.append(said.Hello(said.PROTOCOL, "", self.name, spec, "127.0.0.1", *link.connected()))
        self._flush()
        self._beat(self._up)
        while (frame := await self._inbox.get()) is not None:
            for message in said.decode_from_manager(frame):
                assert not isinstance(message, said.Rejected), f"{self.name} is rejected: {message.reason}"
                if isinstance(message, said.FindPort):
                    link.to_manager.append(said.PortFound(message.run, 5000))
                elif isinstance(message, said.RunOrder):
                    link.from_manager(message)
            self._flush()

    def _beat(self, pipe):
        if pipe is self._up:
            pipe.send(said.encode_frame([]))
            self.world.loop.call_later(said.HEARTBEAT, self._beat, pipe)
