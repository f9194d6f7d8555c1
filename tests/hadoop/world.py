"""A manager in the test's own process, whose YARN services are called directly."""

import asyncio
from contextlib import asynccontextmanager, closing
from types import SimpleNamespace

from tests.hadoop.rig import ask, size
from treadle.hadoop import messages as pb
from treadle.hadoop import records
from treadle.manager.identity import Identity, Kind
from treadle.manager.main import ManagerOptions
from treadle.manager.manager import Manager
from treadle.manager.term import Term
from treadle.manager.yarn.logins import Client
from treadle.manager.yarn.master_protocol import Master
from treadle.model.events import Caller, Configure, NodeJoined, RunExited, StartGrant
from treadle.model.nodes import NodeSpec
from treadle.model.settings import QueueSettings, Settings
from treadle.store.store import Store

ADMIN = Caller("ann", operator=True)
CLIENT = Client(Identity(Kind.USER, ADMIN), "127.0.0.1")


class World:
    """A manager with no sockets. Its one master has 60 running containers for each step of the scale."""

    def __init__(self, manager):
        self.manager, self.front, self.response_id = manager, manager.door.front, 0
        self.clients = self.front.client_connection.args[1].methods
        self.masters = self.front.master_connection.args[1].methods

    async def call(self, method, **fields):
        methods, caller = (self.clients, CLIENT) if method in self.clients else (self.masters, self.master)
        kind, handler = methods[method]
        return await handler(caller, kind(**fields))

    async def apply(self, kind, *rows):
        commits = self.manager.commits
        await commits.change(lambda: [commits.core.apply(kind(commits.now, *row)) for row in rows])

    async def submit(self, queue):
        named = (await self.call("getNewApplication")).application_id
        context = {"application_id": named, "unmanaged_am": True, "queue": queue}
        await self.call("submitApplication", application_submission_context=context)
        return named

    async def allocate(self, *asks):
        reply = pb.AllocateResponse.FromString(await self.call("allocate", response_id=self.response_id, ask=asks))
        self.response_id = reply.response_id
        return [container.id.id for container in reply.allocated_containers]

    async def start(self, count):
        runs = await self.allocate(ask(count))
        while len(runs) < count:
            runs += await self.allocate()
        await self.apply(StartGrant, *((ADMIN, self.named.id, 1, run) for run in runs))
        return runs

    async def fill(self, scale):
        queues = tuple(QueueSettings(name=name) for name in ["root", *(f"root.q{n}" for n in range(5 * scale))])
        await self.apply(Configure, (ADMIN, Settings(queues=queues)))
        total = records.from_resource(size(1 << 16, 40))
        await self.apply(NodeJoined, *([NodeSpec(name=f"n{n}", total=total, rpc_port=n + 1)] for n in range(5 * scale)))
        await asyncio.gather(*(self.submit(f"q{number // 2}") for number in range(10 * scale)))
        await asyncio.gather(*(self.call("getDelegationToken") for _ in range(10 * scale)))
        self.named = await self.submit("q0")
        self.master = Master(self.named.id, 1, self.manager.keyring.ring.current, "127.0.0.1")
        await self.call("registerApplicationMaster")
        await self.apply(RunExited, *((run, 0) for run in await self.start(60 * scale)))
        self.runs = await self.start(60 * scale)
        await self.allocate()

    async def usage(self):
        reply = await self.call("getApplicationReport", application_id=self.named)
        return reply.application_report.app_resource_usage


@asynccontextmanager
async def world_at(scale, folder):
    with closing(Store(folder / str(scale) / "store")) as store:
        world = World(Manager(ManagerOptions(folder), store, Term(1), "http://manager", ""))
        world.manager.door.proxy = SimpleNamespace(host="127.0.0.1", port=1, tls=False)
        await world.fill(scale)
        yield world
        world.manager.commits.stop()
