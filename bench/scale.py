"""One manager with 10,000 agents, 1,000,000 running tasks and 100,000 waiting jobs.

The manager is `treadle manager`, with TLS and its store on disk, in a network namespace. 100 users submit arrays of 100
tasks over HTTPS to 50 queues. `python -m bench.scale 1000` takes the figures with 1,000 agents, and all else in step.
"""

import asyncio
import itertools
import json
import multiprocessing
import random
import secrets
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import msgspec
import psutil
import uvloop

from bench.result import result, row
from bench.rig import size
from bench.scale_agents import SLOTS, Crowd
from tests.harness import Site
from treadle.model.api import PREFIX, SubmitRequest
from treadle.model.jobs import JobSpec, Launch
from treadle.model.tokens import parse_token, pinned_context
from treadle.store.backlog import MOST_CHANGES

AGENTS, WAITING_FOR_EACH, TASKS, USERS, QUEUES = 10_000, 10, 100, 100, 50
ENDS_A_SECOND, SUBMITS_A_SECOND = 2000, 100
LIMITS = {"starts,": 10_000, "99% of submits": 100, "memory at its peak": 2048, "idle": 10, "all back": 60}
FILING_PERIOD = MOST_CHANGES // 2  # In starts. A shorter measure would hold too little or too much of the filing.
PORT = 7420
_LAUNCH = Launch(command=("python", "step.py"), env={f"VARIABLE_{n}": "/some/path" * 3 for n in range(20)}, cwd="/data")
_SLOW_SYNC = """
#include <sys/syscall.h>
#include <unistd.h>
int fsync(int file) { usleep(5000); return syscall(SYS_fsync, file); }
int fdatasync(int file) { usleep(5000); return syscall(SYS_fdatasync, file); }
"""


class Users:
    """They keep their connections, and open another whenever all are busy."""

    def __init__(self, tokens):
        self.tokens = [parse_token(token) for token in tokens]
        self.tls = pinned_context(self.tokens[0].fingerprint)
        self.idle = []
        self.numbers = itertools.count()

    async def submit(self):
        number = next(self.numbers)
        spec = JobSpec(name=f"job-{number}", queue=f"q{number % QUEUES}", size=size(1, 4), tasks=TASKS)
        body = msgspec.json.encode(SubmitRequest(spec, _LAUNCH, secrets.token_hex(16)))
        reader, writer = line = self.idle.pop() if self.idle else await self._connect()
        writer.write(
            f"POST {PREFIX}/jobs HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
            f"Authorization: {self.tokens[number % USERS].authorization()}\r\n"
            f"Content-Length: {len(body)}\r\n\r\n".encode()
            + body
        )
        head = await reader.readuntil(b"\r\n\r\n")
        answer = await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
        if not head.startswith(b"HTTP/1.1 200"):
            raise RuntimeError(f"A submit was answered {answer!r}")
        self.idle.append(line)

    def _connect(self):
        return asyncio.open_connection("127.0.0.1", PORT, ssl=self.tls)

    async def submit_many(self, count):
        async def keep_on(left):
            for _ in left:
                await self.submit()

        left = iter(range(count))
        await asyncio.gather(*(keep_on(left) for _ in range(100)))

    async def answer_times(self, seconds):
        """Submits come at random, whatever became of the last. Each is timed from when it was due."""

        async def timed(due):
            await self.submit()
            return time.monotonic() - due

        due, submits = time.monotonic(), []
        for _ in range(seconds * SUBMITS_A_SECOND):
            due += random.expovariate(SUBMITS_A_SECOND)
            await asyncio.sleep(due - time.monotonic())
            submits.append(asyncio.create_task(timed(due)))
        return await asyncio.gather(*submits)


