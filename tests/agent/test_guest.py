"""A local cluster gives way to the machine's other uses."""

import os

import pytest

from tests.harness import PATIENCE, until_running
from treadle.agent.accounts import Accounts
from treadle.agent.condition import MemoryPressure
from treadle.agent.machine import describe_node
from treadle.agent.options import AgentOptions
from treadle.agent.system import SYSTEM, Portable

SLEEPING_CLOCK = """
import os, time
real = time.time
time.time = lambda: real() + 7200 * os.path.exists({marker!r})
"""


def test_its_tasks_have_low_priority(local):
    assert int(local.treadle("run", "--", "nice").stdout) == min(os.nice(0) + 5, 19)


def test_it_keeps_a_quarter_of_memory_back():
    spec = describe_node(AgentOptions(guest=True, gpus=0), "n", Accounts(shared_account=False, allow_root=True))
    assert spec.total["memory"] == pytest.approx(SYSTEM.memory() * 0.75, abs=1 << 20)


@pytest.mark.parametrize("system", [SYSTEM, Portable()])
def test_available_memory_is_read(system, monkeypatch):
    monkeypatch.setattr("treadle.agent.condition.SYSTEM", system)
    assert MemoryPressure(1)() is None
    assert "under memory pressure" in MemoryPressure(system.memory())()


def test_why_and_nodes_tell_of_memory_pressure(site):
    site.start_manager()
    site.start_agents("n", options=["--min-free-memory", "1000T"])
    job = site.cluster.submit(["true"])
    assert "Node n takes no new tasks: it is under memory pressure" in job.info.waiting_on.text
    assert "under memory pressure" in site.treadle("nodes").stdout


def test_sleep_uses_no_time_limit(site):
    """On waking, the wall clock has jumped and the monotonic one has not."""
    site.write("sitecustomize.py", SLEEPING_CLOCK.format(marker=str(site.folder / "slept")))
    site.env["PYTHONPATH"] = str(site.folder)
    site.up()
    gate = site.gate()
    job = site.cluster.submit(gate.command, time_limit="1h")
    until_running(job)
    site.write("slept", "")
    assert site.cluster.submit(["true"]).wait(PATIENCE) == 0
    gate.open()
    assert job.wait(PATIENCE) == 0
    assert job.info.finished - job.info.started > 7200
