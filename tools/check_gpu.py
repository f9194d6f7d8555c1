"""Checks the handling of GPUs on a machine that has an idle one: python -m tools.check_gpu"""

import subprocess
import sys
import tempfile
from pathlib import Path

from tests.harness import PATIENCE, Site, eventually, until_logged

HOLD = """
import ctypes, time
cuda, context, memory = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_ulonglong()
assert cuda.cuInit(0) == 0 and cuda.cuCtxCreate_v2(ctypes.byref(context), 0, 0) == 0
assert cuda.cuMemAlloc_v2(ctypes.byref(memory), ctypes.c_size_t(1 << 30)) == 0
print("holding", flush=True)
time.sleep(600)
"""


def show(site, title):
    print(f"{title}:\n{site.treadle('nodes', '--gpus').stdout}", flush=True)


def check(site):
    del site.env["CUDA_VISIBLE_DEVICES"]
    site.treadle("up", "--gpus", 1)
    cluster, hold = site.cluster, [sys.executable, "-c", HOLD]
    assert cluster.nodes()[0].attributes["gpu_model"]
    show(site, "Idle")

    own = cluster.submit(hold, gpus=0.5, memory="4G")
    until_logged(own, "holding")
    eventually(lambda: cluster.gpus()[0].reading.memory_used > 1 << 30, "a reading with the task's memory")
    show(site, "Held by a task")
    assert not cluster.gpus()[0].reading.foreign
    assert own.exec("echo $CUDA_VISIBLE_DEVICES").stdout.strip() == cluster.gpus()[0].id
    own.kill(grace=0)
    own.wait(PATIENCE)

    with subprocess.Popen(hold, env=site.env, stdout=subprocess.PIPE) as foreign:
        try:
            assert foreign.stdout.readline()
            eventually(lambda: cluster.nodes()[0].condition.withheld, "the device to be withheld")
            waiting = cluster.submit(["true"], gpus=1)
            show(site, "Held by a foreign process")
            print(waiting.info.waiting_on.text)
        finally:
            foreign.kill()
    assert waiting.wait(PATIENCE) == 0
    print("All is well.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as fresh:
        check(fresh)