class Trial:
    def __init__(self, site, agents):
        self.site, self.agents = site, agents
        self.config = site.write("treadle.toml", "".join(f'[[queue]]\nname = "q{n}"\n' for n in range(QUEUES)))
        self.start_manager()
        self.users = Users([site.cluster.create_token(user=f"user{number}").token for number in range(USERS)])
        context = multiprocessing.get_context("spawn")
        self.pipe, other_end = context.Pipe()
        crowd = Crowd(site.cluster.create_token(agent=True).token, PORT, agents)
        self.crowd = context.Process(target=crowd, args=[other_end], daemon=True)
        self.crowd.start()

    def start_manager(self):
        self.site.start_manager("--listen", f"0.0.0.0:{PORT}", "--config", self.config)
        self.manager = psutil.Process(self.site.manager.pid)

    def cpu(self):
        return sum(self.manager.cpu_times()[:2])

    def peak_mib(self):
        return int(Path(f"/proc/{self.manager.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024

    def counts(self, rate=None, together=1, output=False):
        """With a rate, that many tasks end each second from now on."""
        self.pipe.send(None if rate is None else (rate, together, output))
        counts = self.pipe.recv()
        if counts["faults"]:
            raise RuntimeError(counts["faults"][0])
        return counts

    async def until(self, name, count):
        give_up = time.monotonic() + 600
        while (now := self.counts()[name]) != count:
            if time.monotonic() > give_up:
                raise RuntimeError(f"`{name}` is {now}, and should be {count}")
            await asyncio.sleep(0.1)

    async def cost_of_each(self, work, count):
        """In the manager's CPU time and memory."""
        cpu, memory = self.cpu(), self.manager.memory_info().rss
        await work
        return 1e6 * (self.cpu() - cpu) / count, (self.manager.memory_info().rss - memory) / count

    async def fill(self):
        running, waiting = SLOTS * self.agents, WAITING_FOR_EACH * self.agents

        async def start_tasks():
            await self.users.submit_many(running // TASKS)
            await self.until("starts", running)

        for what, work, count in [
            ("an agent joins", lambda: self.until("welcomed", self.agents), self.agents),
            ("a task starts, filling", start_tasks, running),
            ("a job is accepted", lambda: self.users.submit_many(waiting), waiting),
        ]:
            cpu, memory = await self.cost_of_each(work(), count)
            yield what, cpu, "us CPU"
            yield f"{what}: its memory", memory, "bytes"

    async def starts_a_cpu_second(self, count, together, output=False):
        """Tasks end as fast as the manager takes them. The submits that replace the started jobs count too."""
        cpu, starts = self.cpu(), self.counts(100_000, together, output)["starts"]
        while self.counts()["starts"] < starts + count:
            await asyncio.sleep(0.1)
        self.counts(0)
        await self.until("running", SLOTS * self.agents)
        starts = self.counts()["starts"] - starts
        await self.users.submit_many(starts // TASKS)
        await self.until("uncollected", 0)
        return starts / (self.cpu() - cpu)

    async def submits(self, disk, seconds=60):
        """A dict of a million runs is rebuilt about once in two million starts. In less time, that alone is the 1%."""
        began, starts = time.monotonic(), self.counts(ENDS_A_SECOND)["starts"]
        times = await self.users.answer_times(seconds)
        starts = self.counts(0)["starts"] - starts
        yield f"99% of submits, {disk}", 1000 * statistics.quantiles(times, n=100)[-1], "ms"
        yield f"the median submit, {disk}", 1000 * statistics.median(times), "ms"
        yield f"the slowest submit, {disk}", 1000 * max(times), "ms"
        yield f"starts meanwhile, {disk}", starts / (time.monotonic() - began), "/s"
        await self.until("running", SLOTS * self.agents)

    async def come_back_on_a_slow_disk(self):
        shim = self.site.folder / "slow_sync.so"
        subprocess.run(["cc", "-shared", "-fPIC", "-o", shim, "-x", "c", "-"], input=_SLOW_SYNC, text=True, check=True)
        self.site.env["LD_PRELOAD"] = str(shim)
        began, starts = time.monotonic(), self.counts()["starts"]
        self.site.manager.kill()
        self.site.manager.wait()
        self.users.idle.clear()
        self.start_manager()
        while (up := self.site.cluster.status().nodes_up) < self.agents:
            if time.monotonic() > began + 300:
                raise RuntimeError(f"Only {up} agents have come back")
            await asyncio.sleep(0.5)
        await self.until("welcomed", self.agents)
        seconds = time.monotonic() - began
        if self.counts()["starts"] != starts or self.site.cluster.status().used["cpus"] != SLOTS * self.agents:
            raise RuntimeError("Tasks were lost, or started again")
        return seconds

    async def figures(self):
        async for figure in self.fill():
            yield figure
        cpu, _ = await self.cost_of_each(asyncio.sleep(15), 15)
        yield "idle", cpu / 1e4, "% of a core"
        # Until then the store would still be filing the first starts, which is less work than filing ends.
        await self.starts_a_cpu_second(FILING_PERIOD, together=10)
        yield "starts, tasks ending 10 together", await self.starts_a_cpu_second(FILING_PERIOD, 10), "/CPU s"
        yield "starts, tasks ending singly", await self.starts_a_cpu_second(FILING_PERIOD, 1), "/CPU s"
        async for figure in self.submits("this disk"):
            yield figure
        yield "memory at its peak", self.peak_mib(), "MiB"
        yield "all back after kill -9", await self.come_back_on_a_slow_disk(), "s"
        yield "the manager's CPU in that", self.cpu(), "s"
        await self.users.submit_many(USERS)  # They connect again, so that only the disk differs from the first minute.
        async for figure in self.submits("5 ms more a sync"):
            yield figure
        with_output = await self.starts_a_cpu_second(FILING_PERIOD, 10, output=True)
        yield "starts, 10 together with a line of output", with_output, "/CPU s"
        yield "memory at its peak, restarted", self.peak_mib(), "MiB"


async def _print_figures(agents):
    # Not in /tmp, which may be in memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, Site(Path(folder)) as site:
        trial = Trial(site, agents)
        try:
            async for figure in trial.figures():
                print(json.dumps(figure), flush=True)
        finally:
            trial.crowd.kill()


def figures(agents=AGENTS):
    """Each is a case, a number and its unit. The manager must raise its own limit of open files."""
    inside = f'ip link set lo up && ulimit -Sn 1024 && exec "$0" -m bench.scale {agents} inside'
    with subprocess.Popen(["unshare", "--net", "sh", "-c", inside, sys.executable], stdout=subprocess.PIPE) as trial:
        yield from map(json.loads, trial.stdout)
    if trial.returncode:
        sys.exit("The row `scale` failed.")


@row("scale")
def scale_row():
    for case, figure, unit in figures():
        limit = next((limit for start, limit in LIMITS.items() if case.startswith(start)), None)
        judged = {} if limit is None else {"peer": limit, "beside": "limit", "target": 1}
        yield result(case, figure, unit, higher_is_better=unit == "/CPU s", **judged)


if __name__ == "__main__":
    if sys.argv[2:] == ["inside"]:
        uvloop.run(_print_figures(int(sys.argv[1])))
    else:
        for case, figure, unit in figures(int(sys.argv[1])):
            print(f"{case:42}{figure:10,.1f} {unit}", flush=True)
