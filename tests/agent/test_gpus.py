import os
import pwd
import subprocess
from types import SimpleNamespace

import pynvml
import pytest

from tests.harness import until_running
from treadle.agent.condition import Monitor
from treadle.agent.gpus import Gpus
from treadle.model.nodes import GpuReading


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


def answering(**fields):
    def call(device, reference):
        for name, value in fields.items():
            setattr(reference._obj, name, value)
        return pynvml.NVML_SUCCESS

    return call


@pytest.fixture
def driver(monkeypatch):
    """Stands in for the C library beneath the real bindings. It lacks some calls, as an old driver does."""
    library = SimpleNamespace(
        nvmlInitWithFlags=lambda _: pynvml.NVML_SUCCESS,
        nvmlDeviceGetHandleByUUID=answering(),
        nvmlDeviceGetMemoryInfo=answering(total=1000, used=70),
    )
    monkeypatch.setattr(pynvml, "nvmlLib", library)
    monkeypatch.setattr(pynvml, "_nvmlGetFunctionPointer_cache", {})
    return library


def test_the_drivers_reserve_is_not_counted_as_used_where_it_can_tell(driver):
    gpus = Gpus(["GPU-a"], lambda _: False, set)
    assert gpus.read() == [GpuReading(memory=1000, memory_used=70)]
    driver.nvmlDeviceGetMemoryInfo_v2 = answering(total=1000, reserved=50, used=20)
    assert gpus.read() == [GpuReading(memory=1000, memory_used=20)]


@pytest.mark.parametrize("call", ["nvmlDeviceGetHandleByUUID", "nvmlDeviceGetUtilizationRates"])
def test_a_lost_device_is_withheld(driver, call):
    setattr(driver, call, lambda *_: pynvml.NVML_ERROR_GPU_IS_LOST)
    report = Monitor(None, [], Gpus(["GPU-a"], lambda _: False, set)).report
    assert report.condition.withheld == (0,)


def test_a_device_that_vanishes_is_withheld_for_a_fault(driver):
    gpus = Gpus(["GPU-a"], lambda _: False, set)
    assert not gpus.read()[0].foreign
    driver.nvmlDeviceGetHandleByUUID = lambda *_: pynvml.NVML_ERROR_NOT_FOUND
    pynvml._nvmlGetFunctionPointer_cache.clear()
    assert gpus.read()[0].foreign == ("a fault (the driver no longer finds it)",)
