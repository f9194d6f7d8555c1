"""Routes for a job's master. Its token names the job and the attempt."""

from typing import Final

from litestar import post
from litestar.params import JSONBody

from treadle.manager import masters
from treadle.manager.http.call import Call
from treadle.manager.http.parameters import JobName, RunId, check_memory
from treadle.model import api
from treadle.model.jobs import Launch, RunRecord
from treadle.model.views import JobInfo


@post("/jobs/{job:str}/master-token", status_code=200)
async def master_token(request: Call, job: JobName) -> api.MasterToken:
    """The token for the current attempt of an unmanaged master. For the job's owner."""
    return masters.token_for(request.manager, request.who, request.job(job))


@post("/master/poll", status_code=200)
async def poll(request: Call, data: JSONBody[api.MasterPoll | None] = None) -> api.MasterNews:
    """Renews the lease, sets asks, releases runs, and gives what has changed since the cursor."""
    data = data or api.MasterPoll()
    check_memory(*(ask.size for ask in data.asks))
    return await request.while_connected(masters.poll(request.manager, request.who, data))


@post("/master/runs/{run:int}/start", status_code=200)
async def start(request: Call, run: RunId, data: JSONBody[Launch]) -> RunRecord:
    """Runs a command in a grant. A repeat changes nothing."""
    return await masters.start(request.manager, request.who, run, data)


@post("/master/runs/{run:int}/resize", status_code=200)
async def resize(request: Call, run: RunId, data: JSONBody[api.ResizeRequest]) -> RunRecord:
    """What shrinks does so at once. What grows waits for room on its node, and then comes in a poll."""
    check_memory(data.size)
    return await masters.resize(request.manager, request.who, run, data.size)


@post("/master/finish", status_code=200)
async def finish(request: Call, data: JSONBody[api.FinishRequest | None] = None) -> JobInfo:
    """Ends the job, and stops the tasks that still run."""
    return await masters.finish(request.manager, request.who, data or api.FinishRequest())


ROUTES: Final = (master_token, poll, start, resize, finish)
