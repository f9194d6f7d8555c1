"""Starts masters on Hadoop's NodeManagers, by the call with which masters start their own containers."""

import asyncio
import time
from collections.abc import Callable
from typing import Final

from msgspec import structs

from treadle.core.entities import Run
from treadle.hadoop import messages as pb
from treadle.hadoop import records, rpc
from treadle.hadoop.client import call_once
from treadle.hadoop.errors import YARN_FAILED, RpcError
from treadle.hadoop.tokens import CONTAINER, sign
from treadle.manager.manager import Manager
from treadle.manager.yarn.node_manager import EXIT_NOT_STARTED
from treadle.manager.yarn.nodes import NodeBook, label_of
from treadle.model.events import RunExited
from treadle.model.jobs import MASTER_TASK, Launch, RunState

_CALL_SECONDS: Final = 60.0
_MASTERS_VARIABLES: Final = ("APP_SUBMIT_TIME_ENV", "APPLICATION_WEB_PROXY_BASE")


def with_context(launch: Launch, context: pb.ContainerLaunchContext) -> Launch:
    """A NodeManager needs the context as it was submitted. What the launch has left out of it stays out."""
    assert launch.container is not None
    kept = pb.ContainerLaunchContext()
    kept.CopyFrom(context)
    kept.ClearField("tokens")
    kept.ClearField("environment")
    kept.environment.extend(pair for pair in context.environment if pair.key in launch.env)
    return structs.replace(launch, container=structs.replace(launch.container, context=kept.SerializeToString()))


def without_context(launch: Launch) -> Launch:
    assert launch.container is not None
    return structs.replace(launch, container=structs.replace(launch.container, context=b""))


class Launcher:
    def __init__(self, manager: Manager, book: NodeBook, master_launch: Callable[[Run, Launch], Launch]) -> None:
        self.starting: dict[int, asyncio.Task[None]] = {}  # By run.
        self.since = manager.started  # What was granted before may never have been launched.
        self._manager = manager
        self._book = book
        self._master_launch = master_launch

    def launch(self, run: Run) -> None:
        """Call it in the commit that grants the run. The task begins after that."""
        self.starting[run.id] = task = asyncio.create_task(self._start(run))
        task.add_done_callback(lambda _: self.starting.pop(run.id, None))

    def is_owed(self, run: Run) -> bool:
        """If its NodeManager does not know this run: did a crash come between its grant and its launch?"""
        if run.task != MASTER_TASK or run.state is not RunState.RUNNING or run.started > self.since:
            return False
        application = self._manager.store.applications.get(run.job.id)
        return application is not None and run.attempt not in application.registrations

    async def _start(self, run: Run) -> None:
        manager, spec = self._manager, run.node.spec
        if manager.commits.stopped.done() or manager.core.runs.get(run.id) is not run:  # Its commit may have failed.
            return
        token, request = self._request(run)
        try:
            reply = await call_once(
                (spec.host, spec.rpc_port),
                rpc.CONTAINER_PROTOCOL,
                "startContainers",
                request,
                pb.StartContainersResponse,
                token=token,
                timeout=_CALL_SECONDS,
            )
            if reply.failed_requests:
                raise RpcError(YARN_FAILED, reply.failed_requests[0].exception.message)
        except (OSError, RpcError) as error:
            # If it runs after all, the next heartbeat has it killed.
            cause = " ".join(str(error).partition("\n\tat ")[0].split())[:500] or "It gave no answer."
            message = f"The NodeManager {spec.name} did not start it. {cause}"
            manager.commits.post(
                lambda: manager.core.apply(RunExited(manager.commits.now, run.id, EXIT_NOT_STARTED, message, False))
            )

    def _request(self, run: Run) -> tuple[pb.Token, pb.StartContainersRequest]:
        manager, job, node, now = self._manager, run.job, self._book.stationery(run.node.name), time.time()
        stamp, stored = manager.keyring.stamp, manager.launches.of(run)
        launch = self._master_launch(run, stored)
        assert stored.container is not None and launch.container is not None
        context = pb.ContainerLaunchContext.FromString(stored.container.context)
        context.tokens = launch.container.credentials
        for name in _MASTERS_VARIABLES:
            context.environment.add(key=name, value=launch.env[name])
        identifier = pb.ContainerTokenIdentifier(
            container_id=records.container_id(stamp, job.id, run.attempt, run.id),
            nm_host_addr=node.address,
            app_submitter=job.user,
            resource=records.to_resource(run.size),
            expiry_time_stamp=int((now + manager.core.scheduler.grant_expiry) * 1000),
            master_key_id=node.ring.current,
            rm_identifier=stamp,
            priority=pb.Priority(priority=0),
            creation_time=int(now * 1000),
            node_label_expression=label_of(run.partition),
            container_type=pb.APPLICATION_MASTER,
            execution_type=pb.GUARANTEED,
        ).SerializeToString()
        password = sign(node.container_key, identifier)
        token = pb.Token(identifier=identifier, password=password, kind=CONTAINER.name, service=node.address)
        start = pb.StartContainerRequest(container_launch_context=context, container_token=token)
        login = node.token_for(records.attempt_id(stamp, job.id, run.attempt), job.user)
        return login, pb.StartContainersRequest(start_container_request=[start])
