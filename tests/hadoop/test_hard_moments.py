"""What clients and masters are told when a commit is lost, a manager starts, or an attempt follows a long one."""

import asyncio
from contextlib import closing

import pytest

from tests.hadoop.rig import ME, Yarn, ask, refused
from tests.hadoop.world import ADMIN, world_at
from treadle.hadoop import errors, rpc
from treadle.hadoop import messages as pb
from treadle.hadoop.client import call_once
from treadle.manager.manager import Manager
from treadle.model.events import Kill, RunExited
from treadle.store.database import StoreLost
from treadle.store.feeds import MOST_AT_ONCE


def test_nobody_is_told_of_a_commit_that_was_lost_with_the_store(tmp_path):
    async def play():
        async with world_at(1, tmp_path) as world:
            commits, loop = world.manager.commits, asyncio.get_running_loop()
            waiting = await world.submit("q1")

            def lose(_effects):
                raise StoreLost("The database is away.")

            async with await loop.create_server(world.front.client_connection, "127.0.0.1", 0) as server:
                request = pb.GetApplicationsRequest(application_states=[pb.ACCEPTED])
                call = server.sockets[0].getsockname(), rpc.CLIENT_PROTOCOL, "getApplications", request
                assert (await call_once(*call, pb.GetApplicationsResponse, user=ME)).applications
                commits.on_effects = lose
                with pytest.raises(StoreLost):
                    await world.apply(Kill, (ADMIN, waiting.id))
                assert waiting.id not in commits.core.jobs and commits.stopped.exception()
                with refused(errors.TRY_AGAIN):
                    await call_once(*call, pb.GetApplicationsResponse, user=ME)

    asyncio.run(play())


def test_an_application_that_ends_in_a_managers_first_commit_keeps_its_use(tmp_path):
    async def play():
        async with world_at(1, tmp_path) as world:
            old, job = world.manager, world.named.id
            await world.apply(RunExited, *((run, 0) for run in world.runs))
            old.commits.stop()
            new = Manager(old.options, old.store, old.term, old.url, "")
            await new.commits.change(lambda: new.core.apply(Kill(new.commits.now, ADMIN, job)))
            new.commits.stop()
            held = sum(run.ended - run.started for run in new.store.history.runs(job, limit=1000))
            assert new.store.applications.get(job).seconds["cpus"] == pytest.approx(held)

    asyncio.run(play())


def test_a_second_attempt_hears_of_its_first_grant_at_once_however_many_the_first_had(site):
    site.start_manager()
    site.start_agents("n1", cpus=2 * MOST_AT_ONCE, options=["--memory", "1T"])
    with closing(Yarn.of(site)) as yarn:
        client = yarn.client()
        application = client.submit(yarn.standing_in())
        first = yarn.managed_master(application)
        first.register()
        first.allocate(ask(MOST_AT_ONCE + 1, memory=1))
        first.until(lambda _: len(first.granted) > MOST_AT_ONCE)
        client.failApplicationAttempt(application_attempt_id={"application_id": application, "attempt_id": 1})
        second = yarn.managed_master(application, attempt=2)
        second.register()
        assert second.allocate(ask(1)).allocated_containers
