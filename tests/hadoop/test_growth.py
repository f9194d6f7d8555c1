"""A call with a short answer does no more in a large cluster. Its work is counted in the functions that it calls."""

import asyncio
import sys

import pytest

from tests.hadoop.rig import ask
from tests.hadoop.world import ADMIN, world_at
from treadle.hadoop import messages as pb
from treadle.model.events import ResizeRun, RunExited
from treadle.model.units import MIB


async def work_of(awaitable):
    """Less the event loop's own, since how many turns a commit waits depends on the clock."""
    modules = []
    sys.setprofile(lambda frame, _event, _argument: modules.append(frame.f_globals.get("__name__", "")))
    try:
        await awaitable
    finally:
        sys.setprofile(None)
    return sum(not name.startswith(("asyncio", "selectors")) for name in modules)


async def works_at(scale, folder):
    async with world_at(scale, folder) as world:
        named = {"application_id": world.named}
        calls = {
            "getApplicationReport": named,
            "getApplications": {"queues": ["q1"], "application_states": [pb.ACCEPTED]},
            "getClusterMetrics": {},
            "getClusterNodes": {"node_states": [pb.NS_LOST]},
            "getDelegationToken": {},
            "getNewApplication": {},
            "getQueueInfo": {"queue_name": "q1", "include_applications": True},
        }
        # The first report must not read the runs that have ended, or else the job's end would have to as well.
        unread = world.manager.store.history.runs_changed(world.named.id, after=_counted(world))[0]
        works = {"runs left to count": len(unread) + 1}
        for method, fields in calls.items():
            await world.call(method, **fields)
            works[method] = await work_of(world.call(method, **fields))
        return works


def _counted(world):
    return world.front.applications.of(world.manager.core.jobs[world.named.id]).counted


def test_short_answers_take_the_same_work_at_ten_times_the_size(tmp_path):
    small, large = (asyncio.run(works_at(scale, tmp_path)) for scale in (1, 10))
    assert {name: (small[name], work) for name, work in large.items() if work > 1.3 * small[name]} == {}


def test_the_use_of_a_large_application_follows_its_grants_ends_and_resizes(tmp_path):
    async def play():
        async with world_at(1, tmp_path) as world:
            job, history = world.manager.core.jobs[world.named.id], world.manager.store.history
            steps = [
                lambda: world.start(7),
                lambda: world.apply(RunExited, *((run, 0) for run in world.runs[:5])),
                lambda: world.apply(ResizeRun, (ADMIN, job.id, 1, world.runs[-1], {"memory": 128 * MIB})),
                lambda: world.allocate(ask(3, memory=512)),
            ]
            for step in steps:
                await world.usage()
                await step()
                usage = await world.usage()
                assert usage.used_resources.virtual_cores == len(job.runs) > 50
                assert usage.used_resources.memory * MIB == sum(run.size["memory"] for run in job.runs.values())
                later = world.manager.commits.now + 1000
                seconds = world.front.reports.holdings.of(job).seconds(later)["cpus"]
                assert seconds == pytest.approx(sum(later - run.started for run in job.runs.values()))
                ended = sum(run.ended - run.started for run in history.runs(job.id, limit=1000) if run.ended)
                assert world.front.applications.of(job).seconds["cpus"] == pytest.approx(ended)

    asyncio.run(play())
