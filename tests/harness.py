"""Real managers, agents and commands for tests, each set in a folder of its own and on loopback."""

import fcntl
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil

import treadle
from treadle.agent.cgroups import find_hierarchy, sweep

TREADLE = (sys.executable, "-m", "treadle")
PATIENCE = 40


def kill_live_jobs(cluster):
    """Returns them, to be waited for."""
    live = cluster.jobs(state=["waiting", "running", "suspended"])
    for job in live:
        with suppress(treadle.Refused):  # It has ended meanwhile.
            job.kill(grace=0)
    return live


def eventually(condition, what="the condition"):
    """The first true value of `condition`, for changes that send no event to the test."""
    give_up = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < give_up, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def kill_9(pid):
    os.kill(pid, signal.SIGKILL)
    eventually(lambda: not alive(pid), f"the death of {pid}")


class Gate:
    """A task that runs `gate.command`, or the shell text `gate`, blocks until the test opens it."""

    def __init__(self, path):
        self._lock = open(path, "w")  # noqa: SIM115
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        self.command = ["flock", "--shared", str(path), "true"]

    def __str__(self):
        return " ".join(self.command)

    def open(self):
        self._lock.close()


class Site:
    """One TREADLE_HOME, and all that runs from it. Leaving the `with` block ends every one of those processes."""

    def __init__(self, folder, program=TREADLE):
        self.folder = folder
        self.home = folder / "home"
        self.program = program
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("TREADLE_")}
        self.env |= {"TREADLE_HOME": str(self.home), "CUDA_VISIBLE_DEVICES": ""}
        self.manager = None
        self.agents = {}
        self.cluster = treadle.connect(home=self.home, start=False)
        self._children = []
        self._gates = []

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.cluster.close()
        # Daemons and keepers leave their parents, but each was started with this home in its environment or in
        # its arguments. So a failed test leaves nothing behind either.
        while leftovers := self.processes():
            for process in leftovers:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        for child in self._children:
            child.kill()
            with suppress(BrokenPipeError), child:
                pass
        for gate in self._gates:
            gate.open()
        sweep(find_hierarchy(take=False))

    def processes(self):
        """The live processes that were started from this site, and their descendants."""
        found = set()
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                named = any(word.startswith(f"{self.folder}/") for word in process.cmdline())
                if named or process.environ().get("TREADLE_HOME") == str(self.home):
                    found |= {process, *process.children(recursive=True)}
        return [process for process in found if process.pid != os.getpid() and alive(process.pid)]

    def gate(self):
        self._gates.append(Gate(self.folder / f"gate{len(self._gates)}"))
        return self._gates[-1]

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return self.folder / name

    def spawn(self, *arguments, env=None, **options):
        """Starts `treadle ARGUMENTS`."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        options = {"cwd": self.folder, "text": True, **pipes, **options}
        child = subprocess.Popen([*self.program, *map(str, arguments)], env=self.env | (env or {}), **options)
        self._children.append(child)
        return child

    def treadle(self, *arguments, status=0, input=None, **options):
        """Runs `treadle ARGUMENTS`, which must exit with `status` and without a traceback."""
        child = self.spawn(*arguments, **options, **({} if input is None else {"stdin": subprocess.PIPE}))
        stdout, stderr = child.communicate(input, timeout=PATIENCE * 2)
        assert child.returncode == status and "Traceback" not in str(stderr), (child.returncode, stdout, stderr)
        return subprocess.CompletedProcess(child.args, child.returncode, stdout, stderr)

    def json(self, *arguments, **options):
        return json.loads(self.treadle(*arguments, "--json", **options).stdout)

    def submit(self, *arguments, **options):
        return self.cluster.job(int(self.treadle("submit", *arguments, **options).stdout))

    def up(self, cpus=2, config=None):
        options = ["--config", self.write("treadle.toml", config)] if config else []
        return self.treadle("up", "--cpus", cpus, "--memory", "4G", *options)

    def start_manager(self, *options):
        """In the foreground, as for a shared cluster."""
        self.manager = self._daemon("manager", "manager", *options)

        def answers():
            assert self.manager.poll() is None, (self.folder / "manager.log").read_text()
            with suppress(treadle.Unreachable), treadle.connect(home=self.home, start=False) as cluster:
                return cluster.status()

        eventually(answers, "the manager")

    def start_agents(self, *names, cpus=2, options=()):
        """They join over TCP, with a token. One of the same name takes over the tasks of the last."""
        token = self.cluster.create_token(agent=True).token
        for name in names:
            size = ["--cpus", cpus, "--memory", "4G", "--allow-root", *options]
            place = ["--name", name, "--work-dir", self.folder / f"work-{name}"]
            self.agents[name] = self._daemon(name, "agent", "--join", token, *size, *place)

        def joined():
            for name in names:
                assert self.agents[name].poll() is None, (self.folder / f"{name}.log").read_text()
            return set(names) <= {node.name for node in self.cluster.nodes() if node.state == "up"}

        eventually(joined, "the agents")

    def _daemon(self, name, *arguments):
        with open(self.folder / f"{name}.log", "a") as log:
            return self.spawn(*arguments, stdout=log, stderr=log)


def until_running(job, tasks=1):
    eventually(lambda: job.refresh().running == tasks, f"{tasks} running tasks of job {job.id}")


def until_logged(job, text, times=1):
    eventually(lambda: job.logs().count(text) >= times, f"{text!r} from job {job.id}")
