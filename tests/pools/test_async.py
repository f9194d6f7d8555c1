import asyncio
import sys
import threading

import pytest

import treadle
from tests.harness import PATIENCE, eventually
from tests.pools.places import SLEEP


def threads_in(function):
    def names(frame):
        return [frame.f_code.co_name, *names(frame.f_back)] if frame else []

    return sum(function in names(frame) for frame in sys._current_frames().values())


def test_jobs_are_submitted_followed_and_chained(native):
    async def work():
        async with treadle.connect_async() as cluster:
            first = await cluster.submit(["cat"], stdin=True)
            second = await cluster.submit("echo done; exit 3", after=[first])
            await first.send_input("hello", eof=True)
            assert b"".join([piece.data async for piece in first.output(follow=True)]) == b"hello"
            heard = []
            assert await second.wait(PATIENCE, lambda _: heard.append(threading.current_thread())) == 3
            assert set(heard) <= {threading.current_thread()}
            assert (second.state, second.exit_code, await second.logs()) == ("failed", 3, "done\n")
            assert [job.id for job in await cluster.jobs(limit=2)] == [first.id, second.id]
            with pytest.raises(treadle.NotFound):
                await cluster.job("no-such-job")

    asyncio.run(work())


def test_many_waits_hold_up_nothing_and_end_when_cancelled(native):
    async def work():
        cluster = await treadle.connect_async()
        job = await cluster.submit(SLEEP)
        waits = [asyncio.create_task(job.wait()) for _ in range(60)]
        await asyncio.to_thread(eventually, lambda: threads_in("stream") == 60)
        assert (await cluster.status()).running_jobs == 1
        for wait in waits:
            wait.cancel()
        await asyncio.to_thread(eventually, lambda: threads_in("stream") == 0)
        await job.kill()
        await job.wait(PATIENCE)
        assert job.state == "killed"
        await cluster.close()

    asyncio.run(work())
