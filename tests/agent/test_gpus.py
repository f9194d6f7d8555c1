import os
import pwd
import subprocess

from tests.harness import until_running
from treadle.agent.gpus import Gpus


def test_only_processes_outside_our_tasks_are_foreign(keeper):
    keeper.start(1, "(setsid sh -c 'echo $$; exec sleep 600' &); exec sleep 600")
    (ours,) = keeper.pids(1, 1)
    with subprocess.Popen(["true"]) as unseen:
        pass
    gpus = Gpus([], lambda mark: mark == keeper.folder.identity.mark_base + 1, lambda: {"GPU-granted"})
    user = pwd.getpwuid(os.getuid()).pw_name
    assert gpus.foreign("GPU-granted", [ours, os.getpid(), unseen.pid]) == (f"{user} (process {os.getpid()})",)
    assert gpus.foreign("GPU-idle", [unseen.pid]) == (f"process {unseen.pid}, outside the agent's view",)


def test_nodes_lists_each_device_with_its_owner(site):
    site.treadle("up", "--gpus", 2, "--cpus", 2)
    job = site.cluster.submit(site.gate().command, gpus=0.5)
    until_running(job)
    _, first, second = (line.split() for line in site.treadle("nodes", "--gpus").stdout.splitlines())
    assert first[-4:] == ["0.5", job.info.user, "(job", f"{job.id})"]
    assert second[1] == "1" and second[-2:] == ["0", "-"]
