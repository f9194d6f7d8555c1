"""Puts together all that serves YARN's clients, masters, NodeManagers and administrators."""

import asyncio
from functools import partial

from treadle.core.effects import Effects
from treadle.core.entities import Run
from treadle.hadoop import ids
from treadle.hadoop.launch import for_master
from treadle.manager.manager import Manager
from treadle.manager.yarn import guarded, proxy
from treadle.manager.yarn.admin_protocol import AdminService
from treadle.manager.yarn.applications import Applications
from treadle.manager.yarn.batching import Batching
from treadle.manager.yarn.client_protocol import ClientService
from treadle.manager.yarn.labels import Labels
from treadle.manager.yarn.launcher import Launcher, without_context
from treadle.manager.yarn.lifetimes import Lifetimes
from treadle.manager.yarn.logins import Logins
from treadle.manager.yarn.master_protocol import MasterService
from treadle.manager.yarn.nodes import NodeBook
from treadle.manager.yarn.reports import Reports
from treadle.manager.yarn.tracker_protocol import TrackerService
from treadle.model.jobs import MASTER_TASK, Launch


class Front:
    def __init__(self, manager: Manager) -> None:
        self.manager = manager
        self.nodes = NodeBook(manager)
        self.applications = Applications(manager)
        self.logins = Logins(manager)
        self.reports = Reports(manager, self.applications, self.nodes, self.logins)
        self.lifetimes = Lifetimes(manager.commits)
        batching, labels = Batching(manager.commits), Labels(manager)
        self._labels = labels
        self._launcher = Launcher(manager, self.nodes, self.master_launch)
        self._tracker = TrackerService(manager, batching, self._launcher, labels)
        self._masters = MasterService(manager, self.applications, self.nodes, self.logins, batching)
        clients = ClientService(manager, self.applications, self.nodes, self.logins, self.reports, self._tracker)
        self.client_connection = partial(guarded.Connection, manager, clients)
        self.master_connection = partial(guarded.RegularConnection, manager, self._masters, batching.rounds)
        self.tracker_connection = partial(guarded.RegularConnection, manager, self._tracker, batching.rounds)
        self.admin_connection = partial(
            guarded.AdminConnection, manager, AdminService(manager, self.nodes, self.logins, labels)
        )
        self._proxy = proxy.Proxy(manager, self.applications, self.logins)
        manager.commits.on_effects = self._follow
        manager.door.on_rebuild = self._rebuilt

    def proxy_connection(self) -> asyncio.Protocol:
        return guarded.ProxyConnection(
            self.manager.limits, asyncio.StreamReader(proxy.MOST_HEAD_BYTES), self._proxy.serve
        )

    def master_launch(self, run: Run, launch: Launch) -> Launch:
        stamp, job = self.manager.keyring.stamp, run.job
        container = ids.container_text(stamp, job.id, run.attempt, run.id)
        token = self.logins.master_token(job.id, run.attempt)
        return for_master(without_context(launch), container, ids.application_text(stamp, job.id), job.submitted, token)

    def _rebuilt(self) -> None:
        self._tracker.known.clear()  # They register again, with all that was not stored.
        self._launcher.since = self.manager.commits.now
        self.applications.forget_counts()
        self._labels.forget()
        self.nodes.follow_all()
        self.lifetimes.watch_all()

    def _follow(self, effects: Effects) -> None:
        if effects.nodes:
            self.nodes.follow(effects.nodes)
        self.reports.holdings.follow(effects)
        for run in effects.launched:
            if run.task == MASTER_TASK and run.node.spec.node_manager:
                self._launcher.launch(run)
        for job in effects.jobs.values():
            self.lifetimes.watch(job)
            if job.finished is not None:
                self.applications.ended(job)
                self._masters.sessions.pop(job.id, None)
