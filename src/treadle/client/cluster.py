"""The Python API: all that the commands can do."""

import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias

from msgspec import structs

from treadle.client.endpoint import Endpoint, find_endpoint, task_endpoint
from treadle.client.job import Job
from treadle.client.launch import Command
from treadle.client.local import LocalCluster
from treadle.client.planning import Planning, settings_body
from treadle.client.reservations import Reservations
from treadle.client.submission import make_submission
from treadle.client.transport import Transport, route
from treadle.client.watching import Watching
from treadle.model import api
from treadle.model.errors import Invalid, Refused, did_you_mean
from treadle.model.jobs import JobSpec, JobState, Stdin
from treadle.model.options import (
    SIZE_OPTIONS,
    canonical_options,
    duration_option,
    size_from_options,
    spec_from_options,
)
from treadle.model.tokens import parse_token
from treadle.model.views import GpuInfo, JobInfo, NodeInfo, QueueInfo

if TYPE_CHECKING:
    from treadle.client.master import Master
    from treadle.model.settings import Settings

JobRef: TypeAlias = Job | int | str
"""A job, its id, its unique name, or "last"."""


def connect(
    url: str | None = None, token: str | None = None, *, home: str | os.PathLike[str] | None = None, start: bool = True
) -> "Cluster":
    """The cluster that the command line would use, unless a URL, a token or a local cluster's home is given.

    Nothing is sent before the first request. That starts a local cluster if needed, unless `start` is False.
    """
    return Cluster(find_endpoint(url, token, home), start)


