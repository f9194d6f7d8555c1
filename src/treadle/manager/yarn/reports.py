"""Applications, attempts and containers, as YARN reports them."""

import time
from collections.abc import AsyncIterator
from datetime import datetime
from typing import Final, cast
from urllib.parse import quote

from treadle.core import queue_tree, views
from treadle.hadoop import errors, ids, records
from treadle.hadoop import messages as pb
from treadle.hadoop.errors import RpcError
from treadle.hadoop.records import milliseconds
from treadle.manager.identity import Identity
from treadle.manager.manager import Manager
from treadle.manager.yarn.applications import Applications, Found
from treadle.manager.yarn.door import is_application
from treadle.manager.yarn.holdings import Holdings
from treadle.manager.yarn.logins import Logins
from treadle.manager.yarn.nodes import NodeBook, http_address, label_of
from treadle.manager.yarn.proxy import tracking_url
from treadle.model.applications import Registration
from treadle.model.jobs import EXIT_TIMED_OUT, MASTER_TASK, JobState, Outcome, RunRecord, RunState
from treadle.model.resources import CPUS, MEMORY, Resources
from treadle.model.units import MIB

UNKNOWN: Final = "N/A"
LIVE_STATES: Final = {pb.NEW, pb.NEW_SAVING, pb.SUBMITTED, pb.ACCEPTED, pb.RUNNING}
_MOST_ATTEMPTS_LISTED: Final = 1000
_FINAL_STATUS: Final = {pb.FINISHED: pb.APP_SUCCEEDED, pb.FAILED: pb.APP_FAILED, pb.KILLED: pb.APP_KILLED}
_NOT_REGISTERED: Final = Registration(host=UNKNOWN, port=-1, tracking_url="", address="")
_ATTEMPT_STATES: Final = {
    pb.RUNNING: pb.APP_ATTEMPT_RUNNING,
    pb.FINISHED: pb.APP_ATTEMPT_FINISHED,
    pb.FAILED: pb.APP_ATTEMPT_FAILED,
    pb.KILLED: pb.APP_ATTEMPT_KILLED,
}


def time_text(seconds: float) -> str:
    moment = datetime.fromtimestamp(seconds).astimezone()
    return f"{moment:%Y-%m-%dT%H:%M:%S}.{moment.microsecond // 1000:03}{moment:%z}"


