"""The folder of a task that has files, under a real keeper."""

from pathlib import Path

import pytest

from tests.agent.containers import ContainerRig
from tests.harness import PATIENCE, kill_9
from treadle.model.containers import StagedFile
from treadle.model.jobs import Launch
from treadle.model.link import Define, Exited, Start


@pytest.fixture
def node(tmp_path):
    with ContainerRig(tmp_path) as rig:
        yield rig


def start(node, script):
    """Returns the folder in which the account's tasks leave files."""
    (data := node.path / "data").write_text("42")
    staged = StagedFile(name="data", source=str(data), modified_ms=data.stat().st_mtime_ns // 10**6)
    place = node.scratch.place(1, node.uid, {})
    node.tell(
        Define(1, "ann", 1, Launch(command=("sh", "-c", script), files=(staged,)), place), Start(1, 1, 0, 1, 1, "")
    )
    return Path(place.left_folder)


def test_a_task_that_writes_nothing_leaves_nothing(node):
    left = start(node, "mkdir empty; cat data")
    assert node.hear(Exited) == Exited(1, 0) and node.output(1) == "42"
    assert not any(left.iterdir())


def test_what_a_lost_task_wrote_outlasts_its_job(node):
    left = start(node, "cat data > checkpoint; echo $$; exec sleep 600")
    node.pids(1, 1)
    kill_9(node.processes[0].pid)
    node.processes[0].wait(PATIENCE)
    node.socket.close()
    holding = node.connect()
    assert (holding.exited or [node.hear(Exited)])[0].exit_code is None
    node.scratch.release(1)
    assert (left / "job-1-run-1/checkpoint").read_text() == "42"
