"""A master's grants and ends, each as the bytes of a reply that holds only it. Replies that are joined are merged.

Building a message costs far more than changing a field of one, so like containers are printed from one template.
"""

from typing import Final

from treadle.core.entities import Job
from treadle.hadoop import messages as pb
from treadle.hadoop import records
from treadle.hadoop.tokens import sign
from treadle.manager.yarn.nodes import Stationery
from treadle.model.jobs import RunRecord

_MOST_KEPT: Final = 16


class _Template:
    """It serves one reply, since a message never frees the text that it once held."""

    def __init__(self, reply: bytes, identifier: bytes, now: float, expiry: float) -> None:
        self._reply = pb.AllocateResponse.FromString(reply)
        self._container = self._reply.allocated_containers[0]
        self._identifier = pb.ContainerTokenIdentifier.FromString(identifier)
        self._identifier.creation_time, self._identifier.expiry_time_stamp = int(now * 1000), int(expiry * 1000)
        self._id, self._id_in_token = self._container.id, self._identifier.container_id
        self._token = self._container.container_token
        self._node: Stationery | None = None

    def fill(self, run: int, node: Stationery) -> bytes:
        if node is not self._node:
            self._node = node
            self._container.MergeFromString(node.in_container)
            self._identifier.MergeFromString(node.in_identifier)
        self._id.id = self._id_in_token.id = run
        self._token.identifier = signed = self._identifier.SerializeToString()
        self._token.password = sign(node.container_key, signed)
        return self._reply.SerializeToString()


class Printer:
    def __init__(self, stamp: int, job: Job) -> None:
        self._stamp = stamp
        self._user = job.user
        self._attempt_id = records.attempt_id(stamp, job.id, job.attempt)
        self._shapes: dict[tuple[object, ...], tuple[bytes, bytes]] = {}
        self._templates: dict[tuple[object, ...], _Template] = {}
        self._endings: dict[tuple[object, ...], tuple[pb.AllocateResponse, pb.ContainerId]] = {}

    def end_reply(self) -> None:
        self._templates.clear()
        for kept in (self._shapes, self._endings):
            if len(kept) > _MOST_KEPT:
                kept.clear()

    def grant(self, run: RunRecord, node: Stationery, version: int, now: float, expiry: float) -> bytes:
        shape = (run.priority, run.request_id, version, *run.size.items())
        if (template := self._templates.get(shape)) is None:
            shared = self._shapes.get(shape) or self._shapes.setdefault(shape, self._shared(run, version))
            template = self._templates[shape] = _Template(*shared, now, expiry)
        return template.fill(run.id, node)

    def end(self, run: RunRecord) -> bytes:
        ending = (run.outcome, run.exit_code, run.message, run.out_of_memory, *run.size.items())
        if (alike := self._endings.get(ending)) is None:
            reply = pb.AllocateResponse(completed_container_statuses=[records.container_status(self._stamp, run)])
            alike = self._endings[ending] = reply, reply.completed_container_statuses[0].container_id
        alike[1].id = run.id
        return alike[0].SerializeToString()

    def _shared(self, run: RunRecord, version: int) -> tuple[bytes, bytes]:
        container = pb.Container(
            id=pb.ContainerId(app_attempt_id=self._attempt_id),
            resource=records.to_resource(run.size),
            priority=records.priority(-run.priority),
            container_token=pb.Token(),
            execution_type=pb.GUARANTEED,
            allocation_request_id=run.request_id,
            version=version,
        )
        identifier = pb.ContainerTokenIdentifier(
            container_id=container.id,
            app_submitter=self._user,
            resource=container.resource,
            rm_identifier=self._stamp,
            priority=container.priority,
            container_type=pb.TASK,
            execution_type=pb.GUARANTEED,
            version=version,
            allocation_request_id=run.request_id,
        )
        return pb.AllocateResponse(allocated_containers=[container]).SerializeToString(), identifier.SerializeToString()
