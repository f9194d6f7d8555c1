"""The route that lists a job's tasks with their values."""

from typing import Annotated, Final, Literal, TypeAlias

from litestar import get
from litestar.params import QueryParameter

from treadle.manager.http.call import Call
from treadle.manager.http.parameters import JobName, Limit, PageMark
from treadle.manager.privacy import may_read, shown_runs
from treadle.model.jobs import Outcome, RunRecord, RunState
from treadle.model.tasks import TaskPage, TaskRun

State: TypeAlias = Literal["running", "succeeded", "failed", "killed"]

_STATES: Final[dict[Outcome | None, State]] = {
    Outcome.SUCCEEDED: "succeeded",
    Outcome.FAILED: "failed",
    Outcome.TIMED_OUT: "failed",
    Outcome.LOST: "failed",
}


def _state(run: RunRecord) -> State:
    return _STATES.get(run.outcome, "killed") if run.state is RunState.ENDED else "running"


@get("/jobs/{job:str}/tasks")
async def tasks(
    request: Call,
    job: JobName,
    wanted: Annotated[State | None, QueryParameter(name="state", description="Only last runs, in this state.")] = None,
    limit: Limit = 1000,
    after: PageMark = None,
) -> TaskPage:
    """The job's runs, each with its task's value. With `state`, a page may be short though more follow."""
    manager, info = request.manager, request.job(job)
    history = manager.store.history
    read = history.runs if wanted in (None, "succeeded") else history.unsuccessful_last_runs
    page = read(info.id, after=after or 0, limit=limit + 1)
    runs = page[:limit]
    if wanted is not None:
        runs = [run for run in runs if _state(run) == wanted]
        if wanted == "succeeded" and info.spec.gang:
            runs = [run for run in runs if history.last_run(info.id, run.task) == run]
    if may_read(manager.core, request.who, info):
        found = [TaskRun(run, manager.launches.value(info.id, run.task)) for run in runs]
    else:
        found = [TaskRun(run, None) for run in shown_runs(manager.core, request.who, info, runs)]
    return TaskPage(found, next=page[limit - 1].id if len(page) > limit else None)


ROUTES: Final = (tasks,)
