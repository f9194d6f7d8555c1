"""The agent's event loop, which joins the link to the manager's socket, the keepers and the logs."""

import asyncio
import logging
import random
import signal
import time
from contextlib import suppress
from typing import Final

from msgspec import DecodeError, structs
from websockets.asyncio.client import ClientConnection
from websockets.exceptions import WebSocketException

from treadle.agent.accounts import Accounts
from treadle.agent.cgroups import find_hierarchy
from treadle.agent.condition import Check, Monitor, checks_for
from treadle.agent.dial import Dialer, hosts_of
from treadle.agent.folder import WorkFolder
from treadle.agent.gpus import Gpus
from treadle.agent.handover import Handover
from treadle.agent.health import FailedLaunches
from treadle.agent.keeper.protocol import Watch
from treadle.agent.keepers import Keepers
from treadle.agent.link import AgentLink
from treadle.agent.logs import Logs
from treadle.agent.machine import free_port
from treadle.agent.options import AgentOptions
from treadle.agent.relay import Relay
from treadle.agent.system import SYSTEM, Linux
from treadle.agent.yarn.door import Door
from treadle.agent.yarn.scratch import Scratch
from treadle.model.errors import Refused, TreadleError
from treadle.model.link import (
    HEARTBEAT,
    PROTOCOL,
    CloseChannel,
    Collect,
    Credit,
    Define,
    Discard,
    DiscardJobs,
    FindPort,
    FromAgent,
    FromManager,
    GrantReply,
    Hello,
    NodeKeys,
    PortFound,
    Read,
    Rejected,
    Undefine,
    Welcome,
    decode_from_manager,
    encode_frame,
)
from treadle.model.nodes import NodeSpec
from treadle.model.tokens import parse_token

_RETRY_LEAST: Final = 0.02
_RETRY_MOST: Final = 10.0
_PORTS_REMEMBERED: Final = 256
_TIDY_FIRST: Final = 10.0
_TIDY_EVERY: Final = 600.0

log = logging.getLogger(__name__)


