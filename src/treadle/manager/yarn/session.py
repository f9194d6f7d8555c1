"""What one registered master has been told, and its news in YARN's form.

News is read from the stored runs, as for every master. How far a reply goes is stored in the transaction that it
waits for, so over a restart of the manager no grant or end is lost, and none comes twice.
"""

from typing import Final

from treadle.core.entities import Job
from treadle.hadoop import messages as pb
from treadle.hadoop import records
from treadle.hadoop.tokens import sign
from treadle.manager.manager import Manager
from treadle.manager.yarn.nodes import NodeBook, Stationery
from treadle.model.applications import Told
from treadle.model.jobs import MASTER_TASK, Outcome, RunRecord, RunState
from treadle.model.resources import Resources

MOST_CHANGES_IN_A_REPLY: Final = 5000


def next_response_id(response_id: int) -> int:
    return (response_id + 1) & 0x7FFFFFFF


class Session:
    def __init__(self, manager: Manager, book: NodeBook, job: Job, cursor: tuple[int, int], key_id: int) -> None:
        self.job = job
        self.attempt = job.attempt
        self.last = pb.AllocateResponse(response_id=0)
        self.newest_grant, self._change = cursor
        self.key_id = key_id  # Of the newest token for the manager that it has.
        self.resumed = cursor != (0, 0)
        self.versions: dict[int, int] = {}  # Of containers that were resized.
        self.resizing: dict[int, tuple[pb.ContainerUpdateType, Resources]] = {}
        self._manager = manager
        self._book = book
        self._stamp = manager.keyring.stamp
        self._attempt_id = records.attempt_id(self._stamp, job.id, job.attempt)
        self._nodes_serial = book.serial
        self._ring = manager.keyring.ring
        self._nodes_with_token: dict[str, str] = {}  # The address that each node had then.
        self._preempted = {run.id for run in job.runs.values() if run.outcome is Outcome.PREEMPTED}
        self._shapes: dict[tuple[object, ...], tuple[bytes, bytes]] = {}
        self._endings: dict[tuple[object, ...], pb.ContainerStatus] = {}

    def add_news(self, response: pb.AllocateResponse) -> None:
        store, job, before = self._manager.store, self.job, (self.newest_grant, self._change)
        runs, self._change = store.history.runs_changed(job.id, after=self._change, limit=MOST_CHANGES_IN_A_REPLY)
        self._renew_node_tokens(response)
        for run in runs:
            if run.task == MASTER_TASK or run.attempt != self.attempt:
                continue
            if run.state is RunState.GRANTED:
                if run.id > before[0]:
                    self.newest_grant = max(self.newest_grant, run.id)
                    self._fill(response.allocated_containers.add(), run, response)
            elif run.state is RunState.ENDED:
                if run.id <= before[0]:  # Or else it never knew this grant, and its ask has the count back.
                    self._add_ended(run, response)
            elif run.outcome is Outcome.PREEMPTED:
                self._preempted.add(run.id)
        if response.allocated_containers or response.completed_container_statuses:
            after = (self.newest_grant, self._change)
            store.applications.put_told(job.id, Told(self.attempt, response.response_id, before, after))
        self._add_resized(response)
        self._add_preempted(response)
        self._shapes.clear()
        self._endings.clear()
        response.updated_nodes.extend(self._book.updates_since(self._nodes_serial))
        self._nodes_serial = self._book.serial

    def _add_ended(self, run: RunRecord, response: pb.AllocateResponse) -> None:
        ending = (run.outcome, run.exit_code, run.message, *run.size.items())
        if (alike := self._endings.get(ending)) is None:
            alike = self._endings[ending] = records.container_status(self._stamp, run)
        alike.container_id.id = run.id
        response.completed_container_statuses.append(alike)  # It takes a copy.

    def _add_resized(self, response: pb.AllocateResponse) -> None:
        for run_id, (kind, size) in list(self.resizing.items()):
            run = self.job.runs.get(run_id)
            if run is None or run.size == size:
                del self.resizing[run_id]
            if run is not None and run.size == size:
                self.versions[run_id] = self.versions.get(run_id, 0) + 1
                container = response.updated_containers.add(update_type=kind).container
                self._fill(container, run.record(), response)
        if self.versions:
            self.versions = {run: version for run, version in self.versions.items() if run in self.job.runs}

    def _add_preempted(self, response: pb.AllocateResponse) -> None:
        """They have had their SIGTERM, and the master cannot offer others in their place."""
        self._preempted &= self.job.runs.keys()
        for run in sorted(self._preempted):
            response.preempt.strict_contract.container.add(id=pb.ContainerId(app_attempt_id=self._attempt_id, id=run))

    def _fill(self, container: pb.Container, run: RunRecord, response: pb.AllocateResponse) -> None:
        node = self._book.stationery(run.node)
        if self._nodes_with_token.get(run.node) != node.address:
            self._add_node_token(run.node, node, response)
        version = self.versions.get(run.id, 0)
        shape = (run.priority, run.request_id, version, *run.size.items())
        in_container, in_identifier = self._shapes.get(shape) or self._shapes.setdefault(
            shape, self._shared(run, version)
        )
        identifier = pb.ContainerTokenIdentifier.FromString(in_identifier + node.in_identifier)
        identifier.container_id.id = run.id
        container.MergeFromString(in_container + node.in_container)
        container.id.id = run.id
        token = container.container_token
        token.identifier = signed = identifier.SerializeToString()
        token.password = sign(node.container_key, signed)

    def _shared(self, run: RunRecord, version: int) -> tuple[bytes, bytes]:
        """What the like containers of one reply share, and their tokens."""
        now = self._manager.commits.now
        container = pb.Container(
            id=pb.ContainerId(app_attempt_id=self._attempt_id),
            resource=records.to_resource(run.size),
            priority=pb.Priority(priority=min(-run.priority, 2**31 - 1)),
            execution_type=pb.GUARANTEED,
            allocation_request_id=run.request_id,
            version=version,
        )
        identifier = pb.ContainerTokenIdentifier(
            container_id=container.id,
            app_submitter=self.job.user,
            resource=container.resource,
            expiry_time_stamp=int((now + self._manager.core.scheduler.grant_expiry) * 1000),
            rm_identifier=self._stamp,
            priority=container.priority,
            creation_time=int(now * 1000),
            container_type=pb.TASK,
            execution_type=pb.GUARANTEED,
            version=version,
            allocation_request_id=run.request_id,
        )
        return container.SerializeToString(), identifier.SerializeToString()

    def _renew_node_tokens(self, response: pb.AllocateResponse) -> None:
        """After the keys have rolled, and in the first reply, since they may have while the manager was down."""
        ring = self._manager.keyring.ring
        if ring is not self._ring or self.last.response_id == 0:
            self._ring, self._nodes_with_token = ring, {}
            known = (run for run in self.job.runs.values() if run.task != MASTER_TASK and run.id <= self.newest_grant)
            for name in dict.fromkeys(run.node.name for run in known):
                self._add_node_token(name, self._book.stationery(name), response)

    def _add_node_token(self, name: str, node: Stationery, response: pb.AllocateResponse) -> None:
        self._nodes_with_token[name] = node.address
        response.nm_tokens.add(node_id=node.id, token=node.token_for(self._attempt_id, self.job.user))
