"""ApplicationMasterProtocol. A master's token names its attempt, and no call names another."""

import math
import socket
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from treadle.core.admission import require_between
from treadle.core.entities import Job
from treadle.core.headroom import headroom
from treadle.core.masters import MOST_ASKS
from treadle.core.sizes import partition_of, task_size
from treadle.hadoop import errors, ids, records, rpc, tokens
from treadle.hadoop import messages as pb
from treadle.hadoop.acls import acl_text
from treadle.hadoop.errors import RpcError
from treadle.hadoop.server import Method
from treadle.manager.manager import Manager
from treadle.manager.yarn import asks
from treadle.manager.yarn.applications import MOST_TEXT, Applications, final_state
from treadle.manager.yarn.batching import Batching
from treadle.manager.yarn.logins import Logins, address_of
from treadle.manager.yarn.nodes import NodeBook
from treadle.manager.yarn.proxy import tracking_url
from treadle.manager.yarn.session import Session
from treadle.model.applications import Registration, Told
from treadle.model.errors import Invalid, TreadleError
from treadle.model.events import Caller, FinishJob, ResizeRun, SetAsks
from treadle.model.jobs import JobProgress, JobState
from treadle.model.resources import CPUS, check_resources


class Master(NamedTuple):
    job: int
    attempt: int
    key_id: int
    address: str


