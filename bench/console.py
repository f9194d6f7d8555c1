"""What ten open consoles cost a full cluster: 10,000 nodes, 40,000 jobs that run and 60,000 that wait.

The manager is real, with its store and its HTTP server, in a process of its own. Its nodes have no agents: they join,
and their tasks end, by events that go through the commit loop.
"""

import gc
import http.client
import json
import multiprocessing
import tempfile
import threading
import time
from contextlib import contextmanager
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from urllib.parse import quote, urlsplit

import psutil
import uvloop

import treadle
from bench.result import result, row
from bench.rig import even_tree, size
from treadle.manager import admin
from treadle.manager.http.app import make_app
from treadle.manager.http.gate import Gate
from treadle.manager.http.server import serving
from treadle.manager.listen import listen_tcp, listen_unix
from treadle.manager.main import ManagerOptions
from treadle.manager.manager import Manager
from treadle.manager.term import Term
from treadle.model.events import Caller, NodeJoined, RunExited, Submit
from treadle.model.home import Home
from treadle.model.jobs import JobSpec
from treadle.model.nodes import NodeSpec
from treadle.store import place
from treadle.store.store import Store

NODES, JOBS, CONSOLES = 10_000, 100_000, 10
PAGES = ["/", "/queues", "/jobs", "/jobs?state=waiting", "/jobs?q=absent", f"/jobs/{JOBS}", "/nodes", "/nodes/n7"]
PAGES += ["/nodes?q=rack-9", "/events", "/usage"]
SETTINGS, LEAVES = even_tree([5, 10])
_BATCH = 20


class Load:
    """In the manager's process. The other one reads `ended`."""

    def __init__(self, context):
        self.ended = context.Value("q")
        self.ready = context.Event()

    def __call__(self, folder):
        uvloop.run(self._serve(Home(folder)))

    async def _serve(self, home):
        place.private_folder(home)
        tcp = listen_tcp(None, 0)
        self.manager = manager = Manager(ManagerOptions(home.path), Store(home.store), Term(0), tcp.url, "")
        gc.disable()
        await manager.commits.change(self._join)
        for _ in range(JOBS // 1000):
            await manager.commits.change(partial(self._submit, 1000))
        while len(manager.core.runs) < 4 * NODES:
            await manager.commits.change(lambda: None)
        with listen_unix(home) as unix:
            async with serving(Gate(manager, make_app()), unix, tcp.sock, None):
                gc.freeze()  # As in a manager that has started on such a store.
                gc.set_threshold(20_000, 20, 100)
                gc.enable()
                self.ready.set()
                while True:
                    await manager.commits.change(partial(self._replace, _BATCH))

    def _join(self):
        admin.configure(self.manager, Caller("operator", operator=True), SETTINGS)
        for index in range(NODES):
            total = size(32, 128) | ({"gpus": 8} if index % 20 == 0 else {})
            spec = NodeSpec(name=f"n{index}", total=total, rack=f"rack-{index // 40}")
            self.manager.core.apply(NodeJoined(self.manager.commits.now, spec))

    def _submit(self, jobs):
        manager = self.manager
        for job in range(manager.store.next_job, manager.store.next_job + jobs):
            spec = JobSpec(name=f"job-{job}", queue=LEAVES[job % len(LEAVES)], size=size(8, 32), time_limit=86400)
            manager.core.apply(Submit(manager.commits.now, Caller(user := f"user{job % 101}"), job, spec))
            manager.store.add_submission(job, user, None, None)

    def _replace(self, jobs):
        for run in list(islice(self.manager.core.runs, jobs)):
            self.manager.core.apply(RunExited(self.manager.commits.now, run, 0))
        self._submit(jobs)
        self.ended.value += jobs


@contextmanager
def full_cluster():
    context = multiprocessing.get_context("fork")
    load = Load(context)
    with tempfile.TemporaryDirectory() as folder:
        (process := context.Process(target=load, args=[Path(folder)])).start()
        try:
            while not load.ready.wait(1):
                if not process.is_alive():
                    raise RuntimeError("the manager failed")
            load.cpu_times = psutil.Process(process.pid).cpu_times
            with treadle.connect(home=folder, start=False) as cluster:
                yield cluster, load
        finally:
            process.kill()
            process.join()


class Tab:
    """Asks as a browser does."""

    def __init__(self, cluster):
        link = urlsplit(cluster.console_link().url)
        self._connection = http.client.HTTPConnection(link.netloc)
        self._connection.request("POST", "/ui-login", headers={"X-Treadle-Link": link.fragment.removeprefix("login=")})
        answer = self._connection.getresponse()
        self._key = json.load(answer)["key"]
        self._headers = {"Cookie": answer.headers["Set-Cookie"].partition(";")[0], "X-Treadle-Key": self._key}

    def get(self, path, headers):
        self._connection.request("GET", path, headers=headers)
        answer = self._connection.getresponse()
        body = answer.read()
        if answer.status != 200:
            raise RuntimeError(f"{path}: {body}")
        return body

    def page(self, address):
        return self.get(f"/ui-session/{self._key}/console/page?address={quote(address)}", self._headers)

    def log_out(self):
        self._connection.request("POST", f"/ui-session/{self._key}/console/logout", headers=self._headers)
        if (answer := self._connection.getresponse()).status != 200:
            raise RuntimeError(answer.read())
        self.close()

    def stay_on(self, address, until):
        while not until.wait(json.loads(self.page(address))["pause"]):
            pass

    def close(self):
        self._connection.close()


def jobs_a_second(cluster, load, consoles, seconds):
    """Of a manager that schedules flat out, by the clock and by its CPU time. Consoles keep the given pace."""
    done, pages = threading.Event(), cycle(PAGES)
    tabs = [Tab(cluster) for _ in range(consoles)]
    threads = [threading.Thread(target=tab.stay_on, args=[next(pages), done]) for tab in tabs]
    for thread in threads:
        thread.start()
    time.sleep(5 if consoles else 1)
    before, cpu_before = load.ended.value, sum(load.cpu_times()[:2])
    time.sleep(seconds)
    ended = load.ended.value - before
    rates = ended / seconds, ended / (sum(load.cpu_times()[:2]) - cpu_before)
    done.set()
    for thread, tab in zip(threads, tabs, strict=True):
        thread.join()
        tab.close()
    return rates


@row("console")
def row_console():
    with full_cluster() as (cluster, load):
        before = jobs_a_second(cluster, load, 0, seconds=4)
        watched = jobs_a_second(cluster, load, CONSOLES, seconds=10)
        after = jobs_a_second(cluster, load, 0, seconds=4)
    for index, (case, unit) in enumerate([("", "jobs/s"), (", by CPU time", "jobs/CPU s")]):
        without = [before[index], after[index]]
        yield result(f"with ten consoles{case}", watched[index], unit, without, "with none", higher_is_better=True)
