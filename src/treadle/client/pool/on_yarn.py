"""A pool as the unmanaged master of a YARN application. As a program, it is what the pool's watchdog runs."""

import math
import os
import socket
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from queue import SimpleQueue
from typing import Final, TypeVar

from msgspec import structs

from treadle.client.pool.backend import Cause, Ended, Granted, Killed, News, Order, Ring
from treadle.client.pool.yarn_containers import Containers
from treadle.client.pool.yarn_site import MASTER_PORT, Site
from treadle.client.watchdog import Watchdog
from treadle.hadoop import errors, ids, records, rpc
from treadle.hadoop import messages as pb
from treadle.hadoop.client import FailoverClient
from treadle.hadoop.errors import RpcError
from treadle.model.errors import Invalid, Refused, TreadleError
from treadle.model.jobs import JobProgress, JobSpec
from treadle.model.resources import CPUS, MEMORY, format_resources
from treadle.model.units import MIB

T = TypeVar("T")

PATIENCE: Final = 600.0
"""For a manager that was there before. By default, YARN gives up on a silent master after as long."""
_ADMISSION_PATIENCE: Final = 120.0
_DEFAULT_SIZE: Final = {CPUS: 1, MEMORY: 1024 * MIB}
_OVER_MEMORY: Final = (-103, -104)
_ENDED_STATES: Final = (pb.FINISHED, pb.FAILED, pb.KILLED)
_ONLY_ON_TREADLE: Final = ("no_preempt", "prefer", "only", "avoid", "require", "spread")


def hosts() -> list[str]:
    site, request = Site(), pb.GetClusterNodesRequest(node_states=[pb.NS_RUNNING])
    with closing(site.client()) as client:
        nodes = site.call(client, "getClusterNodes", request, pb.GetClusterNodesResponse).node_reports
        return [client.address[0], *(node.node_id.host for node in nodes)]