class Agent:
    _keepers: Keepers
    _monitor: Monitor

    def __init__(
        self, folder: WorkFolder, spec: NodeSpec, accounts: Accounts, dialer: Dialer, options: AgentOptions
    ) -> None:
        identity = folder.identity
        self._folder = folder
        boot = SYSTEM.boot_id()
        self._spec = structs.replace(spec, instance=f"{identity.folder}.{identity.renames}.{boot}", boot=boot)
        self._accounts = accounts
        self._dialer = dialer
        self._host = options.host
        self._options = options
        self._cgroups = find_hierarchy() if isinstance(SYSTEM, Linux) and not options.no_cgroups else None
        self._scratch = Scratch(folder, options)
        self._door = Door(folder, options.hadoop_listen, self._scratch)
        self._relay = None
        if options.user_socket and options.join:
            self._relay = Relay(options.user_socket, parse_token(options.join), lambda: dialer.address)
        self._welcomed = False
        self._has_news = asyncio.Event()
        self._link: AgentLink = AgentLink(
            accounts.uid_for, lambda run: self._logs.on_output(run), self._prepare, free_port
        )
        self._logs: Logs = Logs(
            folder, accounts.account_of, self._link.is_live, lambda run, on: self._link.direct(Watch(run, on))
        )
        self._handover = Handover(folder.logs, accounts.account_of, self._link.is_live)

    def _make_monitor(self, options: AgentOptions) -> Monitor:
        launches = FailedLaunches(users_needed=1 if self._spec.only_user else 2)
        self._link.on_result, launches.on_close = launches.note, lambda: self._monitor.look_soon()
        checks: list[Check] = [*checks_for(options, self._folder.path), launches]
        ids, base, gpus = self._spec.gpu_ids, self._folder.identity.mark_base, None
        if ids and not ids[0].isdecimal():  # Numbers stand for no hardware.
            gpus = Gpus(ids, lambda mark: self._link.is_live(mark - base), self._link.granted_gpus)
        return Monitor(self._cgroups, checks, gpus)

    async def run(self) -> None:
        main = asyncio.current_task()
        assert main is not None
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, main.cancel)
        try:
            async with asyncio.TaskGroup() as tasks:
                self._keepers = Keepers(
                    self._folder,
                    self._link,
                    tasks,
                    self._has_news.set,
                    self._cgroups,
                    self._options,
                    self._door.port_holder,
                )
                await self._keepers.recover()
                if self._accounts.own_uid != 0 or self._accounts.allow_root:  # So that the first job need not wait.
                    self._link.keepers_wanted.add(self._accounts.own_uid)
                    self._keepers.flush()
                self._monitor = self._make_monitor(self._options)
                tasks.create_task(self._monitor.watch(self._tell_manager))
                tasks.create_task(self._door.serve())
                tasks.create_task(self._keep_tidy())
                if self._relay:
                    tasks.create_task(self._relay.serve())
                await self._stay_connected(main)
        except asyncio.CancelledError:
            log.info("The agent has stopped. Its tasks go on, and the next agent on this work folder takes them over.")
        except ExceptionGroup as group:
            raise group.exceptions[0] from None

    async def _keep_tidy(self) -> None:
        await asyncio.sleep(_TIDY_FIRST)
        while True:
            with suppress(OSError):
                for question in await self._handover.old_jobs():
                    self._tell_manager(question)
            await asyncio.sleep(_TIDY_EVERY)

    async def _stay_connected(self, main: asyncio.Task[None]) -> None:
        lost_at, last_problem = time.monotonic(), ""
        while True:
            try:
                async with await self._dialer.dial() as connection:
                    await self._converse(connection)
            except (OSError, WebSocketException, DecodeError) as error:
                if main.cancelling():  # A task group that is failing swallows a cancellation.
                    raise asyncio.CancelledError from None
                if self._welcomed:
                    lost_at, self._welcomed = time.monotonic(), False
                if (problem := str(error) or type(error).__name__) != last_problem:
                    log.warning("No link to the manager at %s: %s. Trying again.", self._dialer.address, problem)
                    last_problem = problem
            # The wait grows with the outage, so a restart is noticed at once and a long outage costs little.
            await asyncio.sleep(
                min(_RETRY_LEAST + (time.monotonic() - lost_at) / 4, _RETRY_MOST) * random.uniform(0.5, 1)
            )

    async def _converse(self, connection: ClientConnection) -> None:
        own_host, manager_host = hosts_of(connection)
        identity = self._folder.identity
        host, rpc_port = self._door.announce(self._host, own_host)
        spec = structs.replace(
            self._spec, host=host, rpc_port=rpc_port, http_port=rpc_port, condition=self._monitor.report.condition
        )
        hello = Hello(PROTOCOL, identity.cluster, identity.folder, spec, manager_host, *self._link.connected())
        hello.jobs = self._scratch.jobs
        self._link.to_manager += [hello, self._monitor.report, *self._link.listening()]
        self._has_news.set()
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._send_news(connection))
                tasks.create_task(_send_heartbeats(connection))
                while True:
                    for message in decode_from_manager(await connection.recv(decode=False)):
                        self._obey(message)
                    self._keepers.flush()
                    if self._link.to_manager or self._logs.busy:
                        self._has_news.set()
        except ExceptionGroup as group:
            raise (group.subgroup(TreadleError) or group).exceptions[0] from None
        finally:
            self._logs.close_all()
            self._link.disconnected()
            self._door.disconnected()
            self._keepers.flush()

    async def _send_news(self, connection: ClientConnection) -> None:
        while True:
            await self._has_news.wait()
            self._has_news.clear()
            while self._link.to_manager or self._logs.busy:
                messages = [*self._link.to_manager, *self._logs.pump()]
                self._link.to_manager.clear()
                if messages:
                    await connection.send(encode_frame(messages))
                if self._logs.busy:
                    await asyncio.sleep(0)

    def _obey(self, message: FromManager) -> None:
        match message:
            case Read() | Credit() | CloseChannel():
                self._logs.from_manager(message)
            case Collect():
                self._link.to_manager.append(self._handover.collect(message))
            case Discard():
                self._handover.discard(message)
            case DiscardJobs():
                self._folder.logs.delete_jobs(message.jobs)
            case NodeKeys() | GrantReply():
                self._door.from_manager(message)
            case Undefine():
                self._link.from_manager(message)
                self._scratch.release(message.job)
            case FindPort():
                self._link.to_manager.append(PortFound(message.run, self._port_for(message.run)))
            case Welcome():
                self._welcomed = True
                self._door.connected(self._tell_manager)
                if self._folder.identity.cluster != message.cluster:
                    self._folder.identity.cluster = message.cluster
                    self._folder.save_identity()
                log.info("Joined %s as %s.", self._dialer.address, self._spec.name)
            case Rejected():
                raise Refused(message.reason.replace("{work_dir}", str(self._folder.path)))
            case _:
                self._link.from_manager(message)

    def _tell_manager(self, message: FromAgent) -> None:
        self._link.tell_manager(message)
        self._has_news.set()

    def _prepare(self, define: Define, uid: int) -> Define:
        if define.launch.files:
            return structs.replace(define, place=self._scratch.place(define.job, uid, {}))
        if define.launch.container is None:
            return define
        host, port = self._door.node
        if not port:
            raise Refused(f"{self._spec.name} runs no YARN applications. Start its agent with --hadoop-listen.")
        variables = {"NM_HOST": host, "NM_PORT": str(port), "NM_HTTP_PORT": str(port)}
        return structs.replace(define, place=self._scratch.place(define.job, uid, variables))

    def _port_for(self, run: int) -> int:
        ports = self._folder.identity.ports
        if run not in ports:
            ports[run] = free_port(ports.values())
            if len(ports) > _PORTS_REMEMBERED:
                del ports[min(ports)]
            self._folder.save_identity()
        return ports[run]


async def _send_heartbeats(connection: ClientConnection) -> None:
    while True:
        await asyncio.sleep(HEARTBEAT)
        await connection.send(encode_frame([]))
