"""Routes for jobs. Each docstring is that route's description in the OpenAPI document."""

from typing import Annotated, Final
from urllib.parse import unquote

from litestar import get, post
from litestar.params import FromQuery, JSONBody, QueryParameter
from msgspec import structs

from treadle.manager import jobs, listing, output, waiting
from treadle.manager.http.call import Call, FrameStream
from treadle.manager.http.parameters import (
    MOST_ID,
    STREAMS,
    JobName,
    Limit,
    Mine,
    OfQueue,
    OfUser,
    PageMark,
    TaskIndex,
    check_memory,
)
from treadle.manager.privacy import shown_runs
from treadle.model import api, events
from treadle.model.errors import NotFound
from treadle.model.job_names import name_of_command
from treadle.model.jobs import JobState, Launch, Note
from treadle.model.views import JobInfo
from treadle.store.history import JobFilter


@post("/jobs", status_code=200, request_max_body_size=api.MOST_SUBMIT_BYTES)
async def submit(request: Call, data: JSONBody[api.SubmitRequest]) -> JobInfo:
    """Accepts a job. A repeat with the same key gives the same job."""
    return await jobs.submit(request.manager, request.who, _completed(data))


@post("/dry-run", status_code=200, request_max_body_size=api.MOST_SUBMIT_BYTES)
async def dry_run(request: Call, data: JSONBody[api.SubmitRequest]) -> api.Why:
    """Says where and when such a job would start, and changes nothing. The job's id is 0."""
    return await jobs.dry_run(request.manager, request.who, _completed(data))


def _completed(job: api.SubmitRequest) -> api.SubmitRequest:
    check_memory(job.spec.size, job.spec.master and job.spec.master.size)
    if job.spec.name:
        return job
    name = name_of_command(job.launch.command if job.launch else ())
    return structs.replace(job, spec=structs.replace(job.spec, name=name))


@get("/jobs")
async def list_jobs(
    request: Call,
    mine: Mine = False,
    user: OfUser = None,
    queue: OfQueue = None,
    states: Annotated[list[JobState] | None, QueryParameter(name="state", description="May repeat.")] = None,
    name: Annotated[str | None, QueryParameter(max_length=1000, description="May hold * and ?.")] = None,
    limit: Limit = 100,
    before: PageMark = None,
) -> api.JobPage:
    """Jobs, live or ended, the newest first. Each one that waits says what for."""
    is_pattern = name is not None and ("*" in name or "?" in name)
    wanted = JobFilter(
        owner=request.owner(mine, user),
        queue=None if queue is None else jobs.queue_path(request.manager, queue),
        states=states or (),
        name=None if is_pattern else name,
        name_pattern=name if is_pattern else None,
        before=before,
    )
    return await listing.encoded(await listing.job_page(request.manager, request.who, wanted, limit))


@get("/jobs/{job:str}")
async def show(request: Call, job: JobName) -> JobInfo:
    """One job as it stands."""
    return request.job(job)


@get("/jobs/{job:str}/launch")
async def launch(request: Call, job: JobName) -> Launch:
    """The job's command, environment and folder. For its owner and its administrators."""
    info = request.job(job, "read the command and environment of")
    if (stored := request.manager.store.history.launch(info.id)) is None:
        raise NotFound(f"Job {info.id} has no command: its master runs outside the cluster.")
    return stored


@get("/jobs/{job:str}/runs")
async def runs(
    request: Call, job: JobName, task: TaskIndex = None, limit: Limit = 1000, after: PageMark = None
) -> api.RunPage:
    """Every try of every task, in the order of their starts."""
    manager, info = request.manager, request.job(job)
    found = manager.store.history.runs(info.id, task=task, after=after or 0, limit=limit + 1)
    found = shown_runs(manager.core, request.who, info, found)
    return api.RunPage(found[:limit], next=found[limit - 1].id if len(found) > limit else None)


@get("/jobs/{job:str}/timeline")
async def timeline(request: Call, job: JobName) -> list[Note]:
    """What has happened to the job, the oldest first."""
    return jobs.timeline(request.manager, request.job(job))