class Cluster(Watching, Planning, Reservations):
    """Keeps its connections until `close`. Threads may share it."""

    def __init__(self, endpoint: Endpoint, start: bool = True) -> None:
        self.endpoint = endpoint
        self._revive = LocalCluster(endpoint.home).revive if endpoint.home and start else None
        self.transport = Transport(endpoint, self._revive)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Cluster {self.endpoint.url}>"

    def close(self) -> None:
        """Jobs run on."""
        self.transport.close()

    def transport_with(self, token: str) -> Transport:
        """To the same manager, as someone else."""
        return Transport(self.endpoint._replace(token=parse_token(token)), self._revive)

    def status(self, wait_for_node: float | None = None) -> api.Status:
        return self.transport.call("GET", route("status", wait_for_node=wait_for_node), api.Status)

    # Jobs

    def submit(self, /, command: Command | None = None, *, stdin: Stdin = False, **options: object) -> Job:
        """Takes the options of `treadle submit` as keywords. With `stdin`, feed the job through `Job.send_input`."""
        return self.send(self.prepare(command, options, stdin))

    def prepare(self, command: Command | None, options: Mapping[str, object], stdin: Stdin) -> api.SubmitRequest:
        """The part of `submit` that may take long, and that may be broken off with no job left behind."""
        request = self._submission(command, options, stdin)
        if request.launch and request.launch.files:
            from treadle.client.uploading import with_uploads

            request = structs.replace(request, launch=with_uploads(self.transport, request.launch))
        return request

    def send(self, request: api.SubmitRequest) -> Job:
        return Job(self, self.transport.call("POST", "/jobs", JobInfo, request, repeatable=True))

    def submit_file(self, /, path: str | os.PathLike[str], **options: object) -> Job:
        """Submits a job file. The options override it."""
        from treadle.client.jobfile import read_job_file

        return self.submit(**read_job_file(path, options))

    def submit_script(self, /, path: str | os.PathLike[str], *arguments: str, **options: object) -> Job:
        """Submits a copy of a script. The options override its #TREADLE and #SBATCH lines. Warns of those ignored."""
        from treadle.client.scripts import submit_script

        return submit_script(self, path, arguments, options)

    def dry_run(self, /, command: Command | None = None, **options: object) -> api.Why:
        """Where and when such a job would start. Changes nothing."""
        request = self._submission(command, options, stdin=False)
        return self.transport.call("POST", "/dry-run", api.Why, request, repeatable=True)

    def job(self, job: JobRef) -> Job:
        if job == "":
            raise Invalid("The job's name is empty. Give its id, its name, or `last`.")
        return Job(self, self.transport.call("GET", route("jobs", _reference(job)), JobInfo))

    def jobs(
        self,
        *,
        mine: bool = False,
        user: str | None = None,
        queue: str | None = None,
        state: str | Iterable[str] | None = None,
        name: str | None = None,
        limit: int | None = None,
    ) -> list[Job]:
        """Those that match, oldest first; with `limit`, only the newest. `name` may hold * and ?."""
        query = {"mine": mine, "user": user, "queue": queue, "state": _states(state), "name": name}
        found: list[JobInfo] = []
        before = None
        while (wanted := api.MOST_PAGE if limit is None else min(limit - len(found), api.MOST_PAGE)) > 0:
            page = self.transport.call("GET", route("jobs", **query, limit=wanted, before=before), api.JobPage)
            found += page.jobs
            if (before := page.next) is None:
                break
        return [Job(self, info) for info in reversed(found)]

    def wait(
        self,
        jobs: JobRef | Iterable[JobRef],
        timeout: float | None = None,
        on_progress: Callable[[list[JobInfo]], None] | None = None,
    ) -> list[JobInfo]:
        """The jobs, once all have ended. Raises TimeoutError after `timeout` seconds.

        Inside a task, the task's CPUs and its job's slot are given up meanwhile.
        """
        jobs = [jobs] if isinstance(jobs, Job | int | str) else jobs  # Or "12" would mean the jobs 1 and 2.
        # Names are resolved once: by the time of a reconnection, `last` may be another job.
        wanted = [self.job(job) if isinstance(job, str) and not job.isdecimal() else job for job in jobs]
        if not wanted:
            return []
        deadline = None if timeout is None else time.monotonic() + timeout

        def ask() -> tuple[str, api.WaitRequest]:
            left = None if deadline is None else max(deadline - time.monotonic(), 0)
            return "/wait", api.WaitRequest(list(map(_reference, wanted)), left, on_progress is not None)

        infos: list[JobInfo] = []
        for frame in self.transport.stream("POST", ask, deadline):
            if isinstance(frame, api.End):
                infos = frame.jobs
            elif isinstance(frame, api.Progress) and on_progress:
                on_progress(frame.jobs)
        for job, info in zip(wanted, infos, strict=True):
            if isinstance(job, Job):
                job.info = info
        for info in infos:
            if not info.ended:
                raise TimeoutError(f"Job {info.id} is still {info.state}.")
        return infos

    def master(self) -> "Master":
        """For the command of a job that was submitted with `master`."""
        from treadle.client.master import Master

        if (endpoint := task_endpoint()) is None:
            raise Refused("This program is no job's master. Submit it with master=True, or use Job.master().")
        return Master(Transport(endpoint))

    def make_spec(self, options: Mapping[str, object], base: JobSpec) -> JobSpec:
        given = canonical_options(options)
        for name in given.keys() & {"after", "after_any"}:
            jobs: Any = given[name]
            given[name] = [_reference(job) for job in (jobs if isinstance(jobs, list | tuple) else [jobs])]
        return spec_from_options(given, base, resolve_job=lambda name: self.job(name).id)

    def _submission(self, command: Command | None, options: Mapping[str, object], stdin: Stdin) -> api.SubmitRequest:
        return make_submission(command, options, stdin, self.make_spec)

    # Queues, nodes and settings

    def queues(self) -> list[QueueInfo]:
        return self.transport.call("GET", "/queues", list[QueueInfo])

    def nodes(self) -> list[NodeInfo]:
        return self.transport.call("GET", "/nodes", list[NodeInfo])

    def gpus(self) -> list[GpuInfo]:
        return self.transport.call("GET", "/gpus", list[GpuInfo])

    def drain_node(self, node: str, deadline: object = None) -> NodeInfo:
        """It gets no new tasks. Those that it has run on, until the deadline (a duration) if there is one."""
        seconds = None if deadline is None else duration_option("deadline", deadline, bare_seconds=True)
        return self._change_node(node, seconds, drained=True)

    def resume_node(self, node: str) -> NodeInfo:
        return self._change_node(node, drained=False)

    def resize_node(self, /, node: str, **size: object) -> NodeInfo:
        """Takes `cpus`, `memory`, `gpus` and `resource`."""
        return self._change_node(node, total=size_from_options(canonical_options(size, SIZE_OPTIONS)))

    def label_node(
        self,
        node: str,
        attributes: Mapping[str, str] | None = None,
        *,
        partition: str | None = None,
        rack: str | None = None,
    ) -> NodeInfo:
        """An empty value removes that attribute."""
        return self._change_node(node, attributes=dict(attributes or {}), partition=partition, rack=rack)

    def remove_node(self, node: str) -> None:
        self.transport.call("DELETE", route("nodes", node), type(None))

    def _change_node(self, node: str, deadline: float | None = None, **changes: Any) -> NodeInfo:
        from treadle.model.nodes import NodeChanges

        path = route("nodes", node, deadline=deadline)
        return self.transport.call("PATCH", path, NodeInfo, NodeChanges(**changes), repeatable=True)

    def config(self) -> "Settings":
        return api.settings_from_json(self.transport.call("GET", "/config", object))

    def apply_config(self, settings: "Settings | str | os.PathLike[str]") -> "Settings":
        """Switches to these settings, or to those of this file: all or nothing."""
        body = settings_body(settings)
        return api.settings_from_json(self.transport.call("PUT", "/config", object, body, repeatable=True))

    # Tokens

    def create_token(
        self,
        user: str | None = None,
        *,
        agent: bool = False,
        expires_in: object = None,
        users: Sequence[str] | None = None,
    ) -> api.NewToken:
        """For the caller, another user, or agents. `expires_in` is a duration; `users`, whom agents may vouch for."""
        kind: Literal["user", "agent"] = "agent" if agent else "user"
        seconds = None if expires_in is None else duration_option("expires_in", expires_in)
        request = api.TokenRequest(kind, user, seconds, None if users is None else tuple(users))
        return self.transport.call("POST", "/tokens", api.NewToken, request)

    def tokens(self) -> list[api.TokenInfo]:
        return self.transport.call("GET", "/tokens", list[api.TokenInfo])

    def revoke_token(self, token_id: str) -> api.TokenInfo:
        return self.transport.call("DELETE", route("tokens", token_id), api.TokenInfo)


def _reference(job: JobRef) -> int | str:
    return job.id if isinstance(job, Job) else job


def _states(given: str | Iterable[str] | None) -> list[str] | None:
    if given is None:
        return None
    states = [
        state.strip().lower() for each in ([given] if isinstance(given, str) else given) for state in each.split(",")
    ]
    for state in set(states) - set(JobState):
        hint = did_you_mean(state, JobState) or f" The states are {', '.join(JobState)}."
        raise Invalid(f"There is no state {state!r}.{hint}")
    return states