class Reports:
    def __init__(self, manager: Manager, applications: Applications, nodes: NodeBook, logins: Logins) -> None:
        self._applications = applications
        self._may_view = applications.may_view
        self._manager = manager
        self._nodes = nodes
        self._logins = logins
        self._stamp = manager.keyring.stamp
        self.holdings = Holdings()

    def attempt_number(self, found: Found) -> int:
        """YARN's attempt begins when it starts to wait, and ours when it is granted."""
        master, live = found.job.spec.master, self._manager.core.jobs.get(found.job.id)
        if master is None or master.unmanaged:
            return 1
        waits = live is not None and live.master_run is None and live.ending is None
        return max(found.job.attempt + waits, 1)

    def states(self, found: Found) -> tuple[pb.YarnApplicationState, pb.FinalApplicationStatus]:
        job = found.job
        registration = found.application.registrations.get(self.attempt_number(found))
        if registration and registration.final_status is not None:
            return pb.FINISHED, cast(pb.FinalApplicationStatus, registration.final_status)
        if not found.ended:
            running = registration is not None if job.spec.master else job.state is not JobState.WAITING
            return pb.RUNNING if running else pb.ACCEPTED, pb.APP_UNDEFINED
        killed = job.state is JobState.KILLED or job.exit_code == EXIT_TIMED_OUT
        state = pb.FINISHED if job.state is JobState.SUCCEEDED else pb.KILLED if killed else pb.FAILED
        return state, _FINAL_STATUS[state]

    async def matching(self, who: Identity, wanted: pb.GetApplicationsRequest) -> AsyncIterator[Found]:
        core, states = self._manager.core, set(wanted.application_states)
        types, tags = (
            {word.lower() for word in words} for words in (wanted.application_types, wanted.application_tags)
        )
        named = {name: queue_tree.lookup(core, name) for name in wanted.queues}
        paths = tuple(f"{queue.path if queue else name}." for name, queue in named.items())
        queues, users = [queue for queue in named.values() if queue] if named else None, set(wanted.users)

        def within(name: str, seconds: float | None) -> bool:
            at, end = milliseconds(seconds), f"{name}_end"
            return bool(
                getattr(wanted, f"{name}_begin") <= at <= (getattr(wanted, end) if wanted.HasField(end) else at)
            )

        async for found in self._applications.listed(not states or not states <= LIVE_STATES, queues, users):
            job, application = found
            if (
                (not states or self.states(found)[0] in states)
                and (not types or application.type.lower() in types)
                and (not tags or not tags.isdisjoint(application.tags))
                and (not users or job.user in users)
                and (not paths or f"{job.queue}.".startswith(paths))
                and (not wanted.HasField("name") or job.spec.name == wanted.name)
                and (wanted.scope != pb.SCOPE_OWN or job.user == who.caller.user)
                and (wanted.scope != pb.SCOPE_VIEWABLE or self._may_view(who, found))
                and within("start", job.submitted)
                and within("finish", job.finished)
            ):
                yield found

    def application(self, who: Identity, found: Found) -> pb.ApplicationReport:
        may_view = self._may_view(who, found)
        (job, application), attempt = found, self.attempt_number(found)
        registration = application.registrations.get(attempt, _NOT_REGISTERED)
        state, final_status = self.states(found)
        over, unmanaged = state in _FINAL_STATUS, bool(job.spec.master and job.spec.master.unmanaged)
        refusal = views.job_info(self._manager.core, job.id).waiting_on if state == pb.ACCEPTED else None
        timeout = pb.ApplicationTimeout(
            application_timeout_type=pb.APP_TIMEOUT_LIFETIME, expire_time="UNLIMITED", remaining_time=-1
        )
        if found.expires is not None:
            timeout.expire_time = time_text(found.expires)
            timeout.remaining_time = 0 if over else max(int(found.expires - time.time()), 0)
        done = application.progress if job.spec.master else (job.succeeded + job.failed) / job.spec.tasks
        news = ""
        if job.progress and not application.registrations:  # A master that speaks HTTP.
            done, news = job.progress.percent / 100, job.progress.message
        words = registration.diagnostics or job.reason or news
        url, page = tracking_url(self._manager, job.id, with_key=may_view), registration.tracking_url
        if over and registration.final_status is None:
            page = url  # Its own went with its master.
        report = pb.ApplicationReport(
            application_id=records.application_id(self._stamp, job.id),
            user=job.user,
            queue=job.queue,
            name=job.spec.name,
            host=registration.host if may_view else UNKNOWN,
            rpc_port=registration.port if may_view else -1,
            yarn_application_state=state,
            tracking_url=url,
            original_tracking_url=(may_view and page) or UNKNOWN,
            diagnostics=refusal.text if refusal else words if may_view else "",
            start_time=milliseconds(job.submitted),
            submit_time=milliseconds(job.submitted),
            launch_time=milliseconds(job.started),
            finish_time=milliseconds(job.finished or (time.time() if over else 0)),
            final_application_status=final_status,
            app_resource_usage=self._usage(found),
            current_application_attempt_id=records.attempt_id(self._stamp, job.id, attempt),
            progress=1.0 if over else done,
            application_type=application.type,
            application_tags=application.tags,
            log_aggregation_status=pb.LOG_DISABLED,
            unmanaged_application=unmanaged,
            priority=records.priority(job.priority),
            app_node_label_expression=application.partition or "<Not set>",
            am_node_label_expression=None if unmanaged else label_of(job.spec.partition) or "<DEFAULT_PARTITION>",
            app_timeouts=[
                pb.AppTimeoutsMap(application_timeout_type=pb.APP_TIMEOUT_LIFETIME, application_timeout=timeout)
            ],
        )
        if unmanaged and state == pb.ACCEPTED and is_application(job) and who.caller.user == job.user:
            report.am_rm_token.CopyFrom(self._logins.master_token(job.id, attempt))
        return report

    def _usage(self, found: Found) -> pb.ApplicationResourceUsageReport:
        core, now = self._manager.core, time.time()
        live = core.jobs.get(found.job.id)
        used: Resources = {}
        ended = self._applications.counted(live) if live and is_application(live) else found.application
        seconds = {MEMORY: 0.0, CPUS: 0.0} | ended.seconds
        if live and live.runs:
            holding = self.holdings.of(live)
            used = holding.used()
            seconds |= {name: seconds.get(name, 0) + amount for name, amount in holding.seconds(now).items()}
        whole = {
            records.type_name(name): int(value / MIB if name == MEMORY else value) for name, value in seconds.items()
        }
        stakes = list(live.stakes.values()) if live else []
        claimed = core.lanes.unpack(sum(stake.claimed + stake.promised for stake in stakes))
        leaf = stakes[0].leaf if stakes else None
        return pb.ApplicationResourceUsageReport(
            num_used_containers=len(live.runs) if live else 0,
            num_reserved_containers=live.claims if live else 0,
            used_resources=records.to_resource(used),
            reserved_resources=records.to_resource(claimed),
            needed_resources=records.to_resource(
                {name: used.get(name, 0) + claimed.get(name, 0) for name in used | claimed}
            ),
            memory_seconds=whole[records.MEMORY_TYPE],
            vcore_seconds=whole[records.CPU_TYPE],
            queue_usage_percentage=100 * share(used, core.lanes.unpack(leaf.guarantee or leaf.ceiling)) if leaf else 0,
            cluster_usage_percentage=100 * share(used, core.lanes.unpack(leaf.pool.total)) if leaf else 0,
            application_resource_usage_map=[pb.StringLongMap(key=name, value=value) for name, value in whole.items()],
        )

    def attempts(self, who: Identity, found: Found) -> list[pb.ApplicationAttemptReport]:
        current, may_view, masters = self.attempt_number(found), self._may_view(who, found), self._masters(found)
        numbers = range(max(current - _MOST_ATTEMPTS_LISTED, 0) + 1, current + 1)
        return [self._attempt(found, number, masters.get(number), may_view) for number in numbers]

    def _masters(self, found: Found) -> dict[int, RunRecord]:
        runs = self._manager.store.history.runs(found.job.id, task=MASTER_TASK, limit=1 << 62)
        return {run.attempt: run for run in runs}

    def _attempt(self, found: Found, number: int, run: RunRecord | None, may_view: bool) -> pb.ApplicationAttemptReport:
        job, current = found.job, number == self.attempt_number(found)
        registration = found.application.registrations.get(number, _NOT_REGISTERED) if may_view else _NOT_REGISTERED
        cause = registration.diagnostics or (job.reason if current else None) or (run and _cause(run))
        launched = run is not None or bool(job.spec.master and job.spec.master.unmanaged)
        waiting = pb.APP_ATTEMPT_LAUNCHED if launched else pb.APP_ATTEMPT_SCHEDULED
        report = pb.ApplicationAttemptReport(
            application_attempt_id=records.attempt_id(self._stamp, job.id, number),
            host=registration.host,
            rpc_port=registration.port,
            tracking_url=tracking_url(self._manager, job.id, with_key=may_view),
            original_tracking_url=registration.tracking_url or UNKNOWN,
            diagnostics=(may_view and cause) or "",
            yarn_application_attempt_state=(
                _ATTEMPT_STATES.get(self.states(found)[0], waiting) if current else pb.APP_ATTEMPT_FAILED
            ),
            start_time=milliseconds(run.started if run else job.submitted),
            finish_time=milliseconds(run.ended if run else job.finished),
        )
        if run is not None:
            report.am_container_id.CopyFrom(records.container_id(self._stamp, job.id, number, run.id))
        return report

    def attempt(self, who: Identity, found: Found, number: int) -> pb.ApplicationAttemptReport:
        self.require_attempt(found, number)
        return self._attempt(found, number, self._masters(found).get(number), self._may_view(who, found))

    def require_attempt(self, found: Found, number: int) -> None:
        if not 0 < number <= self.attempt_number(found):
            text = ids.attempt_text(self._stamp, found.job.id, number)
            raise RpcError(errors.ATTEMPT_NOT_FOUND, f"The attempt {text} doesn't exist in this cluster.")

    def containers(self, who: Identity, found: Found, attempt: int) -> list[pb.ContainerReport]:
        """Those that are live, as in YARN."""
        self.require_attempt(found, attempt)
        live = self._manager.core.jobs.get(found.job.id)
        runs = [run.record() for run in live.runs.values()] if live else []
        return [self._container(who, found, run) for run in runs if _attempt_of(found, run) == attempt]

    def container(self, who: Identity, found: Found, attempt: int, run_id: int) -> pb.ContainerReport:
        run = self._manager.store.history.run(found.job.id, run_id)
        if run is None or _attempt_of(found, run) != attempt:
            text = ids.container_text(self._stamp, found.job.id, attempt, run_id)
            raise RpcError(errors.CONTAINER_NOT_FOUND, f"Container with id '{text}' doesn't exist in this cluster.")
        return self._container(who, found, run)

    def _container(self, who: Identity, found: Found, run: RunRecord) -> pb.ContainerReport:
        node, ended = self._nodes.id_by_name(run.node), run.state is RunState.ENDED
        asked = found.job.spec.master is not None and run.task != MASTER_TASK
        return pb.ContainerReport(
            container_id=records.container_id(self._stamp, run.job, _attempt_of(found, run), run.id),
            resource=records.to_resource(run.size),
            node_id=node,
            priority=records.priority(-run.priority if asked else 0),
            creation_time=milliseconds(run.started),
            finish_time=milliseconds(run.ended),
            diagnostics_info=run.message if run.message and self._may_view(who, found) else None,
            log_url=self._log_url(found, run),
            container_exit_status=records.container_status(self._stamp, run).exit_status if ended else 0,
            container_state=pb.C_COMPLETE if ended else pb.C_RUNNING,
            node_http_address=f"http://{self._nodes.http_address(node)}",
            execution_type=pb.GUARANTEED,
        )

    def _log_url(self, found: Found, run: RunRecord) -> str:
        node = self._manager.core.nodes.get(run.node)
        if node is None or not node.spec.node_manager:
            return tracking_url(self._manager, run.job, with_key=False)
        container = ids.container_text(self._stamp, run.job, run.attempt, run.id)
        return f"http://{http_address(node)}/node/containerlogs/{container}/{quote(found.job.user, safe='')}"


def share(part: Resources, whole: Resources) -> float:
    """Of the resource that it takes the most of."""
    return max((part.get(name, 0) / amount for name, amount in whole.items() if amount), default=0.0)


def _attempt_of(found: Found, run: RunRecord) -> int:
    return run.attempt if found.job.spec.master else 1


def _cause(run: RunRecord) -> str | None:
    return run.message or (f"It exited with status {run.exit_code}." if run.outcome is Outcome.FAILED else None)