@get("/jobs/{job:str}/why")
async def why(request: Call, job: JobName, estimate: FromQuery[bool] = True) -> api.Why:
    """What the job waits for, and when it should start."""
    return await jobs.why(request.manager, request.who, request.job(job), estimate)


@get("/jobs/{job:str}/logs", **STREAMS)
async def logs(
    request: Call,
    job: JobName,
    task: TaskIndex = None,
    stream: FromQuery[api.Stream | None] = None,
    tail: Annotated[int | None, QueryParameter(ge=0, le=MOST_ID, description="The last lines of each stream.")] = None,
    failed: Annotated[bool, QueryParameter(description="Only of tasks that did not succeed.")] = False,
    follow: Annotated[bool, QueryParameter(description="Wait for the start, and go on until the job ends.")] = False,
    grouped: Annotated[bool, QueryParameter(description="Follow one run after another, and mix none.")] = False,
) -> FrameStream:
    """The job's output. For its owner and its administrators."""
    info = request.job(job, "read the output of")
    return FrameStream(output.Logs(request.manager, info, task, stream, tail, failed).frames(follow, grouped))


@post("/jobs/{job:str}/stdin", status_code=200)
async def stdin(request: Call, job: JobName, data: JSONBody[api.Input]) -> api.InputReply:
    """Feeds the job's standard input. It answers once the task has started and taken the bytes."""
    info = request.job(job, "feed the input of")
    return api.InputReply(await request.while_connected(output.feed_input(request.manager, info, data)))


@post("/wait", status_code=200, **STREAMS)
async def wait(request: Call, data: JSONBody[api.WaitRequest]) -> FrameStream:
    """Waits until all these jobs have ended. A task that calls it lends its CPUs and its job's slot meanwhile."""
    return FrameStream(await waiting.wait(request.manager, request.who, data))


@post("/jobs/{job:str}/kill", status_code=200)
async def kill(request: Call, job: JobName, data: JSONBody[api.KillRequest | None] = None) -> JobInfo:
    """Its tasks get SIGTERM, and are killed after the grace. The answer does not wait for that."""
    return await _act(request, job, "kill", events.Kill, data and data.grace)


@post("/jobs/{job:str}/retry", status_code=200)
async def retry(request: Call, job: JobName, data: JSONBody[api.JobChange | None] = None) -> JobInfo:
    """Reopens an ended job, under the same id, for the tasks that did not succeed."""
    changes = data.spec if data else {}
    check_memory(changes.get("size"))
    return await jobs.retry(request.manager, request.who, unquote(job), changes)


@post("/jobs/{job:str}/update", status_code=200)
async def update(request: Call, job: JobName, data: JSONBody[api.JobChange]) -> JobInfo:
    """Changes a live job's spec."""
    check_memory(data.spec.get("size"))
    return await jobs.update(request.manager, request.who, unquote(job), data.spec)


@post("/jobs/{job:str}/hold", status_code=200)
async def hold(request: Call, job: JobName) -> JobInfo:
    """No more of its tasks start. Those that run go on."""
    return await _act(request, job, "hold", events.Hold)


@post("/jobs/{job:str}/release", status_code=200)
async def release(request: Call, job: JobName) -> JobInfo:
    """Undoes a hold."""
    return await _act(request, job, "release", events.Release)


@post("/jobs/{job:str}/suspend", status_code=200)
async def suspend(request: Call, job: JobName) -> JobInfo:
    """Stops its processes. It frees its CPUs and its slot, and keeps its memory and GPUs."""
    return await _act(request, job, "suspend", events.Suspend)


@post("/jobs/{job:str}/resume", status_code=200)
async def resume(request: Call, job: JobName) -> JobInfo:
    """Undoes a suspension, once there is room."""
    return await _act(request, job, "resume", events.Resume)


async def _act(request: Call, job: str, action: str, kind: type[events.JobEvent], *fields: object) -> JobInfo:
    manager, who = request.manager, request.who
    return await jobs.act_on(
        manager, who, unquote(job), action, lambda job_id: kind(manager.commits.now, who.caller, job_id, *fields)
    )


ROUTES: Final = (
    *(submit, dry_run, list_jobs, show, launch, runs, timeline, why, logs, stdin, wait),
    *(kill, retry, update, hold, release, suspend, resume),
)
