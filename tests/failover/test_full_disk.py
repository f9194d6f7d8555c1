import ctypes
import os
import subprocess
from contextlib import contextmanager, suppress

import pytest

import treadle
from tests.harness import PATIENCE, Site, eventually, kill_9, until_running

CLONE_NEWNS = 0x20000


@contextmanager
def small_disk(folder, size):
    """A tmpfs that only this thread, and what it starts, can see."""
    libc, here = ctypes.CDLL(None, use_errno=True), os.getcwd()
    outer = os.open("/proc/thread-self/ns/mnt", os.O_RDONLY)
    assert libc.unshare(CLONE_NEWNS) == 0, os.strerror(ctypes.get_errno())
    try:
        subprocess.run(["mount", "--make-rprivate", "/"], check=True)
        folder.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size},mode=711", "tmpfs", folder], check=True)
        yield
    finally:
        assert libc.setns(outer, CLONE_NEWNS) == 0, os.strerror(ctypes.get_errno())
        os.close(outer)
        os.chdir(here)


def fill(path):
    with suppress(OSError), open(path, "ab", buffering=0) as file:
        while True:
            file.write(bytes(1 << 20))


@pytest.mark.slow
def test_on_a_full_disk_new_work_is_refused_and_the_rest_goes_on(tmp_path):
    with small_disk(tmp_path / "home", "80M"), Site(tmp_path) as site:
        site.start_manager()
        site.start_agents("n1")
        cluster, gate, never, filler = site.cluster, site.gate(), site.gate(), site.home / "filler"
        old, killed = cluster.submit(["true"]), cluster.submit(never.command)
        array = cluster.submit(gate.command, tasks=300, cpus=0.1)
        assert old.wait(timeout=PATIENCE) == 0
        until_running(killed)
        eventually((site.home / "store/reserve").exists, "the reserve")

        for _ in range(2):  # The second time, it takes what is left of the reserve.
            fill(filler)
            with pytest.raises(treadle.Refused, match="disk is full"):
                cluster.submit(["true"])
        assert "disk is full" in site.treadle("status").stdout
        gate.open()
        killed.kill()
        assert (array.wait(timeout=PATIENCE), killed.wait(timeout=PATIENCE)) == (0, 143)

        site.treadle("config", "apply", site.write("short.toml", '[history]\nkeep = "1s"\n'))
        kill_9(site.manager.pid)
        site.start_manager()
        eventually(lambda: not cluster.jobs(), "the pruning")
        assert "pruned" in site.treadle("show", old.id, status=1).stderr

        filler.unlink()
        assert cluster.submit(["true"]).wait(timeout=PATIENCE) == 0
        assert "A commit failed" not in (site.folder / "manager.log").read_text()
