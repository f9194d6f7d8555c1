"""What one registered master has been told, and its news in YARN's form.

News is read from the stored runs, as for every master. How far a reply goes is stored in the transaction that it
waits for, so over a restart of the manager no grant or end is lost, and none comes twice.
"""

from treadle.core.entities import Job
from treadle.hadoop import messages as pb
from treadle.hadoop import records
from treadle.manager.manager import Manager
from treadle.manager.yarn.applications import Applications
from treadle.manager.yarn.nodes import NodeBook, Stationery
from treadle.manager.yarn.printing import Printer
from treadle.model.applications import Told
from treadle.model.jobs import MASTER_TASK, Outcome, RunRecord, RunState
from treadle.model.resources import Resources


class Session:
    def __init__(
        self,
        manager: Manager,
        applications: Applications,
        book: NodeBook,
        job: Job,
        cursor: tuple[int, int],
        key_id: int,
    ) -> None:
        self.job = job
        self.attempt = job.attempt
        self.last_id, self.last_reply = 0, pb.AllocateResponse(response_id=0).SerializeToString()
        self.newest_grant, self._change = cursor
        self.key_id = key_id  # Of the newest token for the manager that it has.
        self.resumed = self.newest_grant > 0
        self.versions: dict[int, int] = {}  # Of containers that were resized.
        self.resizing: dict[int, tuple[pb.ContainerUpdateType, Resources]] = {}
        self._manager = manager
        self._applications = applications
        self._book = book
        self._printer = Printer(manager.keyring.stamp, job)
        self._attempt_id = records.attempt_id(manager.keyring.stamp, job.id, job.attempt)
        self._nodes_serial = book.serial
        self._ring = manager.keyring.ring
        self._nodes_with_token: dict[str, str] = {}  # The address that each node had then.
        self._preempted = {run.id for run in job.runs.values() if run.outcome is Outcome.PREEMPTED}

    def complete(self, response: pb.AllocateResponse) -> bytes:
        """The reply, with the news in it."""
        store, job, before = self._manager.store, self.job, (self.newest_grant, self._change)
        runs, self._change = store.feeds.read(job.id, self._change)
        if runs:
            self._applications.count_news(job, runs, before[1], self._change)
        self._renew_node_tokens(response)
        granted, printed = [], []
        for run in runs:
            if run.task == MASTER_TASK or run.attempt != self.attempt:
                continue
            if run.state is RunState.GRANTED:
                if run.id > before[0]:
                    granted.append(run)
            elif run.state is RunState.ENDED:
                if run.id <= before[0]:  # Or else it never knew this grant, and its ask has the count back.
                    printed.append(self._printer.end(run))
            elif run.outcome is Outcome.PREEMPTED:
                self._preempted.add(run.id)
        if granted:
            self.newest_grant = max([run.id for run in granted])
            printed += self._grants(granted, response)
        if printed:
            after = (self.newest_grant, self._change)
            store.applications.put_told(job.id, Told(self.attempt, response.response_id, before, after))
        if self.resizing or self.versions:
            self._add_resized(response)
        if self._preempted:
            self._add_preempted(response)
        if self._nodes_serial != self._book.serial:
            response.updated_nodes.extend(self._book.updates_since(self._nodes_serial))
            self._nodes_serial = self._book.serial
        self._printer.end_reply()
        self.last_id, self.last_reply = response.response_id, b"".join([response.SerializeToString(), *printed])
        return self.last_reply

    def _add_resized(self, response: pb.AllocateResponse) -> None:
        for run_id, (kind, size) in list(self.resizing.items()):
            run = self.job.runs.get(run_id)
            if run is None or run.size == size:
                del self.resizing[run_id]
            if run is not None and run.size == size:
                self.versions[run_id] = self.versions.get(run_id, 0) + 1
                (printed,) = self._grants([run.record()], response)
                (container,) = pb.AllocateResponse.FromString(printed).allocated_containers
                response.updated_containers.add(update_type=kind, container=container)
        if self.versions:
            self.versions = {run: version for run, version in self.versions.items() if run in self.job.runs}

    def _add_preempted(self, response: pb.AllocateResponse) -> None:
        """They have had their SIGTERM, and the master cannot offer others in their place."""
        self._preempted &= self.job.runs.keys()
        for run in sorted(self._preempted):
            response.preempt.strict_contract.container.add(id=pb.ContainerId(app_attempt_id=self._attempt_id, id=run))

    def _grants(self, runs: list[RunRecord], response: pb.AllocateResponse) -> list[bytes]:
        """The tokens for nodes that are new to the master go into `response`."""
        now = self._manager.commits.now
        expiry = now + self._manager.core.scheduler.grant_expiry
        nodes = {name: self._book.stationery(name) for name in {run.node for run in runs}}
        for name, node in nodes.items():
            if self._nodes_with_token.get(name) != node.address:
                self._add_node_token(name, node, response)
        return [self._printer.grant(run, nodes[run.node], self.versions.get(run.id, 0), now, expiry) for run in runs]

    def _renew_node_tokens(self, response: pb.AllocateResponse) -> None:
        """After the keys have rolled, and in the first reply, since they may have while the manager was down."""
        ring = self._manager.keyring.ring
        if ring is not self._ring or self.last_id == 0:
            self._ring, self._nodes_with_token = ring, {}
            known = (run for run in self.job.runs.values() if run.task != MASTER_TASK and run.id <= self.newest_grant)
            for name in dict.fromkeys(run.node.name for run in known):
                self._add_node_token(name, self._book.stationery(name), response)

    def _add_node_token(self, name: str, node: Stationery, response: pb.AllocateResponse) -> None:
        self._nodes_with_token[name] = node.address
        response.nm_tokens.add(node_id=node.id, token=node.token_for(self._attempt_id, self.job.user))
