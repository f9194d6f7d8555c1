"""An order to stop and a run's own end may cross, when a node or the manager is away."""

import signal
import time

import pytest

from tests.harness import alive, eventually


def test_a_task_that_succeeded_while_no_manager_ran_has_not_timed_out(rig):
    api, gate = rig.start().start_agent().until_up().api, rig.gate()
    job = api.submit(f"echo $$; {gate.command}", time_limit=1.5)
    pid, limit_passes = int(api.first_line(job)), time.time() + 1.5
    rig.crash()
    gate.open()
    eventually(lambda: not alive(pid) and time.time() > limit_passes, "the task's end, and its time limit")

    assert rig.start().api.wait(job)["state"] == "succeeded"


@pytest.mark.slow
def test_a_run_that_was_told_to_stop_is_no_success_when_its_node_returns(rig):
    api, gate = rig.start('scheduler = { node_timeout = "1s" }').start_agent().until_up().api, rig.gate()
    trap = f'trap "echo stopped; {gate.command}; exit 0" TERM'
    job = api.submit(f'[ "$TREADLE_ATTEMPT" = 2 ] && exit 7; {trap}; echo $$; sleep 600', retries=1, time_limit=1)
    pid = int(api.first_line(job))
    eventually(lambda: "stopped" in api.output(job), "the stop")
    rig.agents["n1"].send_signal(signal.SIGKILL)
    rig.agents["n1"].wait()
    gate.open()
    eventually(lambda: not alive(pid) and api.get("/nodes")[0]["state"] == "down", "the node's loss")
    rig.start_agent()

    assert api.wait(job)["exit_code"] == 7
