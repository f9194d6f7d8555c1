"""What the cases work on. A case names what it needs, and gets it before the clock starts."""

import multiprocessing
import os
import tempfile
from contextlib import closing, contextmanager
from functools import cached_property
from itertools import count
from pathlib import Path

import psutil

from bench.console import Tab
from bench.wide.crowd import Crowd, configuration
from tests.harness import Site, until_running
from treadle.model.home import Home

REAL = {"partition": "real", "cpus": 0.1, "memory": "20M"}
"""For a job on the one node that has an agent."""


@contextmanager
def world_of(scale):
    context = multiprocessing.get_context("fork")
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as site:
        ours, theirs = context.Pipe()
        crowd = Crowd(Home(site.home), site.write("treadle.toml", configuration(scale)), scale)
        (process := context.Process(target=crowd, args=[theirs])).start()
        theirs.close()
        try:
            jobs = ours.recv()
            site.start_agents("real", cpus=16, options=["--partition", "real"])
            with closing(Tab(site.cluster)) as tab:
                yield World(site, scale, process.pid, ours, tab, jobs)
        finally:
            for each in [*psutil.Process(process.pid).children(), process]:
                each.kill()
            process.join()


class World:
    """A name that begins with `new_` is made anew for each use."""

    def __init__(self, site, scale, pid, pipe, tab, jobs):
        self.site, self.cluster, self.scale, self.tab = site, site.cluster, scale, tab
        self.manager, self._pipe, self._numbers = psutil.Process(pid), pipe, count(2)
        self.sweep, self.array, self.waiting = (self.cluster.job(jobs[name]) for name in ("sweep", "array", "waiting"))
        self.old_jobs = list(range(1, 500 * scale))
        self.config = site.folder / "treadle.toml"
        self.lines = site.write("lines", "".join(f"echo {n}\n" for n in range(10_000 * scale)))
        self.script = site.write("job.sh", "#!/bin/sh\n#SBATCH --hold\ntrue\n")
        self.job_file = site.write("job.toml", 'command = ["true"]\nhold = true\n')

        self.bearer = {"Authorization": f"Bearer {self.cluster.create_token().token}"}
        self.agent_token, self.next_month = self.cluster.create_token(agent=True).token, "in 30d"

    def __getitem__(self, name):
        return getattr(self, name)

    @property
    def new_tab(self):
        return Tab(self.cluster)

    def ask(self, method):
        self._pipe.send(method)
        return self._pipe.recv()

    def _ended(self, command, **options):
        job = self.cluster.submit(command, **REAL, **options)
        job.wait()
        return job

    @cached_property
    def talker(self):
        """15M at the large scale. A node whose disk is nearly full would cut much more."""
        return self._ended(["seq", str(200_000 * self.scale)])

    @cached_property
    def talkers(self):
        return self._ended(["echo", "hello"], tasks=50 * self.scale)

    @cached_property
    def running(self):
        return self.new_running

    @property
    def new_running(self):
        until_running(job := self.cluster.submit(["cat"], stdin=True, **REAL))
        return job

    @property
    def new_suspended(self):
        (job := self.new_running).suspend()
        return job

    @property
    def new_waiting(self):
        return self.cluster.submit(["true"], queue="t1.q1", cpus=8, after=self.waiting)

    @property
    def new_held(self):
        return self.cluster.submit(["true"], queue="t1.q1", cpus=8, hold=True)

    @property
    def new_killed(self):
        (job := self.new_waiting).kill()
        return job

    @property
    def new_name_of_many(self):
        name = self.new_name
        for _ in range(20 * self.scale):
            self.cluster.submit(["true"], name=name, hold=True)
        return name

    @property
    def new_mastered(self):
        return self.cluster.submit(master={"unmanaged": True}, **REAL)

    @property
    def new_master(self):
        return self.new_mastered.master()

    @property
    def new_grant(self):
        (master := self.new_master).ask(1)
        while not (granted := master.poll(5).granted):
            pass
        return master, granted[0]

    @property
    def new_run(self):
        master, grant = self.new_grant
        return master, master.start(grant, ["sleep", "600"])

    @property
    def new_name(self):
        return f"new-{next(self._numbers)}"

    @property
    def new_period(self):
        """The console keeps its last answer for each."""
        return ("7d", "30d", "90d")[next(self._numbers) % 3]

    @property
    def new_node(self):
        return f"n{next(self._numbers)}"

    @property
    def new_empty_node(self):
        self.site.start_agents(name := self.new_name, options=["--partition", "real"])
        self.site.agents[name].terminate()
        self.site.agents[name].wait()
        return name

    @property
    def new_config(self):
        return self.site.write("new.toml", configuration(self.scale, weight=next(self._numbers)))

    @property
    def new_file(self):
        (path := self.site.folder / self.new_name).write_bytes(os.urandom(self.scale << 20))
        return path

    @property
    def new_token(self):
        return self.cluster.create_token("ann")

    @property
    def new_booking(self):
        return self.cluster.reserve(start="in 30d", duration="1h", cpus=8, tasks=8).id
