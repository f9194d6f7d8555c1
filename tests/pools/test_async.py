import asyncio
import subprocess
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
        waits = [asyncio.create_task(job.wait()) for _ in range(600)]
        await asyncio.to_thread(eventually, lambda: threads_in("stream") == 17)
        assert (await cluster.status()).running_jobs == 1
        for wait in waits:
            wait.cancel()
        await asyncio.to_thread(eventually, lambda: threads_in("stream") == 0)
        await job.kill()
        await job.wait(PATIENCE)
        assert job.state == "killed"
        await cluster.close()

    asyncio.run(work())


def test_a_crowd_of_jobs_needs_few_files_and_each_wait_ends_with_its_own_job(native):
    program = f"""
import asyncio, resource, treadle
resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))

async def main():
    async with treadle.connect_async() as cluster:
        first = await cluster.submit({SLEEP})
        jobs = await asyncio.gather(*(cluster.submit(["true"], after_any=first) for _ in range(80)))
        heard = asyncio.Event()
        waits = [asyncio.create_task(job.wait(on_progress=job is jobs[-1] and (lambda _: heard.set()))) for job in jobs]
        await heard.wait()
        print(*await asyncio.gather(first.wait(0.01), return_exceptions=True))
        await jobs[-1].kill()
        assert await waits.pop() != 0 and jobs.pop().state == "killed" and not any(wait.done() for wait in waits)
        await asyncio.gather(*(job.kill() for job in jobs[:-1]))
        await first.kill()
        print([status == 0 for status in await asyncio.gather(*waits)] == [False] * 78 + [True])

asyncio.run(main())
"""
    said = subprocess.check_output([sys.executable, "-c", program], text=True, timeout=PATIENCE)
    assert "is still" in said and said.endswith("True\n")


def test_a_fork_works_and_a_wait_that_is_left_over_does_not_hold_up_the_exit(native):
    program = f"""
import asyncio, os, treadle
cluster, loop = treadle.connect_async(), asyncio.new_event_loop()
job = loop.run_until_complete(cluster.submit({SLEEP}))
if not os.fork():
    os._exit(asyncio.run(treadle.connect_async().job(job.id)).id != job.id)
assert os.wait()[1] == 0
waiting = loop.create_task(job.wait())
loop.run_until_complete(job.refresh())
print(job.id)
"""
    job = native.site.cluster.job(int(subprocess.check_output([sys.executable, "-c", program], timeout=PATIENCE)))
    job.kill()
    assert native.ending(job.id) == "killed"
