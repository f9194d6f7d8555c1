"""Jobs with a master: its asks going in, and its news coming out.

News is not queued anywhere. It is read from the stored runs, by the master's cursor, so nothing can lose it.
"""

from collections import Counter
from collections.abc import Callable
from typing import Final

from msgspec import structs

from treadle.core.cluster import Cluster
from treadle.core.entities import AskKey, Job, Run
from treadle.core.jobs import ask_key
from treadle.core.sizes import partition_of, task_size
from treadle.manager import jobs
from treadle.manager.identity import Identity, current_attempt
from treadle.manager.launches import checked_launch
from treadle.manager.manager import Manager
from treadle.manager.watchers import after
from treadle.model.api import Cursor, FinishRequest, MasterNews, MasterPoll, MasterToken
from treadle.model.errors import Forbidden, NotFound, Refused
from treadle.model.events import FinishJob, ResizeRun, SetAsks, StartGrant
from treadle.model.jobs import MASTER_TASK, AskSpec, Launch, RunRecord, RunState
from treadle.model.resources import Resources, check_resources
from treadle.model.views import JobInfo

_LONGEST_WAIT: Final = 300.0


def token_for(manager: Manager, who: Identity, job: JobInfo) -> MasterToken:
    if who.caller.user != job.user:
        raise Forbidden(f"Only its owner, {job.user}, may be the master of job {job.id}: its tasks run as that user.")
    if not (job.spec.master and job.spec.master.unmanaged):
        raise Refused(f"Job {job.id} has no unmanaged master. Submit it with master.unmanaged = true.")
    if job.ended:
        raise Refused(f"Job {job.id} has already ended: {job.state}.")
    live = manager.core.jobs[job.id]
    return MasterToken(manager.token_text(manager.identities.master_secret(live)), current_attempt(live)[1])


async def poll(manager: Manager, who: Identity, request: MasterPoll) -> MasterNews:
    def set_asks(job: Job) -> None:
        asks, release = _less_unseen(manager.core, job, request), request.release
        now, avoid, progress = manager.commits.now, manager.confinement.avoided(job, request.avoid), request.progress
        manager.core.apply(SetAsks(now, who.caller, job.id, job.attempt, asks, release, avoid, progress=progress))

    job = await _as_master(manager, who, set_asks)
    assert job.spec.master and who.attempt
    until = after(min(request.wait, job.spec.master.lease / 2, _LONGEST_WAIT))
    with manager.commits.watchers.watch(job.id) as watch:
        news = _news(manager, job.id, who.attempt, request.cursor)
        while not (news.granted or news.stopping or news.ended or news.changed) and await watch.changes(until):
            _own_job(manager, who)
            news = _news(manager, job.id, who.attempt, news.cursor)
    return news


async def start(manager: Manager, who: Identity, run_id: int, launch: Launch) -> RunRecord:
    launch = checked_launch(launch)

    def start_grant(job: Job) -> None:
        earlier = manager.store.history.launch(job.id, run_id)
        if earlier == launch:
            return  # A repeat.
        if earlier is not None:
            raise Refused(f"Grant {run_id} was already started with another command. Ask for another grant.")
        manager.store.uploads.require(job.user, launch)
        if grant := job.runs.get(run_id):
            manager.confinement.require_start(grant)
        manager.core.apply(StartGrant(manager.commits.now, who.caller, job.id, job.attempt, run_id))
        manager.store.put_launch(job.id, run_id, launch)
        manager.store.uploads.attach(job.id, job.user, launch, manager.commits.now)

    return _stored_run(manager, await _as_master(manager, who, start_grant), run_id)


async def resize(manager: Manager, who: Identity, run_id: int, size: Resources) -> RunRecord:
    def resize_run(job: Job) -> None:
        manager.core.apply(ResizeRun(manager.commits.now, who.caller, job.id, job.attempt, run_id, size))

    return _stored_run(manager, await _as_master(manager, who, resize_run), run_id)


async def finish(manager: Manager, who: Identity, request: FinishRequest) -> JobInfo:
    def finish_job(job: Job) -> None:
        now = manager.commits.now
        manager.core.apply(FinishJob(now, who.caller, job.id, job.attempt, request.state, request.message))

    return jobs.info(manager, (await _as_master(manager, who, finish_job)).id)


def _own_job(manager: Manager, who: Identity) -> Job:
    if who.job is None or who.attempt is None:
        raise Forbidden("Only a job's master may do this, with its TREADLE_RUN_TOKEN or the token from master-token.")
    job = manager.core.jobs.get(who.job)
    if job is None or current_attempt(job) != who.attempt:
        raise Refused(f"Attempt {who.attempt[1]} of job {who.job} is over. Its master should exit.")
    return job


async def _as_master(manager: Manager, who: Identity, act: Callable[[Job], None]) -> Job:
    def checked() -> Job:
        job = _own_job(manager, who)
        act(job)
        return job

    return await manager.commits.change(checked)


def _stored_run(manager: Manager, job: Job, run_id: int) -> RunRecord:
    if (run := manager.store.history.run(job.id, run_id)) is None:
        raise NotFound(f"Job {job.id} has no run {run_id}.")
    return run


def _news(manager: Manager, job: int, attempt: tuple[int, int], cursor: Cursor) -> MasterNews:
    written, change = manager.store.history.runs_changed(job, after=cursor.change)
    runs = [run for run in written if run.task != MASTER_TASK and (run.round, run.attempt) == attempt]
    newest = max([cursor.run, *(run.id for run in runs)])
    news = MasterNews(
        cursor=Cursor(newest, change), job=job, attempt=attempt[1], granted=[], stopping=[], ended=[], changed=[]
    )
    by_state = {RunState.STOPPING: news.stopping, RunState.ENDED: news.ended}
    for run in runs:
        is_new = run.state is RunState.GRANTED and run.id > cursor.run
        (news.granted if is_new else by_state.get(run.state, news.changed)).append(run)
    return news


def _less_unseen(core: Cluster, job: Job, request: MasterPoll) -> tuple[AskSpec, ...]:
    """The master's counts leave out the grants that are still on their way to it."""
    unseen: dict[AskKey, list[Run]] = {}
    for run in job.runs.values() if request.asks else ():
        if run.id > request.cursor.run and run.state is RunState.GRANTED:
            unseen.setdefault(ask_key(run.priority, run.request_id, run.size), []).append(run)
    if not unseen:
        return request.asks
    return tuple(_less(ask, unseen.get(_key_of(core, job, ask), [])) for ask in request.asks)


def _key_of(core: Cluster, job: Job, ask: AskSpec) -> AskKey:
    check_resources(ask.size)
    partition = partition_of(job.queue, ask.partition or job.spec.partition)
    size = task_size(core, job.queue, partition, ask.size or job.spec.size)
    return ask_key(job.priority if ask.priority is None else ask.priority, ask.request_id, size)


def _less(ask: AskSpec, grants: list[Run]) -> AskSpec:
    if not grants or ask.count <= 0:
        return ask
    nodes = Counter(ask.nodes) - Counter(run.node.name for run in grants)
    racks = Counter(ask.racks) - Counter(run.node.rack for run in grants)
    count = max(ask.count - len(grants), 0) if nodes or racks or not ask.strict else 0
    return structs.replace(ask, count=count, nodes=dict(nodes), racks=dict(racks))
