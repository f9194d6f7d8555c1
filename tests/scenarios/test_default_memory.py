"""Tasks that name no memory take their CPUs' share, which is known only once there are nodes."""

from treadle.core.cluster import Cluster
from treadle.model.events import Caller, NodeJoined, SetAsks, Snapshot, Submit
from treadle.model.jobs import AskSpec, JobSpec, MasterSpec
from treadle.model.nodes import NodeSpec
from treadle.model.settings import Settings

GIB = 1 << 30


def test_an_ask_repeated_after_the_first_node_joined_is_still_one_ask():
    core, ann = Cluster(Snapshot(settings=Settings()), now=0), Caller("ann")
    core.apply(Submit(0, ann, 1, JobSpec(master=MasterSpec(unmanaged=True))))
    core.apply(SetAsks(0, ann, 1, 1, (AskSpec(count=2),)))
    core.apply(NodeJoined(1, NodeSpec(name="n", total={"cpus": 8, "memory": 16 * GIB})))
    core.apply(SetAsks(1, ann, 1, 1, (AskSpec(count=2),)))
    core.schedule()
    assert [run.size for run in core.take_effects().granted] == [{"cpus": 1, "memory": 2 * GIB}] * 2