class Backend:
    def __init__(self, order: Order, ring: Ring) -> None:
        for name in _ONLY_ON_TREADLE:
            if getattr(order.job, name) != getattr(JobSpec(), name):
                raise Invalid(f"The back end `yarn` cannot honour {name}. Leave it out, or name a partition.")
        self._site = Site()
        self._ring = ring
        self._told: SimpleQueue[News] = SimpleQueue()
        self._stopped: SimpleQueue[int] = SimpleQueue()
        self._containers = Containers(order, self._site, self._hear)
        self._held: dict[int, pb.Container] = {}
        self._warned: set[int] = set()
        self._node_tokens: dict[tuple[str, int], pb.Token] = {}
        self._last = pb.AllocateResponse()
        self._wanted = 0
        self._message = ""
        self._asked: int | None = 0  # None: the manager's count may be another.
        self._stirred = time.monotonic()
        size = _DEFAULT_SIZE | order.job.size
        whole = {
            name: math.ceil(amount / MIB) * MIB if name == MEMORY else math.ceil(amount)
            for name, amount in size.items()
        }
        self._job = structs.replace(order.job, size=whole)
        with closing(self._site.client()) as client:
            self._application = self._new_application(client)
            self.id = ids.application_text(self._application.cluster_timestamp, self._application.id)
            login = {
                "HADOOP_CONF_DIR": str(self._site.folder),
                "HADOOP_TOKEN_FILE_LOCATION": ",".join(self._site.token_files),
            }
            self._watchdog = Watchdog([sys.executable, "-Pm", __name__], os.environ | login)
            self._watchdog.watch([self.id])
            try:
                token = self._submit(client)
                self._master = FailoverClient(self._site.managers(MASTER_PORT), rpc.MASTER_PROTOCOL, token=token)
                self._register()
            except BaseException:
                with suppress(TreadleError):
                    _kill(self._site, self._application, "Its pool could not begin.")
                self._watchdog.dismiss()
                raise
        self._master.patience = PATIENCE

    @property
    def pause(self) -> float:
        """YARN has news only when it is asked, so we ask often after a change, and then less and less."""
        return min(0.01 + (time.monotonic() - self._stirred) / 20, 0.5)

    def exchange(self, wanted: int, release: Sequence[int], progress: JobProgress | None) -> list[News]:
        for grant in release:
            self._containers.stop(grant).add_done_callback(partial(self._has_stopped, grant))
        self._message = progress.message if progress else ""
        request = pb.AllocateRequest(progress=progress.percent / 100 if progress else 0)
        request.release.extend(self._held.pop(grant).id for grant in _drain(self._stopped) if grant in self._held)
        answer = self._allocate(request, wanted)
        if answer.HasField("am_rm_token"):
            self._master.token = answer.am_rm_token
        self._node_tokens |= {(each.node_id.host, each.node_id.port): each.token for each in answer.nm_tokens}
        self._held |= {container.id.id: container for container in answer.allocated_containers}
        for victim in (*answer.preempt.strict_contract.container, *answer.preempt.contract.container):
            if victim.id.id not in self._warned:
                self._warned.add(victim.id.id)
                self._containers.warn(victim.id.id)
        ended = [self._ending(status) for status in answer.completed_container_statuses]
        granted = [Granted(container.id.id, container.node_id.host) for container in answer.allocated_containers]
        if granted or request.release:
            self._stirred = time.monotonic()
        if granted:
            self._asked = None
        self._wanted = wanted - len(granted)
        return [*granted, *_drain(self._told), *ended]

    def start(self, grant: int, variables: Mapping[str, str]) -> None:
        container = self._held[grant]
        self._containers.start(container, self._node_tokens[container.node_id.host, container.node_id.port], variables)

    def why(self) -> str:
        reasons = []
        if starting := self._containers.starting():
            reasons.append(f"Nodes still fetch archives for {len(starting)}, or cannot connect to us at {starting[0]}.")
        if self._wanted > 0:
            report, room = self._report(), format_resources(records.from_resource(self._last.limit)) or "nothing"
            reasons.append(
                f"{self._wanted} wait for YARN to grant {format_resources(self._job.size)} each. It has "
                f"{self._last.num_cluster_nodes} nodes, and its headroom for this pool in {report.queue} is {room}."
            )
            reasons += [report.diagnostics] if report.HasField("diagnostics") else []
        return " ".join(reasons)

    def finish(self, failure: str | None) -> None:
        self._containers.close()
        status = pb.APP_SUCCEEDED if failure is None else pb.APP_FAILED
        last_words = "\n".join(filter(None, [failure, self._message]))  # YARN takes no text from a master before this.
        request = pb.FinishApplicationMasterRequest(final_application_status=status, diagnostics=last_words)
        self._master.patience = 30.0
        with closing(self._master):
            while True:
                try:
                    answer = self._site.call(
                        self._master, "finishApplicationMaster", request, pb.FinishApplicationMasterResponse
                    )
                    if answer.is_unregistered:
                        break
                    time.sleep(0.05)  # It has yet to store the end.
                except RpcError as refusal:
                    if refusal.java_class != errors.NOT_REGISTERED:
                        if self._report().yarn_application_state not in _ENDED_STATES:
                            raise
                        break
                    self._register()
        self._watchdog.dismiss()

    def _new_application(self, client: FailoverClient) -> pb.ApplicationId:
        new = self._site.call(client, "getNewApplication", pb.GetNewApplicationRequest(), pb.GetNewApplicationResponse)
        most = records.from_resource(new.maximum_capability)
        # YARN would drop a type of resource that it does not know, and grant the rest.
        if any(amount > most.get(name, 0) for name, amount in self._job.size.items()):
            raise Refused(
                f"Each worker needs {format_resources(self._job.size)}, but this cluster grants at most "
                f"{format_resources(most) or 'nothing'}. Ask for less."
            )
        return new.application_id

    def _submit(self, client: FailoverClient) -> pb.Token:
        """Gives the master's token."""
        job = self._job
        context = pb.ApplicationSubmissionContext(
            application_id=self._application,
            application_name=job.name,
            application_type="TREADLE-POOL",
            queue=job.queue,
            priority=None if job.priority is None else pb.Priority(priority=job.priority),
            node_label_expression=job.partition,
            unmanaged_am=True,
            max_app_attempts=1,
            am_container_spec=pb.ContainerLaunchContext(),
        )
        if job.time_limit is not None:
            seconds = math.ceil(job.time_limit)
            context.application_timeouts.add(application_timeout_type=pb.APP_TIMEOUT_LIFETIME, timeout=seconds)
        request = pb.SubmitApplicationRequest(application_submission_context=context)
        self._site.call(client, "submitApplication", request, pb.SubmitApplicationResponse)
        while not (report := _report(self._site, client, self._application)).HasField("am_rm_token"):
            if report.yarn_application_state in _ENDED_STATES or time.monotonic() > self._stirred + _ADMISSION_PATIENCE:
                raise Refused(f"YARN did not admit {self.id}: {report.diagnostics}")
            time.sleep(self.pause)
        return report.am_rm_token

    def _register(self) -> None:
        request = pb.RegisterApplicationMasterRequest(host=socket.gethostname(), rpc_port=-1, tracking_url="")
        try:
            self._site.call(self._master, "registerApplicationMaster", request, pb.RegisterApplicationMasterResponse)
        except RpcError as refusal:
            if "already registered" not in str(refusal):  # The answer to our first try was lost.
                raise
        self._last, self._asked = pb.AllocateResponse(), None

    def _allocate(self, request: pb.AllocateRequest, wanted: int) -> pb.AllocateResponse:
        request.response_id = self._last.response_id
        if wanted != self._asked and not request.ask:
            self._stirred = time.monotonic()
            request.ask.add(
                priority=pb.Priority(priority=1),
                resource_name="*",
                capability=records.to_resource(self._job.size),
                num_containers=wanted,
                allocation_request_id=0,
                node_label_expression=self._job.partition,
            )
        try:
            self._last = self._site.call(self._master, "allocate", request, pb.AllocateResponse)
        except RpcError as refusal:
            if refusal.java_class != errors.NOT_REGISTERED:
                raise self._explained(refusal) from None
            self._register()  # The manager has restarted or failed over, and has forgotten our ask.
            return self._allocate(request, wanted)
        self._asked = wanted
        return self._last

    def _explained(self, refusal: RpcError) -> TreadleError:
        with suppress(TreadleError):
            report = self._report()
            if refusal.java_class == errors.ATTEMPT_NOT_FOUND or report.yarn_application_state in _ENDED_STATES:
                kind = Refused if report.yarn_application_state == pb.FAILED else Killed
                return kind(f"The pool's job, {self.id}, is over. {report.diagnostics}")
        return refusal

    def _report(self) -> pb.ApplicationReport:
        with closing(self._site.client()) as client:
            return _report(self._site, client, self._application)

    def _ending(self, status: pb.ContainerStatus) -> Ended:
        grant, code = status.container_id.id, status.exit_status
        self._held.pop(grant, None)
        trace = self._containers.forget(grant, patience=1 if code >= 0 else 0)
        said, exit_code = (
            status.diagnostics.strip()[-1000:] if status.HasField("diagnostics") else "",
            code if code >= 0 else None,
        )
        if code == records.EXIT_PREEMPTED or grant in self._warned:
            self._warned.discard(grant)
            return Ended(grant, Cause.PREEMPTED, exit_code, said if code < 0 else "")
        if code < 0 and code != records.EXIT_UNKNOWN and code not in _OVER_MEMORY:
            return Ended(grant, Cause.LOST, None, said)
        if code in _OVER_MEMORY:
            return Ended(grant, Cause.EXITED, 137, status.diagnostics.partition("\n")[0])
        detail = trace.errors.decode(errors="replace") if trace and trace.connection else said
        return Ended(
            grant, Cause.EXITED if code == 0 or (trace and trace.began) else Cause.NOT_STARTED, exit_code, detail
        )

    def _hear(self, news: News | None) -> None:
        if news is not None:
            self._told.put(news)
        if isinstance(news, Ended):  # YARN still counts its container as ours.
            self._stopped.put(news.grant)
        self._stirred = time.monotonic()
        self._ring()

    def _has_stopped(self, grant: int, _: object) -> None:
        self._stopped.put(grant)
        self._ring()


def _drain(queue: SimpleQueue[T]) -> list[T]:
    return [queue.get() for _ in range(queue.qsize())]


def _report(site: Site, client: FailoverClient, application: pb.ApplicationId) -> pb.ApplicationReport:
    request = pb.GetApplicationReportRequest(application_id=application)
    return site.call(client, "getApplicationReport", request, pb.GetApplicationReportResponse).application_report


def _kill(site: Site, application: pb.ApplicationId, reason: str) -> None:
    request = pb.KillApplicationRequest(application_id=application, diagnostics=reason)
    with closing(site.client()) as client:
        site.call(client, "forceKillApplication", request, pb.KillApplicationResponse)


if __name__ == "__main__":
    named = ids.parse_application(sys.argv[1])
    assert named
    _kill(Site(), records.application_id(*named), "Its program ended without closing the pool.")
