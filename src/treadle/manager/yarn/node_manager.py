"""One of Hadoop's NodeManagers: what its heartbeats mean to the core, and what it is told in return.

A heartbeat is answered at once, from committed state. A NodeManager keeps an ended container until it is told to remove
it, which waits until that end is stored, and it reports all that it keeps when it registers. So a crash loses nothing.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import Final

from msgspec import Struct

from treadle.core.cluster import Cluster
from treadle.core.entities import Run
from treadle.hadoop import messages as pb
from treadle.hadoop import records
from treadle.model.errors import TreadleError
from treadle.model.events import Caller, RunExited, SetAsks, StartGrant
from treadle.model.jobs import EXIT_KILLED, MASTER_TASK, STOPPED_BY_MASTER, RunState
from treadle.model.nodes import NodeSpec
from treadle.model.settings import Settings

EXIT_NOT_STARTED: Final = 126
_MOST_DIAGNOSTICS: Final = 500
_VANISHED: Final = "Its NodeManager no longer knows it, as after a restart without recovery."


class Ending(Struct, gc=False):
    run: Run
    status: int | None  # YARN's, which may be negative. None: its fate is unknown.
    diagnostics: str


class News(Struct):
    started: list[Run]
    ended: list[Ending]

    def apply(self, core: Cluster, now: float) -> None:
        by = Caller("")
        for run in self.started:
            if run.state is RunState.GRANTED and core.runs.get(run.id) is run:
                by = by if by.user == run.job.user else Caller(run.job.user)
                try:
                    core.apply(StartGrant(now, by, run.job.id, run.attempt, run.id))
                except TreadleError:
                    continue  # Its master is on its way out, and the grant goes with it.
        for ending in self.ended:
            run, status = ending.run, ending.status
            if core.runs.get(run.id) is not run:
                continue
            if status == records.EXIT_KILLED_BY_MASTER and run.outcome is None:
                with suppress(TreadleError):
                    by, job = Caller(run.job.user), run.job.id
                    core.apply(SetAsks(now, by, job, run.attempt, release=(run.id,), reason=STOPPED_BY_MASTER))
            if status is not None and status < 0 and run.task == MASTER_TASK:  # It becomes the job's exit status.
                status = EXIT_NOT_STARTED if status == records.EXIT_UNKNOWN else EXIT_KILLED
            core.apply(RunExited(now, run.id, status, ending.diagnostics or None))


class NodeManager:
    def __init__(self, spec: NodeSpec, stamp: int, request: pb.RegisterNodeManagerRequest, expected: set[int]) -> None:
        """`expected` are the runs that it should have."""
        self.spec = spec
        self.joined = False  # The core has been told of it.
        self.heard = True
        self.owed: list[Run] = []  # Masters to launch once it has joined.
        self.admitted_under: Settings | None = None
        self.size = spec.total  # What it believes that it has.
        self.signals: dict[tuple[int, int], pb.SignalContainerRequest] = {}  # By run and command.
        self.applications = {(each.cluster_timestamp, each.id) for each in request.running_applications}
        self.ended_before = [
            pb.ContainerStatus(
                container_id=each.container_id,
                state=pb.C_COMPLETE,
                exit_status=each.container_exit_status,
                diagnostics=each.diagnostics,
            )
            for each in request.container_statuses
            if each.container_state == pb.C_COMPLETE
        ]
        self._stamp = stamp
        # Another ResourceManager's container may have the number of one of ours. None starts after a registration.
        self._may_hold_others = True
        self._running = expected
        self._given_notice: set[int] = set()
        self._ending: dict[int, pb.ContainerId] = {}
        self._last = pb.NodeHeartbeatResponse(response_id=-1)

    def hear(
        self, core: Cluster, now: float, statuses: Iterable[pb.ContainerStatus], reply: pb.NodeHeartbeatResponse
    ) -> News:
        """Also writes into the reply what it should stop and forget."""
        node = core.nodes.get(self.spec.name)
        runs = node.runs if node else {}
        if reply.response_id == self._last.response_id:  # The last reply never arrived.
            reply.applications_to_cleanup.extend(self._last.applications_to_cleanup)
            reply.containers_to_signal.extend(self._last.containers_to_signal)
        if self._ending:
            stored = [self._ending.pop(run) for run in list(self._ending) if run not in runs]
            reply.containers_to_be_removed_from_nm.extend(stored)
        news, running = News([], []), set()
        suspicious, self._may_hold_others = self._may_hold_others, False
        for status in statuses:
            named, complete = status.container_id, status.state == pb.C_COMPLETE
            run = runs.get(named.id)
            if run is None or suspicious:
                application = named.app_attempt_id.application_id
                self.applications.add(owner := (application.cluster_timestamp, application.id))
                if run is None or owner != (self._stamp, run.job.id):
                    self._may_hold_others = True
                    (reply.containers_to_be_removed_from_nm if complete else reply.containers_to_cleanup).append(named)
                    continue
            elif run.id not in self._running:
                self.applications.add((self._stamp, run.job.id))
            if run.state is RunState.GRANTED:
                news.started.append(run)
            if complete:
                exit_status = status.exit_status
                news.ended.append(Ending(run, exit_status, _cause(status) if exit_status else ""))
                self._ending[run.id] = named
                continue
            running.add(run.id)
            if run.state is RunState.STOPPING:
                self._stop(run, named, now, reply)
        if self._running != running:
            for gone in self._running.difference(running, self._ending):
                if gone in runs:
                    news.ended.append(Ending(runs[gone], None, _VANISHED))
            self._running = running
            self._given_notice &= running
        self._finish_applications(core, reply)
        if self.signals:
            reply.containers_to_signal.extend(self.signals.values())
            self.signals = {}
        self._last = reply
        return news

    def _stop(self, run: Run, named: pb.ContainerId, now: float, reply: pb.NodeHeartbeatResponse) -> None:
        """A clean-up allows a container only a moment, so the grace begins with a signal."""
        if now >= run.ends_at:
            reply.containers_to_cleanup.append(named)
        elif run.id not in self._given_notice:
            self._given_notice.add(run.id)
            reply.containers_to_signal.add(container_id=named, command=pb.GRACEFUL_SHUTDOWN)

    def _finish_applications(self, core: Cluster, reply: pb.NodeHeartbeatResponse) -> None:
        """It then deletes their files and gathers their logs. Those of another ResourceManager are over too."""
        for stamp, job in [each for each in self.applications if each[0] != self._stamp or each[1] not in core.jobs]:
            self.applications.remove((stamp, job))
            reply.applications_to_cleanup.add(id=job, cluster_timestamp=stamp)


def _cause(status: pb.ContainerStatus) -> str:
    """Only the first line: the rest quotes the container's output, which is no reason."""
    first = status.diagnostics.strip().partition("\n")[0][:_MOST_DIAGNOSTICS] if status.HasField("diagnostics") else ""
    return f"It exited with status {status.exit_status}. {first}".strip()
