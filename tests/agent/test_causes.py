"""A task is not blamed for a limit that it did not meet."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.agent.rig import KeeperRig
from tests.agent.test_limits import python, real_cgroups, slot_of
from treadle.agent import cgroups
from treadle.model.link import Exited

FLOOD = (
    "import _thread; _thread.stack_size(1 << 16)",
    "for _ in range(6000): _thread.start_new_thread(time.sleep, (600,))",
)


@pytest.mark.slow
def test_a_task_is_not_told_of_the_flood_of_the_one_before_it(tmp_path):
    survives = python("import sys; sys.excepthook = lambda *_: os._exit(0)", *FLOOD)
    with KeeperRig(tmp_path, cgroups=real_cgroups()) as keeper:
        assert keeper.run(1, survives) == Exited(1, 0)
        assert keeper.run(2, ["false"]) == Exited(2, 1)


@pytest.mark.slow
def test_a_limit_above_the_task_is_not_called_its_own(tmp_path):
    with KeeperRig(tmp_path, cgroups=(hierarchy := real_cgroups())) as keeper:
        keeper.start(1, python("say(os.getpid())", "time.sleep(600)"))
        (slot_of(hierarchy, keeper.pids(1, 1)[0], "pids").parent / "pids.max").write_text("50")
        message = keeper.run(2, python(*FLOOD)).message
    assert "a limit on all of" in message if hierarchy.version == 1 else "It reached" not in str(message)


@pytest.mark.slow
def test_cached_pages_up_to_the_limit_are_not_taken_for_a_want_of_memory(tmp_path):
    program = f"""
import os, subprocess
from treadle.agent.cgroups import KeeperGroup, find_hierarchy
group = KeeperGroup(find_hierarchy(), os.geteuid(), 1)
slot = group.take(1, 32 << 20)
for script in ["head -c 64M /dev/zero > {tmp_path}/file", "head -c 64M /dev/zero | tail"]:
    with slot.entered():
        child = subprocess.Popen(script, shell=True, stdout=subprocess.DEVNULL)
    child.wait()
    print(slot.met_memory_limit())
group.give_back(slot, reuse=False)
group.close()
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["False", "True"]


def test_a_cgroup_is_found_beneath_a_mount_whose_paths_hold_spaces(monkeypatch):
    files = {
        "/proc/self/cgroup": "4:memory:/a box/inner\n",
        "/proc/self/mountinfo": r"30 25 0:26 /a\040box /my\040groups/a\134b rw - cgroup cgroup rw,memory" + "\n",
    }
    with monkeypatch.context() as patch:
        patch.setattr(Path, "read_text", lambda path, **_: files[os.fspath(path)])
        found = cgroups._own_folders.__wrapped__()
    assert found == {"memory": r"/my groups/a\b/inner"}