class MasterService:
    protocol = rpc.MASTER_PROTOCOL

    def __init__(
        self, manager: Manager, applications: Applications, book: NodeBook, logins: Logins, batching: Batching
    ) -> None:
        self._manager = manager
        self._applications = applications
        self._book = book
        self._logins = logins
        self.sessions: dict[int, Session] = {}
        change = manager.commits.change
        self.methods: dict[str, Method] = {
            "registerApplicationMaster": (
                pb.RegisterApplicationMasterRequest,
                lambda master, request: change(lambda: self._register(master, request)),
            ),
            "allocate": (
                pb.AllocateRequest,
                lambda master, request: batching.exchange(master.job, partial(self._allocate, master, request)),
            ),
            "finishApplicationMaster": (
                pb.FinishApplicationMasterRequest,
                lambda master, request: change(lambda: self._finish(master, request)),
            ),
        }

    def password_of(self, identifier: bytes) -> bytes:
        return self._logins.signer(tokens.MASTER).password_of(identifier)

    async def log_in(self, login: rpc.Login, connection: socket.socket) -> Master:
        if login.token_identifier is None:
            raise RpcError(errors.ACCESS_DENIED, f"Only a master may call this port, with its {tokens.MASTER.name}.")
        named = self._logins.signer(tokens.MASTER).read(login.token_identifier)
        attempt = named.app_attempt_id
        return Master(attempt.application_id.id, attempt.attempt_id, named.key_id, address_of(connection))

    def _live(self, master: Master) -> Job | None:
        job = self._manager.core.jobs.get(master.job)
        if job is None or job.spec.master is None or job.ending is not None or job.attempt != master.attempt:
            return None
        return job if job.spec.master.unmanaged or (job.master_run and job.master_run.outcome is None) else None

    def _session(self, job: Job) -> Session | None:
        """A failed commit replaces the core's jobs, and then masters register again, as after a restart."""
        session = self.sessions.get(job.id)
        return session if session is not None and session.job is job and session.attempt == job.attempt else None

    def _text(self, master: Master) -> str:
        return ids.attempt_text(self._manager.keyring.stamp, master.job, master.attempt)

    def _over(self, master: Master) -> RpcError:
        return RpcError(
            errors.ATTEMPT_NOT_FOUND, f"The attempt {self._text(master)} is over, so its master should exit."
        )

    def _not_registered(self, master: Master) -> RpcError:
        problem = f"The master of {self._text(master)} is not registered, or the manager has restarted. Register again."
        return RpcError(errors.NOT_REGISTERED, problem)

    def _has_finished(self, master: Master) -> bool:
        application = self._manager.store.applications.get(master.job)
        registration = application.registrations.get(master.attempt) if application else None
        return registration is not None and registration.final_status is not None

    def _register(
        self, master: Master, request: pb.RegisterApplicationMasterRequest
    ) -> pb.RegisterApplicationMasterResponse:
        manager, core, stored = self._manager, self._manager.core, self._manager.store.applications
        if (job := self._live(master)) is None:
            raise self._over(master)
        if self._session(job) is not None:
            # Clients look for these words.
            text = ids.application_text(manager.keyring.stamp, job.id)
            raise RpcError(errors.INVALID_MASTER_REQUEST, f"Application Master is already registered : {text}")
        core.apply(SetAsks(manager.commits.now, _owner(job), job.id, job.attempt))
        application = self._applications.of(job)
        host, url = request.host[:256], request.tracking_url[:MOST_TEXT].strip()
        if job.attempt not in application.registrations:
            application.progress = 0.0
            page = f" Its page is {tracking_url(manager, job.id, with_key=False)}" if url else ""
            core.note(job, f"The master of attempt {job.attempt} registered.{page}")
        registration = Registration(host=host, port=request.rpc_port, tracking_url=url, address=master.address)
        application.registrations[job.attempt] = registration
        stored.put(job.id, application)
        told = stored.told(job.id)
        # A new attempt has no news yet, and must not wait while it is led through that of the earlier ones.
        cursor = told.after if told and told.attempt == job.attempt else (0, self._applications.counted(job).counted)
        stored.put_told(job.id, Told(job.attempt, 0, cursor, cursor))  # Its replies are numbered anew.
        self.sessions[job.id] = Session(manager, self._applications, self._book, job, cursor, master.key_id)
        return pb.RegisterApplicationMasterResponse(
            maximum_capability=records.to_resource(self._book.largest(job.queue)),
            queue=job.queue.path,
            application_acls=[
                pb.ApplicationACLMap(access_type=pb.APPACCESS_VIEW_APP, acl=acl_text(application.viewers)),
                pb.ApplicationACLMap(access_type=pb.APPACCESS_MODIFY_APP, acl=acl_text(application.modifiers)),
            ],
            scheduler_resource_types=[pb.BY_MEMORY, pb.BY_CPU] if core.lanes.counts(CPUS) else [pb.BY_MEMORY],
            resource_types=self._book.resource_types(),
        )

    def _finish(self, master: Master, request: pb.FinishApplicationMasterRequest) -> pb.FinishApplicationMasterResponse:
        manager, job = self._manager, self._live(master)
        if job is not None:
            application = self._applications.of(job)
            if (registration := application.registrations.get(job.attempt)) is None:
                raise self._not_registered(master)
            state = final_state(request.final_application_status)
            message = None if state is JobState.SUCCEEDED else f"Its master gave up. See `treadle logs {job.id}`."
            manager.core.apply(FinishJob(manager.commits.now, _owner(job), job.id, job.attempt, state, message))
            registration.diagnostics = request.diagnostics[-16 * MOST_TEXT :]
            registration.final_status = request.final_application_status
            registration.tracking_url = request.tracking_url[:MOST_TEXT].strip()
            manager.store.applications.put(job.id, application)
        elif (other := manager.core.jobs.get(master.job)) is not None and other.ending is None:
            raise self._over(master)
        return pb.FinishApplicationMasterResponse(is_unregistered=True)

    def _allocate(self, master: Master, request: pb.AllocateRequest) -> Callable[[], bytes]:
        manager = self._manager
        response = pb.AllocateResponse(response_id=records.next_response_id(request.response_id))
        if (job := self._live(master)) is None:
            if self._has_finished(master):
                return response.SerializeToString  # Its heartbeat may well go on for a moment.
            raise self._over(master)
        if (session := self._session(job)) is None:
            self._take_back_lost_reply(job, response.response_id)
            raise self._not_registered(master)
        if response.response_id == session.last_id:
            return lambda: session.last_reply
        if request.response_id != session.last_id:
            raise RpcError(  # Clients read the number out of these words.
                errors.INVALID_MASTER_REQUEST,
                f"Invalid responseId in AllocateRequest from application attempt: {self._text(master)}, "
                f"expect responseId to be {session.last_id}, but get {request.response_id}",
            )

        application = self._applications.of(job)
        self._set_asks(session, application.partition, request)
        for update in request.update_requests[:]:
            if reason := self._resize(session, update):
                version = session.versions.get(update.container_id.id, 0)
                response.update_errors.add(reason=reason, update_request=update, current_container_version=version)
        if not math.isnan(request.progress):
            application.progress = min(max(request.progress, 0.0), 1.0)
        if request.tracking_url:
            application.registrations[job.attempt].tracking_url = request.tracking_url[:MOST_TEXT].strip()
            manager.store.applications.put(job.id, application)
        return partial(self._reply, master, session, application.partition, response)

    def _reply(self, master: Master, session: Session, partition: str | None, response: pb.AllocateResponse) -> bytes:
        manager, job = self._manager, session.job
        if job.finished is not None:  # Its time ran out in this very pass.
            raise self._over(master)
        response.limit.CopyFrom(records.to_resource(headroom(manager.core, job, partition_of(job.queue, partition))))
        response.num_cluster_nodes = self._book.running
        response.application_priority.priority = min(job.priority, records.MOST_INT32)
        if session.key_id != manager.keyring.ring.current:
            session.key_id = manager.keyring.ring.current
            response.am_rm_token.CopyFrom(self._logins.master_token(job.id, job.attempt))
        return session.complete(response)

    def _take_back_lost_reply(self, job: Job, awaited: int) -> None:
        """The first call after a restart shows whether the last reply before it arrived."""
        stored = self._manager.store.applications
        told = stored.told(job.id)
        if told is not None and (told.attempt, told.response_id) == (job.attempt, awaited):
            stored.put_told(job.id, Told(job.attempt, 0, told.before, told.before))

    def _set_asks(self, session: Session, partition: str | None, request: pb.AllocateRequest) -> None:
        core, job = self._manager.core, session.job
        released = request.release[:]
        if any(named.app_attempt_id.application_id.id != job.id for named in released):
            raise RpcError(errors.INVALID_RELEASE, "A master can release only the containers of its own application.")
        avoid = (
            asks.avoided(self._book, job, request.blacklist_request) if request.HasField("blacklist_request") else None
        )
        try:
            require_between("The number of container updates in one call", len(request.update_requests), 0, MOST_ASKS)
            if request.scheduling_requests:
                raise Invalid("Placement constraints are not supported. Send resource requests instead.")
            wanted = asks.translate(core, self._book, job, partition, request.ask[:], session.newest_grant)
            release = tuple(named.id for named in released)
            now = self._manager.commits.now
            done = JobProgress(100 * min(request.progress, 1)) if request.progress > 0 else None
            avoid = self._manager.confinement.avoided(job, avoid)
            core.apply(SetAsks(now, _owner(job), job.id, job.attempt, wanted, release, avoid, progress=done))
        except TreadleError as error:
            raise RpcError(errors.INVALID_ASK, str(error)) from None

    def _resize(self, session: Session, update: pb.UpdateContainerRequest) -> str | None:
        """Why not, in the words that clients compare with."""
        core, job = self._manager.core, session.job
        run = job.runs.get(update.container_id.id)
        if run is None or run is job.master_run:
            return "INVALID_CONTAINER_ID"
        # Versions are not stored, so after a restart the master's word is taken.
        if (
            session.versions.setdefault(run.id, update.container_version if session.resumed else 0)
            != update.container_version
        ):
            return "INCORRECT_CONTAINER_VERSION_ERROR"
        try:
            if update.update_type not in (pb.INCREASE_RESOURCE, pb.DECREASE_RESOURCE):
                raise Invalid("Every container is guaranteed, so none is promoted or demoted.")
            check_resources(asked := records.from_resource(update.capability))
            size = task_size(core, job.queue, run.partition, run.size | asked)
            core.apply(ResizeRun(self._manager.commits.now, _owner(job), job.id, job.attempt, run.id, size))
        except TreadleError as error:
            core.note(job, f"Run {run.id} was not resized. {error}")
            return "RESOURCE_OUTSIDE_ALLOWED_RANGE"
        session.resizing[run.id] = update.update_type, size
        return None


def _owner(job: Job) -> Caller:
    return Caller(job.user, job.groups)
