"""Routes for working inside live tasks, and for GPUs. Each docstring describes its route in the OpenAPI document."""

from typing import Final

from litestar import get, post
from litestar.params import FromPath, JSONBody

from treadle.manager import listing, visits
from treadle.manager.http.call import Call, FrameStream
from treadle.manager.http.parameters import STREAMS, JobName
from treadle.model import api
from treadle.model.views import GpuInfo


@post("/jobs/{job:str}/attach", status_code=200, **STREAMS)
async def attach(request: Call, job: JobName) -> FrameStream:
    """Shows that the job's feeder lives, until the job ends. Needed where `stdin` is `terminal` or `stream`."""
    return FrameStream(request.manager.feeders.attach(request.job(job, "feed the input of").id))


@post("/jobs/{job:str}/exec", status_code=200, **STREAMS)
async def start_visit(request: Call, job: JobName, data: JSONBody[api.ExecRequest]) -> FrameStream:
    """Runs a command inside a live task, and streams its output. Hanging up ends the command."""
    info = request.job(job, "run a command in")
    return FrameStream(visits.visit(request.manager, request.who.caller.user, info, data))


@post("/jobs/{job:str}/exec/{visit:str}/stdin", status_code=200)
async def feed_visit(request: Call, job: JobName, visit: FromPath[str], data: JSONBody[api.Input]) -> api.InputReply:
    """Feeds such a command's standard input."""
    info = request.job(job, "run a command in")
    return api.InputReply(await request.while_connected(visits.feed(request.manager, info, visit, data)))


@get("/gpus")
async def gpus(request: Call) -> list[GpuInfo]:
    """Each GPU, with its model, memory, use and holders."""
    return await listing.gpus(request.manager)


ROUTES: Final = (attach, start_visit, feed_visit, gpus)
