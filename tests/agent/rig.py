"""A real keeper in a work folder, with the test in the agent's place."""

import os
from collections import deque

from tests.harness import PATIENCE, eventually
from treadle.agent.folder import WorkFolder
from treadle.agent.keeper.protocol import FrameReader, Holding, decode_from_keeper, frame
from treadle.agent.keepers import start_keeper
from treadle.agent.main import shut_down
from treadle.model.jobs import Launch
from treadle.model.link import Define, Exited, Start, Stream


class KeeperRig:
    def __init__(self, path, uid=None, cgroups=None, log_size=1 << 30):
        self.cgroups, self.log_size = cgroups, log_size
        self.use = {}  # Each run's peak memory and CPU time, which `hear` takes out of its result.
        self.silent = {}  # Likewise, whether it printed nothing.
        self.path = path
        self.uid = os.geteuid() if uid is None else uid
        self.folder = WorkFolder(path / "work")
        self.folder.take_name("n1")
        self.processes = []
        self.connect()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.socket.close()
        self.folder.close()
        shut_down(self.folder.path, grace=0)
        for process in self.processes:
            process.wait(PATIENCE)
        assert self.folder.keeper_file(self.uid, "log").read_text() == ""

    def connect(self):
        self.socket, process = start_keeper(self.folder, self.uid, self.cgroups, log_bytes=self.log_size)
        self.socket.settimeout(PATIENCE)
        self.processes += [process] if process else []
        self._frames, self._heard = FrameReader(decode_from_keeper), deque()
        return self.hear(Holding)

    def tell(self, *orders):
        self.socket.sendall(frame(orders))

    def hear(self, kind):
        """The next message, which must be of this kind."""
        while not self._heard:
            data = self.socket.recv(65536)
            assert data, self.folder.keeper_file(self.uid, "log").read_text()
            self._heard += self._frames.feed(data)
        assert isinstance(self._heard[0], kind), self._heard
        heard = self._heard.popleft()
        for exited in {Exited: [heard], Holding: getattr(heard, "exited", [])}.get(kind, ()):
            self.use[exited.run] = exited.peak_memory, exited.cpu_seconds
            self.silent[exited.run] = exited.silent
            exited.peak_memory, exited.cpu_seconds, exited.silent = None, None, False
        return heard

    def start(self, run, command, env=None, memory=0, **launch):
        """Each run is its own job. A command in one string is for the shell."""
        command = ("sh", "-c", command) if isinstance(command, str) else tuple(command)
        launch = Launch(command=command, env=env or {}, **{"cwd": str(self.path), **launch})
        self.tell(Define(run, "ann", 1, launch), Start(run, run, 0, 1, 2.5, "", memory=memory))

    def run(self, run, command, **launch):
        self.start(run, command, **launch)
        exited = self.hear(Exited)
        assert exited.run == run
        return exited

    def output(self, run, stream=Stream.STDOUT):
        try:
            return self.folder.logs.look(self.uid, run, run, stream, 0, 8 << 20).data.decode()
        except FileNotFoundError:
            return ""

    def pids(self, run, count):
        """The task prints them, one to a line."""
        eventually(lambda: self.output(run).count("\n") >= count, "the task's pids")
        return [int(line) for line in self.output(run).split()[:count]]
