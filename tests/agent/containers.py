"""Launch contexts as a YARN application writes them, and a keeper that runs them."""

from pathlib import Path

from tests.agent.rig import KeeperRig
from treadle.agent.options import AgentOptions
from treadle.agent.yarn.scratch import Scratch
from treadle.hadoop import messages as pb
from treadle.hadoop.launch import for_container, launch_of
from treadle.model.link import Define, Exited, Start, Stream


def resource(path, kind=pb.FILE, scheme="file", **fields):
    fields = {"visibility": pb.PRIVATE, "timestamp": Path(path).stat().st_mtime_ns // 10**6, **fields}
    return pb.LocalResource(resource=pb.URL(scheme=scheme, port=-1, file=str(path)), type=kind, **fields)


def context(*command, env=None, files=None, tokens=b""):
    return pb.ContainerLaunchContext(
        command=command,
        environment=[pb.StringStringMap(key=name, value=value) for name, value in (env or {}).items()],
        local_resources=[pb.StringLocalResourceMap(key=name, value=value) for name, value in (files or {}).items()],
        tokens=tokens,
    )


class ContainerRig(KeeperRig):
    """Each run is its own job."""

    def __init__(self, path, uid=None, **options):
        options = AgentOptions(**options)
        super().__init__(path, uid, log_size=options.log_size)
        self.scratch = Scratch(self.folder, options)

    def start_container(self, run, *command, **more):
        launch = for_container(launch_of(context(*command, **more)), f"container_{run}")
        self.place = self.scratch.place(run, self.uid, {"NM_HOST": "n1"})
        self.tell(Define(run, "ann", 1, launch, self.place), Start(run, run, 0, 1, 1, ""))

    def run_container(self, run, *command, **more):
        self.start_container(run, *command, **more)
        return self.hear(Exited)

    def printed_by(self, run, *command, **more):
        exited = self.run_container(run, *command, **more)
        assert exited.exit_code == 0, (exited, self.output(run, Stream.STDERR))
        return self.output(run)

    def cached(self):
        return sorted(path.name for path in Path(self.place.cache_folder).glob("*/copy/*"))
