"""Puts together all that serves YARN's clients and masters."""

import asyncio
from functools import partial

from treadle.core.effects import Effects
from treadle.core.entities import Run
from treadle.hadoop import ids, server
from treadle.hadoop.launch import for_master
from treadle.manager.manager import Manager
from treadle.manager.yarn import proxy
from treadle.manager.yarn.applications import Applications
from treadle.manager.yarn.client_protocol import ClientService
from treadle.manager.yarn.lifetimes import Lifetimes
from treadle.manager.yarn.logins import Logins
from treadle.manager.yarn.master_protocol import MasterService
from treadle.manager.yarn.nodes import NodeBook
from treadle.manager.yarn.reports import Reports
from treadle.model.jobs import Launch


class Front:
    def __init__(self, manager: Manager) -> None:
        self.manager = manager
        self.nodes = NodeBook(manager)
        self.applications = Applications(manager)
        self.logins = Logins(manager)
        self.reports = Reports(manager, self.applications, self.nodes, self.logins)
        self.lifetimes = Lifetimes(manager.commits)
        self._masters = MasterService(manager, self.applications, self.nodes, self.logins)
        clients = ClientService(manager, self.applications, self.nodes, self.logins, self.reports)
        self.client_connection = partial(server.Connection, clients)
        self.master_connection = partial(server.Connection, self._masters)
        self._proxy = proxy.Proxy(manager, self.applications, self.logins)
        manager.commits.on_effects = self._follow
        manager.door.on_rebuild = self._rebuilt

    def proxy_connection(self) -> asyncio.Protocol:
        return asyncio.StreamReaderProtocol(asyncio.StreamReader(proxy.MOST_HEAD_BYTES), self._proxy.serve)

    def master_launch(self, run: Run, launch: Launch) -> Launch:
        stamp, job = self.manager.keyring.stamp, run.job
        container = ids.container_text(stamp, job.id, run.attempt, run.id)
        token = self.logins.master_token(job.id, run.attempt)
        return for_master(launch, container, ids.application_text(stamp, job.id), job.submitted, token)

    def _rebuilt(self) -> None:
        self.nodes.follow_all()
        self.lifetimes.watch_all()

    def _follow(self, effects: Effects) -> None:
        if effects.nodes:
            self.nodes.follow(effects.nodes)
        for job in effects.jobs.values():
            self.lifetimes.watch(job)
            if job.finished is not None:
                self.applications.ended(job)
                self._masters.sessions.pop(job.id, None)
